"""The paper's ways to fill a missing value from its own row. The target never takes part."""

from functools import partial

import numpy as np

from leadline.core.compiled import kernel
from leadline.core.execution import parallel_map
from leadline.core.log import Log
from leadline.core.records import Floats, Record
from leadline.core.step import RowStep
from leadline.learning.gaussian import completed, precision_of
from leadline.learning.splits import evenly
from leadline.preparation.encoding import with_replaced

DONORS, NEIGHBOURS, DRAWS = 10_000, 5, 5


class Donors(Record, saved_as="donors"):
    """Rows to borrow values from. Each of the `draws` weighs them anew, and all are pooled."""

    rows: Floats
    draws: Floats
    count: int

    @classmethod
    def of(
        cls, rows: Floats, draws: int, seed: int, most: int = DONORS, count: int = NEIGHBOURS
    ) -> Donors:
        """One draw is the neighbours' plain mean; more are Bayesian bootstraps of the donors."""
        rows = np.ascontiguousarray(rows[evenly(np.arange(len(rows)), most)])
        weights = np.random.default_rng(seed).exponential(size=(draws, len(rows)))
        return cls(rows, weights if draws > 1 else np.ones_like(weights), count)

    def __post_init__(self) -> None:
        if self.draws.shape[1:] != self.rows.shape[:1] or not 0 < self.count < 1000:
            raise ValueError("the donors' sizes disagree")

    def fill(self, values: Floats) -> Floats:
        """Each hole from the nearest donors that have a value there; 0 if none has.

        Distance is the mean square over the channels that both rows have.
        """
        holed = np.flatnonzero(np.isnan(values).any(axis=1))
        if not len(holed):
            return values
        if values.shape[1] != self.rows.shape[1]:
            raise ValueError("the donors have other channels")
        present = ~np.isnan(self.rows)
        # Complete donors come first: their distances need a third of the arithmetic.
        order = np.argsort(~present.all(axis=1), stable=True)
        whole, known = int(present.all(axis=1).sum()), np.nan_to_num(self.rows[order])
        terms = np.hstack([known, known**2, present[order]]).astype(np.float32)
        lend = partial(
            _lend, self.rows[order], terms, whole, self.draws[:, order].copy(), self.count
        )
        filled = np.array(values)
        filled[holed] = np.vstack(
            parallel_map(lend, np.array_split(values[holed], len(holed) // 128 + 1))
        )
        return filled


def _lend(
    donors: Floats, terms: Floats, whole: int, draws: Floats, count: int, rows: Floats
) -> Floats:
    width, has, known = rows.shape[1], ~np.isnan(rows), np.nan_to_num(rows)
    own = np.hstack([-2 * known, has, known**2]).astype(np.float32)
    to_whole = own[:, : 2 * width] @ terms[:whole, : 2 * width].T
    to_rest = own @ terms[whole:].T
    shared = own[:, width : 2 * width] @ terms[whole:, 2 * width :].T
    rows = np.array(rows, order="C")
    _borrow(rows, to_whole, to_rest, shared, donors, draws, count)
    return rows


@kernel
def _borrow(
    rows: Floats,
    to_whole: Floats,
    to_rest: Floats,
    shared: Floats,
    donors: Floats,
    draws: Floats,
    count: int,
) -> None:
    whole = to_whole.shape[1]
    rough = np.empty(len(donors), np.float32)
    best, chosen = np.empty(count), np.empty(count, np.int64)
    for number in range(len(rows)):
        row = rows[number].copy()
        size, norm = max(np.sum(~np.isnan(row)), 1), np.nansum(row**2)
        for donor in range(whole):
            rough[donor] = (to_whole[number, donor] + np.float32(norm)) * np.float32(1 / size)
        for donor in range(to_rest.shape[1]):
            rough[whole + donor] = to_rest[number, donor] / shared[number, donor]
        for hole in np.flatnonzero(np.isnan(row)):
            best[:], found, bar = np.inf, 0, np.float32(np.inf)
            for donor in range(len(donors)):
                # Single precision only shortlists; the exact distance decides.
                if rough[donor] < bar and not np.isnan(donors[donor, hole]):
                    distance = _distance(row, donors[donor])
                    if distance < best[-1]:
                        place, found = count - 1, min(found + 1, count)
                        while place and best[place - 1] > distance:
                            best[place], chosen[place] = best[place - 1], chosen[place - 1]
                            place -= 1
                        best[place], chosen[place] = distance, donor
                        bar = np.float32(best[-1] + 1e-5 * (1 + best[-1] + norm / size))
            rows[number, hole] = 0
            for weights in draws[: len(draws) if found else 0]:
                total = lent = 0.0
                for donor in chosen[:found]:
                    total += weights[donor]
                    lent += weights[donor] * donors[donor, hole]
                rows[number, hole] += lent / total / len(draws)


@kernel
def _distance(one: Floats, other: Floats) -> float:
    total, shared = 0.0, 0
    for i in range(len(one)):
        if not np.isnan(one[i] - other[i]):
            total, shared = total + (one[i] - other[i]) ** 2, shared + 1
    return total / shared if shared else np.inf


class Fill(RowStep, saved_as="fill"):
    """From its `donors`, or by regression with its `precision`, or else with the mean."""

    channels: tuple[str, ...]
    centre: Floats
    scale: Floats
    precision: Floats | None = None
    donors: Donors | None = None

    def filled(self, values: Floats) -> Floats:
        standard: Floats = (values - self.centre) / self.scale
        if self.donors is not None:
            standard = self.donors.fill(standard)
        elif self.precision is not None:
            standard = completed(standard, self.precision)[0]
        return np.where(
            np.isnan(values), np.nan_to_num(standard) * self.scale + self.centre, values
        )

    def transform(self, chunk: Log) -> Log:
        return with_replaced(chunk, self.channels, self.filled(chunk.matrix(self.channels)))


def centre_and_scale(values: Floats) -> tuple[Floats, Floats]:
    columns = [column[~np.isnan(column)] for column in values.T]
    # A constant's standard deviation is not quite zero, through rounding.
    moments = [
        (own.mean(), own.std() if np.ptp(own) else 1.0) if len(own) else (0.0, 1.0)
        for own in columns
    ]
    centre, scale = np.reshape(moments, (-1, 2)).T
    return centre, scale


def fit_fill(log: Log, method: str, seed: int) -> Fill:
    """`method` is mean, regression, neighbours (one draw) or multiple."""
    values = log.matrix()
    centre, scale = centre_and_scale(values)
    standard = (values - centre) / scale
    draws = {"neighbours": 1, "multiple": DRAWS}.get(method)
    return Fill(
        tuple(log.channels),
        centre,
        scale,
        precision=precision_of(standard) if method == "regression" else None,
        donors=Donors.of(standard, draws, seed) if draws else None,
    )
