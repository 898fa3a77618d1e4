"""A quick model that says how well any set of sensors, with their history, predicts unseen runs."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from leadline.core.records import Floats, Mask
from leadline.learning.forests import grow_lightgbm
from leadline.learning.metrics import standard_error
from leadline.learning.models import BLENDED_TREES
from leadline.learning.predictors import bumps
from leadline.learning.ridge import PENALTIES, centre_rows, relevance, ridge, whitening
from leadline.learning.splits import Examples
from leadline.learning.standard import Standard
from leadline.learning.tuning import held_out_predictions

LEVEL = 0.015  # share of the least mean squared error
QUICK_ROWS, _CENTRES = 4000, 112


class QuickModel:
    """`owners` names the sensor of each feature. Features with no owner are always used."""

    def __init__(self, examples: Examples, owners: list[str], seed: int) -> None:
        examples = examples.thinned(QUICK_ROWS)
        self.scale = float(examples.target.std()) or 1.0
        self.examples = replace(
            examples,
            features=Standard.fit(examples.features)(examples.features),
            target=(examples.target - examples.target.mean()) / self.scale,
            unit=np.unique(examples.unit, return_inverse=True)[1],
        )
        self.owners = np.array(owners)
        self.sizes = np.bincount(self.examples.unit)
        self._stretch = relevance(self.examples)
        self._centres = centre_rows(examples, _CENTRES, seed)
        self._penalties, self._seed = PENALTIES, seed
        self._losses: dict[frozenset[str], Floats] = {}
        self._opinions: dict[frozenset[str], Floats] = {}

    def losses(self, sensors: Iterable[str]) -> Floats:
        """The held-out mean squared error in each unit, as a share of the target's variance."""
        key = frozenset(sensors)
        if key not in self._losses:
            self._losses[key] = self.examples.unit_means(self.errors(key) ** 2)
        return self._losses[key]

    def errors(self, sensors: Iterable[str], trusted: Mask | None = None) -> Floats:
        """The held-out error of each of its own `examples`."""
        used = np.isin(self.owners, ["", *sensors])
        stretch = self._stretch[used]
        points = self.examples.features[:, used] * (0.7 * stretch / np.linalg.norm(stretch))
        centres = points[self._centres]
        design = np.hstack([points, bumps(points, centres) @ whitening(centres)])
        fit = ridge(design, self.examples, self._penalties, trusted)
        # The first set tried settles the penalty, which keeps the later fits quick.
        self._penalties = np.array([fit.penalty])
        return fit.held_out - self.examples.target

    def second_opinions(self, sensors: frozenset[str]) -> Floats:
        """Slower losses: a row by trees, and a row by their mean with the quick model."""
        if sensors not in self._opinions:
            examples = self.examples.columns(np.isin(self.owners, ["", *sensors]))
            settings = BLENDED_TREES.usual() | {"rounds": 50}
            trees = (
                held_out_predictions(BLENDED_TREES, settings, examples, self._seed)
                - examples.target
            )
            both = (trees + self.errors(sensors)) / 2
            self._opinions[sensors] = np.array([examples.unit_means(e**2) for e in (trees, both)])
        return self._opinions[sensors]

    @cached_property
    def gains(self) -> dict[str, float]:
        """How much boosted trees gain from each sensor."""
        features, target = self.examples.features, self.examples.target
        settings = {
            "num_leaves": 8,
            "feature_fraction": 0.3,
            "extra_trees": True,
            "min_data_in_leaf": 5,
        }
        booster = grow_lightgbm(features, target, 120, seed=self._seed, **settings)
        gains = booster.feature_importance("gain")
        return {name: float(gains[self.owners == name].sum()) for name in set(self.owners.tolist())}

    def mean(self, losses: Floats) -> float:
        return float(np.average(losses, weights=self.sizes))

    def standard_error(self, losses: Floats) -> float:
        return standard_error(losses, self.sizes)

    def rmse(self, sensors: Iterable[str]) -> float:
        return self.scale * self.mean(self.losses(sensors)) ** 0.5
