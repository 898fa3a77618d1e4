"""Boosted trees with splits at random places (Geurts and others, 2006).

Random splits give a smoother fit, which carries over better to a new run. They need no sorting
and no histogram, so one pass over a node's rows scores a split of every feature at once.
"""

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.records import Floats, Integers
from leadline.learning.predictors import Trees

_FEWEST_IN_LEAF = 5
_FEWEST_TRIED = 8  # features per split


def fit_random_boosting(
    features: Floats,
    target: Floats,
    seed: int,
    rounds: int,
    total_rate: float,
    depth: int,
    leaf_share: float,
    feature_share: float,
) -> Trees:
    """Each tree learns at `total_rate` over `rounds`, and each split tries `feature_share`."""
    features, random = np.ascontiguousarray(features, np.float32), np.random.default_rng(seed)
    nodes, width = 2 ** (depth + 1) - 1, features.shape[1]
    tried, leaf = max(feature_share, _FEWEST_TRIED / width), leaf_share * len(target)
    feature, threshold = np.full((rounds, nodes), -1), np.zeros((rounds, nodes))
    value, left = np.zeros((rounds, nodes)), (target - target.mean()).astype(np.float32)
    for tree in zip(feature, threshold, value, strict=True):
        draws = random.random((nodes // 2, width), np.float32) / np.float32(min(tried, 1))
        _grow(features, left, draws, max(leaf, _FEWEST_IN_LEAF), total_rate / rounds, tree)
    own = np.arange(rounds * nodes).reshape(rounds, nodes)
    children = (own + np.arange(nodes))[..., None] + [1, 2]
    return Trees(
        roots=own[:, 0].astype(np.int32),
        depths=np.full(rounds, depth, np.int32),
        feature=np.maximum(feature, 0).ravel().astype(np.int32),
        threshold=threshold.ravel(),
        children=np.where(feature[..., None] < 0, own[..., None], children)
        .reshape(-1, 2)
        .astype(np.int32),
        value=value.reshape(-1, 1),
        offset=np.array([target.mean()]),
    )


@kernel
def _grow(
    features: Floats, left: Floats, draws: Floats, leaf: float, rate: float, tree: tuple
) -> None:
    """One tree, laid out as a heap. Its answers are taken off `left`, the target that is left.

    A node's `draws` under 1 pick, for their feature, the row whose value is the threshold.
    """
    feature, threshold, value = tree
    order = np.arange(len(left))
    starts, stops = np.zeros(len(value), np.int64), np.zeros(len(value), np.int64)
    stops[0] = len(left)
    for node in range(len(value)):
        rows = order[starts[node] : stops[node]]
        if node < len(draws) and len(rows) >= 2 * leaf:
            feature[node], threshold[node] = _best_split(features, left, rows, draws[node], leaf)
        if feature[node] >= 0:
            middle = starts[node] + _partition(rows, features[:, feature[node]], threshold[node])
            starts[2 * node + 1], stops[2 * node + 1] = starts[node], middle
            starts[2 * node + 2], stops[2 * node + 2] = middle, stops[node]
        elif len(rows):
            for row in rows:
                value[node] += rate * left[row] / len(rows)
            for row in rows:
                left[row] -= value[node]


@kernel
def _best_split(
    features: Floats, left: Floats, rows: Integers, draws: Floats, leaf: float
) -> tuple[int, float]:
    width, total = len(draws), 0.0
    cuts = np.full(width, -np.inf, np.float32)
    sums, counts = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for j in range(width):
        if draws[j] < 1:
            cuts[j] = features[rows[int(draws[j] * len(rows))], j]
    for row in rows:
        values, own = features[row], left[row]
        total += own
        for j in range(width):
            below = np.float32(values[j] <= cuts[j])
            sums[j] += below * own
            counts[j] += below
    best, most = -1, 0.0
    for j in range(width):
        above = len(rows) - counts[j]
        if min(counts[j], above) >= leaf:
            gain = (sums[j] - total * counts[j] / len(rows)) ** 2 / (counts[j] * above)
            if gain > most:
                best, most = j, gain
    return best, cuts[best] if best >= 0 else 0.0


@kernel
def _partition(rows: Integers, values: Floats, threshold: float) -> int:
    """Bring the rows at or under the threshold to the front, and count them."""
    count = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[count] = rows[count], row
        count += values[row] <= threshold
    return count
