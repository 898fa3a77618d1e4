"""Honest validation: the whole chain is fitted anew for each fold, and scored on every row."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from leadline.chain.fitting import Fit
from leadline.execution import parallel_map
from leadline.learning.calibration import calibrate
from leadline.learning.metrics import beats, measures, rmse
from leadline.learning.splits import Fold, units_of
from leadline.log import Log, concat
from leadline.records import Floats, Integers
from leadline.step import Chain

Fitter = Callable[[Log, Floats], Fit]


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
        return beats(self.errors, self.baseline_errors, units_of(self.held_out.groups())[0])

    def scores(self, rows: slice = slice(None)) -> dict[str, float | None]:
        results = {name: values[rows] for name, values in self.held_out.results.items()}
        truth = results["truth"]
        return measures(truth, results["prediction"]) | {
            "baseline_rmse": rmse(results["baseline"] - truth),
            "coverage": float(np.mean((results["lower"] <= truth) & (truth <= results["upper"]))),
        }


def validate(log: Log, target: Floats, folds: list[Fold], fitter: Fitter, label: str) -> Validated:
    everything = Fold(np.ones(len(log), bool), np.zeros(len(log), bool))
    (fit, seconds, _), *parts = parallel_map(
        partial(_fit_and_score, log, target, fitter), [everything, *folds], label
    )
    held_out = concat([scored for _, _, scored in parts if scored is not None])
    rows = np.concatenate([np.flatnonzero(fold.test) for fold in folds])
    fold: Integers = np.repeat(np.arange(len(folds)), [fold.test.sum() for fold in folds])
    prediction = held_out.results["prediction"]
    units = len(np.unique(units_of(held_out.groups())[0]))
    interval, half = calibrate(held_out, prediction - held_out.results["truth"], fold, units)
    held_out = held_out.with_results(lower=prediction - half, upper=prediction + half)
    chain = Chain((*fit.chain.steps, interval))
    fits = [fold_fit for fold_fit, _, _ in parts]
    return Validated(chain, fit, fits, held_out.take(np.argsort(rows)), seconds)


def _fit_and_score(
    log: Log, target: Floats, fitter: Fitter, fold: Fold
) -> tuple[Fit, float, Log | None]:
    began = time.perf_counter()
    fit = fitter(log if fold.train.all() else log.take(fold.train), target[fold.train])
    seconds = time.perf_counter() - began
    if not fold.test.any():
        return fit, seconds, None
    # A held-out row has its run's earlier rows for history, as it would in service.
    needed = np.zeros(len(log), bool)
    for rows in log.run_slices():
        if fold.test[rows].any():
            needed[rows.start : rows.stop - np.argmax(fold.test[rows][::-1])] = True
    scored = fit.chain.run(log.take(needed)).take(fold.test[needed])
    baseline = np.full(len(scored), np.nanmean(target[fold.train]))
    return fit, seconds, scored.with_results(truth=target[fold.test], baseline=baseline)
