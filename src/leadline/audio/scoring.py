"""Holding out recordings or their sources, and scoring what comes back."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from leadline.audio.classifiers import Segmented
from leadline.audio.voting import Classify, overall_novelty, vote
from leadline.core.errors import InputError
from leadline.core.log import Log, stretches
from leadline.core.records import Floats, Integers, Mask
from leadline.learning.metrics import beats
from leadline.learning.splits import Fold

_FOLDS, _EARLIER_PART = 5, 0.7
_Z_95 = 1.96
_FAMILIAR_SHARE, _FEW_RECORDINGS = 0.9, 10


def held_out_folds(
    data: Segmented, places: Floats, classes: tuple[str, ...], seed: int
) -> tuple[list[Fold], list[int]]:
    """Whole groups in turn, and the classes with one group, whose later part is held out instead.

    Segments whose `places` are less than 1 apart share samples.
    """
    single_source = data.single_source_classes()
    shared = ~np.isin(data.label, single_source)
    count = min(_FOLDS, len(np.unique(data.group[shared]))) or 1
    fold = np.full(len(shared), -1)
    fold[shared] = data.take(shared).folds(count, seed) if shared.any() else 0
    never_fitted = np.zeros(len(fold), bool)
    for turn, label in enumerate(single_source):
        own = data.label == label
        cut = np.sort(places[own])[int(_EARLIER_PART * own.sum())]
        earlier = places + 1 <= cut + 1e-6
        if not earlier[own].any():
            raise InputError(
                f"The class {classes[label]!r} has one recording or group, too short to hold out "
                "part of. Add more, or shorten --segment."
            )
        fold[own & (places >= cut)] = turn % count
        never_fitted |= own & ~earlier
    used = np.unique(fold[fold >= 0])
    return [Fold((fold != each) & ~never_fitted, fold == each) for each in used], single_source


def random_segments(labels: Integers, seed: int) -> Mask:
    """The paper's split: 30% of each class's segments, whatever their recording."""
    random, held = np.random.default_rng(seed), np.zeros(len(labels), bool)
    for label in np.unique(labels):
        rows = random.permutation(np.flatnonzero(labels == label))
        held[rows[round(_EARLIER_PART * len(rows)) :]] = True
    return held


@dataclass(frozen=True)
class HeldOut:
    """`shares` and `label` are per segment, and the rest per clip."""

    shares: Floats
    label: Integers
    votes: Floats
    novelty: Floats
    clip: Integers
    clip_label: Integers
    clip_group: Integers

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            *(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls))
        )


def score_fold(step: Classify, data: Segmented, majority: bool) -> HeldOut:
    segments = Log.of(dict(zip(data.names, data.features.T, strict=True)))
    results, clips = step.transform(segments).results, stretches(data.clip)
    shares, first = results["shares"], [rows.start for rows in clips]
    votes = np.array([vote(shares[rows], data.power[rows], majority) for rows in clips])
    novelty = np.array([overall_novelty(results["novelty"][own], data.power[own]) for own in clips])
    of_clips = data.clip[first], data.label[first], data.group[first]
    return HeldOut(shares, data.label, votes, novelty, *of_clips)


def novelty_thresholds(held: HeldOut, class_count: int) -> tuple[float, ...]:
    """For each class, the novelty that most of its held-out recordings stay within.

    With few sources, that of all the classes stands in, and there is room for the next source.
    """
    overall, reaches = np.quantile(held.novelty, _FAMILIAR_SHARE), []
    for own in (held.clip_label == label for label in range(class_count)):
        count = int(own.sum())
        reach = np.quantile(held.novelty[own], _FAMILIAR_SHARE) if count else overall
        reaches.append((count * reach + _FEW_RECORDINGS * overall) / (count + _FEW_RECORDINGS))
    room = 1 + 1 / len(np.unique(_sources(held)))
    return tuple(max(float(room * reach), 1e-6) for reach in reaches)


def accuracy_interval(held: HeldOut) -> tuple[float, float]:
    """Wilson's 95% interval. Recordings of one source count as fewer, as far as they err alike."""
    is_right, source = held.votes.argmax(axis=1) == held.clip_label, _sources(held)
    share, count = float(is_right.mean()), float(len(np.unique(source)))
    if variance := np.sum(np.bincount(source, is_right - share) ** 2) / len(source) ** 2:
        count = float(np.clip(share * (1 - share) / variance, count, len(source)))
    pull = _Z_95**2 / count
    middle, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = np.clip(np.array([middle - reach, middle + reach]) / (1 + pull), 0, 1).tolist()
    return min(low, share), max(high, share)


def _sources(held: HeldOut) -> Integers:
    pairs = np.column_stack([held.clip_group, held.clip_label])
    return np.unique(pairs, axis=0, return_inverse=True)[1]


def class_scores(truth: Integers, answers: Integers, classes: tuple[str, ...]) -> dict[str, Any]:
    """`confusion` has a row per true class. The overall F1 is weighted by class size."""
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, (truth, answers), 1)
    right, support, given = np.diag(confusion), confusion.sum(axis=1), confusion.sum(axis=0)
    precision, recall, f1 = (
        right / np.maximum(n, 0.5) for n in (given, support, (given + support) / 2)
    )
    return {
        "accuracy": float(np.mean(truth == answers)),
        "f1": float(np.average(f1, weights=support)),
        "classes": {
            name: {"precision": precision[i], "recall": recall[i], "f1": f1[i], "count": support[i]}
            for i, name in enumerate(classes)
        },
        "confusion": confusion,
    }


def is_skilful(held: HeldOut) -> bool:
    """Whether the answers beat the commonest class by more than luck, each source counting once."""
    return _beats_luck(held, held.votes.argmax(axis=1) == held.clip_label)


def too_few_sources(held: HeldOut) -> bool:
    """Whether even a perfect score could be luck."""
    return not _beats_luck(held, np.ones(len(held.clip), bool))


def _beats_luck(held: HeldOut, is_right: Mask) -> bool:
    source = _sources(held)
    commonest = np.bincount(held.clip_label, 1 / np.bincount(source)[source]).argmax()
    return beats(1.0 - is_right, 1.0 * (held.clip_label != commonest), source)
