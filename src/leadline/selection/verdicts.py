"""What a selector concludes, and why."""

from dataclasses import dataclass
from typing import Literal

Fate = Literal[
    "kept",
    "constant",
    "absent",
    "identifier",
    "clock",
    "target",
    "twin",
    "unstable",
    "irrelevant",
    "redundant",
]


@dataclass(frozen=True)
class Verdict:
    fate: Fate
    why: str
    importance: float | None = None
    stand_ins: tuple[str, ...] = ()


def duplicate_of(original: str, importance: float | None = None) -> Verdict:
    return Verdict("twin", f"it carries the same signal as {original}", importance)


@dataclass(frozen=True)
class Stability:
    """Each sensor's stability by some `measure`, and the `cut` under which it is in doubt."""

    measure: str
    means: dict[str, float]
    deviations: dict[str, float]
    cut: float


@dataclass(frozen=True)
class SensorSet:
    """The best `sensors` at a `price`, and their `own_rmse` on the folds that chose them.

    `rmse` is free of that selection bias: each fold is scored with the set that the others choose.
    """

    sensors: tuple[str, ...]
    price: float
    rmse: float
    standard_error: float
    own_rmse: float


@dataclass(frozen=True)
class Selection:
    """`measure` says what importance is. Where none `helps`, one sensor is kept all the same."""

    verdicts: dict[str, Verdict]
    trade_off: tuple[SensorSet, ...] = ()
    measure: str = "mean relative reduction in error"
    stability: Stability | None = None
    helps: bool = True

    @property
    def kept(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.fate == "kept"]
