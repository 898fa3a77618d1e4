"""Which rows are held out together, and which are enough to fit on."""

import itertools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from leadline.core.errors import counted
from leadline.core.log import Log
from leadline.core.records import Floats, Integers, Mask

FOLDS = 5
_BLOCKS = 15  # of a single series
_FORWARD_CUTS = (0.4, 0.55, 0.7, 0.85, 1.0)
_MOST_OF_ONE = 0.85  # share of the rows; a run with more leaves too little to fit on without it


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

    def refolded(self, rows: Mask | Integers) -> Self:
        """These rows. If they lie in one fold, blocks of time become their units and folds."""
        taken = self.take(rows)
        if len(np.unique(taken.fold)) > 1:
            return taken
        unit, fold = _blocks(len(taken))
        return replace(taken, unit=unit, fold=fold)

    def columns(self, chosen: Mask | Integers) -> Self:
        return replace(self, features=self.features[:, chosen])

    def thinned(self, most: int) -> Self:
        return self.take(evenly(np.arange(len(self)), most))

    def held_out(self) -> list[Mask]:
        return [self.fold == fold for fold in np.unique(self.fold)]


def evenly(rows: Integers, most: int) -> Integers:
    """At most `most` of the rows, evenly spread."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(int)]


def assign_folds(
    groups: Integers, count: int, seed: int, classes: Integers | None = None
) -> Integers:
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


def cut_up(runs: list[slice], pieces: list[int]) -> Integers:
    """A number for each row, when each of these adjoining runs is cut into so many even pieces.

    >>> cut_up([slice(0, 4), slice(4, 6)], [2, 1])
    array([0, 0, 1, 1, 2, 2])
    """
    numbers, first = np.empty(runs[-1].stop, int), 0
    for rows, count in zip(runs, pieces, strict=True):
        length = rows.stop - rows.start
        numbers[rows] = first + np.arange(length) * count // length
        first += count
    return numbers


def _blocks(rows: int) -> tuple[Integers, Integers]:
    return np.arange(rows) * min(_BLOCKS, rows) // rows, np.arange(rows) * FOLDS // rows


def _can_be_held_out(labels: Integers) -> bool:
    return bool(np.bincount(labels).max() < _MOST_OF_ONE * len(labels))


def units_and_folds(log: Log, seed: int) -> tuple[Integers, Integers]:
    """Whole groups; within one group, whole runs; within one run, blocks of time."""
    groups = log.groups()
    is_grouped = 1 < len(np.unique(groups)) < len(np.unique(log.run))
    for labels in (groups, log.run):
        if is_grouped or _can_be_held_out(labels):
            return np.unique(labels, return_inverse=True)[1], assign_folds(labels, FOLDS, seed)
    return _blocks(len(log))


def validation_folds(log: Log, labelled: Mask, seed: int, grouped: bool) -> tuple[list[Fold], str]:
    """Whole groups held out in turn, or the later parts of one series; and that in words."""
    groups = log.groups()
    sizes = np.unique(groups[labelled], return_counts=True)[1]
    if len(sizes) > 1 and (grouped or _can_be_held_out(groups[labelled])):
        count = min(len(sizes), FOLDS)
        fold = np.full(len(log), -1)
        fold[labelled] = assign_folds(groups[labelled], count, seed)
        of_group = np.full(groups.max() + 1, -1)
        of_group[groups[labelled]] = fold[labelled]
        folds = [Fold(of_group[groups] != each, fold == each) for each in range(count)]
        held = counted(len(sizes), "group" if grouped else "run")
        return folds, f"{held}, each held out whole in one of {count} folds"
    # Each run is cut at the same shares, so that what is held out always comes later.
    progress = np.zeros(len(log))
    for rows in log.run_slices():
        progress[rows] = np.cumsum(labelled[rows]) / max(int(labelled[rows].sum()), 1)
    cuts = itertools.pairwise(_FORWARD_CUTS)
    folds = [Fold(progress <= a, labelled & (progress > a) & (progress <= b)) for a, b in cuts]
    return (
        folds,
        f"the last 60% of the series, in {len(folds)} parts, each from what came before it",
    )
