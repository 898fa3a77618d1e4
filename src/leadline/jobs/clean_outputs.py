"""What `clean` keeps of the rows it has judged: all of a log, or a tally of an archive."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import polars as pl

from leadline.chain.cleaner import Cleaner
from leadline.chain.runner import Runner
from leadline.io.lines import input_order, lines_of
from leadline.io.reading import Account
from leadline.io.sources import Source
from leadline.io.writing import write_csv
from leadline.jobs.sampling import spelled_pieces
from leadline.log import Log, Mark, concat
from leadline.preparation.encoding import derived
from leadline.settings import CleanSettings

FLAGS = "flags.csv"
_SHOWN_OF_A_PIECE = 4000  # rows


@dataclass(frozen=True)
class Judged:
    """`after` is `before` with faulty values blanked and the results added; of an archive, both are
    a thinned copy. `faulty` has every faulty row's results. An archive's tables wait in `scratch`.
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
    removed = _holes(after, model.inputs) - _holes(before, model.inputs)
    steady = int(after.results["steady"].sum()) if "steady" in after.results else None
    tables = {
        FLAGS: lines_of(after, model.columns(after), paths),
        _cleaned_name(settings): _usable_lines(after, model.inputs, paths),
    }
    return Judged(
        before,
        after,
        _faulty(after),
        len(after),
        steady,
        {n: removed[n] for n in model.inputs},
        tables,
    )


def judge_archive(
    sources: list[Source],
    columns: list[str],
    model: Cleaner,
    settings: CleanSettings,
    account: Account,
) -> Judged:
    """A file that could be sampled but fails now, as a remote one may, is added to `account`."""
    again = Account()
    scratch, removed = tempfile.TemporaryDirectory(prefix="leadline-"), Counter[str]()
    folder, others = Path(scratch.name), [name for name in columns if name not in model.inputs]
    run = [settings.run] if settings.run and settings.run != "file" else []
    shown: tuple[list[Log], list[Log]] = [], []
    stride = 0

    def thinned(log: Log) -> Log:
        return log.take(log.row % stride == 0)

    def incoming() -> Iterator[Log]:
        nonlocal stride
        for log in spelled_pieces(sources, settings, [*columns, *run], again, "Cleaning"):
            stride = stride or len(log) // _SHOWN_OF_A_PIECE + 1
            removed.subtract(_holes(log, model.inputs))
            shown[0].append(thinned(log.select(model.inputs)))
            # As results, the other columns wait with their rows and pass through untouched.
            yield log.select([*model.inputs, *run]).with_results(
                **{derived(n, "passed"): log.channels[n] for n in others}
            )

    faulty, rows, steady = [], 0, 0
    with ExitStack() as stack:
        flags, cleaned = (
            stack.enter_context((folder / name).open("wb"))
            for name in (FLAGS, _cleaned_name(settings))
        )
        parts = stack.enter_context(tempfile.TemporaryDirectory(prefix="leadline-"))
        for number, after in enumerate(
            Runner(model.step, model.interval, settings.run).through(incoming())
        ):
            passed = {name: after.results.pop(derived(name, "passed")) for name in others}
            write_csv(lines_of(after, model.columns(after)), flags, header=not number)
            usable = _usable_lines(
                after.with_channels(after.channels | passed).select(columns), model.inputs
            )
            if settings.parquet:
                usable.write_parquet(Path(parts, f"{number:09}.parquet"))
            else:
                write_csv(usable, cleaned, header=not number)
            removed.update(_holes(after, model.inputs))
            rows, steady = rows + len(after), steady + int(np.sum(after.results.get("steady", 0)))
            faulty.append(_faulty(after))
            shown[1].append(thinned(after))
        if settings.parquet:
            pl.scan_parquet(sorted(Path(parts).iterdir()), glob=False).sink_parquet(cleaned)
    account.failed |= again.failed
    paths = [source.name for source in sources]
    before, after = (log.take(input_order(log, paths)) for log in map(concat, shown))
    after = replace(after, run=before.run, runs=before.runs)
    steady_rows = steady if "steady" in after.results else None
    return Judged(before, after, concat(faulty), rows, steady_rows, dict(removed), scratch=scratch)


def _usable_lines(
    log: Log, sensors: tuple[str, ...], paths: list[str] | None = None
) -> pl.DataFrame:
    valued = np.zeros(len(log), bool)
    for name in sensors:
        valued |= ~np.isnan(log.channels[name])
    usable = valued & ~log.marked(Mark.REPEATED)
    log = replace(log, time=np.where(log.marked(Mark.WRONG_TIME), np.nan, log.time), results={})
    log = log if usable.all() else log.take(usable)
    columns = {f"{n}_2" if n in ("file", "row", "time") else n: v for n, v in log.channels.items()}
    return lines_of(log, dict(columns), paths)
