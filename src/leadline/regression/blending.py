"""Fitting the estimate: one model by name, or a blend of those that win on held-out runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from leadline.core.records import Floats, Mask
from leadline.learning.metrics import rmse
from leadline.learning.models import BLENDED_TREES, CORRECTED_PLANE, MODELS
from leadline.learning.neural import NetworkPlan, fit_network
from leadline.learning.predictors import Predictor
from leadline.learning.ridge import fit_linear, fit_local_kernel, fit_wide_kernel
from leadline.learning.splits import Examples
from leadline.learning.standard import Standard
from leadline.learning.tuning import Budget, held_out_predictions, tune
from leadline.regression.estimate import Estimate

_LEAST_WEIGHT, _MOST_WEIGHT = 0.04, 1.1
_NEARLY_LINEAR = 1.6  # times the least held-out error
_MOSTLY_LINEAR = 0.3  # times the spread of the target
_PRICE_OF_REACH = 1.06
_CORRECTED = "linear, corrected by trees"
_SATURATED = 0.02  # share of rows at the target's extreme


@dataclass(frozen=True)
class Blend:
    estimate: Estimate
    weights: dict[str, float]
    tuned: dict[str, Any]


@dataclass(frozen=True)
class Request:
    """`recent` marks the features that look back least. `rescale` is off after a user's scaler."""

    features: list[str]
    recent: Mask
    model: str
    budget: Budget
    seed: int
    rescale: bool = True
    bounded: bool = True
    network: NetworkPlan | None = None


def fit_estimate(examples: Examples, request: Request) -> Blend:
    standard = Standard.fit(examples.features, request.rescale)
    target = examples.target
    centre, scale = float(target.mean()), float(target.std()) or 1.0
    examples = replace(
        examples, features=standard(examples.features), target=(target - centre) / scale
    )
    if request.model == "auto":
        members, weights, tuned = _blend(examples, request)
    elif request.network:
        members = {request.model: fit_network(examples, request.network, request.seed)}
        weights, tuned = {request.model: 1.0}, {}
    else:
        kind = MODELS[request.model]
        tuned = tune(kind, examples, request.budget, request.seed)
        members = {
            request.model: kind.fit(examples.features, examples.target, request.seed, **tuned)
        }
        weights = {request.model: 1.0}
    estimate = Estimate(
        features=tuple(request.features),
        standard=standard,
        members=tuple(members.values()),
        weights=np.array([weights[name] for name in members]),
        centre=centre,
        scale=scale,
        bounds=_bounds(target) if request.bounded else (-np.inf, np.inf),
    )
    return Blend(estimate, {name: weight for name, weight in weights.items() if weight}, tuned)


def _bounds(target: Floats) -> tuple[float, float]:
    """A target that often rests at its extreme, as fuel does at zero, cannot pass it."""

    def bound(extreme: float, otherwise: float) -> float:
        resting = np.count_nonzero(target == extreme) > max(10, _SATURATED * len(target))
        return float(extreme) if resting and not 2 < len(np.unique(target)) <= 30 else otherwise

    return bound(target.min(), -np.inf), bound(target.max(), np.inf)


def _blend(
    examples: Examples, request: Request
) -> tuple[dict[str, Predictor], dict[str, float], dict[str, Any]]:
    seed = request.seed
    linear, penalty = fit_linear(examples)
    fits = {
        "linear": linear,
        "wide kernel": fit_wide_kernel(examples, seed),
        "local kernel": fit_local_kernel(examples, seed, request.recent),
    }
    # The trees' held-out predictions cost a fit per fold, so the weights are set on fewer rows.
    rows = np.unique(np.linspace(0, len(examples) - 1, 6000).astype(int))
    tuned = tune(BLENDED_TREES, examples, request.budget, seed)
    few = examples.take(rows)
    held_out = {name: fit.held_out[rows] for name, fit in fits.items()}
    boosted = {"trees": (BLENDED_TREES, tuned)}
    errors = {name: rmse(predictions - few.target) for name, predictions in held_out.items()}
    if errors["linear"] < max(_NEARLY_LINEAR * min(errors.values()), _MOSTLY_LINEAR):
        boosted[_CORRECTED] = CORRECTED_PLANE, tuned | {"alpha": penalty}
    for name, (kind, settings) in boosted.items():
        quick = settings | {"rounds": settings["rounds"] // 2}
        held_out[name] = held_out_predictions(kind, quick, few, seed)
    weights = _weights(held_out, few, seed)
    if errors["linear"] < _MOSTLY_LINEAR:
        weights = _leaning_on_planes(weights, held_out, few.target)
    # The plane stays even without weight: the others' distance from it tells of new ground.
    members = {
        name: fit.predictor for name, fit in fits.items() if weights[name] or name == "linear"
    }
    for name, (kind, settings) in boosted.items():
        if weights[name]:
            members[name] = kind.fit(examples.features, examples.target, seed, **settings)
    return members, weights, tuned


def _weights(held_out: dict[str, Floats], examples: Examples, seed: int) -> dict[str, float]:
    """Least squares with no negative weight. What the weights leave goes to the training mean.

    A few runs cannot tell close members apart, so the weights are averaged over resamples of
    the runs and drawn toward an even share among the members that come near the best.
    """
    predictions, target = np.column_stack(list(held_out.values())), examples.target
    units = examples.unit.max() + 1
    draws = np.sqrt(np.random.default_rng(seed).exponential(size=(24, units)))[:, examples.unit]
    weights = np.mean([nnls(predictions * d[:, None], target * d)[0] for d in draws], axis=0)
    errors = np.sqrt(np.mean((predictions - target[:, None]) ** 2, axis=0))
    close = (errors.min() / np.maximum(errors, 1e-12)) ** 6 + 1e-12
    weights = (weights + weights.sum() * close / close.sum()) / 2
    total = min(weights.sum(), _MOST_WEIGHT)
    weights[weights < _LEAST_WEIGHT] = 0
    weights *= total / max(weights.sum(), 1e-12)
    return dict(zip(held_out, weights.tolist(), strict=True))


def _leaning_on_planes(
    weights: dict[str, float], held_out: dict[str, Floats], target: Floats
) -> dict[str, float]:
    """Give the planes as much as costs little: beyond the training range, only they hold."""

    def leaning(share: float) -> dict[str, float]:
        planes = ("linear", _CORRECTED)
        return {name: (1 - share) * w + share / 2 * (name in planes) for name, w in weights.items()}

    def error(share: float) -> float:
        return rmse(sum(w * held_out[name] for name, w in leaning(share).items()) - target)

    shares = (0.4, 0.3, 0.2, 0.1, 0.0)
    return leaning(next(share for share in shares if error(share) <= _PRICE_OF_REACH * error(0)))
