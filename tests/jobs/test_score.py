"""Scoring a saved model, and asking it about operating points."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from trips import QUICK, trip, write

import leadline
from leadline import InputError

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(scope="module")
def model():
    return leadline.train([trip(seed) for seed in range(6)], "power", **QUICK).model


def test_a_sound_model_holds_and_its_figures_are_those_of_predict(model):
    runs = [trip(seed) for seed in range(10, 14)]
    summary, lines = leadline.score(model, runs).summary, model.predict(runs)
    truth = pl.concat(runs)["power"]
    assert summary["holds"]
    assert summary["stated_rmse"] == model.rmse[0]
    assert summary["rmse"] == pytest.approx(((lines["prediction"] - truth) ** 2).mean() ** 0.5)
    assert summary["coverage"] == truth.is_between(lines["lower"], lines["upper"]).mean()


def test_the_command_names_the_run_that_fails_and_the_sensor_that_moved(model, command):
    model.save("m.leadline")
    write("new/sound.csv", trip(10))
    write("new/moved.csv", trip(11).with_columns(pl.col("speed") + 6))
    status, printed, _ = command("score", "m.leadline", "new", "--out", "out")
    summary = json.loads(Path("out/summary.json").read_text())
    moved, sound = (summary["runs"][name] for name in sorted(summary["runs"]))
    assert (status, summary["holds"], moved["holds"], sound["holds"]) == (0, False, False, True)
    assert moved["bias"] > 5
    assert list(moved["outside"]) == ["speed"]
    assert "does not hold" in printed
    assert pl.read_csv("out/scored.csv").height == 300


def test_the_truth_may_be_in_another_file_and_where_chooses_rows(model):
    log = trip(10)
    write("log.csv", log.drop("power")), write("truth.csv", log.select("time", "power"))
    apart = leadline.score(model, "log.csv", truth="truth.csv", where="speed > 10").summary
    assert apart["rows"] == (log["speed"] > 10).sum()
    assert apart["rmse"] == leadline.score(model, log, where="speed > 10").summary["rmse"]
    with pytest.raises(InputError, match="power"):
        leadline.score(model, "log.csv")


def test_a_forecast_is_scored_on_later_rows():
    result = leadline.train([trip(seed) for seed in range(6)], "power", horizon=5, **QUICK)
    scored = leadline.score(result, trip(10)).tables["scored.csv"]
    assert scored["truth"].to_list() == trip(10)["power"][5:].to_list()
    with pytest.raises(InputError, match="is for estimates"):
        result.model.predict(trip(10), steady=True)


def test_an_angle_is_scored_across_north():
    def turning(degrees):
        x, y = np.sin(np.radians(degrees)), np.cos(np.radians(degrees))
        return pl.DataFrame({"time": range(len(x)), "x": x, "y": y, "heading": degrees % 360})

    random = np.random.default_rng(0)
    result = leadline.train(
        [turning(random.uniform(0, 360, 99)) for _ in "abcd"], "heading", **QUICK
    )
    assert leadline.score(result, turning(random.uniform(359.9, 360, 50))).summary["rmse"] < 5
    assert result.model.angles == ["heading"]


def test_operating_points_are_answered_alike_in_any_order(model, command):
    model.save("m.leadline")
    points = pl.DataFrame({"speed": [7.0, 13, 13, 10], "load": [15.0, 25, 25, 20]})
    write("points.csv", points)
    assert command("predict", "m.leadline", "points.csv", "--steady", "--out", "p.csv")[0] == 0
    answers = pl.read_csv("p.csv")["prediction"].to_list()
    assert answers == pytest.approx([51, 89, 89, 70], rel=0.02)
    backwards = leadline.predict(model, points.reverse(), steady=True)["prediction"]
    assert backwards.reverse().to_list() == pytest.approx(answers)


def test_a_dead_sensor_and_a_file_without_the_truth_are_named(model):
    write("dead.csv", trip(10).with_columns(load=pl.when(pl.col("time") < 9).then("load")))
    write("blank.csv", trip(11).with_columns(power=None))
    words = str(leadline.score(model, ["dead.csv", "blank.csv"]))
    assert "true power in blank.csv" in words
    assert "are missing: load" in words


def test_the_report_of_the_training_is_not_replaced(command):
    leadline.train([trip(seed) for seed in range(3)], "power", **QUICK).save("m")
    before = Path("m/summary.json").read_text()
    status, _, errors = command("score", "m", write("new.csv", trip(10)), "--out", "./m")
    assert (status, Path("m/summary.json").read_text()) == (2, before)
    assert "another folder" in errors


def test_points_have_their_own_layout_and_any_names():
    for seed in range(3):
        log = trip(seed).rename({"speed": "row", "load": "lower"})
        write(f"logs/{seed}.csv", log.write_csv(separator=";", decimal_comma=True))
    result = leadline.train("logs", "power", separator=";", decimal="comma", **QUICK)
    write("points.csv", "row,lower\n9.125,20.5\n10.250,21.0\n")
    lines = leadline.predict(result, "points.csv", steady=True)
    assert lines.select("row_2", "lower_2").row(0) == (9.125, 20.5)
    assert lines["prediction"][0] == pytest.approx(68.4, rel=0.02)


def test_predict_names_a_sensor_that_is_wholly_empty(model, command):
    model.save("m.leadline")
    write("new.csv", trip(10).with_columns(load=None))
    errors = command("predict", "m.leadline", "new.csv", "--out", "p.csv")[2]
    assert "no value of load in new.csv" in errors


def test_a_classifier_is_scored_on_labelled_recordings(here, command):
    leadline.simulate("audio", "all", runs=9, rows=3)
    leadline.audio_train("all/[ft][eu]*/*[1-5].wav", rate=4000).save("m")
    assert command("score", "m", "all/*/*[6-9].wav", "--out", "out")[0] == 0
    scored = leadline.score("m", "all/*/*[6-9].wav")
    assert (
        scored.holds
        and scored.summary["recordings"] == 8
        and "does not know these classes" in str(scored)
    )
    swapped = (f"{path},{'tug' if 'ferry' in path else 'ferry'}\n" for path in scored.lines["file"])
    other = leadline.score("m", write("labels.csv", "path,label\n" + "".join(swapped)))
    assert other.holds is False and other.accuracy <= 1 - scored.accuracy
