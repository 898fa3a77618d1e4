"""Robust measures of a channel's noise."""

from itertools import pairwise

import numpy as np

from leadline.records import Floats

_KNOTS, _ENOUGH = 12, 40


def spread(values: Floats, share: float = 0.8) -> float:
    """A standard deviation that the largest values, beyond `share`, do not sway."""
    from scipy.special import ndtri

    sizes = np.abs(values[~np.isnan(values)])
    return float(np.quantile(sizes, share) / ndtri(0.5 + share / 2)) if len(sizes) else 0.0


def resolution(values: Floats) -> float:
    """The smallest usual step between readings."""
    steps = np.abs(np.diff(values[:50_000]))
    steps = steps[steps > 0]
    return float(np.quantile(steps, 0.05)) if len(steps) else 0.0


def is_coarse(values: Floats) -> bool:
    """Whether a channel mostly moves by its smallest step, so that it may well not move at all."""
    steps = np.abs(np.diff(values))
    moves = steps[steps > 0]
    return bool(np.sum(moves < 1.5 * resolution(values)) > 0.6 * len(moves))


def extent(values: Floats) -> float:
    """The range, less the wildest values."""
    values = values[~np.isnan(values)]
    return float(np.ptp(np.quantile(values, [0.002, 0.998]))) if len(values) else 0.0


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


def knots_of(levels: Floats) -> Floats:
    low, high = np.quantile(levels, [0.0005, 0.9995])
    return np.linspace(low, high, _KNOTS)
