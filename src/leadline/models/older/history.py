"""The history of models from the first two releases: four scales, and no lags."""

from functools import cached_property

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.log import LONG_GAP_STEPS, Log, Mark
from leadline.core.records import Floats, Mask
from leadline.core.step import Step
from leadline.preparation.encoding import derived
from leadline.preparation.history import ELAPSED, HistoryState

_PARTS = ("now", "mean 1", "mean 2", "mean 3", "mean 4", "trend 2", "trend 3", "spread")
_RUN_PARTS = ("start", "rise 1", "rise 2", "total")
_SCALES = 4

# The state is a row per remembered quantity and a column per channel, and a few numbers.
_MEAN, _SLOW_MEAN, _VARIANCE, _START, _TOTAL, _ROWS = 0, 4, 6, 7, 8, 9
_BEGAN, _LAST, _START_WEIGHT, _WEIGHT, _NUMBERS = 0, 1, 2, 3, 7


class FourScaleHistory(Step, saved_as="history"):
    """Per channel: its value, four fading means, two trends and a spread.

    With `opening` above zero also what relates to the run's start: the mean of its first
    `opening` seconds, the rise since, the integral, and the time in run. Past `longest`, the
    longest run in training, the start fades forward, so that an endless stream stays in range.
    The result `settled` grows from 0 to 1 as the slowest mean fills.
    The `relative` channel is described only against its present value, never by its level.
    Values are taken less their `centres`, which keeps them exact in single precision.
    """

    channels: tuple[str, ...]
    centres: Floats
    scales: tuple[float, ...]
    step: float
    opening: float
    longest: float
    relative: str | None = None

    def __post_init__(self) -> None:
        if self.centres.shape != (len(self.channels),) or len(self.scales) != _SCALES:
            raise ValueError("the history's sizes disagree")

    @property
    def _parts(self) -> tuple[str, ...]:
        return _PARTS + _RUN_PARTS if self.opening else _PARTS

    @cached_property
    def features(self) -> list[str]:
        names = [derived(channel, part) for part in self._parts for channel in self.channels]
        return [*names, ELAPSED] if self.opening else names

    def start(self) -> HistoryState:
        numbers = np.zeros(_NUMBERS)
        numbers[_BEGAN] = np.nan
        return np.zeros((_ROWS, len(self.channels))), numbers

    def apply(self, chunk: Log, state: HistoryState) -> tuple[Log, HistoryState]:
        memory, numbers = (np.array(part, float) for part in state)
        if memory.shape != (_ROWS, len(self.channels)) or numbers.shape != (_NUMBERS,):
            raise ValueError("the state is not this history's")
        described = np.empty((len(chunk), len(self.features)), np.float32)
        values = np.subtract(chunk.matrix(self.channels), self.centres, order="C")
        timing = np.array([*self.scales, self.step, self.opening, self.longest])
        repeated, clock = chunk.marked(Mark.REPEATED), np.array(chunk.clock)
        _remember(values, self.centres, clock, repeated, timing, memory, numbers, described)
        if self.relative in self.channels:
            column = self.channels.index(self.relative)
            own = described[:, column : -1 if self.opening else None : len(self.channels)]
            own[:, 1 : 1 + _SCALES] -= own[:, :1]
            levels = [i for i, part in enumerate(self._parts) if part in ("now", "start", "total")]
            own[:, levels] = 0
        settled = np.minimum((chunk.clock - numbers[_BEGAN]) / self.scales[-1], 1)
        output = chunk.with_matrix(self.features, described).with_results(settled=settled)
        return output, (memory, numbers)


@kernel
def _remember(
    values: Floats,
    centres: Floats,
    clock: Floats,
    repeated: Mask,
    timing: Floats,
    memory: Floats,
    numbers: Floats,
    described: Floats,
) -> None:
    step, opening, longest = timing[_SCALES:]
    width = values.shape[1]
    for row in range(len(values)):
        first = np.isnan(numbers[_BEGAN])
        if first:
            numbers[_BEGAN], numbers[_LAST] = clock[row], clock[row] - step
        passed, elapsed = max(clock[row] - numbers[_LAST], 0.0), clock[row] - numbers[_BEGAN]
        now = values[row]
        if first or not repeated[row]:
            numbers[_LAST] = clock[row]
            # A reading stands for the time since the one before, but not for a whole gap.
            covered = min(passed, LONG_GAP_STEPS * step)
            weight = max(covered, 0.1 * step)
            for scale in range(_SCALES):
                so_far = numbers[_WEIGHT + scale] * np.exp(-passed / timing[scale]) + weight
                numbers[_WEIGHT + scale] = so_far
                _fade(now, weight / so_far, scale, memory)
            share = fading = 0.0
            if elapsed <= opening:
                numbers[_START_WEIGHT] += weight
                share = weight / numbers[_START_WEIGHT]
            elif elapsed > longest:
                share = fading = 1 - np.exp(-passed / longest)
            for j in range(width):
                memory[_START, j] += share * (now[j] - memory[_START, j])
                memory[_TOTAL, j] += covered * (now[j] + centres[j]) - fading * memory[_TOTAL, j]
        _write(now, memory, described[row])
        if opening:
            described[row, -1] = min(elapsed, longest)


@kernel
def _fade(now: Floats, share: float, scale: int, memory: Floats) -> None:
    for j in range(len(now)):
        surprise = now[j] - memory[_MEAN + scale, j]
        memory[_MEAN + scale, j] += share * surprise
        if scale == 1:
            memory[_VARIANCE, j] = (1 - share) * (memory[_VARIANCE, j] + share * surprise**2)
        if scale in (1, 2):
            slow = _SLOW_MEAN + scale - 1
            memory[slow, j] += share * (memory[_MEAN + scale, j] - memory[slow, j])


@kernel
def _write(now: Floats, memory: Floats, features: Floats) -> None:
    width = len(now)
    for j in range(width):
        features[j] = now[j]
        for scale in range(_SCALES):
            features[(1 + scale) * width + j] = memory[_MEAN + scale, j]
        features[5 * width + j] = memory[_MEAN + 1, j] - memory[_SLOW_MEAN, j]
        features[6 * width + j] = memory[_MEAN + 2, j] - memory[_SLOW_MEAN + 1, j]
        features[7 * width + j] = np.sqrt(memory[_VARIANCE, j])
        if len(features) > 8 * width:
            features[8 * width + j] = memory[_START, j]
            features[9 * width + j] = memory[_MEAN, j] - memory[_START, j]
            features[10 * width + j] = memory[_MEAN + 1, j] - memory[_START, j]
            features[11 * width + j] = memory[_TOTAL, j]
