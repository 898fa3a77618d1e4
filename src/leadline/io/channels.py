"""What holds for a column throughout an input: its spelling, its unit and its codes for missing."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from leadline.core.errors import InputError
from leadline.core.names import find, folded
from leadline.core.records import Floats
from leadline.core.settings import Guesses, ReadSettings
from leadline.io.notes import Note
from leadline.io.parsing.codes import FILL_VALUE, Codes, codes_beyond, find_codes, given_codes
from leadline.io.parsing.columns import Column
from leadline.io.parsing.shifted import blanked
from leadline.io.table import Table


class Training(NamedTuple):
    """What a model knows of its input: the `columns` that it needs, their `ranges`, the usual
    `interval` between rows, and the settings that it was `read_with`.
    """

    columns: Sequence[str] = ()
    ranges: Mapping[str, tuple[float, float]] = {}
    interval: float | None = None
    read_with: Mapping[str, Any] = {}

    def check_time(self, name: str, found: Guesses, settings: ReadSettings) -> None:
        if self.columns and settings.guessed.time and not found.time:
            raise InputError(
                f"{name}: the model needs the time, which was in column "
                f"{'+'.join(settings.guessed.time)!r}. Name this input's with --time."
            )


class Channels:
    """`found` are the codes that these tables or training showed, and `codes` all that apply.

    A column that has a training range is judged against that, so that a feed, which has no
    tables to show, is read as a file would be.
    """

    def __init__(self, tables: Sequence[Table], settings: ReadSettings, training: Training) -> None:
        names = [[column.name for column in table.columns] for table in tables]
        self._spelling = _spellings([list(training.columns), *names])
        self._by_folded = {folded(name): name for name in training.columns}
        self.units: dict[str, str] = {}
        parts: dict[str, list[Floats]] = {name: [] for name in self._spelling.values()}
        for column in (column for table in tables for column in table.columns):
            name = self._spelling[column.name]
            self.units |= {name: column.unit} if column.unit else {}
            if column.kind == "number" and name not in training.ranges:
                parts[name].append(column.values)
        self.found: Codes = {}
        if "none" not in map(folded, settings.missing):
            self.found, earlier = find_codes(parts), settings.guessed.missing
            known = {code for codes in earlier.values() for code in codes}
            self.found |= {n: codes_beyond(*ends, known) for n, ends in training.ranges.items()}
            for spelled, codes in earlier.items():
                if own := find(spelled, parts):
                    self.found[own] = tuple(dict.fromkeys((*self.found.get(own, ()), *codes)))
        given = given_codes(settings.missing) if settings.missing else ()
        self.codes = {name: (*self.found.get(name, ()), *given) for name in parts}

    def conformed(self, table: Table) -> Table:
        """A table in the spelling of the whole input, and without its codes."""
        columns, notes = [], list(table.notes)
        for column in table.columns:
            name = self._spelling.get(column.name) or self._by_folded.get(folded(column.name))
            column = replace(column, name=name or column.name)
            for code in self._codes_in(column):
                column, text = (
                    blanked(column, rows := column.values == code),
                    f"{code:g} means missing",
                )
                notes.append(
                    Note(table.name, "missing-code", text, column.name, table.log.row[rows])
                )
            columns.append(column)
        return replace(table.with_columns(columns), notes=notes)

    def _codes_in(self, column: Column) -> list[float]:
        values, codes = column.values, self.codes.get(column.name, ())
        if column.kind != "number" or not codes:
            return []
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        fills = [end for end in (low, high) if abs(end) >= FILL_VALUE]
        possible = (code for code in dict.fromkeys((*codes, *fills)) if low <= code <= high)
        return [code for code in possible if (values == code).any()]


def _spellings(names: list[list[str]]) -> dict[str, str]:
    """Each name's first spelling. Names that one file tells apart by case alone stay apart."""
    apart = set()
    for own in names:
        keys = [folded(name) for name in own]
        if len(set(keys)) < len(keys):
            apart |= {key for key in keys if keys.count(key) > 1}
    first: dict[str, str] = {}
    return {
        name: name if folded(name) in apart else first.setdefault(folded(name), name)
        for own in names
        for name in own
    }
