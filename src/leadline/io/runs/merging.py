"""Loggers that ran side by side, put on one clock."""

from pathlib import PurePath

import numpy as np

from leadline.core.errors import InputError
from leadline.core.log import (
    Log,
    Mark,
    blank,
)
from leadline.core.settings import ReadSettings
from leadline.io.kinship import grouped_apart, is_dated, likeness, span
from leadline.io.notes import Note
from leadline.io.runs.resampling import onto


def merged_loggers(runs: list[Log], settings: ReadSettings, notes: list[Note]) -> list[Log]:
    """Runs with the loggers beside them merged in, on the clock of the fastest."""
    if not settings.merge and set.intersection(*(set(run.channels) for run in runs)):
        return runs
    spans = np.array([span(run) for run in runs])
    steps = [run.step() for run in runs]
    absorbed: set[int] = set()
    merged: dict[int, Log] = {}
    for index in sorted(range(len(runs)), key=lambda i: (steps[i], -len(runs[i]))):
        if index in absorbed:
            continue
        base = runs[index]
        overlapping = (spans[:, 0] < spans[index, 1]) & (spans[:, 1] > spans[index, 0])
        beside = [
            other
            for other in np.flatnonzero(overlapping).tolist()
            if other != index and other not in merged and _mergeable(base, runs[other], settings)
        ]
        beside.sort(key=lambda other: likeness(base, runs[other]), reverse=True)
        taken: list[int] = []
        for other in beside:
            rival = next((t for t in taken if _competitors(runs[t], runs[other])), None)
            if rival is None or settings.merge:
                taken.append(other)
            elif likeness(base, runs[rival]) == likeness(base, runs[other]):
                raise InputError(
                    f"{base.files[0].name} could be merged with {runs[rival].files[0].name} or "
                    f"with {runs[other].files[0].name}. Put each vehicle's files in a folder."
                )
        for other in sorted(taken):
            base = _with_logger(base, runs[other], settings, notes)
        absorbed.update(taken)
        merged[index] = base
    return [merged[index] for index in sorted(merged)]


def _mergeable(base: Log, other: Log, settings: ReadSettings) -> bool:
    same_name = base.runs[0].name == other.runs[0].name
    if grouped_apart(base, other) or (settings.run and not same_name and not settings.merge):
        return False
    if settings.merge:
        return is_dated(base) == is_dated(other) and base.files[0].name != other.files[0].name
    return is_dated(base) and is_dated(other) and not base.channels.keys() & other.channels.keys()


def _competitors(one: Log, other: Log) -> bool:
    (start, end), (other_start, other_end) = span(one), span(other)
    return (
        bool(one.channels.keys() & other.channels.keys())
        and start < other_end
        and other_start < end
    )


def _with_logger(base: Log, other: Log, settings: ReadSettings, notes: list[Note]) -> Log:
    path = other.files[0].name
    sound = other.take(~other.marked(Mark.REPEATED | Mark.WRONG_TIME))
    sound = sound.take(np.argsort(sound.time, kind="stable"))
    moments = np.where(base.marked(Mark.WRONG_TIME), base.clock, base.time)
    channels = dict(base.channels)
    for name, values in sound.channels.items():
        moved = onto(name, sound.time, values, moments, settings.interpolate)
        if name in channels and settings.merge:
            name = f"{PurePath(path).name.split('.')[0]}: {name}"
        held = channels.get(name, blank(len(base), moved))
        channels[name] = np.where(held == held, held, moved) if moved.dtype != object else moved
    notes.append(Note(path, "merged", f"it is merged onto the clock of {base.files[0].name}"))
    return base.with_channels(channels)
