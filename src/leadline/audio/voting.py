"""From segments to classes, and from a recording's segments to one answer."""

from typing import Any

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats, Record
from leadline.core.step import RowStep
from leadline.learning.networks import softmax
from leadline.learning.predictors import Predictor, nearest
from leadline.learning.standard import Standard

SILENT = 1e-14  # mean square; the least step of 24 bits is about this
_FEW_OUTSIDE = 5  # features that a new recording of a known class may have outside its ranges
_RENAMED_IN_VERSION_3 = {
    "blade line": "strongest envelope line",
    "blade rate": "strongest envelope line's frequency",
    "shaft lines": "envelope harmonics",
    "shaft rate": "envelope harmonics' spacing",
    "blades": "strongest envelope harmonic",
}


class Voter(Record, saved_as="class-member"):
    """A predictor of class shares; or, with a `sharpness`, of scores for a softmax."""

    predictor: Predictor
    sharpness: float = 0.0

    def shares(self, features: Floats) -> Floats:
        outputs = self.predictor.predict(features)
        return softmax(self.sharpness * outputs) if self.sharpness else outputs


def pooled(shares: list[Floats]) -> Floats:
    """The members' geometric mean, in which none can veto a class alone."""
    return softmax(np.mean(np.log(np.array(shares) + 0.005), axis=0))


class Classify(RowStep, saved_as="classify", version=3):
    """Adds the results `shares`, a row of class shares per segment, and `novelty`.

    That is the distance to the nearest of `familiar`, over the `reach`. With a `whitening`, it is
    Mahalanobis's distance, in which a difference counts by how unusual it is within a class.
    `ranges` has each class's lowest and highest features. The novelty grows with the number of
    features outside them, since a class of varied sounds lies close to nearly any other.
    """

    features: tuple[str, ...]
    standard: Standard
    members: tuple[Voter, ...]
    class_count: int
    familiar: Floats
    reach: float
    whitening: Floats | None = None
    ranges: Floats | None = None

    @classmethod
    def upgrade(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        renamed = tuple(_RENAMED_IN_VERSION_3.get(name, name) for name in saved["features"])
        return saved | {"features": renamed}

    def transform(self, chunk: Log) -> Log:
        shares: Floats = np.empty((0, self.class_count))
        novelty: Floats = np.empty(0)
        if len(chunk):
            features = self.standard(chunk.matrix(self.features, np.float32))
            shares = pooled([member.shares(features) for member in self.members])
            novelty = self._distance(features) / self.reach
            if self.ranges is not None:
                lowest, highest = self.ranges[:, shares.argmax(axis=1)]
                outside = np.sum((features < lowest) | (features > highest), axis=1)
                novelty *= np.sqrt(1 + outside / _FEW_OUTSIDE)
        return chunk.with_channels({}).with_results(shares=shares, novelty=novelty)

    def _distance(self, features: Floats) -> Floats:
        features = features if self.whitening is None else features @ self.whitening
        closest = self.familiar[nearest(features, self.familiar, 1)[:, 0]]
        return np.linalg.norm(features - closest, axis=1)


def loudness_weights(power: Floats) -> Floats:
    """Full weight within 10 dB of a recording's loud segments, and none for silence."""
    if not (power > SILENT).any():
        return np.zeros(len(power))
    loud = np.quantile(power[power > SILENT], 0.9)
    return np.minimum(np.sqrt(10 * power / loud), 1) * (power > SILENT)


def overall_novelty(novelty: Floats, power: Floats) -> float:
    """A recording's, from its segments'. Silence is unlike anything."""
    weights = loudness_weights(power)
    return float(np.average(novelty, weights=weights)) if weights.any() else np.inf


def vote(shares: Floats, power: Floats, majority: bool) -> Floats:
    """A recording's class shares: by a count of segments, or by their confidence and loudness."""
    weights = (power > SILENT) * 1.0 if majority else loudness_weights(power) * shares.max(axis=1)
    if not weights.any():
        return np.full(shares.shape[1], 1 / shares.shape[1])
    if majority:
        votes = weights @ np.eye(shares.shape[1])[shares.argmax(axis=1)]
        tie_break = 1e-3 * shares.mean(axis=0)
        return (votes + tie_break) / (weights.sum() + 1e-3)
    return softmax((weights @ np.log(shares) / weights.sum())[None])[0]


def tempered(shares: Floats, sharpness: float) -> Floats:
    return softmax(sharpness * np.log(shares + 1e-4))


def fit_inverse_temperature(shares: Floats, labels: np.ndarray) -> float:
    """The power that makes held-out shares as sure as they are right. A few rights prove little."""
    smoothing = 1 / (len(labels) + 2)
    truth = np.eye(shares.shape[1])[labels] * (1 - smoothing) + smoothing / shares.shape[1]
    choices = np.geomspace(0.02, 20, 60)
    return float(min(choices, key=lambda s: -np.sum(truth * np.log(tempered(shares, s) + 1e-300))))
