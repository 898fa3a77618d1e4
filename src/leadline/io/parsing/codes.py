"""Numbers that stand for missing, such as -999."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from leadline.core.names import words_of
from leadline.core.records import Floats, Integers

SURE_CODES = {
    *(-999.0, -999.9, -999.99, -999.25, -9999.0, -9999.9, -9999.99, -99999.0, -999999.0),
    *(9999.0, 9999.9, 9999.99, 99999.0, 999999.0, -32768.0, -32767.0, 32767.0, 65535.0),
    *(-2147483648.0, 2147483647.0, 4294967295.0),
}
# These are also plausible readings, or settings of a dial with few positions.
_LIKELY_CODES = {-200.0, -99.0, -99.9, -99.99, 999.0, 999.9, 999.99}
# These are usual readings, so they must lie far from all others, and are never expected.
_POSSIBLE_CODES = {99.0, 99.9, 99.99}
_PERCENT_WORDS = {"pct", "percent", "load", "valve", "throttle", "humidity", "rh", "soc", "level"}
FILL_VALUE = 1e30

_CODES = SURE_CODES | _LIKELY_CODES | _POSSIBLE_CODES
_POINTS_IN_A_RANGE = 101
Codes = dict[str, tuple[float, ...]]


def given_codes(missing: Sequence[str]) -> list[float]:
    """The numbers among the values of --missing."""
    words = pl.Series(missing, dtype=pl.String).str.replace_many([",", "−"], [".", "-"])
    return words.cast(pl.Float64, strict=False).drop_nulls().to_list()


def find_codes(channels: dict[str, list[Floats]]) -> Codes:
    """Each channel's codes, judged on all of its parts together."""
    suspect = {
        name: np.concatenate(parts)
        for name, parts in channels.items()
        if any(map(_ends_in_a_code, parts))
    }
    known = {code for values in suspect.values() for code in missing_codes(values)}
    found = {name: tuple(missing_codes(values, known)) for name, values in suspect.items()}
    for name in filter(_is_percentage, found):
        found[name] = tuple(code for code in found[name] if code not in _POSSIBLE_CODES)
    return {name: codes for name, codes in found.items() if codes}


def _is_percentage(name: str) -> bool:
    return "%" in name or not _PERCENT_WORDS.isdisjoint(words_of(name))


def codes_beyond(low: float, high: float, known: Iterable[float] = ()) -> tuple[float, ...]:
    """The usual codes that would sit apart from a sensor with this range."""
    real, known = np.linspace(low, high, _POINTS_IN_A_RANGE), set(known)
    outside = (code for code in _CODES - (_POSSIBLE_CODES - known) if not low <= code <= high)
    return tuple(code for code in outside if _is_isolated(code, real, known))


def extreme_rows(values: Floats) -> Integers:
    """The rows that `find_codes` needs of a channel: each code's first, and the real extremes."""
    coded: Integers = np.empty(0, int)
    if _ends_in_a_code(values):
        coded = np.flatnonzero(np.isin(values, list(_CODES)) | (np.abs(values) >= FILL_VALUE))
        first = coded[np.unique(values[coded], return_index=True)[1]]
        values = values.copy()
        values[coded], coded = np.nan, first
    ends = (np.argmax(values == end.reduce(values)) for end in (np.fmin, np.fmax))
    return np.array([*coded, *ends], int)


def _ends_in_a_code(values: Floats) -> bool:
    ends = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
    return any(end in _CODES or abs(end) >= FILL_VALUE for end in ends)


def missing_codes(values: Floats, known: Iterable[float] = ()) -> list[float]:
    """The codes for missing in a channel: usual ones that sit apart from its real values.

    A `known` code, met in a neighbouring channel, needs less proof.
    """
    codes: list[float] = []
    known = set(known)
    while len(values):
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        code = next((end for end in (low, high) if _is_code(end, values, known)), None)
        if code is None:
            break
        codes.append(float(code))
        values = values[values != code]
    return codes


def _is_code(end: float, values: Floats, known: set[float]) -> bool:
    if abs(end) >= FILL_VALUE:
        return True
    if end not in _CODES:
        return False
    real = np.unique(values[~np.isnan(values) & (np.abs(values) < FILL_VALUE)])
    real = real[~np.isin(real, [end, *SURE_CODES])]
    if not len(real):
        return end in known or end in SURE_CODES
    if end not in SURE_CODES and end not in known and len(real) < 5:
        return False
    return _is_isolated(end, real, known)


def _is_isolated(end: float, real: Floats, known: set[float]) -> bool:
    """`real` has the channel's distinct values in order."""
    nearest = real[:20] if end < real[0] else real[-20:]
    gap, span = np.abs(nearest - end).min(), real[-1] - real[0]
    spacing = np.diff(nearest).max(initial=0)
    if end in _POSSIBLE_CODES:
        return bool(end > real[-1] and gap > max(1.5 * span, end / 2))
    if end < 0 <= real[0]:
        return bool(gap > spacing or end in known)
    return bool(gap > 0.1 * abs(end) and (gap > span or gap > max(0.1 * span, 10 * spacing)))
