"""Trees grown by LightGBM, XGBoost or scikit-learn, copied into our own arrays."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from leadline.learning.predictors import Trees
from leadline.records import Floats, Integers


class _Tree(NamedTuple):
    """Node 0 is the root, and a leaf has -1 for its children."""

    feature: Integers
    threshold: Floats
    left: Integers
    right: Integers
    value: Floats


def grow_lightgbm(features: Floats, target: Floats, rounds: int, **parameters: Any) -> Any:
    """A LightGBM booster, grown on one thread so that it is the same on any machine."""
    import lightgbm

    fixed = {"verbose": -1, "num_threads": 1, "force_col_wise": True, "deterministic": True}
    light = {"max_bin": 63, "bin_construct_sample_cnt": 4000, "feature_pre_filter": False}
    parameters = fixed | light | {"min_data_in_bin": 1} | parameters
    return lightgbm.train(parameters, lightgbm.Dataset(features, target, params=parameters), rounds)


def from_lightgbm(booster: Any) -> Trees:
    outputs = booster.num_model_per_iteration()
    head, *blocks = booster.model_to_string().partition("end of trees")[0].split("\nTree=")
    share = outputs / len(blocks) if "average_output" in head else 1
    trees = []
    for number, block in enumerate(blocks):
        lines = dict(line.split("=") for line in block.splitlines() if "=" in line)
        leaves, feature, threshold, left, right = (
            np.array(lines.get(name, "").split(), float)
            for name in ("leaf_value", "split_feature", "threshold", "left_child", "right_child")
        )
        value = np.zeros((len(feature) + len(leaves), outputs))
        value[len(feature) :, number % outputs] = leaves * share
        # LightGBM numbers leaves apart from splits, as -1, -2 and so on.
        left, right = (np.where(side < 0, len(feature) - side - 1, side) for side in (left, right))
        parts = (
            np.append(part, np.full(len(leaves), -1)) for part in (feature, threshold, left, right)
        )
        trees.append(_Tree(*parts, value))  # type: ignore[call-arg]
    return _joined(trees, np.zeros(outputs))


def from_xgboost(booster: Any, offset: float) -> Trees:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = []
    for tree in model["trees"]:
        split = np.array(tree["split_conditions"], np.float32)
        # XGBoost goes left below the split, and we go left at it too.
        below = np.nextafter(split, np.float32(-np.inf))
        children = np.array(tree["left_children"]), np.array(tree["right_children"])
        trees.append(_Tree(np.array(tree["split_indices"]), below, *children, split[:, None]))
    return _joined(trees, np.array([offset]))


def from_scikit_learn(estimators: Iterable[Any]) -> Trees:
    """The mean of the trees: values for regressors, and class shares for classifiers."""
    grown = [estimator.tree_ for estimator in estimators]
    trees = [
        _Tree(t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0] / len(grown))
        for t in grown
    ]
    return _joined(trees, np.zeros(trees[0].value.shape[1]))


def _joined(trees: list[_Tree], offset: Floats) -> Trees:
    sizes = [len(tree.left) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    feature, threshold, left, right, value = map(np.concatenate, zip(*trees, strict=True))
    leaf, own = left < 0, np.arange(len(left))
    children = np.column_stack([left, right]).astype(int) + np.repeat(roots, sizes)[:, None]
    children[leaf] = own[leaf, None]
    depth, level = np.zeros(len(left), int), roots
    while len(level := level[~leaf[level]]):
        depth[children[level]] = depth[level, None] + 1
        level = children[level].ravel()
    return Trees(
        roots=roots.astype(np.int32),
        depths=np.maximum.reduceat(depth, roots).astype(np.int32),
        feature=np.where(leaf, 0, feature).astype(np.int32),
        threshold=np.where(leaf, 0, threshold).astype(float),
        children=children.astype(np.int32),
        value=np.where(leaf[:, None], value, 0).astype(float),
        offset=offset.astype(float),
    )
