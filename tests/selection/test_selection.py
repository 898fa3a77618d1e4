import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import leadline
from leadline.estimators import SensorSelector
from leadline.selection import correlation_matrix
from leadline.selection.named import SELECTORS
from leadline.simulation.noise import wandering


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("method", ["pearson", "spearman", "kendall"])
@given(
    seed=st.integers(0, 99),
    levels=st.sampled_from([2, 20, 10**6]),
    missing=st.sampled_from([0, 0.3]),
)
def test_correlations_equal_pandas_with_ties_and_gaps(method, seed, levels, missing):
    random = np.random.default_rng(seed)
    table = random.integers(levels, size=(300, 4)).cumsum(axis=1).astype(float)
    table[random.random(table.shape) < missing] = np.nan
    np.testing.assert_allclose(
        correlation_matrix(table, method), pd.DataFrame(table).corr(method), atol=1e-9
    )


def test_a_constant_correlates_with_nothing():
    for method in ("pearson", "spearman", "kendall"):
        assert np.isnan(
            np.asarray(correlation_matrix([[0.1, 1], [0.1, 2], [0.1, 3]], method))[0, 1]
        )


def test_significance_counts_independent_rows():
    noise = np.random.default_rng(0).normal(size=(2000, 20))
    assert correlation_matrix(noise).p_values[0, 1] == pytest.approx(
        stats.pearsonr(*noise.T[:2]).pvalue, abs=0.02
    )
    assert (
        np.mean(correlation_matrix(noise.cumsum(axis=0)).p_values[np.triu_indices(20, 1)] < 0.05)
        < 0.15
    )


def runs_with_decoys():
    random, runs = np.random.default_rng(0), []
    for number in range(10):
        a, b, idle = (wandering(random, 300, 15) for _ in range(3))
        y, noise = a + b + 0.3 * random.normal(size=300), 0.1 * random.normal(size=(3, 300))
        decoys = {
            "drifting": y + random.normal(0, 3) + np.linspace(0, random.normal(), 300),
            "fickle": y + noise[0] if number % 2 else 1.4 * wandering(random, 300, 15),
            "a_twin": 2 * a + 0.1 * noise[1],
        }
        runs.append(pl.DataFrame({"a": a, "b": b, "idle": idle, "still": 1.0, **decoys, "y": y}))
    return runs


RUNS = runs_with_decoys()


def test_the_default_drops_decoys_whatever_the_column_order():
    result = leadline.select(RUNS, "y", model="ridge", budget=0)
    fates = {name: sensor["fate"] for name, sensor in result.summary["sensors"].items()}
    assert sorted([fates.pop("a"), fates.pop("a_twin")]) == ["kept", "twin"]
    assert fates == {
        "b": "kept",
        "idle": "irrelevant",
        "still": "constant",
        "drifting": "unstable",
        "fickle": "unstable",
    }
    turned = leadline.select(
        [run.select(run.columns[::-1]) for run in RUNS], "y", model="ridge", budget=0
    )
    assert sorted(turned.summary["selected"]) == sorted(result.summary["selected"])


def test_keep_and_max_sensors_constrain_it():
    selected = leadline.train(RUNS, "y", keep="idle", max_sensors=2, model="linear").summary[
        "selected"
    ]
    assert len(selected) == 2 and "idle" in selected


@pytest.mark.parametrize("method", sorted(set(SELECTORS) - {"none", "hierarchical"}))
def test_each_selector_finds_the_two_causes(method):
    table = pl.concat(RUNS).with_columns(other=pl.col("idle").reverse())
    sensors = pd.DataFrame(table["idle", "a", "other", "b"].to_dict(as_series=False))
    selector = SensorSelector(method, max_sensors=2).fit(
        sensors, table["y"], np.arange(3000) // 300
    )
    assert selector.get_feature_names_out().tolist() == ["a", "b"]


def test_the_multisensor_recipe_cuts_the_unreliable_and_needs_whole_runs(tmp_path):
    leadline.simulate("passes", tmp_path, runs=6, rows=150)
    result = leadline.train(
        tmp_path, "range", truth=tmp_path / "truth", recipe="multisensor", scale="standard"
    )
    assert result.summary["sensors"]["water_temperature [°C]"]["fate"] == "unstable"
    assert result.summary["validation"]["learned"] and "whole-run" in str(result)


def test_short_single_and_eventless_runs_are_handled_and_said():
    run = RUNS[0].head(100).with_columns(y=pl.col("y") + pl.int_range(100))
    said = str(leadline.select(run, "y", recipe="multisensor"))
    assert all(words in said for words in ("two full periods", "No event", "five parts"))


def test_max_sensors_holds_without_a_selector():
    runs = [
        pl.DataFrame({"a": a, "b": b, "c": c, "y": 3 * b + a})
        for a, b, c in np.random.default_rng(0).normal(size=(3, 3, 60))
    ]
    summary = leadline.select(runs, "y", method="none", max_sensors=1, model="linear").summary
    assert summary["selected"] == ["b"]
    assert summary["rmse_with_all"] < 0.5 * summary["validation"]["rmse"]
