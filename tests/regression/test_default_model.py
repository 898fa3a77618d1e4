import numpy as np
import polars as pl
import pytest
from sklearn.model_selection import GroupKFold, cross_val_score

import leadline
from leadline.core.log import Log
from leadline.estimators import SoftSensorRegressor
from leadline.regression.ensemble import Blend
from leadline.simulation.agv import simulate_agv


def plane(random, a, b):
    return pl.DataFrame({"a": a, "b": b, "y": 2 * a - 3 * b + random.normal(0, 0.05, len(a))})


@pytest.mark.parametrize(
    ("model", "seed"), [("linear", 0), ("ridge", 0), *(("auto", n) for n in range(4))]
)
def test_a_plane_goes_on_beyond_training_but_not_to_a_glitch(model, seed):
    random = np.random.default_rng(seed)
    runs = [plane(random, *random.uniform(0, 1, (2, 200))) for _ in range(5)]
    fitted = leadline.train(runs, "y", model=model, budget=0).model
    far = plane(random, np.linspace(0, 5, 200), np.linspace(0, -4, 200))
    assert fitted.predict(far)["prediction"][-1] == pytest.approx(22, rel=0.1)
    runs[0][50, "a"] = 41234.0
    lines = fitted.predict(runs[0])
    assert (lines["prediction"] - runs[0]["y"]).abs().max() < 2.5 and lines["outside"][50] == "a"


def test_a_delay_is_learned_exactly_and_the_line_stands_beside_it():
    inputs = np.random.default_rng(0).normal(size=(4, 500))
    runs = [
        pl.DataFrame({"x": x, "y": np.append(np.full(11, x[0]), x[:-11]) + x / 2}) for x in inputs
    ]
    result = leadline.train(runs, "y")
    assert result.rmse < 0.02
    assert result.summary["validation"]["line_rmse"] == pytest.approx(1, abs=0.1)


def test_more_rows_are_used_and_help():
    x = np.random.default_rng(0).normal(size=(3, 45_000))
    log = pl.DataFrame({"a": x[0], "b": x[1], "y": np.sin(2 * x[0]) * x[1] + 0.05 * x[2]})
    few, all_rows = (
        leadline.train(log, "y", fit_rows=n, history=False, clean=False) for n in (2000, None)
    )
    assert all_rows.summary["model"]["rows"] == 45_000 and all_rows.rmse < 0.8 * few.rmse


def test_a_new_combination_is_outside_and_widens_the_interval():
    random = np.random.default_rng(0)
    runs = [
        plane(random, a, a + random.normal(0, 0.03, 200)) for a in random.uniform(0, 1, (5, 200))
    ]
    model = leadline.train(runs[:4], "y", selector="none").model
    assert model.predict(runs[4])["outside"].is_not_null().mean() < 0.05
    usual, new = (model.predict(plane(random, np.full(9, 0.8), np.full(9, b))) for b in (0.8, 0.2))
    assert usual["outside"][-1] is None and new["outside"][-1] == "a; b"
    assert (new["upper"] - new["lower"])[-1] > 1.5 * (usual["upper"] - usual["lower"])[-1]


def test_a_member_that_runs_away_does_not_take_the_prediction_along():
    blend = Blend(np.array([0.6, 0.4]), np.array([0.5, 0.5]), error=1.0)
    answers = np.array([[10, 10.5, 10, 10.5], [10, 1e6, 10, 1e6], [10, 0, 10, 1e3]])
    results = blend.run(Log.of({}, np.arange(3.0)).with_results(answers=answers)).results
    np.testing.assert_allclose(results["prediction"], [10.2, 10.4, 10], atol=1e-3)
    assert results["disagreement"][0] == pytest.approx(0.25)


def test_the_regressor_takes_groups():
    x = np.random.default_rng(0).normal(size=(4, 200))
    y, groups = np.column_stack([x[:, :1], x[:, :-1]]).ravel(), np.arange(800) // 200
    x = x.reshape(-1, 1)
    fitted = SoftSensorRegressor().fit(x, y, groups)
    np.testing.assert_allclose(fitted.predict(x, groups), y, atol=0.05)
    options = {"cv": GroupKFold(2), "groups": groups, "params": {"groups": groups}}
    assert cross_val_score(SoftSensorRegressor(), x, y, **options).min() > 0.95


def test_a_state_that_only_one_run_has_is_learned():
    seen = list(simulate_agv(runs=6, rows=400, seed=2).values())
    assert sum(shift["charging"].any() for shift in seen) == 1
    trained = leadline.train(seen, "power [W]", model="ridge")
    charging = max(simulate_agv(runs=3, rows=400).values(), key=lambda own: own["charging"].sum())
    errors = trained.model.predict(charging)["prediction"] - charging["power [W]"]
    assert "rare state" in trained.summary["sensors"]["charging"]["why"]
    assert errors.filter(charging["charging"]).abs().mean() < 50
