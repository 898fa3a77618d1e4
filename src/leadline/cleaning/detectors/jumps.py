"""Spikes and jumps: a sensor leaves its level in one step, and comes back in another.

The size of either is a weighted geometric mean of two things: how sharp the edges are among the
steps around them, and how far the values between lie from the sensor's relation.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from leadline.cleaning.blame import blamed
from leadline.cleaning.faults import FaultKind, Finding, each_sensor, recording
from leadline.cleaning.limits import recurring_peak
from leadline.cleaning.noise import spread, usual_spread
from leadline.cleaning.relations import Relation
from leadline.cleaning.running import carried_forward
from leadline.cleaning.sensors import SensorKinds
from leadline.core.compiled import kernel
from leadline.core.log import LONG_GAP_STEPS, Log
from leadline.core.records import Floats
from leadline.core.step import WindowStep
from leadline.core.units import wrapped_degrees

_SPIKE_ROWS = 2
_REACH = 100  # rows: the longest jump, and how far to either side the usual step is measured
_BESIDE = 40  # rows to either side whose level a jump must stand out from
_LIFT = 0.25  # by this share of its first step
_BRIDGED = 10  # missing values that a step may span
_NEAR, _NEAR_SHARE = 12, 0.15  # a large step within so many rows of an edge makes it part of a ramp
_CANDIDATE = 2.0  # usual steps; a smaller step is not followed up
_RETURNED = 0.8  # share of a step that ends the search for the step back
_SHARPNESS = 0.55  # the weight of the edges in the size
_FARTHEST = 9.0  # spreads from the relation; farther is no surer
_SLACK = 1.0  # spreads from a relation with partners that count for nothing
_OWN = 1.5  # times its own step that a sensor can be held to
_NEAR_MISS = 0.8  # exponent that ranks a near miss above a row that is merely unusual
_WITHOUT_RELATION = 3.0  # spreads, for a counter, an angle or a position
_CALMEST = 0.01  # of a sensor's spread; steps are never measured against less
_LEAST_SPIKE, _LEAST_JUMP = 6.5, 5.2  # sizes that the sound logs of the suite seldom reach
_LARGEST_STEP = 1e6  # calmest steps; a larger one would swamp a running sum for all later rows
_LONGEST_ALONE = 0.1  # of the log; a longer stretch that no partner can judge is a second state
_MARGIN = 2.0  # on the recurring size
# The share of occasions on which a spike or a jump is the sensor's nature. With no partners to
# check a sensor against, less will do.
_RECURRING, _RECURRING_ALONE = 0.05, 0.01


class Jumps(WindowStep, saved_as="jumps"):
    """Steps are measured against the steps around them, or against `floors` if those are calmer.

    The `circular` sensors are in degrees that wrap. No step counts across more than
    `longest_gap` seconds. A sensor without partners has no jump of over `longest_alone` rows.
    """

    relations: dict[str, Relation]
    floors: dict[str, float]
    spike_limits: dict[str, float]
    jump_limits: dict[str, float]
    circular: tuple[str, ...]
    longest_gap: float
    longest_alone: int

    @property
    def lookahead(self) -> int:
        return _REACH + _BESIDE

    @property
    def memory(self) -> int:
        return 2 * _REACH + _BRIDGED + 2

    def sizes(self, log: Log, name: str) -> tuple[Floats, Floats]:
        """For each row, the size of the spike and of the jump that it is in."""
        values = log.channels[name]
        own = _steps(values)
        if name in self.circular:
            own = wrapped_degrees(own)
        unexplained, away, slack = own, np.empty(0), 0.0
        if relation := self.relations.get(name):
            expected = relation.expect(log)
            residual = values - expected.value
            unexplained, slack = _steps(residual), _SLACK * bool(relation.partners)
            # Where most partners have left their training range too, it is a manoeuvre.
            away = residual / expected.noise * (expected.novelty <= 1)
        # A step counts only as far as the sensor itself moved that way, and not its partners.
        steps = np.clip(unexplained, _OWN * np.minimum(own, 0), _OWN * np.maximum(own, 0))
        steps[1:][np.diff(log.clock) > self.longest_gap] = 0
        away, floor = np.clip(away, -_FARTHEST, _FARTHEST), self.floors[name]
        level = np.cumsum(np.clip(unexplained, -_LARGEST_STEP * floor, _LARGEST_STEP * floor))
        return _sizes(steps, level, away, slack, floor, _REACH if slack else self.longest_alone)

    def transform(self, window: Log) -> Log:
        def judge(name: str) -> Finding:
            spike, jump = self.sizes(window, name)
            spike, jump = spike / self.spike_limits[name], jump / self.jump_limits[name]
            size = np.maximum(spike, jump)
            counts = (size > 0) & ~np.isnan(window.channels[name])
            score = np.power(size, _NEAR_MISS, out=np.zeros(len(size)), where=counts)
            return Finding(score, np.where(spike > jump, FaultKind.SPIKE, FaultKind.JUMP))

        findings = each_sensor(judge, self.floors, window)
        return recording(window, blamed(window, findings, self.relations))


def _steps(values: Floats) -> Floats:
    steps = np.diff(carried_forward(values, _BRIDGED), prepend=np.nan)
    steps[np.isnan(steps)] = 0
    return steps


@kernel
def _sizes(
    steps: Floats, level: Floats, away: Floats, slack: float, floor: float, longest: int
) -> tuple[Floats, Floats]:
    """`away` is the residual in spreads, and is empty for a sensor with no relation."""
    rows = len(steps)
    spikes, jumps = np.zeros(rows), np.zeros(rows)
    squares = np.zeros(rows + 1)
    for row in range(rows):
        squares[row + 1] = squares[row] + min(abs(steps[row]), _LARGEST_STEP * floor) ** 2
    for start in range(1, rows):
        if abs(steps[start]) < _CANDIDATE * floor:
            continue
        first, last = max(start - _REACH, 0), min(start + _REACH + 1, rows)
        others = squares[last] - squares[first] - (squares[start + 1] - squares[start])
        if steps[start] ** 2 < _CANDIDATE**2 * (floor**2 + others / (last - first)):
            continue
        stop = _step_back(steps, start)
        if not stop or stop - start > longest or not _stands_out(level, start, stop):
            continue
        others = max(others - (squares[stop + 1] - squares[stop]), 0) / (last - first)
        ramp = _NEAR_SHARE * _largest_near(steps, start, stop)
        rise, fall = float(abs(steps[start])), float(abs(steps[stop]))
        # A fault comes and goes by the same amount, so unequal edges count for less.
        sharpness = min(rise, fall) ** 2 / max(rise, fall) / np.sqrt(others + floor**2 + ramp**2)
        distance = _WITHOUT_RELATION
        if len(away):
            distance = max(np.sign(steps[start]) * _mean(away, start, stop) - slack, 0)
        size = sharpness**_SHARPNESS * distance ** (1 - _SHARPNESS)
        found = spikes if stop - start <= _SPIKE_ROWS else jumps
        for row in range(start, stop):
            found[row] = max(found[row], size)
    return spikes, jumps


@kernel
def _step_back(steps: Floats, start: int) -> int:
    """The row of the first step that undoes the one at `start`, or of the largest such; or 0."""
    best, stop = 0.0, 0
    for row in range(start + 1, min(start + _REACH, len(steps))):
        back = -steps[row] / steps[start]
        if back > best:
            best, stop = back, row
            if back > _RETURNED:
                break
    return stop


@kernel
def _stands_out(level: Floats, start: int, stop: int) -> bool:
    """The sound rows between two faults have sharp edges too, but lie level with their sides."""
    reach = _SPIKE_ROWS + 1 if stop - start <= _SPIKE_ROWS else _BESIDE
    rise = level[start] - level[start - 1]
    mark = _mean(level, start, stop) - _LIFT * rise
    for first, last in ((max(start - reach, 0), start), (stop, min(stop + reach, len(level)))):
        below = 0
        for row in range(first, last):
            below += (mark - level[row]) * rise > 0
        if 2 * below <= last - first:
            return False
    return True


@kernel
def _mean(values: Floats, start: int, stop: int) -> float:
    total, count = 0.0, 0
    for row in range(start, stop):
        if not np.isnan(values[row]):
            total, count = total + values[row], count + 1
    return total / max(count, 1)


@kernel
def _largest_near(steps: Floats, start: int, stop: int) -> float:
    largest = 0.0
    for edge in (start, stop):
        for row in range(max(edge - _NEAR, 0), min(edge + _NEAR + 1, len(steps))):
            if row != start and row != stop:
                largest = max(largest, abs(steps[row]))
    return largest


def _held_step(values: Floats) -> float:
    """The usual size of a change, as far as the sensor rests between changes.

    A coarse sensor, or a slow one whose readings are held on a faster clock, moves only in edges.
    """
    steps = np.abs(_steps(values))
    return float(np.median(steps[steps > 0]) * np.mean(steps == 0)) if steps.any() else 0.0


def fit_jumps(
    log: Log, sensors: SensorKinds, relations: dict[str, Relation], leniency: float
) -> Jumps:
    channels = log.channels
    floors = {n: _CALMEST * usual_spread(channels[n]) for n in (*sensors.levels, *sensors.angles)}
    # What grows with the length of the log has no spread of its own, only a usual step.
    floors |= {n: spread(_steps(channels[n]), 0.9) for n in (*sensors.counters, *sensors.positions)}
    for name in sensors.angles:
        # A change of course that is often made is no sharp edge.
        turns = np.abs(wrapped_degrees(_steps(channels[name])))
        floors[name] = max(floors[name], recurring_peak(turns, _RECURRING) / 2)
    floors = {n: max(floor, _held_step(channels[n]), 1e-12) for n, floor in floors.items()}
    circular = (*sensors.angles, *sensors.fix[1:])
    unlimited = Jumps(
        relations,
        floors,
        {},
        {},
        circular,
        LONG_GAP_STEPS * log.step(),
        round(_LONGEST_ALONE * len(log)),
    )
    spike_limits, jump_limits = {}, {}
    for name, (spikes, jumps) in each_sensor(partial(unlimited.sizes, log), floors, log).items():
        share = _RECURRING if name in relations and relations[name].partners else _RECURRING_ALONE
        usual = recurring_peak(jumps * (np.diff(jumps, prepend=0) > 0), share)
        jump_limits[name] = leniency * max(_LEAST_JUMP, _MARGIN * usual)
        usual = recurring_peak(spikes, _RECURRING)
        spike_limits[name] = leniency * max(_LEAST_SPIKE, _MARGIN * usual)
    return replace(unlimited, spike_limits=spike_limits, jump_limits=jump_limits)
