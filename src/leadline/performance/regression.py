"""Bayesian regression of a daily series whose errors last for weeks.

An error has a part that is new each day, and a part that fades over some weeks. Their sizes and
that time are unknown, so the answer is averaged over a grid of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple, Self

import numpy as np

from leadline.cleaning.noise import spread
from leadline.core.records import Floats

DRAWS = 2000  # which places the ends of a 95% interval to about 2% of its width
# A voyage's current or a misread draft lasts a few weeks, and a season's water some months.
_FADING_DAYS = (14.0, 56.0)
_LASTING_RATIOS = np.geomspace(0.02, 30, 7)  # of the lasting part's variance to the daily part's
_VARIANCES = np.geomspace(1e-4, 0.5, 300) ** 2  # of the daily part, in logarithms of speed
_OUTLYING = 2.5  # standard deviations, beyond which a day counts for less


class Term(NamedTuple):
    """A column of the design, and the normal prior of its coefficient."""

    values: Floats
    sd: float
    mean: float = 0.0


class Uncertain(NamedTuple):
    """A value and its 95% interval."""

    value: float
    lower: float
    upper: float

    @classmethod
    def of(cls, draws: Floats) -> Self:
        return cls(*map(float, interval(draws)))

    @property
    def margin(self) -> float:
        return (self.upper - self.lower) / 2


def interval(draws: Floats) -> Floats:
    """The estimate, the lower end and the upper end. The first draw is the posterior mean."""
    return np.stack([draws[0], *np.quantile(draws, [0.025, 0.975], axis=0)])


class Errors:
    """The errors' covariance over the daily variance. Its inverse takes linear time to apply."""

    def __init__(self, days: Floats, weights: Floats, fading: float, ratio: float) -> None:
        from scipy.linalg import cholesky_banded

        kept = np.exp(-np.diff(days) / fading)
        fresh = 1 - kept**2
        diagonal = np.append(1, 1 / fresh) + np.append(kept**2 / fresh, 0)
        bands = [np.append(0, -kept / fresh) / ratio, diagonal / ratio + weights]
        self._factor, self._weights = cholesky_banded(bands), weights[:, None]
        self.log_determinant = float(
            np.log(fresh).sum() + np.log(ratio * self._factor[1] ** 2 / weights).sum()
        )

    def solve(self, columns: Floats) -> Floats:
        from scipy.linalg import cho_solve_banded

        weighted = self._weights * columns
        lasting = cho_solve_banded((self._factor, False), weighted, check_finite=False)
        return weighted - self._weights * lasting

    def step_information(self) -> Floats:
        """For the step s that starts on each day, the sum of s times `solve(s)`, in linear time.

        Substituting a step forward through the factor gives what a constant gives, less an echo
        of the day before the step, which shrinks by `carried` each day.
        """
        (above, diagonal), weights = self._factor, self._weights[:, 0]
        carried = -above / diagonal
        constant = _recurrence(carried, weights / diagonal)
        with_echo = _recurrence(carried[::-1], (carried * constant)[::-1])[::-1]
        echo_squared = _recurrence(carried[::-1] ** 2, carried[::-1] ** 2)[::-1]
        before = np.append(0, constant[:-1])
        return _sums_onward(weights - constant**2) + before * (
            2 * with_echo - before * echo_squared
        )


def _recurrence(factors: Floats, terms: Floats) -> Floats:
    """Each value is its term, plus its factor times the value before."""
    pairs = zip(factors.tolist(), terms.tolist(), strict=True)
    return np.array([*accumulate(pairs, lambda last, own: own[0] * last + own[1], initial=0.0)][1:])


def _sums_onward(values: Floats) -> Floats:
    return np.cumsum(values[::-1], axis=0)[::-1]


@dataclass(frozen=True)
class DailySeries:
    """`days` rise. A day's weight is inverse to the variance of its own part of the error."""

    days: Floats
    values: Floats
    weights: Floats

    def broken_at(self, steps: Sequence[float]) -> DailySeries:
        """With errors that start anew at each step, so that no few days beside it set its size."""
        passed = np.searchsorted(steps, self.days, "right")
        return replace(self, days=self.days + passed * 100 * max(_FADING_DAYS))

    def without_outliers(self, terms: Sequence[Term]) -> DailySeries:
        """With less weight on the days that are far from the fit and from their neighbours."""
        series = self
        for _ in range(2):
            residuals = Regression(series, terms).solved_residuals() / series.weights
            scaled = residuals * np.sqrt(self.weights)
            distance = np.abs(scaled) / max(_OUTLYING * spread(scaled), 1e-12)
            series = replace(self, weights=self.weights / np.clip(distance, 1, 100) ** 2)
        return series


class Regression:
    """`mean` and `covariance` are those of the coefficients under the likeliest errors."""

    def __init__(self, series: DailySeries, terms: Sequence[Term]) -> None:
        from scipy.special import logsumexp

        self.series, self.design = series, np.column_stack([term.values for term in terms])
        self._sds, self._prior = np.array([(term.sd, term.mean) for term in terms]).T
        # In units of their priors, the coefficients are standard normal.
        table = np.column_stack(
            [self.design * self._sds, series.values - self.design @ self._prior]
        )
        grid = [
            Errors(series.days, series.weights, fading, ratio)
            for fading in _FADING_DAYS
            for ratio in _LASTING_RATIOS
        ]
        products = np.array([table.T @ errors.solve(table) for errors in grid])
        sizes, self._axes = np.linalg.eigh(products[:, :-1, :-1])
        projections = np.einsum("gij,gi->gj", self._axes, products[:, :-1, -1])[:, None]
        # From here on the axes are the grid, the variance and the coefficient.
        totals = np.maximum(sizes, 0)[:, None] + _VARIANCES[:, None]
        self._means, self._variances = projections / totals, _VARIANCES[:, None] / totals
        unexplained = products[:, -1, -1, None] - np.sum(projections * self._means, axis=2)
        evidence = -0.5 * (
            len(table) * np.log(_VARIANCES)
            + np.array([[errors.log_determinant] for errors in grid])
            - np.log(self._variances).sum(axis=2)
            + unexplained / _VARIANCES
        )
        self.log_evidence = float(logsumexp(evidence))
        self._shares = np.exp(evidence - self.log_evidence)
        best, variance = np.unravel_index(evidence.argmax(), evidence.shape)
        self._errors, self._variance = grid[best], _VARIANCES[variance]
        axes = self._sds[:, None] * self._axes[best]
        self.mean = self._prior + axes @ self._means[best, variance]
        self.covariance = axes * self._variances[best, variance] @ axes.T

    def draws(self, random: np.random.Generator, count: int = DRAWS) -> Floats:
        """Coefficients from the posterior, a draw in each row. The first is their mean."""
        cells = random.choice(self._shares.size, count, p=self._shares.ravel())
        grid, variance = np.unravel_index(cells, self._shares.shape)
        noise = random.normal(size=(count, len(self.mean)))
        along = self._means[grid, variance] + noise * np.sqrt(self._variances[grid, variance])
        draws = np.empty_like(along)
        for cell in np.unique(grid):
            draws[grid == cell] = along[grid == cell] @ self._axes[cell].T
        draws[0] = np.einsum("gv,gvj,gij->i", self._shares, self._means, self._axes, optimize=True)
        return self._prior + self._sds * draws

    def response(self, changes: Floats) -> Floats:
        """How the coefficients would move if each row of `changes` were added to the series."""
        return changes @ (self._solve(self.design) @ self.covariance)

    def solved_residuals(self) -> Floats:
        """The residuals times the inverse of the errors' covariance."""
        return self._solve((self.series.values - self.design @ self.mean)[:, None])[:, 0]

    def step_scores(self) -> Floats:
        """For each day, the size in standard errors of a step up that starts on it."""
        shared = _sums_onward(self._solve(self.design))
        information = self._errors.step_information() / self._variance
        information -= np.sum(shared @ self.covariance * shared, axis=1)
        return _sums_onward(self.solved_residuals()) / np.sqrt(np.maximum(information, 1e-9))

    def _solve(self, columns: Floats) -> Floats:
        return self._errors.solve(columns) / self._variance
