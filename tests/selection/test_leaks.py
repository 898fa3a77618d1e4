import numpy as np
import polars as pl
import pytest
from trips import QUICK, trip, write

import leadline
from leadline.core.log import Log
from leadline.selection.leaks import clock_verdict, is_target_itself

random = np.random.default_rng(0)
POWER = np.exp(random.normal(3, 1, 600))
TIME = np.cumsum(random.uniform(0.5, 1.5, 600))


def digits(values, count):
    return np.array([float(f"{value:.{count}g}") for value in values])


@pytest.mark.parametrize("target", [POWER, POWER.round(1), digits(POWER, 3), POWER.astype("f4")])
@pytest.mark.parametrize(
    "copy",
    [
        POWER * 1.341,
        (POWER * 1.8 + 32).round(),
        (100 - POWER).round(2),
        (10 * np.log10(POWER)).round(1),
        digits(235.2 / POWER, 4),
        np.where(np.arange(600) % 200 == 0, 0, POWER / 1000),
    ],
)
def test_the_target_is_known_in_any_unit_and_rounding(copy, target):
    target = target.astype(float)
    assert is_target_itself(copy, target) and is_target_itself(target, copy)


@pytest.mark.parametrize(
    ("sensor", "target"),
    [
        (POWER + random.normal(0, 0.02, 600), POWER),
        (
            (POWER + random.normal(0, 0.3, 600)).round(),
            (POWER + random.normal(0, 0.3, 600)).round(),
        ),
        (np.cumsum(POWER).round(1), TIME.round(1)),
        (1.0 * (POWER > 20), POWER),
        (POWER + POWER**2 / 100, POWER),
        (POWER.round(2), (0.4 * POWER**3).round(2)),
    ],
)
def test_a_sensor_that_only_follows_the_target_is_not(sensor, target):
    assert not is_target_itself(sensor, target)


@pytest.mark.parametrize(
    ("values", "is_clock"),
    [
        (np.arange(600.0), True),
        (np.delete(np.arange(610.0), np.arange(10) * 50), True),
        (100 - TIME / 60, True),
        (np.arange(600.0) * 50, False),
        (1.7e12 + (1000 * TIME).round(), True),
        ((TIME / 3600).round(3), True),
        (np.cumsum(POWER), False),
        ((7.3 * TIME).round(1), False),
        (np.arange(600.0) % 24, False),
        (np.linspace(0, 5, 600), False),
    ],
)
def test_row_numbers_and_clocks_are_told_from_meters(values, is_clock):
    assert bool(clock_verdict(values, Log.of({"x": values}, TIME))) == is_clock


def leaky(seed):
    return trip(seed).with_columns(hp=(pl.col("power") * 1.341).round(1), point=pl.col("time") + 7)


def test_leaks_are_left_out_and_named_until_they_are_asked_for():
    runs = [leaky(seed) for seed in range(3)]
    result = leadline.train(runs, "power", **QUICK)
    assert result.selected == ["speed", "load"]
    assert [result.summary["sensors"][name]["fate"] for name in ("hp", "point")] == [
        "target",
        "clock",
    ]
    assert "point" in leadline.train(runs, "power", input=["point", "hp", "load"], **QUICK).selected
    assert "hp" in leadline.train(runs, "power", keep="hp", **QUICK).selected
    study = leadline.study(
        runs, "power", scale="standard", model="ridge", grid=["denoise=none", "selector=none"]
    )
    for said in map(str, (result, study, leadline.select(runs, "power", model="linear"))):
        assert "hp was left out" in said and "point was left out" in said


def test_a_close_sensor_stays_and_the_error_without_it_is_given():
    runs = [
        trip(n).with_columns(shown=pl.col("power") + random.normal(0, 0.1, 150)) for n in range(4)
    ]
    result = leadline.train(runs, "power", **QUICK)
    assert (
        result.rmse < 0.15 < 0.45 < result.summary["validation"]["rmse_without_near_copies"] < 0.7
    )
    assert str(result).startswith("Nearly a copy") and "--exclude shown" in str(result)


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("decimals", [2, 1, 0])
def test_a_run_saved_twice_counts_once(here, dated, decimals):
    for seed in range(4):
        write(f"logs/{seed}.csv", run := trip(seed, dated=dated))
    alone = leadline.train("logs", "power", **QUICK)
    write("logs/export.csv", run[: 148 + decimals].with_columns(pl.col(pl.Float64).round(decimals)))
    result = leadline.train("logs", "power", **QUICK)
    assert result.rmse == pytest.approx(alone.rmse) and result.summary["validation"]["rows"] == 600


def test_runs_that_share_only_their_target_are_all_kept():
    runs = [trip(seed).with_columns(power=(150 - pl.col("time")) ** 2) for seed in range(4)]
    assert len(leadline.train(runs, "power", **QUICK).summary["validation"]["runs"]) == 4
