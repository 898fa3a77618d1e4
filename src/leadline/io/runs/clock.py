"""The one clock: a series' rows put in order as they arrive, whole, in pieces or one by one.

Each arrival is repaired together with the rows before it. Rows are settled once enough have
followed them that none is likely to come before.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leadline.core.log import Log, Run, concat
from leadline.core.records import Floats, Integers, Record
from leadline.io.notes import Note
from leadline.io.runs.clock_faults import repaired

_LONGEST_WAIT = 20  # times `hold`, that rows may wait for an order that never comes clear


class Clock(Record, saved_as="clock"):
    """`settled` has the latest rows that are done, in order; `pending` the rest, as they arrived.

    `offset` takes the time of the next row to its clock. `began` is when the present run did, and
    `restarts` counts the runs before it.
    """

    run: Run
    settled: Log | None = None
    pending: Log | None = None
    offset: float = 0.0
    began: float = math.inf
    restarts: int = 0

    def advance(
        self, rows: Sequence[Log], hold: int, interval: float | None = None, until: float = math.inf
    ) -> Ordered:
        """Take more rows. The last `hold` wait, as do any from the time `until` on.

        A `hold` of zero ends the series. `interval` is the usual time between rows, if known.
        """
        known = len(self.settled or ())
        window = concat([log for log in (self.settled, self.pending, *rows) if log is not None])
        time = window.time
        if self.settled:
            time = np.concatenate([self.settled.clock - self.offset, time[known:]])
        repair = repaired(window, time, known, self.began, interval, final=not hold)
        clock = repair.clock + self.offset * (repair.part == 0) if self.offset else repair.clock
        if self.settled:
            # What has been applied cannot be changed, so no row may go before it.
            floor = np.where(repair.part[known:], -np.inf, self.settled.clock[-1])
            clock = np.concatenate([self.settled.clock, np.maximum(clock[known:], floor)])
        log = replace(window, clock=clock, marks=window.marks | repair.marks)
        order = np.arange(len(log)) if repair.regular else np.lexsort((clock, repair.part))
        cut = self._cut(order, window.time, known, hold, until) if hold else len(log)
        log, part = (log, repair.part) if repair.regular else (log.take(order), repair.part[order])
        if hold and cut == len(log):  # the rows that lie far ahead had wrong times after all
            log = replace(
                log, clock=np.where(part == part[-1], np.minimum(log.clock, clock[-1]), log.clock)
            )
        done = self._runs(log, part, slice(known, cut), ends=not hold)
        waiting = self._runs(log, part, slice(cut, len(log)), ends=False) if cut < len(log) else []
        notes = [] if repair.regular else repair.notes(window, order[known:cut])
        if cut == known or not hold:
            after = replace(self, pending=window.take(slice(known, None)))
            return Ordered(after, done, waiting, notes)
        number, last = int(part[cut - 1]), order[:cut].max()
        settled = np.flatnonzero(part[:cut] == number)[-2 * hold :]
        after = replace(
            self,
            settled=log.take(settled),
            pending=window.take(np.sort(order[cut:])),
            offset=float(repair.offset[last]) + (0 if number else self.offset),
            began=repair.began[number],
            restarts=self.restarts + number,
        )
        return Ordered(after, done, waiting, notes)

    def _cut(self, order: Integers, time: Floats, known: int, hold: int, until: float) -> int:
        """How many rows are settled: as many as may be, of which none arrived after a later one."""
        if len(order) - known < 2 * hold:
            return known
        clean = np.maximum.accumulate(order) == np.arange(len(order))
        cuts = np.flatnonzero((clean & ~(time[order] >= until))[known:-hold]) + known + 1
        if not len(cuts) and until == math.inf and len(self.pending or ()) > _LONGEST_WAIT * hold:
            return len(order)
        return int(cuts[-1]) if len(cuts) else known

    def _runs(self, log: Log, part: Integers, rows: slice, ends: bool) -> list[Log]:
        """Some rows as a chunk per run, from the run of the row before them. One may be empty."""
        first = int(part[rows.start - 1]) if rows.start else 0
        last = int(part[rows.stop - 1]) if rows.stop else 0
        edges = (
            np.searchsorted(part[rows], np.arange(first, last + 2, dtype=part.dtype)) + rows.start
        )
        return [
            replace(
                log.take(slice(start, stop)),
                run=np.zeros(stop - start, np.int32),
                runs=(self._named(self.restarts + number),),
                ends_run=ends or number < last,
            )
            for number, (start, stop) in enumerate(pairwise(edges), first)
            if stop > start or ends or number < last
        ]

    def _named(self, restarts: int) -> Run:
        name = f"{self.run.name} #{restarts + 1}" if restarts else self.run.name
        return Run(name, name if self.run.group == self.run.name else self.run.group)


class Ordered(NamedTuple):
    """`settled` chunks are final, and `notes` are on those. `pending` ones may yet change."""

    clock: Clock
    settled: list[Log]
    pending: list[Log]
    notes: list[Note]
