"""What a ship's columns measure, and the laws that relate them."""

import re
from collections.abc import Sequence

import numpy as np

from leadline.core.errors import InputError, unknown
from leadline.core.log import DATED, Log
from leadline.core.names import find, folded, names_an_angle, require, unit_of, words_of
from leadline.core.records import Floats
from leadline.io.runs.positions import position_columns

Roles = dict[str, str]  # by column

# Lower heating values in MJ/kg, as the IMO gives them.
GRADES = dict.fromkeys(("hfo", "hsfo", "hshfo", "ifo"), 40.2) | {"lng": 48.0, "methanol": 19.9}
GRADES |= dict.fromkeys(("lfo", "lsfo", "lshfo", "vlsfo", "ulsfo"), 41.2)
GRADES |= dict.fromkeys(("mgo", "mdo", "lsmgo", "lsmdo", "do", "go", "diesel"), 42.7)
MAIN_ENGINE = r"\b(m e|me|main|propulsion)\b"
_REPORT_SECONDS = 6 * 3600  # rows this far apart are written by the crew, and cover a period
_MOSTLY_POSSIBLE = 0.9  # share of a column's values that must suit its role; the rest may be faults
_FEWEST_RISES, _RESETS = 20, 0.02  # a counter rises this often, and falls this rarely per rise

# The first pattern that fits a column's words and unit gives its role.
_PATTERNS = {
    "wind-angle": r"\bawa\b|\btwa\b|wind.*angle|(rel|relative|apparent).*wind.*dir",
    "wind-direction": r"\btwd\b|wind.*(dir|direction)\b",
    "wind-force": r"wind.*(force|scale)|beaufort|\b(bft?|bn)\b",
    "wind-speed": r"\b[ta]ws\b|wind.*(speed|spd|vel)|\bwind \[(kn|kts?|m/s)|vind.*(hastighet|fart)",
    "wave-height": r"\b(hs|swh|vhm)\b|(wave|swell|\bsea).*(height|\bht\b)|\b(waves?|swell) \[m\]",
    "sea-state": r"\bsea (state|scale|force)|douglas",
    "water-temperature": r"\b(sw|sea|sea ?water) temp|\bsst\b",
    "depth": r"\bdepth\b",
    "rudder": r"rudder|roder",
    "course": r"\bcog\b|course|kurs över grund",
    "heading": r"heading|\bhd[gt]\b|gyro|stävad",
    "trim": r"^(mean |avg )?trim\b",
    "draft": r"\bdra(ft|ught)s?\b|djupgående",
    "displacement": r"displacement|deadweight|\bdwt\b|^cargo( (on ?board|weight|qty|carried))? \[",
    "fuel": (rf"fuel|consum|\b(cons|foc)\b|bränsle|{MAIN_ENGINE}.*\b(fo|{'|'.join(GRADES)})\b"),
    "hours": r"\b(hours|hrs)\b|(steam|sail|run|propel|under ?way)\w* (time|h)\b|time.*(steam|sail)",
    "distance": r"\bdist(ance)?\b|\bmiles\b",
    "shaft-speed": r"(shaft|prop\w*|engine).*(speed|rev)|\brpm\b|varvtal",
    "speed-through-water": (
        r"\bstw\b|(speed|spd).*(water|\blog\b|\blw\b)|(\blog|logged|water) ?(speed|spd)|speedlog"
        r"|genom vatt"
    ),
    "speed-over-ground": (
        r"\bsog\b|speed.*(ground|gps|\bvg\b)|(gps|ground|\bobs\w*).*(speed|spd)|fart över grund"
        r"|speed \[k[nt]"
    ),
    "torque": r"torque|\[knm\]",
    "power": r"power|effekt|\[[km]w\]|\b([bs]hp|kw)\b",
}
ROLES = tuple(_PATTERNS)
ANGLES = ("wind-angle", "wind-direction", "rudder", "course", "heading")
SPEEDS = ("speed-through-water", "speed-over-ground")
# Any vehicle has such a speed, so it is no sign of a ship.
_PLAIN_SPEED = (
    r"((avg|av|ave|average|mean|actual|daily|ship|vessel|s|kn|kts|knots) |(speed|spd) )+\["
)
_OTHER_MACHINERY = (
    r"\b(aux\w*|ae|a e|dg|d g|ge|g e|gen\w*|boiler|blr|pump|fan|turbo\w*|tc|bow|set\w*|order\w*"
    r"|command|lub\w*|lo|cyl\w*|fresh|fw)\b"
)
_OTHER_QUANTITY = (
    r"\b(temp\w*|pres\w*|density|level|tank|viscosity|counter|factor|type|slip|diff\w*|rob|price"
    r"|specific|sfoc|remaining|to go|cp|c p|instructed|anchor\w*)\b|current (speed|spd)|\[g/kwh"
)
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
    "wind-force": (-0.01, 12.01),
    "sea-state": (-0.01, 9.01),
    "hours": (-0.01, 200.0),
}


def recognise(
    log: Log, units: dict[str, str], overrides: Sequence[str] = (), is_ship: bool = False
) -> Roles:
    """Roles from names and units, where the values agree. None unless the log is a ship's."""
    roles, speeds, reports = {}, {}, is_reports(log)
    for name in log.numeric():
        words = _spelled(name, units)
        if (role := _role_named(words, reports)) and _plausible(role, name, log.channels[name]):
            roles[name] = role
        elif re.match(_PLAIN_SPEED, words) and re.search("speed|spd", words):
            speeds[name] = "speed-over-ground"
    names_a_shaft = any("shaft" in folded(name) for name in roles)
    marine = is_ship or names_a_shaft or {*SPEEDS, "draft", "rudder"} & {*roles.values()}
    roles |= {
        name: role for name, role in speeds.items() if _plausible(role, name, log.channels[name])
    }
    if not marine or "none" in map(folded, overrides):
        roles = {}
    roles |= given_roles(log, overrides)
    return {name: role for name, role in roles.items() if role != "none"}


def given_roles(log: Log, overrides: Sequence[str]) -> Roles:
    return dict(_override(spelled, log) for spelled in overrides if folded(spelled) != "none")


def is_reports(log: Log) -> bool:
    """Whether the rows are noon reports, or the like."""
    return log.files[0].timebase in DATED and log.step() >= _REPORT_SECONDS


def _spelled(name: str, units: dict[str, str]) -> str:
    return f"{' '.join(words_of(name))} [{folded(units.get(name) or unit_of(name) or '')}]"


def role_by_name(name: str) -> str | None:
    """In a ship's reports, whatever the column holds."""
    return _role_named(_spelled(name, {}), in_reports=True)


def _role_named(words: str, in_reports: bool) -> str | None:
    roles = (role for role in ROLES if in_reports or role not in ("hours", "distance"))
    role = next((role for role in roles if re.search(_PATTERNS[role], words)), None)
    is_other = re.search(_OTHER_MACHINERY, words) or re.search(_OTHER_QUANTITY, words)
    # A logger's total of fuel or of revolutions is a running count. One of power is a sum.
    is_count = role != "power" and not in_reports and re.search(r"\btotal\b", words)
    return role if role == "water-temperature" or not (is_other or is_count) else None


def _plausible(role: str, name: str, values: Floats) -> bool:
    values = values[~np.isnan(values)]
    if not len(values) or np.isin(values, (0, 1)).all() or is_counter(values):
        return False
    low, high = POSSIBLE.get(role, (-np.inf, np.inf))
    within = np.mean((values >= low) & (values <= high)) > _MOSTLY_POSSIBLE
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
    if (text := find(column, log.channels)) and text not in log.numeric():
        raise InputError(f"--role: {text} holds text, and a role needs numbers.")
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
    return bool(rises > _FEWEST_RISES and falls < _RESETS * rises)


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
