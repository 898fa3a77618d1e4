"""The stated error, the interval and the claim of skill, over many simulated draws."""

import numpy as np
import polars as pl
import pytest
from trips import QUICK

import leadline
from leadline.core.log import Log, Run
from leadline.learning.splits import units_and_folds
from leadline.preparation.history import History
from leadline.simulation.noise import lagged, wandering

DEFAULT = {"selector": "none", "clean": False}


def runs_of(random, count, rows=100):
    """A curved, delayed response, with noise and an offset of each run's own."""
    runs = []
    for _ in range(count):
        a, b = (wandering(random, rows, 6) for _ in range(2))
        y = lagged(a, 3) + 0.3 * b**2 + random.normal(0, 0.15, rows) + random.normal(0, 0.15)
        runs.append(pl.DataFrame({"a": a, "b": b, "y": y}))
    return runs


def test_the_stated_error_its_range_and_the_interval_hold_over_many_draws():
    ratios, coverages, in_range = [], [], []
    for seed in range(12):
        random = np.random.default_rng(seed)
        result, new = leadline.train(runs_of(random, 7), "y", **DEFAULT), runs_of(random, 25)
        lines, truth = result.model.predict(new), pl.concat(new)["y"]
        squares = (lines["prediction"] - truth).to_numpy().reshape(25, -1) ** 2
        low, high = result.summary["validation"]["run_rmse_range"]
        ratios.append(np.sqrt(squares.mean()) / result.rmse)
        coverages.append(((lines["lower"] <= truth) & (truth <= lines["upper"])).mean())
        in_range += [low <= error <= high for error in np.sqrt(squares.mean(axis=1))]
    assert 0.85 < np.mean(ratios) < 1.1 and max(ratios) < 1.4
    assert 0.87 < np.mean(coverages) < 0.95 and min(coverages) > 0.78
    assert np.mean(in_range) > 0.8


@pytest.mark.parametrize("count", [1, 2, 3, 8])
def test_skill_is_seldom_claimed_on_random_walks(count):
    claims = 0
    for seed in range(15):
        walks = np.random.default_rng(seed).normal(size=(count, 600 // count, 4)).cumsum(axis=1)
        result = leadline.train([pl.DataFrame(own, list("abcy")) for own in walks], "y", **QUICK)
        claims += result.summary["validation"]["learned"]
    assert claims <= 1


def test_a_modest_skill_is_seen_in_two_runs_and_a_failure_names_its_test():
    random = np.random.default_rng(0)
    runs = [pl.DataFrame(random.normal(size=(400, 2)), ["x", "noise"]) for _ in range(2)]
    runs = [run.select("x", "noise", y=pl.col("x") + pl.col("noise")) for run in runs]
    assert leadline.train(runs, "y", input="x", **QUICK).summary["validation"]["learned"]
    assert "not even 3% better" in str(leadline.train(runs, "noise", input="x", **QUICK))


@pytest.mark.parametrize(
    ("run", "groups"), [([0, 1], "ab"), ([0, 1, 2], "abc"), ([0, 1, 2], "aab")]
)
def test_inner_folds_split_no_run_and_no_group(run, groups):
    log = Log.of({"x": np.zeros(60 * len(run))})
    runs = tuple(Run(str(number), group) for number, group in enumerate(groups))
    log = Log(**vars(log) | {"run": np.repeat(run, 60), "runs": runs})
    fold = units_and_folds(log, 0)[1]
    assert len(set(zip(log.groups(), fold, strict=True))) == len(set(fold)) == len(set(groups))


def test_every_fold_has_the_history_of_the_saved_model():
    validated = (
        leadline.train(runs_of(np.random.default_rng(0), 8), "y", **QUICK).targets[0].validated
    )
    steps = (step for fit in (validated.fit, *validated.fold_fits) for step in fit.steps)
    (kind,) = {(s.scales, s.opening, s.features) for s in steps if isinstance(s, History)}
    assert kind[1] > 0


def test_a_held_out_run_has_no_say_in_its_own_fit():
    runs = runs_of(np.random.default_rng(0), 5)
    changed = [runs[0].with_columns(pl.col("y").reverse()), *runs[1:]]
    fits = (leadline.train(each, "y").targets[0].validated for each in (runs, changed))
    before, after = (
        own.fold_fits[own.held_out.results["fold"][0]].estimator.members for own in fits
    )
    features = np.random.default_rng(1).normal(size=(9, len(before.features)))
    np.testing.assert_array_equal(before.answers(features), after.answers(features))
