"""A step applied to rows as they come, with no sight of the rows after them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from leadline.chain import cache
from leadline.io.stamps import DAY
from leadline.log import (
    DATED,
    LONG_GAP_STEPS,
    Log,
    Mark,
    Run,
    as_text,
    concat,
    is_missing,
    stretches,
)
from leadline.names import find
from leadline.records import Floats, Record
from leadline.step import CHUNK_ROWS, Step

Reference = tuple[float, float]  # a row's time, and its place on the clock


class RunState(Record, saved_as="run-state"):
    """`anchor` is the last row whose time was trusted. `suspect` jumped away from it, and the next
    row will tell whether the clock did. `before_last` is the step's state before the `last` row.
    """

    state: Any
    last: Log
    began: float
    anchor: Reference
    suspect: Reference | None = None
    before_last: Any = None


class Runner:
    """`runs` is all that it remembers, and can be saved. `interval` is the usual step.

    `wild` has the rows of earlier pushes whose time the latest push showed to be wrong.
    """

    def __init__(self, step: Step, interval: float, run_column: str | None = None) -> None:
        self.step, self.interval, self.run_column = step, interval, run_column
        self.runs: dict[str, RunState] = {}
        self.wild: list[int] = []

    def push(self, log: Log) -> list[Log]:
        """The output that these rows make ready."""
        outputs, self.wild = [], []
        for name, rows in self._by_run(log):
            while len(rows):
                if self._begins_anew(self.runs.get(name), rows):
                    outputs += self._end(name)
                count = min(self._until_restart(rows), CHUNK_ROWS)
                outputs.append(
                    self._advance(name, rows.take(slice(count)) if count < len(rows) else rows)
                )
                rows = rows.take(slice(count, None))
        return [output for output in outputs if len(output)]

    def flush(self) -> list[Log]:
        """End every run, which brings out the rows that waited for later ones."""
        return [output for name in list(self.runs) for output in self._end(name) if len(output)]

    def through(self, logs: Iterable[Log]) -> Iterator[Log]:
        """A whole archive. Each piece's work is cached by its content and the state before it."""
        chain = cache.key_of(self.step, self.interval, self.run_column)
        for log in logs:
            # Each key includes the one before, and so stands for the incoming state.
            chain = cache.key_of(chain, log)
            if (done := cache.recall(chain)) is None:
                cache.keep(chain, done := (self.push(log), self.runs))
            self.runs = dict(done[1])
            yield from done[0]
        yield from self.flush()
        cache.trim()

    def _by_run(self, log: Log) -> Iterator[tuple[str, Log]]:
        column = self.run_column and find(self.run_column, log.channels)
        if not column:
            yield "", log
            return
        labels = as_text(log.channels[column]).astype(str)
        log = log.select(name for name in log.channels if name != column)
        parts = stretches(labels)
        for label in dict.fromkeys(labels[rows.start] for rows in parts):
            yield f"{column} {label}", log.take(labels == label)

    def _begins_anew(self, run: RunState | None, rows: Log) -> bool:
        if run is None:
            return False
        file, jump = rows.files[rows.file[0]], rows.time[0] - run.anchor[0]
        if file.name != run.last.files[run.last.file[0]].name:
            continues = -LONG_GAP_STEPS <= jump / self.interval <= LONG_GAP_STEPS + 2
            return (
                self.run_column == "file"
                or file.timebase not in DATED
                or not (continues or self.run_column)
            )
        return (
            file.timebase == "elapsed"
            and jump < -2 * self.interval
            and rows.time[0] <= run.began + self.interval
        )

    def _until_restart(self, rows: Log) -> int:
        backs = np.flatnonzero(np.diff(rows.time) < -2 * self.interval)
        return (
            int(backs[0]) + 1 if len(backs) and rows.files[0].timebase == "elapsed" else len(rows)
        )

    def _end(self, name: str) -> list[Log]:
        run = self.runs.pop(name)
        return (
            [self.step.apply(replace(run.last.take(slice(0)), ends_run=True), run.state)[0]]
            if self.step.lookahead
            else []
        )

    def _advance(self, name: str, rows: Log) -> Log:
        run = self.runs.get(name)
        label = run.last.runs if run else (Run(own := name or rows.files[0].name, own),)
        time = rows.time
        if run is None:
            first = float(time[0]) if not np.isnan(time[0]) else 0.0
            run = RunState(
                self.step.start(), rows.take(slice(0)), first, (first - self.interval,) * 2
            )
        if rows.files[0].timebase == "day":
            time = time + DAY * np.round((run.anchor[0] - np.nan_to_num(time[0])) / DAY)
        clock, marks, anchor, suspect, mended = self._clock(run, rows, time)
        rows = replace(rows, time=time, clock=clock, marks=marks, runs=label, ends_run=False)
        state = run.state
        if mended is not None:
            self.wild += run.last.row.tolist()
        if mended is not None and not self.step.lookahead:
            # The last row's time was wild. Apply it again as if on time, so that it spoils no more.
            state = self.step.apply(replace(run.last, clock=np.array([mended])), run.before_last)[1]
        before_last, outputs = None, []
        if suspect and not self.step.lookahead:
            output, before_last = self.step.apply(rows.take(slice(-1)), state)
            rows, state, outputs = rows.take(slice(-1, None)), before_last, [output]
        output, state = self.step.apply(rows, state)
        self.runs[name] = RunState(
            state, rows.take(np.array([len(rows) - 1])), run.began, anchor, suspect, before_last
        )
        return concat([*filter(len, outputs), output])

    def _clock(
        self, run: RunState, rows: Log, time: Floats
    ) -> tuple[Floats, np.ndarray, Reference, Reference | None, float | None]:
        """The clock and marks; the new anchor and suspect; and a better clock for the row
        before.
        """
        anchor, suspect, step, mended = run.anchor, run.suspect, self.interval, None
        steps, reach = np.diff(time, prepend=anchor[0]), LONG_GAP_STEPS * self.interval
        clock, marks = time + (anchor[1] - anchor[0]), rows.marks.copy()
        if suspect is None and steps.min() > 0 and steps.max() <= reach:
            return clock, marks, (float(time[-1]), float(clock[-1])), None, None
        latest = float(run.last.clock[0]) if len(run.last) else anchor[1]
        for i, now in enumerate(time.tolist()):
            if (
                suspect
                and not (0 <= now - anchor[0] <= reach)
                and (now >= suspect[0] > anchor[0] or 0 <= now - suspect[0] <= reach)
            ):
                anchor, suspect = suspect, None
            if suspect and suspect[0] > anchor[0]:
                latest = min(
                    anchor[1] + step, anchor[1] + max(now - anchor[0], 0) if now == now else np.inf
                )
                if i:
                    clock[i - 1], marks[i - 1] = latest, marks[i - 1] | int(Mark.WRONG_TIME)
                else:
                    mended = latest
            jump, suspect = now - anchor[0], None
            clock[i] = max(anchor[1] + jump, latest) if jump >= 0 else latest + step
            if 0 <= jump <= reach:
                anchor = (now, anchor[1] + jump)
                before = rows.take(slice(i - 1, i)) if i and not jump else run.last
                marks[i] |= int(Mark.REPEATED) * (
                    not jump and _same(before, rows.take(slice(i, i + 1)))
                )
            elif now == now:
                suspect = (now, float(clock[i]))
                marks[i] |= int(Mark.OUT_OF_ORDER) * (jump < 0)
            else:
                marks[i] |= int(Mark.WRONG_TIME)
            latest = clock[i]
        return clock, marks, anchor, suspect, mended


def _same(one: Log, other: Log) -> bool:
    pairs = ((one.channels[name], values) for name, values in other.channels.items())
    return len(one) == 1 and all((a == b) | (is_missing(a) & is_missing(b)) for a, b in pairs)
