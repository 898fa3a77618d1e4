"""Ridge regression, whose held-out predictions come almost free from one Gram matrix."""

from typing import NamedTuple

import numpy as np

# Not on use: `workers` can hold to one thread only a BLAS that has been loaded by then.
from scipy.linalg.lapack import dposv

from leadline.core.records import Floats, Mask
from leadline.learning.splits import Examples

PENALTIES = np.logspace(-7, 1, 9)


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
    scored = grams if scored is None else scored
    total = grams.sum(axis=0)
    # The constant goes unpenalised.
    per_penalty = np.append(1e-9, np.full(len(total) - 2, rows))
    work = np.empty((len(per_penalty), len(per_penalty)))

    def solve(gram: Floats, penalty: float) -> Floats:
        work[:] = gram[:-1, :-1]
        work.ravel()[:: len(work) + 1] += penalty * per_penalty
        return np.append(dposv(work.T, gram[-1, :-1], lower=True, overwrite_a=True)[1], -1)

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
