"""The file of --cost: a sensor and its price on each line."""

import re
from itertools import dropwhile

from leadline.core.errors import InputError, listed
from leadline.core.names import matching
from leadline.io.side_files import read_side_file

_PRICE = re.compile(r"[^\d\-]*?(\d*[.,]?\d+)[^\d]*")  # a currency may stand on either side
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")


def read_prices(path: str, sensors: list[str], columns: list[str]) -> dict[str, float]:
    """A name may hold `*`. A sensor takes the price of its own name, or of the first match."""
    prices: dict[str, float] = {}
    for pattern, spelled in sorted(_lines(path), key=lambda line: "*" in line[0]):
        found = _PRICE.fullmatch(spelled)
        if not found or _AMBIGUOUS.fullmatch(found[1]):
            raise InputError(
                f"--cost: the price of {pattern!r} is {spelled!r}. Write a number, zero or more, "
                "without a thousands separator."
            )
        named = matching([pattern], columns, "--cost")
        prices = dict.fromkeys(named, float(found[1].replace(",", "."))) | prices
    if lacking := [name for name in sensors if name not in prices]:
        raise InputError(
            f"--cost: {path} has no price for {listed(lacking)}. Add a line for each of them. A "
            "line with the name * sets the price of all other sensors."
        )
    return prices


def _lines(path: str) -> list[tuple[str, str]]:
    """Each name and price, after any title and header."""
    table = read_side_file(path, "--cost", has_header=False)
    rows = ([cell for cell in row if cell] for row in table.iter_rows())
    lines = []
    for row in dropwhile(lambda row: len(row) < 2 or not re.search(r"\d", row[-1]), rows):
        if len(row) not in (0, 2):
            raise InputError(f"--cost: each line needs a name and a price, not {listed(row)}.")
        lines += [(row[0], row[1])] if row else []
    return lines
