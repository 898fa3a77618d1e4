"""Holding out recordings or their sources, and scoring what comes back."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from leadline.audio.classifiers import Segmented
from leadline.audio.voting import Classify, vote
from leadline.errors import InputError
from leadline.learning.splits import Fold
from leadline.log import Log, stretches
from leadline.records import Floats, Integers

_FOLDS, _EARLIER_PART, _OVERLAPPING = 5, 0.7, 2


def held_out_folds(data: Segmented, seed: int) -> tuple[list[Fold], list[int]]:
    """Whole groups in turn; and the classes with one group, whose later part is held out
    instead.
    """
    lonely = [
        c for c in range(data.class_count) if len(np.unique(data.group[data.label == c])) == 1
    ]
    shared = ~np.isin(data.label, lonely)
    count = min(_FOLDS, len(np.unique(data.group[shared]))) or 1
    fold = np.full(len(shared), -1)
    fold[shared] = data.take(shared).folds(count, seed) if shared.any() else 0
    never_fitted = np.zeros(len(fold), bool)
    for turn, label in enumerate(lonely):
        rows = np.flatnonzero(data.label == label)
        cut = int(_EARLIER_PART * len(rows))
        if cut <= _OVERLAPPING:
            raise InputError(
                "A class has one recording, too short to hold out part of. Add more, or shorten "
                "--segment."
            )
        fold[rows[cut:]], never_fitted[rows[cut - _OVERLAPPING :]] = turn % count, True
    return [
        Fold((fold != each) & ~never_fitted, fold == each)
        for each in range(count)
        if (fold == each).any()
    ], lonely


@dataclass(frozen=True)
class HeldOut:
    """`shares` and `label` are per segment, and the rest per clip."""

    shares: Floats
    label: Integers
    votes: Floats
    clip: Integers
    clip_label: Integers
    clip_group: Integers

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls))
        )


def score_fold(step: Classify, data: Segmented, majority: bool) -> HeldOut:
    shares = step.transform(Log.of(dict(zip(data.names, data.features.T, strict=True)))).results[
        "shares"
    ]
    clips = stretches(data.clip)
    votes = np.array([vote(shares[rows], data.power[rows], majority) for rows in clips])
    first = [rows.start for rows in clips]
    return HeldOut(
        shares, data.label, votes, data.clip[first], data.label[first], data.group[first]
    )


def class_scores(truth: Integers, answers: Integers, classes: tuple[str, ...]) -> dict[str, Any]:
    """`confusion` has a row per true class. The overall F1 is weighted by class size."""
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    numbers = range(len(classes))
    precision, recall, f1, support = precision_recall_fscore_support(
        truth, answers, labels=numbers, zero_division=0
    )
    return {
        "accuracy": float(np.mean(truth == answers)),
        "f1": float(np.average(f1, weights=support)),
        "classes": {
            name: {"precision": precision[i], "recall": recall[i], "f1": f1[i], "count": support[i]}
            for i, name in enumerate(classes)
        },
        "confusion": confusion_matrix(truth, answers, labels=numbers),
    }


def is_skilful(held: HeldOut) -> bool:
    """Whether the answers beat the commonest class by more than luck, each source counting once."""
    from scipy.special import betainc

    _, source = np.unique(
        np.column_stack([held.clip_group, held.clip_label]), axis=0, return_inverse=True
    )
    weights = 1 / np.bincount(source)[source]
    right, count = weights @ (held.votes.argmax(axis=1) == held.clip_label), weights.sum()
    chance = np.bincount(held.clip_label, weights).max() / count
    return bool(right > 0 and betainc(right, count - right + 1, chance) < 0.02)
