"""The two steps that make an estimate: each member's answer, and the blend of those."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.execution import parallel_map
from leadline.core.graph import GraphRow, Tensor
from leadline.core.log import Log
from leadline.core.records import Floats, Integers, Record
from leadline.core.step import RowStep
from leadline.learning.perceptron import aligned_empty
from leadline.learning.predictors import Predictor
from leadline.regression.bounds import bounds_around, bounds_graph

_BLOCK = 960  # rows whose features stay in cache; a power of two would make them collide there
_VECTOR = 64  # rows; in whole vectors, a row's answer does not depend on those beside it
_DOUBT = 0.25  # a candidate whose fits scatter by twice the held-out error counts half
_HALF = 0.5 - 1e-9  # of the weight, whatever the rounding
_PLANE_REACH = 6.0  # standard deviations of the target


class Member(Record, saved_as="member"):
    """One fit of a `candidate`: a plane, plus `scale` times what `predictor` answers.

    `table` has a column for each of the features in `columns`. Its rows are the centre, the
    inverse spread, and in standard units the lowest and highest values and the plane's slope.
    Only the plane sees values beyond those two, so beyond them the member goes on straight.
    With `sees_plane`, the plane's answer is the predictor's last input.
    """

    candidate: str
    columns: Integers
    table: Floats
    offset: float
    predictor: Predictor | None = None
    scale: float = 1.0
    sees_plane: bool = False

    def __post_init__(self) -> None:
        if self.table.shape != (5, len(self.columns)) or self.columns.min(initial=0) < 0:
            raise ValueError("the member's sizes disagree")

    def predict(self, features: Floats) -> Floats:
        """`features` has a row for each feature."""
        inputs = aligned_empty(len(self.columns) + self.sees_plane, features.shape[1])
        plane = _standardise(features, self.columns, self.table, inputs)
        if self.predictor is None:
            return self.offset + plane
        return self.offset + plane + self.scale * self.predictor.predict(inputs.T)[:, 0]

    @property
    def shape(self) -> tuple[type, int, bool]:
        """Members of one shape are exported together."""
        return type(self.predictor), len(self.columns), self.sees_plane


def _members_graph(alike: Sequence[Member], features: Tensor) -> Tensor:
    offsets = np.array([member.offset for member in alike])
    if not len(alike[0].columns):
        return features.graph.constant(offsets)
    centre, inverse, low, high, slopes = np.stack([member.table for member in alike], axis=1)
    standard = (features[np.stack([member.columns for member in alike])] - centre) * inverse
    plane = (standard * slopes).sum(1)
    if not (predictors := [member.predictor for member in alike if member.predictor]):
        return offsets + plane
    inputs = standard.clip(low, high)
    if alike[0].sees_plane:
        seen = plane.clip(-_PLANE_REACH, _PLANE_REACH).reshape(-1, 1)
        inputs = inputs.apply("Concat", seen, axis=1)
    scales = np.array([member.scale for member in alike])
    return offsets + plane + scales * predictors[0].graph(predictors, inputs)


@kernel
def _standardise(features: Floats, columns: Integers, table: Floats, inputs: Floats) -> Floats:
    plane = np.zeros(features.shape[1])
    for j in range(len(columns)):
        values, clipped = features[columns[j]], inputs[j]
        centre, inverse, low, high, slope = table[:, j]
        for row in range(len(plane)):
            value = (values[row] - centre) * inverse
            plane[row] += value * slope
            clipped[row] = min(max(value, low), high)
    if len(inputs) > len(columns):
        for row in range(len(plane)):
            inputs[-1, row] = min(max(plane[row], -_PLANE_REACH), _PLANE_REACH)
    return plane


class Members(RowStep, saved_as="members"):
    """Adds the result `answers`, with a column per member.

    Members estimate the target less `centre`, over `scale`. In a forecast, an answer is added to
    the `anchor`. It is then kept within `bounds`.
    """

    features: tuple[str, ...]
    members: tuple[Member, ...]
    centre: float
    scale: float
    bounds: tuple[float, float]

    def __post_init__(self) -> None:
        if any(member.columns.max(initial=-1) >= len(self.features) for member in self.members):
            raise ValueError("a member uses more features than it is given")

    @property
    def candidates(self) -> list[str]:
        return [member.candidate for member in self.members]

    def answers(self, features: Floats, anchor: Floats | None = None) -> Floats:
        answers = np.empty((len(features), len(self.members)))

        def answer(start: int) -> None:
            rows = features[start : start + _BLOCK]
            block = np.empty((rows.shape[1], len(rows) + -len(rows) % _VECTOR), np.float32)
            block[:, : len(rows)], block[:, len(rows) :] = rows.T, 0
            for number, member in enumerate(self.members):
                answers[start : start + _BLOCK, number] = member.predict(block)[: len(rows)]

        parallel_map(answer, range(0, len(features), _BLOCK))
        answers = self.centre + self.scale * answers
        if anchor is None:
            return np.clip(answers, *self.bounds)
        return np.clip(answers + anchor[:, None], *bounds_around(self.bounds, anchor[:, None]))

    def transform(self, chunk: Log) -> Log:
        answers = self.answers(chunk.matrix(self.features, np.float32), chunk.results.get("anchor"))
        return chunk.with_channels({}).with_results(answers=answers)

    def graph(self, row: GraphRow) -> GraphRow:
        features = row.channels.take(self.features).in_single_precision()
        places = defaultdict(list)
        for place, member in enumerate(self.members):
            places[member.shape].append(place)
        answers = row.graph.joined(
            _members_graph([self.members[place] for place in own], features)
            for own in places.values()
        )[np.argsort(np.concatenate([*places.values()]))]
        answers = self.centre + self.scale * answers + row.results.get("anchor", 0)
        return row.with_results(answers=answers.clip(*bounds_graph(self.bounds, row)))

    def pruned(self) -> Members:
        """Without the features that no member uses."""
        used = np.unique(np.concatenate([member.columns for member in self.members]))
        return replace(
            self,
            features=tuple(self.features[column] for column in used),
            members=tuple(
                replace(m, columns=np.searchsorted(used, m.columns)) for m in self.members
            ),
        )


class Blend(RowStep, saved_as="blend"):
    """Turns `answers` into the results `prediction` and `disagreement`.

    The answers are of one or more fits of each candidate, fit after fit. The prediction is their
    mean by the candidates' `weights`, with two guards for new ground. A candidate counts for less
    where its fits scatter, and each answer is first brought to within the held-out `error` of
    the weighted median. Disagreement is the answers' mean distance from the prediction, by
    `spread_weights`.
    """

    weights: Floats
    spread_weights: Floats
    error: float

    def transform(self, chunk: Log) -> Log:
        results = dict(chunk.results)
        answers = results.pop("answers")
        if answers.shape[1] % len(self.weights) or self.spread_weights.shape != self.weights.shape:
            raise ValueError("the blend's sizes disagree")
        prediction, disagreement = _blended(answers, self.weights, self.spread_weights, self.error)
        return replace(
            chunk, results=results | {"prediction": prediction, "disagreement": disagreement}
        )

    def graph(self, row: GraphRow) -> GraphRow:
        by_fit = row.results["answers"].reshape(-1, len(self.weights))
        scatter = by_fit - by_fit.mean(0)
        weights = self.weights / (
            1 + _DOUBT * (scatter * scatter).mean(0) / (self.error**2 + 1e-100)
        )
        weights = (weights + 0 * by_fit).reshape(-1)
        answers, weights = row.results["answers"], weights / weights.sum()
        below = (answers <= answers.reshape(-1, 1)).as_number() @ weights
        middle = (below > _HALF).where(answers, np.inf).min()
        prediction = (answers.clip(middle - self.error, middle + self.error) * weights).sum()
        disagreement = (abs(by_fit - prediction).mean(0) * self.spread_weights).sum()
        return row.with_results(prediction=prediction, disagreement=disagreement)


@kernel
def _blended(answers: Floats, weights: Floats, spread_weights: Floats, error: float) -> Floats:
    candidates, fits = len(weights), answers.shape[1] // len(weights)
    results, own = np.zeros((2, len(answers))), np.empty(answers.shape[1])
    for row in range(len(answers)):
        values, total = answers[row], 0.0
        for candidate in range(candidates):
            doubt = _DOUBT * _variance(values[candidate::candidates]) / (error**2 + 1e-100)
            for fit in range(fits):
                own[fit * candidates + candidate] = weights[candidate] / (1 + doubt)
            total += fits * own[candidate]
        for place in range(len(own)):
            own[place] /= total
        middle = _weighted_median(values, own)
        for place in range(len(values)):
            results[0, row] += own[place] * min(max(values[place], middle - error), middle + error)
        for fit in range(fits):
            for candidate in range(candidates):
                distance = abs(values[fit * candidates + candidate] - results[0, row])
                results[1, row] += spread_weights[candidate] * distance / fits
    return results


@kernel
def _variance(values: Floats) -> float:
    """numba's own would import SciPy's BLAS whenever a model is loaded."""
    mean = squares = 0.0
    for value in values:
        mean += value / len(values)
    for value in values:
        squares += (value - mean) ** 2
    return squares / len(values)


@kernel
def _weighted_median(values: Floats, weights: Floats) -> float:
    """The least value with half the weight at or below it."""
    median = np.inf
    for value in values:
        below = 0.0
        for other in range(len(values)):
            below += weights[other] * (values[other] <= value)
        median = value if below > _HALF and value < median else median
    return median
