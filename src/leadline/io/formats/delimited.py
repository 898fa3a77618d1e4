"""Delimited text, cut into cells."""

import csv
import io
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.names import find
from leadline.core.settings import TEXT_OPTIONS, ReadSettings
from leadline.io import limits
from leadline.io.formats.dialect import (
    BLANK_CELL,
    QUOTED_CELL,
    SAMPLE_BYTES,
    Dialect,
    described,
    first_lines,
    other_header,
    separator_of,
    sniff,
    split_lines,
)
from leadline.io.formats.preamble import without_preamble
from leadline.io.formats.torn_lines import last_number_is_cut, short_and_torn, without_open_quotes
from leadline.io.parsing.cells import SAMPLE_ROWS, Cells, Row, from_grid
from leadline.io.parsing.header import distinct_names
from leadline.io.parsing.non_data import CUT_SHORT
from leadline.io.parsing.own_columns import OUR_TEXT, as_we_write

_RECENT_BYTES = 2**14
_ADDED_ROWS = 20  # longer lines in a row, which are no accident
_NULLS = ["NA", "N/A", "null", "NULL"]


class DelimitedLines:
    """Follows a new header, wherever it comes. `_recent` shows what a whole line looks like."""

    def __init__(self, settings: ReadSettings, live: bool) -> None:
        self._settings, self._live, self._recent = settings, live, b""
        self._dialect: Dialect | None = None

    def take(self, data: bytes, last: bool) -> list[Cells] | None:
        header_lines = 0 if self._dialect else self._settings.header or 1
        data, torn = without_open_quotes(data, _start_of_line(data, header_lines))
        set_aside = {CUT_SHORT: torn} if torn else {}
        if self._dialect is None:
            self._is_ours = bool(OUR_TEXT.match(data))
            if self._is_ours:
                self._settings = as_we_write(self._settings)
            if self._settings.transpose:
                return [_transposed(data, self._settings)]
            data, titles = without_preamble(data, self._settings.header)
            line_number = self._settings.header and (1 if titles else self._settings.header)
            dialect = sniff(data, replace(self._settings, header=line_number))
            set_aside |= {"titles": [*titles, *dialect.header.titles]} if titles else {}
            if self._live and not last and not self._rows_have_begun(data, dialect):
                return None
            self._dialect = dialect
        dialect, parts = self._dialect, []
        start = end = _start_of_line(data, dialect.skip_lines)
        cells = parse(data, dialect, self._recent)
        dialect = replace(dialect, skip_lines=0)
        if _has_other_header(cells, dialect):
            for line in io.BytesIO(data[start:]):
                end += len(line)
                if header := other_header(line, dialect):
                    parts.append(parse(data[start : end - len(line)], dialect, self._recent))
                    plain = dialect.plain.intersection(header.names)
                    dialect = replace(dialect, header=header, plain=plain)
                    start, self._recent = end, b""
            cells = parse(data[start:], dialect, self._recent)
        if (added := _column_added_at(cells, data, start)) is not None:
            parts.append(parse(data[start : start + added], dialect, self._recent))
            dialect, start, self._recent = (
                _widened(dialect, data[start + added :]),
                start + added,
                b"",
            )
            cells = parse(data[start:], dialect)
        cells = replace(cells, set_aside=set_aside)
        self._remember(data[max(start, len(data) - _RECENT_BYTES) :])
        self._dialect = replace(dialect, header=replace(dialect.header, titles=()))
        return [replace(part, final=last, is_ours=self._is_ours) for part in (*parts, cells)]

    def _rows_have_begun(self, data: bytes, dialect: Dialect) -> bool:
        """Until a header names the model's sensors, one line of numbers may yet be a title."""
        guessed, count = self._settings.guessed, len(data.strip().splitlines())
        named = all(find(name, dialect.header.names) for name in (*guessed.numbers, *guessed.text))
        rows = count - dialect.skip_lines
        sure = rows > 0 and (dialect.plain or count > 1) if named else rows > 1 and dialect.plain
        return bool(sure) or count >= SAMPLE_ROWS

    def _remember(self, data: bytes) -> None:
        recent = self._recent + data
        cut = recent.find(b"\n", -_RECENT_BYTES) + 1 if len(recent) >= _RECENT_BYTES else 0
        self._recent = recent[cut:]

    def plain_rows(self, data: bytes) -> list[Row] | None:
        assert self._dialect is not None
        with suppress(ValueError, csv.Error):
            lines = csv.reader(data.decode().splitlines(), delimiter=self._dialect.separator)
            rows = [dict(zip(self._dialect.header.names, line, strict=True)) for line in lines]
            self._remember(data)
            return [*rows]
        return None


def _column_added_at(cells: Cells, data: bytes, start: int) -> int | None:
    """The byte from which all lines are longer than the header, with their other cells in place."""
    if cells.long is None or not cells.long[-_ADDED_ROWS:].all() or len(cells.long) < _ADDED_ROWS:
        return None
    first = int(np.flatnonzero(np.append(True, ~cells.long))[-1])
    numbers = cells.frame.select(pl.all().str.replace(",", ".").cast(pl.Float64, strict=False))
    before, after = numbers[max(first - 200, 0) : first], numbers[first : first + _ADDED_ROWS]
    for old, new in zip(before, after, strict=True) if first else ():
        if bool(old.count()) != bool(new.count()):
            return None
        if old.count():
            low, high, middle = (float(v) for v in (old.min(), old.max(), new.median()))  # type: ignore[arg-type]
            if not low - (high - low) <= middle <= high + (high - low):
                return None
    data = data[start:]
    is_a_row_per_line = len(data.splitlines()) == cells.frame.height
    return _start_of_line(data, first) if first and is_a_row_per_line else None


def _widened(dialect: Dialect, rows: bytes) -> Dialect:
    width = max(map(len, split_lines(first_lines(rows), dialect.separator)[0]))
    limits.check_columns(width)
    header = dialect.header
    names = distinct_names([*header.names, *[""] * (width - len(header.names))])
    unnamed = header.unnamed.union(names[len(header.names) :])
    return replace(dialect, header=replace(header, names=names, unnamed=unnamed, titles=()))


def _start_of_line(data: bytes, line: int) -> int:
    return sum(map(len, islice(io.BytesIO(data), line)))


def _transposed(data: bytes, settings: ReadSettings) -> Cells:
    limits.check_columns(data.strip().count(b"\n") + 1)
    separator = separator_of(first_lines(data), settings)
    rows = split_lines(data.decode(errors="replace").splitlines(keepends=True), separator)[0]
    width = max(map(len, rows), default=0)
    columns = [row + [None] * (width - len(row)) for row in rows if any(row)]
    grid = pl.DataFrame([pl.Series(column, dtype=pl.String) for column in columns])
    cells = from_grid(grid, described(separator), replace(settings, transpose=False))
    return replace(cells, options=TEXT_OPTIONS)


def _has_other_header(cells: Cells, dialect: Dialect) -> bool:
    """A quick look at the rows that start with words, which spares a look at every line."""
    text_rows = cells.frame
    may_be_prose = dialect.separator == " " and not dialect.plain
    if pl.Float64 in text_rows.dtypes[:2] or may_be_prose:
        return False
    for name in text_rows.columns[:2]:
        text_rows = text_rows.filter(
            ~text_rows[name].str.contains(r"^\s*[-+.]?\d[^\pL]*$").fill_null(False)
        )
    lines = (
        dialect.separator.join(row)
        for row in text_rows.cast(pl.String).fill_null("").unique().iter_rows()
    )
    return any(other_header(line.encode(), dialect) for line in lines)


def parse(data: bytes, dialect: Dialect, earlier: bytes = b"") -> Cells:
    """The cells of whole lines. Plain numbers are typed at once, unless some cell resists."""
    separator, names = dialect.separator, dialect.header.names
    unfinished = not data.endswith(b"\n")
    if separator == " ":
        data, earlier, separator = _blanks_to_tabs(data), _blanks_to_tabs(earlier), "\t"
    long, start = None, _start_of_line(data, dialect.skip_lines)
    frame = _read_plain(data, separator, dialect)
    if frame is None:
        frame = _read_text(data, separator, len(names) + 1, dialect.skip_lines)
        long = (frame[:, -1].str.strip_chars() != "").fill_null(False).to_numpy()
        frame = frame[:, :-1].rename(dict(zip(frame.columns, names, strict=False)))
    short = torn = np.zeros(frame.height, bool)
    if frame[:, -1].has_nulls():
        known, marked = (
            earlier.count(b"\n"),
            short_and_torn(earlier + data[start:], separator, len(names)),
        )
        if len(marked[0]) == known + frame.height:  # or else cells hold line breaks
            short, torn = (rows[known:] for rows in marked)
    if (
        unfinished
        and frame.height
        and last_number_is_cut(earlier + data[-SAMPLE_BYTES:], separator)
    ):
        short[-1] = torn[-1] = True
    return Cells(
        frame,
        described(dialect.separator),
        dialect.header,
        dialect.decimal,
        short=short,
        long=long,
        torn=torn,
        options=TEXT_OPTIONS,
    )


def _blanks_to_tabs(data: bytes) -> bytes:
    lines = pl.Series([data.decode(errors="replace")]).str.split("\n").explode()
    cells = lines.str.extract_all(BLANK_CELL).list.join("\t")
    return cells.str.join("\n").item().encode()


def _read_plain(data: bytes, separator: str, dialect: Dialect) -> pl.DataFrame | None:
    comma = dialect.decimal == "comma"
    names = dialect.header.names
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=dialect.skip_lines,
            schema={name: pl.Float64 if name in dialect.plain else pl.String for name in names},
            null_values=_NULLS if b"N" in data[-65536:] + data[:65536] else None,
            decimal_comma=comma,
        )
    except pl.exceptions.PolarsError:
        return None
    if (
        comma
        and b"." in data
        and _points_in_numbers(data, _start_of_line(data, dialect.skip_lines), frame)
    ):
        return None
    return frame.rechunk()


def _points_in_numbers(data: bytes, start: int, frame: pl.DataFrame) -> bool:
    """Among decimal commas a point groups thousands, and polars would read it as a decimal."""
    texts = frame.select(pl.col(pl.String).str.count_matches(".", literal=True).sum())
    return data.count(b".", start) > (sum(texts.row(0)) if texts.width else 0)


def _read_text(data: bytes, separator: str, width: int, skip_lines: int) -> pl.DataFrame:
    schema = {f"\0{number}": pl.String for number in range(width)}
    for quote in ('"', None):  # a lone quote, as in 5" pipe, quotes nothing
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                skip_lines=skip_lines,
                schema=schema,
                quote_char=quote,
                encoding="utf8-lossy",
                truncate_ragged_lines=True,
                missing_columns="insert",
                extra_columns="ignore",
                raise_if_empty=False,
            )
            return frame if quote else frame.select(pl.all().str.replace(QUOTED_CELL, "$1"))
        except pl.exceptions.NoDataError:
            return pl.DataFrame(schema=schema)
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
    raise InputError(f"it cannot be read as delimited text: {cause}.")
