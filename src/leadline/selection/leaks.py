"""Columns that give the target away: the target in another unit, row numbers and second clocks."""

import numpy as np

from leadline.core.log import Log, stretches
from leadline.core.names import words_of
from leadline.core.records import Floats
from leadline.learning.splits import evenly
from leadline.preparation.encoding import fit_encode, sensor_of
from leadline.preparation.rounding import rounding_error
from leadline.selection.correlation import pearson
from leadline.selection.verdicts import Verdict

_NEAR_COPY, _NEAR_COPY_BY_NAME = 0.995, 0.97  # correlation with the target
_SAMPLE = 2000
_FEWEST_VALUES = 5  # any two flags, or a flag and a threshold of it, lie on a line
_NEARLY_ALL = 0.97  # share of rows; a few glitches must not hide a copy
_SLACK = 1.25  # times the rounding, since the fitted conversion is itself a little off
_TICKS_PER_SECOND = np.array([1e9, 1e6, 1e3, 1, 1 / 60, 1 / 3600, 1 / 86400])
_CLOCK_DRIFT = 0.01  # share by which two clocks may differ in rate
_REWEIGHTINGS = 12
_FEWEST_TICKS = 5  # rows of one file and run
_MOSTLY = 0.9  # share of a counter's steps that are the usual one; rows may have been removed


def is_target_itself(values: Floats, target: Floats) -> bool:
    """Whether the values are the target, up to rounding, in another unit or on a log scale."""
    rows = evenly(np.flatnonzero(~np.isnan(values) & ~np.isnan(target)), _SAMPLE)
    pair = np.array([values[rows], target[rows]])
    if min(len(np.unique(each)) for each in pair) < _FEWEST_VALUES or not _in_order(*pair):
        return False
    x, y = ((each, rounding_error(each)) for each in pair)
    pairs = [(x, y), (_logarithm(*x), y), (x, _logarithm(*y)), (_reciprocal(*x), y)]
    return any(_on_a_line(*one, *other) for one, other in pairs)


def _in_order(x: Floats, y: Floats) -> bool:
    """Rounding never swaps two values, whereas the noise of a real sensor does."""
    steps = (np.diff(y[np.lexsort((y, sign * x))]) for sign in (1, -1))
    swaps = min(np.count_nonzero(each < 0) for each in steps)
    return bool(swaps <= (1 - _NEARLY_ALL) * min(len(np.unique(x)), len(np.unique(y))))


def _reciprocal(values: Floats, error: Floats) -> tuple[Floats, Floats]:
    """As miles per gallon are of litres per kilometre."""
    least = np.where(values > error, values - error, np.nan)
    return 1 / (least + error), 1 / least - 1 / (least + error)


def _logarithm(values: Floats, error: Floats) -> tuple[Floats, Floats]:
    """With its rounding error. It is NaN where a value may be zero or less."""
    least = np.where(values > error, values - error, np.nan)
    return np.log(least + error), np.log1p(error / least)


def _on_a_line(x: Floats, x_error: Floats, y: Floats, y_error: Floats) -> bool:
    usable = ~np.isnan(x + y)
    x, x_error, y, y_error = (each[usable] for each in (x, x_error, y, y_error))
    if len(np.unique(x)) < _FEWEST_VALUES or usable.mean() < 0.25:
        return False
    x, y = x - np.median(x), y - np.median(y)
    slope, misses = y.std() / x.std(), np.zeros(len(x))
    for _ in range(_REWEIGHTINGS):  # least squares, with ever less weight for the rows that miss
        allowed = y_error + abs(slope) * x_error + 1e-12 * np.abs(y).max()
        weights = 1 / np.maximum(allowed, misses)
        slope, offset = np.linalg.lstsq(np.c_[x * weights, weights], y * weights)[0]
        misses = np.abs(y - slope * x - offset)
    return bool(np.mean(misses <= _SLACK * allowed) >= _NEARLY_ALL)


def clock_verdict(values: Floats, log: Log) -> Verdict | None:
    """On a column that only counts rows or time, in every file of every run.

    A meter that runs evenly is neither, unless it gains exactly 1 a row or keeps time.
    """
    known = np.flatnonzero(~np.isnan(values))
    part = log.run[known].astype(np.int64) * len(log.files) + log.file[known]
    steps = np.diff(values[known])[np.diff(part) == 0]
    if len(steps) < _FEWEST_TICKS or min(np.mean(steps > 0), np.mean(steps < 0)) > 1 - _NEARLY_ALL:
        return None
    usual = np.median(steps)
    if abs(usual) == 1 and (steps * usual > 0).all() and np.mean(steps == usual) >= _MOSTLY:
        return Verdict("clock", "it is a row counter")
    parts = [known[rows] for rows in stretches(part) if rows.stop - rows.start >= _FEWEST_TICKS]
    direction, sampled = np.sign(steps.sum()), (evenly(own, _SAMPLE) for own in parts)
    ticking = (_keeps_time(direction * values[own], log.clock[own]) for own in sampled)
    return Verdict("clock", "it is a clock") if parts and all(ticking) else None


def _keeps_time(values: Floats, clock: Floats) -> bool:
    rounding, span = rounding_error(values - np.floor(values.min())), np.ptp(clock)
    for rate in _TICKS_PER_SECOND[_TICKS_PER_SECOND * span > 4 * rounding.min()]:
        offsets = values - rate * (clock - clock[0])
        allowed = _SLACK * rounding.min() + _CLOCK_DRIFT * rate * span
        if np.mean(np.abs(offsets - np.median(offsets)) <= allowed) >= _NEARLY_ALL:
            return True
    return False


def near_copies(log: Log, target_name: str, target: Floats) -> dict[str, float]:
    """Inputs that are nearly the target itself, with their correlations."""
    found = {}
    rows = np.flatnonzero(~np.isnan(target))
    rows = rows[:: len(rows) // 50_000 + 1]
    sample = log.take(rows)
    for channel, values in fit_encode(sample, taming=False).run(sample).channels.items():
        pair = np.column_stack([values, target[rows]])[~np.isnan(values)]
        if len(pair) < 10 or (np.ptp(pair, axis=0) == 0).any():
            continue
        # A few glitches must not hide a copy.
        clipped = np.clip(pair, *np.quantile(pair, [0.01, 0.99], axis=0))
        correlation = max(np.nan_to_num([pearson(each)[0, 1] for each in (pair, clipped)]), key=abs)
        shares_name = set(words_of(target_name)) <= set(words_of(name := sensor_of(channel)))
        least = _NEAR_COPY_BY_NAME if shares_name else _NEAR_COPY
        if abs(correlation) >= least or is_target_itself(values, target[rows]):
            found[name] = float(correlation)
    return found
