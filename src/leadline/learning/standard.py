"""Features brought to one scale."""

import numpy as np

from leadline.core.records import Floats, Record


class Standard(Record, saved_as="standard"):
    """Features less their `centre`, over their `scale`, and kept near their training range."""

    centre: Floats
    scale: Floats
    low: Floats
    high: Floats

    @classmethod
    def fit(cls, features: Floats, rescale: bool = True) -> "Standard":
        low, high = features.min(axis=0), features.max(axis=0)
        centre, scale = features.mean(axis=0, dtype=float), features.std(axis=0, dtype=float)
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
