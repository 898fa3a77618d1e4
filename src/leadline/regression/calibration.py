"""Intervals calibrated on predictions for runs that the model had not seen."""

import numpy as np

from leadline.core.records import Floats
from leadline.learning.splits import evenly
from leadline.regression.interval import COVERAGE

_SAMPLE, _ROUNDS = 5000, 25
_TRUST = 0.5  # in the fit; a few held-out runs cannot show all that new ones will do
_WIDENING = 0.75  # times the usual width, per unit of distance from the training rows


def calibrate(signs: Floats, errors: Floats) -> Floats:
    """The weights of the `signs_of_error` with which the interval holds `COVERAGE` of the errors.

    They are fitted by quantile regression, so it is the held-out runs furthest from the rest that
    set the widening. The fit is averaged with a plain rule, which holds where no run was far out.
    """
    sizes = np.abs(errors)
    usual_disagreement = signs[:, 1].mean()
    plain = np.array(
        [0.5, 0.5 / usual_disagreement, _WIDENING] if usual_disagreement else [1, 0, _WIDENING]
    )
    rows = evenly(np.arange(len(sizes)), _SAMPLE)
    fitted = _quantile_regression(signs[rows], sizes[rows])
    return _scaled(_TRUST * fitted + (1 - _TRUST) * _scaled(plain, signs, sizes), signs, sizes)


def _scaled(weights: Floats, signs: Floats, sizes: Floats) -> Floats:
    level = min(COVERAGE * (1 + 1 / len(sizes)), 1)
    return weights * np.quantile(sizes / np.maximum(signs @ weights, 1e-300), level)


def _quantile_regression(signs: Floats, sizes: Floats) -> Floats:
    """With no negative weight, by iteratively reweighted least squares."""
    from scipy.optimize import nnls

    weights, least = np.array([np.quantile(sizes, COVERAGE), 0, 0]), 0.02 * sizes.mean() + 1e-150
    for _ in range(_ROUNDS):
        misses = sizes - signs @ weights
        pull = np.sqrt(
            np.where(misses > 0, COVERAGE, 1 - COVERAGE) / np.maximum(np.abs(misses), least)
        )
        weights = nnls(signs * pull[:, None], sizes * pull)[0]
    return weights
