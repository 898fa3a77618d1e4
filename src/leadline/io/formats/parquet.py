"""Parquet, whole or a slice at a time."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import polars as pl

from leadline.core.errors import InputError
from leadline.core.settings import ReadSettings
from leadline.io.parsing.cells import Cells, from_frame
from leadline.io.parsing.own_columns import UNITS_KEY
from leadline.io.sources import Source

_FEWEST_ROWS = 100  # in a piece


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1")


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet: {str(error).splitlines()[0]}.") from None


def read_parquet(data: bytes, settings: ReadSettings) -> Cells:
    with _damage_named():
        return _cells(pl.read_parquet(data), _units(data))


def pieces_of(source: Source, size: int) -> Iterator[Cells]:
    with source.local_path() as path, _damage_named():
        frame, units = pl.scan_parquet(path, glob=False), _units(path)
        rows = max(size // (8 * len(frame.collect_schema())), _FEWEST_ROWS)
        for start in range(0, frame.select(pl.len()).collect().item(), rows):
            yield _cells(frame.slice(start, rows).collect(), units)


def _units(file: Path | bytes) -> dict[str, str]:
    """Those that `convert` wrote."""
    with suppress(ValueError, TypeError, AttributeError):
        units = json.loads(pl.read_parquet_metadata(file).get(UNITS_KEY, "{}"))
        return {name: unit for name, unit in units.items() if isinstance(unit, str)}
    return {}


def _cells(frame: pl.DataFrame, units: dict[str, str]) -> Cells:
    cells = from_frame(frame, "Parquet")
    return replace(cells, header=replace(cells.header, units=units))
