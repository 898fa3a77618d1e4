"""The default detector: a sensor is faulty where it departs from what the others say, and stays so.

A residual is looked at in three ways, each against its own noise at that operating point:

- against its level in the rows around, which shows gains, offsets and spikes that come and go,
  and ignores currents, weather and fouling;
- as it is, which shows gross faults however long they last;
- averaged, which shows a small lasting shift in a relation that otherwise holds still.
"""

from typing import Any, NamedTuple

import numpy as np

from leadline.cleaning.detectors.noise import (
    extent,
    knots_of,
    resolution,
    spread,
    spreads_by_level,
    tail_allowance,
)
from leadline.cleaning.detectors.persistence import (
    SWITCH,
    box_heights,
    fault_margin,
    movement,
    running_mean,
    running_median,
)
from leadline.cleaning.detectors.relations import Expectation, Relations
from leadline.cleaning.faults import FaultKind, suspecting
from leadline.core.execution import parallel_map
from leadline.core.log import Log
from leadline.core.records import Floats, Mask, Record
from leadline.core.step import WindowStep

_AROUND, _AVERAGED, _PERSISTING, _SETTLING = 45, 25, 12, 6  # rows
# Limits, in standard deviations.
_LOCAL_LIMIT, _GROSS_LIMIT, _SHIFT_LIMIT, _JUMP_LIMIT, _SPIKE_LIMIT = 4.0, 5.0, 5.0, 5.0, 12.0
_WORTH_THREADS = 4000  # rows
_LEAST_SHIFT = 0.2
_IN_TAILS = 0.05  # share of rows that may pass a limit by nature, among all sensors together
_RELATED = 0.7  # the most of a sensor's spread that the others may leave unexplained
_MOST_EVIDENCE = 3.0  # from one row
_LAG = 0.2  # share of a recent change in the others that a sensor may not have followed yet


class Noise(Record, saved_as="sensor-noise"):
    """A sensor's usual residuals. `gross`, `local` and `jump` hold at the operating points `knots`.

    `shift` is the spread of the averaged residual, and `spike` the least spike, in local spreads.
    A sensor that is not `related` to others may jump as it likes.
    """

    knots: Floats
    gross: Floats
    local: Floats
    jump: Floats
    shift: float
    spike: float
    bias: float
    related: bool


class _Views(NamedTuple):
    residual: Floats
    local: Floats
    jump: Floats
    slack: Floats


def _views(measured: Floats, expected: Floats, uncertainty: Floats) -> _Views:
    residual = measured - expected
    local = residual - running_median(residual, _AROUND)
    jump = np.diff(residual, prepend=np.nan)
    return _Views(
        residual, local, jump, np.hypot(_LAG * movement(expected, _SETTLING), uncertainty)
    )


def _own_share(departure: Floats, own: Floats) -> Floats:
    """A departure counts only as far as the sensor itself moved that way, and not the others."""
    return np.clip(departure, np.minimum(1.5 * own, 0), np.maximum(1.5 * own, 0))


class Detector(WindowStep, saved_as="detector", version=2):
    """Rows between two sharp edges must stand more than `least_lift` from the level around them.

    The sound rows between two spikes have sharp edges too.
    """

    sensors: tuple[str, ...]
    relations: Relations
    noise: dict[str, Noise]
    least_lift: float = 0.0

    @classmethod
    def upgrade(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        return saved | {"least_lift": -np.inf}

    @property
    def lookahead(self) -> int:
        return _AROUND + _PERSISTING + _SETTLING

    def transform(self, window: Log) -> Log:
        if not len(window):
            return window
        expectation = self.relations.expect(window)
        measured = window.matrix(list(self.noise)).T

        def judge(sensor: tuple[str, Floats]) -> tuple[Floats, ...]:
            name, values = sensor
            own = expectation.of(self.relations.sensors.index(name))
            return _judge(self.noise[name], values, own, self.least_lift)

        run = parallel_map if len(window) > _WORTH_THREADS else map
        judged = run(judge, zip(self.noise, measured, strict=True))
        score, blame, kind, expected = (np.array(part) for part in zip(*judged, strict=True))
        # Where any sensor is over the limit, the blame goes to one that is.
        worst = np.argmax(
            np.where(score >= np.minimum(score.max(axis=0), 1), blame, -np.inf), axis=0
        )
        at = worst, np.arange(len(window))
        numbers = np.array([self.sensors.index(name) for name in self.noise])
        top = score.max(axis=0)
        blanked = {
            name: np.where((worst == i) & (top > 1), np.nan, measured[i])
            for i, name in enumerate(self.noise)
        }
        window = suspecting(window, top, kind[at], numbers[worst], measured[at], expected[at])
        return window.with_channels(window.channels | blanked)


def _judge(
    noise: Noise, measured: Floats, expectation: Expectation, least_lift: float
) -> tuple[Floats, ...]:
    """Per row: the score, the weight of blame, the kind of fault, and the value it should have."""
    expected = expectation.values + noise.bias
    views = _views(measured, expected, expectation.uncertainty)
    gross_noise, local_noise, jump_noise = (
        np.interp(expectation.level, noise.knots, table)
        for table in (noise.gross, noise.local, noise.jump)
    )
    # In heavy weather everything shakes more, and the limits widen with it.
    shaking = np.maximum(
        running_mean(np.minimum(np.abs(views.jump) / jump_noise, 3), _PERSISTING), 1
    )
    own, own_jump = measured - running_median(measured, _AROUND), np.diff(measured, prepend=np.nan)
    local = _in_spreads(_own_share(views.local, own), shaking * local_noise, views.slack)
    gross = _in_spreads(views.residual, gross_noise, views.slack)
    jump = _in_spreads(_own_share(views.jump, own_jump), shaking * jump_noise, views.slack)

    # Each of these is signed, and in units of its own limit.
    box = box_heights(views.residual, jump * noise.related, _JUMP_LIMIT / 2, _AROUND) / _JUMP_LIMIT
    box *= np.sign(box) * views.local > least_lift
    shift = _averaged(gross) / (_SHIFT_LIMIT * noise.shift)
    departure = _larger(local / _LOCAL_LIMIT, gross / _GROSS_LIMIT)
    margin = _persistence(local, gross, jump, np.isnan(measured))
    size = np.abs(departure)
    lasting = np.where(
        margin > 0, np.maximum(size, 1.01), np.minimum(size, 1) * (1 + margin / (4 * SWITCH))
    )
    # Add the step score when the residual is also large.
    both = np.where(np.abs(box) > 0.6, box * np.minimum(size, 2), 0)
    steady = _larger(_larger(box, shift), np.sign(departure) * lasting) + both
    spike = local / noise.spike
    signed = np.where(np.isnan(measured), 0, _larger(steady, spike))

    kind = np.where(signed > 0, FaultKind.TOO_HIGH, FaultKind.TOO_LOW)
    kind[(measured == 0) & (signed < 0)] = FaultKind.READS_ZERO
    kind[(np.abs(spike) > 1) & (np.abs(steady) <= 1)] = FaultKind.SPIKE
    # What came and went is best mended by the level around it, and what lasts by the relation.
    passing = np.abs(views.residual - views.local) < _GROSS_LIMIT * gross_noise
    should = np.where(passing & (np.abs(shift) <= 1), measured - views.local, expected)
    # However large, a departure with no sharp edges is less surely the sensor's than one with them.
    size = np.abs(signed)
    score = np.where((both == 0) & (size > 1), 1 + 0.3 * np.log(np.maximum(size, 1)), size)
    return score, size * (1 + expectation.oddness) ** 2, kind, should


def _in_spreads(values: Floats, noise: Floats, slack: Floats) -> Floats:
    scaled = values / np.sqrt(noise**2 + slack**2)
    return np.where(np.isnan(scaled), 0, scaled)


def _larger(one: Floats, other: Floats) -> Floats:
    return np.where(np.abs(one) >= np.abs(other), one, other)


def _persistence(local: Floats, gross: Floats, jump: Floats, missing: Mask) -> Floats:
    sharpness = np.sign(jump) * np.clip(np.abs(jump) - 1.5, 0, SWITCH - 2)
    margins = []
    for sign in (1, -1):
        evidence = np.maximum(sign * local - _LOCAL_LIMIT, sign * gross - _GROSS_LIMIT)
        evidence = np.where(missing, -0.5, np.clip(evidence, -2 * _MOST_EVIDENCE, _MOST_EVIDENCE))
        margins.append(fault_margin(evidence, sign * sharpness, _PERSISTING))
    return np.maximum(*margins)


def _averaged(gross: Floats) -> Floats:
    """The short mean evens out a coarse sensor's steps, and the median keeps a shift's edges."""
    return running_median(running_mean(np.clip(gross, -4, 4), _SETTLING), _AVERAGED)


def fit_detector(log: Log, relations: Relations, judged: list[str], usable: Mask) -> Detector:
    expectation = relations.expect(log)
    measured = {name: np.where(usable, log.channels[name], np.nan) for name in judged}
    names = [name for name in judged if np.count_nonzero(~np.isnan(measured[name])) >= 20]

    def fit(name: str) -> Noise:
        own = expectation.of(relations.sensors.index(name))
        return _fit_noise(measured[name], own, _IN_TAILS / len(judged))

    noise = dict(zip(names, parallel_map(fit, names), strict=True))
    return Detector(tuple(log.channels), relations, noise)


def _fit_noise(measured: Floats, expectation: Expectation, share: float) -> Noise:
    """`share` is how much of the sensor's natural tail may pass its limits."""
    residual = measured - expectation.values
    bias = float(np.nanmean(np.clip(residual, *np.nanquantile(residual, [0.1, 0.9]))))
    # A meter that is dead for weeks must not pass for noise.
    usual = max(spread(residual - bias, 0.6), 0.02 * extent(measured))
    measured = np.where(
        (np.abs(residual - bias) > 12 * usual) & (np.diff(measured, prepend=np.nan) == 0),
        np.nan,
        measured,
    )
    views = _views(measured, expectation.values + bias, expectation.uncertainty)
    related = spread(views.residual, 0.9) < _RELATED * spread(
        measured - np.nanmedian(measured), 0.9
    )
    span = extent(measured)
    floor = max(resolution(measured) / 2, 0.002 * span, 1e-12)
    level, knots = expectation.level, knots_of(expectation.level)
    # With nothing to check a sensor against, what it does now and then is its nature.
    bulk = 0.9 if related else 0.995
    gross, local, jump = (
        np.maximum(spreads_by_level(v, level, knots, bulk), floor) for v in views[:3]
    )
    gross = np.hypot(np.maximum(gross, 0.01 * span), _unseen_drift(views.residual))

    def scaled(view: Floats, table: Floats) -> Floats:
        return _in_spreads(view, np.interp(level, knots, table), views.slack)

    gross = gross * tail_allowance(scaled(views.residual, gross), _GROSS_LIMIT, share)
    local = local * tail_allowance(scaled(views.local, local), _LOCAL_LIMIT, share)
    jump = jump * tail_allowance(scaled(views.jump, jump), _JUMP_LIMIT, share)
    shift = max(1.3 * spread(_averaged(scaled(views.residual, gross)), 0.9), _LEAST_SHIFT)
    # Spikes that a sensor shows all the time, as when a filter flushes, are its nature.
    sizes = np.abs(scaled(views.local, local))
    alone = sizes[1:-1] * (sizes[1:-1] > 2 * np.maximum(sizes[:-2], sizes[2:]))
    spike = max(_SPIKE_LIMIT, 1.5 * float(np.sort(alone)[-max(10, len(alone) // 1000)]))
    return Noise(knots, gross, local, jump, shift, spike, bias, bool(related))


def _unseen_drift(residual: Floats) -> float:
    """A residual that has wandered, but turned only a few times, will wander farther yet."""
    residual = residual[~np.isnan(residual)]
    residual = np.clip(residual, *np.quantile(residual, [0.02, 0.98]))
    half = int(np.clip(len(residual) // 30, 2, _AVERAGED))
    slow = running_mean(residual, half)
    wander = slow.var() - 3 * (residual - slow).var() / (2 * half + 1)
    away = (slow - slow.mean())[np.abs(slow - slow.mean()) > 0.5 * slow.std()]
    turns = np.count_nonzero(np.diff(np.sign(away)))
    # The less of it is noise, the more surely this is a drift.
    smoothness = max(wander, 0) / max(residual.var(), 1e-300)
    return float(np.sqrt(max(wander, 0)) * (60 * smoothness**2 / (turns + 1)) ** 2)
