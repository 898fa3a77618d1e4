"""Lines among the rows that are not data: empty, messages, cut short, totals."""

import numpy as np
import polars as pl

from leadline.core.errors import InputError, listed
from leadline.core.names import folded
from leadline.core.records import Floats, Mask
from leadline.io.notes import Note
from leadline.io.parsing.cells import Cells
from leadline.io.parsing.columns import Column

CUT_SHORT = "lines cut short"


def non_data_rows(
    cells: Cells, columns: list[Column], time_columns: tuple[str, ...], seconds: Floats
) -> dict[str, Mask]:
    """The rows to set aside, by reason."""
    frame, count = cells.frame, cells.frame.height
    measured = [column for column in columns if column.kind in ("number", "boolean")]
    has_value, has_text = np.zeros(count, bool), np.zeros(count, bool)
    for column in measured:
        has_value |= ~np.isnan(column.values)
        if column.stray is not None:
            has_text |= column.stray.is_not_null().to_numpy()
    timed = ~np.isnan(seconds) if time_columns else np.zeros(count, bool)
    filled = np.full(count, frame.width)
    if len(doubtful := np.flatnonzero(~has_value)):
        content = (pl.all().cast(pl.String, strict=False).str.strip_chars() != "").fill_null(False)
        simple = frame.select(c.name for c in frame if not c.dtype.is_nested())
        filled[doubtful] = (
            simple[doubtful].select(pl.sum_horizontal(content)).to_series().to_numpy()
        )
    empty = filled == 0
    # A row of missing values is still a row: it has a time, or at least all its cells.
    is_notice = has_text & (filled <= len(time_columns) + 1) & (len(measured) > 1)
    if cells.short is not None:
        is_notice &= cells.short | ~timed
    timeless = ~timed & (has_text | bool(time_columns) | (filled == 1) & (frame.width > 2))
    message = ~has_value & ~empty & (is_notice | timeless)

    cut = np.zeros(count, bool)
    if cells.short is not None and cells.torn is not None:
        interrupted = np.append((empty | message)[1:], False)
        cut = (cells.torn | cells.short & interrupted) & ~empty & ~message

    total = np.zeros(count, bool)
    if cells.final and time_columns and frame[time_columns[0]].dtype == pl.String:
        label = frame[time_columns[0]].tail(8).str.contains(r"^\s*\pL[\pL :.]+$")
        total[-8:] = label.fill_null(False).to_numpy() & ~message[-8:] & ~cut[-8:]
    return {
        "empty rows": empty,
        "messages and repeated headers": message,
        CUT_SHORT: cut,
        "totals below the table": total,
    }


def set_aside_notes(
    name: str, cells: Cells, reasons: dict[str, Mask], keep: Mask, first_row: int
) -> list[Note]:
    notes = []
    for reason, rows in reasons.items():
        if not rows.any():
            continue
        places = np.flatnonzero(rows)
        following = first_row + np.cumsum(keep)[places]
        lines = []
        for row, next_row in zip(cells.frame[places].iter_rows(), following, strict=True):
            if cells.torn is None:  # text has followed its other headers already
                _check_same_header(row, cells.frame.columns, next_row)
            content = " ".join(str(cell) for cell in row if cell is not None).strip()
            lines.append(f"before row {next_row}" + (f": {content[:80]}" if content else ""))
        notes.append(Note(name, "set-aside", reason, lines=tuple(lines)))
    return notes


def _check_same_header(row: tuple, names: list[str], next_row: int) -> None:
    """Refuse a row that repeats half of the names, unless every name is in its place."""
    if not all(isinstance(cell, str) for cell in row):
        return
    cells, known = [folded(cell) for cell in row], [folded(name) for name in names]
    is_header = sum(cell in known for cell in cells) >= min(2, len(cells) / 2)
    # A name may have gained a group in front or a number behind.
    if is_header and any(cell not in name for cell, name in zip(cells, known, strict=True)):
        raise InputError(
            f"before row {next_row} a second header has other columns, or another order "
            f"({listed(row)}). Split the file there."
        )
