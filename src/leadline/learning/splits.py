"""Which rows are held out together, and which are enough to fit on."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leadline.core.errors import counted
from leadline.core.log import Log
from leadline.core.records import Floats, Integers, Mask

INNER_FOLDS = 4
_OUTER_FOLDS = 5
_BLOCKS = 16
_FORWARD_CUTS = (0.4, 0.55, 0.7, 0.85, 1.0)
_MOST_ROWS, _ROWS_PER_RUN, _PLENTY = 20_000, 250, 10_000


@dataclass(frozen=True)
class Fold:
    train: Mask
    test: Mask


@dataclass(frozen=True)
class Examples:
    """Rows to learn from. A `unit` is a run, a group or a block of time; `fold` keeps it whole."""

    features: Floats
    target: Floats
    unit: Integers
    fold: Integers

    def __len__(self) -> int:
        return len(self.target)

    def take(self, rows: Mask | Integers) -> Self:
        return type(self)(self.features[rows], self.target[rows], self.unit[rows], self.fold[rows])

    def columns(self, chosen: Mask | Integers) -> Self:
        return replace(self, features=self.features[:, chosen])

    def thinned(self, most: int) -> Self:
        return self.take(evenly(np.arange(len(self)), most))

    def held_out(self) -> list[Mask]:
        return [self.fold == fold for fold in np.unique(self.fold)]

    def unit_means(self, values: Floats) -> Floats:
        return np.bincount(self.unit, values) / np.maximum(np.bincount(self.unit), 1)


def evenly(rows: Integers, most: int) -> Integers:
    """At most `most` of the rows, evenly spread."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def rows_to_fit(log: Log, labelled: Mask, most: int | None = None) -> Integers:
    """Rows logged fast are nearly copies of each other, so a few hundred per run say it all."""
    runs = len(np.unique(log.run[labelled]))
    most = most or int(np.clip(runs * _ROWS_PER_RUN, _PLENTY, _MOST_ROWS))
    return evenly(np.flatnonzero(labelled), most)


def deal(groups: Integers, count: int, seed: int, classes: Integers | None = None) -> Integers:
    """A fold for each row: groups in random order, each to the fold with the fewest rows so far.

    With `classes`, it is the fold with the fewest groups of the same classes.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    loads = sizes[:, None].astype(float)
    if classes is not None:
        loads = np.zeros((len(sizes), classes.max() + 1))
        loads[group, classes] = 1
    fold_of, filled = np.empty(len(sizes), int), np.zeros((count, loads.shape[1]))
    for each in np.random.default_rng(seed).permutation(len(sizes)):
        # Between folds that are level in these classes, the emptier one wins.
        fold_of[each] = np.argmin(filled @ ((loads[each] > 0) + 1e-3))
        filled[fold_of[each]] += loads[each]
    return fold_of[group]


def units_of(groups: Integers) -> tuple[Integers, bool]:
    """Groups if there are enough to compare, else blocks of time; and whether they are blocks."""
    distinct, unit = np.unique(groups, return_inverse=True)
    if len(distinct) >= INNER_FOLDS:
        return unit, False
    blocks = min(_BLOCKS, len(groups))
    return np.arange(len(groups)) * blocks // len(groups), True


def examples_of(features: Floats, target: Floats, groups: Integers, seed: int) -> Examples:
    unit, blocks = units_of(groups)
    fold = unit * INNER_FOLDS // (unit.max() + 1) if blocks else deal(unit, INNER_FOLDS, seed)
    return Examples(features, target, unit, fold)


def validation_folds(log: Log, labelled: Mask, seed: int, grouped: bool) -> tuple[list[Fold], str]:
    """Whole groups held out in turn, or the later parts of one series; and that in words."""
    groups = log.groups()
    sizes = np.unique(groups[labelled], return_counts=True)[1]
    if len(sizes) > 1 and (grouped or sizes.max() < 0.85 * sizes.sum()):
        small = len(sizes) <= 10 and sizes.sum() < 5000
        count = len(sizes) if small else min(len(sizes), _OUTER_FOLDS)
        fold = np.full(len(log), -1)
        fold[labelled] = deal(groups[labelled], count, seed)
        of_group = np.full(groups.max() + 1, -1)
        of_group[groups[labelled]] = fold[labelled]
        folds = [Fold(of_group[groups] != each, fold == each) for each in range(count)]
        held = counted(len(sizes), "group" if grouped else "run")
        return folds, f"{held}, each held out whole in one of {count} folds"
    # Each run is cut at the same shares, so that what is held out always comes later.
    progress = np.zeros(len(log))
    for rows in log.run_slices():
        progress[rows] = np.cumsum(labelled[rows]) / max(labelled[rows].sum(), 1)
    cuts = itertools.pairwise(_FORWARD_CUTS)
    folds = [Fold(progress <= a, labelled & (progress > a) & (progress <= b)) for a, b in cuts]
    return (
        folds,
        f"the last 60% of the series, in {len(folds)} parts, each from what came before it",
    )
