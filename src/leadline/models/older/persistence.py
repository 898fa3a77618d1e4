"""The compiled passes of the detector that cleaners of releases up to 0.3 hold."""

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.records import Floats

SWITCH = 7.0  # the evidence that it takes to enter a fault, and again to leave it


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
