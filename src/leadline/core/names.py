"""Column names: matching them as users type them, and reading what they say."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import PurePath

import numpy as np

from leadline.core.errors import InputError, listed, unknown
from leadline.core.records import Floats

_UNIT = re.compile(r"[\[(]\s*([^\[\]()]{1,16}?)\s*[\])]\s*$")
_ANGLE_WORDS = {
    *("heading", "course", "bearing", "direction", "dir", "angle", "azimuth", "yaw"),
    *("hdg", "hdt", "cog", "twd", "twa", "awa", "awd", "kurs"),
}
_DEGREES = {"deg", "degree", "degrees", "°"}
UNITS = set(
    """- % ° °c °f k c degc deg rad s sec ms min h hz khz rpm 1/min m km mm cm nm ft m/s m/s2 m/s^2
    m/s² km/h kmh mph kn kt kts knots v mv a ma ah w kw mw wh kwh n kn knm nm bar mbar pa hpa kpa
    mpa psi g kg t l m3 kg/h t/h t/d l/h l/min m3/h db dbm ppm ppb utc ts rn""".split()  # noqa: SIM905
)
LATITUDE_WORDS = {"lat", "latitude", "latitud"}
LONGITUDE_WORDS = {"lon", "lng", "long", "longitude", "longitud"}
_MOTION = {
    *("stw", "sog", "speed", "spd", "vel", "velocity", "v", "a", "g", "acc", "accel"),
    *("acceleration", "force", "jerk", "slip", "error", "err", "std", "sigma", "term", "wave"),
}


def folded(name: str) -> str:
    """The form in which two spellings of one name are equal."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


def find(name: str, columns: Iterable[str]) -> str | None:
    """The column that `name` means, whatever its letter case or blanks; None if there is none."""
    columns = list(columns)
    if name in columns:
        return name
    matches = [column for column in columns if folded(column) == folded(name)]
    if len(matches) > 1:
        raise InputError(f"{name!r} could mean {listed(map(repr, matches))}. Spell it exactly.")
    return matches[0] if matches else None


def require(name: str, columns: Iterable[str], option: str) -> str:
    columns = list(columns)
    found = find(name, columns)
    if found is None:
        raise InputError(f"{option}: {unknown('column', name, columns)}")
    return found


def matching(patterns: Sequence[str], columns: Iterable[str], option: str) -> list[str]:
    """The columns that any pattern names, in their own order. Only `*` is special.

    >>> matching(["*soc*"], ["SoC [%]", "Voltage", "min. SoC"], "--exclude")
    ['SoC [%]', 'min. SoC']
    """
    columns = list(columns)
    chosen: set[str] = set()
    for pattern in patterns:
        if not (matches := matches_of(pattern, columns)):
            what = "column like" if "*" in pattern else "column"
            raise InputError(f"{option}: {unknown(what, pattern, columns)}")
        chosen.update(matches)
    return [column for column in columns if column in chosen]


def matches_of(pattern: str, columns: list[str]) -> list[str]:
    if "*" not in pattern or pattern in columns:
        return list(filter(None, [find(pattern, columns)]))
    shape = re.compile(".*".join(map(re.escape, folded(pattern).split("*"))))
    return [column for column in columns if shape.fullmatch(folded(column))]


def path_likeness(name: str, others: Sequence[str]) -> Floats:
    """How alike each of some paths is to one. Any in the same folder is more so than the rest."""
    from rapidfuzz import fuzz, process

    folder = name[: len(name) - len(PurePath(name).name)]
    beside = [
        other.startswith(folder) and {"/", os.sep}.isdisjoint(other[len(folder) :])
        for other in others
    ]
    return process.cdist([name], others, scorer=fuzz.ratio)[0] / 101 + beside


def unit_of(name: str) -> str | None:
    """
    >>> unit_of("Speed 1 (rpm)"), unit_of("SoC [%]"), unit_of("speed")
    ('rpm', '%', None)
    """
    found = _UNIT.search(name)
    if not found:
        return None
    # Capitals joined to the name, as in CO(GT), are part of the name.
    joined = name[: found.start()][-1:].isalnum() and "(" in found[0]
    return None if joined and re.fullmatch(r"[A-Z]\w*[A-Z\d]x?", found[1]) else found[1]


def without_unit(name: str) -> str:
    """
    >>> without_unit("SoC [%]"), without_unit("CO(GT)")
    ('SoC', 'CO(GT)')
    """
    return _UNIT.sub("", name).rstrip(" _") if unit_of(name) else name


def words_of(name: str) -> list[str]:
    """
    >>> words_of("ME1_shaftRPM [1/min]")
    ['me', '1', 'shaft', 'rpm']
    """
    return list(_words(name))


@lru_cache(maxsize=4096)
def _words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", _UNIT.sub("", name))
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced.casefold()))


def names_an_angle(name: str) -> bool:
    words = set(words_of(name))
    in_degrees = folded(unit_of(name) or "") in _DEGREES and not any(
        word.startswith(("temp", "lat", "lon")) for word in words
    )
    return in_degrees or bool(words & _ANGLE_WORDS)


def is_angle(name: str, values: Floats) -> bool:
    """Whether a channel is in degrees that wrap, so that 359 lies beside 1."""
    if not names_an_angle(name) or np.isnan(values).all():
        return False
    low, high = np.nanmin(values), np.nanmax(values)
    return bool(low >= -180.5 and high <= 360.5 and 180 < high - low <= 361)


def names_a_coordinate(name: str, spellings: set[str]) -> bool:
    """Whether a name has one of these words, and is no speed or force along or across a vehicle.

    >>> [names_a_coordinate(name, LONGITUDE_WORDS) for name in ("GPS long", "STW long")]
    [True, False]
    """
    words, unit = set(words_of(name)), folded(unit_of(name) or "")
    is_measured = words & _MOTION or unit in UNITS - _DEGREES - {"-", "rad"}
    return bool(words & spellings and not is_measured)
