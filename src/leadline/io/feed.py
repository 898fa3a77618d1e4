"""A log that arrives in pieces: whole lines of a live feed, or blocks of a very large file."""

import csv
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import IO, Literal

import numpy as np

from leadline.core.errors import InputError, needs_columns
from leadline.core.log import File, Log, as_text
from leadline.core.names import find
from leadline.core.settings import ReadSettings
from leadline.io import limits
from leadline.io.formats.delimited import parse
from leadline.io.formats.dialect import Dialect, sniff
from leadline.io.formats.nmea import is_nmea
from leadline.io.formats.nmea_feed import NmeaFeed
from leadline.io.formats.registry import read_json_lines
from leadline.io.formats.text import as_utf8
from leadline.io.notes import Note
from leadline.io.parsing.cells import SAMPLE_ROWS, Cells
from leadline.io.parsing.numbers import Ambiguous
from leadline.io.plain_rows import Row, plain_log
from leadline.io.runs.positions import with_range_and_bearing
from leadline.io.runs.series import label_column
from leadline.io.table import Table, make_table

_FEW_LINES = 16
Layout = Dialect | NmeaFeed | Literal["json"]


def whole_lines(file: IO[bytes], size: int) -> Iterator[bytes]:
    """What has arrived, up to `size` bytes at a time and never part of a line, but at the end."""
    read, rest = getattr(file, "read1", file.read) if size < 2**20 else file.read, b""
    while block := read(size):
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
        if end:
            yield rest + block[:end]
        rest = block[end:] if end else rest + block
        limits.check_lines(rest)
    if rest:
        yield rest


class Feed:
    """Turns each piece into rows, numbered on. `notes` tell what was amiss in the latest piece.

    With `needed` columns, rows have just those and the run's, and no bad line is an error.
    """

    def __init__(self, name: str, settings: ReadSettings, needed: Sequence[str] = ()) -> None:
        self.name, self.settings, self.needed, self.rows = name, settings, tuple(needed), 0
        self.notes: list[Note] = []
        self.table: Table | None = None
        self._unrecognised, self._file = b"", File(name, "rows")
        self._layout: Layout | None = None

    def lines(self, data: bytes, last: bool = False) -> Log | None:
        self.notes, skip = [], 0
        try:
            data = as_utf8(data, self.settings.encoding)
        except limits.NotData:
            data = data.decode(errors="replace").encode()
        if self._layout is None:
            data = self._unrecognised + data
            self._layout = self._recognise(data, last)
            self._unrecognised = b"" if self._layout else data
            skip = self._layout.skip_lines if isinstance(self._layout, Dialect) else 0
        if isinstance(self._layout, NmeaFeed):
            return self._sentences(self._layout, data, last)
        if self._layout is None or not data.strip():
            return None
        few = self.needed and len(data) < 2**16 and data.count(b"\n") <= _FEW_LINES
        if few and (plain := self.records(self._split(data))) is not None:
            return plain
        if isinstance(self._layout, Dialect):
            return self.cells(parse(data, self._layout, skip), data)
        return self.cells(read_json_lines(data), data)

    def _recognise(self, data: bytes, last: bool) -> Layout | None:
        """The format; None until the lines so far show it."""
        if data.lstrip().startswith(b"{"):
            return "json"
        if is_nmea(data):
            return NmeaFeed(live=bool(self.needed))
        count = len(data.strip().splitlines())
        if not count:
            return None
        dialect = sniff(data, self.settings)
        wanted = () if self.settings.origin else self.needed
        if absent := [name for name in wanted if not find(name, dialect.header.names)]:
            rows_have_begun = dialect.plain and count > dialect.skip_lines + 1
            if last or rows_have_begun or count >= SAMPLE_ROWS:
                raise InputError(f"{self.name}: {needs_columns(absent)}")
            return None
        has_a_row = last or count > dialect.skip_lines
        return dialect if has_a_row and (dialect.plain or count > 1) else None

    def _split(self, data: bytes) -> list[Row]:
        """No rows, unless every line is a whole one."""
        try:
            lines = data.decode().splitlines()
            if not isinstance(self._layout, Dialect):
                return [dict(json.loads(line)) for line in lines]
            rows = csv.reader(lines, delimiter=self._layout.separator)
            return [dict(zip(self._layout.header.names, row, strict=True)) for row in rows]
        except (ValueError, TypeError, csv.Error):
            return []

    def _sentences(self, nmea: NmeaFeed, data: bytes, last: bool) -> Log | None:
        cells = nmea.take(data, self.settings, last)
        if nmea.stalled:
            said = "the feed's clock has stopped; sentences are left out until it moves"
            self.notes.append(Note(self.name, "set-aside", said))
        return self.cells(cells) if cells else None

    def records(self, rows: Sequence[Row]) -> Log | None:
        """Rows by the short cut, once the general reader has shown how; else None."""
        log = plain_log(rows, self._wanted(), self._file, self.settings) if self.table else None
        return None if log is None else self._numbered(log)

    def cells(self, cells: Cells, said: bytes = b"") -> Log | None:
        """Rows by the general reader, which takes all that a file may hold."""
        try:
            table = make_table(self.name, cells, self.settings)
            if self.settings.guessed.time and not table.guesses.time:
                raise InputError(f"it lacks the time, {'+'.join(self.settings.guessed.time)!r}.")
        except InputError as error:
            if isinstance(error, Ambiguous) and not self.needed:
                raise
            if self.table is None and not isinstance(error, limits.NotData):
                raise
            quoted = tuple(line[:80] for line in said.decode(errors="replace").splitlines()[:100])
            self.notes.append(Note(self.name, "set-aside", "not a row of data", lines=quoted))
            return None
        if self.table is None:
            self._learn_from(table)
        self.table = table
        fresh = (note for note in table.notes if note.text != "titles" or not self.rows)
        self.notes += [replace(note, rows=note.rows + self.rows) for note in fresh]
        return self._numbered(table.log)

    def _learn_from(self, first: Table) -> None:
        """Read later pieces as the first was, where they leave it open."""
        found, before = first.guesses, self.settings.guessed
        learned = {name: value for name, value in vars(found).items() if value}
        learned |= {"text": (*before.text, *found.text), "missing": before.missing}
        self.settings = replace(self.settings, guessed=replace(before, **learned))
        self._file = first.log.files[0]

    def _wanted(self) -> list[str]:
        labels = self.table and label_column(self.table.log, self.settings)
        return [*self.needed, *([labels] if labels else [])]

    def _numbered(self, log: Log) -> Log:
        if self.settings.origin:
            log = with_range_and_bearing(log, self.settings.origin)
        rows = self.rows + np.arange(len(log))
        self.rows += len(log)
        if log.files[0].timebase == "rows":
            log = replace(log, time=rows.astype(float), clock=rows.astype(float))
        if self.needed:
            channels, text = log.spelled_as(self._wanted()).channels, self.settings.guessed.text
            log = log.with_channels(
                {n: as_text(v) if n in text else v for n, v in channels.items()}
            )
        return replace(log, row=rows, files=(self._file,))
