"""The freeze check that cleaners of releases up to 0.3 hold."""

import numpy as np

from leadline.cleaning.faults import SURE, FaultKind, suspecting
from leadline.core.log import Log, Mark
from leadline.core.records import Floats, Mask
from leadline.core.step import WindowStep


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
                window = suspecting(
                    window, SURE * frozen, FaultKind.FROZEN, self.sensors.index(name)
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


def _working(log: Log, driver: str | None, idle: float) -> Mask:
    return ~(np.abs(log.channels[driver]) <= idle) if driver else np.ones(len(log), bool)
