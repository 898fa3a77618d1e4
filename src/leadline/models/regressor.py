"""A fitted estimate or forecast, and its lines of output."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.execution import parallel_map, workers
from leadline.core.log import Log, concat
from leadline.core.options import refuse
from leadline.core.records import Array
from leadline.core.resolving import resolve
from leadline.core.settings import PredictSettings
from leadline.core.step import Step
from leadline.io.output.lines import lines_of, times_of
from leadline.io.parsing.own_columns import TRACE_COLUMNS
from leadline.io.read_options import refuse_unused
from leadline.io.reader import Reader
from leadline.io.sources import Data
from leadline.models.model import FOR_STREAMS_ONLY, Answers, LogModel
from leadline.preparation.encoding import derived
from leadline.preparation.envelope import Envelope
from leadline.regression.angles import Angle
from leadline.regression.targets import PerTarget

# A point is a run of two equal rows this far apart, which is far longer than any model remembers.
_SETTLING_STEPS = 1e9
# A table of points is written by hand, so the layout of the training files says nothing of it.
_OF_SENSORS = ("guessed", "rename", "missing", "text", "number", "origin")
_NOT_FOR_POINTS = dict.fromkeys(
    (
        *("time", "time_format", "date_order", "timezone", "clock_offset", "run", "group"),
        *("long", "merge", "interval", "interpolate", "weather"),
    ),
    "with --steady: operating points have no time",
)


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

    @property
    def angles(self) -> list[str]:
        """The targets that wrap at 360°."""
        chains = self.step.chains if isinstance(self.step, PerTarget) else {}
        return [n for n, own in chains.items() if any(isinstance(s, Angle) for s in own.steps)]

    def steady_answers(self, data: Data, options: dict[str, Any]) -> Answers:
        if self.horizon:
            raise InputError(
                "--steady is for estimates. Once settled, nothing is left to forecast."
            )
        given = resolve(PredictSettings, options)
        refuse(given, _NOT_FOR_POINTS)
        of_sensors = {name: self.reading[name] for name in _OF_SENSORS if name in self.reading}
        settings = replace(self, reading=of_sensors).settings(options, FOR_STREAMS_ONLY)
        timeless = replace(settings.guessed, time=(), long=None, width=None)
        settings = replace(settings, guessed=timeless, time="none", long="none")
        reader = Reader(data, settings, self.training, times=math.inf)
        refuse_unused(given, reader.files)
        points = reader.read().log.select(self.inputs)
        held = replace(
            points.take(twice := np.repeat(np.arange(len(points)), 2)),
            clock=np.tile([0.0, _SETTLING_STEPS * self.interval], len(points)),
            marks=np.zeros(len(twice), np.uint8),
        )
        with workers(settings.jobs, settings.scheduler):
            runs = [held.take(slice(row, row + 2)) for row in range(0, len(held), 2)]
            output = concat(parallel_map(self.step.run, runs, "Settling")).take(slice(1, None, 2))
        answers = self.columns(output)
        taken = {*TRACE_COLUMNS, *answers}
        columns = {f"{n}_2" if n in taken else n: points.channels[n] for n in self.inputs} | answers
        return [lines_of(output, columns, reader.account.paths).drop("time")], reader.account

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
