"""Sensors and loggers that have stopped."""

from dataclasses import replace

import numpy as np

from leadline.cleaning.faults import SURE, FaultKind, Finding, recording, suspecting
from leadline.cleaning.limits import recurring_peak
from leadline.cleaning.roles import column_for, map_coordinates, positions_in
from leadline.cleaning.sensors import SensorKinds
from leadline.core.log import Log, Mark
from leadline.core.names import names_an_angle, words_of
from leadline.core.records import Floats, Mask
from leadline.core.step import WindowStep
from leadline.signal.quantiles import quantiles

_SHORTEST = 8  # repeats that a noisy sensor all but never shows
_SMOOTHEST = 0.3  # a filtered or interpolated signal may repeat up to 1/0.3 times as long
_MARGIN, _RECURRING = 2.0, 0.01  # on the pauses that a sensor makes on this share of occasions
_LIVELY, _STEEPNESS = 0.8, 4.5  # a sensor that changes at fewer of its polls pauses far longer
_FEWEST_CHANGES = 40  # to learn a sensor's pauses from
_LEFT_OUT, _MOST_FROZEN = 5, 0.5  # the longest pauses may be freezes, up to this share of the log
_LONGEST = 2000  # rows; a sensor that may pause for longer is not judged
_LONGEST_DELAY = 400  # rows that a flag may wait for
_ONE_WAY = 0.5  # net share of its movement at which a channel accumulates
_APART = 0.5  # of its range, between a reading and all the others
_RESTS = 3  # long pauses at one value that make it an idle reading or a set-point
_IDLE_SHAFT, _IDLE_VEHICLE = 0.1, 0.01  # of full speed
_SPEED_WORDS = {"speed", "spd", "velocity", "vel", "sog"}
_STOPS = 0.01, 0.9  # share of rows at zero between which a speed shows that a vehicle stands


class FrozenSensors(WindowStep, saved_as="frozen-sensors"):
    """A reading that repeats for as many rows as its sensor's limit; or all readings at once.

    Values in `resting` are no freeze. Nor is anything while the `driver`, a shaft's or a vehicle's
    speed, is under `idle`. A `logger_limit` of 0 leaves the logger unjudged.
    """

    limits: dict[str, int]
    logger_limit: int
    resting: dict[str, tuple[float, ...]]
    driver: str | None
    idle: float

    @property
    def memory(self) -> int:
        return max(self.logger_limit, *self.limits.values(), 0) + 1

    @property
    def lookahead(self) -> int:
        return min(self.memory, _LONGEST_DELAY)

    def pauses(self, log: Log, reach: tuple[int, int]) -> tuple[dict[str, Floats], Floats]:
        """For each sensor, and for the logger: the length of the pause that each row is in."""
        working = ~(np.abs(log.channels[self.driver]) <= self.idle) if self.driver else True
        counts = ~log.marked(Mark.REPEATED)
        changed, stuck, pauses = np.zeros(len(log), bool), np.zeros(len(log), int), {}
        for name, resting in self.resting.items():
            values = log.channels[name]
            steps = np.diff(values, prepend=np.nan)
            changed |= np.abs(steps) > 0
            still = (steps == 0) & working
            still[still] = ~np.isin(values[still], resting)
            stuck += still
            pauses[name] = _lengths(still, counts, reach)
        return pauses, _lengths(~changed & (stuck >= max(2, len(pauses) / 2)), counts, reach)

    def transform(self, window: Log) -> Log:
        pauses, of_logger = self.pauses(window, (self.memory - 1, self.lookahead))
        findings = {
            name: Finding(SURE * frozen, FaultKind.FROZEN)
            for name, limit in self.limits.items()
            if (frozen := pauses[name] >= limit).any()
        }
        if self.logger_limit and (stopped := of_logger >= self.logger_limit).any():
            window = suspecting(window, SURE * stopped, FaultKind.LOGGER_FROZEN)
            kinds = np.where(stopped, FaultKind.LOGGER_FROZEN, FaultKind.FROZEN)
            for name, values in window.channels.items():
                own = findings[name].score if name in findings else 0
                findings[name] = Finding(np.where(stopped & ~np.isnan(values), SURE, own), kinds)
        return recording(window, findings)


def _lengths(still: Mask, counts: Mask | bool, reach: tuple[int, int]) -> Floats:
    """The length of each row's pause, within `reach` before and after. The first is in none."""
    if not still.any():
        return np.zeros(len(still))
    rows, counted = np.arange(len(still)), np.cumsum(still & counts)
    bounds = np.append(np.flatnonzero(~still), len(still))
    pause = np.cumsum(~still)
    last = np.minimum(bounds[pause] - 1, rows + reach[1])
    return still * (
        counted[last] - counted[np.maximum(bounds[pause - 1], rows - reach[0] - 1)]
    ).astype(float)


def fit_freezes(log: Log, sensors: SensorKinds, leniency: float) -> FrozenSensors:
    shaft = column_for(sensors.roles, "shaft-speed")
    judged = (*sensors.levels, *sensors.angles, *sensors.positions)
    resting = {name: _resting_values(log.channels[name]) for name in judged}
    unlimited = FrozenSensors({}, 0, resting, *_driver(log, shaft))
    pauses, of_logger = unlimited.pauses(log, (_LONGEST, _LONGEST))
    may_stand = set() if shaft else _still_when_parked(log)
    limits = {
        name: limit
        for name in judged
        if name not in may_stand and not _accumulates(log.channels[name])
        if (limit := _limit(pauses[name], _steps(log.channels[name]), leniency))
    }
    steps = np.nansum(np.diff(log.matrix(judged), axis=0), axis=1)
    logger_limit = _limit(of_logger, steps, leniency) if len(limits) > 1 else 0
    return replace(unlimited, limits=limits, logger_limit=logger_limit)


def _limit(pauses: Floats, steps: Floats, leniency: float) -> int:
    """0 for a sensor whose pauses are too long or too few to learn from."""
    holds, moves = np.diff(np.flatnonzero(steps)), np.sign(steps[steps != 0])
    if len(holds) < _FEWEST_CHANGES:
        return 0
    polling = quantiles(holds, 0.1)  # rows from one reading to the next
    sound = max(np.sort(holds)[:-_LEFT_OUT].sum(), (1 - _MOST_FROZEN) * holds.sum())
    changing = polling * len(holds) / sound
    noisiness = np.clip(2 * np.mean(moves[1:] != moves[:-1]), _SMOOTHEST, 1)
    usual = recurring_peak(pauses[1:] * (pauses[:-1] == 0), _RECURRING)
    natural = _SHORTEST * polling / noisiness + _MARGIN * usual
    limit = round(leniency * natural * max(_LIVELY / changing, 1) ** _STEEPNESS)
    return limit if limit <= _LONGEST else 0


def _steps(values: Floats) -> Floats:
    return np.diff(values[~np.isnan(values)])


def _accumulates(values: Floats) -> bool:
    """Whether a channel mostly moves one way, as a charge or a distance does, and so may rest."""
    steps = _steps(values)
    largest = quantiles(np.abs(steps), 0.99)
    steps = np.clip(steps, -largest, largest)
    return bool(abs(steps.sum()) > _ONE_WAY * np.abs(steps).sum())


def _resting_values(values: Floats) -> tuple[float, ...]:
    """Zero, and of the readings that stay for long those that recur or end the sensor's range."""
    firsts = np.flatnonzero(np.diff(values, prepend=np.nan) != 0)
    long = np.diff(firsts, append=len(values)) > _SHORTEST
    levels, times = np.unique(values[firsts[long]], return_counts=True)
    # A sensor reaches the end of its range through the values before it. A dead probe does not.
    distinct = np.unique(values[~np.isnan(values)])
    gaps = np.diff(distinct)[[0, -1]]
    at_an_end = np.isin(levels, distinct[[0, -1]][gaps < _APART * np.ptp(distinct)])
    return (0.0, *levels[(times >= _RESTS) | at_an_end].tolist())


def _still_when_parked(log: Log) -> set[str]:
    """Positions; and angles on a map's firm ground, whereas a moored ship goes on swinging."""
    if not map_coordinates(log):
        return positions_in(log)
    return positions_in(log) | set(filter(names_an_angle, log.channels))


def _standing(speed: Floats) -> float:
    """The share of rows in which a speed stays at zero, and does not merely pass through it."""
    return float(
        np.mean(_lengths(np.append(False, speed == 0), True, (_SHORTEST, _SHORTEST)) >= _SHORTEST)
    )


def _driver(log: Log, shaft: str | None) -> tuple[str | None, float]:
    """The channel that shows the machine at rest, and the size under which it is."""
    speeds = (name for name in log.channels if _SPEED_WORDS & set(words_of(name)))
    stopping = (name for name in speeds if _STOPS[0] < _standing(log.channels[name]) < _STOPS[1])
    if (name := shaft or next(stopping, None)) is None:
        return None, 0.0
    full = float(np.nanquantile(np.abs(log.channels[name]), 0.95))
    return name, (_IDLE_SHAFT if shaft else _IDLE_VEHICLE) * full
