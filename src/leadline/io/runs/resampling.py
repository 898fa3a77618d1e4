"""Channels moved from one clock to another."""

from dataclasses import replace

import numpy as np

from leadline.core.errors import InputError
from leadline.core.log import LONG_GAP_STEPS, Log, Mark, blank, is_missing, usual_step
from leadline.core.names import LONGITUDE_WORDS, is_angle, names_a_coordinate
from leadline.core.records import Array, Floats

_MOST_NEW_ROWS = 1000  # per row read
_TICK = 1e-6  # times are kept to the microsecond


def onto(
    name: str,
    time: Floats,
    values: Array,
    clock: Floats,
    interpolate: bool = False,
    average: bool = True,
) -> Array:
    """A channel at the moments of `clock`.

    With `average`, the readings since the previous moment are averaged. Otherwise the last one is
    held, but not across a long gap. Only `interpolate` lets a later reading count.
    """
    present = ~is_missing(values)
    time, values = time[present], values[present]
    if not len(time):
        return blank(len(clock), values)
    if (
        values.dtype != object
        and (average or interpolate)
        and (is_angle(name, values) or _crosses_the_date_line(name, values))
    ):
        radians = np.radians(values)
        sine, cosine = (
            onto("", time, f(radians), clock, interpolate, average) for f in (np.sin, np.cos)
        )
        degrees = np.round(np.degrees(np.arctan2(sine, cosine)), 9)
        return degrees % 360 if values.min() >= 0 else degrees
    own_step = usual_step(np.diff(time))
    reach = LONG_GAP_STEPS * own_step
    upto = np.searchsorted(time, clock + _TICK, side="right")
    latest = np.maximum(upto - 1, 0)
    stale = (upto == 0) | (clock - time[latest] > reach)
    if values.dtype == object:
        return np.where(stale, None, values[latest])  # type: ignore[call-overload]
    if interpolate:
        following = np.minimum(upto, len(time) - 1)
        exact = np.abs(clock - time[latest]) <= _TICK
        stale = ~exact & (stale | (upto == len(time)) | (time[following] - time[latest] > reach))
        return np.where(stale, np.nan, np.interp(clock, time, values))
    moved = np.where(stale, np.nan, values[latest])
    if not average:
        return moved
    since = np.searchsorted(time, clock - usual_step(np.diff(clock)) + _TICK, side="right")
    several = upto - since > 1
    if several.any():
        # Each interval is summed by itself: in a running sum one huge value would swamp the rest.
        ends = np.column_stack([since[several], upto[several]]).ravel()
        origin = np.median(values[:: len(values) // 100 + 1])
        sums = np.add.reduceat(np.append(values - origin, 0), ends)[::2]
        moved[several] = origin + sums / (upto - since)[several]
    return moved


def _crosses_the_date_line(name: str, values: Floats) -> bool:
    is_near = 180 < np.ptp(values) <= 360 and values.min() >= -180 and values.max() <= 360
    return bool(is_near and names_a_coordinate(name, LONGITUDE_WORDS))


def resampled(run: Log, interval: float, interpolate: bool) -> Log:
    """A run on a grid of whole intervals, with no rows inside its long gaps."""
    run = run.take(~run.marked(Mark.REPEATED))
    ticks = np.ceil((run.clock - _TICK) / interval).astype(np.int64)
    steps = np.diff(ticks, append=ticks[-1] + 1)
    counts = np.where(np.diff(run.clock, append=0) > LONG_GAP_STEPS * run.step(), steps > 0, steps)
    if counts.sum() > _MOST_NEW_ROWS * len(run):
        raise InputError(
            f"--interval would make {counts.sum():,} rows of {len(run):,}. Lengthen it."
        )
    source = np.repeat(np.arange(len(run)), counts)
    clock = (ticks[source] + np.arange(len(source)) - np.searchsorted(source, source)) * interval
    slower = interval >= run.step()
    channels = {
        name: onto(name, run.clock, values, clock, interpolate and not slower)
        for name, values in run.channels.items()
    }
    rows = run.take(source)
    shift = np.where(rows.marked(Mark.WRONG_TIME), 0, rows.time - rows.clock)
    number = np.arange(len(clock))
    return replace(rows, channels=channels, clock=clock, time=clock + shift, row=number)
