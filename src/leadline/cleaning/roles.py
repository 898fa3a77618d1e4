"""What a ship's columns measure, and the laws that relate them."""

import re
from collections.abc import Sequence

import numpy as np

from leadline.core.errors import InputError, unknown
from leadline.core.log import Log
from leadline.core.names import find, folded, names_an_angle, require, unit_of, words_of
from leadline.core.records import Floats
from leadline.io.runs.positions import position_columns

Roles = dict[str, str]  # by column

# The first pattern that fits a column's words and unit gives its role.
_PATTERNS = {
    "wind-angle": r"\bawa\b|\btwa\b|wind.*angle|(rel|relative|apparent).*wind.*dir",
    "wind-direction": r"\btwd\b|wind.*(dir|direction)\b",
    "wind-speed": r"\b[ta]ws\b|wind.*(speed|spd|vel)|\bwind \[(kn|kts?|m/s)|vind.*(hastighet|fart)",
    "wave-height": r"\b(hs|swh|vhm)\b|(wave|swell).*height",
    "rudder": r"rudder|roder",
    "course": r"\bcog\b|course|kurs över grund",
    "heading": r"heading|\bhd[gt]\b|gyro|stävad",
    "draft": r"\bdra(ft|ught)\b|djupgående",
    "shaft-speed": r"(shaft|prop\w*|engine).*(speed|rev)|\brpm\b|varvtal",
    "speed-through-water": (
        r"\bstw\b|speed.*(water|\blog\b|\blw\b)|(\blog|water) ?speed|speedlog|genom vatt"
    ),
    "speed-over-ground": (
        r"\bsog\b|speed.*(ground|gps|\bvg\b)|(gps|ground).*speed|fart över grund|speed \[k[nt]"
    ),
    "torque": r"torque|\[knm\]",
    "fuel": r"fuel|consump|\bfoc\b|bränsle",
    "power": r"power|effekt|\[[km]w\]",
}
ROLES = tuple(_PATTERNS)
ANGLES = ("wind-angle", "wind-direction", "rudder", "course", "heading")
SPEEDS = ("speed-through-water", "speed-over-ground")
_OTHER_MACHINERY = r"\b(aux\w*|ae|dg|gen\w*|boiler|pump|fan|turbo\w*|tc|bow|set\w*|order|command)\b"
_OTHER_QUANTITY = r"\b(temp\w*|pres\w*|density|level|tank|viscosity|counter|factor|type)\b"
_COORDINATE = r"\b(coord|coordinate|easting|northing|[xy] pos(ition)?|pos(ition)? [xy])\b"

# Power goes with the cube of speed and of shaft speed, and torque with the square.
POWER_GOES_WITH = {"shaft-speed": 3.0, **dict.fromkeys(SPEEDS, 3.0), "torque": 1.5}
POWER_GOES_WITH |= {"power": 1.0, "fuel": 1.0, "wind-speed": 2.0, "wave-height": 2.0}

POSSIBLE = {
    **dict.fromkeys(ANGLES, (-360.0, 360.5)),
    **dict.fromkeys(SPEEDS, (-20.0, 120.0)),
    "wind-speed": (-0.01, 300.0),
    "wave-height": (-0.01, 40.0),
    "draft": (-0.01, 100.0),
}


def recognise(log: Log, units: dict[str, str], overrides: Sequence[str] = ()) -> Roles:
    """Roles from names and units, where the values agree. None unless the log is a ship's."""
    roles = {}
    for name in log.numeric():
        unit = folded(units.get(name) or unit_of(name) or "")
        words = f"{' '.join(words_of(name))} [{unit}]"
        role = next((r for r, pattern in _PATTERNS.items() if re.search(pattern, words)), None)
        other = re.search(_OTHER_MACHINERY, words) or re.search(_OTHER_QUANTITY, words)
        # A total of fuel or of revolutions is a running count. One of power is a sum of shafts.
        count = role != "power" and re.search(r"\btotal\b", words)
        if role and not (other or count) and _plausible(role, name, log.channels[name]):
            roles[name] = role
    names_a_shaft = any("shaft" in folded(name) for name in roles)
    marine = names_a_shaft or {*SPEEDS, "draft", "rudder"} & {*roles.values()}
    if not marine or "none" in map(folded, overrides):
        roles = {}
    for override in overrides:
        if folded(override) != "none":
            column, role = _override(override, log)
            roles[column] = role
    return {name: role for name, role in roles.items() if role != "none"}


def _plausible(role: str, name: str, values: Floats) -> bool:
    values = values[~np.isnan(values)]
    if not len(values) or np.isin(values, (0, 1)).all() or is_counter(values):
        return False
    low, high = POSSIBLE.get(role, (-np.inf, np.inf))
    within = np.mean((values >= low) & (values <= high)) > 0.9
    return bool(within) and (role in ANGLES or not names_an_angle(name))


def _override(spelled: str, log: Log) -> tuple[str, str]:
    column, _, role = spelled.rpartition("=")
    if not column:
        raise InputError(f"--role takes COL=ROLE, such as N1=shaft-speed, not {spelled!r}.")
    if not find(column, log.channels) and find(role, log.channels):
        column, role = role, column
    role = "-".join(role.lower().replace("_", " ").split())
    if role not in (*ROLES, "none"):
        raise unknown("--role", role, (*ROLES, "none"))
    return require(column, log.numeric(), "--role"), role


def column_for(roles: Roles, *wanted: str) -> str | None:
    """The first column in the first of these roles that the log has."""
    return next((name for role in wanted for name in roles if roles[name] == role), None)


def map_coordinates(log: Log) -> set[str]:
    return {name for name in log.channels if re.search(_COORDINATE, " ".join(words_of(name)))}


def positions_in(log: Log) -> set[str]:
    return map_coordinates(log).union(position_columns(log) or ())


def is_counter(values: Floats) -> bool:
    """Whether a channel only ever counts up, bar a reset now and then."""
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(rises > 20 and falls < 0.02 * rises)


def signed_power(values: Floats, exponent: float | Floats) -> Floats:
    """Several exponents go with the columns."""
    if np.ndim(exponent) == 0:
        return np.copysign(np.abs(values) ** exponent, values)
    raised = np.array(values, order="F")
    for column in np.flatnonzero(np.not_equal(exponent, 1)):
        raised[:, column] = signed_power(raised[:, column], float(np.take(exponent, column)))
    return raised


def longitudinal_wind(log: Log, roles: Roles) -> Floats | None:
    """The wind from ahead, where the log tells its direction relative to the ship."""
    speed, angle, direction = (
        column_for(roles, f"wind-{part}") for part in ("speed", "angle", "direction")
    )
    heading = column_for(roles, "heading", "course")
    if speed and angle:
        return log.channels[speed] * np.cos(np.radians(log.channels[angle]))
    if speed and direction and heading:
        return log.channels[speed] * np.cos(
            np.radians(log.channels[direction] - log.channels[heading])
        )
    return None
