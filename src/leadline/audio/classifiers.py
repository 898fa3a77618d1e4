"""Fitting the default classifier: a few plain models, and a small network where it wins."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from leadline.audio.voting import Classify, Voter, loudness_weights, pooled
from leadline.core.log import stretches
from leadline.core.records import Floats, Integers, Mask
from leadline.learning.forests import from_scikit_learn
from leadline.learning.networks import Design
from leadline.learning.predictors import KernelSum, Linear, squared_distances
from leadline.learning.splits import deal, evenly
from leadline.learning.standard import Standard

_MOST_SEGMENTS, _MOST_CENTRES, _FAMILIAR = 6000, 1500, 400
_LEAST_VARIANCE = 0.1  # of a standardised feature; directions that training never varied in get it


@dataclass(frozen=True)
class Segmented:
    """A row per segment, those of one `clip` together."""

    names: list[str]
    features: Floats
    power: Floats
    label: Integers
    clip: Integers
    group: Integers
    class_count: int

    def take(self, rows: Mask | Integers) -> Self:
        per_segment = ("features", "power", "label", "clip", "group")
        return replace(self, **{name: getattr(self, name)[rows] for name in per_segment})

    def to_fit(self, most: int) -> Self:
        """About `most` of the louder segments, a long recording giving no more than others."""
        clips = stretches(self.clip)
        loud = np.concatenate([loudness_weights(self.power[rows]) for rows in clips]) > 0.3
        each = max(most // len(clips), 1)
        chosen = [evenly(rows.start + np.flatnonzero(loud[rows]), each) for rows in clips]
        return self.take(np.concatenate(chosen))

    def weights(self) -> Floats:
        """Each class weighs the same, and within it each recording."""
        weights = 1 / np.bincount(self.clip)[self.clip]
        weights /= np.bincount(self.label, weights)[self.label]
        return weights / weights.mean()

    def single_source_classes(self) -> list[int]:
        return [c for c in range(self.class_count) if len(set(self.group[self.label == c])) == 1]

    def folds(self, count: int, seed: int) -> Integers:
        """Groups dealt out class by class. A class with one group is cut into stretches instead."""
        fold = deal(self.group, count, seed, self.label)
        for rows in (self.label == label for label in self.single_source_classes()):
            fold[rows] = np.arange(rows.sum()) * count // rows.sum()
        return fold


@dataclass(frozen=True)
class FittedClassifier:
    step: Classify
    importances: dict[str, float]
    details: dict[str, Any] = field(default_factory=dict)


def _logistic(x: Floats, data: Segmented, seed: int) -> Voter:
    from sklearn.linear_model import LogisticRegression

    alpha = 10 * len(x) / len(np.unique(data.clip))
    fit = LogisticRegression(alpha=alpha, max_iter=300, tol=1e-3).fit(x, data.label, data.weights())
    weights, offset = np.zeros((x.shape[1], data.class_count)), np.full(data.class_count, -30.0)
    known = fit.classes_[-len(fit.coef_) :]
    offset[fit.classes_] = 0
    weights[:, known], offset[known] = fit.coef_.T, fit.intercept_
    return Voter(Linear(weights, offset), 1.0)


def _kernel(x: Floats, data: Segmented, seed: int) -> Voter:
    rows = evenly(np.arange(len(x)), _MOST_CENTRES)
    stretch = np.full(x.shape[1], np.sqrt(0.5 / x.shape[1]))
    centres = x[rows] * stretch
    truth = np.eye(data.class_count)[data.label[rows]] - 1 / data.class_count
    likeness = np.exp(-squared_distances(centres, centres))
    heights = np.linalg.solve(likeness + np.diag(0.1 / data.weights()[rows]), truth)
    flat = Linear(np.zeros((x.shape[1], data.class_count)), np.zeros(data.class_count))
    return Voter(KernelSum(stretch, centres, heights, flat, gaussian=True), 8.0)


def as_member(forest: Any, class_count: int) -> Voter:
    trees = from_scikit_learn(forest)
    shares = np.zeros((len(trees.value), class_count))
    shares[:, forest.classes_] = trees.value
    return Voter(replace(trees, value=shares, offset=np.zeros(class_count)))


def _grow_trees(x: Floats, data: Segmented, seed: int) -> Any:
    from sklearn.ensemble import ExtraTreesClassifier

    forest = ExtraTreesClassifier(120, min_samples_leaf=2, max_depth=24, random_state=seed)
    return forest.fit(x, data.label, data.weights())


def _network(x: Floats, data: Segmented, seed: int) -> Voter:
    from leadline.learning.training import Schedule, train_network

    design = Design("dense", (128, data.class_count), activation="relu", output="softmax")
    epochs = int(np.clip(30_000 // len(x), 10, 60))
    schedule = Schedule(epochs, batch_size=32, dropout=0.5, weight_decay=1e-3)
    return Voter(train_network(design, (x, np.eye(data.class_count)[data.label]), schedule, seed))


_PLAIN: dict[str, Callable[[Floats, Segmented, int], Voter]] = {
    "logistic regression": _logistic,
    "kernel": _kernel,
    "trees": lambda x, data, seed: as_member(_grow_trees(x, data, seed), data.class_count),
}


def fit_default(data: Segmented, seed: int) -> FittedClassifier:
    data = data.to_fit(_MOST_SEGMENTS)
    standard = Standard.fit(data.features)
    x = standard(data.features)
    forest = _grow_trees(x, data, seed)
    members = {name: fit(x, data, seed) for name, fit in _PLAIN.items() if name != "trees"}
    members["trees"] = as_member(forest, data.class_count)
    if _network_wins(x, data, seed):
        members["network"] = _network(x, data, seed)
    step = classify_step(data.names, standard, list(members.values()), x, data)
    importances = dict(zip(data.names, forest.feature_importances_.tolist(), strict=True))
    return FittedClassifier(step, importances, {"members": list(members)})


def _network_wins(x: Floats, data: Segmented, seed: int) -> bool:
    held = data.folds(3, seed) == 0
    seen = data.take(~held)
    if len(x) < 300 or not held.any() or len(np.unique(seen.label)) < 2:
        return False
    shares = [fit(x[~held], seen, seed).shares(x[held]) for fit in (*_PLAIN.values(), _network)]
    without, together = (
        np.log(pooled(some)[np.arange(held.sum()), data.label[held]]).mean()
        for some in (shares[:-1], shares)
    )
    return bool(together > without)


def classify_step(
    names: list[str], standard: Standard, members: list[Voter], x: Floats, data: Segmented
) -> Classify:
    """Its novelty is a plain distance, which the model sets against those of held-out sound."""
    means = np.array([x[data.label == label].sum(axis=0) for label in range(data.class_count)])
    within = x - means[data.label] / np.bincount(data.label)[data.label, None]
    variances, axes = np.linalg.eigh(within.T @ within / len(x))
    whitening = (axes / np.sqrt(np.maximum(variances, 0) + _LEAST_VARIANCE)).astype(np.float32)
    familiar = x[evenly(np.arange(len(x)), _FAMILIAR)] @ whitening
    ranges = np.zeros((2, data.class_count, x.shape[1]), np.float32)
    for label in np.unique(data.label):
        own = x[data.label == label]
        ranges[:, label] = own.min(axis=0), own.max(axis=0)
    return Classify(
        tuple(names), standard, tuple(members), data.class_count, familiar, 1.0, whitening, ranges
    )
