"""How finely numbers were written."""

import numpy as np

from leadline.core.records import Floats
from leadline.learning.splits import evenly

_SAMPLE = 500
_SINGLE_PRECISION = 1.2e-7  # a value may have passed through it on the way


def rounding_error(values: Floats) -> Floats:
    """The most that each value may be off, given the decimals or the digits that they all keep.

    >>> rounding_error(np.array([1.25, 30.5])).round(4)
    array([0.005, 0.05 ])
    """
    sizes = np.abs(np.nan_to_num(values))
    decades = 10 ** np.floor(np.log10(np.where(sizes > 0, sizes, 1)))
    rows = evenly(np.flatnonzero(sizes), _SAMPLE)
    by_decimals = _coarsest_step(sizes[rows])
    by_digits = _coarsest_step(sizes[rows] / decades[rows]) * decades * (sizes > 0)
    return np.maximum(by_decimals, by_digits) / 2 + _SINGLE_PRECISION * sizes


def _coarsest_step(values: Floats) -> float:
    steps = 10.0 ** -np.arange(13)
    counts = values[:, None] / steps
    whole = (np.abs(counts - np.round(counts)) <= 1e-13 * counts).all(axis=0)
    return float(steps[np.argmax(whole)]) if whole.any() else 0.0
