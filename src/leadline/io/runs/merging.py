"""Loggers that ran side by side, put on one clock."""

from pathlib import PurePath

import numpy as np

from leadline.core.errors import InputError
from leadline.core.log import DATED, Log, Mark, blank
from leadline.core.names import path_likeness
from leadline.core.records import Mask
from leadline.core.settings import ReadSettings
from leadline.io.notes import Note
from leadline.io.runs.joining import span
from leadline.io.runs.resampling import onto


def merged_loggers(runs: list[Log], settings: ReadSettings, notes: list[Note]) -> list[Log]:
    """Runs with the loggers beside them merged in, on the clock of the fastest."""
    if not settings.merge and set.intersection(*(set(run.channels) for run in runs)):
        return runs
    start, end = np.array([span(run) for run in runs]).T
    dated = np.array([run.files[0].timebase in DATED for run in runs])
    names, groups = np.array([(run.runs[0].name, run.runs[0].group) for run in runs]).T
    paths = np.array([run.files[-1].name for run in runs])
    kinds: dict[frozenset[str], int] = {}
    kind = np.array([kinds.setdefault(frozenset(run.channels), len(kinds)) for run in runs])

    def alongside(one: int) -> Mask:
        return (start < end[one]) & (end > start[one])

    def sharing_sensors(one: int) -> Mask:
        return np.array([not sensors.isdisjoint(runs[one].channels) for sensors in kinds])[kind]

    is_base, absorbed, merged = np.zeros(len(runs), bool), set[int](), {}
    for index in sorted(range(len(runs)), key=lambda i: (runs[i].step(), -len(runs[i]))):
        if index in absorbed:
            continue
        is_base[index], base = True, runs[index]
        free = alongside(index) & ~is_base & (dated == dated[index])
        free &= (groups == groups[index]) | (groups[index] == names[index])
        if settings.merge:
            free &= paths != paths[index]
        else:
            free &= dated & ~sharing_sensors(index) & ((names == names[index]) | (not settings.run))
        likeness, taken = np.zeros(len(runs)), []
        likeness[free] = path_likeness(paths[index], paths[free].tolist())
        while free.any():
            taken.append(best := int(np.argmax(np.where(free, likeness, -1))))
            free[best] = False
            # Of loggers that measure the same at the same time, one is this vehicle's.
            others = free & alongside(best) & sharing_sensors(best) & (not settings.merge)
            if len(tied := paths[others & (likeness == likeness[best])]):
                raise InputError(
                    f"{paths[index]} could be merged with {paths[best]} or with {tied[0]}. "
                    "Put each vehicle's files in a folder."
                )
            free &= ~others
        for other in sorted(taken):
            base = _with_logger(base, runs[other], settings, notes)
        absorbed.update(taken)
        merged[index] = base
    return [merged[index] for index in sorted(merged)]


def _with_logger(base: Log, other: Log, settings: ReadSettings, notes: list[Note]) -> Log:
    path = other.files[0].name
    valid = other.take(~other.marked(Mark.REPEATED | Mark.WRONG_TIME))
    valid = valid.take(np.argsort(valid.time, kind="stable"))
    moments = np.where(base.marked(Mark.WRONG_TIME), base.clock, base.time)
    channels = dict(base.channels)
    for name, values in valid.channels.items():
        moved = onto(name, valid.time, values, moments, settings.interpolate)
        if name in channels and settings.merge:
            name = f"{PurePath(path).name.split('.')[0]}: {name}"
        held = channels.get(name, blank(len(base), moved))
        channels[name] = np.where(held == held, held, moved) if moved.dtype != object else moved
    notes.append(Note(path, "merged", f"it was merged onto the timestamps of {base.files[0].name}"))
    return base.with_channels(channels)
