"""`score` for a classifier: whether its stated accuracy holds on new labelled recordings."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leadline.audio.labels import Clip, labelled_clips
from leadline.core.errors import InputError, counted, listed
from leadline.core.names import find
from leadline.core.options import refuse
from leadline.core.settings import CommonSettings, PredictSettings, ScoreSettings, names_of
from leadline.io.account import Account
from leadline.io.formats.audio import each_recording, open_recording
from leadline.io.locations import canonical
from leadline.io.sources import Data, Source
from leadline.jobs.result import Content, Failure
from leadline.jobs.score import CONFIDENCE, ModelCheck
from leadline.models.classifier import AudioClassifier


class AudioScoreResult(ModelCheck):
    """`lines` has each clip of a class that the model knows, and `others` counts the rest."""

    lines: pl.DataFrame
    others: dict[str, int]
    stated: tuple[float, int] | None

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.lines["right"].to_numpy()))

    @property
    def least_accuracy(self) -> float | None:
        """The lowest accuracy that chance could explain. Recordings of one source count as one."""
        from scipy.stats import betabinom

        if self.stated is None:
            return None
        (accuracy, before), now = self.stated, self.lines["group"].n_unique()
        right, wrong = accuracy * before + 0.5, (1 - accuracy) * before + 0.5  # Jeffreys' prior
        return float(betabinom.ppf(1 - CONFIDENCE, now, right, wrong)) / now

    @property
    def holds(self) -> bool | None:
        """Whether the stated accuracy holds. It is None for a model that states none."""
        return None if self.least_accuracy is None else self.accuracy >= self.least_accuracy

    def per_class(self) -> pl.DataFrame:
        by_label = self.lines.group_by("label").agg(recordings=pl.len(), accuracy=pl.mean("right"))
        return by_label.sort("accuracy", "label")

    def warnings(self) -> list[str]:
        others = listed(f"{label} ({count:,})" for label, count in self.others.items())
        return [f"The model does not know these classes, so they are not scored: {others}."] * bool(
            others
        )

    def verdict(self) -> list[str]:
        recordings = counted(self.lines.height, "recording")
        words = f"The model labels {self.accuracy:.0%} of {recordings} correctly."
        if self.stated is None:
            return [
                f"This model file is from before release 0.5, so it states no accuracy. {words}"
            ]
        stated, least = f"{self.stated[0]:.0%}", f"{self.least_accuracy:.0%}"
        allowed = "" if least == stated else f", and chance could explain as little as {least}"
        words += f" Training stated {stated}{allowed}."
        if self.holds:
            return [f"The stated accuracy holds. {words}"]
        return [Failure(f"The stated accuracy does not hold. {words}")]

    def numbers(self) -> dict[str, Any]:
        return {
            "recordings": self.lines.height,
            "accuracy": self.accuracy,
            "stated_accuracy": self.stated and self.stated[0],
            "least_accuracy": self.least_accuracy,
            "holds": self.holds,
            "classes": self.per_class().rows_by_key("label", named=True, unique=True),
        }

    def files(self) -> dict[str, Content]:
        return {"scored.csv": [self.lines]}


def audio_score(model: AudioClassifier, data: Data, settings: ScoreSettings) -> AudioScoreResult:
    for_logs = names_of(ScoreSettings) - names_of(CommonSettings) - {"group"}
    refuse(settings, dict.fromkeys(for_logs, "on audio"))
    clips, _ = labelled_clips(data, settings.group, account := Account())
    account.protect([Source(clip.path) for clip in clips])
    account.inputs += map(canonical, filter(None, [model.location]))
    labels = {clip.label: find(clip.label, model.classes) for clip in clips}
    others = Counter(clip.label for clip in clips if not labels[clip.label])
    if not (clips := [clip for clip in clips if labels[clip.label]]):
        raise InputError(
            f"The labels are {listed(others)}, and the model knows only {listed(model.classes)}."
        )
    names = [clip.name for clip in clips]
    answers = each_recording(partial(_answer, model), clips, names, account, "Listening")
    lines = pl.DataFrame(
        [
            {"file": clip.name, "group": clip.group, "label": labels[clip.label], **answer}
            for clip, answer in zip(clips, answers, strict=True)
            if answer
        ]
    )
    lines = lines.with_columns(right=pl.col("label") == pl.col("answer"))
    return AudioScoreResult(settings, account, lines, dict(others), model.stated)


def _answer(model: AudioClassifier, clip: Clip) -> dict[str, Any]:
    settings = PredictSettings(channel=model.channel or clip.channel)
    segments = model.heard(open_recording(Source(clip.path)), settings, clip.start, clip.end)
    answer = model.overall(segments, settings)
    return {"answer": answer["label"][0], "confidence": float(answer["confidence"][0])}
