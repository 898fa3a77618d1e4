"""Units as loggers spell them, and converting between them."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

from leadline.core.durations import SECONDS_IN
from leadline.core.names import folded, words_of
from leadline.core.records import Floats

# Whole spellings, in lower case, that pint would not know or would read otherwise.
_SPELLINGS = {
    "knot": "kn kt kts knot knots",
    "km/hour": "km/h kmh kph km/hr kmph",
    "mile/hour": "mph mi/h miles/hour",
    "m/s": "m/s mps m/sec meters/second",
    "m/s**2": "m/s/s m/s2 m/s^2 m/s² mps2",
    "degC": "c °c ºc ℃ degc deg_c celsius degrees_c degree_celsius degrees_celsius",
    "degF": "f °f ºf ℉ degf deg_f fahrenheit",
    "kelvin": "k °k degk kelvin",
    "degree": "° º deg degs degree degrees degt degree_true degrees_north degrees_east",
    "rpm": "rpm 1/min min-1 r/min rev/min u/min",
    "percent": "% percent pct %rh",
    "nautical_mile": "nmi",
    "kW": "kw",
    "kWh": "kwh",
    "kPa": "kpa",
    "hPa": "hpa mb mbar",
    "kN*m": "knm kn.m kn·m",
    "V": "v volt volts",
    "A": "a amp amps",
    "A*hour": "ah a.h",
    "mA*hour": "mah ma.h",
    "tonne": "t mt ton tons tonne tonnes",
    "liter": "l ltr litre litres",
}
_NAMES = {
    spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
# Here the letter case is all that tells two units apart.
_EXACT = {"Nm": "N*m", "nm": "nautical_mile", "NM": "nautical_mile", "kN": "kN", "G": "gravity"}
_POWERS = str.maketrans("²³", "23")
# What a spelling means beside one of these other units.
_BESIDE = {
    ("g", "m/s**2"): "gravity",
    **{("nm", small): "nanometer" for small in ("um", "µm", "mm")},
}
_PLAIN = re.compile(r"(?:\*\*-?\d(?![*\d])|[^\W\d]|[*/%· ])++")
_DIFFERENCES = {"delta", "diff", "difference", "rise", "drop", "dt", "deviation"}
_HOUR = 3600.0
# Rates whose unit of time is not written after a slash.
_INTEGRALS = {
    "knot": (_HOUR, "nmi"),
    "km/hour": (_HOUR, "km"),
    "mile/hour": (_HOUR, "mi"),
    "m/s": (1.0, "m"),
    "rpm": (60.0, "revolutions"),
    "kW": (_HOUR, "kWh"),
    "lph": (_HOUR, "l"),
    "gph": (_HOUR, "gal"),
    "lpm": (60.0, "l"),
    "gpm": (60.0, "gal"),
}
_NO_UNIT = ("", "-", "1", "none", "n/a")


def _spelled(unit: str) -> str:
    """As pint would have it."""
    unit = " ".join(unit.split())
    if known := _EXACT.get(unit) or _NAMES.get(folded(unit).replace(" ", "_")):
        return known
    parts = unit.replace(" ", "").split("/") if "/" in unit else [unit]
    if len(parts) > 1:
        return "/".join("hour" if folded(part) in ("h", "hr") else _spelled(part) for part in parts)
    return re.sub(r"(?<=[a-z])(-?\d)\b", r"**\1", unit.replace("^", "").translate(_POWERS)).replace(
        "Ohm", "ohm"
    )


@cache
def _registry() -> Any:
    from pint import UnitRegistry

    return UnitRegistry(autoconvert_offset_to_baseunit=True)


@cache
def conversion(unit: str | None, wanted: str | None) -> tuple[float, float] | None:
    """The scale and offset that give values in the `wanted` unit; None if there are none.

    A value with no unit is taken to be in the other.

    >>> conversion("kts", "kn"), conversion("t/h", "kg/h"), conversion("kg/h", "l/h")
    ((1.0, 0.0), (1000.0, 0.0), None)
    """
    if not unit or not wanted or folded(unit) in _NO_UNIT or folded(wanted) in _NO_UNIT:
        return 1.0, 0.0
    source = _BESIDE.get((unit, _spelled(wanted)), _spelled(unit))
    target = _BESIDE.get((wanted, _spelled(unit)), _spelled(wanted))
    if source == target:
        return 1.0, 0.0
    # Anything but a plain unit could be a sum, which pint would work out.
    if _PLAIN.fullmatch(source) and _PLAIN.fullmatch(target):
        # pint raises errors of many kinds for what it cannot parse.
        with suppress(Exception):
            zero, one = (_registry().convert(value, source, target) for value in (0.0, 1.0))
            if _turns(source) == _turns(target):
                return float(f"{one - zero:.12g}"), float(zero)
    is_same = folded(unit) == folded(wanted) and _EXACT.keys().isdisjoint((unit, wanted))
    return (1.0, 0.0) if is_same else None


def _turns(unit: str) -> bool:
    """To pint an angle is a plain number, so that degrees would convert to percent."""
    return "radian" in str(_registry().get_root_units(unit)[1])


def converted(name: str, values: Floats, scale: float, offset: float) -> Floats:
    """A difference of temperatures takes the scale alone."""
    return values * scale + offset * _DIFFERENCES.isdisjoint(words_of(name))


def wrapped_degrees(angles: Floats) -> Floats:
    """The same angles from -180 up to 180."""
    return (angles + 180) % 360 - 180


def integral_of(unit: str | None) -> tuple[float, str]:
    """The seconds in a rate's unit of time, by default an hour, and the unit of its total.

    >>> integral_of("t/day"), integral_of("kW"), integral_of("kn"), integral_of("bar")
    ((86400.0, 't'), (3600.0, 'kWh'), (3600.0, 'nmi'), (3600.0, 'bar·h'))
    """
    if known := _INTEGRALS.get(_spelled(unit or "")):
        return known
    amount, _, per = re.sub(r"(?i) per ", "/", unit or "").rpartition("/")
    found = re.fullmatch(r"(\d*) ?(\w+)", folded(per))
    if amount and found and found[2] in SECONDS_IN.keys() - {"m"}:  # which is metres here
        return float(found[1] or 1) * SECONDS_IN[found[2]], amount.strip()
    is_electric = re.fullmatch("[kMGm]?[WA]", unit or "")
    return _HOUR, f"{unit}{'h' if is_electric else '·h'}" if unit else "h"
