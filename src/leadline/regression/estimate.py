"""The steps that end a chain: the estimate, and the interval around it."""

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats, Record
from leadline.core.step import RowStep
from leadline.learning.predictors import Predictor

COVERAGE = 0.9
_WIDENING = 4.0  # per training range that an input lies beyond it


class Standard(Record, saved_as="standard"):
    """Features less their `centre`, over their `scale`, and kept near their training range."""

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
        return cls(*(part.astype(features.dtype) for part in (centre, scale, low, high)))

    def beyond(self, features: Floats) -> Floats:
        """How far each row's farthest feature lies outside its range, as a share of the range."""
        span = np.where(self.high > self.low, self.high - self.low, np.inf)
        excess = np.maximum(features - self.high, self.low - features)
        return (excess / span).max(axis=1, initial=0).astype(float)

    def __call__(self, features: Floats) -> Floats:
        reach = 2 * (self.high - self.low)
        standard = np.clip(features, self.low - reach, self.high + reach, order="C")
        standard -= self.centre
        standard /= self.scale
        return standard.astype(np.float32, copy=False)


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
        beyond, features = self.standard.beyond(features), self.standard(features)
        each = np.hstack([member.predict(features) for member in self.members]) * self.scale
        return chunk.with_channels({}).with_results(
            prediction=np.clip(self.centre + (each * self.weights).sum(axis=1), *self.bounds)
            + chunk.results.get("anchor", 0),
            disagreement=each.std(axis=1),
            novelty=np.maximum(chunk.results.get("novelty", 0), beyond),
        )


class Interval(RowStep, saved_as="interval"):
    """Adds `lower` and `upper`: the prediction, give or take `factor` times the likely error."""

    likely_error: Predictor
    least: float
    factor: float
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def half_width(self, error_features: Floats, novelty: Floats) -> Floats:
        likely = np.maximum(self.likely_error.predict(error_features)[:, 0], self.least)
        return self.factor * likely * (1 + _WIDENING * np.minimum(novelty, 2))

    def transform(self, chunk: Log) -> Log:
        prediction = chunk.results["prediction"]
        half = self.half_width(features_of_error(chunk), chunk.results["novelty"])
        lower, upper = np.clip([prediction - half, prediction + half], *self.bounds)
        return chunk.with_results(lower=lower, upper=upper)


def features_of_error(log: Log) -> Floats:
    settled = log.results.get("settled", np.ones(len(log)))
    return np.column_stack(
        [
            log.results["prediction"] - log.results.get("anchor", 0),
            log.results["disagreement"],
            settled,
        ]
    )
