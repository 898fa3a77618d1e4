"""Outliers by z-score, interquartile range or DBSCAN, and the paper's ways to treat them."""

from dataclasses import replace

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats, Mask
from leadline.core.step import RowStep
from leadline.learning.predictors import nearest
from leadline.learning.splits import evenly
from leadline.preparation.encoding import with_replaced
from leadline.preparation.filling import Fill, centre_and_scale, fit_fill
from leadline.signal.quantiles import quantiles

USUAL_THRESHOLDS = {"z-score": 7.0, "iqr": 1.5, "dbscan": 3.0}
_CORE_NEIGHBOURS = 5


class Outliers(RowStep, saved_as="outliers"):
    """A value is an outlier outside `fences`, a row of lows and a row of highs.

    With DBSCAN's `cores`, a row is one instead if it lies farther than `radius` from all of
    them, in units of `scale`, and its farthest value takes the blame. An outlier is kept within
    `stand_ins`, which are also lows and highs, or filled by `fill`, or compressed toward them.
    """

    channels: tuple[str, ...]
    fences: Floats
    scale: Floats
    cores: Floats | None
    radius: float
    treatment: str
    stand_ins: Floats
    fill: Fill | None = None

    def found_in(self, values: Floats) -> Mask:
        if self.cores is None:
            return (values < self.fences[0]) | (values > self.fences[1])
        points = values / self.scale
        apart = np.abs(points - self.cores[nearest(points, self.cores, 1)[:, 0]])
        far = np.linalg.norm(apart, axis=1, keepdims=True) > self.radius
        return far & (apart == apart.max(axis=1, keepdims=True, initial=0))

    def transform(self, chunk: Log) -> Log:
        return with_replaced(chunk, self.channels, self.repaired(chunk.matrix(self.channels)))

    def repaired(self, values: Floats) -> Floats:
        outlying, repaired = self.found_in(values), values.copy("K")
        if len(rows := np.flatnonzero(outlying.any(axis=1))):
            repaired[rows] = self._treated(values[rows], outlying[rows])
        return repaired

    def _treated(self, values: Floats, outlying: Mask) -> Floats:
        treated = np.clip(values, *self.stand_ins)
        if self.fill is not None:
            treated = self.fill.filled(np.where(outlying, np.nan, values))
        elif self.treatment in ("log", "root"):
            excess = np.abs(values - treated) / self.scale
            left = np.log1p(excess) if self.treatment == "log" else np.sqrt(1 + 2 * excess) - 1
            treated += np.sign(values - treated) * left * self.scale
        return np.where(outlying, treated, values)


def fit_outliers(
    log: Log, detector: str, threshold: float | None, treatment: str, seed: int
) -> Outliers:
    """DBSCAN's `threshold` is its radius, in usual distances to the fifth neighbour."""
    values, threshold = log.matrix(), threshold or USUAL_THRESHOLDS[detector]
    centre, scale = values.mean(axis=0), values.std(axis=0)
    scale[np.ptp(values, axis=0) == 0] = 1
    low, lower, median, upper, high = quantiles(values, [0.05, 0.25, 0.5, 0.75, 0.95])
    fences = centre + np.outer([-1, 1], threshold * scale)
    if detector == "iqr":
        # With no spread between the quartiles, every other value would be an outlier.
        reach = threshold * np.where(upper > lower, upper - lower, np.inf)
        fences = np.array([lower - reach, upper + reach])
    cores, radius = _cores(values / scale, threshold) if detector == "dbscan" else (None, 0.0)
    stand_ins = {"mean": [centre] * 2, "median": [median] * 2, "remove": [median] * 2}
    step = Outliers(
        tuple(log.channels),
        fences,
        scale,
        cores,
        radius,
        treatment,
        np.array(stand_ins.get(treatment, [low, high])),
    )
    if treatment != "neighbours":
        return step
    sound = log.with_matrix(step.channels, np.where(step.found_in(values), np.nan, values))
    return replace(step, fill=fit_fill(sound, "neighbours", seed))


def _cores(points: Floats, threshold: float) -> tuple[Floats, float]:
    points = points[evenly(np.arange(len(points)), 3000)]
    reach = np.linalg.norm(
        points - points[nearest(points, points, _CORE_NEIGHBOURS)[:, -1]], axis=1
    )
    radius = max(threshold * float(np.median(reach)), float(reach.min()), 1e-9)
    return points[reach <= radius], radius


def shares_by_threshold(log: Log) -> dict[int, float]:
    """The paper's Table 1: the share of values beyond each z-score."""
    values = log.matrix()
    centre, scale = centre_and_scale(values)
    sizes = np.abs((values - centre) / scale)[~np.isnan(values)]
    return {threshold: float(np.mean(sizes > threshold)) for threshold in range(1, 10)}
