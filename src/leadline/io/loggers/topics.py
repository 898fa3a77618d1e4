"""Messages that come at their own rates, and the one clock that they are put on."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise, starmap
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leadline.core.durations import parse_duration
from leadline.core.log import LONG_GAP_STEPS, Log, Timebase, concat, usual_step
from leadline.core.names import matches_of
from leadline.core.records import Array, Floats
from leadline.core.settings import ReadSettings
from leadline.io.limits import check_cells, check_columns
from leadline.io.parsing.cells import Cells
from leadline.io.parsing.header import Header, distinct_names
from leadline.io.runs.resampling import onto

MOST_ELEMENTS = 32  # a longer array is a spectrum or a scan, and no set of sensors
PIECE_MESSAGES = 100_000
FINEST_DATED = 1e-5  # seconds between rows; calendar time is kept only to the microsecond
_SIMILAR_RATE = 0.95  # of the most messages
_WAITING = 20  # rows, for messages that are logged a little out of order
SET_BACK = 1.0  # seconds; a message that is earlier than the last by more shows a new clock
_KEPT = 200  # readings of each topic that show its rate to the next piece
_YEAR_1990 = 631_152_000  # a clock that reads less than this counts from power-on


class Topic(NamedTuple):
    """Channels that share their times."""

    seconds: Floats
    channels: dict[str, Array]

    def take(self, rows: slice) -> Topic:
        return Topic(self.seconds[rows], {name: own[rows] for name, own in self.channels.items()})


@dataclass
class Decoded:
    """A piece of a file. `skipped` counts messages or channels, by reason and then by name.

    Without a `timebase`, it is told from the size of the times. A `format` replaces the usual name.
    `totals` has the messages of each topic in the whole file, where that is known.
    """

    topics: dict[str, Topic] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    timebase: Timebase | None = None
    format: str | None = None
    totals: dict[str, int] = field(default_factory=dict)


class MessageBuffer:
    """Messages that come one at a time, each as a mapping from channel to value."""

    def __init__(self) -> None:
        self.decoded, self.count = Decoded(), 0
        self._messages: dict[str, tuple[list[float], list[Mapping[str, Any]]]] = {}

    def add(self, topic: str, seconds: float, values: Mapping[str, Any]) -> None:
        times, rows = self._messages.setdefault(topic, ([], []))
        times.append(seconds)
        rows.append(values)
        self.count += 1

    def piece(self) -> Decoded:
        """What has been added since the last piece."""
        decoded = self.decoded
        for topic, (times, rows) in self._messages.items():
            names = dict.fromkeys(name for row in rows for name in row)
            channels: dict[str, Array] = {
                name: np.array([row.get(name) for row in rows], float) for name in names
            }
            decoded.topics[topic] = Topic(np.array(times), channels)
        self.decoded, self.count, self._messages = Decoded(units=decoded.units), 0, {}
        return decoded


class Wanted:
    """Whether a channel is worth decoding. Without `patterns`, all are."""

    def __init__(self, settings: ReadSettings) -> None:
        self.patterns, self._where = chosen_patterns(settings), getattr(settings, "where", None)
        self._is_wanted = cache(self._matches)

    def __call__(self, name: str) -> bool:
        return not self.patterns or self._is_wanted(name)

    def _matches(self, name: str) -> bool:
        named = re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self._where or "", re.IGNORECASE)
        return bool(named) or any(matches_of(pattern, [name]) for pattern in self.patterns)


class FileRequest(NamedTuple):
    """What a decoder is asked for. Without `piece_bytes`, the file may be held whole."""

    path: Path
    settings: ReadSettings
    wanted: Wanted
    piece_bytes: int | None


def chosen_patterns(settings: ReadSettings) -> tuple[str, ...]:
    """What --input chose, now or in training, and the other columns that the job names."""
    if not (inputs := getattr(settings, "input", ())):
        inputs = () if hasattr(settings, "input") else settings.guessed.chosen
    others = (*getattr(settings, "target", ()), *getattr(settings, "keep", ()))
    others += (settings.run, settings.group, *(each.partition("=")[0] for each in settings.rename))
    return tuple(dict.fromkeys(filter(None, (*inputs, *others)))) if inputs else ()


def joined(pieces: Sequence[Decoded], in_order: bool = True) -> Decoded:
    """Pieces end to end, in order of time. A lone topic need not be put `in_order`."""
    whole, parts = Decoded(), defaultdict(list)
    for piece in pieces:
        whole.units |= piece.units
        whole.timebase, whole.format = piece.timebase, piece.format or whole.format
        whole.totals |= piece.totals
        for why, counts in piece.skipped.items():
            whole.skipped[why].update(counts)
        for name, topic in piece.topics.items():
            if len(topic.seconds) and topic.channels:
                parts[name].append(Log.of(topic.channels, topic.seconds))
    for name, own in parts.items():
        log = concat(own)
        if (len(parts) > 1 or in_order) and not (np.diff(log.time) >= 0).all():
            log = log.take(np.argsort(log.time, kind="stable")[: np.sum(~np.isnan(log.time))])
        whole.topics[name] = Topic(log.time, log.channels)
    return whole


class TopicMerger:
    """Puts one file's pieces on the clock of its fastest topic."""

    def __init__(self, format: str, settings: ReadSettings) -> None:
        self._format, self._settings = format, settings
        self._kept, self._done = Decoded(), -np.inf
        self._base = ""

    def cells(self, pieces: Sequence[Decoded], last: bool = True) -> Cells:
        """The rows that these pieces complete. Unless they are the `last`, the latest rows wait."""
        is_whole = last and not self._kept.topics
        decoded = joined([self._kept, *pieces], in_order=not is_whole)
        topics = decoded.topics
        if len(topics) == 1 and is_whole:
            ((clock, channels),) = topics.values()
        else:
            clock = self._clock(topics, decoded.totals)
            clock = clock[clock > self._done]
            clock = clock if last else clock[clock < clock[-_WAITING:].min(initial=np.inf)]
            check_cells(len(clock), sum(len(own.channels) for own in topics.values()))
            channels = dict(each for own in topics.values() for each in self._moved(own, clock))
        self._done = np.fmax.reduce(clock, initial=self._done)
        self._kept = replace(decoded, topics={})
        for name, topic in () if last else topics.items():
            first = max(int(np.searchsorted(topic.seconds, self._done)) - _KEPT, 0)
            self._kept.topics[name] = topic.take(slice(first, None))
        cells = timed_cells(clock, decoded.timebase, channels, decoded.units, self._format)
        skipped = {
            why: [f"{name} × {count:,}" for name, count in counts.most_common()]
            for why, counts in decoded.skipped.items()
            if counts and last
        }
        return replace(cells, format=decoded.format or self._format, set_aside=skipped)

    def _moved(self, topic: Topic, clock: Floats) -> Iterator[tuple[str, Array]]:
        """No topic is faster than the clock, so only the grid of an interval needs averages."""
        seconds = topic.seconds
        options = self._settings.interpolate, bool(self._settings.interval)
        held = onto("", seconds, np.arange(len(seconds), dtype=float), clock, False, False)
        rows, stale = np.nan_to_num(held).astype(int), np.flatnonzero(np.isnan(held))
        if (clock[1:] == clock[:-1]).any():
            # Messages that share a coarse time go to its rows in turn.
            turn = np.arange(len(clock)) - np.searchsorted(clock, clock)
            rows = np.minimum(np.searchsorted(seconds, clock) + turn, rows)
        for name, values in topic.channels.items():
            moved = onto(name, seconds, values, clock, *options) if any(options) else values[rows]
            moved[stale] = np.nan
            yield name, moved

    def _clock(self, topics: dict[str, Topic], totals: dict[str, int]) -> Floats:
        """The times of the base topic, and those of the others wherever it is silent."""
        clock: Floats = np.empty(0)
        if not topics:
            return clock
        counts = {name: int(np.sum(own.seconds > self._done)) for name, own in topics.items()}
        if totals.keys() >= counts.keys():
            counts = {name: totals[name] for name in counts}
        # Of those that are about as fast, the one with the most channels keeps its readings whole.
        fastest = [name for name in counts if counts[name] >= _SIMILAR_RATE * max(counts.values())]
        if self._base not in fastest:
            self._base = max(fastest, key=lambda name: len(topics[name].channels))
        interval = self._settings.interval and parse_duration(self._settings.interval, "--interval")
        longest_gap = (
            0 if interval else LONG_GAP_STEPS * usual_step(np.diff(topics[self._base].seconds))
        )
        for name in sorted(counts, key=lambda name: (name != self._base, -counts[name])):
            seconds = topics[name].seconds
            if interval and interval > 0:
                seconds = np.ceil(np.round(seconds / interval, 6)) * interval
            uncovered = seconds[
                np.append(clock, np.inf)[np.searchsorted(clock, seconds)] - seconds > longest_gap
            ]
            # A log opens with each topic's latest message, however old. That makes no row.
            if len(clock) and np.count_nonzero(uncovered < clock[0]) == 1:
                uncovered = uncovered[1:]
            if len(uncovered):
                clock = np.sort(np.append(clock, np.unique(uncovered) if interval else uncovered))
        return clock


def timed_cells(
    seconds: Floats,
    timebase: Timebase | None,
    channels: Mapping[str, Array],
    units: dict[str, str],
    format: str,
) -> Cells:
    """A table whose time is known, whatever its other columns are called."""
    if timebase is None:
        timebase = "utc" if np.fmax.reduce(seconds, initial=0) > _YEAR_1990 else "elapsed"
    names = distinct_names(["time", *channels])
    columns = [
        pl.Series(name, own.tolist(), pl.String) if own.dtype == object else pl.Series(name, own)
        for name, own in zip(names[1:], channels.values(), strict=True)
    ]
    frame = pl.DataFrame([pl.Series("time", seconds, nan_to_null=True), *columns])
    check_columns(frame.width)
    known = {
        new: units[old] for new, old in zip(names[1:], channels, strict=True) if units.get(old)
    }
    return Cells(frame, format, Header(names, known, 0), timebase=timebase)


def between_resets(seconds: Floats) -> list[slice]:
    """The stretches of messages between which the logger's clock was set back."""
    resets = np.flatnonzero(np.diff(seconds) < -SET_BACK) + 1
    return list(starmap(slice, pairwise([0, *resets.tolist(), len(seconds)])))
