"""How a detector's limit follows from the log's own behaviour.

What a sensor does again and again is its nature, however odd. A fault is rarer, or stays in one
part of the log, or stands apart from all else. Each limit is a margin times one of these peaks.
"""

from statistics import NormalDist

import numpy as np

from leadline.core.records import Floats
from leadline.core.settings import CleanSettings
from leadline.signal.quantiles import quantiles

_OCCASION = 50  # rows; peaks closer than this are one event
_FEWEST_OCCASIONS = 5  # a sensor may well fail three or four times
_PARTS = 10
_PARTS_AGREEING = 4  # a fault that fills a fifth of the log touches three parts at most
_WITHIN_PART = 0.95  # brief faults stay above this quantile


def recurring_peak(sizes: Floats, share: float) -> float:
    """The size that is reached on several occasions, and on at least this `share` of them."""
    peaks = np.sort(np.fmax.reduceat(np.nan_to_num(sizes), np.arange(0, len(sizes), _OCCASION)))
    occasions = max(_FEWEST_OCCASIONS, round(share * len(peaks)))
    return float(peaks[-occasions]) if len(peaks) >= occasions else 0.0


def widespread_peak(sizes: Floats) -> float:
    """The size that is reached in several parts of the log, and not only for a moment."""
    if len(sizes) < _PARTS:
        return np.inf
    # As `np.array_split` cuts it, with the parts of equal length side by side.
    length, longer = divmod(len(sizes), _PARTS)
    cut = longer * (length + 1)
    tables = sizes[:cut].reshape(-1, length + 1), sizes[cut:].reshape(-1, length)
    peaks = np.concatenate([quantiles(parts.T, _WITHIN_PART) for parts in tables])
    return float(np.sort(peaks)[-_PARTS_AGREEING])


def connected_peak(sizes: Floats, start: float, gap: float) -> float:
    """The largest size that is reached from `start` through others, none `gap` times the last.

    >>> connected_peak(np.array([1.2, 2.0, 3.5, 40.0]), start=1.0, gap=2.0)
    3.5
    """
    above = np.append(start, np.sort(sizes[sizes > start]))
    return float(above[np.argmax(np.append(above[1:] > gap * above[:-1], True))])


def leniency_of(confidence: float) -> float:
    """The factor on every learned limit. It grows as a normal quantile does, and is 1 by default.

    >>> round(leniency_of(0.9), 2), round(leniency_of(0.9999), 2)
    (0.64, 1.51)
    """
    quantile = NormalDist().inv_cdf
    return quantile((1 + confidence) / 2) / quantile((1 + CleanSettings.confidence) / 2)
