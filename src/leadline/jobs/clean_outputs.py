"""What `clean` keeps of the rows it has judged: all of a log, or a tally of an archive."""

import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from leadline.core.log import Log, Mark, concat
from leadline.core.settings import CleanSettings
from leadline.io.account import Account
from leadline.io.archives import Archive
from leadline.io.output.lines import input_places, lines_of
from leadline.io.output.spool import Spool
from leadline.io.output.tables import write_blocks
from leadline.models.cleaner import Cleaner
from leadline.models.runner import Runner
from leadline.preparation.encoding import derived

FLAGS = "flags.csv"
_SHOWN_OF_A_PIECE = 4000  # rows


@dataclass(frozen=True)
class Judged:
    """`after` is `before` with faulty values blanked and the results added.

    `faulty` has every faulty row's results. Of an archive, `before` and `after` are a thinned copy,
    and the tables wait in `scratch`.
    """

    before: Log
    after: Log
    faulty: Log
    rows: int
    steady_rows: int | None
    removed: dict[str, int]
    tables: dict[str, pl.DataFrame] = field(default_factory=dict)
    scratch: tempfile.TemporaryDirectory | None = None


def _cleaned_name(settings: CleanSettings) -> str:
    return "cleaned.parquet" if settings.parquet else "cleaned.csv"


def _holes(log: Log, names: tuple[str, ...]) -> Counter[str]:
    return Counter({name: int(np.isnan(log.channels[name]).sum()) for name in names})


def _faulty(after: Log) -> Log:
    return after.select([]).take(after.results["score"] > 1)


def judge_log(before: Log, model: Cleaner, settings: CleanSettings, paths: list[str]) -> Judged:
    after = model.step.run(before.select(model.inputs))
    after = after.with_channels(before.channels | after.channels)
    holes = _holes(after, model.inputs) - _holes(before, model.inputs)
    removed = {name: holes[name] for name in model.inputs}
    steady = int(after.results["steady"].sum()) if "steady" in after.results else None
    tables = {
        FLAGS: lines_of(after, model.columns(after), paths),
        _cleaned_name(settings): _usable_lines(after, model.inputs, paths),
    }
    return Judged(before, after, _faulty(after), len(after), steady, removed, tables)


def judge_archive(
    archive: Archive, columns: list[str], model: Cleaner, settings: CleanSettings, account: Account
) -> Judged:
    """A file that could be sampled but fails now, as a remote one may, is added to `account`."""
    again, before, after = Account(), _Tally(model.inputs), _Tally(model.inputs)
    others = [name for name in columns if name not in model.inputs]

    def incoming() -> Iterator[Log]:
        for log in archive.logs(columns, again, "Cleaning"):
            after.stride = before.stride = before.stride or len(log) // _SHOWN_OF_A_PIECE + 1
            before.add(log)
            # As results, the other columns wait with their rows and pass through untouched.
            passing = {derived(name, "passed"): log.channels[name] for name in others}
            yield log.select(n for n in log.channels if n not in others).with_results(**passing)

    flags, cleaned, faulty = Spool(archive.paths), Spool(archive.paths), []
    for log in Runner(model.step, model.interval, settings).through(incoming()):
        passed = {name: log.results.pop(derived(name, "passed")) for name in others}
        whole = log.with_channels(log.channels | passed).select(columns)
        flags.add(lines_of(log, model.columns(log)))
        cleaned.add(_usable_lines(whole, model.inputs))
        faulty.append(_faulty(log))
        after.add(log)
    scratch = tempfile.TemporaryDirectory(prefix="leadline-")
    for name, spool in ((FLAGS, flags), (_cleaned_name(settings), cleaned)):
        write_blocks(spool.drain(), Path(scratch.name, name))
    account.failed |= again.failed
    shown_before, shown_after = before.shown(archive.paths), after.shown(archive.paths)
    return Judged(
        before=shown_before,
        after=replace(shown_after, run=shown_before.run, runs=shown_before.runs),
        faulty=concat(faulty),
        rows=after.rows,
        steady_rows=after.steady_rows if "steady" in shown_after.results else None,
        removed={name: after.holes[name] - before.holes[name] for name in model.inputs},
        scratch=scratch,
    )


class _Tally:
    """Counts of the rows that pass, and every `stride`th of them to show."""

    def __init__(self, sensors: tuple[str, ...]) -> None:
        self.sensors, self.holes = sensors, Counter[str]()
        self.stride = self.rows = self.steady_rows = 0
        self._kept: list[Log] = []

    def add(self, log: Log) -> None:
        self.rows += len(log)
        self.steady_rows += int(np.sum(log.results.get("steady", 0)))
        self.holes.update(_holes(log, self.sensors))
        self._kept.append(log.select(self.sensors).take(log.row % self.stride == 0))

    def shown(self, paths: list[str]) -> Log:
        log = concat(self._kept)
        return log.take(np.argsort(input_places(log, paths)))


def _usable_lines(log: Log, sensors: tuple[str, ...], paths: Sequence[str] = ()) -> pl.DataFrame:
    valued = np.zeros(len(log), bool)
    for name in sensors:
        valued |= ~np.isnan(log.channels[name])
    usable = valued & ~log.marked(Mark.REPEATED)
    log = replace(log, time=np.where(log.marked(Mark.WRONG_TIME), np.nan, log.time), results={})
    log = log if usable.all() else log.take(usable)
    columns = {f"{n}_2" if n in ("file", "row", "time") else n: v for n, v in log.channels.items()}
    return lines_of(log, dict(columns), paths)
