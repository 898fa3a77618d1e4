"""Rows whose values stand in the wrong columns."""

from dataclasses import replace

import numpy as np

from leadline.core.records import Array, Mask
from leadline.io.notes import Note
from leadline.io.parsing.columns import Column


def blanked(column: Column, rows: Array) -> Column:
    values = column.values.copy()
    values[rows] = None if values.dtype == object else np.nan
    return replace(column, values=values)


def without_shifted_rows(
    name: str, columns: list[Column], overfull: Mask, notes: list[Note]
) -> tuple[list[Column], Mask]:
    """Blank the rows whose values stand in the wrong columns; stray text gives them away."""
    shifted, has_text = overfull.copy(), np.zeros(len(overfull), bool)
    for column in columns:
        if column.stray is not None and column.stray.count():
            rows = column.stray.is_not_null().to_numpy()
            has_text |= rows
            text = f"text such as {column.stray.drop_nulls()[0][:40]!r} is read as missing"
            notes.append(Note(name, "stray-text", text, column.name, np.flatnonzero(rows)))
    measured = [column.values for column in columns if column.kind == "number"]
    suspects, clean = np.flatnonzero(has_text), np.flatnonzero(~has_text & ~overfull)
    if len(suspects) and len(clean) and len(measured) > 2:
        before = clean[np.maximum(np.searchsorted(clean, suspects) - 1, 0)]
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
    return [c if c.kind in ("time", "index") else blanked(c, rows) for c in columns], shifted
