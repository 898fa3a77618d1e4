"""Units as loggers spell them, and converting between them."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

from leadline.core.names import folded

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
    "tonne": "t mt tonne tonnes",
    "liter": "l ltr litre litres",
}
_NAMES = {
    spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
# Here the letter case is all that tells two units apart.
_EXACT = {"Nm": "N*m", "nm": "nautical_mile", "NM": "nautical_mile", "kN": "kN", "G": "gravity"}
_NO_UNIT = ("", "-", "1", "none", "n/a")


def _spelled(unit: str) -> str:
    """As pint would have it."""
    unit = " ".join(unit.split())
    if known := _EXACT.get(unit) or _NAMES.get(folded(unit).replace(" ", "_")):
        return known
    parts = unit.replace(" ", "").split("/") if "/" in unit else [unit]
    if len(parts) > 1:
        return "/".join("hour" if folded(part) in ("h", "hr") else _spelled(part) for part in parts)
    return re.sub(r"(?<=[a-z])(-?\d)\b", r"**\1", unit.replace("²", "2").replace("³", "3"))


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
    if unit == wanted or _spelled(unit) == _spelled(wanted):
        return 1.0, 0.0
    # Anything but a plain unit could be a sum, which pint would work out.
    if all(
        re.fullmatch(r"(?:[^\W\d]|[*/%·]|\*\*-?\d(?![*\d])| )+", _spelled(own))
        for own in (unit, wanted)
    ):
        # pint raises errors of many kinds for what it cannot parse.
        with suppress(Exception):
            source, target = (_registry().Unit(_spelled(own)) for own in (unit, wanted))
            zero, one = (_registry().convert(value, source, target) for value in (0.0, 1.0))
            if _turns(source) == _turns(target):
                return float(f"{one - zero:.12g}"), float(zero)
    is_same = folded(unit) == folded(wanted) and _EXACT.keys().isdisjoint((unit, wanted))
    return (1.0, 0.0) if is_same else None


def _turns(unit: Any) -> bool:
    """To pint an angle is a plain number, so that degrees would convert to percent."""
    return "radian" in str(_registry().get_root_units(unit)[1])
