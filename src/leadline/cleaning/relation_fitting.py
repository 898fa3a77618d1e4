"""Choosing each sensor's partners, and fitting its relation in spite of faults."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from leadline.cleaning.limits import widespread_peak
from leadline.cleaning.noise import resolution, spread
from leadline.cleaning.relations import Relation
from leadline.cleaning.running import running_median
from leadline.cleaning.sensors import SensorKinds
from leadline.core.execution import parallel_map
from leadline.core.log import Log
from leadline.core.records import Floats, Mask
from leadline.learning.gaussian import precision_of
from leadline.learning.ridge import cross_validated
from leadline.learning.splits import evenly
from leadline.signal.quantiles import quantiles

_FIT_ROWS = 6000
_FOLDS = 5
_PARTNERS, _STAND_INS = 5, 2  # few, so that the time grows only with the number of sensors
_PRESENT = 0.3  # share of a sensor's rows in which a partner must have a value
_ROWS_PER_TERM = 8
_PENALTIES = np.array([1e-5, 3e-3])
_RELATED, _CURVED = 0.5, 0.85  # held-out error at which a plane beats the mean, and a curve that
_ROUNDS = 3  # of reweighting
_OUTLYING = 4.0  # spreads at which a row has half its weight
_START = 3.0  # the first plane is rough, so its residuals are judged this much more mildly
_BULK = 0.65  # share of rows that a spread is taken from while faults may be among the rest
_LASTING, _FAR = 10, 4.0  # a median over so many rows either side, this far outlying, is no noise
_WIDEST = 20.0  # times the spread of the bulk
_IDLE, _STOPS = 0.1, 2  # share of its high readings at which a partner rests, and how often
_OUTLIER_WEIGHT = 1e-3  # the weight of rows that the first plane misses by far
_TIGHTER = 3.0  # logarithm of the volume by which a stretch must swell the partners to be a fault
_INCOMPLETE = 0.05  # weight of a row with guessed partners, which would confirm themselves
_KNOTS, _ENOUGH = 8, 40  # levels at which the noise is measured, and rows to measure it on
_LEAST_NOISE = 0.01  # of the sensor's spread
_TAIL, _TRIMMED = 0.001, 0.02  # share at each end that is beyond the range, and that may be faults
_FAR_OUT, _FAMILIAR = 1.5, 2.0  # times the partners' widespread distance


class FittedRelation(NamedTuple):
    """Each row of `fold_weights` was fitted without one stretch of the log; `cuts` divide those."""

    relation: Relation
    fold_weights: Floats
    cuts: list[int]

    def held_out(self, log: Log) -> Floats:
        """The expected values for the log that was fitted on, as if each stretch were new."""
        relation = self.relation
        terms = relation.terms(relation.inputs(log.matrix(relation.partners).T)[0])
        parts = zip(self.fold_weights, np.split(terms, self.cuts, axis=1), strict=True)
        return np.concatenate([weights @ part for weights, part in parts])


def fit_relations(log: Log, sensors: SensorKinds) -> dict[str, FittedRelation]:
    """A relation for each of the `levels`. Switches may be partners too."""
    names, rows = (*sensors.levels, *sensors.switches), evenly(np.arange(len(log)), _FIT_ROWS)
    correlation = _robust_correlation(log.take(rows).matrix(names).T)

    def fit(sensor: int) -> FittedRelation:
        return _fit(log, names[sensor], [names[i] for i in _partners(correlation, sensor)])

    return dict(zip(sensors.levels, parallel_map(fit, range(len(sensors.levels))), strict=True))


def _robust_correlation(channels: Floats) -> Floats:
    standard = np.zeros_like(channels)
    for own, values in zip(standard, channels, strict=True):
        if (present := ~np.isnan(values)).any():
            clipped = np.clip(
                values[present], *quantiles(values[present], [_TRIMMED, 1 - _TRIMMED])
            )
            if np.ptp(clipped) and clipped.std():
                own[present] = (clipped - clipped.mean()) / (clipped.std() * np.sqrt(len(clipped)))
    return standard @ standard.T


def _partners(correlation: Floats, sensor: int) -> list[int]:
    """Forward selection, and then again among the rest, for stand-ins when a partner fails."""
    chosen: list[int] = []
    for count in (_PARTNERS, _STAND_INS):
        factors = np.empty((0, len(correlation)))
        for _ in range(count):
            left = np.diag(correlation) - np.sum(factors**2, axis=0)
            shared = correlation[sensor] - factors[:, sensor] @ factors
            gains = np.where(left > 1e-6, shared**2 / np.maximum(left, 1e-6), 0)
            gains[[sensor, *chosen]] = 0
            if gains[best := int(np.argmax(gains))] <= 0:
                break
            chosen.append(best)
            factor = (correlation[best] - factors[:, best] @ factors) / np.sqrt(left[best])
            factors = np.vstack([factors, factor])
    return chosen


def _fit(log: Log, name: str, partners: list[str]) -> FittedRelation:
    values = log.channels[name]
    rows = evenly(np.flatnonzero(~np.isnan(values)), _FIT_ROWS)
    partners = [n for n in partners if np.mean(~np.isnan(log.channels[n][rows])) > _PRESENT]
    del partners[len(rows) // _ROWS_PER_TERM :]
    readings = log.select(partners).take(rows).matrix().T
    relation = _standardising(partners, readings, values[rows])
    standard = relation.inputs(readings)[0]
    # With nothing to explain them, a coarse sensor's occasional steps are its noise.
    floor = max(resolution(values) / 2, 0 if partners else spread(np.diff(values), 0.95) / 2**0.5)
    complete = np.where(np.isnan(readings).any(axis=0), _INCOMPLETE, 1)
    weights, noise, row_weights = _reweighted(relation, standard, values[rows], complete, floor)
    if partners and not weights[-1, 1:].any():
        return _fit(log, name, [])
    relation = replace(relation, weights=weights[-1], noise=noise)
    if partners:
        relation = _with_usual_region(relation, standard, row_weights)
    cuts = [int(part[0]) for part in np.array_split(rows, _FOLDS)[1:]]
    return FittedRelation(relation, weights[:-1], cuts)


def _standardising(partners: list[str], readings: Floats, target: Floats) -> Relation:
    """A relation that can prepare its inputs, and has no weights yet."""
    inner, none = [_TAIL, 1 - _TAIL], np.zeros(len(partners))
    ends = np.array([quantiles(own[~np.isnan(own)], inner) for own in readings]).reshape(-1, 2)
    clipped = np.clip(readings, ends[:, :1], ends[:, 1:])
    scale = np.nanstd(clipped, axis=1)
    scale = np.array([_capped_spread(*each) for each in zip(scale, readings, strict=True)])
    scale = np.where((ends[:, 0] < ends[:, 1]) & (scale > 0), scale, 1)
    centre = np.array([quantiles(own[~np.isnan(own)], 0.5) for own in readings])
    low, high = np.ascontiguousarray((ends.T - centre) / scale)
    least, most = quantiles(target, inner)
    return Relation(
        partners=tuple(partners),
        centre=centre,
        scale=scale,
        low=low,
        high=high,
        mean=(mean := np.nanmean((clipped.T - centre) / scale, axis=0)),
        precision=precision_of((clipped.T - centre) / scale - mean),
        familiar=1.0,
        slopes=none,
        weights=none,
        knots=np.linspace(least, most, _KNOTS),
        noise=none,
    )


def _capped_spread(size: float, values: Floats) -> float:
    """A spread that a lasting gross fault has not blown up, however large that is."""
    values = values[~np.isnan(values)]
    bulk = spread(values - quantiles(values, 0.5), _BULK)
    return min(size, _WIDEST * bulk) if bulk else size


def _at_rest(target: Floats, readings: Floats) -> Mask:
    """The zeros that the closest partner shares again and again, as in port."""
    if not len(readings):
        return np.zeros(len(target), bool)
    closest = np.abs(np.nan_to_num(readings[0]))
    shared = (target == 0) & (closest <= _IDLE * quantiles(closest, 0.95))
    return shared & (np.count_nonzero(shared[1:] & ~shared[:-1]) + shared[0] >= _STOPS)


def _reweighted(
    relation: Relation, standard: Floats, target: Floats, complete: Floats, floor: float
) -> tuple[Floats, Floats, Floats]:
    """Least squares, iteratively reweighted against the rows that fit badly.

    Returns the coefficients by fold, the noise at the knots, and each row's weight.
    """
    terms, knots, middle = relation.terms(standard), relation.knots, float(np.median(target))
    size = max(spread(target - middle, 0.95), float(np.std(target)) / 10)
    size = max(_capped_spread(size, target), floor, 1e-12)
    floor = max(floor, _LEAST_NOISE * size)
    table = np.vstack([terms, (target - middle) / size])
    resting = _at_rest(target, standard * relation.scale[:, None] + relation.centre[:, None])
    zero = (target == 0) & ~resting
    counts = {1, 1 + len(standard), len(terms) if len(target) > _ROWS_PER_TERM * len(terms) else 1}
    # Zeros join only once the other rows bear them out, so that a dead meter is not learned.
    row_weights = np.where(zero, _OUTLIER_WEIGHT, 1) * _robust_weights(table[-1])
    linear = np.vstack([table[: 1 + len(standard)], table[-1]])
    row_weights *= _robust_weights(
        _best_stretch_residual(linear, row_weights * complete, floor / size) / _START
    )
    row_weights[resting] = 1
    # A curve can bend to fit sensors that fail together. That does not make their rows familiar.
    at_first = np.where(running_median(row_weights, _LASTING) < _OUTLIER_WEIGHT, 0, 1)
    for _ in range(_ROUNDS):
        weights = size * _simplest(
            table * np.sqrt(row_weights * complete), sorted(counts), float(row_weights.sum())
        )
        weights[:, 0] += middle
        expected = weights[-1] @ terms
        residual = target - expected
        far = _OUTLYING * max(spread(residual[~zero], _BULK), floor)
        lasting = np.abs(running_median(residual, _LASTING)) > _FAR * far
        sound = ~(lasting | (zero & (np.abs(residual) > far)))
        sound |= not sound.any()
        noise = np.maximum(_noise_by_level(residual[sound], expected[sound], knots), floor)
        row_weights = _robust_weights(residual / np.interp(expected, knots, noise))
    return weights, noise, row_weights * at_first + 1e-9


def _best_stretch_residual(table: Floats, row_weights: Floats, floor: float) -> Floats:
    """Residuals, in spreads, of the plane that fits most rows best with some stretch left out.

    Reweighting alone cannot shake off a fault that fills a good part of the log.
    """
    grams = [part @ part.T for part in np.array_split(table * np.sqrt(row_weights), _FOLDS, axis=1)]
    ridge, best = _PENALTIES[0] * row_weights.sum() * np.eye(len(table) - 1), np.inf
    for first in range(_FOLDS - 1):
        gram = np.sum(grams[:first] + grams[first + 2 :], axis=0)
        own = table[-1] - np.linalg.solve(gram[:-1, :-1] + ridge, gram[-1, :-1]) @ table[:-1]
        if (size := spread(own[row_weights > np.median(row_weights) / 10], _BULK)) < best:
            best, residual = size, own
    return residual / max(best, floor)


def _robust_weights(spreads: Floats) -> Floats:
    return 1 / (1 + np.square(np.square(np.minimum(np.abs(spreads) / _OUTLYING, 1e6))))


def _simplest(weighted: Floats, counts: list[int], rows: float) -> Floats:
    """Of the mean, the plane and the curve, the simplest that the next does not clearly beat.

    There is a row of weights for each fold held out, and then one for all.
    """
    grams = np.array([part @ part.T for part in np.array_split(weighted, _FOLDS, axis=1)])
    weights, least = np.zeros((_FOLDS + 1, len(weighted) - 1)), np.inf
    for count in counts:
        used = np.append(np.arange(count), -1)
        loss, _, fitted = cross_validated(grams[:, used[:, None], used], _PENALTIES, rows)
        if loss < (_CURVED if weights[:, 1:].any() else _RELATED) * least:
            least, weights[:, :count] = loss, fitted
    return weights


def _noise_by_level(residual: Floats, expected: Floats, knots: Floats) -> Floats:
    """The spread near each knot. Where rows are few, the wider of its two sides'."""
    order = np.argsort(expected)
    residual, expected = residual[order], expected[order]
    edges = [0, *np.searchsorted(expected, (knots[1:] + knots[:-1]) / 2), len(expected)]
    spreads = []
    for start, stop in pairwise(edges):
        if stop - start >= _ENOUGH:
            spreads.append(spread(residual[start:stop]))
        else:
            sides = residual[max(stop - _ENOUGH, 0) : stop], residual[start : start + _ENOUGH]
            spreads.append(max(spread(side) for side in sides))
    return np.array(spreads)


def _with_usual_region(relation: Relation, standard: Floats, row_weights: Floats) -> Relation:
    """Where the partners usually are. It is measured again without the rows that lay far out."""
    expected = relation.weights @ relation.terms(standard)
    shares = _tightest(standard, row_weights)
    for _ in range(2):
        means, covariance = _mean_and_covariance(np.vstack([standard, expected]), shares)
        mean, ridge = means[:-1], 1e-3 * np.eye(len(standard))
        precision = np.linalg.inv(covariance[:-1, :-1] + ridge)
        slopes = precision @ covariance[:-1, -1]
        relation = replace(relation, mean=mean, precision=precision, slopes=slopes)
        distance = relation.distance(standard)
        usual = max(widespread_peak(distance), 1)
        shares = row_weights * (distance < _FAR_OUT * usual) + 1e-9
    return replace(relation, familiar=_FAMILIAR * usual)


def _mean_and_covariance(variables: Floats, weights: Floats) -> tuple[Floats, Floats]:
    weights = weights / weights.sum()
    mean = variables @ weights
    centred = variables - mean[:, None]
    return mean, centred * weights @ centred.T


def _tightest(standard: Floats, row_weights: Floats) -> Floats:
    """The weights, less those in the stretch without which the partners lie closest together."""
    folds = np.arange(len(row_weights)) * _FOLDS // len(row_weights)
    choices = [
        row_weights * ((folds < first) | (folds > first + 1)) + 1e-12 for first in range(_FOLDS - 1)
    ]
    ridge = 1e-6 * np.eye(len(standard))
    volumes = [
        np.linalg.slogdet(_mean_and_covariance(standard, own)[1] + ridge)[1]
        for own in (row_weights, *choices)
    ]
    return choices[np.argmin(volumes[1:])] if min(volumes) < volumes[0] - _TIGHTER else row_weights
