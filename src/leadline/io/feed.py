"""A live feed: the stages of `reader.py`, taken a line or a row at a time."""

from collections.abc import Mapping, Sequence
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


class Feed:
    """Each method gives what its rows did to their series. `notes` say what was amiss in them.

    A feed cannot be surveyed, so the model's guesses serve. No bad line is an error. Of the
    `settings`, those that were `given` for this feed must have a use.
    """

    def __init__(self, settings: ReadSettings, training: Training, given: ReadSettings) -> None:
        self._given = given
        self._training, self.notes = training, list[Note]()
        self._text, self.maker = TextReader(settings, live=True), TableMaker("-", settings)
        self.series = Series(settings, HOLD_LIVE_ROWS, training.interval)
        self._channels = Channels((), settings, training)
        self._wanted, self._as_text = list(training.columns), set(settings.guessed.text)

    def lines(self, data: bytes, last: bool = False) -> list[Ordered]:
        """Whole lines of text, but for a `last` one."""
        few = data.endswith(b"\n") and data.count(b"\n") <= _FEW_LINES and self.maker.first
        rows = self._text.lines.plain_rows(data) if few and self._text.lines else None
        return self._plain(rows) or self._general(self._text.take(data, last))

    def rows(self, data: Any) -> list[Ordered]:
        """One row as a mapping, or several as a list of them or a frame."""
        rows = [data] if isinstance(data, Mapping) else data
        if isinstance(rows, list) and (results := self._plain(rows)):
            return results
        return self._general([from_frame(as_polars(rows), "frame")] if len(rows) else [])

    def _plain(self, rows: Sequence[Row] | None) -> list[Ordered]:
        self.notes, maker = [], self.maker
        log = (
            rows
            and maker.first
            and plain_log(rows, self._wanted, self._channels.codes, maker.settings)
        )
        return self.series.push([self._conformed(maker.numbered(log))]) if log else []

    def _general(self, pieces: list[Cells]) -> list[Ordered]:
        logs, maker = [], self.maker
        for cells in pieces:
            is_first = maker.first is None
            try:
                table = maker.table(cells)
            except NotData:
                said = (
                    f"{needs_columns(self._training.columns)[:-1]}, and these lines have no number"
                )
                table, maker.notes = None, [Note("-", "set-aside", said)]
            if table is None:
                self.notes, maker.notes = self.notes + maker.notes, []
                continue
            if is_first:
                self._begin_with(table, has_header=cells.torn is not None)
            table = self._channels.conformed(table)
            self.notes += table.notes
            logs.append(self._conformed(self._with_range(table.log)))
        return self.series.push(logs)

    def _begin_with(self, table: Table, has_header: bool) -> None:
        settings, log = self.maker.settings, self._with_range(table.log)
        self._training.check_time("-", table.guesses, settings)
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
