"""Ridge and kernel ridge, whose held-out predictions come almost free from one Gram matrix."""

from typing import NamedTuple

import numpy as np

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


def cross_validated(
    grams: Floats, penalties: Floats, rows: float, scored: Floats | None = None
) -> tuple[float, float, Floats]:
    """The least held-out squared error, the penalty per row that gives it, and the weights.

    `grams` has each fold's sums of products of a constant, the features and the target, in that
    order. `scored` has the same for the rows to score, if those are others. The weights have a
    row for each fold held out, and then one for all.
    """
    from scipy.linalg.lapack import dposv

    scored = grams if scored is None else scored
    total = grams.sum(axis=0)
    # The constant goes unpenalised.
    per_penalty = np.diag(np.append(1e-9, np.full(len(total) - 2, rows)))

    def solve(gram: Floats, penalty: float) -> Floats:
        return np.append(dposv(gram[:-1, :-1] + penalty * per_penalty, gram[:-1, -1])[1], -1)

    weights = np.array([[solve(rest, penalty) for penalty in penalties] for rest in total - grams])
    losses = np.sum(weights @ scored * weights, axis=(0, 2))
    best = int(np.argmin(losses))
    chosen = np.vstack([weights[:, best], solve(total, penalties[best])])
    return float(losses[best]), float(penalties[best]), chosen[:, :-1]


def ridge(
    design: Floats, examples: Examples, penalties: Floats = PENALTIES, trusted: Mask | None = None
) -> Ridge:
    """The ridge fit whose penalty, per row, predicts the held-out folds best.

    With `trusted`, only those rows are fitted on; all are still predicted.
    """
    centre, folds = design.mean(axis=0), examples.held_out()
    table = np.column_stack([np.ones(len(design)), design - centre, examples.target])
    parts = [table[rows] for rows in folds]
    grams = scored = np.array([part.T @ part for part in parts])
    if trusted is not None:
        grams = np.array([(part := table[rows & trusted]).T @ part for rows in folds])
    _, penalty, weights = cross_validated(grams, penalties, len(design), scored)
    held_out = np.empty(len(design))
    for rows, part, own in zip(folds, parts, weights, strict=False):
        held_out[rows] = part[:, :-1] @ own
    return Ridge(weights[-1, 1:], weights[-1, 0] - centre @ weights[-1, 1:], held_out, penalty)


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
