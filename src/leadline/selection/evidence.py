"""What selectors judge sensors by."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.learning.splits import Examples
from leadline.learning.standard import Standard
from leadline.preparation.encoding import sensor_of
from leadline.selection.correlation import pearson
from leadline.selection.verdicts import Selection, Verdict


@dataclass(frozen=True)
class Evidence:
    """`present` has a column per channel of `log`, on the rows to fit; `described` their features.

    `clock` is the time since each run's event where runs were aligned, and NaN elsewhere.
    """

    log: Log
    clock: Floats
    present: Examples
    described: Examples
    features: list[str]
    seed: int = 0
    keep: Collection[str] = field(default_factory=frozenset)
    most: int | None = None
    coefficient: str = "pearson"
    period: int = 60

    @cached_property
    def owners(self) -> np.ndarray:
        return np.array([sensor_of(name) for name in self.log.channels])

    @cached_property
    def sensors(self) -> list[str]:
        return sorted(set(self.owners.tolist()))

    @cached_property
    def standard(self) -> Floats:
        return Standard.fit(self.present.features)(self.present.features)

    @cached_property
    def run_correlations(self) -> Floats:
        """A row per run or block: each channel's correlation with the target there."""
        table = np.column_stack([self.present.features, self.present.target])
        units = (table[self.present.unit == unit] for unit in np.unique(self.present.unit))
        return np.array([pearson(rows)[-1, :-1] for rows in units])

    def by_sensor(self, values: np.ndarray) -> dict[str, float]:
        """A sensor counts for as much as the best of its channels."""
        return {
            name: float(np.nan_to_num(values[self.owners == name]).max()) for name in self.sensors
        }

    def concluded(
        self,
        scores: dict[str, float],
        chosen: Collection[str],
        measure: str,
        dropped: dict[str, Verdict] | None = None,
    ) -> Selection:
        """Verdicts from scores. Of the chosen the best stay, within --keep and --max-sensors."""
        ranked = sorted(
            scores,
            key=lambda name: (name not in self.keep, name not in chosen, -scores[name], name),
        )
        wanted = [name for name in ranked if name in chosen or name in self.keep]
        kept = wanted[: self.most] or ranked[:1]
        verdicts = {
            name: Verdict(
                "kept" if name in kept else "irrelevant", f"its {measure} is {score:.3g}", score
            )
            for name, score in scores.items()
        }
        others = {name: verdict for name, verdict in (dropped or {}).items() if name not in kept}
        return Selection(verdicts | others, measure=measure)
