"""Extremely randomised trees for classes (Geurts and others, 2006).

Importing scikit-learn's takes longer than growing ours for every fold of a small data set.
"""

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.records import Floats, Integers
from leadline.learning.forests import Nodes, joined_trees
from leadline.learning.predictors import Trees

_TREES = 60  # beside the other members, 30 and 120 trees scored alike
_FEWEST_IN_LEAF = 2


def fit_extra_trees(
    features: Floats, labels: Integers, weights: Floats, class_count: int, seed: int
) -> tuple[Trees, Floats]:
    """Trees that answer with class shares, and each feature's share of their Gini gain."""
    columns, random = np.ascontiguousarray(features.T, np.float32), np.random.default_rng(seed)
    most, tried = 2 * len(labels) // _FEWEST_IN_LEAF + 1, round(np.sqrt(len(columns)))
    trees, gains = [], np.zeros(len(columns))
    for _ in range(_TREES):
        left, right = np.full((2, most), -1)
        tree = Nodes(
            np.zeros(most, int), np.zeros(most), left, right, np.zeros((most, class_count))
        )
        draws = random.random((most, tried, 2), np.float32)
        count = _grow((columns, labels, weights), draws, tuple(tree), gains)
        tree.value[:] /= _TREES * tree.value.sum(axis=1, keepdims=True) + 1e-300
        trees.append(Nodes._make(part[:count] for part in tree))
    return joined_trees(trees, np.zeros(class_count)), gains / (gains.sum() or 1)


@kernel
def _grow(examples: tuple, draws: Floats, tree: tuple, gains: Floats) -> int:
    """Fill one tree, whose `value` gets each class's weight, and count its nodes."""
    columns, labels, weights = examples
    feature, threshold, left, right, value = tree
    order, spans = np.arange(len(labels)), np.zeros((len(draws), 2), np.int64)
    spans[0, 1], node, count = len(labels), 0, 1
    while node < count:
        rows, is_mixed = order[spans[node, 0] : spans[node, 1]], False
        for row in rows:
            value[node, labels[row]] += weights[row]
            is_mixed |= labels[row] != labels[rows[0]]
        best, cut, gain = _best_split(examples, rows, value[node], draws[node], is_mixed)
        if gain > 0:
            middle = spans[node, 0]
            for place in range(spans[node, 0], spans[node, 1]):
                row = order[place]
                order[place], order[middle] = order[middle], row
                middle += columns[best, row] <= cut
            feature[node], threshold[node], left[node], right[node] = best, cut, count, count + 1
            spans[count, 0], spans[count, 1] = spans[node, 0], middle
            spans[count + 1, 0], spans[count + 1, 1] = middle, spans[node, 1]
            gains[best] += gain
            count += 2
        node += 1
    return count


@kernel
def _best_split(
    examples: tuple, rows: Integers, total: Floats, draws: Floats, is_mixed: bool
) -> tuple[int, float, float]:
    """Each pair of `draws` picks a feature, and a cut between its lowest and highest value."""
    columns, labels, weights = examples
    best, best_cut, most = 0, 0.0, 0.0
    below, above = np.empty(len(total)), np.empty(len(total))
    for trial in range(len(draws) * is_mixed):
        feature = int(np.float64(draws[trial, 0]) * len(columns))
        values = columns[feature]
        low = high = values[rows[0]]
        for row in rows:
            low, high = min(low, values[row]), max(high, values[row])
        cut, count = low + draws[trial, 1] * (high - low), 0
        below[:] = 0
        for row in rows:
            is_below = values[row] <= cut
            below[labels[row]] += weights[row] * is_below
            count += is_below
        if min(count, len(rows) - count) >= _FEWEST_IN_LEAF:
            for label in range(len(total)):
                above[label] = total[label] - below[label]
            gain = _purity(below) + _purity(above) - _purity(total)
            if gain > most:
                best, best_cut, most = feature, cut, gain
    return best, best_cut, most


@kernel
def _purity(class_weights: Floats) -> float:
    """A node's weight, less its weighted Gini impurity."""
    squares = total = 0.0
    for weight in class_weights:
        squares += weight * weight
        total += weight
    return squares / total
