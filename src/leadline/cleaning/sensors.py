"""Which kind of quantity each channel is, since that decides which detectors apply to it."""

from typing import NamedTuple

import numpy as np

from leadline.cleaning.roles import ANGLES, Roles, is_counter, positions_in
from leadline.core.log import Log
from leadline.core.names import is_angle
from leadline.core.records import Floats
from leadline.io.runs.positions import position_columns
from leadline.signal.quantiles import quantiles

_TRIMMED = 0.03  # share of values at each end that may be faults
_AT_REST, _SWITCHING = 0.9, 0.05  # a switch's share of rows at one value, and of rows that change


class SensorKinds(NamedTuple):
    """The channels that vary. `levels` are the ordinary ones, which may follow from one another.

    `switches` rest at one or two values, and may leave them as they like. `fix` is the latitude
    and the longitude, if the log has both and either varies.
    """

    roles: Roles
    levels: tuple[str, ...]
    angles: tuple[str, ...]
    counters: tuple[str, ...]
    positions: tuple[str, ...]
    switches: tuple[str, ...]
    fix: tuple[str, ...]


def kinds_of(log: Log, roles: Roles, fewest_values: int) -> SensorKinds:
    """A channel with fewer than `fewest_values` is of no kind."""
    positions = positions_in(log)
    kinds: dict[str, list[str]] = {kind: [] for kind in SensorKinds._fields[1:-1]}
    for name, channel in log.channels.items():
        values = channel[~np.isnan(channel)]
        if len(values) < fewest_values or values.min() == values.max():
            continue
        low, middle, high = quantiles(values, [_TRIMMED, 0.5, 1 - _TRIMMED])
        if name in positions:
            kinds["positions"].append(name)
        elif roles.get(name) in ANGLES or is_angle(name, np.array([low, high])):
            kinds["angles"].append(name)
        elif is_counter(values):
            kinds["counters"].append(name)
        else:
            kinds["switches" if _is_switch(values, middle) else "levels"].append(name)
    named = {kind: tuple(names) for kind, names in kinds.items()}
    fix = position_columns(log) or ()
    return SensorKinds(roles, fix=fix if set(fix) & set(named["positions"]) else (), **named)


def _is_switch(values: Floats, median: float) -> bool:
    if np.mean(values[1:] != values[:-1]) >= _SWITCHING:
        return False
    rests = np.mean(values == median) > _AT_REST
    return bool(rests or np.isin(values, (values.min(), values.max())).all())
