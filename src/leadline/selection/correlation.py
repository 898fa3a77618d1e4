"""Correlation matrices over the rows that each pair shares, and how much they can be trusted."""

from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.errors import InputError, unknown
from leadline.core.execution import parallel_map
from leadline.core.records import Floats, Integers

METHODS = ("pearson", "spearman", "kendall")
_BLOCK = 1024  # rows that stay in cache


@dataclass(frozen=True)
class Correlations:
    """`numpy.asarray` gives `values`. A correlation with a constant column is NaN.

    `data` is the caller's table, not a copy. `p_values` reads it on first use.
    """

    names: tuple[str, ...]
    method: str
    values: Floats
    data: Floats

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        return np.array(self.values, dtype)

    def __repr__(self) -> str:
        return f"{self.method} correlations of {', '.join(self.names)}\n{self.values.round(3)}"

    @cached_property
    def effective_rows(self) -> Floats:
        """The effective sample size of each pair, by Bartlett's formula.

        The rows of a log are autocorrelated. If they were counted as independent, nearly every
        correlation would be significant.
        """
        present = np.isfinite(self.data)
        shared = present.T.astype(float) @ present
        spectrum = np.abs(np.fft.rfft(_centred(self.data), 2 * len(self.data), axis=0)) ** 2
        memory = np.fft.irfft(spectrum, axis=0)[: len(self.data) // 2 + 1]
        memory = memory[1:] / np.maximum(memory[0], 1e-300)
        return np.minimum(shared / np.maximum(1 + 2 * memory.T @ memory, 1), shared)

    @cached_property
    def p_values(self) -> Floats:
        from scipy.special import stdtr

        r = np.sin(np.pi / 2 * self.values) if self.method == "kendall" else self.values
        freedom = np.maximum(self.effective_rows - 2, 0.1)
        return 2 * stdtr(freedom, -np.abs(r) * np.sqrt(freedom / np.maximum(1 - r**2, 1e-300)))


def correlation_matrix(table: Any, method: str = "pearson") -> Correlations:
    """Pearson's r, Spearman's rho or Kendall's tau-b between the columns of a table.

    Parameters
    ----------
    table
        An array or a frame of numbers. Each pair of columns uses the rows that have both values.
    method
        One of pearson, spearman and kendall.

    Returns
    -------
    Correlations
        It has `values`, `names`, `p_values` and `effective_rows`. `numpy.asarray` accepts it.

    Examples
    --------
    >>> correlation_matrix([[1, 1], [2, 3], [3, 2]], method="kendall").values.round(2)
    array([[1.  , 0.33],
           [0.33, 1.  ]])
    """
    if method not in METHODS:
        raise unknown("correlation", method, METHODS)
    try:
        data = np.asarray(table.to_numpy() if hasattr(table, "to_numpy") else table, float)
    except TypeError, ValueError:
        raise InputError("A correlation matrix needs a table of numbers only.") from None
    if data.ndim != 2 or not data.size:
        raise InputError("A correlation matrix needs a table with rows and columns.")
    names = tuple(map(str, getattr(table, "columns", range(data.shape[1]))))
    if method == "pearson":
        return Correlations(names, method, pearson(data), data)
    if method == "spearman" and np.isfinite(data).all():
        return Correlations(
            names, method, pearson(np.array(parallel_map(_mean_ranks, data.T)).T), data
        )
    orders, ranks = map(np.array, zip(*parallel_map(_ranked, data.T), strict=True))
    row = partial(_rank_row, orders, ranks, method == "kendall")
    lower = np.array(parallel_map(row, range(len(ranks))))
    return Correlations(names, method, lower + np.tril(lower, -1).T, data)


def _centred(data: Floats) -> Floats:
    present = np.isfinite(data)
    known = np.where(present, data - _usual(data), 0)
    return np.where(present, known - known.sum(axis=0) / np.maximum(present.sum(axis=0), 1), 0)


def _usual(data: Floats) -> Floats:
    """A middling value of each column. Less that, sums keep their digits and a constant is 0."""
    sample = data[:: len(data) // 64 + 1]
    present = np.isfinite(sample)
    ordered = np.sort(np.where(present, sample, np.inf), axis=0)
    usual = ordered[present.sum(axis=0) // 2, np.arange(data.shape[1])]
    for column in np.flatnonzero(~present.any(axis=0)):
        usual[column] = next(iter(data[np.isfinite(data[:, column]), column]), 0)
    return usual


def pearson(data: Floats) -> Floats:
    if not len(data):
        return np.full((data.shape[1],) * 2, np.nan)
    # Repeated for a block, since numpy subtracts a short row far more slowly than a whole table.
    usual = np.full_like(data[:_BLOCK], _usual(data), float)
    parts = (data[start : start + _BLOCK] for start in range(0, len(data), _BLOCK))
    blocks = (part - usual[: len(part)] for part in parts)
    counts, sums, squares, products = reduce(np.add, map(_moments, blocks))
    means = sums / np.maximum(counts, 1)
    spreads = squares - sums * means
    spreads = np.where(spreads > 1e-14 * squares, spreads, np.nan)
    return np.clip((products - sums.T * means) / np.sqrt(spreads * spreads.T), -1, 1)


def _moments(values: Floats) -> Floats:
    """Over the rows that each pair shares: their count, and the sums of x, x² and x·y."""
    with np.errstate(invalid="ignore"):
        sums = np.ones(len(values)) @ values
    if np.isfinite(sums).all():
        moments = np.empty((4, len(sums), len(sums)))
        moments[0], moments[1], moments[3] = len(values), sums[:, None], values.T @ values
        moments[2] = moments[3].diagonal()[:, None]
        return moments
    present = np.isfinite(values)
    values[~present] = 0
    shared = present.astype(float)
    return np.array(
        [shared.T @ shared, values.T @ shared, (values**2).T @ shared, values.T @ values]
    )


def _ranked(values: Floats) -> tuple[Integers, Integers]:
    """The rows from least to greatest, and each row's rank among distinct values; -1 if missing."""
    values = np.where(np.isfinite(values), values, np.nan)
    order = np.argsort(values)
    ranks = np.empty(len(values), np.int32)
    ranks[order] = np.cumsum(np.diff(values[order], prepend=values[order[0]]) != 0)
    ranks[np.isnan(values)] = -1
    return order.astype(np.int32), ranks


def _mean_ranks(values: Floats) -> Floats:
    ranks = _ranked(values)[1]
    ties = np.bincount(ranks)
    return (np.cumsum(ties) - ties / 2)[ranks]


def _rank_row(orders: Integers, ranks: Integers, kendall: bool, column: int) -> Floats:
    row, order = np.zeros(len(ranks)), orders[column]
    x = ranks[column][order]
    for other in range(column + 1):
        y = ranks[other].take(order)
        pair = (x, y) if min(x[-1], y.min()) >= 0 else (x[shared := (x >= 0) & (y >= 0)], y[shared])
        row[other] = (_tau if kendall else _rho)(*pair) if len(pair[0]) > 1 else np.nan
    return row


@kernel
def _tau(x: Integers, y: Integers) -> float:
    """Tau-b of ranks, `x` in order. Earlier `y` are counted in a tree with 16 branches a node.

    Each node holds, per branch, the count in the branches before it. A query then reads one
    number a level, and an insertion is one vector addition a level.
    """
    distinct, levels = y.max() + 1, 1
    while 16**levels < distinct:
        levels += 1
    starts = np.zeros(levels + 1, np.int64)
    for level in range(levels):
        starts[level + 1] = starts[level] + (distinct >> 4 * (level + 1)) + 1
    before, equal = np.zeros((starts[-1], 16), np.int32), np.zeros(distinct, np.int64)
    later = (np.arange(16).reshape(1, 16) > np.arange(16).reshape(16, 1)).astype(np.int32)
    score = tied_x = start = 0
    while start < len(x):
        stop = start
        while stop < len(x) and x[stop] == x[start]:
            rank, less = np.uint32(y[stop]), 0
            for level in range(levels):
                part = np.uint32(rank >> 4 * level)
                less += before[np.uint32(starts[level] + (part >> 4)), np.uint32(part & 15)]
            score += 2 * less + equal[rank] - start
            stop += 1
        for rank in y[start:stop]:
            equal[np.uint32(rank)] += 1
            for level in range(levels):
                part = np.uint32(rank >> 4 * level)
                node, branch = np.uint32(starts[level] + (part >> 4)), np.uint32(part & 15)
                for each in range(16):
                    before[node, each] += later[branch, each]
        tied_x, start = tied_x + (stop - start) * (stop - start - 1) // 2, stop
    pairs = len(x) * (len(x) - 1) // 2
    return score / np.sqrt(float(pairs - tied_x) * float(pairs - np.sum(equal * (equal - 1) // 2)))


@kernel
def _rho(x: Integers, y: Integers) -> float:
    """Spearman's rho, with both ranked anew among the rows given and ties at their mean rank."""
    of_x, of_y = np.bincount(x), np.bincount(y)
    middle_x = np.cumsum(of_x) - of_x / 2 - len(x) / 2
    middle_y = np.cumsum(of_y) - of_y / 2 - len(y) / 2
    product = 0.0
    for i in range(len(x)):
        product += middle_x[x[i]] * middle_y[y[i]]
    return product / np.sqrt(np.sum(of_x * middle_x**2) * np.sum(of_y * middle_y**2))
