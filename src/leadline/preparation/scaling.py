"""The five scalers."""

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.core.step import RowStep
from leadline.learning.standard import column_summary
from leadline.preparation.encoding import with_replaced
from leadline.signal.quantiles import quantiles


class Scale(RowStep, saved_as="scale"):
    """Channels less `centre`, over `scale`; and if `by_row`, each row over its own length."""

    channels: tuple[str, ...]
    centre: Floats
    scale: Floats
    by_row: bool

    def scaled(self, values: Floats) -> Floats:
        values = values - self.centre
        values /= self.scale
        if self.by_row:
            lengths = np.linalg.norm(values, axis=1, keepdims=True)
            values /= np.where(lengths > 0, lengths, 1)
        return values

    def transform(self, chunk: Log) -> Log:
        return with_replaced(chunk, self.channels, self.scaled(chunk.matrix(self.channels)))


def fit_scale(log: Log, method: str) -> Scale:
    return fit_scale_to(log.matrix(), tuple(log.channels), method)


def fit_scale_to(values: Floats, channels: tuple[str, ...], method: str) -> Scale:
    low, high, mean, deviation = column_summary(values)
    centre: np.ndarray = np.zeros(len(channels))
    scale: np.ndarray = np.ones(len(channels))
    if method == "standard":
        centre, scale = mean, deviation
    elif method == "min-max":
        centre, scale = low, high - low
    elif method == "robust":
        lower, centre, upper = quantiles(values, [0.25, 0.5, 0.75])
        scale = upper - lower
    elif method == "max-abs":
        scale = np.maximum(-low, high)
    return Scale(channels, centre, np.where(scale > 0, scale, 1), method == "normaliser")
