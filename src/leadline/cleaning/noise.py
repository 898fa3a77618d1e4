"""Robust measures of a channel's noise."""

from statistics import NormalDist

import numpy as np

from leadline.core.records import Floats
from leadline.signal.quantiles import quantiles

_STANDARD_NORMAL = NormalDist()
_ENOUGH = 50_000  # values to see the smallest step in
_MOSTLY = 0.7  # share of rows without a change, from which ramps are interpolation
_CENTRAL_90 = 3.29  # standard deviations that hold 90% of a normal distribution


def spread(values: Floats, share: float = 0.8) -> float:
    """A standard deviation that the largest values, beyond `share`, do not sway."""
    sizes = np.abs(values[~np.isnan(values)])
    in_deviations = _STANDARD_NORMAL.inv_cdf(0.5 + share / 2)
    return float(quantiles(sizes, share) / in_deviations) if len(sizes) else 0.0


def resolution(values: Floats) -> float:
    """The smallest usual step between readings.

    Of a channel that is mostly still only the levels held count, and not the ramps between them.
    """
    values = values[:_ENOUGH]
    still = np.diff(values) == 0
    mostly_still = np.count_nonzero(still) > _MOSTLY * np.count_nonzero(~np.isnan(values))
    steps = np.abs(np.diff(values[1:][still] if mostly_still else values))
    steps = steps[steps > 0]
    return float(quantiles(steps, 0.05)) if len(steps) else 0.0


def usual_spread(values: Floats) -> float:
    """A standard deviation from the central 90% of the values, which brief faults do not sway."""
    return float(np.ptp(quantiles(values[~np.isnan(values)], [0.05, 0.95]))) / _CENTRAL_90
