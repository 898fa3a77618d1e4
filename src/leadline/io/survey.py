"""A first look at all of an input, so that what must be guessed is guessed once for all of it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.execution import parallel_map, prefetched
from leadline.core.log import as_text, concat
from leadline.core.names import folded
from leadline.core.settings import Guesses, ReadSettings
from leadline.io.formats.registry import cells_of
from leadline.io.limits import NotData
from leadline.io.long_format import widened
from leadline.io.parsing import numbers
from leadline.io.parsing.codes import extreme_rows
from leadline.io.parsing.numbers import Ambiguous
from leadline.io.runs.clock_faults import SHUFFLED
from leadline.io.runs.joining import Part, parts_of
from leadline.io.runs.labels import label_columns, rows_by_label
from leadline.io.sources import Source
from leadline.io.table import Table, TableMaker
from leadline.io.time.stamps import date_order

_OTHER_SUFFIXES = {
    *(".md", ".rst", ".html", ".htm", ".pdf", ".doc", ".docx", ".py", ".ipynb", ".toml", ".yaml"),
    *(".yml", ".ini", ".xml", ".png", ".jpg", ".jpeg", ".svg", ".zip", ".leadline"),
    *(".dbc", ".tdms_index"),
}
FEWEST_OF_A_PIECE = 50  # rows in a sample
_FEWEST_DISTINCT = 10  # distinct numbers make a sensor, however often it says ERR


@dataclass(frozen=True)
class Surveyed:
    """A source, the settings that read it, and the `tables` of its pieces or samples of them."""

    source: Source
    settings: ReadSettings
    tables: list[Table]

    @property
    def guesses(self) -> Guesses:
        return combined(table.guesses for table in self.tables)

    @cached_property
    def parts(self) -> list[Part]:
        """Its rows by run and group. A column that mostly numbers them is no sensor."""
        votes = Counter[str]()
        for column in (c for table in self.tables for c in table.columns if c.kind != "empty"):
            votes[column.name] += len(column.values) * (
                -1 if column.kind in ("time", "index") else 1
            )
        log = concat([table.log for table in self.tables])
        return list(parts_of(log, [n for n in log.channels if votes[n] >= 0], self.settings))

    @property
    def is_shuffled(self) -> bool:
        """Such a file, like one with its newest row first, can only be put in order whole."""
        steps = np.concatenate([np.diff(part.log.time) for part in self.parts])
        return bool(np.sum(steps < 0) > SHUFFLED * len(steps))


def tables_of(source: Source, settings: ReadSettings, size: int | None = None) -> Iterator[Table]:
    """A table for each piece of about `size` bytes, and for each change of header."""
    if not source.named and source.suffix in _OTHER_SUFFIXES:
        raise NotData("it is not a log.")
    maker, table, usual = TableMaker(source.name, settings), None, settings.guessed.width
    pieces = cells_of(source, settings, size)
    for cells in prefetched(pieces) if size and source.unpacked_size > size else pieces:
        if settings.transpose and _differs(cells.frame.width, usual):
            yield from tables_of(source, replace(settings, transpose=False), size)
            return
        if latest := maker.table(cells):
            if _differs(width := latest.guesses.width, usual):
                raise InputError(
                    f"it has no header and {width} columns, where earlier files had {usual}."
                )
            yield from [table] if table else []
            table = widened(latest, maker.settings)
    if table is None:
        raise NotData("it holds no table of numbers." if maker.notes else "it has no rows of data.")
    yield replace(table, notes=table.notes + maker.notes)


def _differs(width: int | None, usual: int | None) -> bool:
    """A column more or less may be the target."""
    return width is not None and usual is not None and abs(width - usual) > 1


def survey(
    sources: Sequence[Source], settings: ReadSettings, size: int | None, share: float
) -> list[Surveyed | InputError]:
    """Each source, or why it cannot be read. A `share` of the rows is kept.

    A file's own proof of its dates and decimal mark holds. Where it has none, the others decide,
    and then the model. Files that were read otherwise at first are read again.
    """
    survey_file = partial(_survey_file, size, share)
    results = parallel_map(survey_file, [(source, settings) for source in sources], "Reading")
    tables = [table for each in results if isinstance(each, Surveyed) for table in each.tables]
    dated = [each.dates for each in (*tables, *results) if isinstance(each, Table | Ambiguous)]
    found = combined([*(table.guesses for table in tables), settings.guessed])
    order, guessed = found.date_order, settings.guessed
    if dates := [*dict.fromkeys(date for own in dated for date in own)]:
        with suppress(InputError):
            order = date_order(dates, guessed.date_order, "") or order
    text, numeric = _types(tables)
    agreed = replace(
        guessed,
        date_order=order,
        decimal=found.decimal,
        text=(*guessed.text, *text),
        numbers=(*guessed.numbers, *numeric),
    )

    def agrees(table: Table) -> bool:
        own = table.guesses
        same_types = set(text).isdisjoint(own.numbers) and set(numeric).isdisjoint(own.text)
        return own.date_order in (None, order) and same_types

    again = [
        number
        for number, each in enumerate(results)
        if isinstance(each, Ambiguous)
        or (isinstance(each, Surveyed) and not all(map(agrees, each.tables)))
    ]
    items = [(sources[number], replace(settings, guessed=agreed)) for number in again]
    for number, result in zip(again, parallel_map(survey_file, items, "Reading"), strict=True):
        results[number] = result
    return results


def _survey_file(
    size: int | None, share: float, item: tuple[Source, ReadSettings]
) -> Surveyed | InputError:
    source, settings = item
    try:
        pieces = tables_of(source, settings, size)
        tables = [table if share == 1 else _sample(table, share, settings) for table in pieces]
    except Ambiguous as ambiguity:
        return _with_all_dates(ambiguity, source, settings, size)
    except InputError as error:
        return error
    return Surveyed(source, settings, tables)


def _with_all_dates(
    ambiguity: Ambiguous, source: Source, settings: ReadSettings, size: int | None
) -> Ambiguous:
    """The doubt of one piece, with the dates of the whole file, which may settle it."""
    if size and ambiguity.dates:
        guessed = replace(settings.guessed, date_order="day-first")
        with suppress(InputError):
            tables = tables_of(source, replace(settings, guessed=guessed), size)
            ambiguity.dates = tuple(date for table in tables for date in table.dates)
    return ambiguity


def _sample(table: Table, share: float, settings: ReadSettings) -> Table:
    """The first rows, the ends of each run, the extremes, and the same moments of every file."""
    log = table.log
    kept = pl.Series(log.time).hash().to_numpy() % math.ceil(3 / share) == 0
    kept[: max(round(share * len(log)), FEWEST_OF_A_PIECE)] = True
    for rows in rows_by_label(log, label_columns(log, settings), {}).values():
        kept[rows[:3]] = kept[rows[-3:]] = True
    for column in table.columns:
        if column.kind == "number":
            kept[extreme_rows(column.values)] = True
    return replace(table.with_columns(table.columns, kept), notes=[])


def _types(tables: list[Table]) -> tuple[list[str], list[str]]:
    """Of the columns that are text in one place and numbers in another: which are which."""
    found = combined(table.guesses for table in tables)
    numeric = {folded(name) for table in tables for name in table.guesses.numbers}
    parts = defaultdict(list)
    disputed = numeric.intersection(map(folded, found.text))
    for column in (column for table in tables for column in table.columns) if disputed else ():
        if folded(column.name) in disputed:
            parts[folded(column.name)].append(column)
    kinds: dict[bool, list[str]] = {True: [], False: []}
    for columns in parts.values():
        text = np.concatenate([as_text(column.values) for column in columns]).tolist()
        cells = pl.Series(columns[0].name, text, pl.String).drop_nulls()
        values = cells.cast(pl.Float64, strict=False).drop_nulls()
        is_number = 2 * len(values) >= len(cells) or values.n_unique() > _FEWEST_DISTINCT
        is_text = numbers.is_identifier(cells) or not is_number
        kinds[is_text] += {column.name for column in columns}
    return kinds[True], kinds[False]


def combined(each: Iterable[Guesses]) -> Guesses:
    """The first guess of each kind, and all the columns."""
    found = list(each)
    text = dict.fromkeys(name for guesses in found for name in guesses.text)
    numeric = dict.fromkeys(n for guesses in found for n in guesses.numbers if n not in text)
    first = {
        name: value
        for guesses in reversed(found)
        for name in ("time", "time_format", "date_order", "decimal", "long", "width", "chosen")
        if (value := getattr(guesses, name))
    }
    return Guesses(**first, text=tuple(text), numbers=tuple(numeric))
