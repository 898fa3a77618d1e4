"""A ship's speed-power curves from its sea trials, and the speed that they promise."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leadline.core.errors import InputError, listed, without_secrets
from leadline.core.log import Log
from leadline.core.names import unit_of, without_unit, words_of
from leadline.core.records import Floats
from leadline.core.settings import ReadSettings
from leadline.core.units import conversion
from leadline.io.reader import read
from leadline.performance.columns import says
from leadline.performance.conditions import CUBE_LAW
from leadline.performance.sailing import Sailing

_SPEED = r"^(?!.*\b(shaft|engine|prop\w*|wind)\b).*\b(speed|stw|v|vs)\b"
_EFFORTS = {"power": r"power|\b(kw|[bs]?hp|p[bds]?)\b", "fuel": r"fuel|cons|\bfoc\b"}
_DRAFT = r"\bdra(ft|ught)\b"


class Curve(NamedTuple):
    """Knots, and rising efforts in the log's unit. The draft is in metres, or NaN if unknown."""

    name: str
    draft: float
    speeds: Floats
    efforts: Floats

    def speed_at(self, efforts: Floats) -> Floats:
        """NaN beyond the curve's ends."""
        logs = np.log(self.efforts), np.log(self.speeds)
        return np.exp(np.interp(np.log(efforts), *logs, left=np.nan, right=np.nan))

    def exponent(self) -> float:
        return float(np.polyfit(np.log(self.speeds), np.log(self.efforts), 1)[0])


def read_curves(path: str, drafts: Sequence[float], sailing: Sailing) -> list[Curve]:
    """The file's curves, the lightest first. `drafts` are theirs, where the file has none."""
    reading, place = read(path, ReadSettings(time="none")), f"--speed-power {without_secrets(path)}"
    table, effort = reading.log, sailing.effort
    speeds = [name for name in table.numeric() if says(name, _SPEED)]
    efforts = [n for n in table.numeric() if says(n, _EFFORTS[effort]) and n not in speeds]
    if effort == "power" and not efforts:
        efforts = [n for n in table.numeric() if (own := unit_of(n)) and conversion(own, "kW")]
    if not speeds or not efforts:
        raise InputError(
            f"{place} needs a column named speed and one named {effort}. It has "
            f"{listed(table.channels)}."
        )

    def values(name: str, wanted: str | None) -> Floats:
        unit = reading.units.get(name) or unit_of(name)
        if not (found := conversion(unit, wanted)):
            raise InputError(
                f"{place}: {name} is in {unit}, which cannot be converted to {wanted}."
            )
        return table.channels[name] * found[0]

    # A log's power with no unit is taken to be in kilowatts, as nearly all are.
    unit, curves = sailing.units[effort] or ("kW" if effort == "power" else None), []
    for name in efforts if len(speeds) in (1, len(efforts)) else efforts[:1]:
        speed = max(speeds, key=lambda other: len({*words_of(other)} & {*words_of(name)}))
        points = np.column_stack([values(speed, "kn"), values(name, unit)])
        for label, draft, rows in _loadings(table, name):
            own = points[rows & (points > 0).all(axis=1)]
            own = own[np.argsort(own[:, 1])]
            if len(own) < 2 or np.any(np.diff(own, axis=0) <= 0):
                raise InputError(
                    f"{place}: {label} needs two or more points, and the {effort} must rise with "
                    "the speed. For several curves, add a column named draft."
                )
            curves.append(Curve(label, draft, own[:, 0], own[:, 1]))
    curves.sort(key=lambda curve: np.mean(curve.efforts / curve.speeds**CUBE_LAW))
    if drafts and len(drafts) != len(curves):
        raise InputError(f"{place} has {len(curves)} curves, so give --curve-draft once for each.")
    if drafts:
        return [c._replace(draft=d) for c, d in zip(curves, sorted(drafts), strict=True)]
    # A lighter ship may need more power, as when its bulb leaves the water.
    has_drafts = not np.isnan([curve.draft for curve in curves]).any()
    return sorted(curves, key=lambda curve: curve.draft) if has_drafts else curves


def _loadings(table: Log, effort: str) -> list[tuple[str, float, np.ndarray]]:
    """The name, the draft and the rows of each curve in one column."""
    if names := [n for n in table.numeric() if says(n, _DRAFT) and not says(n, "power|fuel|speed")]:
        drafts = table.matrix(names).mean(axis=1) * (conversion(unit_of(names[0]), "m") or (1,))[0]
        levels = np.unique(drafts[drafts > 0])
        return [(f"the curve for {draft:g} m", draft, drafts == draft) for draft in levels]
    if labels := [values for values in table.channels.values() if values.dtype == object]:
        return [(own, np.nan, labels[0] == own) for own in dict.fromkeys(labels[0]) if own]
    found = re.search(r"(\d+(?:\.\d+)?) ?m(?![a-z/])", without_unit(effort))
    return [(effort, float(found[1]) if found else np.nan, np.ones(len(table), bool))]


def interpolated(curves: Sequence[Curve], efforts: Floats, drafts: Floats) -> Floats:
    """Linear in draft between the two nearest curves, and beyond the outer ones."""
    known = np.array([curve.draft for curve in curves])
    speeds = np.array([curve.speed_at(efforts) for curve in curves])
    upper, rows = np.clip(np.searchsorted(known, drafts), 1, len(known) - 1), np.arange(len(drafts))
    share = (drafts - known[upper - 1]) / (known[upper] - known[upper - 1])
    return speeds[upper - 1, rows] * (1 - share) + speeds[upper, rows] * share
