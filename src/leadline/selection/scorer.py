"""How well any set of sensors, with their history, predicts runs that were held out."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leadline.core.records import Floats, Integers, Mask
from leadline.learning.perceptron import Perceptron, fit_perceptron
from leadline.learning.splits import Examples, evenly
from leadline.learning.standard import Standard
from leadline.learning.subsets import SubsetRidge

_FIT_ROWS, _SCORED_ROWS, _MASKED_ROWS = 6000, 1500, 8000
_PENALTIES = np.array([1e-5, 1e-3, 3e-2])
_MARGIN = 0.25  # of the range in training, beyond which values and answers are clipped
_TAIL = 0.02  # share of the rows at either end
_MIXES = np.array([[0], [0.5], [1]])  # the network's share; the best is taken for each set

Sensors = frozenset[str]


class _HeldOut(NamedTuple):
    """A fold's places among the scored rows, their features, and the network that lacks them."""

    places: Integers
    with_hinges: Floats
    clipped: Floats
    network: Perceptron


class SubsetScorer:
    """Cross-validation errors of an average of ridge regression and a small neural network.

    Each fold's network is trained once, with sensors hidden at random, and can then be asked
    about any set. `owners` names each feature's sensor; features with none are always used.
    Errors are in units of `scale`, the target's standard deviation. A loss is their mean square.
    `scored` has the rows that are scored, with the present values as features.
    """

    def __init__(self, examples: Examples, owners: list[str], is_present: Mask, seed: int) -> None:
        self.sensors = sorted(set(owners) - {""})
        self._numbers = {name: number for number, name in enumerate(self.sensors)}
        self._owners = np.array([self._numbers.get(name, -1) for name in owners])
        examples = examples.refolded(evenly(np.arange(len(examples)), _FIT_ROWS))
        examples = replace(
            examples, features=_winsorised(examples.features), target=_winsorised(examples.target)
        )
        self.scale = float(examples.target.std()) or 1.0
        examples = replace(
            examples,
            features=Standard.fit(examples.features)(examples.features),
            target=(examples.target - examples.target.mean()) / self.scale,
        )
        present = np.flatnonzero(is_present)
        self._ridge = SubsetRidge(examples, self._owners, present, _PENALTIES)

        rows, self._folds = evenly(np.arange(len(examples)), _SCORED_ROWS), []
        for number, held in enumerate(examples.held_out()):
            places, rest = np.flatnonzero(held[rows]), examples.take(~held)
            clipped = _near_range(examples.features[rows[places]], rest.features)
            network = self._masked_network(rest, seed + number)
            with_hinges = np.asfortranarray(self._ridge.features[rows[places]], float)
            self._folds.append(
                _HeldOut(places, with_hinges, np.asfortranarray(clipped, float), network)
            )
        self.scored, self._present_owners = (
            examples.take(rows).columns(present),
            self._owners[present],
        )
        self._errors: dict[Sensors, Floats] = {}

    def _masked_network(self, examples: Examples, seed: int) -> Perceptron:
        """A hidden sensor's features are zero, and one more input says that it is hidden."""
        random = np.random.default_rng(seed)
        rows = random.integers(len(examples), size=min(_MASKED_ROWS, 4 * len(examples)))
        shares = random.uniform(0.05, 1.1, (len(rows), 1))
        shown = random.random((len(rows), len(self.sensors))) < shares
        masked = examples.features[rows] * (shown[:, self._owners] | (self._owners < 0))
        inputs = np.hstack([masked, shown - np.float32(0.5)])
        return fit_perceptron(inputs, examples.target[rows], seed)

    def values(self, sensor: str) -> Floats:
        """On the scored rows, a column for each of its channels."""
        return self.scored.features[:, self._present_owners == self._numbers[sensor]]

    def errors(self, sensors: Sensors) -> Floats:
        if sensors not in self._errors:
            self._errors[sensors] = self._measure([self._numbers[name] for name in sensors])
        return self._errors[sensors]

    def loss(self, sensors: Sensors, rows: Mask | slice = slice(None)) -> float:
        errors = self.errors(sensors)[rows]
        return float(errors @ errors / max(len(errors), 1)) + 1e-12

    def _measure(self, numbers: list[int]) -> Floats:
        _, columns, weights = self._ridge.fit(numbers)
        shown = np.zeros(len(self.sensors), bool)
        shown[numbers] = True
        used = shown[self._owners] | (self._owners < 0)
        free, values = np.append(used, np.zeros_like(shown)), np.append(0 * used, shown - 0.5)
        answers = np.empty((2, len(self.scored)))
        for fold, own in zip(self._folds, weights, strict=True):
            answers[0, fold.places] = fold.with_hinges[:, columns] @ own[1:] + own[0]
            answers[1, fold.places] = fold.network.given(free, values).predict(
                fold.clipped[:, used]
            )[:, 0]
        ridge, network = _near_range(answers, self.scored.target) - self.scored.target
        mixed = ridge + _MIXES * (network - ridge)
        return mixed[np.argmin((mixed**2).sum(axis=1))]


def _near_range(values: Floats, seen: Floats) -> Floats:
    low, high = seen.min(axis=0), seen.max(axis=0)
    return np.clip(values, low - _MARGIN * (high - low), high + _MARGIN * (high - low))


def _winsorised(values: Floats) -> Floats:
    """A few outliers must not hide what a sensor does for all the others."""
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL], axis=0).astype(values.dtype)
    reach = np.where(high > low, high - low, np.inf).astype(values.dtype)
    return np.clip(values, low - reach, high + reach)
