"""How held-out recordings are labelled once they are distorted."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leadline.audio.classifiers import FittedClassifier
from leadline.audio.distortions import DISTORTIONS
from leadline.audio.voting import vote
from leadline.chain.listener import Listener, described
from leadline.execution import parallel_map
from leadline.io.audio import Recording, mono_at
from leadline.jobs.audio_material import Material, end_of
from leadline.learning.splits import evenly
from leadline.records import Mask
from leadline.step import Chain

_SECONDS = 10.0


@dataclass(frozen=True)
class Trial:
    """A held-out stretch of a recording, and a chain that was fitted without it."""

    chain: Chain
    recording: Recording
    start: float
    end: float
    label: int
    channel: int | None


def trials_of(material: Material, fit: FittedClassifier, held: Mask) -> list[Trial]:
    """A trial per clip, from the first of its segments that are `held` out of `fit`."""
    data, chain = material.segmented, Chain((*material.front.steps, fit.step))
    segment = material.segments.length / material.segments.rate
    rows = np.flatnonzero(held)
    trials = []
    for row in rows[np.unique(data.clip[rows], return_index=True)[1]]:
        clip, start = material.clips[data.clip[row]], float(material.starts[row])
        recording = material.recordings[clip.path]
        end = min(start + max(_SECONDS, segment), end_of(clip, recording))
        trials.append(Trial(chain, recording, start, end, data.label[row], clip.channel))
    return trials


def robustness(model: Listener, trials: list[Trial], most: int, seed: int) -> dict[str, float]:
    chosen = [trials[i] for i in evenly(np.arange(len(trials)), most)]
    right = parallel_map(partial(_right_when_distorted, model, seed), chosen, "Distorting")
    return dict(zip(DISTORTIONS, np.mean(right, axis=0).tolist(), strict=True))


def _right_when_distorted(model: Listener, seed: int, trial: Trial) -> list[bool]:
    rate, random = model.segments.rate, np.random.default_rng(seed)
    blocks = trial.recording.blocks(trial.start, trial.end)
    channel = model.channel or trial.channel
    samples = np.concatenate(list(mono_at(blocks, trial.recording.rate, rate, channel)))
    # Resampling may round a stretch of one segment a sample short.
    samples = np.resize(samples, max(len(samples), model.segments.length))
    right = []
    for distort in DISTORTIONS.values():
        results = described(trial.chain, [distort(samples, rate, random)]).results
        answer = vote(results["shares"], results["power"], model.majority).argmax()
        right.append(answer == trial.label)
    return right
