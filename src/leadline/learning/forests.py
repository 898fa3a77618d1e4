"""Trees grown by LightGBM, XGBoost or scikit-learn, copied into our own arrays."""

import json
import re
from collections.abc import Iterable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from leadline.core.records import Array, Floats, Integers
from leadline.learning.predictors import Trees


class Nodes(NamedTuple):
    """Of a tree, or several end to end. Each counts from its root, and a leaf's children are -1."""

    feature: Array
    threshold: Floats
    left: Array
    right: Array
    value: Floats


def grow_lightgbm(features: Floats, target: Floats, rounds: int, **parameters: Any) -> Any:
    """A LightGBM booster, grown on one thread so that it is the same on any machine."""
    import lightgbm

    fixed = {"verbose": -1, "num_threads": 1, "force_col_wise": True, "deterministic": True}
    light = {"max_bin": 63, "bin_construct_sample_cnt": 4000, "feature_pre_filter": False}
    parameters = fixed | light | {"min_data_in_bin": 1} | parameters
    return lightgbm.train(parameters, lightgbm.Dataset(features, target, params=parameters), rounds)


def from_lightgbm(booster: Any) -> Trees:
    text = booster.model_to_string().partition("end of trees")[0]

    def of_all_trees(name: str) -> Floats:
        return np.array(" ".join(re.findall(rf"\n{name}=(.*)", text)).split(), float)

    # LightGBM lists a tree's splits, then its leaves, which it numbers -1, -2 and so on.
    splits = of_all_trees("num_leaves").astype(int) - 1
    sizes = 2 * splits + 1
    first_leaf = np.repeat(splits, sizes)
    is_split = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes) < first_leaf
    nodes = Nodes._make([*np.full((4, len(is_split)), -1.0), np.zeros((len(is_split), 1))])
    nodes.feature[is_split] = of_all_trees("split_feature")
    nodes.threshold[is_split] = of_all_trees("threshold")
    for side, name in ((nodes.left, "left_child"), (nodes.right, "right_child")):
        child = of_all_trees(name)
        side[is_split] = np.where(child < 0, first_leaf[is_split] - child - 1, child)
    share = 1 / len(sizes) if "\naverage_output" in text else 1
    nodes.value[~is_split, 0] = share * of_all_trees("leaf_value")
    return _as_trees(nodes, sizes, np.zeros(1))


def from_xgboost(booster: Any, offset: float) -> Trees:
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    trees = []
    for tree in model["trees"]:
        split = np.array(tree["split_conditions"], np.float32)
        # XGBoost goes left below the split, and we go left at it too.
        below = np.nextafter(split, np.float32(-np.inf))
        children = np.array(tree["left_children"]), np.array(tree["right_children"])
        trees.append(Nodes(np.array(tree["split_indices"]), below, *children, split[:, None]))
    return joined_trees(trees, np.array([offset]))


def from_scikit_learn(estimators: Iterable[Any]) -> Trees:
    """The mean of the trees: values for regressors, and class shares for classifiers."""
    grown = [estimator.tree_ for estimator in estimators]
    trees = [
        Nodes(t.feature, t.threshold, t.children_left, t.children_right, t.value[:, 0] / len(grown))
        for t in grown
    ]
    return joined_trees(trees, np.zeros(trees[0].value.shape[1]))


def joined_trees(trees: list[Nodes], offset: Floats) -> Trees:
    nodes = Nodes(*map(np.concatenate, zip(*trees, strict=True)))
    return _as_trees(nodes, np.array([len(tree.left) for tree in trees]), offset)


def _as_trees(nodes: Nodes, sizes: Integers, offset: Floats) -> Trees:
    roots = np.cumsum(sizes) - sizes
    feature, threshold, left, right, value = nodes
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


def import_lightgbm() -> None:
    """To be called before threads use both it and scikit-learn.

    It imports pandas where that is installed, and scikit-learn fails on a half-imported pandas.
    """
    import_module("lightgbm")
