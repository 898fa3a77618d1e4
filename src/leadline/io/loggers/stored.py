"""Files that store one topic or channel after another, as pieces in order of time."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from leadline.core.records import Array
from leadline.io.limits import check_columns
from leadline.io.loggers.topics import Decoded, Topic, joined

_FEWEST_ROWS = 100  # in a block, so that a slow topic is not read a row at a time


@dataclass(frozen=True)
class Vector:
    """A channel that is still in its file. `kind` is that of its NumPy type."""

    length: int
    kind: str
    read: Callable[[slice], Array]

    def mapped(self, function: Callable[[Array], Array], kind: str = "f") -> Vector:
        return Vector(self.length, kind, lambda rows: function(self.read(rows)))


class StoredTopic(NamedTuple):
    seconds: Vector
    channels: dict[str, Vector]


def columns_of(name: str, matrix: Vector, width: int) -> dict[str, Vector]:
    """A vector for each of the `width` numbers in a row. They share each block that is read."""
    check_columns(width)

    @lru_cache(maxsize=1)
    def block(start: int, stop: int) -> Array:
        return matrix.read(slice(start, stop)).reshape(-1, width)

    def column(number: int) -> Vector:
        return replace(matrix, read=lambda rows: block(rows.start, rows.stop)[:, number])

    return {name + f"[{number}]" * (width > 1): column(number) for number in range(width)}


def piece_share(piece_bytes: int | None, rows: int, columns: int) -> float:
    """The share of a table of this shape that makes a piece."""
    return min(piece_bytes / max(8 * rows * columns, 1), 1) if piece_bytes else 1


def blocks(rows: int, share: float) -> list[slice]:
    size = max(math.ceil(rows * share), _FEWEST_ROWS)
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def in_order_of_time(seconds: Iterable[Array]) -> bool:
    """Whether blocks of times rise throughout. Only then can topics be merged piece by piece."""
    latest = -np.inf
    for block in filter(len, seconds):
        if not (np.diff(block, prepend=latest) >= 0).all():
            return False
        latest = block[-1]
    return True


def vector_pieces(
    notes: Decoded, topics: Mapping[str, StoredTopic], piece_bytes: int | None
) -> Iterator[Decoded]:
    """`notes` has the file's units, its timebase and what was skipped."""
    topics = {name: topic for name, topic in topics.items() if topic.channels}
    totals = {name: topic.seconds.length for name, topic in topics.items()}
    columns = sum(len(topic.channels) for topic in topics.values())
    share = piece_share(piece_bytes, max(totals.values(), default=0), columns)
    times = (map(own.seconds.read, blocks(own.seconds.length, share)) for own in topics.values())
    share = share if share < 1 and all(map(in_order_of_time, times)) else 1

    def stream(name: str) -> Iterator[Decoded]:
        seconds, channels = topics[name]
        for rows in blocks(seconds.length, share):
            values = {own: vector.read(rows).astype(float) for own, vector in channels.items()}
            yield Decoded({name: Topic(seconds.read(rows).astype(float), values)})

    notes = replace(notes, totals=totals if share < 1 else {})
    return interleaved(notes, [stream(name) for name in topics], share < 1)


def interleaved(
    notes: Decoded, streams: Sequence[Iterator[Decoded]], in_pieces: bool
) -> Iterator[Decoded]:
    """Streams that each cover the whole recording, cut at the same moments."""
    if not (in_pieces and streams):
        yield _together([*(piece for stream in streams for piece in stream), notes])
        return
    queues = [_Queue(stream) for stream in streams]
    while any(not queue.is_exhausted for queue in queues):
        until = min(queue.fill() for queue in queues)
        yield _together([*(queue.take(until) for queue in queues), notes])
        notes = replace(notes, skipped={})


def _together(pieces: Sequence[Decoded]) -> Decoded:
    return joined(pieces, in_order=False)


class _Queue:
    """What has been read of a stream and not yet taken."""

    def __init__(self, stream: Iterator[Decoded]) -> None:
        self._stream, self._waiting, self._block_rows = stream, Decoded(), 1
        self.is_exhausted = False

    def fill(self) -> float:
        """Hold a block or more. Returns the time up to which the stream is known."""
        while not self.is_exhausted and _rows(self._waiting) < self._block_rows:
            if (block := next(self._stream, None)) is None:
                self.is_exhausted = True
            else:
                self._waiting = _together([self._waiting, block])
                self._block_rows = max(_rows(block), 1)
        times = (topic.seconds for topic in self._waiting.topics.values())
        return math.inf if self.is_exhausted else _latest(times)

    def take(self, until: float) -> Decoded:
        taken, left = replace(self._waiting, topics={}), Decoded()
        for name, topic in self._waiting.topics.items():
            cut = int(np.append(topic.seconds > until, True).argmax())
            taken.topics[name] = topic.take(slice(cut))
            left.topics[name] = topic.take(slice(cut, None))
        self._waiting = left
        return taken


def _rows(decoded: Decoded) -> int:
    return sum(len(topic.seconds) for topic in decoded.topics.values())


def _latest(times: Iterable[Array]) -> float:
    return max(float(np.fmax.reduce(own, initial=-np.inf)) for own in times)
