"""What the first lines of delimited text show: its separator, header and decimal mark."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

from leadline.core.errors import InputError
from leadline.core.names import find, folded, matches_of
from leadline.core.settings import DecimalMark, ReadSettings
from leadline.io import limits
from leadline.io.parsing.cells import SAMPLE_ROWS
from leadline.io.parsing.header import Header, Line, distinct_names, find_header, is_value
from leadline.io.parsing.numbers import BLANK_WORDS

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", " ": "blank"}
SAMPLE_BYTES = 2**20
QUOTED_CELL = '^"(.*)"$'  # unquoted cell by cell, where a stray quote breaks the usual rules
BLANK_CELL = (
    r""""[^"]*"|['\[(]?\d{1,4}[-/.]\d\d?[-/.]\d{1,4} \d\d?:[\d:.]+['\])]?"""
    r"|[^\s\[(]+(?: [\[(]\S*[\])])|\S+"
)
_PLAIN = {
    mark: re.compile(rf"(?:[-+]?(?:0|[1-9]\d{{0,14}})(?:{sign}\d*)?(?:[eE][-+]?\d+)?(?:\n|$))++")
    for mark, sign in (("point", r"\."), ("comma", ","))
}


@dataclass(frozen=True)
class Dialect:
    """`plain` names the columns whose sample held nothing but plain numbers."""

    separator: str
    header: Header
    skip_lines: int
    plain: frozenset[str]
    decimal: DecimalMark | None


def sniff(data: bytes, settings: ReadSettings) -> Dialect:
    lines = first_lines(data)
    separator = separator_of(lines, settings)
    rows, ends = split_lines(lines, separator)
    header = find_header(rows, settings.header)
    body = [row for row in rows[header.start :] if len(row) >= len(header.names) - 1]
    # A column as one text takes one match, where its cells would take hundreds.
    columns = {
        name: "\n".join(cell for cell in cells if cell.casefold() not in BLANK_WORDS)
        for name, cells in zip(header.names, zip_longest(*body, fillvalue=""), strict=False)
    }
    decimal = settings.decimal or _decimal_mark("\n".join(columns.values()))
    plain = {name for name, text in columns.items() if _PLAIN[decimal or "point"].fullmatch(text)}
    labels = {find(name, plain) for name in settings.guessed.text}
    labels.update(name for pattern in settings.text for name in matches_of(pattern, [*plain]))
    skip_lines = ends[header.start - 1] if header.start else 0
    return Dialect(separator, header, skip_lines, frozenset(plain - labels), decimal)


def described(separator: str) -> str:
    return f"text, {_SEPARATORS.get(separator, separator)}-separated"


def first_lines(data: bytes) -> list[str]:
    end = data.find(b"\n", SAMPLE_BYTES, SAMPLE_BYTES + limits.LONGEST_LINE)
    lines = data[: end + 1 if end > 0 else None].split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    return [line.decode(errors="replace") + "\n" for line in lines]


def split_lines(lines: list[str], separator: str) -> tuple[list[Line], list[int]]:
    """Rows of cells, and the number of lines up to the end of each."""
    if separator == " ":
        rows = [[cell.strip('"') for cell in re.findall(BLANK_CELL, line)] for line in lines]
        return rows, list(range(1, len(lines) + 1))
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        reader = csv.reader(lines, delimiter=separator, quoting=quoting, strict=True)
        try:
            read = [(row, reader.line_num) for row in reader]
        except csv.Error:
            continue
        rows = [row for row, _ in read]
        if quoting == csv.QUOTE_NONE:
            rows = [[re.sub(QUOTED_CELL, r"\1", cell) for cell in row] for row in rows]
        return rows, [end for _, end in read]
    return [line.rstrip().split(separator) for line in lines], list(range(1, len(lines) + 1))


def separator_of(lines: list[str], settings: ReadSettings) -> str:
    """The separator that gives the steadiest number of cells, and the most values among them."""
    if settings.separator:
        by_name = {name: mark for mark, name in _SEPARATORS.items()} | {"\\t": "\t"}
        separator = by_name.get(settings.separator.lower(), settings.separator)
        if len(separator.encode()) != 1 or separator in '"\r\n':
            raise InputError(f"--separator takes one character, not {settings.separator!r}.")
        return separator
    lines = [line[:4096] for line in lines if line.strip()]
    sample = lines[len(lines) // 2 :][:40]

    def score(separator: str) -> float:
        if not any(separator in line for line in lines[: len(lines) // 2 + 1]):
            return 0
        rows = split_lines(sample, separator)[0]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        if width < 2:
            return 0
        cells = [cell.strip() for row in rows for cell in row if cell.strip()] or [""]
        values = sum(is_value(cell) and cell[-1] != "," for cell in cells) / len(cells)
        has_other_separator = any(mark in cell for cell in cells[:200] for mark in "\t;") or (
            separator == " " and any(cell.count(",") > 1 for cell in cells[:200])
        )
        return (1 + count / len(rows)) * (0.1 + values) * (0.5 if has_other_separator else 1)

    scores = {separator: score(separator) for separator in _SEPARATORS}
    scores[" "] *= 0.6  # blanks also stand inside cells, so they must win clearly
    return max(scores, key=scores.__getitem__)


def _decimal_mark(text: str) -> DecimalMark | None:
    """The mark, where the sample shows it beyond doubt: 1,234 might be a thousand and more."""
    counts = {
        mark: len(
            re.findall(rf"(?m)^[-+]?(?:0{sign}\d+|\d+{sign}(?:\d\d?|\d{{4,}}))$", text[:150_000])
        )
        for mark, sign in (("point", r"\."), ("comma", ","))
    }
    if not any(counts.values()):
        return None
    return "comma" if counts["comma"] > counts["point"] else "point"


def other_header(line: bytes, dialect: Dialect) -> Header | None:
    """The header that a line is, if it names other columns than now, or in another order.

    It must name some that are known, or a message might pass for one.
    """
    if re.match(rb"[-+]?\d[^a-zA-Z]*$", line):
        return None
    rows, _ = split_lines([line.decode(errors="replace")], dialect.separator)
    cells = [cell.strip() for row in rows for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    if len(cells) < 2 or any(map(is_value, cells)):
        return None
    cells[0] = cells[0].removeprefix("#").strip()
    known = {folded(name): name for name in dialect.header.names}
    names = [known.get(folded(name), name) for name in distinct_names(cells)]
    recognised = sum(name in known.values() for name in names)
    starts_alike = names[0] == dialect.header.names[0] and dialect.separator != " "
    named = [name for name in dialect.header.names if name not in dialect.header.unnamed]
    if [name for name in names if name not in dialect.header.unnamed] == named:
        return None
    is_header = starts_alike or recognised >= max(2, len(names) / 2)
    return Header(names, dialect.header.units, 1) if is_header else None
