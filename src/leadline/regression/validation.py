"""Honest validation: the whole chain is fitted anew for each fold, and scored on every row."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from leadline.core.execution import parallel_map
from leadline.core.log import Log, blank, concat
from leadline.core.records import Floats, Integers, Mask
from leadline.core.step import Chain
from leadline.learning.metrics import beats, measures, rmse
from leadline.learning.splits import Fold, evenly, units_of
from leadline.preparation.holding import held
from leadline.regression.angles import around, mean_angle
from leadline.regression.calibration import calibrate
from leadline.regression.estimate import COVERAGE
from leadline.regression.fitting import Fit, fit_angle
from leadline.regression.memo import Memo, once

_ROWS_WITHOUT = 1000  # enough for one quantile


@dataclass(frozen=True)
class Task:
    """`fitter` learns `target` and is scored on `truth`. A forecast has its own `baselines`."""

    log: Log
    target: Floats
    truth: Floats
    fitter: Callable[..., Fit]
    baselines: dict[str, Floats] = field(default_factory=dict)
    angle: bool = False


@dataclass(frozen=True)
class Validated:
    """`held_out` has the scored rows, with the results `truth`, `baseline` and the chain's own."""

    chain: Chain
    fit: Fit
    fold_fits: list[Fit]
    held_out: Log
    seconds: float

    @property
    def errors(self) -> Floats:
        return self.held_out.results["prediction"] - self.held_out.results["truth"]

    @property
    def baseline_errors(self) -> Floats:
        return self.held_out.results["baseline"] - self.held_out.results["truth"]

    def learned(self) -> bool:
        """Whether it beats the baseline; and in one series, the last value seen in training."""
        results = self.held_out.results
        if "last_seen" in results and rmse(self.errors) >= rmse(
            results["last_seen"] - results["truth"]
        ):
            return False
        return beats(self.errors, self.baseline_errors, units_of(self.held_out.groups())[0])

    def scores(self, rows: slice = slice(None)) -> dict[str, float | None]:
        results = {name: values[rows] for name, values in self.held_out.results.items()}
        truth = results["truth"]
        scores = measures(truth, results["prediction"])
        for name in ("trend", "last_seen", "baseline"):
            if name in results:
                scores[f"{name}_rmse"] = rmse(results[name] - truth)
        inside = (results["lower"] <= truth) & (truth <= results["upper"])
        return scores | {"coverage": float(inside.mean())}


def validate(task: Task, folds: list[Fold], label: str) -> Validated:
    everything = Fold(np.ones(len(task.log), bool), np.zeros(len(task.log), bool))
    (fit, seconds, _), *parts = parallel_map(
        partial(fit_and_score, task), [everything, *folds], label
    )
    held_out = concat([scored for _, _, scored in parts if scored is not None])
    rows = np.concatenate([np.flatnonzero(fold.test) for fold in folds])
    fold: Integers = np.repeat(np.arange(len(folds)), [fold.test.sum() for fold in folds])
    prediction = held_out.results["prediction"]
    units = len(np.unique(units_of(held_out.groups())[0]))
    interval, half = calibrate(held_out, prediction - held_out.results["truth"], fold, units)
    if not task.angle:
        interval = replace(interval, bounds=fit.blend.estimate.bounds)
    lower, upper = np.clip([prediction - half, prediction + half], *interval.bounds)
    held_out = held_out.with_results(lower=lower, upper=upper, fold=fold)
    fits = [fold_fit for fold_fit, _, _ in parts]
    interval = replace(interval, without=_errors_without(fit, task.log, task.angle))
    chain = Chain((*fit.chain.steps, interval))
    return Validated(chain, fit, fits, held_out.take(np.argsort(rows)), seconds)


def rows_needed(log: Log, test: Mask) -> Mask:
    """A held-out row has its run's earlier rows for history, as it would in service."""
    needed = np.zeros(len(log), bool)
    for rows in log.run_slices():
        if test[rows].any():
            needed[rows.start : rows.stop - np.argmax(test[rows][::-1])] = True
    return needed


def fit_and_score(
    task: Task, fold: Fold, memo: Memo | None = None
) -> tuple[Fit, float, Log | None]:
    """The fit to a fold's training side, the seconds that it took, and its held-out rows.

    A `memo` is as for `fit_chain`, and belongs to this fold.
    """
    log, began, known = task.log, time.perf_counter(), task.target[fold.train]
    seen = log if fold.train.all() else once(memo, "seen", log.take, fold.train)
    fit = fit_angle(task.fitter, seen, known) if task.angle else task.fitter(seen, known, memo=memo)
    seconds = time.perf_counter() - began
    if not fold.test.any():
        return fit, seconds, None
    needed = rows_needed(log, fold.test)
    unseen, steps = once(memo, "unseen", log.take, needed), fit.chain.steps
    # Steps that other fits share are applied singly, so that their output can be shared too.
    shared = len(steps) - 1 if memo else 0
    for count in range(1, shared + 1):
        unseen = once(memo, ("applied", steps[:count]), steps[count - 1].run, unseen)
    scored = Chain(steps[shared:]).run(unseen).take(fold.test[needed])
    truth = task.truth[fold.test]
    if task.angle:
        truth = around(truth, scored.results["prediction"])
    return fit, seconds, scored.with_results(truth=truth, **baselines_of(task, fold, truth))


def baselines_of(task: Task, fold: Fold, truth: Floats) -> dict[str, Floats]:
    """The naive answers for a fold's held-out rows. Angles lie within half a turn of `truth`."""
    baselines = {name: values[fold.test] for name, values in task.baselines.items()}
    if not baselines:
        known = task.target[fold.train]
        mean = float(np.nanmean(known))
        baselines["baseline"] = np.full(len(truth), mean_angle(known) if task.angle else mean)
        if (rows_needed(task.log, fold.test) & fold.train).any():
            last_seen = held(np.where(fold.train, task.target, np.nan), mean)
            baselines["last_seen"] = last_seen[fold.test]
    return {name: around(each, truth) if task.angle else each for name, each in baselines.items()}


def _errors_without(fit: Fit, log: Log, angle: bool) -> dict[str, float]:
    """For each sensor, how far the prediction may move if it is never heard."""
    log = log.select(fit.selection.kept).take(evenly(np.arange(len(log)), _ROWS_WITHOUT))
    # Runs are laid end to end: a pass for each run and sensor would cost more than the fit.
    log = replace(log, run=np.zeros(len(log), np.int32), clock=log.step() * np.arange(len(log)))
    usual, errors = fit.chain.run(log).results["prediction"], {}
    for name, values in log.channels.items():
        silent = fit.chain.run(log.with_channels(log.channels | {name: blank(len(log), values)}))
        moved = (
            around(silent.results["prediction"], usual) if angle else silent.results["prediction"]
        )
        errors[name] = float(np.quantile(np.abs(moved - usual), COVERAGE))
    return errors
