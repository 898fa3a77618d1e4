"""Timers that start again from zero when they are full."""

import numpy as np

from leadline.core.log import usual_step
from leadline.core.records import Floats

# In seconds: a GPS week, a day, and counters of 16 to 32 bits that tick in s, ms or µs. Where a
# file gives no unit, the ticks themselves are read as seconds.
_PERIODS = np.array(
    [
        604_800.0,
        604_800e3,
        86_400,
        *(2.0**n * tick for n in (16, 24, 31, 32) for tick in (1, 1e-3, 1e-6)),
    ]
)
_FEWEST_STEPS = 1000  # in a period, unless the step is exact; a run may happen to end there
_RECENT = 5  # times that show the step


class Timer:
    """Remembers one file's wraps, from piece to piece."""

    def __init__(self) -> None:
        self._recent: Floats = np.empty(0)
        self._added = 0.0

    def unwrapped(self, seconds: Floats) -> Floats:
        """A wrap is a fall that one of the usual periods turns into an ordinary step."""
        known = np.flatnonzero(~np.isnan(seconds))
        earlier, times = len(self._recent), np.concatenate([self._recent, seconds[known]])
        self._recent, added = times[-_RECENT:], np.zeros(len(seconds))
        before = self._added
        for last in np.flatnonzero(times[1:] < times[:-1] / 2):
            step = usual_step(np.diff(times[max(last - _RECENT, 0) : last + 1]))
            steps = (times[last + 1] + _PERIODS - times[last]) / step
            fits = (steps > 0.3) & (steps < 3) & (_FEWEST_STEPS * step < _PERIODS)
            fits |= (np.abs(steps - 1) < 0.05) & (times[last + 1] > 0)
            if last + 1 >= earlier and fits.any():
                added[known[last + 1 - earlier]] = _PERIODS[fits][0]
                self._added += _PERIODS[fits][0]
        return seconds + before + np.cumsum(added) if self._added else seconds
