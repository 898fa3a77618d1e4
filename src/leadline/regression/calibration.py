"""Intervals calibrated on predictions for runs that the model had not seen."""

from dataclasses import replace

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats, Integers
from leadline.learning.forests import from_lightgbm, grow_lightgbm
from leadline.learning.splits import evenly
from leadline.regression.estimate import COVERAGE, Interval, features_of_error


def calibrate(held_out: Log, errors: Floats, fold: Integers, units: int) -> tuple[Interval, Floats]:
    """The interval step, and for each row the half-width that the other folds would give it."""
    error_features, novelty, size = (
        features_of_error(held_out),
        held_out.results["novelty"],
        np.abs(errors),
    )
    # With few runs, the next is likelier to be worse than all of them.
    level = min(COVERAGE * (1 + 0.5 / units), 0.94)
    widths = np.empty(len(size))
    folds = [fold == each for each in np.unique(fold)]
    for rows in folds:
        others = _likely_error(error_features[~rows], size[~rows], units)
        widths[rows] = others.half_width(error_features[rows], novelty[rows])
    ratios = size / widths
    for rows in folds:
        widths[rows] *= np.quantile(ratios[~rows], level)
    factor = float(np.quantile(ratios, level))
    return replace(_likely_error(error_features, size, units), factor=factor), widths


def _likely_error(error_features: Floats, size: Floats, units: int) -> Interval:
    rows = evenly(np.arange(len(size)), 8000)
    unit = float(size.mean()) or 1e-12
    trees = from_lightgbm(
        grow_lightgbm(
            error_features[rows].astype(np.float32),
            size[rows] / unit,
            rounds=25,
            num_leaves=4,
            learning_rate=0.12,
            # Errors come in runs, so a leaf must span several to mean anything.
            min_data_in_leaf=max(20, int(len(rows) * np.clip(2 / units, 0.04, 0.2))),
        )
    )
    in_units = replace(trees, value=trees.value * unit)
    return Interval(in_units, least=0.1 * unit, factor=1.0)
