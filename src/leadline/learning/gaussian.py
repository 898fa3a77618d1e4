"""Missing values under a joint Gaussian, which is regression on whatever is present."""

import numpy as np

from leadline.core.records import Floats


def completed(inputs: Floats, precision: Floats) -> tuple[Floats, Floats]:
    """Missing values at their Gaussian best guess, and how unsure that makes each other input."""
    missing = np.isnan(inputs)
    filled, uncertainty = np.where(missing, 0, inputs), np.zeros_like(inputs)
    counts = missing.sum(axis=1)
    slopes = precision / np.diag(precision)
    for count in np.unique(counts[counts > 0]):
        holed = np.flatnonzero(counts == count)
        for rows in np.array_split(holed, len(holed) * count * len(precision) // 2**21 + 1):
            holes = np.nonzero(missing[rows])[1].reshape(-1, count)
            covariance = np.linalg.inv(precision[holes[:, :, None], holes[:, None]])
            pull = np.take_along_axis(filled[rows] @ precision, holes, axis=1)
            filled[rows[:, None], holes] = -(covariance @ pull[..., None])[..., 0]
            uncertainty[rows] = np.sqrt(
                np.abs(np.sum(covariance @ slopes[holes] * slopes[holes], axis=1))
            )
    return filled, np.where(missing, 0, uncertainty)


def precision_of(standard: Floats) -> Floats:
    """The inverse covariance, from whatever pairs of values are present."""
    present = (~np.isnan(standard)).astype(float)
    values = np.nan_to_num(standard)
    sizes, directions = np.linalg.eigh(values.T @ values / np.maximum(present.T @ present, 1))
    return directions / np.maximum(sizes, 1e-4) @ directions.T
