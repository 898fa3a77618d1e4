"""The estimate and the interval of models from the first two releases."""

from dataclasses import field
from typing import Any

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.core.step import RowStep
from leadline.learning.predictors import Linear, Predictor
from leadline.learning.standard import Standard
from leadline.preparation.envelope import unheard_sensors
from leadline.regression.interval import with_interval

_WIDENING = 4.0  # per training range that an input lies beyond it


class Corrected(Predictor, saved_as="corrected"):
    """A plane, and trees that see its answer and mend what it misses."""

    plane: Linear
    trees: Predictor

    def predict(self, features: Floats) -> Floats:
        first = self.plane.predict(features)
        return first + self.trees.predict(np.hstack([features, first], dtype=np.float32))


class Estimate(RowStep, saved_as="estimate"):
    """A weighted sum of `members`. Adds the results `prediction` and `disagreement`.

    Members predict the target less `centre`, over `scale`. The sum is kept within `bounds`,
    and in a forecast added to the `anchor`.
    """

    features: tuple[str, ...]
    standard: Standard
    members: tuple[Predictor, ...]
    weights: Floats
    centre: float
    scale: float
    bounds: tuple[float, float]

    def transform(self, chunk: Log) -> Log:
        features = chunk.matrix(self.features, self.standard.centre.dtype)
        low, high = self.standard.low, self.standard.high
        excess = np.maximum(features - high, low - features)
        beyond = (excess / np.where(high > low, high - low, np.inf)).max(axis=1, initial=0)
        features = self.standard(features)
        each = np.hstack([member.predict(features) for member in self.members]) * self.scale
        return chunk.with_channels({}).with_results(
            prediction=np.clip(self.centre + (each * self.weights).sum(axis=1), *self.bounds)
            + chunk.results.get("anchor", 0),
            disagreement=each.std(axis=1),
            novelty=np.maximum(chunk.results.get("novelty", 0), beyond.astype(float)),
        )


class TreeInterval(RowStep, saved_as="interval", version=2):
    """Adds `lower` and `upper`: the prediction, give or take `factor` times the likely error."""

    likely_error: Predictor
    least: float
    factor: float
    bounds: tuple[float, float] = (-np.inf, np.inf)
    without: dict[str, float] = field(default_factory=dict)

    @classmethod
    def upgrade(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        return saved

    def half_width(self, error_features: Floats, novelty: Floats) -> Floats:
        likely = np.maximum(self.likely_error.predict(error_features)[:, 0], self.least)
        return self.factor * likely * (1 + _WIDENING * np.minimum(novelty, 2))

    def transform(self, chunk: Log) -> Log:
        half = self.half_width(_features_of_error(chunk), chunk.results["novelty"])
        half += sum(
            self.without.get(name, 0) * rows for name, rows in unheard_sensors(chunk).items()
        )
        return with_interval(chunk, half, self.bounds)


def _features_of_error(log: Log) -> Floats:
    settled = log.results.get("settled", np.ones(len(log)))
    return np.column_stack(
        [
            log.results["prediction"] - log.results.get("anchor", 0),
            log.results["disagreement"],
            settled,
        ]
    )
