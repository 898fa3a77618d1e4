"""Lines of identifiers and values in turn, such as `12:00:01,RPM,800,SPEED,12`."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import polars as pl

from leadline.io.limits import check_columns
from leadline.io.parsing.cells import Cells, from_frame
from leadline.io.parsing.numbers import BLANK_WORDS

_FEWEST_LINES, _SAMPLE_LINES = 10, 100
_FEWEST_CELLS = 4  # two pairs
_WELL_FORMED = 0.9  # share of the lines; the others are titles or torn
_MOST_LEADING = 2  # cells of date and time before the pairs
_IDENTIFIER = re.compile(r"[\w./ -]{1,40}")
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+|[\d.]+,\d+)(?:[eE][-+]?\d+)?")


def _rows(data: bytes) -> list[list[str]]:
    return [_cells(line) for line in data.decode(errors="replace").splitlines() if line.strip()]


def _cells(line: str) -> list[str]:
    """Between semicolons or tabs, a comma is a decimal mark."""
    if len(cells := re.split("[;\t]", line)) >= _FEWEST_CELLS:
        return [cell.strip(' "') for cell in cells]
    return [cell.strip(' "') for cell in re.split("[,;\t]", line)]


def _pairs(row: list[str], leading: int) -> dict[str, str] | None:
    row = row[:-1] if (len(row) - leading) % 2 and not row[-1] else row
    names, values = row[leading::2], row[leading + 1 :: 2]
    filled = [value for value in values if value.casefold() not in BLANK_WORDS]
    well_formed = all(map(_NUMBER.fullmatch, filled)) and all(map(_IDENTIFIER.fullmatch, names))
    is_whole = well_formed and 0 < len(names) == len(values) == len(set(names))
    return (
        dict(zip(names, values, strict=True))
        if is_whole and "." not in "".join(filter(_NUMBER.fullmatch, names))
        else None
    )


def _leading(data: bytes) -> int | None:
    """How many cells come before the pairs; None if these are no lines of pairs."""
    # Shorter lines are titles. In a table, the first line of this length is the header.
    lines = data[:4096].decode(errors="replace").splitlines()[:_FEWEST_LINES]
    first = next((row for row in map(_cells, lines) if sum(map(bool, row)) >= _FEWEST_CELLS), [""])
    candidates = [leading for leading in range(_MOST_LEADING + 1) if _pairs(first, leading)]
    rows = _rows(data[: 2**16])[:-1][:_SAMPLE_LINES] if candidates else []
    for leading in candidates if len(rows) >= _FEWEST_LINES else ():
        records = [record for row in rows if (record := _pairs(row, leading))]
        if len(records) < _WELL_FORMED * len(rows):
            continue
        places, uses = defaultdict(set), Counter(name for record in records for name in record)
        for record in records:
            for place, name in enumerate(record):
                places[name].add(place)
        widest = max(map(len, records))
        # Labels and whole numbers in columns of their own stay in their places, and vary there.
        moving = 2 * sum(len(own) > 1 for own in places.values()) >= len(places)
        repeated = [name for name in uses if uses[name] > 1]  # the others may be damaged
        fixed = len(repeated) == widest and not any(map(_NUMBER.fullmatch, repeated))
        if (
            widest > 1
            and 3 * len(places) <= len(rows) * widest
            and len(places) <= 4 * widest
            and (moving or fixed)
        ):
            return leading
    return None


def is_pairs(data: bytes) -> bool:
    return _leading(data) is not None


class PairLines:
    """A row per line, and a column per identifier."""

    def __init__(self) -> None:
        self._leading: int | None = None

    def plain_rows(self, data: bytes) -> None:
        return None

    def take(self, data: bytes, last: bool) -> list[Cells]:
        leading = self._leading = (_leading(data) if self._leading is None else self._leading) or 0
        records, torn = [], []
        for row in _rows(data):
            if pairs := _pairs(row, leading):
                records.append(
                    dict(zip(("date", "time")[2 - leading :], row, strict=False)) | pairs
                )
            else:
                torn.append(",".join(row)[:80])
        names = dict.fromkeys(name for record in records for name in record)
        check_columns(len(names))
        frame = pl.DataFrame(records, dict.fromkeys(names, pl.String))
        cells = from_frame(frame, "text, pairs of identifier and value")
        return [
            replace(
                cells,
                final=last,
                set_aside={"lines that are not whole pairs": torn} if torn else {},
            )
        ]
