"""How detectors record what they find.

A detector scores each value, and a score over 1 is a fault. It blanks the faulty values, so that
the next detector is not cleared by them. Each row carries its strongest suspicion so far: the
`score`, the `kind` of fault and the `suspect` sensor by number. The results `kinds` and `scores`
have a column per sensor, and are zero but for the faulty values.
"""

from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from leadline.core.execution import parallel_map
from leadline.core.log import Log
from leadline.core.records import Floats, Integers

SURE = 10.0  # the score of a fault that leaves no doubt
NOBODY = -1
_COMPRESSION = 0.02  # an exponent that keeps the order of scores, and brings them all near 1
_WORTH_THREADS = 4000  # rows
_PER_VALUE = {"scores": np.float32, "kinds": np.int8}


class FaultKind(IntEnum):
    NONE = 0
    FROZEN = 1
    LOGGER_FROZEN = 2
    IMPOSSIBLE_VALUE = 3
    SHIFTED_COLUMNS = 4
    WRONG_TIME = 5
    SPIKE = 6
    TOO_HIGH = 7
    TOO_LOW = 8
    READS_ZERO = 9
    DEFIES_THE_CORRELATIONS = 10
    JUMP = 11
    OUT_OF_RANGE = 12
    DRIFT = 13
    ACCEPTED = 14  # by the user, where no detector finds a fault

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


class Finding(NamedTuple):
    """One detector's answer for one sensor."""

    score: Floats
    kind: FaultKind | Integers


def suspecting(
    log: Log, score: Floats, kind: FaultKind | Integers, suspect: int | Integers = NOBODY
) -> Log:
    """The log with this suspicion in place of each weaker one."""
    new = {"score": score, "kind": kind, "suspect": suspect}
    before = {"score": 0.0, "kind": 0, "suspect": NOBODY} | log.results
    stronger = score > before["score"]
    return log.with_results(**{key: np.where(stronger, new[key], before[key]) for key in new})


def recording(log: Log, findings: Mapping[str, Finding]) -> Log:
    """The log with these findings among its results, and the faulty values blanked."""
    shape, channels = (len(log), len(log.channels)), dict(log.channels)
    tables = {
        name: log.results[name].copy() if name in log.results else np.zeros(shape, dtype)
        for name, dtype in _PER_VALUE.items()
    }
    worst, kinds, suspect = np.zeros(len(log)), np.zeros(len(log), int), np.full(len(log), NOBODY)
    for number, name in enumerate(channels):
        if name not in findings:
            continue
        score, kind = findings[name]
        stronger = score > worst
        for row_result, own in ((worst, score), (kinds, kind), (suspect, number)):
            np.copyto(row_result, own, where=stronger)
        if len(faulty := np.flatnonzero(score > 1)):
            for table, own in zip(tables.values(), (score, kind), strict=True):
                table[faulty, number] = np.broadcast_to(own, len(log))[faulty]
            channels[name] = np.where(score > 1, np.nan, channels[name])
    return suspecting(log, worst, kinds, suspect).with_results(**tables).with_channels(channels)


def compressed(ratio: Floats) -> Floats:
    """The score of a size over its limit, for a detector that is less sure than one of edges.

    However large, such a fault then ranks below a sharp jump.
    """
    return np.power(ratio, _COMPRESSION, out=np.zeros(len(ratio)), where=ratio > 1)


def each_sensor[Answer](
    work: Callable[[str], Answer], names: Iterable[str], log: Log
) -> dict[str, Answer]:
    """The work on each sensor by name, on several cores if the log is long enough to gain."""
    names = list(names)
    answers = parallel_map(work, names) if len(log) > _WORTH_THREADS else map(work, names)
    return dict(zip(names, answers, strict=True))
