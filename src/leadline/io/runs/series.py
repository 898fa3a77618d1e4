"""Rows as they arrive, sorted into their series and passed through each one's clock."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from leadline.core.log import Log, Run
from leadline.core.settings import ReadSettings
from leadline.io.runs.clock import Clock, Ordered
from leadline.io.runs.joining import Part, run_of
from leadline.io.runs.labels import Labels, label_columns, rows_by_label


class Series:
    """`plan` has the parts of each series that is known beforehand. A feed's are found as it goes.

    The last `hold` rows of each wait for later ones. `clocks`, `counts` and `above` are all that
    must be saved to go on. `labels` has what the run and group columns say of each run.
    """

    def __init__(
        self,
        settings: ReadSettings,
        hold: int,
        interval: float | None,
        plan: Sequence[list[Part]] = (),
    ) -> None:
        self._settings, self._hold, self._interval = settings, hold, interval
        self.clocks: dict[str, Clock] = {}
        self.counts: dict[str, int] = {}
        self.labels: dict[str, dict[str, str]] = {}
        self.above: dict[str, dict[str, str]] = {}
        self._plan: dict[str, list[Part]] = {}
        self._planned: dict[tuple[str, Labels], tuple[str, int, Part]] = {}
        repeated = Counter(parts[0].run.name for parts in plan)
        for parts in plan:
            name = parts[0].run.name
            name += f" ({parts[0].log.files[0].name})" * (repeated[name] > 1)
            self._plan[name] = parts
            for place, part in enumerate(parts):
                self._planned[part.log.files[0].name, part.labels] = name, place, part
        self._sensors = {
            name: dict.fromkeys(sensor for part in parts for sensor in part.log.channels)
            for name, parts in self._plan.items()
        }

    def push(self, logs: Sequence[Log], finished: Collection[str | None] = ()) -> list[Ordered]:
        """Take pieces of files. A series ends once all of its files are among the `finished`."""
        arrived: dict[str, list[tuple[int, int, Log]]] = {name: [] for name in self._plan}
        for number, log in enumerate(logs):
            for name, place, backward, rows in self._split(log):
                rows = rows.take(slice(None, None, -1)) if backward else rows
                arrived.setdefault(name, []).append((place, -number if backward else number, rows))
        results = []
        for name, pieces in arrived.items():
            if not pieces and name not in self.clocks:
                continue
            unread = [p for p in self._plan.get(name, ()) if p.log.files[0].name not in finished]
            ends = name in self._plan and not unread
            if pieces or ends:
                begun = {rows.files[0].name for *_, rows in pieces}
                later = (p.span[0] for p in unread if p.dated and p.log.files[0].name not in begun)
                in_order = [rows for *_, rows in sorted(pieces, key=lambda piece: piece[:2])]
                results.append(self._advance(name, in_order, ends, min(later, default=math.inf)))
        return results

    def close(self) -> list[Ordered]:
        return [self._advance(name, [], ends=True) for name in list(self.clocks)]

    def _advance(self, name: str, rows: list[Log], ends: bool, until: float = math.inf) -> Ordered:
        ordered = self.clocks[name].advance(rows, 0 if ends else self._hold, self._interval, until)
        self.clocks[name] = ordered.clock
        if name in self._plan:
            self.labels |= {chunk.run_name: self.labels[name] for chunk in ordered.settled}
        if ends:
            del self.clocks[name]
        return ordered

    def _split(self, log: Log) -> Iterator[tuple[str, int, bool, Log]]:
        """Each series' rows, with their part's place in it, and whether that runs backward."""
        file, columns = log.files[0], label_columns(log, self._settings)
        sensors = log.select(name for name in log.channels if name not in columns.values())
        above = self.above.setdefault(file.name, {})
        for labels, rows in rows_by_label(log, columns, above).items():
            run = run_of(labels, columns, file.name, self._settings)
            own = sensors if len(rows) == len(log) else sensors.take(rows)
            name, place, part = self._planned.get((file.name, labels), (run.name, 0, None))
            if part:
                run = Run(name, self._plan[name][0].run.group)
                own = own.spelled_as(self._sensors[name])
            if file.timebase == "rows" and columns:  # each run counts its own
                done = self.counts.get(key := f"{file.name}\n{name}", 0)
                own = replace(own, time=done + np.arange(len(own), dtype=float))
                self.counts[key] = done + len(own)
            if name not in self.clocks:
                self.clocks[name] = Clock(run)
                self.labels[name] = {columns[key]: label for key, label in labels if key != "file"}
            yield name, place, bool(part and part.newest_first), own
