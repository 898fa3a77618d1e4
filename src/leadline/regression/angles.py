"""A target that wraps at 360°, estimated through its sine and cosine."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from leadline.core.log import Log, is_missing
from leadline.core.records import Floats
from leadline.core.step import Chain, RowStep
from leadline.preparation.encoding import derived
from leadline.regression.targets import PerTarget

if TYPE_CHECKING:
    from leadline.regression.fitting import Fit

_PARTS = {"sine": np.sin, "cosine": np.cos}


def around(angles: Floats, centre: Floats | float) -> Floats:
    """The same angles, within half a turn of `centre`."""
    return centre + (angles - centre + 180) % 360 - 180


def mean_angle(angles: Floats) -> float:
    return float(np.angle(np.nanmean(np.exp(1j * np.radians(angles))), deg=True))


class Angle(RowStep, saved_as="angle"):
    """Joins the estimates of sine and cosine into degrees, within half a turn of `centre`."""

    centre: float

    def transform(self, chunk: Log) -> Log:
        def both(name: str) -> list[np.ndarray]:
            return [chunk.results[derived(part, name)] for part in _PARTS]

        words = {
            name: np.where(is_missing(both(name)[0]), *both(name)[::-1])
            for name in ("outside", "missing")
        }
        results = {
            "prediction": around(np.degrees(np.arctan2(*both("prediction"))), self.centre),
            # An unsure model draws both toward zero.
            "disagreement": np.abs(1 - np.hypot(*both("prediction"))),
            "novelty": np.maximum(*both("novelty")),
        }
        return replace(chunk, results=results | words)


def fit_angle(fitter: Callable[[Log, Floats], "Fit"], log: Log, target: Floats) -> "Fit":
    sine, cosine = (fitter(log, part(np.radians(target))) for part in _PARTS.values())
    needed = {name: cosine.selection.verdicts[name] for name in cosine.selection.kept}
    chains = PerTarget({"sine": sine.chain, "cosine": cosine.chain})
    return replace(
        sine,
        chain=Chain((chains, Angle(180.0 if np.nanmin(target) >= 0 else 0.0))),
        selection=replace(sine.selection, verdicts=sine.selection.verdicts | needed),
    )
