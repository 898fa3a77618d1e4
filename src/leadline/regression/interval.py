"""The step that ends a chain: the prediction interval."""

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.core.step import RowStep
from leadline.preparation.encoding import derived
from leadline.preparation.envelope import SILENT, unheard_sensors

COVERAGE = 0.9
_FARTHEST = 3.0  # nothing held out can tell how the error grows further away


class Interval(RowStep, saved_as="linear-interval"):
    """Adds `lower` and `upper`. Half the width is the `signs_of_error`, times `weights`.

    While a sensor is missing, the interval is wider by how far off the prediction may be `without`
    it. Until any sensor has been heard, there is no prediction.
    """

    weights: Floats
    bounds: tuple[float, float]
    without: dict[str, float]

    def transform(self, chunk: Log) -> Log:
        half = signs_of_error(chunk) @ self.weights
        for name, error in self.without.items():
            half += error * chunk.results[derived(name, SILENT)]
        return with_interval(chunk, half, self.bounds)


def signs_of_error(log: Log) -> Floats:
    """A constant, the members' disagreement, and how far each row is from the training rows."""
    results = log.results
    beyond = np.maximum(results["remoteness"] - 1, results["novelty"])
    return np.column_stack(
        [np.ones(len(log)), results["disagreement"], np.minimum(beyond, _FARTHEST)]
    )


def with_interval(chunk: Log, half: Floats, bounds: tuple[float, float]) -> Log:
    prediction, unheard = chunk.results["prediction"], unheard_sensors(chunk)
    if any(rows.any() for rows in unheard.values()):
        prediction = np.where(np.all(list(unheard.values()), axis=0), np.nan, prediction)
    lower, upper = np.clip([prediction - half, prediction + half], *bounds)
    return chunk.with_results(prediction=prediction, lower=lower, upper=upper)
