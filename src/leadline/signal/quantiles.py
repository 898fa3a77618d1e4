"""Quantiles by sorting, which numpy vectorises, unlike the partition that `np.quantile` uses."""

import numpy as np
from numpy.typing import ArrayLike

from leadline.core.records import Floats


def quantiles(values: Floats, shares: ArrayLike) -> Floats:
    """As `np.quantile` along the first axis, for values with none missing.

    >>> quantiles(np.array([4.0, 1.0, 2.0]), [0.5, 0.75])
    array([2., 3.])
    """
    ordered, last = np.sort(values, axis=0), len(values) - 1
    places = np.multiply(shares, last)
    below = places.astype(int)
    low, high = ordered[below], ordered[np.minimum(below + 1, last)]
    return low + ((high - low).T * (places - below)).T
