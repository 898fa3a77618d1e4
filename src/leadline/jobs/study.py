"""`study`: a grid of preparations, selectors and models on the same honest folds."""

import time
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import chain, product
from typing import Any

import numpy as np
import polars as pl

from leadline.chain import cache
from leadline.chain.angles import around, mean_angle
from leadline.chain.grid import PREPARING, FoldOfGrid, is_shareable
from leadline.chain.validation import Task, fit_and_score
from leadline.errors import InputError, counted, listed, unknown
from leadline.execution import parallel_map
from leadline.io.sources import Data
from leadline.jobs.findings import Findings, figure
from leadline.jobs.problem import Problem, pose
from leadline.jobs.train import task_for
from leadline.learning.metrics import rmse
from leadline.learning.splits import Fold
from leadline.learning.tuning import Budget
from leadline.records import Floats
from leadline.settings import (
    ReadSettings,
    StudySettings,
    TrainSettings,
    as_plain,
    narrowed,
    resolve,
)

PAPERS_GRID = {
    "scale": "standard,min-max,robust,max-abs,normaliser",
    "denoise": "none,sr,qr,ts",
    "selector": "none,rfe,hierarchical",
    "model": (
        "linear,ridge,lasso,decision-tree,random-forest,gradient-boosting,xgboost,k-neighbours,svr"
    ),
}
_READING = {item.name for item in fields(ReadSettings)}
_FIXED = _READING | {"target", "truth", "horizon", "keep", "recipe"}
_MOST_CELLS = 20_000

Cell = dict[str, Any]


@dataclass(frozen=True)
class Studied(Findings):
    """`results` has a line per cell, the best first. `effects` is each axis's share of log error's
    variance.
    """

    axes: dict[str, list[Any]]
    results: pl.DataFrame
    winner: TrainSettings
    unbiased_rmse: float
    default_rmse: float | None
    baseline_rmse: float
    effects: dict[str, float]
    held_out_how: str

    def best(self) -> Cell:
        return self.results.row(0, named=True)

    def warnings(self) -> list[str]:
        errors = self.results["error"].drop_nulls()
        return (
            [f"{counted(len(errors), 'cell')} failed, the first with: {errors[0]}"]
            if len(errors)
            else []
        )

    def verdict(self) -> list[str]:
        best = self.best()
        choices = listed((f"{axis} {best[axis]}" for axis in self.axes), 9)
        winner = (
            f"The best of {counted(self.results.height, 'cell')} is {choices}. Its held-out RMSE "
            f"is {figure(best['rmse'])}, or {figure(self.unbiased_rmse)} with the luck of picking "
            "it removed"
        )
        if self.results.height == 1:
            winner = f"The grid has one cell. Its held-out RMSE is {figure(best['rmse'])}"
        words = (
            f"{winner}, against {figure(self.default_rmse)} for Leadline's default and "
            f"{figure(self.baseline_rmse)} for the naive baseline."
        )
        if len(self.effects) > 1:
            words += (
                f" The choice of {max(self.effects, key=self.effects.__getitem__)} mattered most."
            )
        learned = self.unbiased_rmse < 0.97 * self.baseline_rmse
        return [
            words
            if learned
            else f"Nothing was learned: no cell clearly beats the naive baseline. {words}"
        ]

    def numbers(self) -> dict[str, Any]:
        scores = {
            "rmse": self.unbiased_rmse,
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

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"results.csv": self.results}

    def more_settings(self) -> dict[str, TrainSettings]:
        return {"winner.toml": self.winner}


@dataclass(frozen=True)
class _Batch:
    """Cells that share their preparation, on one fold. `key` stands for the data and the fold."""

    key: str
    fold: Fold
    cells: list[TrainSettings]


def study(data: Data, settings: StudySettings) -> Studied:
    axes, cells = _cells(settings)
    if len(settings.target) > 1:
        raise InputError("study takes one --target. Run it once for each.")
    problem = pose(data, settings)
    (name,) = problem.targets
    default = TrainSettings(**{n: getattr(settings, n) for n in _FIXED - {"recipe"}})
    task = task_for(problem, name, default, Budget(0))
    folds_by_seed = {}
    for seed in range(settings.seed, settings.seed + settings.repeats):
        folds_by_seed[seed], held_out_how = problem.folds(task.truth, replace(default, seed=seed))
    folds = [fold for each in folds_by_seed.values() for fold in each]

    outcomes, errors = _score(problem, task, [*cells, default], folds_by_seed)
    if all(errors[:-1]):
        raise InputError(f"Every cell failed, the first with: {errors[0]}")
    variance = float(np.concatenate([task.truth[fold.test] for fold in folds]).var())
    results = _results(axes, cells, outcomes[:-1], errors[:-1], variance)
    guessed = problem.reading.guesses
    return Studied(
        settings=replace(settings, guessed=guessed),
        account=problem.reading.account,
        axes=axes,
        results=results.drop("cell"),
        winner=replace(cells[results["cell"][0]], guessed=guessed),
        unbiased_rmse=_without_optimism(outcomes[:-1]),
        default_rmse=None if errors[-1] else float(_rmse(outcomes[-1]).mean()),
        baseline_rmse=rmse(np.concatenate([_naive_errors(task, fold) for fold in folds])),
        effects=_effects(results, axes),
        held_out_how=held_out_how,
    )


def _score(
    problem: Problem, task: Task, cells: list[TrainSettings], folds_by_seed: dict[int, list[Fold]]
) -> tuple[Floats, list[str | None]]:
    """Per cell, repeat and fold: summed squared and absolute error, rows, sensors and seconds.

    They are NaN where a cell failed, and the list says why.
    """
    data_key = cache.key_of(task.log, task.target, task.truth)
    sharing = defaultdict(list)
    for number, cell in enumerate(cells):
        sharing[*(getattr(cell, name) for name in PREPARING)].append(number)
    batches, places = [], []
    for repeat, (seed, folds) in enumerate(folds_by_seed.items()):
        for part, fold in enumerate(folds):
            key = cache.key_of(data_key, fold.train, fold.test)
            for numbers in sharing.values():
                batches.append(_Batch(key, fold, [replace(cells[n], seed=seed) for n in numbers]))
                places += [(number, repeat, part) for number in numbers]
    done = parallel_map(partial(_run_batch, problem), batches, "Studying")
    cache.trim()

    outcomes = np.full((len(cells), len(folds_by_seed), len(folds), 5), np.nan)
    errors: list[str | None] = [None] * len(cells)
    for place, outcome in zip(places, chain.from_iterable(done), strict=True):
        if isinstance(outcome, str):
            errors[place[0]] = outcome
        else:
            outcomes[place] = outcome
    return outcomes, errors


def _naive_errors(task: Task, fold: Fold) -> Floats:
    truth, known = task.truth[fold.test], task.target[fold.train]
    if task.baselines:
        return task.baselines["baseline"][fold.test] - truth
    if task.angle:
        return around(np.full(len(truth), mean_angle(known)), truth) - truth
    return np.nanmean(known) - truth


def _cells(settings: StudySettings) -> tuple[dict[str, list[Any]], list[TrainSettings]]:
    """The paper's axes, less those that an option fixes, with those of --grid over them."""
    base, usual = narrowed(settings, TrainSettings), TrainSettings()
    spelled = {
        axis: values
        for axis, values in PAPERS_GRID.items()
        if getattr(base, axis) == getattr(usual, axis)
    }
    if settings.horizon:
        spelled.pop("denoise", None)  # STL would show a forecast its answer
    allowed = [item.name for item in fields(TrainSettings) if item.name not in _FIXED]
    for entry in settings.grid:
        axis, _, values = entry.partition("=")
        if (axis := axis.strip().replace("-", "_")) not in allowed:
            raise unknown("axis for --grid", axis, allowed)
        if not all(value.strip() for value in values.split(",")):
            raise InputError(f"--grid takes SETTING=A,B, such as model=ridge,svr, not {entry!r}.")
        spelled[axis] = values
    axes = {
        axis: list(
            dict.fromkeys(
                getattr(resolve(TrainSettings, {axis: v.strip()}, as_plain(base)), axis)
                for v in values.split(",")
            )
        )
        for axis, values in spelled.items()
    }
    if np.prod([len(values) for values in axes.values()]) > _MOST_CELLS:
        raise InputError(f"The grid has more than the limit of {_MOST_CELLS:,} cells.")
    return axes, [
        replace(base, **dict(zip(axes, cell, strict=True))) for cell in product(*axes.values())
    ]


def _run_batch(problem: Problem, batch: _Batch) -> list[tuple[float, ...] | str]:
    ((name, target),) = problem.targets.items()
    shared = FoldOfGrid(problem.inputs, target, batch.fold)
    outcomes = []
    for cell in batch.cells:
        key = cache.key_of(
            batch.key, {k: v for k, v in as_plain(cell).items() if k not in _READING}, cell.seed
        )
        if (outcome := cache.recall(key)) is None:
            try:
                cache.keep(key, outcome := _run_cell(problem, name, cell, batch.fold, shared))
            except Exception as error:  # whatever a library raises, the other cells go on
                outcome = str(error) if isinstance(error, InputError) else repr(error)
        outcomes.append(outcome)
    return outcomes


def _run_cell(
    problem: Problem, name: str, cell: TrainSettings, fold: Fold, shared: FoldOfGrid
) -> tuple[float, ...]:
    task = task_for(problem, name, cell, Budget.parse(cell.budget, 0))
    if is_shareable(cell, task.angle):
        predictions, sensors, seconds = shared.predict(cell)
        errors = predictions - task.truth[fold.test]
    else:
        began = time.perf_counter()
        fit, _, scored = fit_and_score(task, fold)
        assert scored is not None
        errors = scored.results["prediction"] - scored.results["truth"]
        sensors, seconds = len(fit.selection.kept), time.perf_counter() - began
    if not np.isfinite(errors).all():
        raise InputError("its predictions are not numbers.")
    return float(errors @ errors), float(np.abs(errors).sum()), len(errors), sensors, seconds


def _rmse(outcomes: Floats) -> Floats:
    return np.sqrt(outcomes[..., 0].sum(axis=-1) / outcomes[..., 2].sum(axis=-1))


def _results(
    axes: dict[str, list[Any]],
    cells: list[TrainSettings],
    outcomes: Floats,
    errors: list[str | None],
    variance: float,
) -> pl.DataFrame:
    by_repeat = _rmse(outcomes)
    mse = np.mean(by_repeat**2, axis=1)
    columns = {axis: [getattr(cell, axis) for cell in cells] for axis in axes} | {
        "rmse": by_repeat.mean(axis=1),
        "rmse_spread": by_repeat.std(axis=1),
        "rmse_worst": by_repeat.max(axis=1),
        "mse": mse,
        "mae": outcomes[..., 1].sum(axis=(1, 2)) / outcomes[..., 2].sum(axis=(1, 2)),
        "r2": 1 - mse / variance,
        "sensors": outcomes[..., 3].mean(axis=(1, 2)),
        "seconds": outcomes[..., 4].mean(axis=(1, 2)).round(3),
        "error": pl.Series(errors, dtype=pl.String),
    }
    results = pl.DataFrame(columns, nan_to_null=True).with_row_index("cell")
    return results.sort("rmse", nulls_last=True, maintain_order=True)


def _without_optimism(outcomes: Floats) -> float:
    """Each fold is scored with the cell that the other folds would have picked."""
    outcomes = outcomes[~np.isnan(outcomes).any(axis=(1, 2, 3))]
    squares = outcomes[..., 0]
    picked = np.argmin(squares.sum(axis=2, keepdims=True) - squares, axis=0)
    return float(_rmse(np.take_along_axis(outcomes, picked[None, ..., None], axis=0)).mean())


def _effects(results: pl.DataFrame, axes: dict[str, list[Any]]) -> dict[str, float]:
    scored = results.drop_nulls("rmse").with_columns(log=(pl.col("rmse") + 1e-300).log())
    total = scored["log"].to_numpy().var()
    return {
        axis: float(scored.select(pl.col("log").mean().over(axis)).to_numpy().var() / total)
        for axis, values in axes.items()
        if len(values) > 1 and total > 0
    }
