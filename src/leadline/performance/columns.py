"""The speed, power, fuel, loading and weather in a ship's columns, however a crew names them."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

import numpy as np

from leadline.cleaning.noise import spread
from leadline.cleaning.roles import GRADES, MAIN_ENGINE, Roles
from leadline.core.errors import listed
from leadline.core.log import Log
from leadline.core.names import unit_of, words_of
from leadline.core.records import Floats
from leadline.core.units import conversion

KNOT = 1852 / 3600  # m/s
REPORTED_DAY = 24.0  # hours
_SIDES = {"port", "stbd", "starboard", "ps", "sb", "sbd", "p", "s", "centre", "center", "no"}
_SIDES |= {"left", "right", "a", "b"}
_FUEL_UNIT = r"\b(kg|l|ltrs?|lit(?:re|er)s?|m 3|t|mt|ton(?:ne)?s?)\b(?: per)?(?: (h|hr|d|day))?\b"
_RETURNING = r"\b(out|outlet|return)\b"  # fuel that a meter sees come back from the engine
_MOST_TONNES = 600  # a day; no ship burns more, so larger figures are in another unit
FULL_ENOUGH = 0.8  # share of another column's values that a better one must have, to be used
# The middles of the Douglas scale's bands of wave height, in metres.
_SEA_STATES = (0, 0.05, 0.3, 0.9, 1.9, 3.25, 5, 7.5, 11.5, 14)
_WINDIEST_MEDIAN = 11.0  # m/s; a usual wind above Beaufort 5 must be in knots
_COMPASS_POINTS = 32  # a direction that never exceeds this is in points, not in degrees
_APPARENT = 0.6  # share of the ship's speed that shows in the mean head wind, if that is apparent
_FUEL_DENSITY = 0.92  # t/m³, between gas oil and heavy fuel


def says(name: str, pattern: str) -> bool:
    return bool(re.search(pattern, " ".join(words_of(name))))


class ShipColumns:
    """`used` has the columns behind each quantity, and `assumed` what the user should check.

    A column in `given` got its role from the user, and goes before those that were recognised.
    """

    def __init__(
        self, log: Log, roles: Roles, units: dict[str, str], given: Collection[str]
    ) -> None:
        self.log, self._roles, self._units, self._given = log, roles, units, given
        self.used: dict[str, list[str]] = {}
        self.assumed: list[str] = []

    def named(self, role: str) -> list[str]:
        """The columns of a role, less those that are empty in half of the others' rows."""
        names = self._in_role(role)
        counts = [np.count_nonzero(~np.isnan(self.log.channels[name])) for name in names]
        return [n for n, count in zip(names, counts, strict=True) if 2 * count > max(counts)]

    def _in_role(self, role: str) -> list[str]:
        names = [name for name, own in self._roles.items() if own == role]
        return [name for name in names if name in self._given] or names

    def unit(self, name: str) -> str | None:
        stated = self._units.get(name) or unit_of(name)
        found = re.search(_FUEL_UNIT, " ".join(words_of(name)))
        if found and not stated and self._roles.get(name) == "fuel":
            amount = "l" if found[1].startswith("l") else found[1].replace(" ", "")
            return amount + (f"/{'h' if found[2][0] == 'h' else 'day'}" if found[2] else "")
        return stated or ("hp" if says(name, r"\bhorse ?power\b|\b[bs]?hp\b") else None)

    def values(self, name: str, unit: str | None = None) -> Floats:
        """In `unit`, if the column's own can be converted to that."""
        scale, offset = conversion(self.unit(name), unit) or (1, 0)
        return self.log.channels[name] * scale + offset

    def first(self, role: str, unit: str | None = None) -> Floats | None:
        if not (names := self.named(role)):
            return None
        self.used[role] = names[:1]
        return self.values(names[0], unit)

    def speeds(self) -> tuple[Floats | None, Floats | None]:
        """Through the water and over the ground, in knots."""
        water, ground = (self.first(f"speed-{by}", "kn") for by in ("through-water", "over-ground"))
        if hours := self.named("hours"):
            steamed = self.values(hours[0], "h")
            for name in sorted(self.named("distance"), key=lambda name: says(name, "log|water")):
                speed = self.values(name, "nmi") / np.where(steamed > 0, steamed, np.nan)
                if not says(name, r"\b(log|logged|water)\b"):
                    if water is None and ground is None:
                        ground, self.used["speed-over-ground"] = speed, [name]
                elif water is None:
                    water, self.used["speed-through-water"] = speed, [name]
        if (
            water is not None
            and ground is not None
            and np.sum(water > 0) < FULL_ENOUGH * np.sum(ground > 0)
        ):
            name = self.used.pop("speed-through-water")[0]
            self.assumed.append(f"{name} was not used, because too many of its values are missing.")
            return None, ground
        return water, ground

    def power(self) -> tuple[Floats, str | None] | None:
        """Of all shafts together, and its unit."""
        sets = self._sets("power", _SIDES)
        torques, shafts = self.named("torque"), self.named("shaft-speed")
        if not sets and 0 < len(torques) == len(shafts):
            self.used["power"] = [*torques, *shafts]
            pairs = zip(sorted(torques), sorted(shafts), strict=True)
            products = [self.values(own, "kNm") * self.values(shaft, "rpm") for own, shaft in pairs]
            return np.sum(products, axis=0) * np.pi / 30, "kW"
        if not sets:
            return None
        names = max(
            sets,
            key=lambda names: (
                self.unit(names[0]) != "%",
                says(names[0], r"\btotal\b"),
                says(names[0], "shaft|prop"),
                says(names[0], MAIN_ENGINE),
            ),
        )
        self._choose("power", names, sets)
        unit = self.unit(names[0])
        return np.sum([self.values(name, unit) for name in names], axis=0), unit

    def fuel_rate(self) -> tuple[Floats, str | None] | None:
        """From a flow meter, in tonnes a day where its unit is known."""
        if not (sets := self._fuel_sets()):
            return None
        returning = [own for own in sets if says(own[0], _RETURNING)]
        if not returning or len(sets) != 2 or len(returning) == 2:
            self._choose("fuel", sets[0], sets)
            return self._fuel(sets[0], "/day")
        inlet, outlet = sorted(sets, key=returning.__contains__)
        self.used["fuel"], (fed, unit) = [*inlet, *outlet], self._fuel(inlet, "/day")
        return fed - self._fuel(outlet, "/day")[0], unit

    def reported_fuel(self, speed: Floats) -> tuple[Floats, str | None] | None:
        """Tonnes a day from reports, which give either a rate or what was burnt in some hours.

        The reading that follows the cube of the speed most closely is taken.
        """
        best, least = None, np.inf
        for names in (sets := self._fuel_sets()):
            fuel, unit = self._fuel(names, "/day")
            period = REPORTED_DAY
            if unit is None:
                fuel, period = self._fuel(names, "")[0], self.log.step() / 3600
                unit = "t/day" if np.mean(fuel > _MOST_TONNES) < 0.1 else None
            for hours in (None, *self.named("hours")):
                steamed = self.values(hours, "h") if hours else np.full(len(fuel), period)
                rate = fuel * REPORTED_DAY / np.where(steamed > 0, steamed, np.nan)
                if (rows := (rate > 0) & (speed > 0)).any():
                    misfit = np.log(rate[rows] / speed[rows] ** 3)
                    # Short days are few, so the scatter is one that its tails count in.
                    scatter = spread(misfit - np.median(misfit), 0.9) / np.mean(rows)
                    if scatter < least:
                        best, least = (names, hours, rate, unit), scatter
        if best is None:
            return None
        self._choose("fuel", best[0], sets)
        self.used |= {"hours": [best[1]]} if best[1] else {}
        return best[2:]

    def _fuel_sets(self) -> list[list[str]]:
        sets = self._sets("fuel", {*_SIDES, *GRADES})
        main = [names for names in sets if says(names[0], MAIN_ENGINE)]
        return main or [names for names in sets if not says(names[0], r"\btotal\b")] or sets

    def _fuel(self, names: Sequence[str], per: str) -> tuple[Floats, str | None]:
        """The sum of engines and grades, as the grade that is burnt most. Unknown units stay."""
        amounts, unit = [], self.unit(names[0]) and "t/day"
        for name in names:
            if conversion(self.unit(name), f"t{per}"):
                amounts.append(self.values(name, f"t{per}"))
            elif conversion(self.unit(name), f"m3{per}"):
                amounts.append(self.values(name, f"m3{per}") * _FUEL_DENSITY)
            else:
                amounts.append(self.values(name))
                unit = None
        energies = [next((GRADES[w] for w in words_of(name) if w in GRADES), 1) for name in names]
        usual = energies[int(np.argmax(np.nansum(amounts, axis=1)))]
        if 1 in energies:
            return np.sum(amounts, axis=0), unit
        # A grade that was not burnt is often left empty.
        return np.nan_to_num(amounts).T @ energies / usual, unit

    def _sets(self, role: str, differing: Collection[str]) -> list[list[str]]:
        """Columns that belong in one sum differ only in these words, or in a number."""
        if given := [name for name in self._in_role(role) if name in self._given]:
            return [given]
        sets, filled = defaultdict[tuple, dict[tuple, str]](dict), self.named(role)
        for name in self._in_role(role):
            words = words_of(name)
            shared = tuple(word for word in words if word not in differing and not word.isdigit())
            sets[shared, len(shared) == len(words)].setdefault(tuple(words), name)
        return [[*own.values()] for own in sets.values() if {*own.values()} & {*filled}]

    def _choose(self, role: str, names: list[str], among: list[list[str]]) -> None:
        self.used[role] = names
        if others := [name for own in among if own != names for name in own]:
            self.assumed.append(
                f"The {role} is taken from {' + '.join(names)}, and not from {listed(others, 3)}. "
                f'To change that, give --role "COL={role}" for each column to be summed.'
            )

    def loading(self) -> dict[str, Floats]:
        """The draft and the trim by the stern in metres, or else some other measure of `load`."""
        drafts, found = self.named("draft"), {}
        fore = [name for name in drafts if says(name, r"\b(fore?|fwd|forward|f|bow)\b")]
        aft = [name for name in drafts if says(name, r"\b(aft|after|a|stern)\b")]
        if fore and aft:
            self.used["draft"] = [fore[0], aft[0]]
            ends = np.array([self.values(name, "m") for name in self.used["draft"]])
            ends[ends <= 0] = np.nan
            return {"draft": ends.mean(axis=0), "trim": ends[1] - ends[0]}
        if (draft := self.first("draft", "m")) is not None:
            found["draft"] = np.where(draft > 0, draft, np.nan)
        elif (load := self.first("displacement")) is not None:
            found["load"] = load
        if (trim := self.first("trim", "m")) is not None:
            found["trim"] = trim
        return found

    def waves(self) -> dict[str, Floats]:
        """The height of sea and swell together, in metres."""
        if names := self.named("wave-height"):
            is_total = [name for name in names if says(name, r"\b(total|sig\w*|hs|swh)\b")]
            self.used["wave-height"] = names = is_total[:1] or names
            heights = np.array([self.values(name, "m") for name in names])
            total = np.sqrt(np.nansum(heights**2, axis=0))
            return {"waves": np.where(np.isnan(heights).all(axis=0), np.nan, total)}
        if (state := self.first("sea-state")) is not None:
            return {"waves": np.interp(state, range(len(_SEA_STATES)), _SEA_STATES)}
        return {}

    def wind(self, speed: Floats) -> dict[str, Floats]:
        """The true `wind` in m/s, and the `air_drag` that it adds to that in still air.

        `speed` is the ship's in knots. The drag is in units of an air speed squared.
        """
        own, (wind, is_apparent) = speed * KNOT, self._wind_speed()
        if wind is None:
            return {}
        if (angle := self._wind_angle()) is None:
            return {"air_drag": wind**2 - own**2} if is_apparent else {"wind": wind}
        ahead, abeam = wind * np.cos(angle), wind * np.sin(angle)
        if is_apparent is None:
            # Over many headings, a true wind is from astern as often as from ahead.
            moving = (own > 0) & ~np.isnan(ahead)
            is_apparent = ahead[moving].sum() > _APPARENT * own[moving].sum()
        ahead = ahead if is_apparent else ahead + own
        drag = np.hypot(ahead, abeam) * ahead - own**2
        return {"wind": np.hypot(ahead - own, abeam), "air_drag": drag}

    def _wind_speed(self) -> tuple[Floats | None, bool | None]:
        """In m/s, and whether it is the apparent wind, if its name tells."""
        names = self.named("wind-speed")
        if self.named("wind-force") and not any(map(self.unit, names)):
            force = self.first("wind-force")
            assert force is not None
            return 0.836 * np.abs(force) ** 1.5, False  # the Beaufort scale's definition
        if not names:
            return None, None
        name = max(names, key=lambda name: _is_apparent(name) is False)
        self.used["wind-speed"], wind = [name], self.values(name, "m/s")
        if not self.unit(name):
            in_knots = np.nanmedian(wind) > _WINDIEST_MEDIAN
            wind, unit = (wind * KNOT, "kn") if in_knots else (wind, "m/s")
            self.assumed.append(f"{name} has no unit, so it is assumed to be in {unit}.")
        return wind, _is_apparent(name)

    def _wind_angle(self) -> Floats | None:
        """From the bow, in radians. Directions given as points of the compass are not used."""
        (speed,) = self.used.get("wind-speed") or self.used["wind-force"]
        is_apparent = _is_apparent(speed) if "wind-speed" in self.used else False
        headings = self.named("heading") or self.named("course")
        readings = [[name] for name in self.named("wind-angle")]
        readings += [[name, *headings[:1]] for name in self.named("wind-direction") if headings]
        for names in sorted(readings, key=lambda own: bool(_is_apparent(own[0])) != is_apparent):
            angle, *heading = (self.values(name, "deg") for name in names)
            if np.nanmax(np.abs(angle)) > _COMPASS_POINTS:
                self.used["wind-angle"] = names
                return np.radians(angle - sum(heading))
        return None


def _is_apparent(name: str) -> bool | None:
    if says(name, r"\b(true|abs\w*|tw[sad]|hindcast)\b"):
        return False
    return says(name, r"\b(rel|relative|app|apparent|aw[sa])\b") or None
