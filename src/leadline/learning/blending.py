"""Fitting the estimate: one model by name, or a blend of those that win on held-out runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.optimize import nnls

from leadline.learning.estimate import Estimate, Standard
from leadline.learning.models import BLENDED_TREES, MODELS
from leadline.learning.predictors import Predictor
from leadline.learning.smooth import fit_linear, fit_local_kernel, fit_wide_kernel
from leadline.learning.splits import Examples
from leadline.learning.tuning import Budget, held_out_predictions, tune
from leadline.records import Floats, Mask

_LEAST_WEIGHT, _MOST_WEIGHT = 0.04, 1.1
_CLOSE = 1.25  # times the least held-out error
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


def fit_estimate(examples: Examples, request: Request) -> Blend:
    standard = Standard.fit(examples.features, request.rescale)
    target = examples.target
    centre, scale = float(target.mean()), float(target.std()) or 1.0
    examples = replace(
        examples, features=standard(examples.features), target=(target - centre) / scale
    )
    if request.model == "auto":
        members, weights, tuned = _blend(examples, request)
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
        bounds=_bounds(target),
    )
    return Blend(estimate, {name: weight for name, weight in weights.items() if weight}, tuned)


def _bounds(target: Floats) -> tuple[float, float]:
    """A target that often rests at its extreme, as fuel does at zero, cannot pass it."""

    def bound(extreme: float, otherwise: float) -> float:
        resting = np.count_nonzero(target == extreme) > max(10, _SATURATED * len(target))
        return float(extreme) if resting and len(np.unique(target)) > 30 else otherwise

    return bound(target.min(), -np.inf), bound(target.max(), np.inf)


def _blend(
    examples: Examples, request: Request
) -> tuple[dict[str, Predictor], dict[str, float], dict[str, Any]]:
    seed = request.seed
    fits = {
        "linear": fit_linear(examples),
        "wide kernel": fit_wide_kernel(examples, seed),
        "local kernel": fit_local_kernel(examples, seed, request.recent),
    }
    # The trees' held-out predictions cost a fit per fold, so the weights are set on fewer rows.
    rows = np.unique(np.linspace(0, len(examples) - 1, 6000).astype(int))
    tuned = tune(BLENDED_TREES, examples, request.budget, seed)
    quick = tuned | {"rounds": tuned["rounds"] // 2}
    held_out = {name: fit.held_out[rows] for name, fit in fits.items()}
    held_out["trees"] = held_out_predictions(BLENDED_TREES, quick, examples.take(rows), seed)
    weights = _weights(held_out, examples.take(rows), seed)
    members = {
        name: fit.predictor for name, fit in fits.items() if weights[name] or name == "linear"
    }
    if weights["trees"]:
        members["trees"] = BLENDED_TREES.fit(examples.features, examples.target, seed, **tuned)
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
    close = errors <= _CLOSE * errors.min()
    weights = (weights + weights.sum() * close / close.sum()) / 2
    total = min(weights.sum(), _MOST_WEIGHT)
    weights[weights < _LEAST_WEIGHT] = 0
    weights *= total / max(weights.sum(), 1e-12)
    return dict(zip(held_out, weights.tolist(), strict=True))
