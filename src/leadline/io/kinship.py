"""What tells whether two files belong together: their times, paths and groups."""

from difflib import SequenceMatcher
from pathlib import PurePath

import numpy as np

from leadline.core.log import (
    DATED,
    Log,
)


def is_dated(log: Log) -> bool:
    return log.files[0].timebase in DATED


def span(log: Log) -> tuple[float, float]:
    """First and last time, unmoved by one wrong time."""
    time = log.time[~np.isnan(log.time)]
    if len(time) < 5:
        return (time.min(), time.max()) if len(time) else (np.inf, np.inf)
    return float(np.median(time[:3])), float(np.median(time[-3:]))


def path_likeness(one: str, other: str) -> tuple[bool, float]:
    """Whether two files share a folder, and how alike their paths are."""
    return PurePath(one).parent == PurePath(other).parent, SequenceMatcher(None, one, other).ratio()


def likeness(one: Log, other: Log) -> tuple[bool, float]:
    return path_likeness(one.files[-1].name, other.files[-1].name)


def grouped_apart(one: Log, other: Log) -> bool:
    mine, theirs = one.runs[0], other.runs[0]
    return mine.group != mine.name and mine.group != theirs.group
