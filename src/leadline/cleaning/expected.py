"""The value that a faulty reading should have had."""

import numpy as np

from leadline.cleaning.relations import Relation
from leadline.cleaning.sensors import SensorKinds
from leadline.core.log import Log
from leadline.core.records import Floats, Integers
from leadline.core.units import wrapped_degrees

_LONGEST_BRIDGE = 120  # rows; across more, the sensor's own neighbours say little


def expected_values(
    log: Log, name: str, rows: Integers, sensors: SensorKinds, relation: Relation | None
) -> Floats:
    """For `rows` of a log in which the faulty values are blank. NaN where nothing can tell.

    It is what the partners say, put in line with the sound readings on both sides. Without
    partners it is the straight line between those readings. It stays in the sensor's range.
    """
    values, related = log.channels[name], bool(relation and relation.partners)
    sound = np.flatnonzero(~np.isnan(values))
    before, after, bridged = rows, rows, np.zeros(len(rows), bool)
    if len(sound):
        place = np.searchsorted(sound, rows)
        before, after = sound[np.maximum(place - 1, 0)], sound[np.minimum(place, len(sound) - 1)]
        bridged = (before < rows) & (rows < after) & (after - before <= _LONGEST_BRIDGE)
        bridged &= log.run[before] == log.run[after]
    start, end = values[before], values[after]
    base: Floats | float = 0.0
    otherwise: Floats | float = np.nan
    if relation and related:
        own = relation.expect(log.select(relation.partners).take(np.r_[before, after, rows]))
        at_start, at_end, base = own.value.reshape(3, -1)
        start, end = start - at_start, end - at_end
        heard = ~np.isnan(log.select(relation.partners).take(rows).matrix()).all(axis=1)
        otherwise = np.where(heard & (own.novelty[-len(rows) :] <= 1), base, np.nan)
    rise = wrapped_degrees(end - start) if name in sensors.angles else end - start
    share = (rows - before) / np.maximum(after - before, 1)
    expected = np.where(bridged, base + start + share * rise, otherwise)
    if name in sensors.angles:
        lowest = -180 * (np.fmin(values[before], values[after]) < -1)
        return (expected - lowest) % 360 + lowest
    if relation is None:
        return expected
    low, high = relation.knots[[0, -1]]
    ends = values[before], values[after]
    return np.clip(expected, np.fmin(low, np.fmin(*ends)), np.fmax(high, np.fmax(*ends)))
