import numpy as np
import polars as pl
import pytest
from frozen_models import engines
from polars.testing import assert_frame_equal
from trips import QUICK, trip

import leadline
from leadline.learning.models import MODELS
from leadline.simulation.agv import simulate_agv

POWER = "power [W]"


def rmse(lines, truth):
    return float(np.sqrt(((lines["prediction"] - truth) ** 2).mean()))


def test_the_stated_error_holds_on_new_runs(power_model):
    new = list(simulate_agv(runs=6, rows=300, seed=1).values())
    lines, truth = power_model.model.predict(new), pl.concat(new)[POWER]
    validation = power_model.summary["validation"]
    assert validation["rmse"] < 0.4 * validation["baseline_rmse"]
    assert 0.7 < validation["rmse"] / rmse(lines, truth) < 1.5
    assert 0.8 < ((lines["lower"] <= truth) & (truth <= lines["upper"])).mean() < 0.99


def test_nothing_is_learned_from_random_walks():
    random = np.random.default_rng(0)
    walks = [
        pl.DataFrame(random.normal(size=(120, 7)).cumsum(axis=0), list("abcdefy"))
        for _ in range(24)
    ]
    result = leadline.train(walks, "y")
    validation = result.summary["validation"]
    assert validation["rmse"] >= 0.95 * validation["baseline_rmse"]
    assert "Nothing was learned" in result.html()


def test_cutting_rows_off_the_end_changes_no_earlier_prediction(power_model, shifts):
    whole = power_model.model.predict(shifts[5])
    for count in (1, 2, 57):
        assert_frame_equal(
            power_model.model.predict(shifts[5].head(count)), whole.head(count), rel_tol=1e-9
        )


def test_predict_needs_only_the_selected_columns_in_any_order_and_case(power_model, shifts):
    needed = shifts[5].select("time", *power_model.summary["selected"][::-1]).rename(str.upper)
    assert_frame_equal(power_model.model.predict(needed), power_model.model.predict(shifts[5]))
    with pytest.raises(leadline.InputError, match=r"needs the column 'speed \[m/s\]'"):
        power_model.model.predict(shifts[5].drop("speed [m/s]"))


def test_new_ground_and_dead_sensors_are_marked_and_widen_the_interval(power_model, shifts):
    speed, row = pl.col("speed [m/s]"), pl.int_range(pl.len())
    odd = shifts[5].with_columns(
        pl.when(row == 50).then(9.0).when(row < 200).then(speed).alias("speed [m/s]")
    )
    lines, usual = power_model.model.predict(odd), power_model.model.predict(shifts[5])
    assert lines["outside"][50] == lines["missing"][250] == "speed [m/s]"
    assert lines["outside"][49] is None and lines["missing"][199] is None
    assert (lines["upper"] - lines["lower"])[50] > 2 * (usual["upper"] - usual["lower"])[50]
    assert lines["prediction"].is_finite().all()


def test_the_same_seed_gives_the_same_file_on_any_number_of_cores(power_model, shifts, tmp_path):
    again = leadline.train(shifts[:5], POWER, input=["speed [m/s]", "load [kg]", "mode"], jobs=1)
    again.model.save(tmp_path / "again")
    power_model.model.save(tmp_path / "first")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "first").read_bytes()


@pytest.mark.parametrize("name", MODELS)
def test_each_named_model_learns(name, shifts):
    budget = None if name == "linear" else 2
    result = leadline.train(shifts[:2], POWER, input=["speed*", "load*"], model=name, budget=budget)
    assert (
        result.summary["validation"]["rmse"] < 0.7 * result.summary["validation"]["baseline_rmse"]
    )
    assert result.summary["model"]["tuned"].keys() == MODELS[name].ranges.keys()


def test_operating_conditions_are_found_and_taken_out():
    result = leadline.train(engines(16), "left", run="unit")
    assert "3 operating conditions" in result.html()
    assert (
        result.summary["validation"]["rmse"] < 0.4 * result.summary["validation"]["baseline_rmse"]
    )


def test_where_limits_the_rows_scored_and_group_the_folds(shifts):
    fleet = pl.concat(
        s.with_columns(trip=i, vehicle=pl.lit("ab"[i % 2])) for i, s in enumerate(shifts)
    )
    options = {"input": "speed [m/s]", "model": "linear", "run": "trip", "group": "vehicle"}
    result = leadline.train(
        fleet, POWER, where="speed [m/s] > 0.5 and mode == 'driving'", **options
    )
    validation = result.summary["validation"]
    assert validation["rows"] == fleet.filter(pl.col("speed [m/s]") > 0.5, mode="driving").height
    assert validation["held_out"].startswith("2 groups")


def test_a_single_series_is_scored_on_its_later_part(shifts):
    result = leadline.train(shifts[0], POWER, input="speed [m/s]", model="linear")
    assert result.targets[0].validated.held_out.row.tolist() == list(range(120, 300))


def test_several_targets_are_never_inputs(shifts):
    result = leadline.train(shifts[:3], [POWER, "current [A]"], model="linear", exclude="*[m]")
    assert not {POWER, "current [A]"} & set(result.summary["selected"])
    assert f"{POWER}_prediction" in result.model.predict(shifts[4]).columns


def test_truth_comes_from_its_own_file_as_range_from_an_origin(tmp_path):
    time = np.arange(600.0)
    north = 300 + 250 * np.sin(time / 20)
    pl.DataFrame({"time": 1.7e9 + time, "level": -20 * np.log10(north)}).write_csv(
        tmp_path / "log.csv"
    )
    track = {
        "time": 1.7e9 + time,
        "lat": 57 + north / 111_195,
        "lon": 11.0,
        "speed": np.gradient(north),
    }
    pl.DataFrame(track).gather_every(2).write_csv(tmp_path / "gps.csv")
    result = leadline.train(tmp_path, "range", truth=tmp_path / "gps.csv", origin="57,11")
    assert list(result.summary["sensors"]) == ["level"]
    assert rmse(result.model.predict(tmp_path / "log.csv"), north) < 5


def test_a_target_of_a_few_codes_is_said_to_be_taken_as_a_quantity():
    runs = [trip(seed).with_columns(gear=pl.col("power") // 25) for seed in range(3)]
    assert "treated as a quantity" in leadline.train(runs, "gear", **QUICK).warnings()[0]
    assert "quantity" not in str(leadline.train(runs, "power", **QUICK))
