"""InfluxDB's annotated CSV: several tables, each with a line per reading."""

import re
from collections.abc import Iterator

import polars as pl

from leadline.io.formats.text import as_utf8
from leadline.io.loggers.topics import Decoded, FileRequest, Topic
from leadline.io.parsing.numbers import as_truths
from leadline.io.time.stamps import parse_stamps

_BOOKKEEPING = ("", "result", "table", "_start", "_stop", "_time")


def decode(request: FileRequest) -> Iterator[Decoded]:
    """A series is named by its field, and by those of its tags that tell it from another."""
    text = as_utf8(request.path.read_bytes(), None).replace(b"\r", b"")
    text = re.sub(rb"(?m)^#.*\n", b"", text)
    parts = (part for part in re.split(rb"(?m)^(?=,result,table,)", text) if part.strip())
    table = pl.concat([pl.read_csv(part, infer_schema=False) for part in parts], how="diagonal")
    table = table.drop_nulls("_time")
    seconds = pl.Series("_time", parse_stamps(table["_time"], None, None).seconds)
    table = table.with_columns(seconds).sort("_time", maintain_order=True)
    others = [name for name in table.columns if name not in _BOOKKEEPING]
    values = ["_value"] if "_value" in others else [n for n in others if _numbers(table[n]).count()]
    tags = [name for name in others if name not in (*values, "_field")]
    table = table.unpivot(values, index=["_time", *(n for n in others if n not in values)])
    field = "_field" if "_field" in others else "variable"
    decoded = Decoded(timebase="utc")
    for (name,), own in table.group_by(field, maintain_order=True):
        varying = [tag for tag in tags if own[tag].n_unique() > 1]
        for labels, series in own.group_by([*varying, field], maintain_order=True):
            full, numbers = " ".join(filter(None, labels)), _numbers(series["value"])
            if not numbers.count():
                decoded.skipped["fields without numbers"][name] += len(series)
            elif request.wanted(full):
                decoded.topics[full] = Topic(series["_time"].to_numpy(), {full: numbers.to_numpy()})
    yield decoded


def _numbers(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64, strict=False).fill_null(as_truths(cells))
