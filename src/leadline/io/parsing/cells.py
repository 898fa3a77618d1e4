"""A file's cells under their column names, before they are typed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from leadline.core.log import Timebase
from leadline.core.records import Mask
from leadline.core.settings import DecimalMark, ReadSettings
from leadline.io.limits import check_columns
from leadline.io.parsing.header import Header, distinct_names, find_header
from leadline.io.parsing.own_columns import is_traced

SAMPLE_ROWS = 300
Row = Mapping[str, Any]


@dataclass(frozen=True)
class Cells:
    """`short` and `long` mark the rows that had fewer or more cells than the header.

    `torn` marks those that were cut off, and `final` says that no more of the file follows.
    `set_aside` holds, by reason, the lines that the format's reader found not to be rows.
    `options` are those that this format takes. `is_ours` says that Leadline wrote the table.
    With a `timebase`, the first column has the time in seconds. `chosen` are the patterns that
    limited what was decoded.
    """

    frame: pl.DataFrame
    format: str
    header: Header
    decimal: DecimalMark | None = None
    short: Mask | None = None
    long: Mask | None = None
    torn: Mask | None = None
    first_lines: list[int] | None = None  # where rows are assembled from lines, counted from 1
    final: bool = True
    is_ours: bool = False
    options: tuple[str, ...] = ()
    timebase: Timebase | None = None
    chosen: tuple[str, ...] = ()
    set_aside: dict[str, list[str]] = field(default_factory=dict)


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested fields become columns named `outer.inner`."""
    check_columns(frame.width)
    nested = [name for name, kind in frame.schema.items() if kind == pl.Struct]
    return flattened(frame.unnest(nested, separator=".")) if nested else frame


def from_frame(frame: pl.DataFrame, format: str) -> Cells:
    """Cells from a source that has its own names and types."""
    frame = flattened(frame)
    if (names := distinct_names(frame.columns)) != frame.columns:
        frame = pl.DataFrame([own.alias(name) for own, name in zip(frame, names, strict=True)])
    is_ours = is_traced(frame.columns) and not frame["time"].dtype.is_integer()
    return Cells(frame, format, Header(frame.columns, {}, 0), is_ours=is_ours)


def from_grid(grid: pl.DataFrame, format: str, settings: ReadSettings) -> Cells:
    """Cells from a grid of text that may have titles, a header and units."""
    if settings.transpose:
        grid = grid.filter(pl.any_horizontal(pl.all().is_not_null()))
        check_columns(grid.height)
        grid = grid.transpose()
    sample = grid.head(SAMPLE_ROWS).fill_null("").rows()
    header = find_header([list(row) for row in sample], settings.header)
    body = grid.slice(header.start).rename(dict(zip(grid.columns, header.names, strict=True)))
    return Cells(body, format, header)
