"""Ridge and kernel ridge, whose held-out predictions come almost free from one Gram matrix."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from leadline.core.records import Floats, Integers, Mask
from leadline.learning.predictors import KernelSum, Linear, Predictor, bumps
from leadline.learning.splits import Examples

PENALTIES = np.logspace(-7, 1, 9)
_CENTRES = 256


class Fitted(NamedTuple):
    predictor: Predictor
    held_out: Floats


class Ridge(NamedTuple):
    weights: Floats
    offset: float
    held_out: Floats
    penalty: float


def ridge(
    design: Floats, examples: Examples, penalties: Floats = PENALTIES, trusted: Mask | None = None
) -> Ridge:
    """The ridge fit whose penalty, per row, predicts the held-out folds best.

    With `trusted`, only those rows are fitted on; all are still predicted.
    """
    centre = design.mean(axis=0)
    design = np.column_stack([design - centre, np.ones(len(design))])
    folds = examples.held_out()
    parts = [design[rows] for rows in folds]
    taught = folds if trusted is None else [rows & trusted for rows in folds]
    lessons = parts if trusted is None else [design[rows] for rows in taught]
    grams = [part.T @ part for part in lessons]
    moments = [part.T @ examples.target[rows] for part, rows in zip(lessons, taught, strict=True)]
    gram, moment = np.sum(grams, axis=0), np.sum(moments, axis=0)
    # The offset, last, goes unpenalised.
    per_penalty = np.diag(np.append(np.full(len(centre), float(len(design))), 1e-9))

    def solve(gram: Floats, moment: Floats, penalty: float) -> Floats:
        factor = cho_factor(gram + penalty * per_penalty, check_finite=False, overwrite_a=True)
        return cho_solve(factor, moment, check_finite=False)

    held_out = np.empty((len(design), len(penalties)))
    for rows, part, own_gram, own_moment in zip(folds, parts, grams, moments, strict=True):
        weights = [solve(gram - own_gram, moment - own_moment, penalty) for penalty in penalties]
        held_out[rows] = part @ np.transpose(weights)
    best = int(np.argmin(((held_out - examples.target[:, None]) ** 2).sum(axis=0)))
    *slopes, offset = solve(gram, moment, penalties[best])
    return Ridge(np.array(slopes), offset - centre @ slopes, held_out[:, best], penalties[best])


def fit_linear(examples: Examples) -> tuple[Fitted, float]:
    """The fit and its penalty."""
    fit = ridge(examples.features.astype(float), examples)
    return Fitted(Linear(fit.weights[:, None], np.array([fit.offset])), fit.held_out), fit.penalty


def relevance(examples: Examples) -> Floats:
    """How much to stretch each standardised feature: by its correlation with the target."""
    target = examples.target - examples.target.mean()
    strength = np.abs(target @ examples.features)
    return strength + 0.5 * strength.mean() + 1e-12


def centre_rows(examples: Examples, count: int, seed: int) -> Integers:
    count = min(count, len(examples) // 2)
    return np.random.default_rng(seed).choice(len(examples), count, replace=False)


def whitening(centres: Floats) -> Floats:
    """The map from bumps to a basis in which the ridge penalty is the kernel's own."""
    sizes, directions = np.linalg.eigh(bumps(centres, centres))
    return directions / np.sqrt(np.maximum(sizes, 1e-7))


def learned_stretch(examples: Examples, seed: int) -> Floats:
    """A first fit's slopes say which features matter, and so how to measure distance."""
    few = examples.thinned(5000)
    first = _fit_kernel(few, relevance(examples), centre_rows(few, _CENTRES // 2, seed))[0]
    points = few.features * first.stretch
    pull = bumps(points, first.centres) ** 3 * first.heights[:, 0]
    slopes = pull @ first.centres - pull.sum(axis=1)[:, None] * points + first.linear.weights[:, 0]
    return np.sqrt(first.stretch * np.sqrt(np.mean(slopes**2, axis=0))) + 1e-12


def fit_wide_kernel(examples: Examples, seed: int) -> Fitted:
    """A plane plus broad bumps: flexible among the training rows, and linear beyond them."""
    centres = centre_rows(examples, _CENTRES, seed)
    return Fitted(*_fit_kernel(examples, learned_stretch(examples, seed), centres, 0.6))


def fit_local_kernel(examples: Examples, seed: int, usable: Mask) -> Fitted:
    """Narrower bumps in the `usable` features alone: it answers by the most similar moments."""
    stretch = np.sqrt(relevance(examples)) * usable
    count = 2 * _CENTRES if len(examples) < 4000 else _CENTRES
    return Fitted(*_fit_kernel(examples, stretch, centre_rows(examples, count, seed), plane=0.1))


def _fit_kernel(
    examples: Examples, stretch: Floats, rows: Integers, reach: float = 1.0, plane: float = 1.0
) -> tuple[KernelSum, Floats]:
    """`reach` is a usual point's size in bump widths, and `plane` weighs the linear part."""
    stretch = reach * stretch / max(float(np.linalg.norm(stretch)), 1e-300)
    used = stretch > 0
    points = examples.features[:, used] * stretch[used]
    basis = whitening(points[rows])
    fit = ridge(np.hstack([plane * points, bumps(points, points[rows]) @ basis]), examples)
    slopes = np.zeros((len(stretch), 1))
    slopes[used, 0], heights = np.split(fit.weights, [used.sum()])
    linear = Linear(plane * slopes, np.array([fit.offset]))
    centres = examples.features[rows] * stretch
    return KernelSum(stretch, centres, basis @ heights[:, None], linear), fit.held_out
