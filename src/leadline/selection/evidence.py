"""The data and the constraints that every selector works from."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Array, Floats
from leadline.learning.splits import Examples
from leadline.learning.standard import Standard
from leadline.preparation.encoding import sensor_of
from leadline.selection.correlation import pearson
from leadline.selection.scorer import SubsetScorer
from leadline.selection.screening import ranked_features
from leadline.selection.verdicts import Selection, Verdict

JUDGED_PARTS = [
    *("now", "mean 2", "mean 3", "mean 4", "mean 5", "change 1", "change 2"),
    *("lag 1", "lag 3", "spread 2", "rise", "time in run"),
]
SHORTLIST = 24
_SCREENED_PARTS, _SCREENED_ROWS = ["now", "mean 2", "change 1"], 3000


@dataclass(frozen=True)
class Evidence:
    """`present` has a column per channel of `log`, on the rows to fit; `described` their features.

    `clock` is the time since each run's event where runs were aligned, and NaN elsewhere.
    With a `tolerance`, the default selector looks for the fewest or the cheapest sensors.
    It starts from those that are `favoured`.
    """

    log: Log
    clock: Floats
    present: Examples
    described: Examples
    features: tuple[str, ...]
    parts: list[str]
    seed: int = 0
    keep: Collection[str] = field(default_factory=frozenset)
    most: int | None = None
    coefficient: str = "pearson"
    period: int = 60
    tolerance: float | None = None
    favoured: Collection[str] = ()
    prices: Mapping[str, float] = field(default_factory=dict)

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

    @cached_property
    def channels_of(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, name in enumerate(self.owners.tolist()):
            places[name].append(place)
        return places

    @cached_property
    def _feature_owners(self) -> Array:
        return np.array([sensor_of(name) for name in self.features])

    def scorer(self, sensors: list[str]) -> SubsetScorer:
        """A scorer of the first `SHORTLIST` of these sensors, and of those that must be kept."""
        used = np.isin(self._feature_owners, ["", *sensors[:SHORTLIST], *self.keep])
        is_present, owners = (
            np.array(self.parts)[used] == "now",
            self._feature_owners[used].tolist(),
        )
        return SubsetScorer(self.described.columns(used), owners, is_present, self.seed)

    def most_promising(self, count: int) -> list[str]:
        """The best sensors by a quick ranking, where there are too many to score them all."""
        if len(self.sensors) <= SHORTLIST:
            return self.sensors
        used = np.isin(self.parts, _SCREENED_PARTS)
        examples = self.described.thinned(_SCREENED_ROWS).columns(used)
        ranked = self._feature_owners[used][ranked_features(examples, SHORTLIST // 3, self.seed)]
        return list(dict.fromkeys([*sorted(self.keep), *ranked.tolist()]))[: count + len(self.keep)]

    def by_sensor(self, values: np.ndarray) -> dict[str, float]:
        """A sensor counts for as much as the best of its channels."""
        scores = np.nan_to_num(np.asarray(values, float)).tolist()
        return {name: max(scores[i] for i in self.channels_of[name]) for name in self.sensors}

    def selection_from(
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
