"""Which rows are in a quasi-steady state. Both filters add the result `steady`."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from leadline.cleaning.noise import resolution, spread
from leadline.cleaning.roles import ANGLES, SPEEDS, Roles, column_for, is_reports
from leadline.core.log import Log
from leadline.core.records import Floats, Mask
from leadline.core.step import WindowStep
from leadline.core.units import wrapped_degrees

_WINDOW_SECONDS, _BLOCK_SECONDS = 600.0, 600.0
_CRITICAL = 2.576  # two-sided, at 1%
_HALF_WINDOW_ROWS = 2, 30  # the fewest that give a slope, and the most that a flag waits for
_TURNING = 0.1  # share of the top shaft speed; below it the ship is taken to lie still
_CALM_NOISES, _CALM_SHARE = 5, 0.01  # a change within this much noise or speed is no manoeuvre
_ISO_LIMITS = {"shaft-speed": 3.0, **dict.fromkeys(SPEEDS, 0.5), "rudder": 1.0}


class TwoStageFilter(WindowStep, saved_as="two-stage-filter"):
    """Unsteady where the shaft speed both slopes and moves.

    Stage one rejects a row if the slope over `half` rows either side is more than `noise` explains.
    Stage two gives it back if the shaft speed moved by less than `calm` around it.
    """

    shaft: str
    half: int
    noise: float
    calm: float

    @property
    def lookahead(self) -> int:
        return self.half

    def transform(self, window: Log) -> Log:
        if not len(window):
            return window.with_results(steady=np.zeros(0, bool))
        speed = window.channels[self.shaft]
        around = sliding_window_view(np.pad(speed, self.half, "edge"), 2 * self.half + 1)
        offsets = np.arange(-self.half, self.half + 1)
        change = np.nan_to_num(around - speed[:, None])
        sloped = np.abs(change @ offsets) > _CRITICAL * self.noise * np.linalg.norm(offsets)
        lag = self.half // 2
        moved = np.abs(change[:, [self.half - lag, self.half + lag]]).max(axis=1) > self.calm
        return window.with_results(steady=~(sloped & moved))


def fit_two_stage(log: Log, shaft: str) -> TwoStageFilter:
    speed = log.channels[shaft]
    half = int(np.clip(round(_WINDOW_SECONDS / 2 / log.step()), *_HALF_WINDOW_ROWS))
    turning = np.abs(speed) > _TURNING * np.nanmax(np.abs(speed))
    noise = max(spread(np.diff(speed)[turning[1:]], 0.6) / math.sqrt(2), resolution(speed) / 2)
    usual = float(np.median(np.abs(speed[turning]))) if turning.any() else 0.0
    return TwoStageFilter(shaft, half, noise, calm=max(_CALM_NOISES * noise, _CALM_SHARE * usual))


class BlockFilter(WindowStep, saved_as="iso-19030-filter"):
    """ISO 19030: ten-minute blocks, Chauvenet's criterion, and limits on a block's spread."""

    roles: Roles
    block_rows: int

    @property
    def lookahead(self) -> int:
        return self.block_rows

    def transform(self, window: Log) -> Log:
        block = np.unique(window.clock // _BLOCK_SECONDS, return_inverse=True)[1]
        outlying = np.zeros(len(window), bool)
        for name, role in self.roles.items():
            outlying |= _chauvenet(*_deviations(window.channels[name], block, role in ANGLES))
        restless = np.zeros(len(window), bool)
        for name, role in self.roles.items():
            if role in _ISO_LIMITS:
                kept = np.where(outlying, np.nan, window.channels[name])
                restless |= _deviations(kept, block, role in ANGLES)[1] > _ISO_LIMITS[role]
        return window.with_results(steady=~(outlying | restless))


def _deviations(values: Floats, block: np.ndarray, angle: bool) -> tuple[Floats, Floats, Floats]:
    """For each row: its distance from its block's mean, the block's σ, and the block's count."""
    count = np.bincount(block, ~np.isnan(values))[block]

    def mean(of: Floats) -> Floats:
        return np.bincount(block, np.nan_to_num(of))[block] / np.maximum(count, 1)

    if angle:
        radians = np.radians(values)
        centre = np.degrees(np.arctan2(mean(np.sin(radians)), mean(np.cos(radians))))
        distance = np.abs(wrapped_degrees(values - centre))
    else:
        distance = np.abs(values - mean(values))
    return distance, np.sqrt(mean(distance**2)), count


def _chauvenet(distance: Floats, sigma: Floats, count: Floats) -> Mask:
    from scipy.special import erfc

    return count * erfc(distance / (np.maximum(sigma, 1e-9) * math.sqrt(2))) < 0.5


def fills_blocks(log: Log) -> bool:
    """Whether a block of ISO 19030 has the two rows that it takes to have a spread."""
    return log.step() <= _BLOCK_SECONDS / 2


def fit_steady(log: Log, roles: Roles, method: str) -> WindowStep | None:
    shaft = column_for(roles, "shaft-speed")
    if shaft is None or method == "none" or is_reports(log):
        return None
    if method == "iso-19030" and fills_blocks(log):
        return BlockFilter(roles, 2 * math.ceil(_BLOCK_SECONDS / log.step()))
    return fit_two_stage(log, shaft)
