"""Runs aligned on a common event, such as the closest approach, and trimmed around it.

Only fitting uses this. A new run has no target to align on, and every row of it gets an answer.
"""

import numpy as np

from leadline.core.errors import InputError
from leadline.core.log import Log
from leadline.core.records import Floats, Mask


def _event(signal: Floats, clock: Floats) -> float:
    """When a smoothed signal peaks; NaN if it does so at either end, which is no event."""
    known = ~np.isnan(signal)
    if known.sum() < 5:
        return np.nan
    width = max(1, int(known.sum()) // 50) | 1
    smooth = np.convolve(np.pad(signal[known], width // 2, "edge"), np.ones(width), "valid")
    peak = int(np.argmax(smooth))
    return float(clock[known][peak]) if width <= peak < len(smooth) - width else np.nan


def times_from_event(log: Log, target: Floats, on: str) -> Floats:
    """Each row's time since its run's event: the target's least, or the sensors' joint peak.

    Runs without an event are NaN throughout.
    """
    since = np.empty(len(log))
    for rows in log.run_slices():
        signal = -target[rows]
        if on == "sensors":
            values = np.nan_to_num(log.take(rows).matrix(log.numeric()))
            away = np.abs(values - np.median(values[[0, -1]], axis=0))
            signal = np.sum(away / np.maximum(away.max(axis=0), 1e-300), axis=1)
        since[rows] = log.clock[rows] - _event(signal, log.clock[rows])
    return since


def aligned_rows(log: Log, since: Floats, trim: float | None) -> Mask:
    """The rows within `trim` of the event; by default, as far either way as most runs reach.

    A run with no event is kept whole.
    """
    spans = np.array([since[rows][[0, -1]] for rows in log.run_slices()])
    if np.isnan(spans).all():
        return np.ones(len(log), bool)
    before, after = (-trim, trim) if trim else np.nanmedian(spans, axis=0)
    kept = ~((since < before) | (since > after))
    if kept.sum() < 10:
        raise InputError("--trim leaves fewer than ten rows. Lengthen it.")
    return kept
