import numpy as np
import polars as pl
import pytest

import leadline
from leadline.jobs.study_cells import Scores

CHARGE, POWER = "state_of_charge [%]", "power [W]"


SENSORS = ["speed [m/s]", "load [kg]", "wifi [dBm]"]


ONE_MODEL = {"model": "ridge", "budget": 0}


ONE_CELL = ONE_MODEL | {"scale": "standard", "selector": "rfe"}


GRID = [
    "scale=standard,normaliser",
    "denoise=none,ts",
    "selector=none,rfe",
    "model=ridge,k-neighbours",
]


def test_a_studys_winner_gives_its_error_in_train_and_a_second_run_redoes_nothing(
    shifts, tmp_path, monkeypatch
):
    study = leadline.study(shifts, POWER, input=SENSORS, grid=GRID)
    study.save(tmp_path)
    results = study.tables["results.csv"]
    again = leadline.train(shifts, config=tmp_path / "winner.toml")
    assert results.height == 16
    assert again.summary["validation"]["rmse"] == pytest.approx(results["rmse"][0])
    monkeypatch.setattr("leadline.jobs.study_cells.fit_and_score", None)
    assert (
        leadline.study(shifts, POWER, input=SENSORS, grid=GRID)
        .tables["results.csv"]
        .equals(results)
    )


def test_a_failed_cell_does_not_end_a_study_and_repeats_give_a_spread(shifts):
    fixed = {
        "scale": "standard",
        "selector": "none",
        "denoise": "sr",
        "model": "dense",
        "epochs": 2,
    }
    results = leadline.study(
        shifts[:3], POWER, input=SENSORS, grid="learning-rate=0.01,1e30", repeats=2, **fixed
    ).tables["results.csv"]
    assert results["rmse_worst"][0] > results["rmse"][0] and "diverged" in results["error"][1]
    with pytest.raises(leadline.InputError, match=r"Choose from: auto, linear"):
        leadline.study(shifts, POWER, grid="model=magic")


def test_a_study_of_a_forecast_does_not_denoise(shifts):
    study = leadline.study(shifts[:2], CHARGE, horizon=5, input=SENSORS, **ONE_CELL)
    assert study.summary["cells"] == 1 and study.summary["failed"] == 0


def test_a_study_takes_a_kept_constant_and_measures_angles_on_the_circle(shifts):
    options = ONE_CELL | {"grid": "denoise=none", "keep": "fixed"}
    runs = [
        run.select(*SENSORS, POWER, fixed=1.0, course=(pl.int_range(pl.len()) % 20 - 10.5) % 360)
        for run in shifts[:2]
    ]
    assert leadline.study(runs, POWER, **options).summary["failed"] == 0
    assert leadline.study(runs, "course", **options).summary["validation"]["baseline_rmse"] < 7


def test_a_studys_error_is_free_of_the_luck_of_picking_its_winner(monkeypatch, shifts):
    def scored(problem, task, cells, folds_by_seed):
        squares = np.array([[[1.0, 16.0]], [[9.0, 4.0]], [[25.0, 25.0]]])
        return Scores(squares, *np.ones((4, *squares.shape))), [None] * 3

    monkeypatch.setattr("leadline.jobs.study.score_cells", scored)
    grid = ["model=ridge,svr", "selector=none", "denoise=none", "scale=none"]
    study = leadline.study(shifts[:2], POWER, input=SENSORS, grid=grid)
    assert study.results["rmse"][0] == pytest.approx(np.sqrt((9 + 4) / 2))
    # Each fold picks the cell that is the worse one in the other.
    assert study.rmse == pytest.approx(np.sqrt((9 + 16) / 2))


def test_every_cell_of_a_study_scores_as_it_does_in_train(shifts):
    grid = ["model=ridge,gru", "selector=none,rfe", "denoise=none", "scale=robust"]
    study = leadline.study(shifts[:3], POWER, input=SENSORS, grid=grid, epochs=1, history=True)
    for cell in study.results.iter_rows(named=True):
        options = {name: cell[name] for name in ("model", "selector", "scale")}
        options |= {"epochs": 1 if cell["model"] == "gru" else None, "budget": 0, "clean": False}
        alone = leadline.train(shifts[:3], POWER, input=SENSORS, fit_rows=1500, **options)
        assert alone.rmse == pytest.approx(cell["rmse"])
    assert study.winner.model == "ridge" and study.winner.epochs == 60
