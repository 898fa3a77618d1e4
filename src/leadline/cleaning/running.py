"""Statistics over a window that moves along one sensor."""

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.records import Floats


@kernel
def running_median(values: Floats, half: int) -> Floats:
    """The median of the values present within `half` rows; NaN where there is none."""
    medians, size = np.full(len(values), np.nan), 0
    # The window is kept sorted between two ends, with infinity for what is missing.
    window = np.full(2 * half + 3, np.inf)
    window[0] = -np.inf
    spare = window.copy()
    for row in range(-half, len(values)):
        new = values[row + half] if row + half < len(values) else np.nan
        old = values[row - half - 1] if row > half else np.nan
        size += (0 if np.isnan(new) else 1) - (0 if np.isnan(old) else 1)
        _exchange(window, np.inf if np.isnan(old) else old, np.inf if np.isnan(new) else new, spare)
        window, spare = spare, window
        if row >= 0 and size:
            medians[row] = (window[(size + 1) // 2] + window[size // 2 + 1]) / 2
    return medians


@kernel
def _exchange(ordered: Floats, old: float, new: float, result: Floats) -> None:
    """Take one value out and put one in. With no branch on the data, it vectorises."""
    for i in range(len(ordered) - 2):
        before, here, after = ordered[i], ordered[i + 1], ordered[i + 2]
        low = before if before < old else here
        high = here if here < old else after
        raised = low if low > new else new
        result[i + 1] = high if high < raised else raised


@kernel
def running_mean(values: Floats, half: int) -> Floats:
    """The mean of the values present within `half` rows; 0 where there is none."""
    sums, counts = np.zeros(len(values) + 1), np.zeros(len(values) + 1)
    for row, value in enumerate(values):
        present = not np.isnan(value)
        sums[row + 1] = sums[row] + (value if present else 0)
        counts[row + 1] = counts[row] + present
    means = np.empty(len(values))
    for row in range(len(values)):
        start, stop = max(row - half, 0), min(row + half + 1, len(values))
        means[row] = (sums[stop] - sums[start]) / max(counts[stop] - counts[start], 1)
    return means


@kernel
def carried_forward(values: Floats, reach: int) -> Floats:
    """Each gap filled with the value before it, for up to `reach` rows."""
    filled, age = values.copy(), reach
    for row in range(len(values)):
        age = age + 1 if np.isnan(values[row]) else 0
        if 0 < age <= reach:
            filled[row] = filled[row - 1]
    return filled
