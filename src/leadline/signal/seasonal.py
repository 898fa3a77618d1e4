"""STL: a series as trend, season and residual (Cleveland and others, 1990)."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from leadline.core.compiled import kernel
from leadline.core.errors import InputError
from leadline.core.execution import parallel_map
from leadline.core.records import Floats

Smoother = tuple[int, int, int]  # window, degree, jump


class Decomposition(NamedTuple):
    trend: Floats
    seasonal: Floats
    residual: Floats
    weights: Floats


def stl(
    y: ArrayLike,
    period: int = 60,
    *,
    robust: bool = False,
    seasonal: int = 7,
    trend: int | None = None,
    low_pass: int | None = None,
    seasonal_deg: int = 1,
    trend_deg: int = 1,
    low_pass_deg: int = 1,
    seasonal_jump: int = 1,
    trend_jump: int = 1,
    low_pass_jump: int = 1,
    inner_iter: int | None = None,
    outer_iter: int | None = None,
) -> Decomposition:
    """Decompose a series, or each column of a table. Options and defaults are statsmodels'.

    >>> time = np.arange(240)
    >>> parts = stl(0.1 * time + np.sin(2 * np.pi * time / 12), period=12)
    >>> bool(np.allclose(parts.trend, 0.1 * time, atol=1e-3))
    True
    """
    values = np.asarray(y, float)
    if values.ndim not in (1, 2) or len(values) < 2 or not np.isfinite(values).all():
        raise InputError("STL needs a series of at least two numbers, with none missing.")
    if period < 2 or seasonal < 3:
        raise InputError("STL needs a period of at least 2 and a seasonal window of at least 3.")
    trend = trend or math.ceil(1.5 * period / (1 - 1.5 / seasonal)) | 1
    low_pass = low_pass or (period + 1) | 1
    smoothers = (
        (seasonal, seasonal_deg, seasonal_jump),
        (trend, trend_deg, trend_jump),
        (low_pass, low_pass_deg, low_pass_jump),
    )
    if min(trend, low_pass) <= period or any(
        w % 2 == 0 or d not in (0, 1) or j < 1 for w, d, j in smoothers
    ):
        raise InputError(
            "STL's windows must be odd, those of trend and low-pass longer than the period, "
            "its degrees 0 or 1, and its jumps at least 1."
        )
    inner = (2 if robust else 5) if inner_iter is None else inner_iter
    outer = (15 if robust else 0) if outer_iter is None else outer_iter
    decompose = partial(
        _decompose, period=int(period), smoothers=smoothers, inner=inner, outer=outer
    )
    if values.ndim == 1:
        return decompose(values)
    columns = parallel_map(decompose, values.T)
    return Decomposition(*(np.array(part).T for part in zip(*columns, strict=True)))


def _decompose(
    y: Floats, period: int, smoothers: tuple[Smoother, ...], inner: int, outer: int
) -> Decomposition:
    y = np.array(y)
    trend: Floats = np.zeros(len(y))
    seasonal: Floats = np.zeros(len(y))
    weights: Floats = np.empty(0)
    for passes in range(outer + 1):
        if passes:
            sizes = np.abs(y - trend - seasonal)
            weights = _robustness(sizes, 6 * np.median(sizes))
        for _ in range(inner):
            cycles = _smooth_cycles(y - trend, weights, period, smoothers[0])
            low = _moving_mean(_moving_mean(_moving_mean(cycles, period), period), 3)
            seasonal = cycles[period:-period] - _loess(low, weights[:0], smoothers[2])
            trend = _loess(y - seasonal, weights, smoothers[1])
    return Decomposition(
        trend, seasonal, y - trend - seasonal, weights if outer else np.ones(len(y))
    )


@kernel
def _robustness(sizes: Floats, limit: float) -> Floats:
    weights = np.ones(len(sizes))
    if limit:
        for i, size in enumerate(sizes):
            if size > 0.001 * limit:
                weights[i] = (1 - (size / limit) ** 2) ** 2 if size <= 0.999 * limit else 0.0
    return weights


@kernel
def _moving_mean(values: Floats, length: int) -> Floats:
    means, total = np.empty(len(values) - length + 1), values[: length - 1].sum()
    for i in range(len(means)):
        total += values[i + length - 1]
        means[i] = total / length
        total -= values[i]
    return means


@kernel
def _smooth_cycles(y: Floats, weights: Floats, period: int, smoother: Smoother) -> Floats:
    """Each phase of the cycle smoothed across cycles, and carried one cycle past either end."""
    cycles = np.zeros(len(y) + 2 * period)
    for phase in range(min(period, len(y))):
        own, trust = y[phase::period].copy(), weights[phase::period].copy()
        smooth, count = _loess(own, trust, smoother), len(own)
        before = _fit_at(own, trust, -1, 0, smoother)
        after = _fit_at(own, trust, count, max(count - smoother[0], 0), smoother)
        cycles[phase] = smooth[0] if np.isnan(before) else before
        for cycle in range(count):
            cycles[phase + (cycle + 1) * period] = smooth[cycle]
        cycles[phase + (count + 1) * period] = smooth[-1] if np.isnan(after) else after
    return cycles


@kernel
def _tricube(distance: float, reach: float) -> float:
    if distance <= 0.001 * reach:
        return 1.0
    return (1 - (distance / reach) ** 3) ** 3 if distance <= 0.999 * reach else 0.0


@kernel
def _intercept(s0: float, s1: float, s2: float, t0: float, t1: float, least: float) -> float:
    """A weighted line's value at 0, from the sums of w, w·d, w·d², w·y and w·d·y.

    Where the variance of d is not above `least`, the original takes the mean instead.
    """
    centre, mean = s1 / s0, t0 / s0
    variance = s2 / s0 - centre**2
    return mean - centre * (t1 / s0 - centre * mean) / variance if variance > least else mean


@kernel
def _least_variance(count: int, degree: int) -> float:
    return (0.001 * (count - 1)) ** 2 + 1e-12 if degree else np.inf


@kernel
def _fit_at(y: Floats, weights: Floats, at: int, left: int, smoother: Smoother) -> float:
    """The local fit at one place, from the window that starts at `left`; NaN without weight."""
    window, degree, _ = smoother
    right = min(left + window, len(y))
    reach = max(at - left, right - 1 - at) + max(window - len(y), 0) // 2
    s0 = s1 = s2 = t0 = t1 = 0.0
    for i in range(left, right):
        d = i - at
        w = _tricube(abs(d), reach) * (weights[i] if len(weights) else 1.0)
        s0, s1, s2, t0, t1 = s0 + w, s1 + w * d, s2 + w * d * d, t0 + w * y[i], t1 + w * d * y[i]
    return _intercept(s0, s1, s2, t0, t1, _least_variance(len(y), degree)) if s0 > 0 else np.nan


@kernel
def _loess(y: Floats, weights: Floats, smoother: Smoother) -> Floats:
    window, _, jump = smoother
    count, half = len(y), window // 2
    smooth, jump = y.copy(), max(min(jump, count - 1), 1)
    filtered = jump == 1 and count > window
    if filtered:
        _filter_middle(y, weights, smoother, smooth[half : count - half])
    at = previous = left = 0
    while count > 1:
        # The original fits a last point off the jumps' grid with the window of the one before.
        if at % jump == 0:
            left = max(min(at - half, count - window), 0)
        fit = _fit_at(y, weights, at, left, smoother)
        smooth[at] = y[at] if np.isnan(fit) else fit
        if jump > 1 and at > previous:
            slope = (smooth[at] - smooth[previous]) / (at - previous)
            for i in range(previous + 1, at):
                smooth[i] = smooth[previous] + slope * (i - previous)
        if at == count - 1:
            break
        previous = at
        at = count - half if filtered and at == half - 1 else min(at + jump, count - 1)
    return smooth


@kernel
def _filter_middle(y: Floats, weights: Floats, smoother: Smoother, middle: Floats) -> None:
    """Away from the ends every window is alike, so the fit is one filter, or with weights five."""
    window, degree, _ = smoother
    offsets = np.arange(window) - float(window // 2)
    taps = np.array([_tricube(abs(offset), window // 2) for offset in offsets])
    if not len(weights):
        middle[:] = _correlate(y, taps / taps.sum())
        return
    weighted, least = weights * y, _least_variance(len(y), degree)
    s0, t0 = _correlate(weights, taps), _correlate(weighted, taps)
    s1 = s2 = t1 = s0
    if (window // 2) ** 2 > least:
        s1, t1 = _correlate(weights, taps * offsets), _correlate(weighted, taps * offsets)
        s2 = _correlate(weights, taps * offsets**2)
    else:
        least = np.inf
    for i in range(len(middle)):
        if s0[i] > 0:
            middle[i] = _intercept(s0[i], s1[i], s2[i], t0[i], t1[i], least)


@kernel
def _correlate(values: Floats, taps: Floats) -> Floats:
    """Four taps at a time over blocks that stay in cache, which the compiler vectorises."""
    sums = np.zeros(len(values) - len(taps) + 1)
    whole = len(taps) // 4 * 4
    for start in range(0, len(sums), 1024):
        block = sums[start : start + 1024]
        for tap in range(0, whole, 4):
            a, b, c, d = taps[tap], taps[tap + 1], taps[tap + 2], taps[tap + 3]
            under = values[start + tap :]
            for i in range(len(block)):
                block[i] += a * under[i] + b * under[i + 1] + c * under[i + 2] + d * under[i + 3]
        for tap in range(whole, len(taps)):
            under = values[start + tap :]
            for i in range(len(block)):
                block[i] += taps[tap] * under[i]
    return sums
