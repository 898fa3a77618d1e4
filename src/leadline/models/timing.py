"""A clock for rows that come one by one, where only the next row can show that a time was wild."""

from typing import NamedTuple

import numpy as np

from leadline.core.log import LONG_GAP_STEPS, Log, Mark, is_missing
from leadline.core.records import Floats, Integers

Reference = tuple[float, float]  # a row's time, and its place on the clock


class Timing(NamedTuple):
    """`anchor` is the last row whose time is trusted, and `suspect` one that jumped away from it.

    `mended` is a better clock for the row before these, if they show its time to be wrong.
    """

    clock: Floats
    marks: Integers
    anchor: Reference
    suspect: Reference | None = None
    mended: float | None = None


def timing_of(
    rows: Log, last: Log, anchor: Reference, suspect: Reference | None, step: float
) -> Timing:
    """`last` is the row before these, or is empty. `step` is the usual time between rows."""
    steps, reach = np.diff(rows.time, prepend=anchor[0]), LONG_GAP_STEPS * step
    clock, marks = rows.time + (anchor[1] - anchor[0]), rows.marks.copy()
    if suspect is None and steps.min() > 0 and steps.max() <= reach:
        return Timing(clock, marks, (float(rows.time[-1]), float(clock[-1])))
    latest, mended = float(last.clock[0]) if len(last) else anchor[1], None
    for i, now in enumerate(rows.time.tolist()):
        if suspect and _clock_moved(now, anchor[0], suspect[0], reach):
            anchor = suspect
        elif suspect and suspect[0] > anchor[0]:
            latest = anchor[1] + float(np.fmin(step, np.maximum(now - anchor[0], 0)))
            if i:
                clock[i - 1], marks[i - 1] = latest, marks[i - 1] | int(Mark.WRONG_TIME)
            else:
                mended = latest
        jump, suspect = now - anchor[0], None
        clock[i] = latest = max(anchor[1] + jump, latest) if jump >= 0 else latest + step
        if np.isnan(now):
            marks[i] |= int(Mark.WRONG_TIME)
        elif not 0 <= jump <= reach:
            suspect = (now, latest)
            marks[i] |= int(Mark.OUT_OF_ORDER) * (jump < 0)
        elif jump:
            anchor = (now, anchor[1] + jump)
        elif _same(rows.take(slice(i - 1, i)) if i else last, rows.take(slice(i, i + 1))):
            marks[i] |= int(Mark.REPEATED)
    return Timing(clock, marks, anchor, suspect, mended)


def _clock_moved(now: float, anchor: float, suspect: float, reach: float) -> bool:
    """Whether a row goes on from the suspect rather than from the anchor."""
    goes_on = now >= suspect > anchor or 0 <= now - suspect <= reach
    return goes_on and not 0 <= now - anchor <= reach


def _same(one: Log, other: Log) -> bool:
    pairs = ((one.channels[name], values) for name, values in other.channels.items())
    return len(one) == 1 and all((a == b) | (is_missing(a) & is_missing(b)) for a, b in pairs)
