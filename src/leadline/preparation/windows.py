"""The last few steps side by side, for a recurrent network to read."""

from functools import cached_property

import numpy as np

from leadline.core.log import LONG_GAP_STEPS, Log
from leadline.core.step import WindowStep
from leadline.preparation.encoding import derived


class Window(WindowStep, saved_as="window"):
    """`length` rows, `stride` apart and oldest first. `step` is the usual time between rows.

    At a run's start, and after a long gap, the first row stands in for those before it.

    With `relative` channels, each is given less its latest value, so its level does not matter.
    """

    channels: tuple[str, ...]
    length: int
    stride: int
    step: float
    relative: tuple[str, ...] = ()

    @property
    def memory(self) -> int:
        return (self.length - 1) * self.stride

    @cached_property
    def features(self) -> list[str]:
        return [
            derived(name, f"{back} back")
            for back in range(self.length)[::-1]
            for name in self.channels
        ]

    def transform(self, window: Log) -> Log:
        rows = np.arange(len(window))
        after_gap = np.diff(window.clock, prepend=-np.inf) > LONG_GAP_STEPS * self.step
        first = np.maximum.accumulate(np.where(after_gap, rows, 0))
        sources = np.maximum(
            rows[:, None] - self.stride * np.arange(self.length)[::-1], first[:, None]
        )
        values = window.matrix(self.channels)
        steps = values[sources] - (values * np.isin(self.channels, self.relative))[:, None]
        return window.with_matrix(
            self.features, steps.reshape(len(rows), len(self.features)).astype(np.float32)
        )
