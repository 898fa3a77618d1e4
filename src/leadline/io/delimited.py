"""Delimited text: its encoding, its separator and its cells."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from charset_normalizer import from_bytes

from leadline.errors import InputError
from leadline.io import limits
from leadline.io.cells import SAMPLE_ROWS, Cells, from_grid
from leadline.io.header import Header, Row, find_header, is_value
from leadline.io.numbers import BLANK_WORDS
from leadline.names import find
from leadline.records import Mask
from leadline.settings import DecimalMark, ReadSettings

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "blank"}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]
_SAMPLE_BYTES = 2**20
_BLANK_CELL = r'"[^"]*"|\d{1,4}[-/.]\d\d?[-/.]\d{1,4} \d\d?:[\d:.]+|[^\s\[(]+(?: [\[(]\S*[\])])|\S+'
_PLAIN = {
    "point": re.compile(r"[-+]?(?:0|[1-9]\d{0,14})(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    "comma": re.compile(r"[-+]?(?:0|[1-9]\d{0,14})(?:,\d*)?(?:[eE][-+]?\d+)?"),
}
_NULLS = ["NA", "N/A", "null", "NULL"]


@dataclass(frozen=True)
class Dialect:
    """`plain` names the columns whose sample held nothing but plain numbers."""

    separator: str
    header: Header
    skip_lines: int
    plain: frozenset[str]
    decimal: DecimalMark | None


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """Text as UTF-8 with \\n line ends. NUL bytes, left by a power cut, become an empty line."""
    if b"\0" in data:
        data = re.sub(rb"(?:\0\0){2,}", b"\0\0", data)
    if encoding:
        try:
            data = data.decode(encoding, "replace").encode()
        except LookupError:
            raise InputError(f"--encoding: there is no encoding {encoding!r}.") from None
    elif not data.isascii() or b"\0" in data[:2]:
        # NUL bytes count as mess, which must not tip valid UTF-8 over into cp1252.
        fitting = from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5)
        best = next((each for each in fitting if each.encoding == "utf_8"), fitting.best())
        if best is None:
            raise limits.NotData(
                "it is binary, or text in another encoding than UTF-8, UTF-16 and cp1252. "
                "If it is text, name its --encoding."
            )
        data = data if best.encoding == "utf_8" and b"\0" not in data[:2] else str(best).encode()
    data = data.removeprefix(b"\xef\xbb\xbf")
    if b"\n" not in data[:_SAMPLE_BYTES]:
        data = data.replace(b"\r", b"\n")
    if b"\0" in data:
        data = re.sub(rb"\0+", b"\n\n", data)
    limits.check_lines(data)
    return data


def read_delimited(data: bytes, settings: ReadSettings) -> Cells:
    if settings.transpose:
        separator = _separator(_head(data), settings)
        rows = _split(data.decode(errors="replace").splitlines(keepends=True), separator)[0]
        limits.check_columns(len(rows))
        width = max(map(len, rows), default=0)
        columns = [pl.Series(row + [None] * (width - len(row)), dtype=pl.String) for row in rows]
        grid = pl.DataFrame([column for column, row in zip(columns, rows, strict=True) if any(row)])
        return from_grid(grid, _described(separator), replace(settings, transpose=False))
    dialect = sniff(data, settings)
    return parse(data, dialect, dialect.skip_lines)


def sniff(data: bytes, settings: ReadSettings) -> Dialect:
    lines = _head(data)
    separator = _separator(lines, settings)
    rows, ends = _split(lines, separator)
    header = find_header(rows, settings.header)
    body = [row for row in rows[header.start :] if len(row) >= len(header.names) - 1]
    columns = {
        name: [row[i] for row in body if i < len(row) and row[i].casefold() not in BLANK_WORDS]
        for i, name in enumerate(header.names)
    }
    decimal = settings.decimal or _decimal_mark([c for cells in columns.values() for c in cells])
    plain = {
        name
        for name, cells in columns.items()
        if cells and all(map(_PLAIN[decimal or "point"].fullmatch, cells))
    }
    labels = {find(name, plain) for name in (*settings.text, *settings.guessed.text)}
    skip_lines = ends[header.start - 1] if header.start else 0
    return Dialect(separator, header, skip_lines, frozenset(plain - labels), decimal)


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
    described = _described(dialect.separator)
    return Cells(frame, described, dialect.header, dialect.decimal, short, long, unfinished)


def _last_number_is_cut(data: bytes, separator: str) -> bool:
    """Whether the last cell has fewer decimals than the fixed number in the cells above it."""
    lines = data[-_SAMPLE_BYTES:].decode(errors="replace").splitlines()[1:][-30:]
    cells = [line.rpartition(separator)[2].strip() for line in lines]
    found = [re.fullmatch(r"[-+]?\d+(?:[.,](\d*))?", cell) for cell in cells]
    if len(found) < 10 or not all(found):
        return False
    *above, last = (match[1] or "" for match in found if match)
    # Only a writer with a fixed format keeps a zero at the end.
    fixed = len(set(map(len, above))) == 1 and any(digits.endswith("0") for digits in above)
    return fixed and len(last) < len(above[0])


def _described(separator: str) -> str:
    return f"text, {_SEPARATORS.get(separator, separator)}-separated"


def _head(data: bytes) -> list[str]:
    end = data.find(b"\n", _SAMPLE_BYTES, _SAMPLE_BYTES + limits.LONGEST_LINE)
    lines = data[: end + 1 if end > 0 else None].split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    return [line.decode(errors="replace") + "\n" for line in lines]


def _split(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Rows of cells, and the number of lines up to the end of each."""
    if separator == " ":
        rows = [[cell.strip('"') for cell in re.findall(_BLANK_CELL, line)] for line in lines]
        return rows, list(range(1, len(lines) + 1))
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        reader = csv.reader(lines, delimiter=separator, quoting=quoting, strict=True)
        try:
            read = [(row, reader.line_num) for row in reader]
        except csv.Error:
            continue
        return [row for row, _ in read], [end for _, end in read]
    return [line.rstrip().split(separator) for line in lines], list(range(1, len(lines) + 1))


def _separator(lines: list[str], settings: ReadSettings) -> str:
    """The separator that gives the steadiest number of cells, and the most values among them."""
    if settings.separator:
        by_name = {name: mark for mark, name in _SEPARATORS.items()} | {"\\t": "\t"}
        separator = by_name.get(settings.separator.lower(), settings.separator)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise InputError(f"--separator takes one character, not {settings.separator!r}.")
        return separator
    lines = [line[:4096] for line in lines if line.strip()]
    sample = lines[len(lines) // 2 :][:40]

    def merit(separator: str) -> float:
        rows = _split(sample, separator)[0]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        if width < 2 or not any(separator in line for line in lines[: len(lines) // 2 + 1]):
            return 0
        cells = [cell.strip() for row in rows for cell in row if cell.strip()] or [""]
        values = sum(is_value(cell) and cell[-1] != "," for cell in cells) / len(cells)
        rival = any(mark in cell for cell in cells[:200] for mark in "\t;") or (
            separator == " " and any(cell.count(",") > 1 for cell in cells[:200])
        )
        return (1 + count / len(rows)) * (0.1 + values) * (0.5 if rival else 1)

    merits = {separator: merit(separator) for separator in _SEPARATORS}
    merits[" "] *= 0.6  # blanks also stand inside cells, so they must win clearly
    return max(merits, key=merits.__getitem__)


def _decimal_mark(cells: list[str]) -> DecimalMark | None:
    """The mark, where the sample shows it beyond doubt: 1,234 might be a thousand and more."""
    text = "\n".join(cells[:20_000])
    counts = {
        mark: len(re.findall(rf"(?m)^[-+]?(?:0{sign}\d+|\d+{sign}(?:\d\d?|\d{{4,}}))$", text))
        for mark, sign in (("point", r"\."), ("comma", ","))
    }
    if not any(counts.values()):
        return None
    return "comma" if counts["comma"] > counts["point"] else "point"


def _blanks_to_tabs(data: bytes) -> bytes:
    lines = pl.Series([data.decode(errors="replace")]).str.split("\n").explode()
    cells = lines.str.extract_all(_BLANK_CELL).list.join("\t")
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
    above = b"".join(io.BytesIO(data).readlines(_SAMPLE_BYTES)[:skip_lines]).count(b".")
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
