"""Messages, each with one sensor or several, gathered into rows."""

import json
import math
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from queue import Empty, Queue
from typing import Any

from leadline.core.names import (
    LATITUDE_WORDS,
    LONGITUDE_WORDS,
    find,
    folded,
    names_a_coordinate,
    unit_of,
    without_unit,
)
from leadline.core.settings import ReadSettings
from leadline.io.channels import Training, renames_in
from leadline.io.mqtt.broker import Message

_TIME_NAMES = ("time", "timestamp", "ts")
_LEAST_WAIT = 1.0  # seconds, for the rest of a row
_PAUSE = 0.6  # of an interval; two sensors that take turns are half of one apart
_LONGEST_MESSAGE = 2**20  # bytes
_MOST_WARNINGS = 100

Fields = dict[str, Any]


class RowGatherer:
    """A row is done when it has every sensor, when a sensor or another time comes for the next
    row, after one usual interval, or at a pause. So a lost message does not shift the later rows.

    `prefix` is the part of a topic that all have in common.
    """

    def __init__(
        self, training: Training, settings: ReadSettings, prefix: str, tell: Callable[[str], None]
    ) -> None:
        given = settings.time and tuple(settings.time.split("+"))
        self._times = () if settings.time == "none" else given or settings.guessed.time
        labels = [
            own for own in (settings.run, settings.group) if own not in (None, "file", "folder")
        ]
        self._known = [*training.columns, *self._times, *filter(None, labels)]
        self._sensors, self._renames = set(training.columns), renames_in(settings.rename)
        self._has_origin, self._has_labels = bool(settings.origin), bool(labels)
        self._wait = max(training.interval or 0, _LEAST_WAIT)
        self._prefix, self._tell, self._told = prefix, tell, set[str]()
        self._topic_of: dict[str, str] = {}  # of each column that has been heard
        self._row, self._in_row, self._began, self._is_first = Fields(), set[str](), 0.0, True
        self._latest = 0.0

    @property
    def deadline(self) -> float:
        """When the open row is given up on. A full first row waits briefly for a time."""
        if not self._in_row & self._sensors:
            return math.inf
        if self._is_first and self._sensors <= self._in_row:
            return self._began + _LEAST_WAIT
        return min(self._began + self._wait, self._latest + _PAUSE * self._wait)

    def add(self, message: Message) -> list[Fields]:
        rows = self.close() if message.arrived > self.deadline else []
        for fields in self._objects(message):
            named = self._named(fields, message.topic)
            if any(self._starts_a_row(*each, len(fields)) for each in named.items()):
                rows += self.close()
            self._began = self._began if self._in_row & self._sensors else message.arrived
            self._row |= dict(named.values())
            self._latest = message.arrived if named else self._latest
            self._in_row |= named.keys()
            expected = self._sensors.union(self._topic_of, self._times if self._is_first else ())
            rows += self.close() if expected <= self._in_row else []
        return rows

    def _starts_a_row(self, column: str, field: tuple[str, Any], count: int) -> bool:
        """A time or a label that comes along with readings may be given again for the same row."""
        is_repeated = (
            column not in self._sensors and count > 1 and self._row.get(field[0]) == field[1]
        )
        return column in self._in_row and not is_repeated

    def close(self) -> list[Fields]:
        """The open row, if it has a sensor. Where messages have no time, it is when they came."""
        row, received = self._row, self._in_row
        self._row, self._in_row = {}, set()
        if not received.difference(self._times):
            return []
        self._is_first = False
        if self._times and self._topic_of.keys().isdisjoint(self._times):
            row[self._times[0]] = datetime.fromtimestamp(self._began, UTC)
        return [row]

    def _objects(self, message: Message) -> list[Fields]:
        """A bare value, or one under the key `value`, is named by its topic."""
        if len(message.payload) > _LONGEST_MESSAGE:
            self._warn_once(f"{message.topic}: a message of over 1 MB is left out.")
            return []
        content: Any = (text := message.payload.decode(errors="replace").strip()) or None
        try:
            content = json.loads(text)
            json.dumps(content, ensure_ascii=False).encode()  # JSON can spell half a character
        except ValueError, RecursionError:
            if text.startswith(("{", "[", '"')):
                self._warn_once(f"{message.topic}: a message that is not valid JSON is left out.")
                return []
        objects = [
            own if isinstance(own, dict) else {"": own}
            for own in (content if isinstance(content, list) else [content])
        ]
        return [
            {
                "" if folded(key) == "value" and not find(key, self._known) else key: value
                for key, value in own.items()
            }
            for own in objects
        ]

    def _named(self, fields: Fields, topic: str) -> dict[str, tuple[str, Any]]:
        """By the model's column: the name under which to pass each value on, and the value."""
        named = {}
        for key, value in fields.items():
            path = f"{topic}/{key}" if key else topic
            names = [path, path.removeprefix(self._prefix), key or topic.rpartition("/")[2]]
            if isinstance(value, dict | list) or not (
                found := next(filter(None, map(self._column, names)), None)
            ):
                continue
            column, name = found
            first = self._topic_of.setdefault(column, topic)
            if first == topic or column in self._times or self._has_labels:
                named[column] = name, value
            else:
                self._warn_once(
                    f"{topic} is left out, because {column} already comes from {first}."
                )
        if len(fields) > 1 and named.keys() <= set(self._times):
            named = {}
        if not named:
            self._warn_once(
                f"{topic} has nothing that the model needs. --rename maps a topic to a sensor."
            )
        return named

    def _column(self, name: str) -> tuple[str, str] | None:
        """The column that a name means, and the name by which the reader will know it."""
        renamed = self._renames.get(folded(name))
        meant = renamed or name
        bare = [own for own in self._known if find(without_unit(meant), [without_unit(own)])]
        if column := find(meant, self._known) or (bare[0] if len(bare) == 1 else None):
            return column, name if unit_of(name) or (renamed and find(meant, [column])) else column
        if folded(name) in _TIME_NAMES and len(self._times) == 1:
            return self._times[0], self._times[0]
        is_position = self._has_origin and names_a_coordinate(
            meant, LATITUDE_WORDS | LONGITUDE_WORDS
        )
        return (meant, name) if is_position else None

    def _warn_once(self, text: str) -> None:
        if text not in self._told and len(self._told) < _MOST_WARNINGS:
            self._told.add(text)
            self._tell(text)


def gathered_rows(messages: Queue[Message], gatherer: RowGatherer) -> Iterator[Fields]:
    while True:
        try:
            yield from gatherer.add(messages.get(timeout=_LEAST_WAIT / 10))
        except Empty:
            yield from gatherer.close() if time.time() > gatherer.deadline else ()
