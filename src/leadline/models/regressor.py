"""A fitted estimate or forecast, and its lines of output."""

from typing import Any

import polars as pl

from leadline.core.log import Log
from leadline.core.records import Array
from leadline.core.step import Step
from leadline.io.output.lines import times_of
from leadline.models.model import LogModel
from leadline.preparation.encoding import derived
from leadline.preparation.envelope import Envelope
from leadline.regression.targets import PerTarget


class Regressor(LogModel, saved_as="estimator", version=2):
    """Estimates `targets` from sensors. `rmse` is each one's error on held-out runs.

    With a `horizon` it forecasts them that many seconds ahead.
    """

    targets: tuple[str, ...]
    rmse: tuple[float, ...]
    horizon: float | None = None

    @classmethod
    def upgrade(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        """Version 1 had the ranges only in its envelopes."""
        return saved | {"ranges": _ranges_in(saved["step"])}

    def columns(self, output: Log) -> dict[str, Array | pl.Series]:
        several = len(self.targets) > 1
        columns: dict[str, Array | pl.Series] = {
            f"{target}_{name}" if several else name: output.results[derived(target, name)]
            for names in (("prediction", "lower", "upper"), ("outside", "missing"))
            for target in self.targets
            for name in names
        }
        if self.horizon:
            columns["forecast_time"] = times_of(output, output.time + self.horizon)
        return columns

    def __repr__(self) -> str:
        errors = ", ".join(
            f"{t} (RMSE {e:.3g})" for t, e in zip(self.targets, self.rmse, strict=True)
        )
        return f"<Leadline model of {errors} from {', '.join(self.inputs)}>"


def _ranges_in(step: Step) -> dict[str, tuple[float, float]]:
    if isinstance(step, Envelope):
        return step.ranges
    inner = step.chains.values() if isinstance(step, PerTarget) else getattr(step, "steps", ())
    return {name: ends for each in inner for name, ends in _ranges_in(each).items()}
