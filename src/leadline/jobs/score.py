"""`score`: whether a saved model's stated error holds on new runs that have the truth."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from statistics import NormalDist
from typing import Any

import numpy as np
import polars as pl

from leadline.core.errors import InputError, counted, listed, without_secrets
from leadline.core.log import Log, Mark, concat
from leadline.core.options import user_errors
from leadline.core.records import Array, Floats, Integers
from leadline.core.settings import ScoreSettings
from leadline.io.locations import canonical
from leadline.io.output.lines import lines_of
from leadline.io.provenance import MODEL
from leadline.io.read_options import refuse_unused
from leadline.io.reader import Reader
from leadline.io.sources import Data, find_sources
from leadline.io.where import rows_meeting
from leadline.jobs.problem import as_target, rows_met, truth_reader, with_truth_from
from leadline.jobs.result import Content, Failure, Result, rounded
from leadline.learning.metrics import rmse
from leadline.learning.splits import FOLDS
from leadline.models.regressor import Output, Regressor
from leadline.models.runner import advance
from leadline.preparation.encoding import derived
from leadline.preparation.envelope import rows_naming
from leadline.preparation.horizon import shifted
from leadline.regression.angles import around
from leadline.regression.until.countdown import limit_in
from leadline.regression.until.labels import Until, usable_waits
from leadline.regression.validation import is_inside

# The least standard deviation of the logarithm of a run's RMSE that is assumed, since a few runs
# can agree by chance. With it, most runs lie within 1.5 times the usual error.
_LEAST_SCATTER = 0.4
CONFIDENCE = 0.95  # that a model whose error has not grown is said to hold
_OFTEN = 0.05  # share of the rows in which a sensor must be out of range or missing to be named
_ANSWERS = ("prediction", "lower", "upper", "outside", "missing")


def allowed_ratio(errors: Floats, run: Integers) -> float:
    """How far over the stated error chance may take the RMSE of these runs.

    The stated error is itself a mean over some held-out parts, so it leaves room however many
    runs are scored.

    >>> [round(allowed_ratio(np.ones(runs), np.arange(runs)), 2) for runs in (1, 10, 1000)]
    [2.06, 1.43, 1.34]
    >>> round(allowed_ratio(np.array([0, 0, 0, 1]), np.arange(4)), 2)
    2.16
    """
    shares = np.bincount(run) / len(run)
    parts = np.bincount(run, errors**2) / (errors @ errors or 1)
    # Of the logarithm of the RMSE, whose relative error is half that of the mean square.
    variance = max(np.sum((parts - shares) ** 2) / 4, _LEAST_SCATTER**2 * np.sum(shares**2))
    variance += _LEAST_SCATTER**2 / FOLDS
    return math.exp(NormalDist().inv_cdf(CONFIDENCE) * math.sqrt(variance))


@dataclass(frozen=True)
class TargetScore:
    """`log` has the scored rows, with `truth` and the `_ANSWERS` as results.

    `unscored` are the files that have no such row.
    """

    name: str
    stated_rmse: float
    log: Log
    ranges: dict[str, tuple[float, float]]
    unscored: list[str]

    @cached_property
    def overall(self) -> dict[str, Any]:
        return self.measured(self.log)

    @cached_property
    def runs(self) -> dict[str, dict[str, Any]]:
        return {run.run_name: self.measured(run) for run in self.log.each_run()}

    def measured(self, log: Log) -> dict[str, Any]:
        results = log.results
        errors = results["prediction"] - results["truth"]
        allowed = self.stated_rmse * allowed_ratio(errors, log.run)
        return {
            "rows": len(log),
            "rmse": rmse(errors),
            "stated_rmse": self.stated_rmse,
            "allowed_rmse": allowed,
            "bias": float(errors.mean()),
            "coverage": float(is_inside(results).mean()),
            "holds": rmse(errors) <= allowed,
            "outside": _often_named(results["outside"]),
            "missing": _often_named(results["missing"]),
        }

    def verdict(self) -> list[str]:
        scores, failing = self.overall, [n for n, run in self.runs.items() if not run["holds"]]
        words = (
            f"The stated error for {self.name} {'holds' if scores['holds'] else 'does not hold'}. "
            f"The RMSE is {rounded(scores['rmse'])} on {counted(len(self.runs), 'run')}. Training "
            f"stated {rounded(self.stated_rmse)}, and chance could explain up to "
            f"{rounded(scores['allowed_rmse'])}."
        )
        lines = [
            words if scores["holds"] else Failure(words),
            f"The bias in {self.name} is {rounded(scores['bias'])}. The 90% prediction interval "
            f"covers {scores['coverage']:.0%} of the rows.",
        ]
        if failing and len(self.runs) > 1:
            runs = counted(len(failing), "run")
            lines.append(f"The error is too large in {runs}: {listed(failing)}.")
        for key, state in (("outside", "outside their training range"), ("missing", "missing")):
            if scores[key]:
                lines.append(f"Some sensors are {state}: {shares_in_words(scores[key])}.")
        return lines


def _often_named(names: Array) -> dict[str, float]:
    shares = {name: rows / len(names) for name, rows in rows_naming(names).most_common()}
    return {name: share for name, share in shares.items() if share >= _OFTEN}


def shares_in_words(shares: dict[str, float]) -> str:
    return ", ".join(f"{name} in {share:.0%} of rows" for name, share in shares.items())


class ModelCheck(Result):
    """A result about a saved model."""

    @user_errors()
    def save(self, folder: str | PathLike[str], *, force: bool = False) -> Path | str:
        """As for any result, but never over the report of the training that made the model."""
        if canonical(f"{folder}/{MODEL}") in self.account.inputs:
            raise InputError(
                f"{without_secrets(str(folder))} holds the model and the report of its training. "
                "Write the score to another folder."
            )
        return super().save(folder, force=force)


class ScoreResult(ModelCheck):
    targets: list[TargetScore]

    @property
    def holds(self) -> bool:
        """Whether the stated error of every target holds."""
        return all(target.overall["holds"] for target in self.targets)

    def warnings(self) -> list[str]:
        return [
            f"No row has both a prediction and a true {own.name} in {listed(own.unscored)}."
            for own in self.targets
            if own.unscored
        ]

    def verdict(self) -> list[str]:
        worst_first = sorted(self.targets, key=lambda target: target.overall["holds"])
        return [line for target in worst_first for line in target.verdict()]

    def numbers(self) -> dict[str, Any]:
        each = {own.name: own.overall | {"runs": own.runs} for own in self.targets}
        if len(each) == 1:
            return {"target": self.targets[0].name} | each[self.targets[0].name]

        def of_each(key: str) -> Floats:
            return np.array([target.overall[key] for target in self.targets])

        pooled = {key: rmse(of_each(key)) for key in ("rmse", "stated_rmse")}
        coverage = float(of_each("coverage").mean())
        return pooled | {"coverage": coverage, "holds": self.holds, "targets": each}

    def files(self) -> dict[str, Content]:
        lines = (
            lines_of(own.log, own.log.results, self.account.paths).insert_column(
                3, pl.lit(own.name).alias("target")
            )
            for own in self.targets
        )
        return {"scored.csv": list(lines)}


def score(
    model: Regressor, data: Data, settings: ScoreSettings, given: ScoreSettings
) -> ScoreResult:
    """`settings` are those `given`, over the ones that the training data was read with."""
    model.check(settings)
    model.check_weather(settings)
    if (model.horizons or model.until) and settings.truth:
        raise InputError("A forecast is scored on the later rows of its log, so leave out --truth.")
    truth = truth_reader(settings.truth, settings)
    needed = tuple(dict.fromkeys((*model.inputs, *(() if truth or model.until else model.targets))))
    sources = find_sources(data, find_sources(settings.truth) if truth else ())
    reader = Reader(sources, settings, model.training._replace(columns=needed), times=math.inf)
    refuse_unused(given, [*reader.files, *(truth.files if truth else ())])
    log = (reading := reader.read()).log
    reading.account.inputs += map(canonical, filter(None, [model.location]))
    inputs = log.select(model.inputs)
    output = concat(advance(model.step, {}, list(inputs.each_run()), "Predicting"))
    if truth:
        log = with_truth_from(truth, log, model.targets, reading)
    chosen = ~log.marked(Mark.REPEATED)
    if settings.where:
        chosen &= rows_meeting(log, settings.where)
    targets = []
    for own, stated in zip(model.outputs, model.rmse, strict=True):
        name, values = own.name, _truth_of(own, log, model.until)
        results = {p: output.results[derived(name, p)] for p in _ANSWERS}
        if name in model.angles:
            values = around(values, results["prediction"])
        if not (rows := chosen & ~np.isnan(values - results["prediction"])).any():
            raise InputError(f"No row has both a prediction and a true {name!r} to score it on.")
        scored = replace(inputs, results={"truth": values} | results).take(rows)
        unscored = [log.files[n].name for n in np.setdiff1d(log.file[chosen], log.file[rows])]
        targets.append(TargetScore(name, stated, scored, model.ranges, unscored))
    return ScoreResult(given, reading.account, targets)


def _truth_of(output: Output, log: Log, condition: str | None) -> Floats:
    if condition:
        met = rows_met(log, Until(condition, limit_in(condition, log.numeric())))
        return usable_waits(log.with_results(met=met), None)
    values = as_target(output.target, log.spelled_as([output.target]).channels[output.target])
    return shifted(log, values, output.horizon) if output.horizon else values
