"""`train`: a validated model of each target."""

import shlex
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from leadline.chain.fitting import fit_chain
from leadline.chain.model import Estimator, reading_of
from leadline.chain.targets import PerTarget
from leadline.chain.validation import Validated, validate
from leadline.errors import counted, listed
from leadline.execution import core_count
from leadline.io.sources import Data
from leadline.jobs.findings import Findings, figure
from leadline.jobs.problem import Problem, pose
from leadline.learning.tuning import Budget
from leadline.log import is_missing
from leadline.selection.screening import near_copies
from leadline.settings import TrainSettings

_TRIALS_FOR_A_NAMED_MODEL = 8


@dataclass(frozen=True)
class TargetFindings:
    name: str
    unit: str | None
    validated: Validated
    held_out_how: str
    near_copies: dict[str, float]
    scores: dict[str, Any]
    learned: bool

    @property
    def selected(self) -> list[str]:
        return self.validated.fit.selection.kept

    def amount(self, value: float) -> str:
        return f"{figure(value)} {self.unit or ''}".strip()

    def per_run(self) -> dict[str, dict[str, Any]]:
        held_out = self.validated.held_out
        names = (held_out.runs[held_out.run[rows.start]].name for rows in held_out.run_slices())
        return dict(zip(names, map(self.validated.scores, held_out.run_slices()), strict=True))

    def times_chosen(self) -> Counter[str]:
        return Counter(name for fit in self.validated.fold_fits for name in fit.selection.kept)

    def verdict(self) -> str:
        error, baseline = (self.amount(self.scores[key]) for key in ("rmse", "baseline_rmse"))
        if not self.learned:
            return (
                f"Nothing was learned about {self.name}: on held-out data the model does not "
                f"clearly beat the naive baseline, with an RMSE of {error} against {baseline} "
                "for always answering the training mean. Do not rely on it."
            )
        return (
            f"On data it has not seen, the model estimates {self.name} with an RMSE of {error}, "
            f"against {baseline} for always answering the training mean. "
            f"It needs {counted(len(self.selected), 'sensor')}, and its 90% interval held "
            f"{self.scores['coverage']:.0%} of the held-out rows."
        )

    def warning(self) -> list[str]:
        if not self.near_copies:
            return []
        inputs = listed(f"{name} (correlation {r:.4f})" for name, r in self.near_copies.items())
        options = " ".join(f"--exclude {shlex.quote(name)}" for name in self.near_copies)
        return [
            f"Nearly a copy of the target {self.name}: {inputs}. If it will not be there in "
            f"service, the error below is too good to be true. Run again with {options}"
        ]

    def numbers(self) -> dict[str, Any]:
        fit, chosen = self.validated.fit, self.times_chosen()
        validation = {
            "held_out": self.held_out_how,
            "learned": self.learned,
            "training_seconds": self.validated.seconds,
            "runs": self.per_run(),
        }
        return {
            "target": self.name,
            "selected": self.selected,
            "validation": self.scores | validation,
            "model": {
                "weights": fit.blend.weights,
                "tuned": fit.blend.tuned,
                "rows": fit.rows_fitted,
            },
            "near_copies": self.near_copies,
            "sensors": {
                name: vars(verdict) | {"folds": chosen[name]}
                for name, verdict in fit.selection.verdicts.items()
            },
        }


@dataclass(frozen=True)
class Trained(Findings):
    problem: Problem
    targets: list[TargetFindings]
    model: Estimator

    def warnings(self) -> list[str]:
        return [warning for target in self.targets for warning in target.warning()]

    def verdict(self) -> list[str]:
        return [target.verdict() for target in sorted(self.targets, key=lambda t: t.learned)]

    def filled(self) -> dict[str, int]:
        """How many missing values of each input were filled."""
        channels = self.problem.inputs.channels
        counts = {name: int(is_missing(channels[name]).sum()) for name in self.model.inputs}
        return {name: count for name, count in counts.items() if count}

    def numbers(self) -> dict[str, Any]:
        each = {target.name: target.numbers() for target in self.targets}
        shared = {"rows": len(self.problem.reading.log), "filled": self.filled()}
        if len(each) == 1:
            return each[self.targets[0].name] | shared
        pooled = {
            key: float(np.sqrt(np.mean([target.scores[key] ** 2 for target in self.targets])))
            for key in ("rmse", "baseline_rmse")
        }
        return {"selected": list(self.model.inputs), "validation": pooled, "targets": each} | shared

    def fitted(self) -> Estimator:
        return self.model


def train(data: Data, settings: TrainSettings) -> Trained:
    usual_trials = 0 if settings.model == "auto" else _TRIALS_FOR_A_NAMED_MODEL
    budget = Budget.parse(settings.budget, usual_trials)
    problem = pose(data, settings)
    targets = [_train_target(problem, name, settings, budget) for name in problem.targets]
    needed = {name for target in targets for name in target.selected}
    inputs = tuple(name for name in problem.inputs.channels if name in needed)
    model = Estimator(
        step=PerTarget({target.name: target.validated.chain for target in targets}),
        inputs=inputs,
        reading=reading_of(settings, problem.reading.guesses, inputs),
        targets=tuple(problem.targets),
        rmse=tuple(target.scores["rmse"] for target in targets),
    )
    resolved = replace(settings, guessed=problem.reading.guesses)
    return Trained(resolved, problem.reading.account, problem, targets, model)


def _train_target(
    problem: Problem, name: str, settings: TrainSettings, budget: Budget
) -> TargetFindings:
    target = problem.targets[name]
    folds, held_out_how = problem.folds(target, settings)
    turns = len(problem.targets) * np.ceil((len(folds) + 1) / (settings.jobs or core_count()))
    fitter = partial(fit_chain, settings=settings, budget=budget.shared_by(turns))
    validated = validate(problem.inputs, target, folds, fitter, f"Fitting {name}")
    return TargetFindings(
        name=name,
        unit=problem.reading.units.get(name),
        validated=validated,
        held_out_how=held_out_how,
        near_copies=near_copies(problem.inputs, name, target),
        scores=validated.scores(),
        learned=validated.learned(),
    )
