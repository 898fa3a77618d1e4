"""Broken relations: a sensor disagrees with its partners, and goes on doing so.

The residual is looked at in four ways. A row alone and a median of a few show gross faults, and
two means of more rows show smaller ones that last. A value is not checked where its partners
are outside their training range.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from leadline.cleaning.blame import blamed
from leadline.cleaning.faults import (
    FaultKind,
    Finding,
    compressed,
    each_sensor,
    recording,
    suspecting,
)
from leadline.cleaning.limits import connected_peak, widespread_peak
from leadline.cleaning.noise import usual_spread
from leadline.cleaning.relation_fitting import FittedRelation
from leadline.cleaning.relations import Relation
from leadline.cleaning.running import running_mean, running_median
from leadline.core.compiled import kernel
from leadline.core.log import Log
from leadline.core.records import Floats, Mask, Record
from leadline.core.step import WindowStep
from leadline.signal.quantiles import quantiles

_BRIEF, _HALVES = 2, (8, 30)  # rows to either side of the median, and of the two means
_CLIP = 10.0  # spreads that one row can add to a mean
_CONFIRM = 3.0  # a mean counts up to this many times the median, which keeps a fault's edges
_MARGINS = 8.0, 3.5, 3.0, 5.0  # on the widespread peak: of a row, the median and the two means
_LEAST = 0.5  # spreads; the margins apply to no less
_GAP, _MOST_GROWTH = 2.0, 6.0  # smooth excursions in the log raise a limit by up to so many times
_LAGS_IN_LOG = 400  # wandering is measured at a lag of this fraction of the log
_MOST_OWN_PERSISTENCE = (
    0.5  # the most that a sensor's own wandering counts, where its residual is steady
)
_SECOND_STATE = 0.08  # a level that fills this much of the log is sound, unless partners object
_NEGLIGIBLE = 0.4  # of a sensor's own spread; a smaller departure is never a fault
_MOSTLY_NOVEL = 0.5  # share of the relations that must extrapolate for a row to go unchecked


class Tolerance(Record, saved_as="relation-tolerance"):
    """For each way of smoothing, the `usual` size and the `limit`. `least` is in sensor units."""

    usual: Floats
    limit: Floats
    least: float


class _Judgement(NamedTuple):
    finding: Finding
    unusual: Floats
    novel: Mask
    excused: Mask


class BrokenRelations(WindowStep, saved_as="broken-relations"):
    """Adds the result `unjudged`. A sound row's score says how unusual all its residuals are."""

    relations: dict[str, Relation]
    tolerances: dict[str, Tolerance]

    @property
    def lookahead(self) -> int:
        return max(_HALVES)

    def _judge(self, window: Log, name: str) -> _Judgement:
        own, tolerance = self.relations[name].expect(window), self.tolerances[name]
        residual = window.channels[name] - own.value
        sizes, novel = _smoothed(residual / own.noise), own.novelty > 1
        over = _largest_share(sizes, tolerance.limit) * (abs(residual) > tolerance.least)
        kind = np.where(residual > 0, FaultKind.TOO_HIGH, FaultKind.TOO_LOW)
        unusual = _largest_share(sizes, tolerance.usual)
        return _Judgement(
            Finding(compressed(over * ~novel), kind), unusual, novel, novel & (over > 1)
        )

    def transform(self, window: Log) -> Log:
        judged = each_sensor(partial(self._judge, window), self.relations, window)
        unusual = np.sqrt(np.mean([own.unusual**2 for own in judged.values()], axis=0))
        related = sum(bool(relation.partners) for relation in self.relations.values())
        unjudged = np.sum([own.novel for own in judged.values()], axis=0) > _MOSTLY_NOVEL * related
        unjudged |= np.any([own.excused for own in judged.values()], axis=0)
        window = suspecting(window, unusual / (1 + unusual), FaultKind.NONE)
        findings = blamed(window, {n: own.finding for n, own in judged.items()}, self.relations)
        return recording(window, findings).with_results(unjudged=unjudged)


def _smoothed(residual: Floats) -> Floats:
    """The size of the residual, with a row for each way of smoothing."""
    # Beyond a run's ends the residual counts as zero, so that a mean of few rows stays small.
    clipped, ends = np.pad(np.clip(residual, -_CLIP, _CLIP), max(_HALVES)), max(_HALVES)
    means = np.array([running_mean(clipped, half)[ends:-ends] for half in _HALVES])
    return _sizes(residual, running_median(residual, _BRIEF), means)


@kernel
def _sizes(residual: Floats, brief: Floats, means: Floats) -> Floats:
    sizes = np.zeros((2 + len(means), len(residual)))
    for row in range(len(residual)):
        if not np.isnan(residual[row]):
            sizes[0, row], sizes[1, row] = abs(residual[row]), abs(brief[row])
            for way in range(len(means)):
                confirmed = _CONFIRM * (brief[row] if means[way, row] > 0 else -brief[row])
                sizes[2 + way, row] = max(min(confirmed, abs(means[way, row])), 0)
    return sizes


@kernel
def _largest_share(sizes: Floats, wholes: Floats) -> Floats:
    largest = np.zeros(sizes.shape[1])
    for way in range(len(sizes)):
        for row in range(len(largest)):
            largest[row] = max(largest[row], sizes[way, row] / wholes[way])
    return largest


def fit_broken(log: Log, fitted: dict[str, FittedRelation], leniency: float) -> BrokenRelations:
    def fit(name: str) -> Tolerance:
        return _tolerance(log, log.channels[name], fitted[name], leniency)

    relations = {name: own.relation for name, own in fitted.items()}
    return BrokenRelations(relations, each_sensor(fit, fitted, log))


def _tolerance(log: Log, values: Floats, fitted: FittedRelation, leniency: float) -> Tolerance:
    own, present, size = fitted.relation.expect(log), ~np.isnan(values), usual_spread(values)
    residual = (values - own.value) / own.noise
    sizes = _smoothed(residual)[:, present]
    usual = np.maximum([widespread_peak(each) for each in sizes], _LEAST / 4)
    held_out = _smoothed((values - fitted.held_out(log)) / own.noise)[:, present]
    base = np.maximum([widespread_peak(each) for each in held_out], _LEAST) * _MARGINS

    sound = sizes[2] <= base[2]
    own_level = (values[present][sound] - np.median(values[present])) / max(size, 1e-12)
    persistence = max(
        _persistence(residual[present][sound]), min(_persistence(own_level), _MOST_OWN_PERSISTENCE)
    )
    # What has wandered will wander farther yet.
    wandering = base * (1 + persistence) ** 2
    reached = [connected_peak(*each, _GAP) for each in zip(sizes, usual, strict=True)]
    limit = np.maximum(wandering, np.minimum(_GAP * np.array(reached), _MOST_GROWTH * base))
    if not fitted.relation.partners:
        limit = np.maximum(limit, _GAP * quantiles(sizes.T, 1 - _SECOND_STATE))
    return Tolerance(usual, leniency * limit, _NEGLIGIBLE * size)


def _persistence(residual: Floats) -> float:
    """The variance of the residual's slow part over that of its quick part."""
    lag = max(len(residual) // _LAGS_IN_LOG, _BRIEF + 1)
    if len(residual) <= lag:
        return 0.0
    residual = np.clip(residual, -4, 4)
    quick = np.mean((residual[lag:] - residual[:-lag]) ** 2) / 2
    return float(np.clip(residual.var() / max(quick, 1e-9) - 1, 0, 100))
