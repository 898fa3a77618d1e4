"""Values that a sensor cannot have, and rows that reading found to be wrong."""

from collections.abc import Sequence

import numpy as np

from leadline.cleaning.faults import SURE, FaultKind, Finding, recording, suspecting
from leadline.cleaning.limits import recurring_peak
from leadline.cleaning.roles import POSSIBLE
from leadline.cleaning.sensors import SensorKinds
from leadline.core.errors import InputError
from leadline.core.log import Log, Mark
from leadline.core.names import folded, matching, unit_of, words_of
from leadline.core.records import Floats, Mask
from leadline.core.step import RowStep

_TRIMMED = 0.02  # share of the values at each end that the range is not grown from
_RECURRING = 0.05  # share of occasions on which an extreme is the sensor's nature
_MARGIN = 2.0  # spans beyond the range: wide, since another season or load is no fault
_SEASONS = 20.0  # the least span of a temperature, whose zero is no machine's rest
_CIRCLE = -180.5, 360.5
_FIX = (-90.0, 90.0), (-180.0, 360.0)

Range = tuple[float, float]


class Ranges(RowStep, saved_as="ranges"):
    """A value is impossible outside `possible`, and out of range outside `plausible`.

    Where both `position` channels read zero, the receiver has no fix.
    """

    possible: dict[str, Range]
    plausible: dict[str, Range]
    position: tuple[str, ...]

    def transform(self, chunk: Log) -> Log:
        for mark, kind in (
            (Mark.SHIFTED, FaultKind.SHIFTED_COLUMNS),
            (Mark.WRONG_TIME, FaultKind.WRONG_TIME),
        ):
            chunk = suspecting(chunk, SURE * chunk.marked(mark), kind)
        no_fix = (chunk.matrix(self.position) == 0).all(axis=1)
        findings = {}
        for name, values in chunk.channels.items():
            impossible = _outside(values, self.possible.get(name))
            if name in self.position:
                impossible |= no_fix
            if (wrong := impossible | _outside(values, self.plausible.get(name))).any():
                kinds = np.where(impossible, FaultKind.IMPOSSIBLE_VALUE, FaultKind.OUT_OF_RANGE)
                findings[name] = Finding(SURE * wrong, kinds)
        return recording(chunk, findings)


def _outside(values: Floats, ends: Range | None) -> Mask:
    return (values < ends[0]) | (values > ends[1]) if ends else np.zeros(len(values), bool)


def fit_ranges(
    log: Log, sensors: SensorKinds, limits: dict[str, Range], leniency: float | None
) -> Ranges:
    """The user's `limits` replace all others. Without a `leniency`, no range is learned."""
    possible = {name: POSSIBLE[role] for name, role in sensors.roles.items() if role in POSSIBLE}
    for name, (low, high) in zip(sensors.fix, _FIX, strict=False):
        # Some loggers write degrees and minutes as one number, or millionths of a degree.
        if low <= np.nanmedian(log.channels[name]) <= high:
            possible[name] = low, high
    plausible = {
        name: ends
        for name in (*sensors.levels, *sensors.angles, *sensors.switches)
        if leniency and name not in limits
        if (
            ends := _plausible(
                log.channels[name], leniency * _MARGIN, _SEASONS * _is_temperature(name)
            )
        )
    }
    for name in sensors.angles if leniency else ():
        values = log.channels[name]
        ends = _CIRCLE[0] if np.nanquantile(values, _TRIMMED) < 0 else -0.5, _CIRCLE[1]
        # An angle that is unwrapped passes the ends of the circle, and does not leap over them.
        if not (_outside(values, ends) & ~_outside(values, (ends[0] - 10, ends[1] + 10))).any():
            plausible |= {} if name in limits else {name: ends}
    return Ranges(possible | limits, plausible, sensors.fix)


def _is_temperature(name: str) -> bool:
    is_named = any(word.startswith("temp") for word in words_of(name))
    return is_named or folded(unit_of(name) or "").lstrip("°º").removeprefix("deg") in ("c", "f")


def _plausible(values: Floats, margin: float, least: float) -> Range | None:
    """The range holds zero, since any machine may stop. None for a sensor that is mostly zero."""
    ordered = np.sort(values[~np.isnan(values)])
    trimmed = 1 + int(_TRIMMED * len(ordered))
    low = min(ordered[trimmed], -recurring_peak(-values, _RECURRING), 0)
    high = max(ordered[-1 - trimmed], recurring_peak(values, _RECURRING), 0)
    # A sound extreme is reached through the values on the way to it. A fault lies beyond a gap.
    while low < high:
        reach = margin * max(high - low, least)
        ends = float(low - reach), float(high + reach)
        inside = ordered[np.searchsorted(ordered, ends[0]) : np.searchsorted(ordered, ends[1])]
        if low <= inside[0] and inside[-1] <= high:
            return ends
        low, high = min(low, inside[0]), max(high, inside[-1])
    return None


def parse_limits(spelled: Sequence[str], columns: Sequence[str]) -> dict[str, Range]:
    """
    >>> parse_limits(["speed=0..25", "temp*=..1e2"], ["Speed", "temp 1"])
    {'Speed': (0.0, 25.0), 'temp 1': (-inf, 100.0)}
    """
    limits: dict[str, Range] = {}
    for limit in spelled:
        pattern, _, ends = limit.rpartition("=")
        try:
            first, last = (end.strip() for end in ends.split(".."))
            low, high = float(first or "-inf"), float(last or "inf")
        except ValueError:
            low = high = np.nan
        if not (pattern and low <= high) or "..." in ends:
            raise InputError(
                f"--limit takes COL=LOW..HIGH, such as speed=0..25 or depth=0.., not {limit!r}."
            )
        limits |= dict.fromkeys(matching([pattern.strip()], columns, "--limit"), (low, high))
    return limits
