"""STL denoising: each channel's residual is clipped or dropped."""

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.core.step import WHOLE_RUN, WindowStep
from leadline.signal.seasonal import Decomposition, stl

_FEWEST_ROWS = 4


def decomposed(values: Floats, period: int) -> Decomposition:
    """STL of a run. One shorter than two periods gets a period of half its length."""
    if len(values) < _FEWEST_ROWS:
        return Decomposition(values, 0 * values, 0 * values, np.ones_like(values))
    return stl(values, min(period, len(values) // 2))


def residual_limits(residual: Floats, method: str) -> Floats:
    """A low and a high: mean ± σ for SR, the 5th and 95th percentiles for QR, and zero for TS."""
    if method == "qr":
        return np.quantile(residual, [0.05, 0.95], axis=0)
    mean, sigma = residual.mean(axis=0), residual.std(axis=0)
    return np.array([mean - sigma, mean + sigma]) * (method == "sr")


class Denoise(WindowStep, saved_as="stl-denoise"):
    method: str
    period: int

    @property
    def lookahead(self) -> float:
        return WHOLE_RUN

    def transform(self, window: Log) -> Log:
        if not len(window):
            return window
        parts = decomposed(window.matrix(), self.period)
        kept = np.clip(parts.residual, *residual_limits(parts.residual, self.method))
        return window.with_matrix(list(window.channels), parts.trend + parts.seasonal + kept)
