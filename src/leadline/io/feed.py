"""A live feed: the stages of `reader.py`, taken a line or a row at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from leadline.core.errors import InputError, needs_columns
from leadline.core.log import Log, as_text
from leadline.core.names import find
from leadline.core.settings import ReadSettings
from leadline.io.channels import Channels, Training
from leadline.io.formats.frames import as_polars
from leadline.io.formats.plain_rows import plain_log
from leadline.io.formats.registry import TextReader
from leadline.io.limits import NotData
from leadline.io.notes import Note
from leadline.io.parsing.cells import Cells, Row, from_frame
from leadline.io.read_options import refuse_unused
from leadline.io.runs.clock import Ordered
from leadline.io.runs.positions import with_range_and_bearing
from leadline.io.runs.series import Series
from leadline.io.sources import Source
from leadline.io.survey import Surveyed
from leadline.io.table import Table, TableMaker

HOLD_LIVE_ROWS = 32  # by which a row may be late, and still be put in its place
_FEW_LINES = 16
_BAD_LINES_AT_FIRST = 10  # a logger may announce itself before its first row


class Feed:
    """Each method gives what its rows did to their series. `notes` say what was amiss in them.

    A feed cannot be surveyed, so the model's guesses serve. No bad line is an error. Of the
    `settings`, those that were `given` for this feed must have a use.
    """

    def __init__(self, settings: ReadSettings, training: Training, given: ReadSettings) -> None:
        self._given, self._errors, self._has_text = given, list[InputError](), False
        self._training, self.notes = training, list[Note]()
        self._text, self.maker = (
            TextReader(settings, live=True),
            TableMaker("-", settings, training.columns),
        )
        self.series = Series(settings, HOLD_LIVE_ROWS, training.interval)
        self._channels = Channels((), settings, training)
        self._wanted, self._as_text = list(training.columns), set(settings.guessed.text)

    def lines(self, data: bytes, last: bool = False) -> list[Ordered]:
        """Whole lines of text, but for a `last` one."""
        few = data.endswith(b"\n") and data.count(b"\n") <= _FEW_LINES and self.maker.first
        rows = self._text.lines.plain_rows(data) if few and self._text.lines else None
        results = self._plain(rows) or self._general(
            self._text.take(data, last), _BAD_LINES_AT_FIRST
        )
        self._has_text |= bool(data.strip())
        if last and self._has_text and self.maker.first is None:
            raise (*self._errors, InputError("The feed has ended, and it held no row of data."))[0]
        return results

    def rows(self, data: Any) -> list[Ordered]:
        """One row as a mapping, or several as a list of them or a frame."""
        rows = [data] if isinstance(data, Mapping) else data
        if isinstance(rows, list) and ((results := self._plain(rows)) or not rows):
            return results
        return self._general([from_frame(as_polars(rows), "frame")])

    def _plain(self, rows: Sequence[Row] | None) -> list[Ordered]:
        self.notes, maker = [], self.maker
        log = (
            rows
            and maker.first
            and not (self._channels.has_converted or maker.settings.rename)
            and plain_log(rows, self._wanted, self._channels.codes, maker.settings)
        )
        return self.series.push([self._conformed(maker.numbered(log))]) if log else []

    def _general(self, pieces: list[Cells], allowed_errors: int = 0) -> list[Ordered]:
        """More than `allowed_errors` before the first row mean that this is the wrong feed."""
        logs, maker = [], self.maker
        for cells in pieces:
            is_first, rows, settings = maker.first is None, maker.rows, maker.settings
            try:
                if (table := maker.table(cells)) and is_first:
                    self._training.check_time("-", table.guesses, settings)
            except InputError as error:
                if is_first:
                    maker.first, maker.rows, maker.settings = None, rows, settings
                    is_empty = isinstance(error, NotData)
                    error = InputError(needs_columns(self._training.columns)) if is_empty else error
                    self._errors.append(error)
                if is_first and len(self._errors) > allowed_errors:
                    raise self._errors[0] from None
                table, maker.notes = None, [Note("-", "set-aside", f"not a row of data: {error}")]
            if table is None:
                self.notes, maker.notes = self.notes + maker.notes, []
                continue
            table = self._channels.conformed(table)
            if is_first:
                self._begin_with(table, has_header=cells.torn is not None)
            self.notes += table.notes
            logs.append(self._conformed(self._with_range(table.log)))
        return self.series.push(logs)

    def _begin_with(self, table: Table, has_header: bool) -> None:
        settings, log = self.maker.settings, self._with_range(table.log)
        # One torn line must not raise a question that the feed's first row did not.
        guessed = settings.guessed
        order, mark = guessed.date_order or "day-first", guessed.decimal or "point"
        self.maker.settings = replace(
            settings, guessed=replace(guessed, date_order=order, decimal=mark)
        )
        refuse_unused(self._given, [Surveyed(Source("-"), settings, [table])])
        absent = [name for name in self._training.columns if not find(name, log.channels)]
        if absent and has_header:
            raise InputError(f"-: {needs_columns(absent)}")
        labels = (find(name, log.channels) for name in (settings.group, settings.run) if name)
        self._wanted += filter(None, labels)

    def _with_range(self, log: Log) -> Log:
        origin = self.maker.settings.origin
        return with_range_and_bearing(log, origin) if origin else log

    def _conformed(self, log: Log) -> Log:
        channels = log.spelled_as(self._wanted).channels
        return log.with_channels(
            {name: as_text(v) if name in self._as_text else v for name, v in channels.items()}
        )
