import numpy as np
import polars as pl
import pytest
from trips import trip, write

import leadline
from leadline.simulation.noise import wandering

QUICK = {"model": "linear", "clean": False}


def run(random):
    a, b, c = (wandering(random, 200, 5) for _ in range(3))
    noise = random.normal(size=(3, 200))
    sensors = {"a": a, "a_rough": a + 0.15 * noise[0], "b": b, "c": c, "walk": noise[1].cumsum()}
    return pl.DataFrame(sensors | {"y": 2 * a + b + 0.25 * c + 0.5 * noise[2]})


RUNS = [run(np.random.default_rng(seed)) for seed in range(6)]


def test_the_curve_has_each_size_and_the_choice_lies_on_it():
    result = leadline.select(RUNS, "y", **QUICK)
    curve, sensors = result.tables["trade_off.csv"], result.summary["sensors"]
    assert curve["sensors"].to_list() == ["a", "a; b", "a; b; c", "a; a_rough; b; c"]
    np.testing.assert_allclose(curve["rmse"], [1.15, 0.56, 0.5, 0.5], rtol=0.12)
    assert curve["chosen"].to_list() == [False, False, True, False]
    assert (curve["standard_error"] < 0.1 * curve["rmse"]).all()
    assert sensors["a"]["stand_ins"] == ["a_rough"] and sensors["b"]["stand_ins"] == []
    assert sensors["a"]["importance"] > sensors["b"]["importance"] > sensors["c"]["importance"] > 0
    assert leadline.train(RUNS, "y", **QUICK).selected == ["a", "a_rough", "b", "c"]


@pytest.mark.parametrize("job", [leadline.select, leadline.train])
def test_a_tolerance_buys_a_smaller_set_and_prices_a_cheaper_one(here, job):
    assert job(RUNS, "y", tolerance="20%", **QUICK).selected == ["a", "b"]
    prices = write("prices.csv", "Sensor;Price\n*;10\nA;900,5\n")
    assert job(RUNS, "y", cost=prices, tolerance="25%", **QUICK).selected == ["a_rough", "b", "c"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("sensor,price\na,1\n", "no price for a_rough"),
        ("sensor,price\n*,-1\n", "zero or more"),
        ("a;4.000\n*;1", "thousands"),
        ("a,4,000\n*,1", "more cells"),
        ("aa,$4\n*,1", "aa"),
    ],
)
def test_a_faulty_price_list_is_refused(here, content, message):
    with pytest.raises(leadline.InputError, match=message):
        leadline.select(RUNS, "y", cost=write("prices.csv", content), **QUICK)


def test_a_cause_stays_where_another_differs_by_trip():
    def loaded(seed):
        load = pl.Series(np.random.default_rng(seed).normal(10 + 4 * seed, 0.1, 150))
        return trip(seed).with_columns(
            power=pl.col("power") - 2 * (pl.col("load") - load), load=load
        )

    runs = [loaded(seed) for seed in range(8)]
    assert leadline.select(runs, "power", **QUICK).selected == ["speed", "load"]
    assert "speed" in leadline.train(runs, "power", exclude="load", **QUICK).selected


def test_two_that_help_only_together_are_found():
    tables = np.random.default_rng(0).normal(size=(5, 300, 6))
    runs = [
        pl.DataFrame(own, list("abcdey")).with_columns(
            y=pl.col("y") / 5 + pl.col("d") * pl.col("e")
        )
        for own in tables
    ]
    assert leadline.select(runs, "y", **QUICK).selected == ["d", "e"]


@pytest.mark.parametrize("count", [1, 3, 8])
def test_train_keeps_no_decoy(count):
    kept = []
    for seed in range(5):
        random, runs = np.random.default_rng(seed), []
        for _ in range(count):
            a, noise = wandering(random, rows := 1200 // count, 5), random.normal(size=(3, rows))
            piece = np.arange(rows) * 8 // (rows * count)
            y, (slope, level) = a + 0.3 * noise[0], random.normal(size=(2, 8))[:, piece]
            fickle = slope * y + 2 * level + 0.3 * noise[1]
            runs.append(pl.DataFrame({"a": a, "walk": noise[2].cumsum(), "fickle": fickle, "y": y}))
        kept += leadline.train(runs, "y", **QUICK).selected
    assert kept == ["a"] * 5


def test_among_many_columns_the_causes_are_found_and_noise_shows_no_skill():
    log = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 150)))
    assert not leadline.train(log, "column_0", **QUICK).summary["validation"]["learned"]
    log = log.with_columns(y=pl.col("column_0") / 3 + pl.col("column_70") - pl.col("column_9"))
    assert leadline.select(log, "y", exclude="column_0", **QUICK).selected == [
        "column_9",
        "column_70",
    ]


def test_where_no_sensor_helps_it_says_so():
    runs = [
        pl.DataFrame(own, list("aby")) for own in np.random.default_rng(0).normal(size=(5, 300, 3))
    ]
    result = leadline.select(runs, "y", **QUICK)
    assert result.summary["selected"] == [] and "None of the 2 sensors" in result.html()
