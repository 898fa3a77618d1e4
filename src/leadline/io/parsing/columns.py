"""Cells to typed columns: numbers, truth values, labels and times."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from leadline.core.names import find, matches_of, unit_of
from leadline.core.records import Array, Floats
from leadline.core.settings import DecimalMark, ReadSettings
from leadline.io.parsing import numbers
from leadline.io.parsing.cells import Cells

_FEW = 30  # distinct labels
_WORDS = re.compile(r"[^\W\d_]+(?:[-_ ][^\W\d_]+)*")
_DURATION = r"^(?:(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)|(\d+):([0-5]\d\.\d+))$"
_NOT_LABELS = numbers.BLANK_WORDS | {"inf", "infinity", "mm"}
ColumnKind = Literal["number", "boolean", "text", "time", "index", "empty"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: ColumnKind
    values: Array
    unit: str | None = None
    stray: pl.Series | None = None  # cells that held text where a value belongs, else null


def typed_columns(
    cells: Cells, clocks: Collection[str], mark: DecimalMark | None, settings: ReadSettings
) -> list[Column]:
    """`clocks` are the columns of times. Of those, only which cells are filled is kept."""
    names = cells.frame.columns
    asked: dict[str, ColumnKind] = {}
    requests: list[tuple[ColumnKind, list[str]]] = [
        # A format that knows its time knows its types too.
        ("text", [own.name for own in cells.frame if cells.timebase and own.dtype == pl.String]),
        ("number", [name for name in names if find(name, settings.guessed.numbers)]),
        ("text", [name for name in names if find(name, settings.guessed.text)]),
        ("number", _those_present(settings.number, names)),
        ("text", _those_present(settings.text, names)),
    ]
    for kind, chosen in requests:
        asked |= dict.fromkeys(chosen, kind)
    blanks = [word.strip() for word in settings.missing]
    columns = []
    for cell_column in cells.frame:
        name = cell_column.name
        if name in clocks:
            column = Column(name, "time", _presence(cell_column))
        elif cell_column.dtype.is_nested() or cell_column.dtype in (pl.Binary, pl.Object):
            column = Column(name, "empty", np.full(len(cell_column), np.nan))
        else:
            column = _typed(cell_column, asked.get(name), blanks, mark, settings)
        unit = cells.header.units.get(name) or column.unit or unit_of(name)
        columns.append(replace(column, unit=unit))
    return columns


def _those_present(patterns: tuple[str, ...], names: list[str]) -> list[str]:
    """Other files may have the rest."""
    return [name for pattern in patterns for name in matches_of(pattern, names)]


def _presence(column: pl.Series) -> Floats:
    if not column.has_nulls():
        return np.zeros(len(column))
    return np.where(column.is_null().to_numpy(), np.nan, 0.0)


def _typed(
    cells: pl.Series,
    asked: ColumnKind | None,
    blanks: list[str],
    mark: DecimalMark | None,
    settings: ReadSettings,
) -> Column:
    name = cells.name
    if cells.dtype == pl.Boolean:
        return Column(name, "boolean", cells.cast(pl.Float64).to_numpy())
    if cells.dtype == pl.Duration:
        return Column(name, "number", _finite(cells.dt.total_microseconds() / 1e6), "s")
    if cells.dtype.is_numeric() and asked != "text":
        return Column(name, "number", _finite(cells))
    if not cells.count() and asked != "text":
        return Column(name, "number", np.full(len(cells), np.nan))
    if cells.dtype == pl.String and not blanks and (plain := _of_few_words(cells, asked)):
        return plain
    text = numbers.tidied(cells.cast(pl.String))
    text = text.set(text.is_in(blanks).fill_null(False), None) if blanks else text
    if asked == "text":
        return Column(name, "text", text.to_numpy())
    sample = text.drop_nulls()
    sample = sample.gather_every(len(sample) // 2000 + 1)
    if numbers.as_truths(sample).count() > 0.9 * len(sample):
        values = numbers.as_truths(text).fill_null(text.cast(pl.Float64, strict=False))
        return Column(name, "boolean", _finite(values), stray=_unread(text, values))
    if len(sample) and sample.str.contains(_DURATION).all():
        return Column(name, "number", _seconds_in(text), "s")
    if asked == "number" or not numbers.is_identifier(sample):
        if (degrees := numbers.as_coordinates(text)) is not None:
            return Column(name, "number", _finite(degrees), "°", _unread(text, degrees))
        suffix = numbers.shared_suffix(sample)
        bare, unit = (text.str.strip_suffix(suffix), suffix.strip()) if suffix else (text, None)
        values = numbers.as_numbers(bare, mark or settings.guessed.decimal, bool(settings.decimal))
        # A sensor that says ERR most of the time is still a sensor, if its numbers vary.
        varied = values.drop_nulls().head(1000).n_unique() > max(10, sample.n_unique() // 2)
        stray = _unread(text, values)
        is_mostly = asked or 2 * values.count() >= text.count() or varied
        if stray is not None and not asked and numbers.are_positions(stray, values):
            return Column(name, "text", text.to_numpy())
        if is_mostly or (
            stray is not None and numbers.is_code_for_missing(stray.drop_nulls(), values)
        ):
            return Column(name, "number", _finite(values), unit, stray)
    return Column(name, "text", text.to_numpy())


def _seconds_in(text: pl.Series) -> Floats:
    parts = (
        text.str.extract_groups(_DURATION).struct.unnest().cast(pl.Float64, strict=False).to_numpy()
    )
    return np.fmax(parts[:, :3] @ [3600, 60, 1], parts[:, 3:] @ [60, 1])


def _of_few_words(cells: pl.Series, asked: ColumnKind | None) -> Column | None:
    """A short cut for truth values, and for labels that are plain words."""
    if len(words := set(cells.head(100)) - {None}) > _FEW or not all(map(_WORDS.fullmatch, words)):
        return None
    distinct = [word for word in cells.unique().head(_FEW + 2) if word is not None]
    keys = [word.lower() for word in distinct]
    if len(keys) > _FEW or not all(map(_WORDS.fullmatch, keys)) or _NOT_LABELS.intersection(keys):
        return None
    truths = [numbers.TRUTH_WORDS.get(key) for key in keys]
    if keys and None not in truths and asked != "text":
        values = cells.replace_strict(distinct, truths, return_dtype=pl.Float64)
        return Column(cells.name, "boolean", values.to_numpy())
    are_labels = keys and asked != "number" and set(truths) == {None}
    return Column(cells.name, "text", cells.to_numpy()) if are_labels else None


def _finite(column: pl.Series) -> Floats:
    values = column.cast(pl.Float64).to_numpy()
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def _unread(text: pl.Series, values: pl.Series) -> pl.Series | None:
    return text.set(values.is_not_null(), None) if values.count() < text.count() else None
