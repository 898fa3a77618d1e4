"""Delimited text, cut into cells."""

import io
import re
from dataclasses import replace

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.records import Mask
from leadline.core.settings import ReadSettings
from leadline.io import limits
from leadline.io.formats.dialect import (
    BLANK_CELL,
    SAMPLE_BYTES,
    Dialect,
    described,
    first_lines,
    separator_of,
    sniff,
    split_lines,
)
from leadline.io.parsing.cells import Cells, from_grid

_NULLS = ["NA", "N/A", "null", "NULL"]


def read_delimited(data: bytes, settings: ReadSettings) -> Cells:
    if settings.transpose:
        separator = separator_of(first_lines(data), settings)
        rows = split_lines(data.decode(errors="replace").splitlines(keepends=True), separator)[0]
        limits.check_columns(len(rows))
        width = max(map(len, rows), default=0)
        columns = [pl.Series(row + [None] * (width - len(row)), dtype=pl.String) for row in rows]
        grid = pl.DataFrame([column for column, row in zip(columns, rows, strict=True) if any(row)])
        return from_grid(grid, described(separator), replace(settings, transpose=False))
    dialect = sniff(data, settings)
    return parse(data, dialect, dialect.skip_lines)


def parse(data: bytes, dialect: Dialect, skip_lines: int = 0) -> Cells:
    """The cells of whole lines. Plain numbers are typed at once, unless some cell resists."""
    separator, names = dialect.separator, dialect.header.names
    unfinished = not data.endswith(b"\n")
    if separator == " ":
        data, separator = _blanks_to_tabs(data), "\t"
    long = None
    frame = _read_plain(data, separator, dialect, skip_lines)
    if frame is None:
        frame = _read_text(data, separator, len(names) + 1, skip_lines)
        long = (frame[:, -1].str.strip_chars() != "").fill_null(False).to_numpy()
        frame = frame[:, :-1].rename(dict(zip(frame.columns, names, strict=False)))
    ragged = frame[:, -1].has_nulls()
    short = _short_rows(data, separator, skip_lines, frame) if ragged else None
    if unfinished and frame.height and _last_number_is_cut(data, separator):
        short = np.zeros(frame.height, bool) if short is None else short
        short[-1] = True
    return Cells(
        frame,
        described(dialect.separator),
        dialect.header,
        dialect.decimal,
        short,
        long,
        unfinished,
    )


def _last_number_is_cut(data: bytes, separator: str) -> bool:
    """Whether the last cell has fewer decimals than the fixed number in the cells above it."""
    lines = data[-SAMPLE_BYTES:].decode(errors="replace").splitlines()[1:][-30:]
    cells = [line.rpartition(separator)[2].strip() for line in lines]
    found = [re.fullmatch(r"[-+]?\d+(?:[.,](\d*))?", cell) for cell in cells]
    if len(found) < 10 or not all(found):
        return False
    *above, last = (match[1] or "" for match in found if match)
    # Only a writer with a fixed format keeps a zero at the end.
    fixed = len(set(map(len, above))) == 1 and any(digits.endswith("0") for digits in above)
    return fixed and len(last) < len(above[0])


def _blanks_to_tabs(data: bytes) -> bytes:
    lines = pl.Series([data.decode(errors="replace")]).str.split("\n").explode()
    cells = lines.str.extract_all(BLANK_CELL).list.join("\t")
    return cells.str.join("\n").item().encode()


def _read_plain(
    data: bytes, separator: str, dialect: Dialect, skip_lines: int
) -> pl.DataFrame | None:
    comma = dialect.decimal == "comma"
    names = dialect.header.names
    try:
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            skip_lines=skip_lines,
            schema={name: pl.Float64 if name in dialect.plain else pl.String for name in names},
            null_values=_NULLS if b"N" in data[-65536:] + data[:65536] else None,
            decimal_comma=comma,
        )
    except pl.exceptions.PolarsError:
        return None
    if comma and b"." in data and _points_in_numbers(data, skip_lines, frame):
        return None
    return frame.rechunk()


def _points_in_numbers(data: bytes, skip_lines: int, frame: pl.DataFrame) -> bool:
    """Among decimal commas a point groups thousands, and polars would read it as a decimal."""
    above = b"".join(io.BytesIO(data).readlines(SAMPLE_BYTES)[:skip_lines]).count(b".")
    texts = frame.select(pl.col(pl.String).str.count_matches(".", literal=True).sum())
    return data.count(b".") > above + (sum(texts.row(0)) if texts.width else 0)


def _read_text(data: bytes, separator: str, width: int, skip_lines: int) -> pl.DataFrame:
    schema = {f"\0{number}": pl.String for number in range(width)}
    for quote in ('"', None):  # a lone quote, as in 5" pipe, quotes nothing
        try:
            return pl.read_csv(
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
        except pl.exceptions.NoDataError:
            return pl.DataFrame(schema=schema)
        except pl.exceptions.PolarsError as error:
            cause = str(error).splitlines()[0]
    raise InputError(f"it cannot be read as delimited text: {cause}.")


def _short_rows(data: bytes, separator: str, skip_lines: int, frame: pl.DataFrame) -> Mask | None:
    characters = np.frombuffer(data, np.uint8)
    ends = np.append(np.flatnonzero(characters[:-1] == ord("\n")), len(data))
    before = np.searchsorted(np.flatnonzero(characters == ord(separator)), ends)
    counts = np.diff(before, prepend=0)[skip_lines:]
    if len(counts) != frame.height:  # cells hold line breaks, so lines are not rows
        return None
    usual = np.median(counts) if len(counts) > 2 else frame.width - 1
    return counts < min(usual, frame.width - 1)
