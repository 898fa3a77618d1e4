"""InfluxDB's annotated CSV: several tables, each with a line per reading."""

import re
from collections.abc import Iterator
from itertools import batched

import polars as pl

from leadline.io.formats.text import as_utf8
from leadline.io.loggers.topics import Decoded, FileRequest, Topic
from leadline.io.parsing.non_data import CUT_SHORT
from leadline.io.parsing.numbers import as_truths
from leadline.io.time.stamps import parse_stamps

_BOOKKEEPING = ("", "result", "table", "_start", "_stop", "_time")
_HEADER = re.compile(r'(?m)^((?:"")?([,;\t])"?result"?\2"?table\b.*)')


def decode(request: FileRequest) -> Iterator[Decoded]:
    """A series is named by its field, and by those of its tags that tell it from another."""
    decoded = Decoded(timebase="utc")
    table, torn = _lines(as_utf8(request.path.read_bytes(), None).decode(errors="replace"))
    if torn:
        decoded.skipped[CUT_SHORT]["lines"] = torn
    seconds = pl.Series("_time", parse_stamps(table["_time"], None, None).seconds)
    table = table.with_columns(seconds).sort("_time", maintain_order=True)
    others = [name for name in table.columns if name not in _BOOKKEEPING]
    values = ["_value"] if "_value" in others else [n for n in others if _numbers(table[n]).count()]
    tags = [name for name in others if name not in (*values, "_field")]
    table = table.unpivot(values, index=["_time", *(n for n in others if n not in values)])
    field = "_field" if "_field" in others else "variable"
    for (name,), own in table.group_by(field, maintain_order=True):
        varying = [tag for tag in tags if own[tag].n_unique() > 1]
        for labels, series in own.group_by([*varying, field], maintain_order=True):
            full, numbers = " ".join(filter(None, labels)), _numbers(series["value"])
            if not numbers.count():
                decoded.skipped["fields without numbers"][name] += len(series)
            elif request.wanted(full):
                decoded.topics[full] = Topic(series["_time"].to_numpy(), {full: numbers.to_numpy()})
    yield decoded


def _lines(text: str) -> tuple[pl.DataFrame, int]:
    """All the tables as one, and the number of lines that do not fit their header."""
    parts = _HEADER.split(text)[1:]
    tables, torn = [], 0
    for header, separator, body in batched(parts, 3, strict=True):
        lines = pl.Series((header + body).split("\n")).str.strip_chars_end("\r")
        lines = lines.filter(~lines.str.contains(r'^"?#|^\W*$'))
        bare = lines.str.replace_all('"[^"]*"', "")
        counts = bare.str.count_matches(separator, literal=True)
        whole = lines.filter((counts == counts[0]) & ~bare.str.contains('"'))
        torn += len(lines) - len(whole)
        data = whole.str.join("\n").item().encode()
        tables.append(pl.read_csv(data, separator=separator, infer_schema=False))
    table = pl.concat(tables, how="diagonal").select(pl.all().str.strip_chars().replace("", None))
    return table.drop_nulls("_time"), torn


def _numbers(cells: pl.Series) -> pl.Series:
    """A spreadsheet may have saved decimal commas. InfluxDB never groups thousands."""
    return cells.str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(as_truths(cells))
