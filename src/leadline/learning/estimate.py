"""The steps that end a chain: the estimate, and the interval around it."""

import numpy as np

from leadline.learning.predictors import Predictor
from leadline.log import Log
from leadline.records import Floats, Record
from leadline.step import RowStep

COVERAGE = 0.9
_WIDENING = 4.0  # per training range that an input lies beyond it


class Standard(Record, saved_as="standard"):
    """Features less their `centre`, over their `scale`, and kept from running wild."""

    centre: Floats
    scale: Floats
    low: Floats
    high: Floats

    @classmethod
    def fit(cls, features: Floats, rescale: bool = True) -> "Standard":
        low, high = features.min(axis=0), features.max(axis=0)
        centre, scale = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
        scale = np.where(high > low, scale, np.inf)
        if not rescale:
            centre, scale = np.zeros_like(centre), np.ones_like(scale)
        reach = 2 * (high - low)
        parts = (centre, scale, low - reach, high + reach)
        return cls(*(part.astype(features.dtype) for part in parts))

    def __call__(self, features: Floats) -> Floats:
        standard = np.clip(features, self.low, self.high, order="C")
        standard -= self.centre
        standard /= self.scale
        return standard.astype(np.float32, copy=False)


class Estimate(RowStep, saved_as="estimate"):
    """A weighted sum of `members`. Adds the results `prediction` and `disagreement`.

    Members predict the target less `centre`, over `scale`. The sum is kept within `bounds`.
    """

    features: tuple[str, ...]
    standard: Standard
    members: tuple[Predictor, ...]
    weights: Floats
    centre: float
    scale: float
    bounds: tuple[float, float]

    def transform(self, chunk: Log) -> Log:
        features = self.standard(chunk.matrix(self.features, self.standard.centre.dtype))
        each = np.hstack([member.predict(features) for member in self.members]) * self.scale
        prediction = np.clip(self.centre + (each * self.weights).sum(axis=1), *self.bounds)
        return chunk.with_channels({}).with_results(
            prediction=prediction, disagreement=each.std(axis=1)
        )


class Interval(RowStep, saved_as="interval"):
    """Adds `lower` and `upper`: the prediction, give or take `factor` times the likely error."""

    likely_error: Predictor
    least: float
    factor: float

    def half_width(self, clues: Floats, novelty: Floats) -> Floats:
        likely = np.maximum(self.likely_error.predict(clues)[:, 0], self.least)
        return self.factor * likely * (1 + _WIDENING * np.minimum(novelty, 2))

    def transform(self, chunk: Log) -> Log:
        prediction = chunk.results["prediction"]
        half = self.half_width(clues_to_error(chunk), chunk.results["novelty"])
        return chunk.with_results(lower=prediction - half, upper=prediction + half)


def clues_to_error(log: Log) -> Floats:
    settled = log.results.get("settled", np.ones(len(log)))
    return np.column_stack([log.results["prediction"], log.results["disagreement"], settled])
