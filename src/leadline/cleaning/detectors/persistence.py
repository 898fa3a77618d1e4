"""Compiled passes over one sensor's residuals."""

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.records import Floats

SWITCH = 7.0  # the evidence that it takes to enter a fault, and again to leave it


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
def movement(values: Floats, behind: int) -> Floats:
    """The farthest that each value lies from the next and, fading, from the last `behind`."""
    moved = np.zeros(len(values))
    for row in range(len(values)):
        for other in range(max(row - behind, 0), min(row + 2, len(values))):
            fading = 1 - max(row - other - 1, 0) / behind
            moved[row] = max(moved[row], fading * abs(values[row] - values[other]))
    return moved


@kernel
def fault_margin(evidence: Floats, jumps: Floats, reach: int) -> Floats:
    """How much better the rows within `reach` are explained with each row faulty than without.

    `evidence` speaks for a fault in a row, or against it. Entering a fault costs `SWITCH`, less
    the row's jump toward it; leaving costs the same, less the jump back. So faults must persist,
    and those with sharp edges need not persist as long.
    """
    margin = np.empty(len(evidence))
    latest = -2 * reach - 1
    for row in range(-reach, len(evidence)):
        if row + reach < len(evidence) and evidence[row + reach] > 0:
            latest = row + reach
        if row < 0:
            continue
        if latest < row - reach:  # nothing nearby speaks for a fault
            margin[row] = -2 * SWITCH
            continue
        first = max(row - reach, 0)
        sound, faulty = 0.0, evidence[first] - SWITCH
        for i in range(first + 1, row + 1):
            enter, leave = SWITCH - max(jumps[i], 0), SWITCH - max(-jumps[i], 0)
            sound, faulty = max(sound, faulty - leave), max(faulty, sound - enter) + evidence[i]
        before = faulty - sound
        sound, faulty = 0.0, -SWITCH
        for i in range(min(row + reach, len(evidence) - 1), row, -1):
            enter, leave = SWITCH - max(jumps[i], 0), SWITCH - max(-jumps[i], 0)
            faulty += evidence[i]
            sound, faulty = max(sound, faulty - enter), max(faulty, sound - leave)
        margin[row] = max(before + faulty - sound, -2 * SWITCH)
    return margin


@kernel
def box_heights(residual: Floats, jumps: Floats, least: float, reach: int) -> Floats:
    """For rows between a sharp step and a like step back, within `reach`: the lesser step."""
    heights = np.zeros(len(residual))
    for start in range(1, len(residual)):
        if abs(jumps[start]) < least:
            continue
        rise = residual[start] - residual[start - 1]
        for stop in range(start + 1, min(start + reach, len(residual))):
            if (residual[stop] - residual[start - 1]) / rise < 0.4:
                height = min(abs(jumps[start]), -np.sign(rise) * jumps[stop])
                if stop - start > 1 and abs(residual[stop] - residual[start - 1]) < 0.6 * abs(rise):
                    for row in range(start, stop):
                        if height > abs(heights[row]):
                            heights[row] = np.sign(rise) * height
                break
    return heights
