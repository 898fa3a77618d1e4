"""One file as it was understood: its cells typed, and what is not data set aside."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import polars as pl

from leadline.errors import InputError, listed
from leadline.io import numbers
from leadline.io.cells import Cells
from leadline.io.limits import NotData
from leadline.io.notes import Note
from leadline.io.times import Times, read_times
from leadline.log import File, Log, Mark, is_missing
from leadline.names import find, folded, matching, unit_of
from leadline.records import Array, Floats, Mask
from leadline.settings import DecimalMark, Guesses, ReadSettings

Kind = Literal["number", "boolean", "text", "time", "index", "empty"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    values: Array
    unit: str | None = None
    stray: pl.Series | None = None  # cells that held text where a value belongs, else null


@dataclass(frozen=True)
class Table:
    """`log` holds the rows in file order, with the columns that can be sensors."""

    format: str
    columns: list[Column]
    log: Log
    guesses: Guesses
    notes: list[Note] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.log.files[0].name


def make_table(name: str, cells: Cells, settings: ReadSettings) -> Table:
    notes = [Note(name, "set-aside", why, lines=tuple(lines)) for why, lines in cells.aside.items()]
    if cells.header.titles:
        notes.append(Note(name, "set-aside", "titles", lines=cells.header.titles))
    frame = cells.frame
    if not frame.height:
        raise NotData("it has no rows of data.")
    texts = [column.head(20_000) for column in frame if column.dtype == pl.String]
    mark = cells.decimal or settings.decimal or numbers.decimal_mark_of(texts)
    times = read_times(frame, cells.header.units, mark or settings.guessed.decimal, settings)
    columns = _typed_columns(cells, times, mark, settings)

    reasons = _reasons_to_set_aside(cells, columns, times)
    keep = ~np.any(list(reasons.values()), axis=0)
    notes += _set_aside_notes(name, cells, reasons, keep)
    seconds = times.seconds
    if not keep.all():
        columns = [_kept(column, keep) for column in columns]
        seconds = seconds[keep] if times.columns else seconds[: keep.sum()]
    columns = [_settled(column, cells) for column in columns]
    columns = [c for c in columns if c.kind != "empty" or c.name not in cells.header.unnamed]
    if not len(seconds) or not any(c.kind in ("number", "boolean", "index") for c in columns):
        raise NotData("it holds no table of numbers.")

    columns, codes = _without_codes(name, columns, settings, notes)
    overfull = np.zeros(len(seconds), bool) if cells.long is None else cells.long[keep]
    columns, shifted = _without_shifted_rows(name, columns, overfull, notes)
    channels = {c.name: c.values for c in columns if c.kind not in ("time", "index")}
    log = Log.of(channels, seconds, File(name, times.timebase))
    guesses = Guesses(
        time=times.columns,
        time_format=times.format,
        date_order=times.date_order,
        decimal=mark,
        text=tuple(column.name for column in columns if column.kind == "text"),
        numbers=tuple(column.name for column in columns if column.kind == "number"),
        missing=codes,
    )
    marks = (shifted * int(Mark.SHIFTED)).astype(np.uint8)
    return Table(cells.format, columns, replace(log, marks=marks), guesses, notes)


def _typed_columns(
    cells: Cells, times: Times, mark: DecimalMark | None, settings: ReadSettings
) -> list[Column]:
    names = cells.frame.columns
    asked: dict[str, Kind] = {}
    requests: list[tuple[Kind, list[str]]] = [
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
        if name in times.columns or name in times.others:
            values = times.seconds if name in times.columns else _presence(cell_column)
            column = Column(name, "time", values)
        elif cell_column.dtype.is_nested() or cell_column.dtype in (pl.Binary, pl.Object):
            column = Column(name, "empty", np.full(len(cell_column), np.nan))
        else:
            column = _typed(cell_column, asked.get(name), blanks, mark, settings)
        unit = cells.header.units.get(name) or column.unit or unit_of(name)
        columns.append(replace(column, unit=unit))
    return columns


def _those_present(patterns: tuple[str, ...], names: list[str]) -> list[str]:
    return matching(
        [p for p in patterns if "*" in p or find(p, names)], names, "--text or --number"
    )


def _presence(column: pl.Series) -> Floats:
    return np.where(column.is_null().to_numpy(), np.nan, 0.0)


def _typed(
    cells: pl.Series,
    asked: Kind | None,
    blanks: list[str],
    mark: DecimalMark | None,
    settings: ReadSettings,
) -> Column:
    name = cells.name
    if cells.dtype == pl.Boolean:
        return Column(name, "boolean", cells.cast(pl.Float64).to_numpy())
    if cells.dtype.is_numeric() and asked != "text":
        return Column(name, "number", _finite(cells))
    text = numbers.tidied(cells.cast(pl.String))
    text = text.set(text.is_in(blanks).fill_null(False), None) if blanks else text
    sample = text.drop_nulls()
    sample = sample.gather_every(len(sample) // 2000 + 1)
    truths = numbers.as_truths(sample).count()
    if asked != "text" and truths > 0.9 * len(sample):
        values = numbers.as_truths(text).fill_null(text.cast(pl.Float64, strict=False))
        return Column(name, "boolean", _finite(values), stray=_unread(text, values))
    if asked == "number" or (asked is None and not numbers.is_identifier(sample)):
        unit = numbers.shared_suffix(sample)
        bare = text.str.strip_suffix(f" {unit}") if unit else text
        values = numbers.as_numbers(bare, mark or settings.guessed.decimal, bool(settings.decimal))
        # A sensor that says ERR most of the time is still a sensor, if its numbers vary.
        varied = values.drop_nulls().head(1000).n_unique() > max(10, sample.n_unique() // 2)
        if asked or 2 * values.count() >= text.count() or varied:
            return Column(name, "number", _finite(values), unit, _unread(text, values))
    return Column(name, "text", text.to_numpy())


def _finite(column: pl.Series) -> Floats:
    values = column.cast(pl.Float64).to_numpy()
    infinite = np.isinf(values)
    return np.where(infinite, np.nan, values) if infinite.any() else values


def _unread(text: pl.Series, values: pl.Series) -> pl.Series | None:
    return text.set(values.is_not_null(), None) if values.count() < text.count() else None


def _reasons_to_set_aside(cells: Cells, columns: list[Column], times: Times) -> dict[str, Mask]:
    frame, count = cells.frame, cells.frame.height
    measured = [column for column in columns if column.kind in ("number", "boolean")]
    valued, worded = np.zeros(count, bool), np.zeros(count, bool)
    for column in measured:
        valued |= ~np.isnan(column.values)
        if column.stray is not None:
            worded |= column.stray.is_not_null().to_numpy()
    timed = ~np.isnan(times.seconds) if times.columns else np.zeros(count, bool)
    filled = np.full(count, frame.width)
    if len(doubtful := np.flatnonzero(~valued)):
        said = (pl.all().cast(pl.String, strict=False).str.strip_chars() != "").fill_null(False)
        simple = frame.select(c.name for c in frame if not c.dtype.is_nested())
        filled[doubtful] = simple[doubtful].select(pl.sum_horizontal(said)).to_series().to_numpy()
    empty = filled == 0
    # A row of missing values is still a row: it has a time, or at least all its cells.
    announces = worded & (filled <= len(times.columns) + 1) & (len(measured) > 1)
    timeless = ~timed & (worded | bool(times.columns) | (filled == 1) & (frame.width > 2))
    message = ~valued & ~empty & (announces | timeless)

    cut = np.zeros(count, bool)
    if cells.short is not None:
        interrupted = np.append((empty | message)[1:], cells.unfinished)
        cut = cells.short & interrupted & ~empty & ~message
    total = np.zeros(count, bool)
    if times.columns and frame[times.columns[0]].dtype == pl.String:
        label = frame[times.columns[0]].tail(8).str.contains(r"^\s*\pL[\pL :.]+$")
        total[-8:] = label.fill_null(False).to_numpy() & ~message[-8:] & ~cut[-8:]
    return {
        "empty rows": empty,
        "messages and repeated headers": message,
        "lines cut short": cut,
        "totals below the table": total,
    }


def _set_aside_notes(name: str, cells: Cells, reasons: dict[str, Mask], keep: Mask) -> list[Note]:
    notes = []
    for reason, rows in reasons.items():
        if not rows.any():
            continue
        places = np.flatnonzero(rows)
        following = np.cumsum(keep)[places]
        lines = []
        for row, next_row in zip(cells.frame[places].iter_rows(), following, strict=True):
            _check_same_header(row, cells.frame.columns, next_row)
            said = " ".join(str(cell) for cell in row if cell is not None).strip()
            lines.append(f"before row {next_row}" + (f": {said[:80]}" if said else ""))
        notes.append(Note(name, "set-aside", reason, lines=tuple(lines)))
    return notes


def _check_same_header(row: tuple, names: list[str], next_row: int) -> None:
    if not any(isinstance(cell, str) for cell in row):
        return
    place = {folded(name): index for index, name in enumerate(names)}
    cells = [folded(str(cell)) for cell in row if cell is not None]
    known = [(index, place[cell]) for index, cell in enumerate(cells) if cell in place]
    if len(known) > 1 and len(cells) == len(row) and any(now != was for now, was in known):
        raise InputError(
            f"before row {next_row} a second header puts the columns in another order "
            f"({listed(row)}). Split the file there."
        )


def _kept(column: Column, keep: Mask) -> Column:
    stray = None if column.stray is None else column.stray.filter(keep)
    return replace(column, values=column.values[keep], stray=stray)


def _settled(column: Column, cells: Cells) -> Column:
    """Tell the columns with no values, and the row numbers that a saved data frame leaves."""
    values = column.values
    if column.kind != "time" and is_missing(values[:100]).all() and is_missing(values).all():
        return replace(column, kind="empty", values=np.full(len(values), np.nan))
    nameless = column.name in cells.header.unnamed and cells.header.start > 0
    numbered = nameless or folded(column.name) in ("id", "index", "row", "record", "unnamed: 0")
    if column.kind == "number" and numbered and len(values) > 2 and (np.diff(values) == 1).all():
        return replace(column, kind="index")
    return column


def _without_codes(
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
        for earlier, habitual in settings.guessed.missing.items():
            if column_name := find(earlier, measured):
                codes[column_name] += habitual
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


def _without_shifted_rows(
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
