"""What `clean` keeps of the rows that it judges: their lines, a tally, and some to show."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leadline.core.log import Log, Mark, as_text, by_run, concat
from leadline.core.records import Array
from leadline.io.output.lines import lines_of
from leadline.io.output.spool import Spool
from leadline.io.parsing.own_columns import RUN_COLUMN, as_written
from leadline.io.reader import Reading
from leadline.models.cleaner import Cleaner
from leadline.models.runner import through_batches
from leadline.preparation.encoding import derived

_THINNING = 4  # an archive's plots need fewer rows than its fit


@dataclass(frozen=True)
class Judged:
    """`after` is `before` with faulty values blanked and the results added; both may be thinned.

    `faulty` has every faulty row's results.
    """

    before: Log
    after: Log
    faulty: Log
    rows: int
    steady_rows: int | None
    removed: dict[str, int]
    flags: Spool
    cleaned: Spool


def judge(reading: Reading, model: Cleaner, names_runs: bool) -> Judged:
    """With `names_runs`, the cleaned lines say which run each belongs to."""
    columns, paths, text = list(reading.log.channels), reading.account.paths, reading.guesses.text
    others = [name for name in columns if name not in model.inputs]
    stride = round(_THINNING / reading.archive.share) if reading.archive else 1
    before, after, faulty, removed = [], list[Log](), [], Counter[str]()
    flags, cleaned, rows, steady_rows = Spool(paths), Spool(paths), 0, 0

    def thinned(log: Log) -> Log:
        return log.select(model.inputs).take(log.row % stride == 0 if stride > 1 else slice(None))

    def incoming(chunk: Log) -> Log:
        chunk = chunk.spelled_as(columns)
        before.append(thinned(chunk))
        removed.subtract(_holes(chunk, model.inputs))
        # As results, the other columns wait with their rows and pass through untouched.
        own = {n: as_text(chunk.channels[n]) if n in text else chunk.channels[n] for n in others}
        passing = {derived(name, "passed"): values for name, values in own.items()}
        return chunk.select(model.inputs).with_results(**passing)

    batches = ([incoming(chunk) for chunk in batch] for batch in reading.batches())
    for log in through_batches(model.step, batches, "Cleaning", cached=bool(reading.archive)):
        passed = {name: log.results.pop(derived(name, "passed")) for name in others}
        whole = log.with_channels(log.channels | passed).select(columns)
        flags.add(lines_of(log, model.columns(log), paths))
        cleaned.add(_usable_lines(whole, model.inputs, reading if names_runs else None, paths))
        faulty.append(log.select(()).take(log.results["score"] > 1))
        after += thinned(log).each_run()
        removed.update(_holes(log, model.inputs))
        rows, steady_rows = rows + len(log), steady_rows + int(np.sum(log.results.get("steady", 0)))
    order = {run.name: place for place, run in enumerate(reading.log.runs)}
    shown = (
        by_run(sorted(own, key=lambda chunk: order.get(chunk.run_name, 0)))
        for own in (before, after)
    )
    steady = steady_rows if "steady" in log.results else None
    return Judged(
        next(shown), next(shown), concat(faulty), rows, steady, dict(removed), flags, cleaned
    )


def _holes(log: Log, names: tuple[str, ...]) -> dict[str, int]:
    return {name: int(np.isnan(log.channels[name]).sum()) for name in names}


def _usable_lines(
    log: Log, sensors: tuple[str, ...], labelled: Reading | None, paths: Sequence[str]
) -> pl.DataFrame:
    valued = np.zeros(len(log), bool)
    for name in sensors:
        valued |= ~np.isnan(log.channels[name])
    usable = valued & ~log.marked(Mark.REPEATED)
    log = replace(log, time=np.where(log.marked(Mark.WRONG_TIME), np.nan, log.time), results={})
    log = log if usable.all() else log.take(usable)
    columns: dict[str, Array | pl.Series] = {as_written(n): v for n, v in log.channels.items()}
    if labelled:
        of_runs = ({RUN_COLUMN: run.name} | labelled.labels[run.name] for run in log.runs)
        columns |= {as_written(own.name): own.gather(log.run) for own in pl.DataFrame(of_runs)}
    return lines_of(log, columns, paths)
