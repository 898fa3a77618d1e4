"""A ship's hours under way, in the quantities that hull performance is worked out from."""

from dataclasses import dataclass

import numpy as np

from leadline.cleaning.roles import is_reports
from leadline.core.errors import InputError, counted
from leadline.core.log import Log
from leadline.core.records import Floats, Integers, Mask
from leadline.core.units import wrapped_degrees
from leadline.io.time.stamps import DAY
from leadline.performance.columns import FULL_ENOUGH, KNOT, REPORTED_DAY, ShipColumns, says
from leadline.preparation.holding import held

Rows = dict[str, Floats]

FEWEST_DAYS = 8
_HOUR = 3600.0
_DAYS_LEFT_OUT = 30  # at the end of the log, from which that is worth a word
# Under these shares of its high values, a ship is manoeuvring or drifting.
_LEAST_SPEED, _LEAST_EFFORT = 0.5, 0.15
_SHORTEST_REPORT = 10.0  # hours; a shorter one is mostly pilotage
_GALE = 17.2  # m/s, where Beaufort 8 begins and a ship no longer holds its course
_GRAVITY = 9.81
# ISO 19030's reference conditions, in m/s, degrees, °C and the squared depth Froude number.
_ISO_WIND, _ISO_RUDDER, _ISO_WATER, _ISO_SHALLOW = 7.9, 5.0, 2.0, 1 / 2.75


class TooLittleSailing(InputError):
    """The log lacks a column, or the days, that speed loss needs."""


@dataclass(frozen=True)
class Sailing:
    """`rows` are the reports, or the hourly means of a faster log, that are fit to judge by.

    They have the `day` since 1970, the `hours` that they stand for, the `speed` in knots, the
    `effort`, and whichever other quantities were logged. The effort is the power, or else the
    fuel. `totals` has the `hours` and the mean `effort` of every `day` under way, in any weather.
    """

    rows: Rows
    totals: Rows
    effort: str
    units: dict[str, str | None]
    columns: dict[str, list[str]]
    assumed: list[str]

    @property
    def speed_columns(self) -> list[str]:
        return self.columns.get("speed-through-water") or self.columns["speed-over-ground"]


def sailing_of(columns: ShipColumns, steady: Mask) -> Sailing:
    log = columns.log
    rows, units = _propulsion(columns)
    counts = {name: np.count_nonzero(rows[name] > 0) for name in units}
    effort = "power" if counts.get("power", 0) > FULL_ENOUGH * counts.get("fuel", 0) else "fuel"
    rows |= {"effort": rows[effort], **_surroundings(columns, rows)}
    rows["hours"] = _hours(columns)
    rows["day"] = log.time // DAY

    under_way = (rows["speed"] > 0) & (rows["effort"] > 0) & (rows["hours"] > 0)
    if under_way.any():
        speed, power = (np.quantile(rows[name][under_way], 0.9) for name in ("speed", "effort"))
        under_way &= rows["speed"] > _LEAST_SPEED * speed
        under_way &= rows["effort"] > _LEAST_EFFORT * power
    usable = under_way & steady & ~(rows.get("wind", rows["speed"] * 0) > _GALE)
    if is_reports(log):
        usable &= rows["hours"] >= min(_SHORTEST_REPORT, log.step() / _HOUR / 2)
    if (days := len(np.unique(rows["day"][usable]))) < FEWEST_DAYS:
        raise TooLittleSailing(
            f"Speed loss needs {FEWEST_DAYS} days under way with both a speed and a {effort}. "
            f"The log has {counted(days, 'such day')}."
        )
    totals = taken({name: rows[name] for name in ("day", "hours", "effort")}, under_way)
    hourly = means_by(taken(rows, usable), log.time[usable] // _HOUR)
    hourly = {name: values for name, values in hourly.items() if not np.isnan(values).all()}
    hourly = _filled(hourly)
    assumed = [*columns.assumed, *_lacking(columns, effort, hourly)]
    moving = np.any(
        [rows[name] > 0 for name in ("speed", "ground_speed", *units) if name in rows], axis=0
    )
    if len(np.unique(rows["day"][moving & (rows["day"] > hourly["day"][-1])])) > _DAYS_LEFT_OUT:
        assumed.append(
            f"The ship sailed on after {date_of(hourly['day'][-1])}, but the speed "
            f"or the {effort} is missing from then on. Use --role to choose other columns."
        )
    return Sailing(hourly, means_by(totals, totals["day"]), effort, units, columns.used, assumed)


def _filled(rows: Rows) -> Rows:
    """A gap takes the day's mean, and the loading also holds until it is next logged."""
    daily, day = means_by(rows, rows["day"]), np.unique(rows["day"], return_inverse=True)[1]
    filled = {name: np.where(np.isnan(own), daily[name][day], own) for name, own in rows.items()}
    return filled | {n: held(filled[n], np.nan) for n in ("draft", "trim", "load") if n in rows}


def _propulsion(columns: ShipColumns) -> tuple[Rows, dict[str, str | None]]:
    water, ground = columns.speeds()
    if (speed := ground if water is None else water) is None:
        raise TooLittleSailing(
            "Speed loss needs the ship's speed, but no such column was recognised. Name it "
            'with --role "COL=speed-through-water" or --role "COL=speed-over-ground".'
        )
    rows, units = {"speed": speed}, {}
    if water is not None and ground is not None:
        rows["ground_speed"] = np.where(ground > 0, ground, np.nan)
    fuel = columns.reported_fuel(speed) if is_reports(columns.log) else columns.fuel_rate()
    for name, found in {"power": columns.power(), "fuel": fuel}.items():
        if found:
            rows[name], units[name] = np.where(found[0] > 0, found[0], np.nan), found[1]
    if not any(np.any(rows[name] > 0) for name in units):
        raise TooLittleSailing(
            "Speed loss needs the power or the fuel, but no such column was recognised. "
            'Name it with --role "COL=power" or --role "COL=fuel".'
        )
    return rows, units


def _surroundings(columns: ShipColumns, propulsion: Rows) -> Rows:
    """Loading, weather and depth; `iso` is 1 where they meet ISO 19030's reference conditions."""
    speed = propulsion["speed"]
    rows = columns.loading() | columns.waves()
    rows |= columns.wind(
        np.where(np.isnan(own := propulsion.get("ground_speed", speed)), speed, own)
    )
    outside = rows.get("wind", 0 * speed) > _ISO_WIND
    if (depth := columns.first("depth", "m")) is not None:
        # An echo sounder that finds no bottom gives zero or nothing.
        froude = (speed * KNOT) ** 2 / _GRAVITY / np.where(depth > 0, depth, np.inf)
        rows["shallow"] = np.minimum(froude, 1)
        outside |= froude >= _ISO_SHALLOW
    if (rudder := columns.first("rudder", "deg")) is not None:
        outside |= np.abs(wrapped_degrees(rudder)) > _ISO_RUDDER
    if (water := columns.first("water-temperature", "degC")) is not None:
        outside |= water < _ISO_WATER
    return rows | {"iso": 1.0 - outside}


def _hours(columns: ShipColumns) -> Floats:
    log: Log = columns.log
    usual = np.full(len(log), log.step() / _HOUR)
    if not is_reports(log) or not (names := columns.used.get("hours") or columns.named("hours")):
        return np.minimum(usual, REPORTED_DAY)
    columns.used["hours"], hours = names[:1], columns.values(names[0], "h")
    return np.where(np.isnan(hours), usual, hours)


def _lacking(columns: ShipColumns, effort: str, rows: Rows) -> list[str]:
    said = []
    if "speed-through-water" not in columns.used:
        (name,) = columns.used["speed-over-ground"]
        said.append(
            f"{name} is assumed to be the speed over ground, so currents add to the scatter. If "
            'a column is the speed through water, give --role "COL=speed-through-water".'
        )
    elif "ground_speed" not in rows:
        said.append(
            "The speed log could not be checked for drift. If a column is the speed over ground, "
            'give --role "COL=speed-over-ground".'
        )
    if effort == "fuel" and says(name := columns.used["fuel"][0], r"\btotal\b"):
        said.append(
            f"{name} may include the generators and the boiler. If a column is the main engine's "
            'fuel, give --role "COL=fuel".'
        )
    if effort == "fuel" and is_reports(columns.log) and "hours" not in columns.used:
        said.append(
            "No column of hours steamed was recognised, so a short day may look like low fuel "
            'consumption. Name it with --role "COL=hours".'
        )
    if not rows.keys() & {"draft", "load"}:
        said.append(
            "No draft was recognised, so a change of loading counts as speed loss. Name it with "
            '--role "COL=draft" or --role "COL=displacement".'
        )
    if not rows.keys() & {"wind", "air_drag", "waves"}:
        said.append(
            "No wind or waves were recognised, so bad weather counts as speed loss. Name them with "
            '--role "COL=wind-speed". The other roles are wind-force, wave-height and sea-state.'
        )
    return said


def taken(rows: Rows, chosen: Mask | Integers) -> Rows:
    return {name: values[chosen] for name, values in rows.items()}


def means_by(rows: Rows, keys: Floats) -> Rows:
    """A row for each key, in order. The `hours` are summed, and weigh the means of the rest."""
    first, group = np.unique(keys, return_index=True, return_inverse=True)[1:]
    means = {"day": rows["day"][first], "hours": np.bincount(group, rows["hours"])}
    for name in [name for name in rows if name not in means]:
        weights = np.where(np.isnan(rows[name]), 0, rows["hours"])
        total = np.bincount(group, weights)
        sums = np.bincount(group, weights * np.nan_to_num(rows[name]))
        means[name] = sums / np.where(total > 0, total, np.nan)
    return means


def day_weights(hours: Floats) -> Floats:
    """A day's error shrinks more slowly than its hours grow, since hours are alike."""
    return np.sqrt(np.minimum(hours / np.median(hours), 1))


def date_of(day: float) -> str:
    return str(np.datetime64(int(day), "D"))
