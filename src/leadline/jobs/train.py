"""`train`: a validated model of each target."""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from leadline.core.durations import spell_duration
from leadline.core.errors import InputError, counted, listed
from leadline.core.execution import core_count
from leadline.core.log import Log, is_missing
from leadline.core.names import is_angle, matches_of
from leadline.core.options import refuse, unused
from leadline.core.settings import TrainSettings
from leadline.io.sources import Data
from leadline.jobs.archive_score import score_on_everything
from leadline.jobs.problem import FEWEST_ROWS, Problem, pose, preparation_warnings
from leadline.jobs.result import Failure, Result, rounded
from leadline.learning.splits import FOLDS, Fold
from leadline.learning.tuning import Budget
from leadline.models.model import trained_on
from leadline.models.regressor import Regressor, outputs_of
from leadline.preparation.horizon import horizon_seconds, shifted
from leadline.regression.calibration import lasting_errors
from leadline.regression.fitting import Forecast, Plan
from leadline.regression.responses import Response, response_curves
from leadline.regression.skill import failed_test
from leadline.regression.targets import PerTarget
from leadline.regression.validation import Task, Validated, cross_validated_rmse, validate
from leadline.selection.leaks import near_copies
from leadline.selection.verdicts import Verdict

_TRIALS_FOR_A_NAMED_MODEL = 8
_MAIN_SENSORS = 6  # that get a response curve
_MOST_CODES = 8  # as many as a gearbox has; a measured quantity takes more values


@dataclass(frozen=True)
class TargetResult:
    name: str
    unit: str | None
    validated: Validated
    held_out_how: str
    near_copies: dict[str, float]
    scores: dict[str, Any]
    failed_test: str | None
    horizon: float | None
    left_out: dict[str, Verdict]
    task: Task

    @cached_property
    def responses(self) -> dict[str, Response]:
        """The response curves of the most important sensors."""
        verdicts, anchor = self.verdicts, self.task.plan.forecast and self.task.plan.anchor
        ranked = sorted(self.selected, key=lambda name: -(verdicts[name].importance or 0))
        log = self.task.log.select(self.selected)
        sensors = [name for name in ranked if name in log.numeric() and name != anchor]
        return response_curves(self.validated.chain, log, sensors[:_MAIN_SENSORS], self.task.angle)

    @property
    def learned(self) -> bool:
        return self.failed_test is None

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return self.validated.fit.selection.verdicts | self.left_out

    @property
    def selected(self) -> list[str]:
        return self.validated.fit.selection.kept

    def amount(self, value: float) -> str:
        space = "" if self.unit in (None, "", "%") else " "
        return f"{rounded(value)}{space}{self.unit or ''}"

    @cached_property
    def per_run(self) -> dict[str, dict[str, Any]]:
        held_out = self.validated.held_out
        names = (held_out.runs[held_out.run[rows.start]].name for rows in held_out.run_slices())
        return dict(zip(names, map(self.validated.scores, held_out.run_slices()), strict=True))

    def times_chosen(self) -> Counter[str]:
        return Counter(name for fit in self.validated.fold_fits for name in fit.selection.kept)

    @property
    def baseline(self) -> str:
        """What the baseline does, in words."""
        if self.horizon:
            return "predicting no change"
        until = self.task.plan.until
        return "extending the recent slope" if until and until.limit else "predicting the mean"

    @property
    def subject(self) -> str:
        """What the model predicts, in words."""
        plan = self.task.plan
        if self.horizon:
            return f"{plan.anchor} {spell_duration(self.horizon)} ahead"
        return f"the time until {plan.until.condition}" if plan.until else self.name

    def verdict(self) -> list[str]:
        error = self.amount(self.scores["rmse"])
        if not self.learned:
            return [
                Failure(
                    f"Nothing was learned about {self.subject}. Do not rely on these predictions. "
                    f"On held-out data, the model {self.failed_test}. Its RMSE is {error}. "
                    f"{self._baselines_in_words()}"
                )
            ]
        low, high = self.scores["run_rmse_range"]
        run = "period" if self.validated.is_one_series else "run"
        return [
            f"The model predicts {self.subject} with an RMSE of {error} on held-out data. "
            f"{self._baselines_in_words()}",
            f"The model of {self.name} needs {counted(len(self.selected), 'sensor')}. "
            f"On a single new {run}, expect an RMSE between {rounded(low)} and "
            f"{self.amount(high)}. In the worst held-out {run}, the 90% prediction interval "
            f"covered {self.scores['worst_run_coverage']:.0%} of the rows.",
        ]

    def _baselines_in_words(self) -> str:
        words = f"{self.baseline.capitalize()} gives {self.amount(self.scores['baseline_rmse'])}"
        if self.horizon:
            key, other = "trend_rmse", "extending the recent trend"
        elif self.learned:
            key, other = "line_rmse", "linear regression on one sensor"
        else:
            key, other = "last_seen_rmse", "repeating the last known value"
        if key in self.scores:
            words += f", and {other} gives {self.amount(self.scores[key])}"
        return f"{words}."

    def warnings(self) -> list[str]:
        if (until := self.task.plan.until) and not self.validated.held_out.results["reached"].all():
            return [
                f"Too few runs reach {until.condition}. The error below is therefore measured up "
                "to the moment when each run came closest. Over longer times, the error may be "
                "larger and the prediction interval too narrow."
            ]
        if not self.near_copies:
            return []
        inputs = listed(f"{name} (correlation {r:.4f})" for name, r in self.near_copies.items())
        options = " ".join(f"--exclude {shlex.quote(name)}" for name in self.near_copies)
        without = self.amount(self.scores["rmse_without_near_copies"])
        return [
            f"Nearly a copy of the target {self.name} is among the inputs: {inputs}. Without it, "
            f"the RMSE is {without}. If it will not be there when you use the model, run again "
            f"with {options}"
        ]

    def numbers(self) -> dict[str, Any]:
        fit, chosen = self.validated.fit, self.times_chosen()
        validation = {
            "held_out": self.held_out_how,
            "learned": self.learned,
            "failed_test": self.failed_test,
            "training_seconds": self.validated.seconds,
            "runs": self.per_run,
        }
        return {
            "target": self.name,
            "horizon": self.horizon,
            "until": self.task.plan.until and self.task.plan.until.condition,
            "selected": self.selected,
            "validation": self.scores | validation,
            "model": {
                "weights": fit.estimator.weights,
                "tuned": fit.estimator.tuned,
                "rows": fit.rows_fitted,
                "rows_cleaned": fit.rows_cleaned,
            },
            "near_copies": self.near_copies,
            "sensors": {
                name: vars(verdict) | {"folds": chosen[name]}
                for name, verdict in self.verdicts.items()
            },
        }


class TrainResult(Result):
    settings: TrainSettings
    problem: Problem
    targets: list[TargetResult]
    model: Regressor

    @property
    def selected(self) -> list[str]:
        """The columns that the model needs."""
        return self.summary["selected"]

    @property
    def rmse(self) -> float:
        """On held-out data. Of several targets, it is the root of their mean squared error."""
        return self.summary["validation"]["rmse"]

    @property
    def baseline_rmse(self) -> float:
        """As `rmse`, for the training mean, or in a forecast for no change."""
        return self.summary["validation"]["baseline_rmse"]

    def warnings(self) -> list[str]:
        found = [warning for target in self.targets for warning in target.warnings()]
        for name, values in self.problem.targets.items():
            codes = np.unique(values[~np.isnan(values)])
            if len(codes) <= _MOST_CODES and (codes == codes.round()).all():
                spelled = ", ".join(f"{code:g}" for code in codes)
                found.append(
                    f"The target {name} has only the values {spelled}. It is treated as a "
                    "quantity, so a prediction may lie between them. If they are class codes, "
                    "the error below means little."
                )
        return found + preparation_warnings(self.problem, self.settings)

    def verdict(self) -> list[str]:
        failed_first = sorted(self.targets, key=lambda target: target.learned)
        return [line for target in failed_first for line in target.verdict()]

    def filled(self) -> dict[str, int]:
        """How many missing values of each input were filled."""
        channels = self.problem.inputs.channels | self.problem.pasts
        counts = {name: int(is_missing(channels[name]).sum()) for name in self.model.inputs}
        return {name: count for name, count in counts.items() if count}

    def numbers(self) -> dict[str, Any]:
        each = {
            target.name: target.numbers()
            | {"responses": {name: own._asdict() for name, own in target.responses.items()}}
            for target in self.targets
        }
        shared = {"rows": len(self.problem.reading.log), "filled": self.filled()}
        if len(each) == 1:
            return each[self.targets[0].name] | shared
        pooled = {
            key: float(np.sqrt(np.mean([target.scores[key] ** 2 for target in self.targets])))
            for key in ("rmse", "baseline_rmse")
        }
        return {"selected": list(self.model.inputs), "validation": pooled, "targets": each} | shared


def train(data: Data, settings: TrainSettings) -> TrainResult:
    refuse(settings, unused(settings))
    problem = pose(data, settings)
    horizons = _horizons(settings.horizon, problem.inputs)
    each = [replace(settings, horizon=(spelled,)) for spelled in horizons] or [settings]
    budget = budget_of(problem, settings)
    targets = [
        replace(train_target(problem, output.target, own, budget), name=output.name)
        for output, own in zip(outputs_of(problem.targets, horizons), cycle(each))
    ]
    needed = {name for target in targets for name in target.selected}
    log = problem.inputs.with_channels(problem.inputs.channels | problem.pasts)
    log = log.select(name for name in log.channels if name in needed)
    model = Regressor(
        step=PerTarget({target.name: target.validated.chain for target in targets}),
        **trained_on(log, settings, problem.reading.guesses),
        targets=tuple(problem.targets),
        horizons=horizons,
        until=settings.until,
        units={name: unit for name in problem.targets if (unit := problem.reading.units.get(name))},
        lasting={
            own.name: lasting_errors(own.validated.held_out)
            for own in targets
            if not own.task.plan.looks_ahead
        },
        rmse=tuple(target.scores["rmse"] for target in targets),
    )
    resolved = replace(settings, guessed=problem.reading.guesses)
    return TrainResult(resolved, problem.reading.account, problem, targets, model)


def _horizons(given: Sequence[str], log: Log) -> dict[str, float]:
    """In seconds, by how they were spelled, the nearest first."""
    spelled = {horizon_seconds(each, log): "".join(each.split()) for each in reversed(given)}
    return {spelled[seconds]: seconds for seconds in sorted(spelled)}


def task_for(problem: Problem, name: str, settings: TrainSettings, budget: Budget) -> Task:
    target = problem.targets[name]
    if not settings.horizon:
        plan = Plan.of(problem.inputs, settings, budget, prices=problem.prices, until=problem.until)
        return Task(problem.inputs, target, target, plan, angle=is_angle(name, target))
    (horizon,) = settings.horizon
    log, own = problem.inputs, problem.pasts[name]
    if is_angle(name, own):
        raise InputError(
            f"--horizon cannot forecast {name}, because it wraps around at 360°. Forecast its "
            "rate of turn instead."
        )
    seconds = horizon_seconds(horizon, log)
    truth = np.where(np.isnan(target), np.nan, shifted(log, own, seconds))
    if np.count_nonzero(~np.isnan(truth)) < FEWEST_ROWS:
        longest = max(float(np.ptp(log.clock[rows])) for rows in log.run_slices())
        raise InputError(
            f"--horizon {horizon} leaves too few rows with a later value to learn from. "
            f"The longest run lasts {spell_duration(longest)}; choose a shorter horizon."
        )
    trend = own + np.nan_to_num(own - shifted(log, own, -seconds))
    log = log.with_channels(log.channels | {name: own})
    forecast = Forecast(name, seconds, problem.reading.units.get(name))
    plan = Plan.of(log, settings, budget, forecast=forecast, prices=problem.prices)
    return Task(log, target, truth, plan, {"baseline": own, "trend": trend})


def budget_of(problem: Problem, settings: TrainSettings) -> Budget:
    """The budget of one search. The folds search in parallel, and the final model after them."""
    usual_trials = 0 if settings.model == "auto" else _TRIALS_FOR_A_NAMED_MODEL
    in_turn = np.ceil(FOLDS / (settings.jobs or core_count())) + 1
    return Budget.parse(settings.budget, usual_trials).shared_by(
        len(problem.targets) * max(len(settings.horizon), 1) * in_turn
    )


def train_target(
    problem: Problem, name: str, settings: TrainSettings, budget: Budget
) -> TargetResult:
    task = task_for(problem, name, settings, budget)
    folds, held_out_how = problem.folds(task.truth, settings)
    validated = validate(task, folds, f"Fitting {name}")
    scores = validated.scores() | validated.single_runs()
    close = {} if task.plan.looks_ahead else near_copies(problem.inputs, name, task.target)
    if close:
        scores["rmse_without_near_copies"] = (
            _error_without(close, task, folds) or scores["baseline_rmse"]
        )
    if (archive := problem.reading.archive) and not task.angle and not validated.chain.lookahead:
        scores |= score_on_everything(archive, problem.inputs, name, validated, settings.where)
    return TargetResult(
        name=name,
        unit="s"
        if problem.until and task.log.files[0].timebase != "rows"
        else problem.reading.units.get(name),
        validated=validated,
        held_out_how=held_out_how,
        near_copies=close,
        horizon=task.plan.forecast.seconds if task.plan.forecast else None,
        scores=scores,
        failed_test=failed_test(validated.held_out),
        left_out=problem.left_out,
        task=task,
    )


def _error_without(columns: Collection[str], task: Task, folds: list[Fold]) -> float | None:
    """None where the other columns leave nothing to learn from."""
    log = task.log.select(name for name in task.log.channels if name not in columns)
    settings = task.plan.settings
    keep = tuple(n for pattern in settings.keep for n in matches_of(pattern, list(log.channels)))
    plan = replace(task.plan, settings=replace(settings, keep=keep))
    try:
        return cross_validated_rmse(replace(task, log=log, plan=plan), folds)
    except InputError:
        return None
