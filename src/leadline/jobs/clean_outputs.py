"""What `clean` keeps of the rows that it judges: their lines, a tally, and some to show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leadline.cleaning.decisions import Decision, overruled
from leadline.cleaning.episodes import fault_lines
from leadline.cleaning.expected import expected_values
from leadline.cleaning.faults import FaultKind
from leadline.cleaning.fitting import Cleaning
from leadline.core.log import Log, Mark, as_text, by_run
from leadline.core.records import Array
from leadline.core.settings import CleanSettings
from leadline.io.output.lines import lines_of
from leadline.io.output.spool import Spool
from leadline.io.parsing.own_columns import RUN_COLUMN, as_written
from leadline.io.reader import Reading
from leadline.io.where import rows_meeting
from leadline.models.cleaner import Cleaner
from leadline.models.runner import through_batches
from leadline.preparation.encoding import derived

_THINNING = 4  # an archive's plots need fewer rows than its fit
REPAIRED_COLUMN = "repaired"


@dataclass(frozen=True)
class Judged:
    """`after` is `before` with faulty values blanked and the results added; both may be thinned.

    `faults` has a line for each faulty value, and `rejected` for each that the user kept. The
    `tally` counts the rows, and those that are faulty, steady or not judged. `decided` counts the
    rows that each decision met.
    """

    before: Log
    after: Log
    faults: pl.DataFrame
    rejected: pl.DataFrame
    tally: Counter[str]
    decided: list[int]
    flags: Spool
    cleaned: Spool
    repaired: Spool


def judge(
    reading: Reading,
    model: Cleaner,
    cleaning: Cleaning,
    settings: CleanSettings,
    decisions: Sequence[Decision],
) -> Judged:
    """Apply the model to all of the input. The user's conditions and decisions overrule it."""
    columns, paths = list(reading.log.channels), reading.account.paths
    labelled = reading if settings.run or settings.group else None
    stride = round(_THINNING / reading.archive.share) if reading.archive else 1
    before, after, faults, rejected = list[Log](), list[Log](), [], []
    flags, cleaned, repaired, tally = Spool(paths), Spool(paths), Spool(paths), Counter[str]()
    decided = np.zeros(len(decisions), int)

    def thinned(log: Log) -> Iterator[Log]:
        log = log.with_results().select(model.inputs)
        del log.results["kinds"], log.results["scores"]
        return log.take(log.row % stride == 0 if stride > 1 else slice(None)).each_run()

    chunks = (
        [_incoming(chunk.spelled_as(columns), model.inputs, reading, settings) for chunk in batch]
        for batch in reading.batches()
    )
    for output in through_batches(model.step, chunks, "Cleaning", cached=bool(reading.archive)):
        raw, log = _outgoing(output, columns)
        found = _faults(raw, log, cleaning)
        if decisions:
            decided += [np.count_nonzero(decision.rows_in(log)) for decision in decisions]
            log, at_first = overruled(raw, log, decisions), found
            found = _faults(raw, log, cleaning)
            keys = ["file", "row", "sensor"]
            rejected.append(
                at_first.join(found, keys, "anti", nulls_equal=True, maintain_order="left")
            )
        faults.append(found)
        whole = log.with_channels(raw.channels | log.channels)
        flags.add(lines_of(log, model.columns(log), paths))
        cleaned.add(_usable_lines(whole, model.inputs, labelled, paths))
        if settings.repaired:
            repaired.add(_usable_lines(_repaired(whole, found), model.inputs, labelled, paths))
        before += thinned(log.with_channels(raw.channels))
        after += thinned(log)
        faulty = log.results["score"] > 1
        tally.update(rows=len(log), faulty=int(faulty.sum()))
        tally.update(unjudged=int(np.sum(log.results["unjudged"] & ~faulty)))
        tally.update(
            {"steady": int(log.results["steady"].sum())} if "steady" in log.results else {}
        )
    order = {run.name: place for place, run in enumerate(reading.log.runs)}
    shown = [by_run(sorted(own, key=lambda c: order.get(c.run_name, 0))) for own in (before, after)]
    lines = (pl.concat(own, how="vertical_relaxed") for own in (faults, rejected or [found[:0]]))
    return Judged(
        shown[0],
        shown[1],
        next(lines),
        next(lines),
        tally,
        decided.tolist(),
        flags,
        cleaned,
        repaired,
    )


def _incoming(chunk: Log, inputs: Sequence[str], reading: Reading, settings: CleanSettings) -> Log:
    """The sensors, blank outside `where`. As results, all columns wait with their rows as read."""
    text = reading.guesses.text
    own = {derived(n, "read"): as_text(v) if n in text else v for n, v in chunk.channels.items()}
    inside, sensors = np.ones(len(chunk), bool), chunk.select(inputs)
    if settings.where:
        inside = rows_meeting(chunk, settings.where, may_be_none=True)
        sensors = sensors.with_matrix(inputs, np.where(inside[:, None], sensors.matrix(), np.nan))
    return sensors.with_results(inside=inside, **own)


def _outgoing(output: Log, columns: Sequence[str]) -> tuple[Log, Log]:
    """The rows as they were read, and as they were judged."""
    results = dict(output.results)
    raw = output.with_channels({name: results.pop(derived(name, "read")) for name in columns})
    inside, channels = results["inside"], output.channels
    results["unjudged"] = results.get("unjudged", False) | ~inside
    if not inside.all():
        channels = {n: np.where(inside, own, raw.channels[n]) for n, own in channels.items()}
    return raw, replace(output, channels=channels, results=results)


def _faults(raw: Log, log: Log, cleaning: Cleaning) -> pl.DataFrame:
    """A line for each faulty value, and for each row that is faulty as a whole."""
    results = log.results
    as_a_whole = np.isin(results["kind"], (FaultKind.SHIFTED_COLUMNS, FaultKind.WRONG_TIME))
    rows = np.flatnonzero(as_a_whole & (results["score"] > 1))
    none = np.full(len(rows), np.nan)
    lines = [
        fault_lines(log, rows, None, results["kind"][rows], results["score"][rows], none, none)
    ]
    faulty, numbers = np.divmod(np.flatnonzero(results["kinds"]), len(log.channels))
    for number in np.unique(numbers):
        name, rows = list(log.channels)[number], faulty[numbers == number]
        expected = expected_values(log, name, rows, cleaning.sensors, cleaning.relations.get(name))
        kind, score = results["kinds"][rows, number], results["scores"][rows, number]
        lines.append(fault_lines(log, rows, name, kind, score, raw.channels[name][rows], expected))
    return pl.concat(lines, how="vertical_relaxed")


def _repaired(log: Log, faults: pl.DataFrame) -> Log:
    """With the expected values in place of the faulty ones, and a column that names them."""
    channels, names = dict(log.channels), np.full(len(log), None)
    for (name,), own in faults.drop_nulls("expected").group_by("sensor", maintain_order=True):
        rows, name = own["place"].to_numpy(), str(name)
        channels[name] = channels[name].copy()
        channels[name][rows] = own["expected"].to_numpy()
        names[rows] = [f"{before}; {name}" if before else name for before in names[rows]]
    column = REPAIRED_COLUMN
    while column in channels:
        column += "_"
    return log.with_channels(channels | {column: names})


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
