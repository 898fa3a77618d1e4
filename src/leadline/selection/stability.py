"""Whether a sensor's relation to the target holds from one stretch of data to the next."""

from typing import NamedTuple

import numpy as np

from leadline.core.log import stretches
from leadline.core.records import Floats, Integers, Mask
from leadline.learning.splits import cut_up
from leadline.learning.subsets import forward_path, with_bends
from leadline.selection.scorer import SubsetScorer

_STRETCHES = 16  # at least; with fewer runs than that, each is cut up
_CORRELATED, _CLOSELY_CORRELATED = (
    0.35,
    0.85,
)  # mean squared correlation with the target within stretches
_MOST_CONTRARY = 0.1  # share of the stretches
_FALL = 0.6  # in correlation, from that of a good stretch
_CARRIES_OVER = 0.5  # share of that squared correlation which must hold across stretches
_MOST_UNEXPLAINED = 0.4  # share of the target's variance that the other sensors leave


class TargetRelation(NamedTuple):
    """`contrary` marks the rows of stretches in which the correlation turns or falls away."""

    strength: float
    contrary_share: float
    contrary: Mask

    @property
    def is_unstable(self) -> bool:
        return self.strength > _CORRELATED and self.contrary_share > _MOST_CONTRARY


class TargetRelations:
    """Each sensor's relation to the target, from its most closely correlated channel."""

    def __init__(self, scorer: SubsetScorer) -> None:
        self._scorer, self._stretch = scorer, _stretches(scorer.scored.unit)
        self._target = self._centred(scorer.scored.target)
        self._variation = np.bincount(self._stretch, self._target**2)
        # A stretch in which the target hardly moves says little.
        weights = np.minimum(self._variation / (np.median(self._variation) + 1e-12), 1) + 1e-12
        self._weights = weights / weights.sum()
        self.of = {
            name: max(map(self._relation, scorer.values(name).T), key=lambda own: own.strength)
            for name in scorer.sensors
        }

    def _centred(self, values: Floats) -> Floats:
        means = np.bincount(self._stretch, values) / np.bincount(self._stretch)
        return values - means[self._stretch]

    def _relation(self, values: Floats) -> TargetRelation:
        values = self._centred(values)
        spreads = np.sqrt(np.bincount(self._stretch, values**2) * self._variation) + 1e-9
        correlations = np.bincount(self._stretch, values * self._target) / spreads
        correlations *= np.sign(self._weights @ (correlations * np.abs(correlations)))
        contrary = correlations < max(np.quantile(correlations, 0.75) - _FALL, 0)
        strength = float(self._weights @ correlations**2)
        return TargetRelation(strength, float(self._weights @ contrary), contrary[self._stretch])

    def drifting(self) -> list[str]:
        """Sensors that mirror the target in each stretch, but from a level of their own.

        A true cause does the same where another cause differs by run. So the level must stay
        unexplained given the other sensors, and those must be able to do the job alone.
        """
        scorer, target = self._scorer, self._scorer.scored.target
        suspects = []
        for name in (name for name, own in self.of.items() if own.strength > _CLOSELY_CORRELATED):
            others = [scorer.values(other) for other in scorer.sensors if other != name]
            held = (_share_explained(target, scorer.values(name), given) for given in ([], others))
            if max(held) < _CARRIES_OVER * self.of[name].strength:
                suspects.append(name)
        if not suspects:
            return []
        rest = min(
            forward_path(scorer.loss, [n for n in scorer.sensors if n not in suspects]),
            key=scorer.loss,
        )
        within = np.sum(self._centred(scorer.errors(rest)) ** 2) / self._variation.sum()
        return suspects if max(scorer.loss(rest), within) < _MOST_UNEXPLAINED else []


def _stretches(unit: Integers) -> Integers:
    units = stretches(unit)
    numbers = cut_up(units, [-(-_STRETCHES // len(units))] * len(units))
    return np.unique(numbers, return_inverse=True)[1]


def _share_explained(target: Floats, values: Floats, given: list[Floats]) -> float:
    """The partial R² of a piecewise linear fit on `values`, after a linear fit on `given`."""

    def left(*columns: Floats) -> float:
        design = np.column_stack([np.ones(len(target)), *columns])
        return float(np.sum((target - design @ np.linalg.lstsq(design, target)[0]) ** 2)) + 1e-12

    return 1 - left(*given, with_bends(values, np.arange(values.shape[1]))) / left(*given)
