"""What `train`, `select` and `study` start from: candidate inputs and targets, read and checked."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from leadline.core.errors import InputError, counted, listed
from leadline.core.log import Log, Mark
from leadline.core.names import folded, matches_of, require, without_unit
from leadline.core.records import Floats, Mask
from leadline.core.settings import ReadSettings, StudySettings, TrainSettings
from leadline.io.read_options import candidates
from leadline.io.reader import Reader, Reading, read
from leadline.io.runs.positions import BEARING, RANGE, position_columns
from leadline.io.runs.truth import with_truth
from leadline.io.sources import Data, find_sources
from leadline.io.where import rows_meeting
from leadline.learning.forests import import_lightgbm
from leadline.learning.splits import FOLDS, Fold, validation_folds
from leadline.preparation.alignment import times_from_event
from leadline.preparation.holding import held
from leadline.preparation.repeated_runs import repeated_runs
from leadline.regression.until.countdown import limit_in
from leadline.regression.until.labels import TIME_LEFT, Until, usable_waits
from leadline.selection.leaks import clock_verdict, is_target_itself
from leadline.selection.prices import read_prices
from leadline.selection.screening import screen
from leadline.selection.verdicts import Verdict

FEWEST_ROWS = 30  # with a target; fewer leave the folds next to nothing to score
_FEWEST_IN_A_FOLD = 10  # rows to fit on
_MOST_NAMED = 3  # files or runs in a warning
_TIMES_MORE_FOR_FITTING = 4  # a fit may hold this many times the input that other jobs hold


@dataclass(frozen=True)
class Problem:
    """A target is NaN on the rows that are neither fitted on nor scored; its `past` is not.

    `left_out` has the columns that would leak, and `copies` names the original of each run that
    was saved twice.
    """

    reading: Reading
    inputs: Log
    targets: dict[str, Floats]
    pasts: dict[str, Floats]
    left_out: dict[str, Verdict]
    copies: dict[str, str]
    prices: dict[str, float]
    until: Until | None = None

    def folds(self, target: Floats, settings: TrainSettings) -> tuple[list[Fold], str]:
        folds, words = validation_folds(
            self.inputs, ~np.isnan(target), settings.seed, bool(settings.group)
        )
        if any(np.sum(~np.isnan(target[fold.train])) < _FEWEST_IN_A_FOLD for fold in folds):
            raise InputError(
                "Too few rows are left to fit on when a run is held out. Add more runs."
            )
        return folds, words


def refuse_several(settings: TrainSettings, command: str) -> None:
    for option, values in (("--target", settings.target), ("--horizon", settings.horizon)):
        if len(values) > 1:
            raise InputError(f"{command} takes one {option}. Run it once for each.")


def pose(data: Data, settings: TrainSettings) -> Problem:
    if isinstance(settings, StudySettings) or settings.selector not in ("auto", "none"):
        import_lightgbm()
    if not (settings.target or settings.until):
        raise InputError("Name the column to estimate with --target.")
    truth = truth_reader(settings.truth, settings)
    beside = [*settings.truth, *filter(None, [settings.cost])]
    sources = find_sources(data, find_sources(beside) if beside else ())
    times = math.inf if truth or settings.horizon or settings.until else _TIMES_MORE_FOR_FITTING
    reading = read(sources, settings, times, truth.files if truth else ())
    repeated = reading.log.marked(Mark.REPEATED)
    log = reading.log.take(~repeated) if repeated.any() else reading.log
    if truth:
        log = with_truth_from(truth, log, settings.target, reading)
    names, until = [require(name, log.channels, "--target") for name in settings.target], None
    chosen = rows_meeting(log, settings.where) if settings.where else np.ones(len(log), bool)
    if settings.until:
        log, until = _with_time_left(log.with_results(chosen=chosen), settings.until, names)
        names = [TIME_LEFT]
    barred = set(names)
    if settings.origin and barred & {RANGE, BEARING}:
        barred |= {RANGE, BEARING, *(position_columns(log) or ())}
    inputs = [name for name in candidates(log, settings) if name not in barred]
    limited = [until.limit.sensor] if until and until.limit else []
    if settings.horizon and settings.truth:
        raise InputError(
            "--horizon needs the target's past in the log itself, so it cannot take --truth."
        )
    targets = {name: _checked_target(name, log.channels[name], chosen) for name in names}
    copies = repeated_runs(whole := log.select([*names, *inputs]), names)
    if copies:
        log = log.take(once := ~np.isin(log.run, list(copies)))
        targets = {name: _checked_target(name, log.channels[name], chosen[once]) for name in names}
    if settings.group and len(np.unique(log.groups())) < 2:
        raise InputError(f"--group {settings.group} finds one group, so none can be held out.")
    left_out = _leaks(log.select(inputs), log.select(names).channels, settings)
    left_out = {name: why for name, why in left_out.items() if name not in limited}
    inputs = [*dict.fromkeys(name for name in (*inputs, *limited) if name not in left_out)]
    if not inputs and not settings.horizon:
        advice = _left_out_in_words(left_out) or ["Check --input and --exclude."]
        raise InputError(" ".join(["No column is left to be an input.", *advice]))
    prices = {}
    if settings.cost:
        reading.account.protect(find_sources(settings.cost))
        prices = dict.fromkeys(names, 0.0) | read_prices(settings.cost, inputs, list(log.channels))
    originals = {
        _run_in_words(whole, copy): _run_in_words(whole, run) for copy, run in copies.items()
    }
    return Problem(
        reading,
        log.select(inputs),
        targets,
        log.select(names).channels,
        left_out,
        originals,
        prices,
        until,
    )


def _with_time_left(log: Log, condition: str, targets: list[str]) -> tuple[Log, Until]:
    for name in targets:
        if folded(without_unit(name)) not in folded(condition):
            raise InputError(f"--until estimates a time, and not {name!r}. Leave --target out.")
    if TIME_LEFT in log.channels:
        raise InputError(f"--until needs the name {TIME_LEFT!r}. Give that column a --rename.")
    until = Until(condition, limit_in(condition, log.numeric()))
    log = log.with_results(met=rows_met(log, until))
    waits = usable_waits(log, until.limit)
    if np.count_nonzero(~np.isnan(waits)) < FEWEST_ROWS:
        raise InputError(
            f"--until {condition!r} holds in {counted(int(log.results['met'].sum()), 'row')} of "
            f"{len(log):,}. Too few rows lead up to it to learn from."
        )
    return log.with_channels(log.channels | {TIME_LEFT: waits}), until


def rows_met(log: Log, until: Until) -> Mask:
    """A sensor keeps its reading until the next, or the condition would end at every gap."""
    runs, numeric = log.run_slices(), log.numeric()
    log = log.with_channels(
        log.channels
        | {n: np.concatenate([held(log.channels[n][own], np.nan) for own in runs]) for n in numeric}
    )
    if until.limit:
        return until.limit.is_passed(log.channels[until.limit.sensor])
    return rows_meeting(log, until.condition, may_be_none=True, option="--until")


def _run_in_words(log: Log, run: int) -> str:
    """A run that the reader named after another file goes by its own."""
    name, file = log.runs[run].name, log.files[log.file[np.argmax(log.run == run)]].name
    return file if any(name.startswith(other.name) for other in log.files) else name


def _leaks(inputs: Log, targets: dict[str, Floats], settings: TrainSettings) -> dict[str, Verdict]:
    columns = inputs.numeric()
    kept = {name for pattern in settings.keep for name in matches_of(pattern, columns)}
    named = {name for each in settings.input if each != "*" for name in matches_of(each, columns)}
    found = {}
    for name in (name for name in columns if name not in kept):
        values = inputs.channels[name]
        if name not in named and (verdict := clock_verdict(values, inputs)):
            found[name] = verdict
        elif copied := [own for own in targets if is_target_itself(values, targets[own])]:
            found[name] = Verdict("target", f"it is {copied[0]} in another unit or scale")
    # With nothing else to learn from, the user can only have meant the conversion itself.
    others = inputs.select(name for name in inputs.channels if name not in found)
    if found and not settings.horizon and len(screen(others)) == len(others.channels):
        return {name: verdict for name, verdict in found.items() if verdict.fate == "clock"}
    return found


def _left_out_in_words(left_out: dict[str, Verdict]) -> list[str]:
    return [
        f"{name} was left out, because {verdict.why}. To use it, name it with --keep."
        for name, verdict in left_out.items()
    ]


def leak_warnings(problem: Problem) -> list[str]:
    found = _left_out_in_words(problem.left_out)
    if problem.copies:
        pairs = listed(
            (f"{copy} (the same as {run})" for copy, run in problem.copies.items()), _MOST_NAMED
        )
        found.append(f"These runs are duplicates, so they were left out: {pairs}.")
    return found


def truth_reader(paths: Sequence[str], settings: ReadSettings) -> Reader | None:
    """The truth is another logger's file, so only what holds for all files carries over."""
    shared = ("timezone", "date_order", "missing", "origin", "clock_offset")
    own = replace(ReadSettings(), merge=False, **{name: getattr(settings, name) for name in shared})
    return Reader(paths, own, times=math.inf) if paths else None


def with_truth_from(truth: Reader, log: Log, targets: Sequence[str], reading: Reading) -> Log:
    """The log with its targets. What reading them found is added to the log's own `reading`."""
    track = truth.read()
    reading.account.inputs += track.account.inputs
    reading.account.notes.extend(track.account.notes)
    reading.account.failed.update(track.account.failed)
    reading.units.update(track.units)
    return with_truth(log, track.log, targets)


def as_target(name: str, values: np.ndarray) -> Floats:
    if values.dtype == object:
        raise InputError(f"The target {name!r} holds text. It must hold numbers.")
    return values


def _checked_target(name: str, values: np.ndarray, chosen: np.ndarray) -> Floats:
    target = np.where(chosen, as_target(name, values), np.nan)
    known = target[~np.isnan(target)]
    if len(known) < FEWEST_ROWS:
        raise InputError(
            f"The target {name!r} has a value in {counted(len(known), 'row')}. That is too few "
            f"to fit and validate a model; at least {FEWEST_ROWS} are needed."
        )
    if known.min() == known.max():
        raise InputError(
            f"The target {name!r} is constant at {known[0]:g}: there is nothing to learn."
        )
    return target


def preparation_warnings(problem: Problem, settings: TrainSettings) -> list[str]:
    """What the steps asked for had to do differently on this data."""
    log, found = problem.inputs, leak_warnings(problem)
    runs = log.run_slices()
    files = len(np.unique(log.file))
    if len(runs) < min(files, FOLDS) and not settings.run:
        found.append(
            f"Files that continue one another were joined, so {files:,} files make "
            f"{counted(len(runs), 'run')}. To keep them apart, give --run file."
        )
    labelled = np.any([~np.isnan(target) for target in problem.targets.values()], axis=0)
    unlabelled = np.setdiff1d(log.file, log.file[labelled])
    if len(unlabelled) and not settings.where:
        names = listed((log.files[file].name for file in unlabelled), _MOST_NAMED)
        found.append(
            f"The target has no value in {names}, so those rows are not fitted on or scored."
        )
    if problem.reading.archive:
        found.append(
            "The input is too large for memory, so the model was fitted on a sample of "
            f"{counted(len(log), 'row')}. RMSE, MSE, MAE and MBE cover every held-out row. "
            "The other figures cover only the sample."
        )
    if settings.denoise != "none" or settings.interpolate:
        found.append(
            "This is a whole-run model: it uses later rows, so it cannot run on a live stream."
        )
    uses_stl = settings.denoise != "none" or settings.selector == "hierarchical"
    if uses_stl and (short := sum(rows.stop - rows.start < 2 * settings.period for rows in runs)):
        found.append(
            f"The STL period was shortened to half the run in {counted(short, 'run')}, because "
            "two full periods did not fit."
        )
    if settings.align != "none":
        since = times_from_event(log, next(iter(problem.targets.values())), settings.align)
        if eventless := sum(np.isnan(since[rows.start]) for rows in runs):
            found.append(
                f"No event to align on was found in {counted(eventless, 'run')}. Such runs were "
                "used whole."
            )
    if settings.selector == "hierarchical" and len(runs) == 1:
        found.append("There is one run, so stability was measured between five parts of it.")
    return found
