"""Fitting the default classifier, which pools a few plain models."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from leadline.audio.extra_trees import fit_extra_trees
from leadline.audio.voting import Classify, Voter, loudness_weights
from leadline.core.log import stretches
from leadline.core.records import Floats, Integers, Mask
from leadline.learning.networks import Design, softmax
from leadline.learning.predictors import KernelSum, Linear, squared_distances
from leadline.learning.splits import assign_folds, evenly
from leadline.learning.standard import Standard

_MOST_SEGMENTS, _MOST_CENTRES, _FAMILIAR = 6000, 1500, 400
_PENALTY = 10  # of the logistic regression, in recordings
_CURVATURE = 0.3  # over half of the most that a softmax has, so that every step lowers the loss
_NEWTON_STEPS = 50
_SHARPNESS = 8.0  # turns the kernel regression's scores, which are about one apart, into shares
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
        fold = assign_folds(self.group, count, seed, self.label)
        for rows in (self.label == label for label in self.single_source_classes()):
            fold[rows] = np.arange(rows.sum()) * count // rows.sum()
        return fold


@dataclass(frozen=True)
class FittedClassifier:
    step: Classify
    importances: dict[str, float]
    details: dict[str, Any] = field(default_factory=dict)


def _logistic(x: Floats, data: Segmented) -> Voter:
    """Newton's method with one fixed Hessian, after Böhning (1992)."""
    design = np.column_stack([x, np.ones(len(x))])
    weighted, truth = design.T * data.weights(), np.eye(data.class_count)[data.label]
    penalty = _PENALTY * len(x) / len(np.unique(data.clip))
    inverse = np.linalg.inv(_CURVATURE * weighted @ design + penalty * np.eye(len(weighted)))
    slopes = np.zeros((len(weighted), data.class_count))
    for _ in range(_NEWTON_STEPS):
        slopes -= inverse @ (weighted @ (softmax(design @ slopes) - truth) + penalty * slopes)
    return Voter(Linear(slopes[:-1], slopes[-1]), 1.0)


def _kernel(x: Floats, data: Segmented) -> Voter:
    rows = evenly(np.arange(len(x)), _MOST_CENTRES)
    stretch = np.full(x.shape[1], np.sqrt(0.5 / x.shape[1]))
    centres = x[rows] * stretch
    truth = np.eye(data.class_count)[data.label[rows]] - 1 / data.class_count
    likeness = np.exp(-squared_distances(centres, centres))
    heights = np.linalg.solve(likeness + np.diag(0.1 / data.weights()[rows]), truth)
    flat = Linear(np.zeros((x.shape[1], data.class_count)), np.zeros(data.class_count))
    return Voter(KernelSum(stretch, centres, heights, flat, gaussian=True), _SHARPNESS)


def _network(x: Floats, data: Segmented, seed: int) -> Voter:
    from leadline.learning.training import Schedule, train_network

    design = Design("dense", (128, data.class_count), activation="relu", output="softmax")
    epochs = int(np.clip(30_000 // len(x), 10, 60))
    schedule = Schedule(epochs, batch_size=32, dropout=0.5, weight_decay=1e-3)
    return Voter(train_network(design, (x, np.eye(data.class_count)[data.label]), schedule, seed))


def fit_default(data: Segmented, seed: int, network: bool) -> FittedClassifier:
    data = data.to_fit(_MOST_SEGMENTS)
    standard = Standard.fit(data.features)
    x = standard(data.features)
    trees, gains = fit_extra_trees(x, data.label, data.weights(), data.class_count, seed)
    members = {
        "logistic regression": _logistic(x, data),
        "kernel ridge regression": _kernel(x, data),
        "extra trees": Voter(trees),
    }
    if network:
        members["a neural network"] = _network(x, data, seed)
    step = classify_step(data.names, standard, list(members.values()), x, data)
    importances = dict(zip(data.names, gains.tolist(), strict=True))
    return FittedClassifier(step, importances, {"members": list(members)})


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
