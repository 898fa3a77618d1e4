"""A log that arrives in pieces: whole lines of a live feed, or blocks of a very large file."""

import csv
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import IO, Any

import numpy as np

from leadline.durations import SECONDS_IN
from leadline.errors import InputError, listed
from leadline.io import limits
from leadline.io.cells import SAMPLE_ROWS, Cells
from leadline.io.delimited import Dialect, as_utf8, parse, sniff
from leadline.io.formats import read_json_lines
from leadline.io.nmea import is_nmea, read_nmea
from leadline.io.notes import Note
from leadline.io.numbers import BLANK_WORDS, SURE_CODES, TRUTH_WORDS, Ambiguous
from leadline.io.positions import with_range_and_bearing
from leadline.io.table import Table, make_table
from leadline.io.times import EPOCHS
from leadline.log import File, Log, Timebase, as_text
from leadline.names import find, folded
from leadline.settings import ReadSettings

_FEW_LINES = 16
_NMEA_ROWS_KEPT = 6
_LINES_IN_A_LIVE_ROW = 1000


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
        self._waiting, self._nmea_rows_done = b"", 0
        self._layout: Dialect | str | None = None
        self._timebase: Timebase | None = None
        self._spellings: dict[tuple[str, ...], dict[str, str | None]] = {}

    def lines(self, data: bytes, last: bool = False) -> Log | None:
        self.notes = []
        try:
            data = self._waiting + as_utf8(data, self.settings.encoding)
        except limits.NotData:
            data = self._waiting + data.decode(errors="replace").encode()
        self._waiting, skip = b"", 0
        if self._layout is None:
            if (layout := self._recognise(data, last)) is None:
                self._waiting = data
                return None
            self._layout, skip = layout, layout.skip_lines if isinstance(layout, Dialect) else 0
        if self._layout == "nmea":
            return self._sentences(data, last)
        few = self.table and self.needed and len(data) < 2**16 and data.count(b"\n") <= _FEW_LINES
        if few and (plain := self.records(self._split(data))) is not None:
            return plain
        if not data.strip():
            return None
        cells = (
            parse(data, self._layout, skip)
            if isinstance(self._layout, Dialect)
            else read_json_lines(data)
        )
        return self.cells(cells, data)

    def _recognise(self, data: bytes, last: bool) -> Dialect | str | None:
        """The format; None until the lines so far show it."""
        if data.lstrip().startswith(b"{"):
            return "json"
        if is_nmea(data):
            return "nmea"
        count = len(data.strip().splitlines())
        if not count:
            return None
        dialect = sniff(data, self.settings)
        wanted = [name for name in self.needed if not self.settings.origin]
        absent = [name for name in wanted if not find(name, dialect.header.names)]
        if absent and (
            last or count >= SAMPLE_ROWS or (count > dialect.skip_lines + 1 and dialect.plain)
        ):
            raise InputError(
                f"{self.name}: the model needs the column {listed(map(repr, absent))}."
            )
        return (
            dialect
            if not absent and (count > dialect.skip_lines or last) and (dialect.plain or count > 1)
            else None
        )

    def _split(self, data: bytes) -> list[Mapping[str, Any]] | None:
        try:
            lines = data.decode().splitlines()
            if not isinstance(self._layout, Dialect):
                return [dict(json.loads(line)) for line in lines]
            rows = csv.reader(lines, delimiter=self._layout.separator)
            return [dict(zip(self._layout.header.names, row, strict=True)) for row in rows]
        except (ValueError, TypeError, csv.Error):
            return None

    def _sentences(self, data: bytes, last: bool) -> Log | None:
        """A row is whole once the next has begun. A few are kept, to show how rows are made."""
        try:
            cells = read_nmea(data, self.settings)
        except InputError:
            self._waiting = data[-(2**16) :]
            return None
        assert cells.first_lines is not None
        stamped, count = not data.lstrip().startswith((b"$", b"!")), cells.frame.height
        ready = count if last else count - 1 if count > 4 * stamped else self._nmea_rows_done
        fresh = cells.frame[self._nmea_rows_done : max(ready, self._nmea_rows_done)]
        lines = data.splitlines(keepends=True)
        since = (
            cells.first_lines[self._nmea_rows_done] if self._nmea_rows_done < count else len(lines)
        )
        upto = cells.first_lines[ready] if ready < count else len(lines) + 1
        bad = {
            why: new
            for why, found in cells.aside.items()
            if (
                new := [
                    line.partition(": ")[2]
                    for line in found
                    if line.startswith("line ") and since <= int(line[5:].partition(":")[0]) < upto
                ]
            )
        }
        if self.needed and len(lines) > upto + 2 * _LINES_IN_A_LIVE_ROW:
            # Else a feed whose clock has stopped would be held, and read again, without end.
            del lines[upto + _LINES_IN_A_LIVE_ROW :]
            said = "the feed's clock has stopped; sentences are left out until it moves"
            self.notes.append(Note(self.name, "set-aside", said))
        dropped = max(ready - _NMEA_ROWS_KEPT, 0)
        self._waiting = b"".join(lines[cells.first_lines[dropped] - 1 :] if dropped else lines)
        self._nmea_rows_done = max(ready, self._nmea_rows_done) - dropped
        return self.cells(replace(cells, frame=fresh, aside=bad), b"") if fresh.height else None

    def cells(self, cells: Cells, said: bytes = b"") -> Log | None:
        """Rows by the general reader, which takes all that a file may hold."""
        try:
            table = make_table(self.name, cells, self.settings)
            if self.settings.guessed.time and not table.guesses.time:
                raise InputError(f"it lacks the time, {'+'.join(self.settings.guessed.time)!r}.")
        except InputError as error:
            if self.table is None and (
                isinstance(error, Ambiguous) or not isinstance(error, limits.NotData)
            ):
                raise
            quoted = tuple(line[:80] for line in said.decode(errors="replace").splitlines()[:100])
            self.notes.append(Note(self.name, "set-aside", "not a row of data", lines=quoted))
            return None
        if self.table is None:
            learned: dict[str, Any] = {
                name: value
                for name, value in vars(table.guesses).items()
                if value and name != "missing"
            }
            learned["text"] = (*self.settings.guessed.text, *table.guesses.text)
            guessed = replace(self.settings.guessed, **learned)
            self.settings, self._timebase = (
                replace(self.settings, guessed=guessed),
                table.log.files[0].timebase,
            )
        self.table = table
        self.notes += [
            replace(n, rows=n.rows + self.rows)
            for n in table.notes
            if n.text != "titles" or not self.rows
        ]
        return self._numbered(table.log)

    def records(self, records: list[Mapping[str, Any]] | None) -> Log | None:
        """Rows of plain numbers and ISO times, in microseconds; None leaves them to `cells`."""
        if not records or self._timebase is None or self.settings.origin or self.settings.missing:
            return None
        guessed, keys = self.settings.guessed, tuple(records[0])
        if keys not in self._spellings and len(self._spellings) < 1000:
            self._spellings[keys] = {
                name: find(name, keys) for name in (*self._wanted(), *guessed.time)
            }
        try:
            spelled = self._spellings[keys]
            channels = {
                name: np.array(
                    [self._value(name, record[spelled[name] or ""]) for record in records],
                    object if name in guessed.text else float,
                )
                for name in self._wanted()
            }
            times = [
                self._seconds(*(record[spelled[name] or ""] for name in guessed.time))
                for record in records
            ]
        except (KeyError, ValueError, TypeError):
            return None
        return self._numbered(Log.of(channels, np.array(times), File(self.name, self._timebase)))

    def _value(self, name: str, cell: Any) -> Any:
        if name in self.settings.guessed.text:
            if not isinstance(cell, str) or folded(cell) in BLANK_WORDS:
                raise ValueError
            return cell.strip()
        if cell is None or cell == "":
            return math.nan
        if isinstance(cell, str) and self.settings.guessed.decimal == "comma":
            cell = cell.replace(".", "?").replace(",", ".")
        value = (
            TRUTH_WORDS[cell.lower()]
            if isinstance(cell, str) and cell.lower() in TRUTH_WORDS
            else float(cell)
        )
        # Alone in its row, a large code such as 9999 cannot be told from a reading.
        coded = value in self.settings.guessed.missing.get(name, ()) or (
            value < 0 and value in SURE_CODES
        )
        return math.nan if coded or not abs(value) < 1e30 else value

    def _seconds(self, *cells: Any) -> float:
        if not cells:
            return 0.0
        (cell,), spelling = cells, self.settings.guessed.time_format
        if spelling in SECONDS_IN or spelling in EPOCHS:
            return (
                float(cell) * SECONDS_IN[spelling]
                if spelling in SECONDS_IN
                else round(float(cell) / EPOCHS[spelling], 6)
            )
        moment = cell if isinstance(cell, datetime) else datetime.fromisoformat(cell)
        if self.settings.time_format or (self.settings.timezone and not moment.tzinfo):
            raise ValueError
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()

    def _wanted(self) -> list[str]:
        known = self.table.log.channels if self.table else {}
        run = self.settings.run and find(self.settings.run, known)
        return [*self.needed, *([run] if run else [])]

    def _numbered(self, log: Log) -> Log:
        if self.settings.origin:
            log = with_range_and_bearing(log, self.settings.origin)
        rows = self.rows + np.arange(len(log))
        self.rows += len(log)
        if log.files[0].timebase == "rows":
            log = replace(log, time=rows.astype(float), clock=rows.astype(float))
        if self.needed:
            found = {
                name: log.channels.get(find(name, log.channels) or "", np.full(len(log), np.nan))
                for name in self._wanted()
            }
            text = self.settings.guessed.text
            log = log.with_channels({n: as_text(v) if n in text else v for n, v in found.items()})
        return replace(log, row=rows, files=(File(self.name, self._timebase or "rows"),))
