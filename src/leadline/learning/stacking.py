"""The one rule that weighs candidates: by their errors on held-out runs."""

import numpy as np

from leadline.core.records import Floats, Integers

_RESAMPLES, _PICKS = 64, 8
_CONCENTRATION = 0.5  # under 1, resamples differ more than the bootstrap's, as new runs do
_LEAST_WEIGHT = 0.03  # a candidate with less is not worth its time in service


def stacking_weights(errors: Floats, unit: Integers, handicaps: Floats, seed: int) -> Floats:
    """Bagged greedy selection (Caruana and others, 2004). `errors` has a column per candidate.

    In each resample of the units, candidates are picked one at a time, repeats allowed, so that
    their mean has the least squared error. That error counts as larger by the picks' mean of
    `handicaps`. The weights are the candidates' mean shares of the picks.

    >>> errors = np.array([[1.0, -1, 5], [-2, 2, 5]])
    >>> stacking_weights(errors, np.array([0, 1]), np.zeros(3), 0)
    array([0.5, 0.5, 0. ])
    """
    by_unit = np.split(errors[np.argsort(unit, kind="stable")], np.cumsum(np.bincount(unit))[:-1])
    products = np.array([own.T @ own for own in by_unit if len(own)])
    draws = np.random.default_rng(seed).gamma(_CONCENTRATION, size=(_RESAMPLES, len(products)))
    weights = np.mean([_greedy(own, handicaps) for own in np.tensordot(draws, products, 1)], axis=0)
    weights[weights < _LEAST_WEIGHT] = 0
    return weights / weights.sum()


def _greedy(products: Floats, handicaps: Floats) -> Floats:
    picks, best, least = np.zeros(len(products)), np.zeros(len(products)), np.inf
    for count in range(1, _PICKS + 1):
        losses = (picks @ products @ picks + 2 * products @ picks + products.diagonal()) / count**2
        losses *= 1 + (picks @ handicaps + handicaps) / count
        picks[np.argmin(losses)] += 1
        if losses.min() < least:
            best, least = picks / count, losses.min()
    return best
