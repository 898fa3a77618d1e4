"""What a sensor should read, given a few of the others: its partners."""

from typing import NamedTuple

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.log import Log
from leadline.core.records import Floats, Record

_BEYOND = 0.03  # of a partner's range; farther outside it, the regression only extrapolates
_BLOCK = 256  # rows whose terms stay in the processor's cache
_AGREEING = 0.7  # the novelty under which the remaining partners clearly agree


class Expectation(NamedTuple):
    """Per row. `novelty` passes 1 where the partners read as they never did in training."""

    value: Floats
    noise: Floats
    novelty: Floats


class Relation(Record, saved_as="relation"):
    """A regression of one sensor on its `partners`. With none, it is the sensor's usual level.

    The partners are standardised by `centre` and `scale`. In training they then lay between `low`
    and `high`, with this `mean` and `precision`, and within a Mahalanobis distance of `familiar`.
    `weights` go with the `terms`, and `slopes` are their linear part. `noise` is the residual's
    spread where the expected value is at `knots`, which span the sensor's range.
    """

    partners: tuple[str, ...]
    centre: Floats
    scale: Floats
    low: Floats
    high: Floats
    mean: Floats
    precision: Floats
    familiar: float
    slopes: Floats
    weights: Floats
    knots: Floats
    noise: Floats

    def inputs(self, readings: Floats) -> tuple[Floats, Floats]:
        """The standardised partners with their gaps filled, and the variance that this adds.

        Both `readings` and the result have a row per partner.
        """
        standard = np.subtract(readings, self.centre[:, None], order="C")
        standard /= self.scale[:, None]
        return standard, _fill_gaps(standard, self.mean, self.precision, self.slopes)

    def terms(self, standard: Floats) -> Floats:
        return _terms(standard, self.low, self.high, self.centre / self.scale)

    def distance(self, standard: Floats) -> Floats:
        return _mahalanobis(standard, self.mean, self.precision)

    def _novelty(self, standard: Floats) -> Floats:
        return np.maximum(
            self.distance(standard) / self.familiar,
            _beyond(standard, self.low, self.high) / _BEYOND,
        )

    def expect(self, log: Log, robust: bool = True) -> Expectation:
        """If `robust`, a minority of partners that disagrees with the rest is left out."""
        readings = log.matrix(self.partners).T
        standard, added = self.inputs(readings)
        novelty = self._novelty(standard)
        odd = np.flatnonzero(novelty > 1)
        readings, without = readings[:, odd], standard[:, odd]
        for _ in range(max((len(self.partners) - 1) // 2, 1) if robust and len(odd) else 0):
            pulls = np.abs(self.precision @ (without - self.mean[:, None]))
            worst = np.argmax(pulls / np.sqrt(np.diag(self.precision))[:, None], axis=0)
            readings[worst, np.arange(len(odd))] = np.nan
            without, more = self.inputs(readings)
            agree = (remaining := self._novelty(without)) <= _AGREEING
            standard[:, odd[agree]], added[odd[agree]] = without[:, agree], more[agree]
            novelty[odd[agree]] = remaining[agree]
            odd, readings, without = odd[~agree], readings[:, ~agree], without[:, ~agree]
        value = _weighted_terms(
            standard, self.low, self.high, self.centre / self.scale, self.weights
        )
        variance = np.interp(value, self.knots, self.noise) ** 2 + added
        return Expectation(value, np.sqrt(variance), novelty)


@kernel
def _fill_gaps(standard: Floats, mean: Floats, precision: Floats, slopes: Floats) -> Floats:
    """Put each missing input at its mean given the others. Returns the variance that this adds."""
    count, rows = standard.shape
    added, sums = np.zeros(rows), np.zeros(rows)
    for i in range(count):
        for row in range(rows):
            sums[row] += standard[i, row]
    missing, system = np.empty(count, np.int64), np.empty((count, count + 2))
    for row in range(rows):
        if not np.isnan(sums[row]):
            continue
        size = 0
        for i in range(count):
            missing[size] = i
            size += np.isnan(standard[i, row])
        # The precision among the missing inputs, and then two right-hand sides.
        for i in range(size):
            pull = 0.0
            for j in range(count):
                if not np.isnan(standard[j, row]):
                    pull += precision[missing[i], j] * (standard[j, row] - mean[j])
            for j in range(size):
                system[i, j] = precision[missing[i], missing[j]]
            system[i, size], system[i, size + 1] = pull, slopes[missing[i]]
        _eliminate(system, size)
        for i in range(size):
            standard[missing[i], row] = mean[missing[i]] - system[i, size] / system[i, i]
            added[row] += slopes[missing[i]] * system[i, size + 1] / system[i, i]
    return added


@kernel
def _eliminate(system: Floats, size: int) -> None:
    """Gauss-Jordan elimination. The matrix is positive definite, so it needs no pivoting."""
    for pivot in range(size):
        for i in range(size):
            if i != pivot:
                factor = system[i, pivot] / system[pivot, pivot]
                for j in range(pivot + 1, size + 2):
                    system[i, j] -= factor * system[pivot, j]


@kernel
def _terms(standard: Floats, low: Floats, high: Floats, origin: Floats) -> Floats:
    """A constant, each input, and then its cube, its root and its products with the others.

    Beyond the training range only the linear terms go on growing. The factors bring the terms
    to like sizes, so that one penalty suits them all.
    """
    count, rows = standard.shape
    terms = np.empty((1 + 3 * count + count * (count + 1) // 2, rows))
    inside = np.empty((count, rows))
    terms[0], at = 1.0, 1 + 3 * count
    for i in range(count):
        reach = max(abs(low[i] + origin[i]), abs(high[i] + origin[i]), 1e-300)
        for row in range(rows):
            value = inside[i, row] = min(max(standard[i, row], low[i]), high[i])
            terms[1 + i, row] = standard[i, row]
            terms[1 + count + i, row] = value * value * value / 6
            # Roots are about the sensor's true zero, as in speed against power.
            relative = (value + origin[i]) / reach
            terms[1 + 2 * count + i, row] = 4 * np.copysign(np.sqrt(abs(relative)), relative)
        for j in range(i + 1):
            for row in range(rows):
                terms[at, row] = inside[i, row] * inside[j, row] / 2
            at += 1
    return terms


@kernel
def _weighted_terms(
    standard: Floats, low: Floats, high: Floats, origin: Floats, weights: Floats
) -> Floats:
    values = np.zeros(standard.shape[1])
    for start in range(0, len(values), _BLOCK):
        terms = _terms(standard[:, start : start + _BLOCK].copy(), low, high, origin)
        own = values[start : start + _BLOCK]
        for term in range(len(weights)):
            for row in range(len(own)):
                own[row] += weights[term] * terms[term, row]
    return values


@kernel
def _beyond(standard: Floats, low: Floats, high: Floats) -> Floats:
    """How far the farthest input lies outside its range, as a share of that range."""
    farthest = np.zeros(standard.shape[1])
    for i in range(len(standard)):
        span = max(high[i] - low[i], 1e-9)
        for row in range(len(farthest)):
            outside = max(standard[i, row] - high[i], low[i] - standard[i, row])
            farthest[row] = max(farthest[row], outside / span)
    return farthest


@kernel
def _mahalanobis(standard: Floats, mean: Floats, precision: Floats) -> Floats:
    squares = np.zeros(standard.shape[1])
    for i in range(len(mean)):
        for j in range(i + 1):
            weight, first, second = precision[i, j] * (1 + (i != j)), mean[i], mean[j]
            for row in range(len(squares)):
                squares[row] += weight * (standard[i, row] - first) * (standard[j, row] - second)
    return np.sqrt(np.abs(squares))
