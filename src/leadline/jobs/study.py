"""`study`: a grid of preparations, selectors and models on the same folds."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leadline.core.errors import InputError, counted
from leadline.core.options import refuse, unused
from leadline.core.settings import StudySettings, TrainSettings
from leadline.io.sources import Data
from leadline.jobs.problem import leak_warnings, pose, refuse_several
from leadline.jobs.result import Content, Failure, Result, rounded
from leadline.jobs.study_cells import FIXED, Scores, grid_of, score_cells
from leadline.jobs.train import task_for
from leadline.learning.metrics import WORTHWHILE, rmse
from leadline.learning.tuning import Budget
from leadline.regression.validation import baselines_of


class StudyResult(Result):
    """`results` has a line for each combination of settings, the best first.

    `effects` has the share of the variance in log RMSE that each setting explains. `rmse` is the
    winner's by nested cross-validation, so that picking the best does not flatter it.
    """

    axes: dict[str, list[Any]]
    results: pl.DataFrame
    winner: TrainSettings
    rmse: float
    default_rmse: float | None
    baseline_rmse: float
    effects: dict[str, float]
    held_out_how: str
    leaks: list[str]

    def best(self) -> dict[str, Any]:
        return self.results.row(0, named=True)

    def warnings(self) -> list[str]:
        errors = self.results["error"].drop_nulls()
        if errors.is_empty():
            return self.leaks
        failed = counted(len(errors), "combination")
        return [*self.leaks, f"{failed} failed. The first error was: {errors[0]}"]

    def verdict(self) -> list[str]:
        best, count = self.best(), self.results.height
        choices = ", ".join(f"{axis}={best[axis]}" for axis in self.axes)
        lines = [
            f"The best of {count:,} combinations is {choices}. Its RMSE on held-out data is "
            f"{rounded(best['rmse'])}. Picking the best can make that optimistic. "
            f"Nested cross-validation gives {rounded(self.rmse)}."
        ]
        if count == 1:
            lines = [f"The only combination has an RMSE of {rounded(self.rmse)} on held-out data."]
        lines.append(f"The naive baseline gives {rounded(self.baseline_rmse)}.")
        if self.default_rmse is not None:
            lines[-1] += f" Leadline's defaults give {rounded(self.default_rmse)}."
        if len(self.effects) > 1:
            foremost = max(self.effects, key=self.effects.__getitem__)
            lines[-1] += f" The choice of {foremost} mattered most."
        if self.rmse >= WORTHWHILE * self.baseline_rmse:
            nothing = "Nothing was learned: no combination clearly beats the naive baseline."
            return [Failure(nothing), *lines]
        return [*lines, "To fit the best combination, run train with --config winner.toml."]

    def numbers(self) -> dict[str, Any]:
        scores = {
            "rmse": self.rmse,
            "baseline_rmse": self.baseline_rmse,
            "held_out": self.held_out_how,
        }
        return {
            "cells": self.results.height,
            "failed": self.results["error"].count(),
            "winner": self.best(),
            "validation": scores,
            "default_rmse": self.default_rmse,
            "effects": self.effects,
        }

    def files(self) -> dict[str, Content]:
        return {"results.csv": [self.results], "winner.toml": self.winner}


def study(data: Data, settings: StudySettings) -> StudyResult:
    axes, cells = grid_of(settings)
    refuse(settings, {"until": "in a study"})
    refuse_several(settings, "study")
    problem = pose(data, settings)
    (name,) = problem.targets
    default = TrainSettings(**{n: getattr(settings, n) for n in FIXED - {"recipe"}})
    task = task_for(problem, name, default, Budget(0))
    folds_by_seed = {}
    for seed in range(settings.seed, settings.seed + settings.repeats):
        folds_by_seed[seed], held_out_how = problem.folds(task.truth, replace(default, seed=seed))
    folds = [fold for each in folds_by_seed.values() for fold in each]

    scores, errors = score_cells(problem, task, [*cells, default], folds_by_seed)
    if all(errors[:-1]):
        raise InputError(f"Every combination failed. The first error was: {errors[0]}")
    variance = float(np.concatenate([task.truth[fold.test] for fold in folds]).var())
    results = _results(axes, cells, grid := scores.of(slice(-1)), errors[:-1], variance)
    winner = cells[results["cell"][0]]
    # What only the other cells used would be refused by `train`.
    winner = replace(winner, **{name: getattr(TrainSettings, name) for name in unused(winner)})
    naive = (
        baselines_of(task, fold, own := task.truth[fold.test])["baseline"] - own for fold in folds
    )
    guessed = problem.reading.guesses
    return StudyResult(
        settings=replace(settings, guessed=guessed),
        account=problem.reading.account,
        axes=axes,
        results=results.drop("cell"),
        winner=replace(winner, guessed=guessed),
        rmse=_without_optimism(grid),
        default_rmse=None if errors[-1] else float(scores.rmse()[-1].mean()),
        baseline_rmse=rmse(np.concatenate(list(naive))),
        effects=_effects(results, axes),
        held_out_how=held_out_how,
        leaks=leak_warnings(problem),
    )


def _results(
    axes: dict[str, list[Any]],
    cells: list[TrainSettings],
    scores: Scores,
    errors: list[str | None],
    variance: float,
) -> pl.DataFrame:
    by_repeat = scores.rmse()
    mse = np.mean(by_repeat**2, axis=1)
    columns = {axis: [getattr(cell, axis) for cell in cells] for axis in axes} | {
        "rmse": by_repeat.mean(axis=1),
        "rmse_spread": by_repeat.std(axis=1),
        "rmse_worst": by_repeat.max(axis=1),
        "mse": mse,
        "mae": scores.absolute_error.sum(axis=(1, 2)) / scores.rows.sum(axis=(1, 2)),
        "r2": 1 - mse / variance,
        "sensors": scores.sensors.mean(axis=(1, 2)),
        "seconds": scores.seconds.mean(axis=(1, 2)).round(3),
        "error": pl.Series(errors, dtype=pl.String),
    }
    results = pl.DataFrame(columns, nan_to_null=True).with_row_index("cell")
    return results.sort("rmse", nulls_last=True, maintain_order=True)


def _without_optimism(scores: Scores) -> float:
    """Each fold is scored with the cell that the other folds would have picked."""
    scores = scores.of(~np.isnan(scores.rmse()).any(axis=1))
    squares = scores.squared_error
    picked = np.argmin(squares.sum(axis=2, keepdims=True) - squares, axis=0)
    return float(scores.of((picked, *np.indices(picked.shape))).rmse().mean())


def _effects(results: pl.DataFrame, axes: dict[str, list[Any]]) -> dict[str, float]:
    scored = results.drop_nulls("rmse").with_columns(
        log=(pl.col("rmse") + np.finfo(float).tiny).log()
    )
    total = scored["log"].to_numpy().var()
    return {
        axis: float(scored.select(pl.col("log").mean().over(axis)).to_numpy().var() / total)
        for axis, values in axes.items()
        if len(values) > 1 and total > 0
    }
