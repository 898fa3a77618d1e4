"""How detectors record what they find.

Each row carries its strongest suspicion so far: a `score` (1 is the limit), the `kind` of fault,
the `suspect` sensor by number, and its `measured` and `expected` value. A detector blanks the
values that it finds faulty, so that the next is not misled by them.
"""

from enum import IntEnum

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats, Integers

SURE = 10.0  # the score of a fault that leaves no doubt
NOBODY = -1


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

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")


def suspecting(
    log: Log,
    score: Floats,
    kind: FaultKind | Integers,
    suspect: int | Integers = NOBODY,
    measured: float | Floats = np.nan,
    expected: float | Floats = np.nan,
) -> Log:
    """The log with this suspicion in place of each weaker one."""
    new = {
        "score": score,
        "kind": kind,
        "suspect": suspect,
        "measured": measured,
        "expected": expected,
    }
    before = {"score": 0.0, "kind": 0, "suspect": NOBODY, "measured": np.nan, "expected": np.nan}
    before |= log.results  # type: ignore[arg-type]
    stronger = score > before["score"]
    return log.with_results(**{key: np.where(stronger, new[key], before[key]) for key in new})
