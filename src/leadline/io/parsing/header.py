"""Finding the header, its units and the first data row among the first rows of a table."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, zip_longest

from leadline.core.errors import InputError
from leadline.core.names import UNITS, folded, words_of
from leadline.io import limits
from leadline.io.parsing.numbers import BLANK_WORDS, TRUTH_WORDS

Line = list[str]

MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
MONTH_NAME = f"(?:{'|'.join(MONTHS)})[a-z]*"
_NUMBER = r"[-+−]?(?:\d[\d.,'’\u00a0\u202f]*(?: \d{3}(?:[.,]\d+)?)*|[.,]\d+)(?:e[-+]?\d+)?%?"
_STAMP = (
    rf"(?:[a-z]{{3,9}},? )?(?:\d+|{MONTH_NAME})[-/.: T](?:[-+/.:, T\d]|{MONTH_NAME})+[a-z ]{{0,4}}"
)
_ACCOUNTING_OR_FORTRAN = r"\(\d+[.,][\d.,]+\)|\d[\d.,]*(?:-|d[-+]\d+)"
_VALUE = re.compile(
    rf"{_NUMBER}|{_ACCOUNTING_OR_FORTRAN}|{_STAMP}|['\[(]{_STAMP}['\])]", re.IGNORECASE
)


@dataclass(frozen=True)
class Header:
    """`start` counts the rows above the data, and `titles` are those that name no column."""

    names: list[str]
    units: dict[str, str]
    start: int
    titles: tuple[str, ...] = ()
    unnamed: frozenset[str] = frozenset()


@lru_cache(maxsize=2**14)
def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a time or a truth value."""
    return cell.casefold() in TRUTH_WORDS or (len(cell) < 64 and bool(_VALUE.fullmatch(cell)))


def find_header(rows: list[Line], line: int | None = None) -> Header:
    """`line` is the header's place, from 1, or 0 for none; by default it is found."""
    rows = [[cell.strip() for cell in row] for row in rows]
    filled = [row for row in rows if any(row)]
    if not filled:
        raise limits.NotData("it is empty.")
    if line is not None and line > len(rows):
        raise InputError(f"--header {line} is past the first {len(rows)} lines.")
    later = filled[len(filled) // 2 :]
    width = max(Counter(map(len, later)).items(), key=lambda item: item[::-1])[0]
    limits.check_columns(width, " If it has a line per sensor, use --transpose.")
    value_columns = _valued_columns(later)
    first = _first_data_row(rows, value_columns)
    at = _header_row(rows[:first], value_columns, width) if line is None else line - 1
    if at < 0:
        names = [f"column_{number}" for number in range(1, width + 1)]
        start = 0 if line == 0 else first
        return Header(names, {}, start, _titles(rows[:start]), frozenset(names))
    for index in range(at, max(first, at + 1)):
        rows[index] = _aligned(rows[index], later[0], width)
    top = at
    if line is None and at + 1 < first and _spans(rows[at], rows[at + 1]):
        at += 1
    elif line is None and at > 0 and _spans(rows[at - 1], rows[at]):
        top -= 1
    cells = _under_their_groups(rows[top], rows[at]) if top < at else rows[at]
    cells = [*cells, *[""] * (width - len(cells))]
    cells[0] = cells[0].removeprefix("#").strip() or cells[0]
    limits.check_columns(len(cells))
    names = distinct_names(cells)
    below = [
        i
        for i in range(at + 1, first)
        if _is_units(rows[i]) or _holds_names(rows[i], value_columns)
    ]
    units = dict(zip(names, rows[below[0]], strict=False)) if below else {}
    return Header(
        names,
        {name: unit.strip("[]() ") for name, unit in units.items() if unit.strip("[]()- ")},
        start=max([at, *below]) + 1,
        titles=_titles(rows[:top] + [rows[i] for i in below[1:]]),
        unnamed=frozenset(name for name, cell in zip(names, cells, strict=True) if not cell),
    )


def distinct_names(cells: list[str]) -> list[str]:
    """
    >>> distinct_names(["speed", "", "speed "])
    ['speed', 'column_2', 'speed_2']
    """
    # polars would take the names `*` and `^...$` for patterns.
    given = [re.sub(r"(?s)^(?:\*$|\^+(?=.*\$$))", "", cell.strip()) for cell in cells]
    written, names = set(given), dict[str, None]()
    copies: Counter[str] = Counter()
    for number, cell in enumerate(given, 1):
        name = base = cell or f"column_{number}"
        while name in names or (name != cell and name in written):
            copies[base] += 1
            name = f"{base}_{copies[base] + 1}"
        names[name] = None
    return list(names)


def _aligned(row: Line, data: Line, width: int) -> Line:
    """A header row over its columns: less a comment sign, or with a cell for R's row numbers."""
    if len(row) == width + 1 and row[0] in ("#", "%", "//"):
        return row[1:]
    if len(row) == width - 1 and row and len(data) == width and data[0].isdigit() and data[-1]:
        names_time = any(word.startswith(("time", "date")) for word in words_of(row[0]))
        if names_time and re.match(r"\d+[-/:]\d", data[1]):
            return ["", *row]
    return row


def _spans(upper: Line, lower: Line) -> bool:
    """Whether a row of merged cells completes the names in the row below it."""
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    filled = [cell for cell in lower if cell]
    is_merged = any(name and not group for group, name in pairs[1:]) and any(upper[1:])
    is_units = _is_units(lower, 1.0) and len(set(filled)) == len(filled)
    is_merged |= any(left and left == right for left, right in pairwise(upper))
    is_needed = len(set(filled)) < len(filled) or any(group and not name for group, name in pairs)
    return is_merged and is_needed and not is_units and not any(map(is_value, upper))


def _under_their_groups(upper: Line, lower: Line) -> Line:
    """
    >>> _under_their_groups(["Time", "Port", "", "Stbd", ""], ["", "rpm", "kW", "rpm", "kW"])
    ['Time', 'Port rpm', 'Port kW', 'Stbd rpm', 'Stbd kW']
    """
    names, group = [], ""
    for above, name in zip_longest(upper, lower, fillvalue=""):
        group = (above or group) if name else ""
        names.append(f"{group} {name}".strip() if name else above)
    return names


def _titles(rows: list[Line]) -> tuple[str, ...]:
    return tuple(" ".join(filter(None, row))[:200] for row in rows if any(row))


def _is_filled(cell: str) -> bool:
    return cell.casefold() not in BLANK_WORDS


def _valued_columns(rows: list[Line]) -> list[int]:
    """The columns that hold values rather than words, in the rows that hold any."""
    rows = [row for row in rows[-30:] if any(map(is_value, row))]
    columns = list(zip_longest(*rows, fillvalue=""))
    shares = [sum(map(is_value, cells)) / max(sum(map(_is_filled, cells)), 1) for cells in columns]
    least = 0.9 * max(shares, default=0)
    return [index for index, share in enumerate(shares) if share > least]


def _count_cells(row: Line, value_columns: list[int]) -> tuple[int, int]:
    """How many values, and how many words, a row has in the columns that hold values."""
    cells = [row[index] for index in value_columns if index < len(row) and _is_filled(row[index])]
    values = sum(map(is_value, cells))
    return values, len(cells) - values


def _holds_names(row: Line, value_columns: list[int]) -> bool:
    values, words = _count_cells(row, value_columns)
    return words > values and 2 * words > len(value_columns)


def _first_data_row(rows: list[Line], value_columns: list[int]) -> int:
    """The first row of values that is not part of a preamble, such as a date above the header."""
    if not value_columns:
        return min(len(rows), next(i for i, row in enumerate(rows) if any(row)) + 1)
    counts: list[tuple[int, int]] = []
    for row in rows:
        counts.append(_count_cells(row, value_columns))
        if len(counts) > 8 and all(2 * values > len(value_columns) for values, _ in counts[-8:]):
            break
    # A row may have a word such as ERR. A header of numbered channels starts with a word.
    data = [
        i
        for i, (values, words) in enumerate(counts)
        if values > words and (not words or is_value(rows[i][0]))
    ]
    data = data or [i for i, (values, _) in enumerate(counts) if values] or [len(rows)]
    full = next(
        (i for i in data if i < len(rows) and 2 * counts[i][0] > len(value_columns)), data[0]
    )
    if (
        len(value_columns) > 1
        and _holds_names(rows[min(full + 1, len(rows) - 1)], value_columns)
        and full == 0
    ):
        full = data[min(1, len(data) - 1)]
    last_header = max((i for i in range(full) if _holds_names(rows[i], value_columns)), default=-1)
    return next(i for i in data if i > last_header)


def _header_row(above: list[Line], value_columns: list[int], width: int) -> int:
    """The fullest row above the data that is not units; the later one wins a tie. -1 for none."""

    def score(index: int) -> tuple[bool, bool, bool, bool, int, int]:
        row = above[index]
        distinct = len(set(row[:width]) - {""})
        kind = _holds_names(row, value_columns), not _is_units(row, 1.0), not row[0].startswith("#")
        return *kind, not _is_units(row), distinct, index

    used = max(len(value_columns), 1)
    candidates = [i for i, row in enumerate(above) if 2 * sum(map(bool, row)) > used]
    if not candidates:
        return -1
    best = max(candidates, key=score)
    # Short names such as t, V, A look like units; then the first such row is the header.
    if _is_units(above[best]):
        return next(i for i in candidates if score(i)[:4] == score(best)[:4])
    return best


def _is_units(row: Line, share: float = 0.5) -> bool:
    cells = [cell for cell in row if cell]
    units = [cell for cell in cells if folded(cell) in UNITS or cell[0] + cell[-1] in ("[]", "()")]
    return bool(cells) and len(units) >= share * len(cells)
