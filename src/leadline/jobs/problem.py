"""What `train` and its kin start from: candidate inputs and targets, read and checked."""

from dataclasses import dataclass, replace

import numpy as np

from leadline.core.errors import InputError, counted
from leadline.core.log import Log, Mark
from leadline.core.names import matching, require
from leadline.core.records import Floats
from leadline.core.settings import ReadSettings, TrainSettings
from leadline.io.archives import Archive, as_archive
from leadline.io.reader import Reading, check_offsets, read
from leadline.io.runs.positions import BEARING, RANGE, position_columns
from leadline.io.runs.truth import with_truth
from leadline.io.sources import Data, find_sources
from leadline.io.where import rows_meeting
from leadline.jobs.sampling import read_sample
from leadline.learning.splits import Fold, validation_folds

FEWEST_ROWS = 30
_TIMES_MORE_FOR_FITTING = 4  # than other jobs hold at once


@dataclass(frozen=True)
class Problem:
    """A target is NaN on the rows that are neither fitted on nor scored; its `past` is not."""

    reading: Reading
    inputs: Log
    targets: dict[str, Floats]
    pasts: dict[str, Floats]
    archive: Archive | None  # what the reading is a sample of, if it is one

    def folds(self, target: Floats, settings: TrainSettings) -> tuple[list[Fold], str]:
        folds, words = validation_folds(
            self.inputs, ~np.isnan(target), settings.seed, bool(settings.group)
        )
        if min(np.count_nonzero(~np.isnan(target[fold.train])) for fold in folds) < FEWEST_ROWS / 3:
            raise InputError("With one run held out, too few rows are left to fit on. Add runs.")
        return folds, words


def candidates(log: Log, settings: ReadSettings) -> list[str]:
    """The columns that --input and --exclude leave."""
    allowed = matching(settings.input or ["*"], log.channels, "--input")
    excluded = matching(settings.exclude, log.channels, "--exclude")
    return [name for name in allowed if name not in excluded]


def pose(data: Data, settings: TrainSettings) -> Problem:
    if not settings.target:
        raise InputError("Name the column to estimate with --target.")
    if settings.trim and settings.align == "none":
        raise InputError(
            "--trim needs an event to trim around. Add --align target or --align sensors."
        )
    truth_paths = [source.name for source in find_sources(settings.truth)] if settings.truth else []
    sources = find_sources(data, truth_paths)
    whole = settings.truth or settings.horizon
    archive = None if whole else as_archive(sources, settings, _TIMES_MORE_FOR_FITTING)
    reading = read_sample(archive) if archive else read(sources, settings)
    check_offsets(settings.clock_offset, reading.account.paths + truth_paths)
    repeated = reading.log.marked(Mark.REPEATED)
    log = reading.log.take(~repeated) if repeated.any() else reading.log
    if settings.truth:
        track = read(settings.truth, _for_truth(settings))
        log = with_truth(log, track.log, settings.target)
        reading.account.notes.extend(track.account.notes)
        reading.account.failed.update(track.account.failed)
        reading.units.update(track.units)
    if settings.origin and RANGE not in log.channels and not settings.truth:
        raise InputError("--origin needs columns of latitude and longitude, and there are none.")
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
    return Problem(reading, log.select(inputs), targets, log.select(names).channels, archive)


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
