"""Measures of error, in the target's own unit or in percent."""

import numpy as np

from leadline.core.records import Floats, Integers
from leadline.learning.splits import evenly

_NEAR_ZERO = 0.01  # of the mean size of the target
_LEAST_SQUARE = 0.01  # of the mean; a run with next to no error says nothing of the worst one
_MEMORY_SAMPLE = 4096
WORTHWHILE = 0.97  # of the baseline's error


def rmse(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))


def measures(truth: Floats, prediction: Floats) -> dict[str, float | None]:
    """Percentage errors leave out the rows whose truth is nearly zero, and say how many.

    >>> scores = measures(np.array([0.0, 10.0, 20.0]), np.array([1.0, 11.0, 18.0]))
    >>> scores["mape"], scores["max_error"], scores["rows_near_zero"]
    (10.0, 2.0, 1)
    """
    errors = prediction - truth
    usable = np.abs(truth) > _NEAR_ZERO * np.abs(truth).mean()
    shares = errors[usable] / truth[usable]
    mse, variance = float(np.mean(errors**2)), float(truth.var())
    return {
        "mse": mse,
        "rmse": mse**0.5,
        "mae": float(np.abs(errors).mean()),
        "mape": float(100 * np.abs(shares).mean()) if usable.any() else None,
        "mspe": float(100 * np.mean(shares**2)) if usable.any() else None,
        "rmspe": 100 * rmse(shares) if usable.any() else None,
        "mbe": float(errors.mean()),
        "max_error": float(np.abs(errors).max()),
        "r2": 1 - mse / variance if variance else None,
        "rows": len(truth),
        "rows_near_zero": int(np.count_nonzero(~usable)),
    }


def standard_error(per_unit: Floats, sizes: Floats | Integers) -> float:
    """Of the mean over rows, when only whole units are independent."""
    shares = sizes / sizes.sum()
    spread = np.sum((shares * (per_unit - shares @ per_unit)) ** 2)
    return float(np.sqrt(spread * len(sizes) / max(len(sizes) - 1, 1)))


def beats(errors: Floats, baseline_errors: Floats, unit: Integers) -> bool:
    """Whether the errors are clearly smaller than the baseline's, and not by a few runs' luck."""
    from scipy.special import stdtrit

    sizes = np.bincount(unit)
    used = sizes > 0
    ours, theirs = (np.bincount(unit, e**2)[used] / sizes[used] for e in (errors, baseline_errors))
    if rmse(errors) >= WORTHWHILE * rmse(baseline_errors) or used.sum() < 2:
        return False
    # On this bounded scale one run with a huge gain cannot drown the evidence of the rest.
    gains = (theirs - ours) / np.maximum(theirs + ours, 1e-300)
    needed = stdtrit(len(gains) - 1, 0.98) * standard_error(gains, np.ones(len(gains)))
    halved = rmse(errors) < 0.5 * rmse(baseline_errors) and np.mean(gains > 0) > 0.5
    return bool(gains.mean() > needed or halved)


def range_for_a_new_unit(errors: Floats, unit: Integers, coverage: float) -> tuple[float, float]:
    """Where the RMSE of one more unit will lie, if those of units are log-normal."""
    from scipy.special import stdtrit

    mean_squares = np.bincount(unit, errors**2) / np.bincount(unit)
    logs = np.log(np.maximum(mean_squares, _LEAST_SQUARE * mean_squares.mean() + 1e-300)) / 2
    spread = logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))
    reach = stdtrit(len(logs) - 1, (1 + coverage) / 2) * spread
    return float(np.exp(logs.mean() - reach)), float(np.exp(logs.mean() + reach))


def correlation_length(values: Floats) -> float:
    """The share of the series after which its autocorrelation, about zero, is under 1/e."""
    sample = values[evenly(np.arange(len(values)), _MEMORY_SAMPLE)]
    products = np.fft.irfft(np.abs(np.fft.rfft(sample, 2 * len(sample))) ** 2)[: len(sample) + 1]
    return max(int(np.argmax(products <= products[0] / np.e)), 1) / len(sample)
