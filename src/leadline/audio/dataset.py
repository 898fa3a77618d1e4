"""What `audio train` learns from: labelled clips, cut into segments and described."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from leadline.audio.classifiers import Segmented
from leadline.audio.copies import OPENING, fingerprints, originals
from leadline.audio.denoising import DenoiseBlocks
from leadline.audio.labels import Clip, labelled_clips
from leadline.audio.levels import decibels, decidecades
from leadline.audio.segments import Segments, segments_through
from leadline.audio.voting import SILENT
from leadline.core.durations import parse_duration
from leadline.core.errors import InputError, listed
from leadline.core.log import Log
from leadline.core.records import Array, Floats, Integers
from leadline.core.settings import AudioTrainSettings
from leadline.core.step import Chain
from leadline.io.account import Account
from leadline.io.formats.audio import Recording, each_recording, mono_at, open_sound
from leadline.io.sources import Data, Source
from leadline.learning.splits import evenly
from leadline.signal.spectra import mean_spectrum

_SEGMENT_SECONDS, _SHORTEST_SECONDS, _PAPERS_SEGMENT, _FEWEST_SAMPLES = 3.0, 0.2, 1000, 256
_HIGHEST_RATE, _MOST_SEGMENTS = 96_000, 400_000
_ENOUGH_SEGMENTS = 6  # side by side in a clip; beyond that, overlapping ones teach nothing new


@dataclass(frozen=True)
class Dataset:
    """`front` is the steps before the classifier. `starts` is each segment's time in its file.

    `spectra` has each clip's decidecade levels, less their sum.
    """

    clips: list[Clip]
    recordings: dict[str, Recording]
    classes: tuple[str, ...]
    group_column: str | None
    front: Chain
    segments: Segments
    segmented: Segmented
    starts: Floats
    spectra: Floats

    def places(self) -> Floats:
        """Each segment's start in segment lengths, with the files laid one after another."""
        paths = list(dict.fromkeys(clip.path for clip in self.clips))
        numbers = {path: number for number, path in enumerate(paths)}
        file = np.array([numbers[clip.path] for clip in self.clips])[self.segmented.clip]
        within = self.starts * self.segments.rate / self.segments.length
        return within + file * (within.max() + 2)

    def typical_spectra(self) -> dict[str, Floats]:
        labels = np.array([clip.label for clip in self.clips])
        return {name: np.median(self.spectra[labels == name], axis=0) for name in self.classes}

    def recorder_cautions(self) -> list[str]:
        traits: dict[str, list] = {
            what: [trait(self.recordings[clip.path]) for clip in self.clips]
            for what, trait in _TRAITS.items()
        }
        for column in dict.fromkeys(name for clip in self.clips for name, _ in clip.settings):
            traits[column] = [dict(clip.settings).get(column) for clip in self.clips]
        found, labels = [], [clip.label for clip in self.clips]
        for what, values in traits.items():
            with_trait, with_label = Counter(values), Counter(labels)
            told = [
                label
                for (own, label), count in Counter(zip(values, labels, strict=True)).items()
                if own is not None and count >= 0.9 * max(with_trait[own], with_label[label])
            ]
            if told:
                found.append(
                    f"The {what} alone tells {listed(told)} from the rest, so class and recorder "
                    "coincide. The model may be recognising the recorder or its site."
                )
        return found


_TRAITS: dict[str, Callable[[Recording], object]] = {
    "sample rate": lambda recording: recording.rate,
    "number of channels": lambda recording: recording.channels,
    "encoding": lambda recording: (recording.format, recording.subtype),
    "recorder's serial number": lambda recording: recording.serial_number,
}


def read_dataset(data: Data, settings: AudioTrainSettings, account: Account) -> Dataset:
    clips, group_column = labelled_clips(data, settings.group, account)
    paths = [*(addresses := {clip.path: clip.address for clip in clips})]
    account.protect(sources := [Source(path, address=addresses[path]) for path in paths])
    opened = each_recording(open_sound, sources, paths, account, "Opening")
    recordings = {recording.source.name: recording for recording in opened if recording}
    clips = [clip for clip in clips if clip.path in recordings]
    _classes_of(clips)
    segments = _segments(clips, recordings, settings)
    front = Chain((DenoiseBlocks("emd-wavelet"), segments) if settings.recipe else (segments,))

    most = max(_MOST_SEGMENTS // len(clips), 20)
    work = partial(_describe_clip, front, segments, settings.channel, most)
    items = [(clip, recordings[clip.path]) for clip in clips]
    account.paths.clear()
    heard = each_recording(work, items, [clip.name for clip in clips], account, "Listening")
    described = _without_copies(
        [own for own in zip(clips, heard, strict=True) if own[1]], recordings, account
    )
    clips, logs = [clip for clip, _ in described], [own.log for _, own in described]
    account.paths[:] = dict.fromkeys(clip.path for clip in clips)
    classes = _classes_of(clips)
    return Dataset(
        clips=clips,
        recordings=recordings,
        classes=classes,
        group_column=group_column,
        front=front,
        segments=segments,
        segmented=_segmented(clips, logs, classes),
        starts=np.concatenate([c.start + log.time for c, log in zip(clips, logs, strict=True)]),
        spectra=np.array([own.spectrum for _, own in described]),
    )


class Description(NamedTuple):
    """`log` has a row for each segment. The `fingerprints` are of the clip's whole file."""

    log: Log
    fingerprints: Array
    spectrum: Floats


def _without_copies(
    described: list[tuple[Clip, Description]], recordings: dict[str, Recording], account: Account
) -> list[tuple[Clip, Description]]:
    """A copy would be on both sides of a split. Clips of one file are the user's own choice."""
    kept, seconds = [], np.array([recordings[clip.path].seconds for clip, _ in described])
    firsts = originals(np.array([own.fingerprints for _, own in described]), seconds)
    for own, first in zip(described, firsts, strict=True):
        if (original := described[first][0]).path == own[0].path:
            kept.append(own)
        else:
            account.skipped[own[0].name] = f"it is the same sound as {original.path}" + (
                "." if original.label == own[0].label else f", which is labelled {original.label}."
            )
    return kept


def _classes_of(clips: list[Clip]) -> tuple[str, ...]:
    classes = tuple(sorted({clip.label for clip in clips}))
    if len(classes) < 2:
        raise InputError(
            f"Every usable recording is of the class {classes[0]!r}, as {clips[0].path} is. Two "
            "are needed."
        )
    return classes


def end_of(clip: Clip, recording: Recording) -> float:
    return recording.seconds if clip.end is None else min(clip.end, recording.seconds)


def _segments(
    clips: list[Clip], recordings: dict[str, Recording], settings: AudioTrainSettings
) -> Segments:
    """At a rate that most recordings of every class reach, and a length that most clips do."""
    rates: dict[str, list[int]] = {}
    for clip in clips:
        rates.setdefault(clip.label, []).append(recordings[clip.path].rate)
    reached = (int(np.quantile(own, 0.4, method="higher")) for own in rates.values())
    rate = settings.rate or min(_HIGHEST_RATE, *reached)
    if settings.segment and settings.segment.strip().isdecimal():
        length = int(settings.segment)
    elif settings.segment:
        length = round(rate * parse_duration(settings.segment, "--segment"))
    elif settings.recipe:
        length = _PAPERS_SEGMENT
    else:
        spans = [end_of(clip, recordings[clip.path]) - clip.start for clip in clips]
        length = max(round(rate * _segment_seconds(spans)), _FEWEST_SAMPLES)
    if not _FEWEST_SAMPLES <= length <= 600 * rate:
        raise InputError(
            f"A segment must be from {_FEWEST_SAMPLES} samples to ten minutes, not {length:,} "
            "samples. Give --segment in samples, or with a unit, as in 3s."
        )
    if settings.recipe:
        return Segments("paper", rate, length, length)
    return Segments("sonar", rate, length, length // 3)


def _segment_seconds(spans: list[float]) -> float:
    # Clips too short for any segment are refused anyway, and must not shorten the others'.
    usable = [span for span in spans if span >= _SHORTEST_SECONDS] or [_SHORTEST_SECONDS]
    shortest = np.quantile(usable, 0.1, method="lower")
    return float(np.clip(0.95 * shortest, _SHORTEST_SECONDS, _SEGMENT_SECONDS))


def _describe_clip(
    front: Chain, segments: Segments, channel: int | None, most: int, item: tuple[Clip, Recording]
) -> Description:
    clip, recording = item
    if clip.start >= recording.seconds:
        raise InputError(f"it starts after the recording's end, at {recording.seconds:g} s.")
    if clip.start >= end_of(clip, recording):
        raise InputError("its end is not after its start.")
    rate = segments.rate
    if (end_of(clip, recording) - clip.start) * rate >= _ENOUGH_SEGMENTS * segments.length:
        front = Chain((*front.steps[:-1], replace(segments, hop=segments.length)))
    heard_channel = channel or clip.channel
    blocks = recording.blocks(clip.start, clip.end)
    log = segments_through(front, mono_at(blocks, recording.rate, rate, heard_channel))

    def opening(start: float, end: float) -> Floats:
        blocks = recording.blocks(start, min(start + OPENING, end))
        return np.concatenate([*mono_at(blocks, recording.rate, rate, heard_channel)])

    of_clip = opening(clip.start, end_of(clip, recording))
    of_file = opening(0, recording.seconds) if clip.start or clip.end else of_clip
    heard = np.flatnonzero(log.results["power"] > SILENT)
    if not len(heard):
        raise InputError("it is silent.")
    bands = decidecades(rate).of(mean_spectrum(of_clip, rate)) + 1e-30
    return Description(
        log.take(evenly(heard, most)), fingerprints(of_file, rate), decibels(bands / bands.sum())
    )


def joined_groups(clips: list[Clip]) -> Integers:
    """A number per clip. Groups whose clips overlap become one, since they share samples."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(clips)
    group = np.unique([clip.group for clip in clips], return_inverse=True)[1]
    stretch, number, latest = np.zeros(count, int), -1, ("", 0.0)
    for place in sorted(range(count), key=lambda place: (clips[place].path, clips[place].start)):
        clip = clips[place]
        number += (clip.path, clip.start) >= latest
        stretch[place], latest = number, max(latest, (clip.path, clip.end or np.inf))
    links = coo_array((np.ones(count), (group, count + stretch)), shape=(2 * count, 2 * count))
    return connected_components(links, directed=False)[1][group]


def _segmented(clips: list[Clip], logs: list[Log], classes: tuple[str, ...]) -> Segmented:
    clip = np.repeat(np.arange(len(clips)), [len(log) for log in logs])
    return Segmented(
        names=list(logs[0].channels),
        features=np.vstack([log.matrix(dtype=np.float32) for log in logs]),
        power=np.concatenate([log.results["power"] for log in logs]),
        label=np.array([classes.index(each.label) for each in clips])[clip],
        clip=clip,
        group=joined_groups(clips)[clip],
        class_count=len(classes),
    )
