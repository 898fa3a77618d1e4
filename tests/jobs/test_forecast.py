from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import leadline
from leadline.core.log import Log
from leadline.preparation.horizon import shifted
from leadline.preparation.windows import Window

CHARGE, POWER = "state_of_charge [%]", "power [W]"


SENSORS = ["speed [m/s]", "load [kg]", "wifi [dBm]"]


ONE_MODEL = {"model": "ridge", "budget": 0}


def test_a_forecast_beats_no_change_at_any_level_and_uses_no_later_row(shifts):
    result = leadline.train(shifts[:5], CHARGE, horizon="20s", input="current [A]")
    validation, new = result.summary["validation"], shifts[5]
    assert validation["rmse"] < min(0.8 * validation["baseline_rmse"], validation["trend_rmse"])
    lines = result.model.predict(new)
    assert lines["forecast_time"][0] == new["time"][0] + timedelta(seconds=20)
    assert_frame_equal(result.model.predict(new.head(99)), lines.head(99))
    raised = result.model.predict(new.with_columns(pl.col(CHARGE) + 500))
    np.testing.assert_allclose(raised["prediction"] - 500, lines["prediction"], atol=0.02)


def test_a_random_walk_cannot_be_forecast():
    walks = [
        pl.DataFrame({"y": walk})
        for walk in np.random.default_rng(0).normal(size=(8, 300)).cumsum(axis=1)
    ]
    assert not leadline.train(walks, "y", horizon=5).summary["validation"]["learned"]
    with pytest.raises(leadline.InputError, match="shorter horizon"):
        leadline.train(walks, "y", horizon=400)


def test_no_label_or_window_crosses_a_long_gap():
    time = np.array([0, 1, 2, 3, 50, 51, 52.0])
    log = Log.of({"x": time}, time)
    np.testing.assert_array_equal(shifted(log, time, 2), [2, 3, np.nan, np.nan, 52, np.nan, np.nan])
    assert np.isnan(shifted(log, time, 49)).all()
    assert Window(("x",), 3, 1, 1.0).run(log).matrix()[5].tolist() == [50, 50, 51]


@pytest.mark.parametrize("model", ["dense", "rnn", "gru", "lstm"])
def test_each_network_learns(model, shifts):
    result = leadline.train(
        shifts[:3],
        POWER,
        input=SENSORS[:2],
        model=model,
        selector="none",
        epochs=15,
        window=None if model == "dense" else 3,
        units=8,
    )
    assert (
        result.summary["validation"]["rmse"] < 0.7 * result.summary["validation"]["baseline_rmse"]
    )


def test_a_network_that_diverges_says_so(shifts):
    with pytest.raises(leadline.InputError, match="diverged"):
        leadline.train(
            shifts[:2], POWER, input=SENSORS, model="dense", learning_rate=1e30, epochs=3
        )


def test_an_angle_is_estimated_on_the_circle():
    random = np.random.default_rng(0)
    runs = [
        pl.DataFrame({"heading": h, "course": (h + 20 + random.normal(0, 2, 200)) % 360})
        for h in random.uniform(0, 360, (4, 200))
    ]
    assert leadline.train(runs, "course", model="linear").summary["validation"]["rmse"] < 3


def test_one_spike_does_not_ruin_the_model(shifts):
    spiked = shifts[0].with_columns(shifts[0]["speed [m/s]"].clone().scatter(9, 5000))
    validation = leadline.train([spiked, *shifts[1:5]], POWER, input=SENSORS).summary["validation"]
    assert validation["rmse"] < 0.5 * validation["baseline_rmse"]


@pytest.mark.parametrize("option", [{"denoise": "ts"}, {"recipe": "multisensor"}])
def test_a_forecast_refuses_steps_that_use_later_rows(option, shifts):
    with pytest.raises(leadline.InputError, match="later rows"):
        leadline.train(shifts[:2], CHARGE, horizon=5, **option)


@pytest.mark.parametrize("option", [{"scale": "normaliser"}, {"outliers": "iqr"}, {"fill": "mean"}])
def test_no_preparation_ties_a_forecast_to_the_training_level(option, shifts):
    model = leadline.train(
        shifts[:2], CHARGE, horizon=5, input=SENSORS, selector="none", **ONE_MODEL, **option
    ).model
    new = shifts[2].with_columns(shifts[2][CHARGE].clone().scatter(50, None))
    raised = model.predict(new.with_columns(pl.col(CHARGE) + 500))["prediction"]
    np.testing.assert_allclose(raised - 500, model.predict(new)["prediction"], atol=0.02)


def test_an_axis_needs_values(shifts):
    with pytest.raises(leadline.InputError, match="SETTING=A,B"):
        leadline.study(shifts, POWER, grid="model")
