"""The one way of joining files: which of their parts continue one another, and so are a series."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import numpy as np
import polars as pl

from leadline.core.errors import listed
from leadline.core.log import DATED, LONG_GAP_STEPS, Log, Run, usual_step
from leadline.core.names import path_likeness
from leadline.core.records import Floats
from leadline.core.settings import ReadSettings
from leadline.io.notes import Note
from leadline.io.parsing.own_columns import RUN_COLUMN
from leadline.io.runs.labels import Labels, label_columns, rows_by_label

_COMPARED = 3  # files with like names, beside the one whose rows are exactly the same
_SAME_READINGS = 0.9  # share of the moments that two files have in common
_SLIGHT_OVERLAP = 0.2  # of the shorter file; a clock that was set back, and not a second vehicle


@dataclass(frozen=True, eq=False)
class Part:
    """The rows of one file that have the same `labels`. `log` has them, or a sample of them.

    `path` is the file that they first came from, and `run` what they would be on their own.
    """

    labels: Labels
    log: Log
    path: str
    run: Run

    @cached_property
    def dated(self) -> bool:
        return self.log.files[0].timebase in DATED

    @cached_property
    def span(self) -> tuple[float, float]:
        return span(self.log)

    @cached_property
    def newest_first(self) -> bool:
        signs = np.sign(np.diff(self.log.time))
        return bool(np.sum(signs < 0) > 4 * np.sum(signs > 0))


def span(log: Log) -> tuple[float, float]:
    """First and last time, unmoved by one wrong time."""
    time = log.time[~np.isnan(log.time)] if np.isnan(log.time).any() else log.time
    if len(time) < 5:
        return (float(time.min()), float(time.max())) if len(time) else (np.inf, np.inf)
    first, last = sorted(time[:3].tolist())[1], sorted(time[-3:].tolist())[1]
    return min(first, last), max(first, last)


def run_of(labels: Labels, columns: dict[str, str], path: str, settings: ReadSettings) -> Run:
    described = {
        key: f"{columns[key]} {label}".removeprefix(f"{RUN_COLUMN} ") for key, label in labels
    }
    name = described.get("run", path)
    group = described.get("group", str(PurePath(path).parent) if settings.group else name)
    is_labelled = "run" in described or "group" in described
    return Run(f"{group}, {name}" if is_labelled and group != name else name, group)


def parts_of(file: Log, sensors: Sequence[str], settings: ReadSettings) -> Iterator[Part]:
    columns = label_columns(file, settings)
    own = file.select(name for name in sensors if name not in columns.values())
    for labels, rows in rows_by_label(file, columns, {}).items():
        path = dict(labels).get("file", file.files[0].name)
        log = own if len(rows) == len(own) else own.take(rows)
        yield Part(labels, log, path, run_of(labels, columns, path, settings))


def join(parts: list[Part], settings: ReadSettings) -> list[list[Part]]:
    """Each series' parts in order of time, and the series in the order of the input."""
    named, unnamed = defaultdict(list), []
    for part in parts:
        if settings.run or "run" in dict(part.labels):
            named[part.run.name, frozenset(part.log.channels) if part.dated else None].append(part)
        else:
            unnamed.append(part)
    found = [sorted(own, key=_start) if own[0].dated else own for own in named.values()]
    found += [[part] for part in unnamed if not part.dated]
    found += _continuing(sorted((part for part in unnamed if part.dated), key=_start))
    place = {part: number for number, part in enumerate(parts)}
    return sorted(found, key=lambda series: place[series[0]])


def _start(part: Part) -> float:
    return part.span[0]


def _continuing(parts: list[Part]) -> list[list[Part]]:
    """A part continues a series with its sensors that ends where it starts, or has its rows."""
    if len(parts) < 2:
        return [[part] for part in parts]
    start, end = np.nan_to_num(np.array([part.span for part in parts]).T, posinf=np.nan)
    kinds: dict[frozenset[str], int] = {}
    kind = np.array([kinds.setdefault(frozenset(p.log.numeric()), len(kinds)) for p in parts])
    groups = np.array([p.run.group if p.run.group != p.run.name else "" for p in parts])
    group, paths = (
        np.unique(groups, return_inverse=True)[1],
        np.array([p.path for p in parts], object),
    )
    originals = _originals(parts, start, end)
    series, is_tail = np.arange(len(parts)), np.zeros(len(parts), bool)
    for i, part in enumerate(parts):
        reach = (LONG_GAP_STEPS + 2) * usual_step(np.abs(np.diff(part.log.time)))
        related = np.array([not sensors.isdisjoint(part.log.channels) for sensors in kinds])
        overlap = np.minimum(end, end[i]) - start[i]
        slight = overlap < _SLIGHT_OVERLAP * np.minimum(end - start, end[i] - start[i])
        fitting = np.flatnonzero(
            is_tail & related[kind] & (group == group[i]) & slight & (-overlap <= reach)
        )
        beside = np.flatnonzero(
            is_tail & related[kind] & (group == group[i]) & (overlap >= 0) & ~slight
        )
        if len(beside) > _COMPARED:
            beside = beside[
                np.argsort(-path_likeness(part.path, paths[beside].tolist()))[:_COMPARED]
            ]
        for other in [originals[i], *beside] if i in originals else beside:
            if group[other] == group[i] and _agree(parts[other].log, part.log):
                fitting = np.flatnonzero(is_tail & (series == series[other]))
                break
        is_tail[i] = True
        if len(fitting):
            likeness = path_likeness(part.path, paths[fitting].tolist()) if len(fitting) > 1 else 0
            tail = fitting[np.argmax(likeness)]
            series[i], is_tail[tail if end[i] >= end[tail] else i] = series[tail], False
    found = defaultdict(list)
    for number, part in zip(series.tolist(), parts, strict=True):
        found[number].append(part)
    return list(found.values())


def _originals(parts: list[Part], start: Floats, end: Floats) -> dict[int, int]:
    """For each part that has rows of earlier ones, the one that it has most of.

    Rows are looked up by their hash, since to compare every pair of files would take too long.
    """
    latest_end = np.fmax.accumulate(end)
    overlaps = np.append(False, start[1:] <= latest_end[:-1]) | np.append(
        start[1:] <= end[:-1], False
    )
    numbers = np.flatnonzero(overlaps)
    if not len(numbers):
        return {}
    common = set.intersection(*(set(parts[i].log.numeric()) for i in numbers))
    hashes = []
    for log in (parts[i].log for i in numbers):
        readings = [
            log.channels[name].astype(np.float32) for name in sorted(common or log.numeric())
        ]
        hashes.append(pl.DataFrame([log.time, *readings]).hash_rows().to_numpy())
    lengths = [len(own) for own in hashes]
    _, first, inverse = np.unique(np.concatenate(hashes), return_index=True, return_inverse=True)
    owners = np.split(np.repeat(numbers, lengths)[first[inverse]], np.cumsum(lengths)[:-1])
    return {
        int(i): Counter(owner[owner != i].tolist()).most_common(1)[0][0]
        for i, owner in zip(numbers, owners, strict=True)
        if (owner != i).any()
    }


def _agree(one: Log, other: Log) -> bool:
    shared = sorted(set(one.numeric()) & set(other.numeric()))
    _, mine, theirs = np.intersect1d(one.time, other.time, return_indices=True)
    same = np.isclose(
        one.take(mine).matrix(shared), other.take(theirs).matrix(shared), equal_nan=True
    )
    return bool(shared and len(mine) and same.all(axis=1).mean() > _SAME_READINGS)


def plan_notes(plan: list[list[Part]]) -> list[Note]:
    notes = []
    for parts in plan:
        first, *others = dict.fromkeys(part.log.files[0].name for part in parts)
        if others:
            notes.append(
                Note(first, "series", f"it was joined into one series with {listed(others, 3)}")
            )
        backward = (part.log.files[0].name for part in parts if part.newest_first)
        notes += [Note(name, "order", "the newest row comes first") for name in backward]
    return notes
