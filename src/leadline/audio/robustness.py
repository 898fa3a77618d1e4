"""How held-out recordings are labelled once they are distorted."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from leadline.audio.classifiers import FittedClassifier
from leadline.audio.dataset import Dataset, end_of
from leadline.audio.distortions import DISTORTIONS
from leadline.audio.segments import Segments, segments_through
from leadline.audio.voting import vote
from leadline.core.execution import parallel_map
from leadline.core.records import Mask
from leadline.core.step import Chain
from leadline.io.formats.audio import Recording, mono_at
from leadline.learning.splits import evenly

_SECONDS = 4.0  # of each recording; each distortion describes them anew


@dataclass(frozen=True)
class Excerpt:
    """A held-out stretch of a recording, and a chain that was fitted without it."""

    chain: Chain
    recording: Recording
    start: float
    end: float
    label: int
    channel: int | None


def excerpts_of(
    dataset: Dataset, fit: FittedClassifier, held: Mask, channel: int | None
) -> list[Excerpt]:
    """An excerpt per clip, from the first of its segments that are `held` out of `fit`."""
    data, chain = dataset.segmented, Chain((*dataset.front.steps, fit.step))
    segment = dataset.segments.length / dataset.segments.rate
    rows = np.flatnonzero(held)
    excerpts = []
    for row in rows[np.unique(data.clip[rows], return_index=True)[1]]:
        clip, start = dataset.clips[data.clip[row]], float(dataset.starts[row])
        recording = dataset.recordings[clip.path]
        end = min(start + max(_SECONDS, segment), end_of(clip, recording))
        excerpts.append(
            Excerpt(chain, recording, start, end, data.label[row], channel or clip.channel)
        )
    return excerpts


def robustness(
    excerpts: list[Excerpt], segments: Segments, majority: bool, most: int, seed: int
) -> dict[str, float]:
    chosen = [excerpts[i] for i in evenly(np.arange(len(excerpts)), most)]
    right = parallel_map(
        partial(_right_when_distorted, segments, majority, seed), chosen, "Distorting"
    )
    return dict(zip(DISTORTIONS, np.mean(right, axis=0).tolist(), strict=True))


def _right_when_distorted(
    segments: Segments, majority: bool, seed: int, excerpt: Excerpt
) -> list[bool]:
    rate, random = segments.rate, np.random.default_rng(seed)
    blocks = excerpt.recording.blocks(excerpt.start, excerpt.end)
    samples = np.concatenate(list(mono_at(blocks, excerpt.recording.rate, rate, excerpt.channel)))
    # Resampling may round a stretch of one segment a sample short.
    samples = np.resize(samples, max(len(samples), segments.length))
    right = []
    for distort in DISTORTIONS.values():
        results = segments_through(excerpt.chain, [distort(samples, rate, random)]).results
        answer = vote(results["shares"], results["power"], majority).argmax()
        right.append(answer == excerpt.label)
    return right
