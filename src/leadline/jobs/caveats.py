"""What a fitting job had to do differently on this data, in words."""

import numpy as np

from leadline.core.errors import counted, listed
from leadline.core.settings import TrainSettings
from leadline.jobs.problem import Problem
from leadline.learning.splits import INNER_FOLDS
from leadline.preparation.alignment import times_from_event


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
    if problem.archive:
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
