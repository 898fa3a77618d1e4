"""A piece of a file as it was understood: its cells typed, and what is not data set aside."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.log import File, Log, Mark, is_missing
from leadline.core.names import find, folded
from leadline.core.records import Mask
from leadline.core.settings import Guesses, ReadSettings
from leadline.io.limits import NotData
from leadline.io.notes import Note
from leadline.io.parsing import numbers
from leadline.io.parsing.cells import Cells
from leadline.io.parsing.columns import Column, typed_columns
from leadline.io.parsing.header import Header
from leadline.io.parsing.non_data import non_data_rows, set_aside_notes
from leadline.io.parsing.own_columns import as_we_write, not_sensors, unescaped
from leadline.io.parsing.shifted import without_shifted_rows
from leadline.io.time.reading import Times, known_times, read_times
from leadline.io.time.timers import Timer

_RECENT_ROWS = 3  # whose middle time is not moved by one that is wrong
_ROW_NUMBERS = ("id", "index", "row", "record", "unnamed: 0")


@dataclass(frozen=True)
class Table:
    """`log` holds the rows in file order, with every column but the times.

    `options` are those of its format, and `dates` are as in `Stamps`.
    """

    format: str
    columns: list[Column]
    log: Log
    guesses: Guesses
    notes: list[Note]
    options: tuple[str, ...] = ()
    dates: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.log.files[0].name

    def with_columns(self, columns: list[Column], rows: Mask | slice = slice(None)) -> Table:
        """Some of its rows, with these columns."""
        columns = [replace(c, values=c.values[rows], stray=None) for c in columns]
        channels = {column.name: column.values for column in columns if column.kind != "time"}
        log = self.log.select(()).take(rows).with_channels(channels)
        return replace(self, columns=columns, log=log)


class TableMaker:
    """Makes tables of one file's pieces in turn. Rows are numbered on, and time runs on.

    The `first` table settles which columns tell the time, and how. `notes` are those that no
    table has taken yet. A record with no time and none of the `needed` columns is no row.
    """

    def __init__(self, name: str, settings: ReadSettings, needed: Sequence[str] = ()) -> None:
        self._needed = needed
        self.name, self.settings, self.rows, self.latest = name, settings, 0, np.nan
        self.first: Table | None = None
        self._timer = Timer()
        self.notes: list[Note] = []

    def table(self, cells: Cells) -> Table | None:
        """None where the cells hold no row."""
        titles = {"titles": [*cells.header.titles]} if cells.header.titles else {}
        set_aside = titles | cells.set_aside
        self.notes += [
            Note(self.name, "set-aside", why, lines=(*set_aside[why],)) for why in set_aside
        ]
        if not cells.frame.height:
            return None
        if cells.is_ours:
            cells = replace(cells, frame=unescaped(cells.frame))
            self.settings = self.settings if self.first else as_we_write(self.settings)
        settings, frame = self.settings, cells.frame
        lacks_time = not all(find(name, frame.columns) for name in self.time_columns)
        settings = replace(settings, time=None) if lacks_time else settings
        texts = [
            column.head(20_000)
            for column in frame
            if column.dtype == pl.String and not cells.timebase
        ]
        mark = cells.decimal or settings.decimal or numbers.decimal_mark_of(texts)
        if cells.timebase:
            times = known_times(frame.to_series().to_numpy(), cells.timebase, settings)
        else:
            times = read_times(
                frame, cells.header.units, mark or settings.guessed.decimal, settings
            )
        if self.first and lacks_time and times.timebase != self.first.log.files[0].timebase:
            times = replace(times, seconds=np.full(frame.height, np.nan))
        if times.timebase == "rows" and cells.timebase:
            cells = replace(cells, frame=(frame := frame[:, 1:]))
        columns = typed_columns(cells, {*times.columns, *times.others}, mark, settings)

        reasons = non_data_rows(cells, columns, times.columns, times.seconds)
        if self._needed and self.time_columns:
            own = (is_missing(c.values) for c in columns if find(c.name, self._needed))
            is_blank = np.all([np.isnan(times.seconds), *own], axis=0)
            reasons["records with no time and no sensor"] = is_blank & ~np.any(
                [*reasons.values()], axis=0
            )
        keep = ~np.any(list(reasons.values()), axis=0)
        self.notes += set_aside_notes(self.name, cells, reasons, keep, self.rows)
        if not keep.any():
            return None
        seconds = times.following(self.latest)
        if not keep.all():
            columns, seconds = [_kept(column, keep) for column in columns], seconds[keep]
        if self.first is None:
            _check_times(frame, times)
        columns = _with_empty_and_index_kinds(columns, cells)
        found: list[Note] = []
        overfull = np.zeros(len(seconds), bool) if cells.long is None else cells.long[keep]
        columns, shifted = without_shifted_rows(self.name, columns, overfull, found)
        self.notes += [replace(note, rows=note.rows + self.rows) for note in found]

        guesses = Guesses(
            time=times.columns,
            time_format=times.format,
            date_order=times.date_order,
            decimal=mark,
            chosen=cells.chosen,
            width=len(columns) if len(cells.header.unnamed) == frame.width else None,
            text=tuple(column.name for column in columns if column.kind == "text"),
            numbers=tuple(column.name for column in columns if column.kind == "number"),
        )
        channels = {column.name: column.values for column in columns if column.kind != "time"}
        log = Log.of(channels, seconds, File(self.name, times.timebase))
        log = replace(log, marks=(shifted * int(Mark.SHIFTED)).astype(np.uint8))
        table = Table(cells.format, columns, log, guesses, self.notes, cells.options, times.dates)
        if self.first is None:
            self._begin_with(table, cells.header)
        self.notes = []
        return replace(table, log=self.numbered(log))

    @property
    def time_columns(self) -> tuple[str, ...]:
        return self.first.guesses.time if self.first else ()

    def _begin_with(self, table: Table, header: Header) -> None:
        numeric = any(column.kind in ("number", "boolean", "index") for column in table.columns)
        guessed, found = self.settings.guessed, table.guesses
        if not numeric and not any(find(column.name, guessed.numbers) for column in table.columns):
            raise NotData("it holds no table of numbers.")
        if (last := table.columns[-1].name) in header.unnamed and not found.width:
            text = "it has values but no name. Check that the header lines up with the columns"
            self.notes.append(Note(self.name, "unnamed", text, last))
        self.first = table.with_columns(table.columns, np.arange(len(table.log)) == 0)
        learned = {name: getattr(found, name) for name in ("time", "date_order", "decimal")}
        guessed = replace(guessed, **{name: value for name, value in learned.items() if value})
        self.settings = replace(
            self.settings,
            time=self.settings.time if found.time else "none",
            time_format=self.settings.time_format or found.time_format,
            guessed=guessed,
        )

    def numbered(self, log: Log) -> Log:
        """Rows as the next of this file."""
        assert self.first is not None
        rows, files = self.rows + np.arange(len(log)), self.first.log.files
        time = rows.astype(float) if files[0].timebase == "rows" else log.time
        time = self._timer.unwrapped(time) if files[0].timebase == "elapsed" else time
        self.rows += len(log)
        if len(known := time[-_RECENT_ROWS:][~np.isnan(time[-_RECENT_ROWS:])]):
            self.latest = float(np.sort(known)[len(known) // 2])
        return replace(log, row=rows, time=time, clock=time, files=files)


def _check_times(frame: pl.DataFrame, times: Times) -> None:
    if np.isnan(times.seconds).mean() > 0.5:
        example = next(iter(frame[times.columns[0]].drop_nulls()), "")
        raise InputError(
            f"column {times.columns[0]!r} cannot be read as time (it holds {example!r}). "
            "Name another with --time, or give its --time-format."
        )


def _kept(column: Column, keep: Mask) -> Column:
    stray = None if column.stray is None else column.stray.filter(keep)
    return replace(column, values=column.values[keep], stray=stray)


def _with_empty_and_index_kinds(columns: list[Column], cells: Cells) -> list[Column]:
    """Tell the columns with no values, and those that only number the rows or trace them."""
    settled, unnamed, ours = [], cells.header.unnamed, not_sensors(cells.frame.columns)
    for column in columns:
        name, values = column.name, column.values
        numbered = (name in unnamed and cells.header.start > 0) or folded(name) in _ROW_NUMBERS
        counts = numbered and column.kind == "number" and len(values) > 2
        # pandas keeps the numbers of a frame's rows through filters, sorts and joins.
        is_pandas = (name in unnamed and column is columns[0]) or folded(name) == "unnamed: 0"
        counts = counts and (not (values % 1).any() if is_pandas else (np.diff(values) == 1).all())
        if column.kind == "time":
            settled.append(column)
        elif name in ours or counts:
            settled.append(replace(column, kind="index"))
        elif not (is_missing(values[:100]).all() and is_missing(values).all()):
            settled.append(column)
        elif name not in unnamed:
            settled.append(replace(column, kind="empty", values=np.full(len(values), np.nan)))
    return settled
