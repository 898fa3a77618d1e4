"""`audio train`: a classifier of recordings, scored on sources that it never heard."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leadline.audio.classifiers import FittedClassifier, Segmented, fit_default
from leadline.audio.dataset import Dataset, end_of, read_dataset
from leadline.audio.robustness import excerpts_of, robustness
from leadline.audio.scoring import (
    HeldOut,
    accuracy_interval,
    class_scores,
    held_out_folds,
    is_skilful,
    novelty_thresholds,
    random_segments,
    score_fold,
    too_few_sources,
)
from leadline.audio.voting import fit_inverse_temperature, tempered
from leadline.core.errors import InputError, counted, listed
from leadline.core.execution import parallel_map
from leadline.core.options import refuse, unused
from leadline.core.records import Floats, Integers, Mask
from leadline.core.settings import AudioTrainSettings
from leadline.core.step import Chain
from leadline.io.account import Account
from leadline.io.sources import Data
from leadline.jobs.result import Content, Failure, Result
from leadline.learning.splits import evenly
from leadline.learning.tuning import Budget
from leadline.models.classifier import AudioClassifier

_DISTORTED_CLIPS, _PAPERS_DISTORTED_CLIPS = 40, 10
_TRIALS = 6  # of which the last three are the Bayesian search's

Fitter = Callable[[Segmented], FittedClassifier]


class AudioTrainResult(Result):
    """A classifier of recordings, and its scores on held-out recordings.

    `comparisons` has the scores of other classifiers or splits on held-out segments, by name.
    `held_out` has the prediction for each recording. `spectra` has each class's typical
    decidecade levels.
    """

    model: AudioClassifier
    fit: FittedClassifier
    validation: dict[str, Any]
    robustness: dict[str, float]
    comparisons: dict[str, dict[str, Any]]
    cautions: list[str]
    too_few_sources: bool
    held_out: pl.DataFrame
    spectra: dict[str, Floats]

    @property
    def accuracy(self) -> float:
        """The share of held-out recordings that were labelled correctly."""
        return self.validation["recording_accuracy"]

    def warnings(self) -> list[str]:
        return self.cautions

    def verdict(self) -> list[str]:
        scores, (low, high) = self.validation, self.validation["accuracy_interval"]
        words = (
            f"The model labels {scores['recording_accuracy']:.0%} of "
            f"{counted(scores['recordings'], 'recording')} correctly (95% confidence interval "
            f"{low:.0%} to {high:.0%}). It was tested with {scores['held_out']}. "
            f"Always predicting the most common class scores {scores['baseline_accuracy']:.0%}."
        )
        if scores["learned"]:
            return [words]
        if self.too_few_sources:
            return [
                Failure("There are too few recordings or groups to tell skill from luck."),
                words,
            ]
        return [
            Failure("Nothing was learned: chance could explain the score. Do not rely on it."),
            words,
        ]

    def files(self) -> dict[str, Content]:
        return {"held_out.csv": [self.held_out]}

    def numbers(self) -> dict[str, Any]:
        return {
            "classes": self.model.classes,
            "sample_rate": self.model.segments.rate,
            "segment_seconds": self.model.segments.length / self.model.segments.rate,
            "validation": self.validation,
            "robustness": self.robustness,
            "comparisons": self.comparisons,
            "model": self.fit.details,
            "importances": self.fit.importances,
        }


def audio_train(data: Data, settings: AudioTrainSettings) -> AudioTrainResult:
    refuse(settings, unused(settings))
    account, paper, seed = Account(), settings.recipe is not None, settings.seed
    dataset = read_dataset(data, settings, account)
    segmented, classes = dataset.segmented, dataset.classes
    budget = Budget.parse(settings.budget, _TRIALS)

    folds, single_source = held_out_folds(segmented, dataset.places(), classes, seed)
    at_random = random_segments(segmented.label, seed)
    sides = [np.ones_like(at_random), ~at_random, *(fold.train for fold in folds)]
    work = partial(_fit_on, _fitter(settings, budget), segmented)
    fit, random_fit, *fold_fits = parallel_map(work, sides, "Fitting")

    held, excerpts = [], []
    for fold, fold_fit in zip(folds, fold_fits, strict=True):
        held.append(score_fold(fold_fit.step, segmented.take(fold.test), paper))
        excerpts += excerpts_of(dataset, fold_fit, fold.test, settings.channel)
    whole = HeldOut.joined(held)
    model = AudioClassifier(
        step=Chain((*dataset.front.steps, fit.step)),
        classes=classes,
        majority=paper,
        sharpness=fit_inverse_temperature(whole.votes, whole.clip_label),
        segment_sharpness=fit_inverse_temperature(whole.shares, whole.label),
        channel=settings.channel,
        lowest_rate=min(
            dataset.segments.rate, *(dataset.recordings[c.path].rate for c in dataset.clips)
        ),
        reaches=novelty_thresholds(whole, len(classes)),
        stated=(
            float(np.mean(whole.votes.argmax(axis=1) == whole.clip_label)),
            len(np.unique(whole.clip_group)),
        ),
    )

    flattered = score_fold(random_fit.step, segmented.take(at_random), paper)
    name = "random segments held out, as in the paper (flattering)"
    comparisons = {name: class_scores(flattered.label, flattered.shares.argmax(axis=1), classes)}
    if paper:
        seen, unseen = segmented.take(folds[0].train), segmented.take(folds[0].test)
        comparisons |= _competitors(seen, unseen, held[0], classes, budget, seed)
    distorted = _PAPERS_DISTORTED_CLIPS if paper else _DISTORTED_CLIPS
    return AudioTrainResult(
        settings=settings,
        account=account,
        model=model,
        fit=fit,
        validation=_validation(whole, classes, dataset.group_column, len(single_source)),
        robustness=robustness(excerpts, dataset.segments, paper, distorted, seed),
        comparisons=comparisons,
        cautions=_cautions(dataset, [classes[label] for label in single_source]),
        too_few_sources=too_few_sources(whole),
        held_out=_held_out_lines(dataset, whole, model),
        spectra=dataset.typical_spectra(),
    )


def _held_out_lines(dataset: Dataset, held: HeldOut, model: AudioClassifier) -> pl.DataFrame:
    clips = [dataset.clips[number] for number in held.clip]
    return pl.DataFrame(
        {
            "file": [clip.path for clip in clips],
            "start": [float(clip.start) for clip in clips],
            "end": [end_of(clip, dataset.recordings[clip.path]) for clip in clips],
            "label": [clip.label for clip in clips],
            "answer": [model.classes[number] for number in held.votes.argmax(axis=1)],
            "confidence": tempered(held.votes, model.sharpness).max(axis=1).round(4),
        }
    )[np.argsort(held.clip)]


def _fitter(settings: AudioTrainSettings, budget: Budget) -> Fitter:
    if not settings.recipe:
        return partial(fit_default, seed=settings.seed, network=settings.network)
    from leadline.audio.paper.classifiers import fit_paper

    count = settings.features or None
    return partial(fit_paper, seed=settings.seed, count=count, budget=budget.shared_by(6))


def _fit_on(fitter: Fitter, segmented: Segmented, rows: Mask) -> FittedClassifier:
    if len(np.unique(segmented.label[rows])) < 2:
        raise InputError(
            "With some recordings held out, one class is left. Add recordings, or shorten "
            "--segment."
        )
    return fitter(segmented.take(rows))


def _competitors(
    seen: Segmented,
    unseen: Segmented,
    top: HeldOut,
    classes: tuple[str, ...],
    budget: Budget,
    seed: int,
) -> dict[str, dict[str, Any]]:
    from leadline.audio.paper.classifiers import CLASSIFIERS, comparison_predictions

    rows = evenly(np.arange(len(unseen.label)), 5000)
    scored, share = unseen.take(rows), budget.shared_by(6)
    work = partial(comparison_predictions, seen=seen, unseen=scored, budget=share, seed=seed)
    answers: dict[str, Integers] = {"random forest, top features": top.shares[rows].argmax(axis=1)}
    for name, answer in zip(CLASSIFIERS, parallel_map(work, CLASSIFIERS, "Comparing"), strict=True):
        answers[f"{name}, all features"] = answer
    return {
        name: class_scores(unseen.label[rows], answer, classes) for name, answer in answers.items()
    }


def _validation(
    held: HeldOut, classes: tuple[str, ...], group_column: str | None, single_source: int
) -> dict[str, Any]:
    recordings = class_scores(held.clip_label, held.votes.argmax(axis=1), classes)
    segments = class_scores(held.label, held.shares.argmax(axis=1), classes)
    how = (
        f"each {group_column} held out as a whole" if group_column else "whole recordings held out"
    )
    if single_source == len(classes):
        how = "the later part of each class held out"
    return {
        "held_out": how,
        "recordings": len(held.clip),
        "recording_accuracy": recordings["accuracy"],
        "accuracy_interval": accuracy_interval(held),
        "segment_accuracy": segments["accuracy"],
        "baseline_accuracy": float(np.bincount(held.clip_label).max() / len(held.clip)),
        "learned": is_skilful(held),
        "per_recording": recordings,
        "per_segment": segments,
    }


def _cautions(dataset: Dataset, single_source: list[str]) -> list[str]:
    found = []
    if single_source:
        found.append(
            f"All sound labelled {listed(map(repr, single_source))} comes from one file or group, "
            "so only its later part could be held out. The score shows whether the model "
            "recognises that source again. It says nothing about other sources of the same class."
        )
    if not dataset.group_column:
        found.append(
            "No column says which ship each recording is of, so the score may come from "
            "recognising ships rather than classes. If a class has several ships, add a column "
            "of ships to labels.csv and name it with --group."
        )
    return found + dataset.recorder_cautions()
