"""Sensors and loggers that have stopped."""

import numpy as np

from leadline.cleaning.detectors.noise import is_coarse, is_interpolated
from leadline.cleaning.faults import SURE, FaultKind, suspecting
from leadline.cleaning.roles import Roles, column_for, is_counter, map_coordinates, positions_in
from leadline.core.log import Log, Mark
from leadline.core.names import names_an_angle, words_of
from leadline.core.records import Floats, Integers, Mask
from leadline.core.step import WindowStep

_SHORTEST_FREEZE, _LONGEST_WAIT = 8, 60  # rows
_FEW_PAUSES = 4


class Freezes(WindowStep, saved_as="freezes"):
    """A sensor that is never still for `patience` rows, and now is; or all of them at once.

    Values in `resting` are no freeze: zero, and limits or idle readings that a sensor returns to.
    Nor is anything while the `driver`, a shaft's or a vehicle's speed, is under `idle`.
    """

    sensors: tuple[str, ...]
    patience: dict[str, int]
    resting: dict[str, tuple[float, ...]]
    logger_patience: int
    driver: str | None
    idle: float

    @property
    def lookahead(self) -> int:
        return max(self.logger_patience, *self.patience.values(), 0)

    def transform(self, window: Log) -> Log:
        fresh = ~window.marked(Mark.REPEATED)
        working = _working(window, self.driver, self.idle)
        still = {name: _unchanged(window.channels[name]) for name in self.sensors}
        astir = {
            n: ~np.isin(window.channels[n], rest) & still[n] for n, rest in self.resting.items()
        }
        channels = dict(window.channels)
        if self.logger_patience:
            absent = [np.isnan(window.channels[name]) for name in self.sensors]
            stopped = np.all(np.logical_or(list(still.values()), absent), axis=0) & working
            stopped &= np.sum(list(astir.values()), axis=0) >= max(2, len(astir) / 2)
            if (frozen := _lasting(stopped, fresh, self.logger_patience)).any():
                window = suspecting(window, SURE * frozen, FaultKind.LOGGER_FROZEN)
                channels = {name: np.where(frozen, np.nan, channels[name]) for name in self.sensors}
        for name, patience in self.patience.items():
            if (frozen := _lasting(astir[name] & working, fresh, patience)).any():
                values = window.channels[name]
                window = suspecting(
                    window, SURE * frozen, FaultKind.FROZEN, self.sensors.index(name), values
                )
                channels[name] = np.where(frozen, np.nan, channels[name])
        return window.with_channels(channels)


def _unchanged(values: Floats) -> Mask:
    return np.diff(values, prepend=np.nan) == 0


def _lasting(holds: Mask, counts: Mask, least: int) -> Mask:
    """The rows of stretches in which `holds` is true for at least `least` rows that count."""
    if np.count_nonzero(holds) < least:
        return np.zeros(len(holds), bool)
    stretch = np.cumsum(~holds)
    return holds & (np.bincount(stretch, holds & counts)[stretch] >= least)


def _stills(holds: Mask) -> tuple[Integers, Integers]:
    """Where each reading first appears, and for how many rows after that it stays."""
    firsts = np.flatnonzero(~holds)
    return firsts, np.diff(firsts, append=len(holds)) - 1


def _patience(lengths: Integers) -> int:
    """Far longer than the usual pauses; 0 where those are too long or too few to tell."""
    if len(lengths) < 50:
        return 0
    patience = max(_SHORTEST_FREEZE, int(6 * (np.quantile(lengths, 0.99) + 0.5)))
    # A few long pauses are faults. Many are the sensor's nature: a set-point, or a coarse scale.
    natural = np.count_nonzero(lengths >= patience / 2) > max(20, 0.003 * len(lengths))
    # Where pauses thin out only gradually, the longest of them is no fault either.
    waits = () if natural else range(patience, _LONGEST_WAIT + 1)
    near_misses = ((wait, np.sum((lengths >= wait / 4) & (lengths < wait))) for wait in waits)
    return next((wait for wait, count in near_misses if count < _FEW_PAUSES), 0)


def _resting_values(values: Floats, held: Floats) -> tuple[float, ...]:
    """Zero, and of the readings `held` for long those that recur or end the sensor's range."""
    levels, times = np.unique(held, return_counts=True)
    at_an_end = np.isin(levels, (np.nanmin(values), np.nanmax(values)))
    return (0.0, *levels[(times >= 3) | at_an_end].tolist())


def _still_when_parked(log: Log) -> set[str]:
    """Positions; and angles on a map's firm ground, whereas a moored ship goes on swinging."""
    if not map_coordinates(log):
        return positions_in(log)
    return positions_in(log) | set(filter(names_an_angle, log.channels))


def _driver(log: Log, shaft: str | None) -> tuple[str | None, float]:
    """The channel that shows the machine at rest, and the size under which it is."""
    speeds = (name for name in log.channels if {"speed", "velocity"} & set(words_of(name)))
    stopping = (name for name in speeds if 0.01 < np.mean(log.channels[name] == 0) < 0.9)
    if (name := shaft or next(stopping, None)) is None:
        return None, 0.0
    full = float(np.nanquantile(np.abs(log.channels[name]), 0.95))
    return name, (0.1 if shaft else 0.01) * full


def _working(log: Log, driver: str | None, idle: float) -> Mask:
    return ~(np.abs(log.channels[driver]) <= idle) if driver else np.ones(len(log), bool)


def fit_freezes(log: Log, roles: Roles) -> Freezes:
    log, shaft = log.take(~log.marked(Mark.REPEATED)), column_for(roles, "shaft-speed")
    driver, idle = _driver(log, shaft)
    working, may_stand = _working(log, driver, idle), set() if shaft else _still_when_parked(log)
    patience, resting, all_still = {}, {}, np.ones(len(log), bool)
    for name, values in log.channels.items():
        still = _unchanged(values)
        all_still &= still | np.isnan(values)
        firsts, lengths = _stills(still)
        rest = _resting_values(values, values[firsts][lengths >= _SHORTEST_FREEZE])
        pauses = lengths[
            working[firsts] & ~np.isin(values[firsts], rest) & ~np.isnan(values[firsts])
        ]
        lively = len(pauses) > 0 and np.mean(pauses == 0) > 0.3
        if not lively or is_counter(values):
            continue
        resting[name] = rest
        may_be_still = name in may_stand or is_coarse(values) or is_interpolated(values)
        if not may_be_still and (wait := _patience(pauses)):
            patience[name] = wait
    firsts, lengths = _stills(all_still)
    logger_patience = _patience(lengths[working[firsts]]) if len(resting) > 1 else 0
    return Freezes(tuple(log.channels), patience, resting, logger_patience, driver, idle)
