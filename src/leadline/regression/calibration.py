"""Intervals calibrated on predictions for runs that the model had not seen."""

import numpy as np

from leadline.core.records import Floats, Integers
from leadline.learning.splits import evenly
from leadline.regression.interval import COVERAGE

_SAMPLE, _ROUNDS = 20_000, 25
_TRUST = 0.5  # in the fit; a few held-out runs cannot show all that new ones will do
_WIDENING = 0.75  # times the usual width, per unit of distance from the training rows


def calibrate(signs: Floats, errors: Floats, run: Integers) -> Floats:
    """The weights of the `signs_of_error` with which the interval holds `COVERAGE` of a run.

    They are fitted by quantile regression, so it is the held-out runs furthest from the rest that
    set the widening. The fit is averaged with a plain rule, which holds where no run was far out.
    """
    rows = evenly(np.arange(len(errors)), _SAMPLE)
    signs, sizes = signs[rows], np.abs(errors[rows])
    # A long run counts for no more than the median one: its rows share their errors.
    _, run, lengths = np.unique(run[rows], return_inverse=True, return_counts=True)
    shares = np.minimum(np.median(lengths) / lengths, 1)[run]

    def scaled(weights: Floats) -> Floats:
        ratios, level = sizes / np.maximum(signs @ weights, 1e-300), COVERAGE * (1 + 1 / len(sizes))
        order = np.argsort(ratios)
        return weights * np.interp(level * shares.sum(), np.cumsum(shares[order]), ratios[order])

    usual = signs[:, 1].mean()  # of the disagreement, which one model by name does not have
    plain = np.array([0.5, 0.5 / usual, _WIDENING] if usual else [1, 0, _WIDENING])
    return scaled(
        _TRUST * _quantile_regression(signs, sizes, shares) + (1 - _TRUST) * scaled(plain)
    )


def _quantile_regression(signs: Floats, sizes: Floats, shares: Floats) -> Floats:
    """With no negative weight, by iteratively reweighted least squares."""
    from scipy.optimize import nnls

    weights, least = np.array([np.quantile(sizes, COVERAGE), 0, 0]), 0.02 * sizes.mean() + 1e-150
    for _ in range(_ROUNDS):
        misses = sizes - signs @ weights
        sides = np.where(misses > 0, COVERAGE, 1 - COVERAGE)
        pull = np.sqrt(shares * sides / np.maximum(np.abs(misses), least))
        weights = nnls(signs * pull[:, None], sizes * pull)[0]
    return weights
