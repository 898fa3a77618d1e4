"""Features brought to one scale."""

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.records import Floats, Record


class Standard(Record, saved_as="standard"):
    """Features less their `centre`, over their `scale`, and kept near their training range."""

    centre: Floats
    scale: Floats
    low: Floats
    high: Floats

    @classmethod
    def fit(cls, features: Floats, rescale: bool = True) -> Standard:
        low, high, centre, scale = column_summary(features)
        scale = np.where(high > low, scale, np.inf)
        if not rescale:
            centre, scale = np.zeros_like(centre), np.ones_like(scale)
        return cls(*(part.astype(features.dtype) for part in (centre, scale, low, high)))

    def __call__(self, features: Floats) -> Floats:
        reach = 2 * (self.high - self.low)
        standard = np.clip(features, self.low - reach, self.high + reach, order="C")
        standard -= self.centre
        standard /= self.scale
        return standard.astype(np.float32, copy=False)


def column_summary(features: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Each column's minimum, maximum, mean and standard deviation, which is 0 for a constant."""
    return _summary(np.ascontiguousarray(features))


@kernel
def _summary(features: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    first = features[0].astype(np.float64)
    low, high, sums, squares = (
        first.copy(),
        first.copy(),
        np.zeros(len(first)),
        np.zeros(len(first)),
    )
    for row in range(len(features)):
        for j in range(len(first)):
            value = np.float64(features[row, j])
            low[j] = value if value < low[j] else low[j]
            high[j] = value if value > high[j] else high[j]
            sums[j] += value - first[j]
            squares[j] += (value - first[j]) ** 2
    shift = sums / len(features)
    return low, high, first + shift, np.sqrt(np.maximum(squares / len(features) - shift**2, 0))
