"""Slow drift between sensors that measure one thing, or that physics ties together.

It takes the whole log to see, so it is no step of the model. It is reported, and nothing is
emptied.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leadline.cleaning.sensors import SensorKinds
from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.learning.splits import evenly

_SHORTEST_LOG = 28 * 86_400  # seconds
_PERIODS, _FEWEST_PERIODS, _ROWS_PER_PERIOD = 48, 12, 5
_WORKING = 0.3  # of a sensor's high readings; at less, a ratio is mostly noise
_LEAST = 0.02  # change in the ratio that is worth a word
_SURE = 5.0  # standard errors; many starts and ends are tried, so 2 would be far too few
_TWIN_CORRELATION, _TWIN_APART = 0.98, 0.2  # of their changes; and the most that they differ by
_MOST_ROWS = 20_000


class Proportion(NamedTuple):
    """The product of `left` is in proportion to that of `right`. The likelier suspect is first."""

    left: tuple[str, ...]
    right: tuple[str, ...]


class Drift(NamedTuple):
    """`sensor` reads off by the share `size` at the `last` row, having started at the `first`.

    `ratios` are its readings over what the sensors that it is held `against` say, at `times`.
    """

    sensor: str
    against: tuple[str, ...]
    first: int
    last: int
    size: float
    score: float
    times: Floats
    ratios: Floats


def find_drifts(log: Log, sensors: SensorKinds, leniency: float) -> list[Drift]:
    """In one machine's log, with the faulty values blank. `first` and `last` index its rows."""
    if log.files[0].timebase == "rows" or np.ptp(log.clock) < _SHORTEST_LOG:
        return []
    rows = evenly(np.argsort(log.clock, kind="stable"), _MOST_ROWS)
    log = replace(log, results={}).select(sensors.levels).take(rows)
    logs = {name: _logarithm(values) for name, values in log.channels.items()}
    proportions = [*_physical_proportions(sensors)]
    proportions += [
        proportion
        for proportion in _twins(logs)
        if proportion not in proportions and proportion[::-1] not in proportions
    ]
    drifting, steady = [], list[Proportion]()
    for proportion in proportions:
        if (ratios := _ratios(log.clock, logs, proportion)) is None:
            continue
        drift = _ramp(proportion, log.clock, *ratios)
        if abs(drift.size) > _LEAST * leniency and drift.score > leniency:
            drifting.append(drift)
        elif abs(drift.size) < _LEAST / 2:
            steady.append(proportion)
    found: dict[str, Drift] = {}
    for drift in sorted(drifting, key=lambda drift: drift.score):
        drift = _blamed(drift, drifting, steady)
        found[drift.sensor] = drift._replace(first=rows[drift.first], last=rows[drift.last])
    return list(found.values())


def _logarithm(values: Floats) -> Floats:
    if np.isnan(values).all():
        return values
    working = values > max(_WORKING * float(np.nanquantile(values, 0.95)), 0)
    return np.log(np.where(working, values, np.nan))


def _physical_proportions(sensors: SensorKinds) -> Iterator[Proportion]:
    def only(role: str) -> tuple[str, ...]:
        """Of several shafts or meters, it is not known which go together."""
        names = [name for name in sensors.levels if sensors.roles.get(name) == role]
        return tuple(names) if len(names) == 1 else ()

    # Satellites and tachometers hardly drift, whereas logs, torque meters and flow meters do.
    for left, right in (
        (("speed-through-water",), ("speed-over-ground",)),
        (("torque", "shaft-speed"), ("power",)),
        (("fuel",), ("power",)),
    ):
        if all(map(only, (*left, *right))):
            yield Proportion(*(sum(map(only, side), ()) for side in (left, right)))


def _twins(logs: dict[str, Floats]) -> Iterator[Proportion]:
    """Pairs that read nearly the same, however much both vary."""
    names = list(logs)
    few = np.array([values[:: len(values) // 3000 + 1] for values in logs.values()])
    for one, values in enumerate(few):
        both = ~np.isnan(few[one + 1 :] + values)
        near = np.sum(np.abs(few[one + 1 :] - values) < _TWIN_APART, axis=1)
        for other in one + 1 + np.flatnonzero(near > np.maximum(0.9 * both.sum(axis=1), 50)):
            pair = few[[one, int(other)]][:, both[other - one - 1]]
            # By their changes, which a drift does not disturb.
            changes = np.diff(pair[:, :: max(pair.shape[1] // 200, 1)])
            if changes.std(axis=1).all() and np.corrcoef(changes)[0, 1] > _TWIN_CORRELATION:
                yield Proportion((names[one],), (names[other],))


def _ratios(
    clock: Floats, logs: dict[str, Floats], proportion: Proportion
) -> tuple[Floats, Floats] | None:
    """The time and the median logarithm of the ratio in each period, less the effect of load."""
    left, load = (np.sum([logs[name] for name in side], axis=0) for side in proportion)
    rows = np.flatnonzero(~np.isnan(left + load))
    count = min(_PERIODS, len(rows) // _ROWS_PER_PERIOD)
    if count < _FEWEST_PERIODS or np.ptp(clock[rows]) < _SHORTEST_LOG:
        return None
    periods, ratio = np.array_split(rows, count), left - load
    # Within periods, so that a change of load over the months is not taken for its effect.
    terms = np.column_stack([load - load[rows].mean(), (load - load[rows].mean()) ** 2, ratio])
    within = np.vstack([terms[own] - terms[own].mean(axis=0) for own in periods])
    ratio = ratio - terms[:, :2] @ np.linalg.lstsq(within[:, :2], within[:, 2])[0]
    medians = np.array([(np.median(clock[own]), np.median(ratio[own])) for own in periods])
    return medians[:, 0], medians[:, 1]


def _ramp(proportion: Proportion, clock: Floats, times: Floats, ratios: Floats) -> Drift:
    """The best fit of a level ratio that starts to move steadily, and may be put right again."""
    count, places = len(times), np.arange(len(times))
    starts, ends = np.triu_indices(count, _FEWEST_PERIODS // 2)
    rising = (times - times[starts, None]) / np.maximum(times[ends] - times[starts], 1)[:, None]
    # After its end the sensor stays as far off as it has come, or was recalibrated.
    staying = np.clip(rising, 0, 1)
    shapes = np.vstack([staying, staying * (places <= ends[:, None])])
    shapes -= shapes.mean(axis=1, keepdims=True)
    sizes = np.maximum(np.sum(shapes**2, axis=1), 1e-12)
    best = int(np.argmax((shapes @ ratios) ** 2 / sizes))
    start, end = (
        starts[best % len(starts)],
        count - 1 if best < len(starts) else ends[best % len(starts)],
    )
    slope = shapes[best] @ ratios / sizes[best]
    left = ratios - ratios.mean() - slope * shapes[best]
    least = left @ left
    # Currents and seasons make neighbouring periods alike, so that they count as fewer.
    alike = np.clip(left[1:] @ left[:-1] / max(least, 1e-18), 0, 0.9)
    error = np.sqrt(least / (count - 4) / sizes[best] * (1 + alike) / (1 - alike))
    first = int(np.searchsorted(clock, times[start])) if start else 0
    last = int(np.searchsorted(clock, times[end])) if end < count - 1 else len(clock) - 1
    shown = np.exp(ratios - ratios.mean() - slope * shapes[best, 0])
    score = float(abs(slope) / max(error, 1e-4) / _SURE)
    against = (*proportion.left[1:], *proportion.right)
    return Drift(
        proportion.left[0], against, first, last, float(np.expm1(slope)), score, times, shown
    )


def _blamed(drift: Drift, drifting: list[Drift], steady: list[Proportion]) -> Drift:
    """The other side is to blame if it drifts against more sensors, and agrees with fewer."""

    def suspicion(name: str) -> int:
        drifts = sum(name in (own.sensor, *own.against) for own in drifting)
        return drifts - sum(name in (*proportion.left, *proportion.right) for proportion in steady)

    other = drift.against[-1]
    if suspicion(other) <= suspicion(drift.sensor):
        return drift
    against = (drift.sensor, *drift.against[:-1])
    size, ratios = 1 / (1 + drift.size) - 1, 1 / drift.ratios
    return drift._replace(sensor=other, against=against, size=size, ratios=ratios)
