"""Telling a line of delimited text that was cut off from one that only leaves out empty cells."""

import re

import numpy as np

from leadline.core.records import Mask

_FEWEST_ALIKE = 3  # lines of one length
_NARROW = 0.1  # quantile of a column's cells; one that is narrower looks cut
_WHOLE_SHARE = 0.75  # share of the lines; a tear at random leaves few so
# Quoted cells, bare cells and separators, up to a line end. A bare cell may hold a quote: 5" pipe.
_RECORD = re.compile(
    rb'(?:"(?:[^"]|"")*+"(?![^,;\t|\s])|[^",;\t|\s][^,;\t|\s]*+|[,;\t| \r])*+(?:\n|\Z)'
)


def short_and_torn(data: bytes, separator: str, width: int) -> tuple[Mask, Mask]:
    """For each line: whether it has fewer cells than usual, and whether it was torn.

    Some loggers leave out empty cells at a line's end. Then several lines have that length, and
    their first and last cells are as wide as in other lines.
    """
    characters = np.frombuffer(data if data.endswith(b"\n") else data + b"\n", np.uint8)
    ends = np.flatnonzero((characters == ord("\n")) | (characters == ord(separator)))
    widths = np.diff(ends, prepend=-1) - 1 - (characters[ends - 1] == ord("\r"))
    last = np.flatnonzero(characters[ends] == ord("\n"))
    counts = np.diff(last, prepend=-1)
    first = last - counts + 1
    short = counts < min(np.median(counts) if len(counts) > 2 else width, width)
    torn = short.copy()
    for count in np.flatnonzero(np.bincount(counts[short]) >= _FEWEST_ALIKE):
        own, longer = counts == count, counts > count
        cells = widths[first[:, None] + np.minimum(np.array([0, count - 1]), counts[:, None] - 1)]
        narrowest = np.quantile(cells[longer], _NARROW, axis=0) if longer.any() else 0
        torn[own] = (cells[own] >= narrowest).all(axis=1).mean() < _WHOLE_SHARE
    torn[-1] |= short[-1] and not data.endswith(b"\n")
    return short, torn


def last_number_is_cut(data: bytes, separator: str) -> bool:
    """Whether the last cell has fewer decimals than the fixed number in the cells above it."""
    lines = data.decode(errors="replace").splitlines()[1:][-30:]
    cells = [line.rpartition(separator)[2].strip() for line in lines]
    found = [re.fullmatch(r"[-+]?\d+(?:[.,](\d*))?", cell) for cell in cells]
    if len(found) < 10 or not all(found):
        return False
    *above, last = (match[1] or "" for match in found if match)
    # Only a writer with a fixed format keeps a zero at the end.
    fixed = len(set(map(len, above))) == 1 and any(digits.endswith("0") for digits in above)
    return fixed and len(last) < len(above[0])


def without_open_quotes(data: bytes, start: int) -> tuple[bytes, list[str]]:
    """Less the lines from byte `start` on that were cut off inside quotes; and those lines.

    Such a line would swallow the ones after it. A cell with a line break in it is left alone.
    """
    if data.find(b'"', start) < 0:
        return data, []
    characters = np.frombuffer(data, np.uint8)
    edges = np.concatenate([[0], np.flatnonzero(characters == ord("\n")) + 1, [len(data)]])
    quotes = np.diff(np.searchsorted(np.flatnonzero(characters == ord('"')), edges))
    kept, torn, copied, checked = [], [], 0, start
    for line in np.flatnonzero(quotes % 2):
        begin, end = edges[line : line + 2].tolist()
        if begin < checked:
            continue
        if record := _RECORD.match(data, begin):
            checked = record.end()
        else:
            kept.append(data[copied:begin])
            torn.append(data[begin:end].decode(errors="replace").strip()[:80])
            copied = end
    return b"".join([*kept, data[copied:]]), torn
