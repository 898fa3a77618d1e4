"""One file as it was understood: its cells typed, and what is not data set aside."""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from leadline.core.log import File, Log, Mark, is_missing
from leadline.core.names import find, folded
from leadline.core.records import Mask
from leadline.core.settings import Guesses, ReadSettings
from leadline.io.limits import NotData
from leadline.io.notes import Note
from leadline.io.parsing import numbers
from leadline.io.parsing.cells import Cells
from leadline.io.parsing.columns import Column, typed_columns
from leadline.io.parsing.missing import without_codes, without_shifted_rows
from leadline.io.parsing.non_data import reasons_to_set_aside, set_aside_notes
from leadline.io.time.reading import read_times


@dataclass(frozen=True)
class Table:
    """`log` holds the rows in file order, with the columns that can be sensors."""

    format: str
    columns: list[Column]
    log: Log
    guesses: Guesses
    notes: list[Note] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.log.files[0].name


def make_table(name: str, cells: Cells, settings: ReadSettings) -> Table:
    notes = [Note(name, "set-aside", why, lines=tuple(lines)) for why, lines in cells.aside.items()]
    if cells.header.titles:
        notes.append(Note(name, "set-aside", "titles", lines=cells.header.titles))
    frame = cells.frame
    if not frame.height:
        raise NotData("it has no rows of data.")
    texts = [column.head(20_000) for column in frame if column.dtype == pl.String]
    mark = cells.decimal or settings.decimal or numbers.decimal_mark_of(texts)
    times = read_times(frame, cells.header.units, mark or settings.guessed.decimal, settings)
    columns = typed_columns(cells, times, mark, settings)

    reasons = reasons_to_set_aside(cells, columns, times)
    keep = ~np.any(list(reasons.values()), axis=0)
    notes += set_aside_notes(name, cells, reasons, keep)
    seconds = times.seconds
    if not keep.all():
        columns = [_kept(column, keep) for column in columns]
        seconds = seconds[keep] if times.columns else seconds[: keep.sum()]
    columns = [_settled(column, cells) for column in columns]
    columns = [c for c in columns if c.kind != "empty" or c.name not in cells.header.unnamed]
    numeric = any(column.kind in ("number", "boolean", "index") for column in columns)
    expected = any(find(column.name, settings.guessed.numbers) for column in columns)
    if not len(seconds) or not (numeric or expected):
        raise NotData("it holds no table of numbers.")
    last, unnamed = columns[-1].name, cells.header.unnamed
    if last in unnamed and len(unnamed) < frame.width:
        text = "it has values but no name; check that the other names stand over their columns"
        notes.append(Note(name, "unnamed", text, last))

    columns, codes = without_codes(name, columns, settings, notes)
    overfull = np.zeros(len(seconds), bool) if cells.long is None else cells.long[keep]
    columns, shifted = without_shifted_rows(name, columns, overfull, notes)
    channels = {c.name: c.values for c in columns if c.kind not in ("time", "index")}
    log = Log.of(channels, seconds, File(name, times.timebase))
    guesses = Guesses(
        time=times.columns,
        time_format=times.format,
        date_order=times.date_order,
        decimal=mark,
        width=len(columns) if len(cells.header.unnamed) == cells.frame.width else None,
        text=tuple(column.name for column in columns if column.kind == "text"),
        numbers=tuple(column.name for column in columns if column.kind == "number"),
        missing=codes,
    )
    marks = (shifted * int(Mark.SHIFTED)).astype(np.uint8)
    return Table(cells.format, columns, replace(log, marks=marks), guesses, notes)


def _kept(column: Column, keep: Mask) -> Column:
    stray = None if column.stray is None else column.stray.filter(keep)
    return replace(column, values=column.values[keep], stray=stray)


def _settled(column: Column, cells: Cells) -> Column:
    """Tell the columns with no values, and the row numbers that a saved data frame leaves."""
    values = column.values
    if column.kind != "time" and is_missing(values[:100]).all() and is_missing(values).all():
        return replace(column, kind="empty", values=np.full(len(values), np.nan))
    nameless = column.name in cells.header.unnamed and cells.header.start > 0
    numbered = nameless or folded(column.name) in ("id", "index", "row", "record", "unnamed: 0")
    if column.kind == "number" and numbered and len(values) > 2 and (np.diff(values) == 1).all():
        return replace(column, kind="index")
    return column
