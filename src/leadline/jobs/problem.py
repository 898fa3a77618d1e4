"""What `train` and its kin start from: candidate inputs and targets, read and checked."""

import math
from dataclasses import dataclass, replace

import numpy as np

from leadline.core.errors import InputError, counted, listed
from leadline.core.log import Log, Mark
from leadline.core.names import require
from leadline.core.records import Floats
from leadline.core.settings import ReadSettings, TrainSettings
from leadline.io.read_options import candidates
from leadline.io.reader import Reader, Reading, read
from leadline.io.runs.positions import BEARING, RANGE, position_columns
from leadline.io.runs.truth import with_truth
from leadline.io.sources import Data, find_sources
from leadline.io.where import rows_meeting
from leadline.learning.splits import INNER_FOLDS, Fold, validation_folds
from leadline.preparation.alignment import times_from_event

FEWEST_ROWS = 30
_TIMES_MORE_FOR_FITTING = 4  # than other jobs hold at once


@dataclass(frozen=True)
class Problem:
    """A target is NaN on the rows that are neither fitted on nor scored; its `past` is not."""

    reading: Reading
    inputs: Log
    targets: dict[str, Floats]
    pasts: dict[str, Floats]

    def folds(self, target: Floats, settings: TrainSettings) -> tuple[list[Fold], str]:
        folds, words = validation_folds(
            self.inputs, ~np.isnan(target), settings.seed, bool(settings.group)
        )
        if min(np.count_nonzero(~np.isnan(target[fold.train])) for fold in folds) < FEWEST_ROWS / 3:
            raise InputError("With one run held out, too few rows are left to fit on. Add runs.")
        return folds, words


def pose(data: Data, settings: TrainSettings) -> Problem:
    if not settings.target:
        raise InputError("Name the column to estimate with --target.")
    truth = Reader(settings.truth, _for_truth(settings), times=math.inf) if settings.truth else None
    sources = find_sources(data, find_sources(settings.truth) if truth else ())
    times = math.inf if truth or settings.horizon else _TIMES_MORE_FOR_FITTING
    reading = read(sources, settings, times, truth.files if truth else ())
    repeated = reading.log.marked(Mark.REPEATED)
    log = reading.log.take(~repeated) if repeated.any() else reading.log
    if truth:
        track = truth.read()
        reading.account.inputs += track.account.inputs
        log = with_truth(log, track.log, settings.target)
        reading.account.notes.extend(track.account.notes)
        reading.account.failed.update(track.account.failed)
        reading.units.update(track.units)
    names = [require(name, log.channels, "--target") for name in settings.target]
    chosen = rows_meeting(log, settings.where) if settings.where else np.ones(len(log), bool)
    targets = {name: _checked_target(name, log.channels[name], chosen) for name in names}
    barred = set(names)
    if settings.origin and barred & {RANGE, BEARING}:
        barred |= {RANGE, BEARING, *(position_columns(log) or ())}
    inputs = [name for name in candidates(log, settings) if name not in barred]
    if settings.horizon and settings.truth:
        raise InputError(
            "--horizon needs the target's past in the log itself, so it cannot take --truth."
        )
    if not inputs and not settings.horizon:
        raise InputError("No column is left to be an input. Check --input and --exclude.")
    if settings.group and len(np.unique(log.groups())) < 2:
        raise InputError(f"--group {settings.group} finds one group, so none can be held out.")
    return Problem(reading, log.select(inputs), targets, log.select(names).channels)


def _for_truth(settings: TrainSettings) -> ReadSettings:
    """The truth is another logger's file, so only what holds for all files carries over."""
    shared = ("timezone", "date_order", "missing", "origin", "clock_offset")
    return replace(
        ReadSettings(), merge=False, **{name: getattr(settings, name) for name in shared}
    )


def _checked_target(name: str, values: np.ndarray, chosen: np.ndarray) -> Floats:
    if values.dtype == object:
        raise InputError(f"The target {name!r} holds text. It must hold numbers.")
    target = np.where(chosen, values, np.nan)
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
    log, found = problem.inputs, []
    runs = log.run_slices()
    if len(runs) < min(len(log.files), INNER_FOLDS) and not settings.run:
        found.append(
            f"Files that continue one another were joined: {len(log.files):,} of them make "
            f"{counted(len(runs), 'run')}. --run file keeps them apart."
        )
    labelled = np.any([~np.isnan(target) for target in problem.targets.values()], axis=0)
    unlabelled = np.setdiff1d(log.file, log.file[labelled])
    if len(unlabelled) and not settings.where:
        names = listed((log.files[file].name for file in unlabelled), 3)
        found.append(f"There is no value of the target to fit on or score in {names}.")
    if problem.reading.archive:
        found.append(
            "The input is too large to hold, so the model was fitted on a sample of "
            f"{counted(len(log), 'row')} from all over it. "
            "RMSE, MSE, MAE and MBE are over every held-out row, and the other figures over the "
            "sample."
        )
    if settings.denoise != "none" or settings.interpolate:
        found.append(
            "This is a whole-run model: it uses later rows, and cannot run on a live stream."
        )
    uses_stl = settings.denoise != "none" or settings.selector == "hierarchical"
    if uses_stl and (short := sum(rows.stop - rows.start < 2 * settings.period for rows in runs)):
        found.append(
            f"In {counted(short, 'run')} shorter than two STL periods, the period is half the run."
        )
    if settings.align != "none":
        since = times_from_event(log, next(iter(problem.targets.values())), settings.align)
        if eventless := sum(np.isnan(since[rows.start]) for rows in runs):
            found.append(
                f"In {counted(eventless, 'run')} there is no event to align on; those were used "
                "whole."
            )
    if settings.selector == "hierarchical" and len(runs) == 1:
        found.append("There is one run, so stability was judged between five blocks of it.")
    return found
