"""The default detector that cleaners of releases up to 0.3 hold.

A residual is looked at in three ways, each against its own noise at that operating point:

- against its level in the rows around, which shows gains, offsets and spikes that come and go,
  and ignores currents, weather and fouling;
- as it is, which shows gross faults however long they last;
- averaged, which shows a small lasting shift in a relation that otherwise holds still.
"""

from typing import Any, NamedTuple

import numpy as np

from leadline.cleaning.faults import FaultKind, suspecting
from leadline.cleaning.running import running_mean, running_median
from leadline.core.execution import parallel_map
from leadline.core.log import Log
from leadline.core.records import Floats, Mask, Record
from leadline.core.step import WindowStep
from leadline.models.older.persistence import SWITCH, box_heights, fault_margin, movement
from leadline.models.older.relations import Expectations, Relations

_AROUND, _AVERAGED, _PERSISTING, _SETTLING = 45, 25, 12, 6  # rows
# Limits, in standard deviations.
_LOCAL_LIMIT, _GROSS_LIMIT, _SHIFT_LIMIT, _JUMP_LIMIT = 4.0, 5.0, 5.0, 5.0
_WORTH_THREADS = 4000  # rows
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
        score, blame, kind = (np.array(part) for part in zip(*judged, strict=True))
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
        window = suspecting(window, top, kind[at], numbers[worst])
        return window.with_channels(window.channels | blanked)


def _judge(
    noise: Noise, measured: Floats, expectation: Expectations, least_lift: float
) -> tuple[Floats, ...]:
    """Per row: the score, the weight of blame, and the kind of fault."""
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
    # However large, a departure with no sharp edges is less surely the sensor's than one with them.
    size = np.abs(signed)
    score = np.where((both == 0) & (size > 1), 1 + 0.3 * np.log(np.maximum(size, 1)), size)
    return score, size * (1 + expectation.oddness) ** 2, kind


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
