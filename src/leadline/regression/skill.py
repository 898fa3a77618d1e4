"""Whether a model has learned anything, and if not, which test it failed."""

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats, Integers
from leadline.learning.metrics import WORTHWHILE, beats, correlation_length, rmse
from leadline.learning.splits import FOLDS, cut_up

_MEMORIES_PER_STRETCH = 4  # so that neighbouring stretches are nearly independent
_DECISIVE = 0.5  # of the error of both baselines, in a single series
_MOST_STRETCHES = 8  # of one run


def failed_test(held_out: Log) -> str | None:
    """In words, to follow "the model". `held_out` is as `Validated` has it."""
    results = held_out.results
    errors, naive = (results[name] - results["truth"] for name in ("prediction", "baseline"))
    if rmse(errors) >= WORTHWHILE * rmse(naive):
        return f"is not even {1 - WORTHWHILE:.0%} better than the naive baseline"
    if "last_seen" in results:
        last = rmse(results["last_seen"] - results["truth"])
        if rmse(errors) >= last:
            return "is no better than the last value seen in training"
        # A steady trend is a single stretch however long, so there the margin must make the case.
        if rmse(errors) < _DECISIVE * min(rmse(naive), last):
            return None
    unit = independent_units(held_out, naive)
    if beats(errors, naive, unit):
        return None
    if not unit.any():
        return "has been tried on only one independent stretch of data, so its gain could be luck"
    better = np.count_nonzero(np.bincount(unit, errors**2 - naive**2) < 0)
    return (
        f"beats the naive baseline in {better} of {unit.max() + 1} independent stretches of data, "
        "which could be luck"
    )


def independent_units(log: Log, values: Floats) -> Integers:
    """Groups, if there are enough. Else runs, cut as finely as the memory of `values` allows."""
    groups = np.unique(log.groups(), return_inverse=True)[1]
    if groups.max() + 1 >= FOLDS:
        return groups
    runs = log.run_slices()
    possible = (1 / (_MEMORIES_PER_STRETCH * correlation_length(values[rows])) for rows in runs)
    return cut_up(runs, [int(np.clip(count, 1, _MOST_STRETCHES)) for count in possible])
