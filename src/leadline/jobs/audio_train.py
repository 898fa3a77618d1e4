"""`audio train`: a classifier of recordings, with an accuracy that holds for sources never
heard.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from leadline.audio.classifiers import FittedClassifier, Segmented, fit_default
from leadline.audio.denoising import DenoiseBlocks
from leadline.audio.distortions import DISTORTIONS
from leadline.audio.scoring import HeldOut, class_scores, held_out_folds, is_skilful, score_fold
from leadline.audio.segments import Segments
from leadline.audio.voting import SILENT, fit_sharpness, vote
from leadline.chain.listener import Listener, described
from leadline.durations import parse_duration
from leadline.errors import InputError, counted, listed
from leadline.execution import parallel_map
from leadline.io.audio import Recording, each_recording, mono_at, open_recording
from leadline.io.labels import Clip, labelled_clips
from leadline.io.reading import Account
from leadline.io.sources import Data, Source
from leadline.jobs.findings import Findings
from leadline.learning.splits import evenly
from leadline.learning.tuning import Budget
from leadline.log import Log
from leadline.settings import AudioTrainSettings
from leadline.step import Chain

_SEGMENT_SECONDS, _PAPERS_SEGMENT, _HIGHEST_RATE = 3.0, 1000, 96_000
_MOST_SEGMENTS, _DISTORTED_CLIPS, _DISTORTED_SECONDS = 400_000, 40, 10.0

Fitter = Callable[[Segmented], FittedClassifier]


@dataclass(frozen=True)
class AudioTrained(Findings):
    """`comparisons` are scores on held-out segments by other classifiers or splits, by name."""

    model: Listener
    fit: FittedClassifier
    validation: dict[str, Any]
    robustness: dict[str, float]
    comparisons: dict[str, dict[str, Any]]
    cautions: list[str]

    def warnings(self) -> list[str]:
        return self.cautions

    def verdict(self) -> list[str]:
        scores = self.validation
        words = (
            f"{scores['recording_accuracy']:.0%} of {counted(scores['recordings'], 'recording')} "
            "right, with "
            f"{scores['held_out']}, against {scores['baseline_accuracy']:.0%} for always "
            "answering the commonest class."
        )
        if scores["learned"]:
            return [
                f"The model labels {words} Of single segments it labels "
                f"{scores['segment_accuracy']:.0%} right."
            ]
        return [
            f"Nothing was learned that chance could not explain: the model labels {words} Do not "
            "rely on it."
        ]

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

    def fitted(self) -> Listener:
        return self.model


def audio_train(data: Data, settings: AudioTrainSettings) -> AudioTrained:
    account, paper = Account(), settings.recipe is not None
    clips, group_column = labelled_clips(data, settings.group, account)
    paths = list(dict.fromkeys(clip.path for clip in clips))
    opened = each_recording(
        open_recording, [Source(path) for path in paths], paths, account, "Opening"
    )
    recordings = {
        path: recording for path, recording in zip(paths, opened, strict=True) if recording
    }
    clips = [clip for clip in clips if clip.path in recordings]
    _classes_of(clips)
    front = _front(clips, recordings, settings)
    work = partial(_describe_clip, front, settings.channel, max(_MOST_SEGMENTS // len(clips), 20))
    account.paths.clear()
    logs = each_recording(
        work,
        [(c, recordings[c.path]) for c in clips],
        [c.path for c in clips],
        account,
        "Listening",
    )
    clips = [clip for clip, log in zip(clips, logs, strict=True) if log]
    classes = _classes_of(clips)
    segmented = _segmented(clips, [log for log in logs if log], classes)

    budget = Budget.parse(settings.budget, 3)
    fitter: Fitter = partial(fit_default, seed=settings.seed)
    if paper:
        from leadline.audio.paper_classifiers import fit_paper

        fitter = partial(
            fit_paper,
            seed=settings.seed,
            count=settings.features or None,
            budget=budget.shared_by(6),
        )
    folds, lonely = held_out_folds(segmented, settings.seed)
    random_split = np.random.default_rng(settings.seed).random(len(segmented.label)) < 0.3
    sides = [np.ones(len(random_split), bool), ~random_split, *(fold.train for fold in folds)]
    fit, by_chance, *fold_fits = parallel_map(partial(_fit_on, fitter, segmented), sides, "Fitting")
    held = [
        score_fold(f.step, segmented.take(fold.test), paper)
        for f, fold in zip(fold_fits, folds, strict=True)
    ]
    whole = HeldOut.joined(held)
    model = Listener(
        step=Chain((*front.steps, fit.step)),
        classes=classes,
        majority=paper,
        sharpness=fit_sharpness(whole.votes, whole.clip_label),
        segment_sharpness=fit_sharpness(whole.shares, whole.label),
        channel=settings.channel,
    )
    at_random = score_fold(by_chance.step, segmented.take(random_split), paper)
    name = "random segments held out, as in the paper (flattering)"
    comparisons = {name: class_scores(at_random.label, at_random.shares.argmax(axis=1), classes)}
    if paper:
        comparisons |= _rivals(
            segmented.take(folds[0].train),
            segmented.take(folds[0].test),
            held[0],
            classes,
            budget,
            settings.seed,
        )
    trials = [
        (
            Chain((*front.steps, fold_fit.step)),
            clips[clip],
            recordings[clips[clip].path],
            label,
            start,
        )
        for fold_fit, own in zip(fold_fits, held, strict=True)
        for clip, label in zip(own.clip, own.clip_label, strict=True)
        for start in [0.7 if label in lonely else 0.0]
    ]
    chosen = [
        trials[i] for i in evenly(np.arange(len(trials)), _DISTORTED_CLIPS // (4 if paper else 1))
    ]
    right = parallel_map(partial(_right_when_distorted, model, settings.seed), chosen, "Distorting")
    return AudioTrained(
        settings=settings,
        account=account,
        model=model,
        fit=fit,
        validation=_validation(whole, classes, group_column, len(lonely)),
        robustness=dict(zip(DISTORTIONS, np.mean(right, axis=0).tolist(), strict=True)),
        comparisons=comparisons,
        cautions=_cautions(clips, recordings, group_column, [classes[label] for label in lonely]),
    )


def _classes_of(clips: list[Clip]) -> tuple[str, ...]:
    classes = tuple(sorted({clip.label for clip in clips}))
    if len(classes) < 2:
        raise InputError(
            f"Every usable recording is of the class {classes[0]!r}, as {clips[0].path} is. Two "
            "are needed."
        )
    return classes


def _seconds(clip: Clip, recording: Recording) -> float:
    return min(recording.seconds if clip.end is None else clip.end, recording.seconds) - clip.start


def _front(
    clips: list[Clip], recordings: dict[str, Recording], settings: AudioTrainSettings
) -> Chain:
    """The steps before the classifier, at a rate that most recordings of every class reach."""
    rates = [
        [recordings[c.path].rate for c in clips if c.label == label]
        for label in {c.label for c in clips}
    ]
    rate = settings.rate or min(
        _HIGHEST_RATE, *(int(np.quantile(own, 0.4, method="higher")) for own in rates)
    )
    shortest = np.quantile(
        [_seconds(clip, recordings[clip.path]) for clip in clips], 0.1, method="lower"
    )
    length = (
        _PAPERS_SEGMENT
        if settings.recipe
        else round(rate * np.clip(0.95 * shortest, 0.2, _SEGMENT_SECONDS))
    )
    if settings.segment:
        samples = settings.segment.strip().isdecimal()
        length = (
            int(settings.segment)
            if samples
            else round(rate * parse_duration(settings.segment, "--segment"))
        )
    if not 256 <= length <= 600 * rate:
        raise InputError(
            f"A segment must be from 256 samples to ten minutes, not {length:,} samples. Set "
            "--segment."
        )
    if settings.recipe:
        return Chain((DenoiseBlocks("emd-wavelet"), Segments("paper", rate, length, length)))
    return Chain((Segments("sonar", rate, length, length // 3),))


def _describe_clip(
    front: Chain, channel: int | None, most: int, item: tuple[Clip, Recording]
) -> Log:
    clip, recording = item
    rate = front.steps[-1].rate  # type: ignore[attr-defined]
    log = described(
        front, mono_at(recording.blocks(clip.start, clip.end), recording.rate, rate, channel)
    )
    heard = np.flatnonzero(log.results["power"] > SILENT)
    if not len(heard):
        raise InputError("it is silent.")
    return log.take(evenly(heard, most))


def _segmented(clips: list[Clip], logs: list[Log], classes: tuple[str, ...]) -> Segmented:
    clip = np.repeat(np.arange(len(clips)), [len(log) for log in logs])
    # The clips of one file stay together, whatever groups they were given.
    group_of_path = {each.path: each.group for each in clips}
    groups = np.unique([group_of_path[each.path] for each in clips], return_inverse=True)[1]
    return Segmented(
        names=list(logs[0].channels),
        features=np.vstack([log.matrix(dtype=np.float32) for log in logs]),
        power=np.concatenate([log.results["power"] for log in logs]),
        label=np.array([classes.index(each.label) for each in clips])[clip],
        clip=clip,
        group=groups[clip],
        class_count=len(classes),
    )


def _fit_on(fitter: Fitter, segmented: Segmented, rows: np.ndarray) -> FittedClassifier:
    if len(np.unique(segmented.label[rows])) < 2:
        raise InputError(
            "With some recordings held out, one class is left. Add recordings, or shorten "
            "--segment."
        )
    return fitter(segmented.take(rows))


def _rivals(
    seen: Segmented,
    unseen: Segmented,
    top: HeldOut,
    classes: tuple[str, ...],
    budget: Budget,
    seed: int,
) -> dict[str, dict[str, Any]]:
    from leadline.audio.paper_classifiers import CLASSIFIERS, rival_predictions

    rows = evenly(np.arange(len(unseen.label)), 5000)
    work = partial(
        rival_predictions,
        seen=seen,
        unseen=unseen.take(rows),
        budget=budget.shared_by(6),
        seed=seed,
    )
    answers = {"random forest, top features": top.shares[rows].argmax(axis=1)}
    answers |= zip(
        (f"{name}, all features" for name in CLASSIFIERS),
        parallel_map(work, CLASSIFIERS, "Comparing"),
        strict=True,
    )
    return {
        name: class_scores(unseen.label[rows], answer, classes) for name, answer in answers.items()
    }


def _right_when_distorted(
    model: Listener, seed: int, trial: tuple[Chain, Clip, Recording, int, float]
) -> list[bool]:
    chain, clip, recording, label, share = trial
    segments, random = model.segments, np.random.default_rng(seed)
    length, least = _seconds(clip, recording), 1.05 * segments.length / segments.rate
    start = clip.start + max(min(share * length, length - least), 0)
    blocks = recording.blocks(
        start, min(start + max(_DISTORTED_SECONDS, least), clip.start + length)
    )
    samples = np.concatenate(list(mono_at(blocks, recording.rate, segments.rate, model.channel)))
    results = (
        described(chain, [distort(samples, segments.rate, random)]).results
        for distort in DISTORTIONS.values()
    )
    return [vote(own["shares"], own["power"], model.majority).argmax() == label for own in results]


def _validation(
    held: HeldOut, classes: tuple[str, ...], group_column: str | None, lonely: int
) -> dict[str, Any]:
    recordings = class_scores(held.clip_label, held.votes.argmax(axis=1), classes)
    segments = class_scores(held.label, held.shares.argmax(axis=1), classes)
    how = f"each {group_column} held out whole" if group_column else "whole recordings held out"
    return {
        "held_out": "the later part of each held out" if lonely == len(classes) else how,
        "recordings": len(held.clip),
        "recording_accuracy": recordings["accuracy"],
        "segment_accuracy": segments["accuracy"],
        "baseline_accuracy": float(np.bincount(held.clip_label).max() / len(held.clip)),
        "learned": is_skilful(held),
        "per_recording": recordings,
        "per_segment": segments,
    }


def _cautions(
    clips: list[Clip], recordings: dict[str, Recording], group_column: str | None, lonely: list[str]
) -> list[str]:
    found = []
    if lonely:
        found.append(
            f"There is just one recording or group of {listed(lonely)}, so its later part was "
            "held out. That shows "
            "that the model knows it again, and not that it would know another of its class."
        )
    if not group_column:
        found.append(
            "No column names the source, so the figure may come from recognising ships rather "
            "than classes. "
            "If a class has several ships, name each recording's in labels.csv and use --group."
        )
    for what, trait in (
        ("sample rate", lambda r: r.rate),
        ("number of channels", lambda r: r.channels),
        ("encoding", lambda r: r.format + r.subtype),
    ):
        pairs = Counter((trait(recordings[clip.path]), clip.label) for clip in clips)
        traits, labels = (Counter(pair[i] for pair in pairs.elements()) for i in (0, 1))
        told = [
            label
            for (own, label), count in pairs.items()
            if count >= 0.9 * max(traits[own], labels[label])
        ]
        if told:
            found.append(
                f"The class {listed(told)} has a {what} of its own, so class and recorder "
                "coincide. "
                "The model may be recognising the recorder."
            )
    return found
