"""Frames of pandas or polars, and lists of dicts, as eager polars frames."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import polars as pl

from leadline.core.errors import InputError
from leadline.io.parsing.header import distinct_names


def as_polars(item: Any) -> pl.DataFrame:
    if isinstance(item, pl.DataFrame | pl.LazyFrame):
        return item.lazy().collect()
    if isinstance(item, list) and all(isinstance(row, Mapping) for row in item):
        # NaN and pandas' NaT are unequal to themselves.
        rows = [
            {str(n): v if (v == v) is not False else None for n, v in row.items()} for row in item
        ]
        with suppress(TypeError, pl.exceptions.PolarsError):
            frame = pl.from_dicts(rows, infer_schema_length=None, strict=False)
            if any(not kind.is_nested() for kind in frame.dtypes) or pl.Struct in frame.dtypes:
                return frame
        raise InputError("Each dict must be one row: names, each with a number, a time or text.")
    if not hasattr(item, "reset_index") or not hasattr(item, "columns"):
        raise InputError(f"Expected a path, a frame or a list of dicts, not {type(item).__name__}.")
    if any(item.index.names) or item.index.dtype.kind in "Mm" or _is_period(item.index):
        item = item.reset_index(allow_duplicates=True)
    names = distinct_names([str(name) for name in item.columns])
    return pl.DataFrame([_series(name, item.iloc[:, i]) for i, name in enumerate(names)])


def _is_period(column: Any) -> bool:
    return str(column.dtype).startswith("period")


def _series(name: str, column: Any) -> pl.Series:
    """One pandas column. Going through numpy spares users the need for pyarrow."""
    if _is_period(column):
        column = column.dt.to_timestamp()
    if getattr(column.dtype, "tz", None) is not None:
        naive = _series(name, column.dt.tz_convert("UTC").dt.tz_localize(None))
        return naive.dt.replace_time_zone("UTC")
    values = column.to_numpy()
    if values.dtype.kind in "Mm":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind in "biuf":
        return pl.Series(name, values)
    absent = column.isna().tolist()
    texts = [None if gone else str(value) for value, gone in zip(values, absent, strict=True)]
    return pl.Series(name, texts, pl.String)
