"""What a selector concludes, and why."""

from dataclasses import dataclass, field
from typing import Literal

Fate = Literal["kept", "constant", "absent", "identifier", "twin", "unstable", "irrelevant"]


@dataclass(frozen=True)
class Verdict:
    fate: Fate
    why: str
    importance: float | None = None


@dataclass(frozen=True)
class Stability:
    """Each sensor's stability by some `measure`, and the `cut` under which it is in doubt."""

    measure: str
    means: dict[str, float]
    deviations: dict[str, float]
    cut: float


@dataclass(frozen=True)
class Selection:
    """`curve` is the held-out RMSE by number of sensors, and `measure` says what importance is."""

    verdicts: dict[str, Verdict]
    curve: dict[int, float] = field(default_factory=dict)
    measure: str = "rise in error without it"
    stability: Stability | None = None

    @property
    def kept(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.fate == "kept"]
