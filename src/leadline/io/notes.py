"""What reading did or noticed, traceable to file and row."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from leadline.core.errors import counted, listed
from leadline.core.log import Log, stretches
from leadline.core.records import Integers, Mask

_MOST_OF_A_KIND = 20


@dataclass(frozen=True)
class Note:
    """`rows` are data rows, from 0. `lines` are lines that were set aside and so are not rows."""

    file: str
    topic: str
    text: str
    column: str | None = None
    rows: Integers = field(default_factory=lambda: np.empty(0, int))
    lines: tuple[str, ...] = ()

    def row_ranges(self) -> list[tuple[int, int]]:
        rows = np.unique(self.rows)
        parts = stretches(rows - np.arange(len(rows)))
        return [(int(rows[part.start]), int(rows[part.stop - 1])) for part in parts]

    def __str__(self) -> str:
        words = f"{self.column}: {self.text}" if self.column else self.text
        if len(self.rows):
            spans = (f"{a}" if a == b else f"{a}–{b}" for a, b in self.row_ranges())
            return f"{words} ({counted(len(self.rows), 'row')}: {listed(spans)})"
        if self.lines:
            return f"{words} ({len(self.lines):,}: {listed(self.lines, 3)})"
        return words

    def as_json(self) -> dict[str, Any]:
        return {
            "file": self.file,
            "topic": self.topic,
            "text": self.text,
            "column": self.column,
            "count": len(self.rows) + len(self.lines),
            "rows": self.row_ranges(),
            "lines": self.lines,
        }


def notes_on(log: Log, rows: Mask | Integers, topic: str, text: str) -> Iterator[Note]:
    """A note for each file that the rows came from."""
    files, numbers = log.file[rows], log.row[rows]
    for file in np.unique(files):
        yield Note(log.files[file].name, topic, text, rows=numbers[files == file])


def merged(notes: Iterable[Note]) -> list[Note]:
    """Notes that say the same of one file, as those of its pieces do, made into one.

    So are many of one kind, whatever they say.
    """
    alike = defaultdict(list)
    for note in notes:
        alike[note.file, note.topic, note.text, note.column].append(note)
    kinds = defaultdict(list)
    for same in alike.values():
        kinds[same[0].file, same[0].topic].append(_as_one(same))
    return [
        note
        for own in kinds.values()
        for note in (own if len(own) <= _MOST_OF_A_KIND else [_counted(own)])
    ]


def _as_one(notes: list[Note]) -> Note:
    rows = np.concatenate([note.rows for note in notes])
    return replace(notes[0], rows=rows, lines=tuple(line for note in notes for line in note.lines))


def _counted(notes: list[Note]) -> Note:
    first = replace(notes[0], rows=np.empty(0, int), lines=())
    return replace(
        _as_one(notes), text=f"{first}; and {len(notes) - 1:,} more of this kind", column=None
    )
