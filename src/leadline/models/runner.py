"""A step applied to rows as they come, with no sight of the rows after them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from leadline.core import cache
from leadline.core.log import DATED, LONG_GAP_STEPS, Log, Run, concat
from leadline.core.records import Record
from leadline.core.settings import ReadSettings
from leadline.core.step import CHUNK_ROWS, Step
from leadline.io.kinship import path_likeness, span
from leadline.io.runs.series import label_column, rows_by_label, run_labels
from leadline.io.time.stamps import DAY
from leadline.models.timing import Reference, timing_of


class RunState(Record, saved_as="run-state"):
    """`anchor` and `suspect` are as in a `Timing`.

    While there is a suspect, `before_last` is the step's state before that `last` row.
    """

    state: Any
    last: Log
    began: float
    anchor: Reference
    suspect: Reference | None = None
    before_last: Any = None

    @property
    def path(self) -> str:
        return self.last.files[self.last.file[0]].name


class Runner:
    """`runs` is all that it remembers, and can be saved. `interval` is the usual step.

    `wild` has the rows of earlier pushes whose time the latest push showed to be wrong.
    """

    def __init__(self, step: Step, interval: float, settings: ReadSettings) -> None:
        self.step, self.interval, self.settings = step, interval, settings
        self.runs: dict[str, RunState] = {}
        self.wild: list[int] = []

    def push(self, log: Log) -> list[Log]:
        """The output that rows of one file make ready. Files come in order of their start."""
        self.wild = []
        column = label_column(log, self.settings)
        outputs = [rest for name in self._left_behind(log, column) for rest in self._end(name)]
        for name, rows in self._by_run(log, column):
            for part in self._parts(rows):
                if name in self.runs and self._starts_again(self.runs[name], part):
                    outputs += self._end(name)
                outputs.append(self._advance(name, part))
        return [output for output in outputs if len(output)]

    def flush(self) -> list[Log]:
        """End every run, which brings out the rows that waited for later ones."""
        return [output for name in list(self.runs) for output in self._end(name) if len(output)]

    def through(self, logs: Iterable[Log]) -> Iterator[Log]:
        """A whole archive. Each piece's work is cached by its content and the state before it."""
        key = cache.key_of(self.step, self.interval, self.settings.run, self.settings.group)
        for log in logs:
            # Each key includes the one before, and so stands for the incoming state.
            key = cache.key_of(key, log)
            if (done := cache.recall(key)) is None:
                cache.keep(key, done := (self.push(log), self.runs))
            outputs, self.runs = done
            yield from outputs
        yield from self.flush()
        cache.trim()

    def _steps_after(self, run: RunState, log: Log) -> float:
        return (span(log)[0] - run.anchor[0]) / self.interval

    def _left_behind(self, log: Log, column: str | None) -> list[str]:
        """At the start of a file, the runs that neither it nor a later file can go on with."""
        file = log.files[0]
        if any(run.path == file.name for run in self.runs.values()):
            return []
        if self.settings.run:
            return [] if column and file.timebase != "rows" else list(self.runs)
        return [
            name
            for name, run in self.runs.items()
            if file.timebase not in DATED or self._steps_after(run, log) > LONG_GAP_STEPS + 3
        ]

    def _by_run(self, log: Log, column: str | None) -> Iterator[tuple[str, Log]]:
        if not column:
            yield self._series_of(log), log
            return
        latest = next(reversed(self.runs), None)
        labels = run_labels(log.channels[column], latest and latest.removeprefix(f"{column} "))
        log = log.select(name for name in log.channels if name != column)
        for rows in rows_by_label(labels):
            name, own = f"{column} {labels[rows[0]]}", log.take(rows)
            if log.files[0].timebase == "rows":  # each run counts its own
                done = self.runs[name].anchor[0] + 1 if name in self.runs else 0.0
                own = replace(own, time=done + np.arange(len(own)))
            yield name, own

    def _series_of(self, log: Log) -> str:
        """The run that a file is in already, or that it continues; else a new one."""
        path = log.files[0].name
        for name, run in self.runs.items():
            if run.path == path:
                return name
        continued = (
            name
            for name, run in self.runs.items()
            if self._steps_after(run, log) >= -LONG_GAP_STEPS
        )
        return max(
            continued, key=lambda name: path_likeness(self.runs[name].path, path), default=path
        )

    def _parts(self, rows: Log) -> Iterator[Log]:
        """Chunks within which elapsed time cannot have started again."""
        starts = set(range(0, len(rows), CHUNK_ROWS))
        if rows.files[0].timebase == "elapsed":
            starts.update((np.flatnonzero(np.diff(rows.time) < -2 * self.interval) + 1).tolist())
        edges = sorted(starts)
        for start, stop in zip(edges, [*edges[1:], len(rows)], strict=True):
            yield rows if len(edges) == 1 else rows.take(slice(start, stop))

    def _starts_again(self, run: RunState, rows: Log) -> bool:
        if run.path != rows.files[0].name and not self.settings.run:
            return self._steps_after(run, rows) < -LONG_GAP_STEPS
        went_back = rows.time[0] < run.anchor[0] - 2 * self.interval
        at_its_start = rows.time[0] <= run.began + self.interval
        return rows.files[0].timebase == "elapsed" and went_back and at_its_start

    def _end(self, name: str) -> list[Log]:
        run = self.runs.pop(name)
        if not self.step.lookahead:
            return []
        return [self.step.apply(replace(run.last.take(slice(0)), ends_run=True), run.state)[0]]

    def _begin(self, name: str, rows: Log) -> RunState:
        first = float(np.nan_to_num(rows.time[0]))
        nothing = replace(rows.take(slice(0)), runs=(Run(name, name),))
        return RunState(self.step.start(), nothing, first, (first - self.interval,) * 2)

    def _advance(self, name: str, rows: Log) -> Log:
        # Taken out and put back, the latest run is always the last.
        run = self.runs.pop(name, None) or self._begin(name, rows)
        if rows.files[0].timebase == "day":
            days = np.round((run.anchor[0] - np.nan_to_num(rows.time[0])) / DAY)
            rows = replace(rows, time=rows.time + DAY * days)
        timing = timing_of(rows, run.last, run.anchor, run.suspect, self.interval)
        rows = replace(
            rows, clock=timing.clock, marks=timing.marks, runs=run.last.runs, ends_run=False
        )
        state, before_last, outputs = run.state, None, []
        if timing.mended is not None:
            self.wild += run.last.row.tolist()
        if timing.mended is not None and not self.step.lookahead:
            # Applied again as if on time, the wild row spoils no later one.
            on_time = replace(run.last, clock=np.array([timing.mended]))
            state = self.step.apply(on_time, run.before_last)[1]
        if timing.suspect and not self.step.lookahead:
            output, before_last = self.step.apply(rows.take(slice(-1)), state)
            rows, state, outputs = rows.take(slice(-1, None)), before_last, [output]
        output, state = self.step.apply(rows, state)
        last = rows.take(np.array([len(rows) - 1]))
        self.runs[name] = RunState(
            state, last, run.began, timing.anchor, timing.suspect, before_last
        )
        return concat([*filter(len, outputs), output])
