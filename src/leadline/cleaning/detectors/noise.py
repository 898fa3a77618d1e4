"""Robust measures of a channel's noise."""

from itertools import pairwise
from statistics import NormalDist

import numpy as np

from leadline.core.records import Floats
from leadline.signal.quantiles import quantiles

_KNOTS, _ENOUGH = 12, 40
_STRIDE, _HEAVIEST = 1.5, 0.45  # how fast a tail may thin out, per stride


def spread(values: Floats, share: float = 0.8) -> float:
    """A standard deviation that the largest values, beyond `share`, do not sway."""
    sizes = np.abs(values[~np.isnan(values)])
    in_deviations = NormalDist().inv_cdf(0.5 + share / 2)
    return float(quantiles(sizes, share) / in_deviations) if len(sizes) else 0.0


def resolution(values: Floats) -> float:
    """The smallest usual step between readings.

    Of a channel that is mostly still only the levels held count, and not the ramps between them.
    """
    values = values[:50_000]
    still = np.diff(values) == 0
    mostly_still = np.count_nonzero(still) > 0.7 * np.count_nonzero(~np.isnan(values))
    steps = np.abs(np.diff(values[1:][still] if mostly_still else values))
    steps = steps[steps > 0]
    return float(np.quantile(steps, 0.05)) if len(steps) else 0.0


def is_coarse(values: Floats) -> bool:
    """Whether a channel mostly moves by its smallest step, so that it may well not move at all."""
    steps = np.abs(np.diff(values))
    moves = steps[steps > 0]
    if not len(moves):
        return False
    return bool(np.sum(moves < 1.5 * np.quantile(moves, 0.05)) > 0.6 * len(moves))


def is_interpolated(values: Floats) -> bool:
    """Whether a channel mostly moves in straight lines, as between a slow sensor's readings."""
    steps = np.diff(values)
    moving = np.abs(steps[1:]) > 0
    straight = np.abs(np.diff(steps)) <= 1e-3 * np.abs(steps[1:])
    return bool(np.sum(straight & moving) > 0.5 * moving.sum())


def extent(values: Floats) -> float:
    """The range, less the wildest values."""
    values = values[~np.isnan(values)]
    return float(np.ptp(quantiles(values, [0.002, 0.998]))) if len(values) else 0.0


def spreads_by_level(values: Floats, levels: Floats, knots: Floats, share: float) -> Floats:
    """The spread of the values near each knot. Where rows are few, the wider of its two sides'."""
    present = ~np.isnan(values)
    order = np.argsort(levels[present], kind="stable")
    values, levels = values[present][order], levels[present][order]
    edges = [0, *np.searchsorted(levels, (knots[1:] + knots[:-1]) / 2), len(levels)]
    spreads = []
    for start, stop in pairwise(edges):
        if stop - start >= _ENOUGH:
            spreads.append(spread(values[start:stop], share))
        else:
            sides = values[max(stop - _ENOUGH, 0) : stop], values[start : start + _ENOUGH]
            spreads.append(1.3 * max(spread(side, share) for side in sides))
    return np.array(spreads)


def tail_allowance(sizes: Floats, limit: float, share: float) -> float:
    """How many times the `limit` it takes for only that `share` of a sensor's own tail to pass.

    The tail is carried on from how it thins out below the limit, so gross faults have no say.
    """
    far, near = np.histogram(np.abs(sizes), limit / _STRIDE ** np.array([2, 1, 0]))[0]
    thinning = min(near / max(far, _ENOUGH), _HEAVIEST)
    beyond = near * thinning / (1 - thinning) / len(sizes)
    return float(_STRIDE ** (np.log(share / beyond) / np.log(thinning))) if beyond > share else 1.0


def knots_of(levels: Floats) -> Floats:
    low, high = np.quantile(levels, [0.0005, 0.9995])
    return np.linspace(low, high, _KNOTS)
