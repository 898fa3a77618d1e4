"""Values that are no readings: codes for missing, and rows shifted sideways."""

from dataclasses import replace

import numpy as np
import polars as pl

from leadline.core.names import find, folded
from leadline.core.records import Array, Mask
from leadline.core.settings import ReadSettings
from leadline.io.notes import Note
from leadline.io.parsing import numbers
from leadline.io.parsing.columns import Column


def without_codes(
    name: str, columns: list[Column], settings: ReadSettings, notes: list[Note]
) -> tuple[list[Column], dict[str, tuple[float, ...]]]:
    words = pl.Series(settings.missing, dtype=pl.String).str.replace(",", ".")
    given = words.str.replace("−", "-").cast(pl.Float64, strict=False).drop_nulls().to_list()
    measured = {column.name: column.values for column in columns if column.kind == "number"}
    codes: dict[str, list[float]] = {column: [] for column in measured}
    if "none" not in map(folded, settings.missing):
        codes = {column: numbers.missing_codes(values) for column, values in measured.items()}
        if known := {code for found in codes.values() for code in found}:
            codes = {c: numbers.missing_codes(values, known) for c, values in measured.items()}
        for earlier, known_codes in settings.guessed.missing.items():
            if column_name := find(earlier, measured):
                codes[column_name] += known_codes
    result = []
    for column in columns:
        for code in dict.fromkeys([*codes[column.name], *given] if column.name in codes else ()):
            if len(rows := np.flatnonzero(column.values == code)):
                column = _blanked(column, rows)
                notes.append(
                    Note(name, "missing-code", f"{code:g} means missing", column.name, rows)
                )
        result.append(column)
    return result, {column: tuple(dict.fromkeys(found)) for column, found in codes.items() if found}


def _blanked(column: Column, rows: Array) -> Column:
    values = column.values.copy()
    values[rows] = None if values.dtype == object else np.nan
    return replace(column, values=values)


def without_shifted_rows(
    name: str, columns: list[Column], overfull: Mask, notes: list[Note]
) -> tuple[list[Column], Mask]:
    """Blank the rows whose values stand in the wrong columns; stray text gives them away."""
    shifted, worded = overfull.copy(), np.zeros(len(overfull), bool)
    for column in columns:
        if column.stray is not None and column.stray.count():
            rows = column.stray.is_not_null().to_numpy()
            worded |= rows
            text = f"text such as {column.stray.drop_nulls()[0][:40]!r} is read as missing"
            notes.append(Note(name, "stray-text", text, column.name, np.flatnonzero(rows)))
    measured = [column.values for column in columns if column.kind == "number"]
    suspects, sound = np.flatnonzero(worded), np.flatnonzero(~worded & ~overfull)
    if len(suspects) and len(sound) and len(measured) > 2:
        before = sound[np.maximum(np.searchsorted(sound, suspects) - 1, 0)]
        now, was = (np.array([values[rows] for values in measured]) for rows in (suspects, before))
        own = np.abs(now - was)
        for moved in (
            np.abs(now[1:] - was[:-1]) < 0.1 * np.minimum(own[1:], np.abs(was[:-1])),
            np.abs(now[:-1] - was[1:]) < 0.1 * np.minimum(own[:-1], np.abs(was[1:])),
        ):
            shifted[suspects] |= moved.sum(axis=0) >= max(2, len(measured) / 4)
    if not shifted.any():
        return columns, shifted
    rows = np.flatnonzero(shifted)
    text = "values are shifted into the wrong columns, and are read as missing"
    notes.append(Note(name, "shifted", text, rows=rows))
    return [c if c.kind in ("time", "index") else _blanked(c, rows) for c in columns], shifted
