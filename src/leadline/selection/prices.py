"""The file of --cost: a sensor and its price on each line."""

import numpy as np

from leadline.core.errors import InputError, listed
from leadline.core.names import matches_of, words_of
from leadline.core.settings import ReadSettings
from leadline.io.reader import read
from leadline.io.sources import find_sources


def read_prices(path: str, sensors: list[str]) -> dict[str, float]:
    """A name may hold `*`. A sensor takes the price of its own name, or of the first match."""
    plain = ReadSettings(time="none", long="none", missing=("none",), merge=False)
    log = read(find_sources(path), plain).log
    numbers = log.numeric()
    names = [column for column in log.channels if column not in numbers]
    priced = [column for column in numbers if {"price", "cost"} & set(words_of(column))] or numbers
    if not names or len(priced) != 1:
        raise InputError(f"--cost: {path} needs a column of sensors' names and one of prices.")
    named = [column for column in names if {"sensor", "name"} & set(words_of(column))] or names
    prices: dict[str, float] = {}
    lines = zip(log.channels[named[0]], log.channels[priced[0]], strict=True)
    for pattern, price in sorted((own for own in lines if own[0]), key=lambda own: "*" in own[0]):
        if not 0 <= price < np.inf:
            raise InputError(f"--cost: the price of {pattern!r} must be a number, zero or more.")
        prices = dict.fromkeys(matches_of(pattern, sensors), float(price)) | prices
    if lacking := [name for name in sensors if name not in prices]:
        raise InputError(
            f"--cost: {path} has no price for {listed(lacking)}. Add a line for each, or one "
            "named * for all the rest."
        )
    return prices
