"""What a selector concludes, and why."""

from dataclasses import dataclass, field
from typing import Any, Literal

Fate = Literal["kept", "constant", "absent", "identifier", "twin", "unstable", "irrelevant"]


@dataclass(frozen=True)
class Verdict:
    fate: Fate
    why: str
    importance: float | None = None


@dataclass(frozen=True)
class Selection:
    """`curve` is the held-out RMSE by number of sensors, and `measure` says what importance is.

    `details` are for the report."""

    verdicts: dict[str, Verdict]
    curve: dict[int, float] = field(default_factory=dict)
    measure: str = "rise in error without it"
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def kept(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict.fate == "kept"]
