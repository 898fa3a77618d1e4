"""Lengths of time as people write them."""

import re

from leadline.core.errors import InputError

_SPELLINGS = {
    1e-9: "ns",
    1e-6: "us µs usec micros microseconds",
    1e-3: "ms msec millis milliseconds",
    1.0: "s sec secs second seconds",
    60.0: "min m mins minute minutes",
    3600.0: "h hr hrs hour hours",
    86400.0: "d day days",
}
SECONDS_IN = {word: size for size, words in _SPELLINGS.items() for word in words.split()}


def parse_duration(text: str, option: str) -> float:
    """Seconds in a duration. A bare number is seconds.

    >>> parse_duration("1.5 min", "--interval"), parse_duration("-2h", "--clock-offset")
    (90.0, -7200.0)
    """
    found = re.fullmatch(r"([-+]?\d*\.?\d+(?:e-?\d{1,2})?)\s*([a-zµ]*)", text.strip().lower())
    if not found or (found[2] or "s") not in SECONDS_IN:
        raise InputError(f"{option} takes a duration such as 500ms, 60s, 5min or 2h, not {text!r}.")
    return float(found[1]) * SECONDS_IN[found[2] or "s"]


def spell_duration(seconds: float) -> str:
    """
    >>> spell_duration(0.1), spell_duration(90), spell_duration(7200)
    ('100 ms', '90 s', '2 h')
    """
    for unit, least in (("d", 2), ("h", 1), ("min", 2), ("s", 1)):
        if abs(seconds) >= least * SECONDS_IN[unit] * 0.999:
            return f"{seconds / SECONDS_IN[unit]:.3g} {unit}"
    return f"{seconds * 1000:.3g} ms"
