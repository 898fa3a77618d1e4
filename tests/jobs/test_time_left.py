import numpy as np
import polars as pl
import pytest
from trips import QUICK, write

import leadline

pytestmark = pytest.mark.usefixtures("here")


def shift(seed, rows, start=90):
    """The charge falls by 0.1 a second for each unit of load, which is from 1 to 2."""
    random = np.random.default_rng(seed)
    load = random.uniform(1, 2) + random.normal(0, 0.2, rows)
    charge = np.maximum(start - np.cumsum(load) / 10, 0).round(1)
    return pl.DataFrame({"time": np.arange(rows), "load": load.round(2), "charge [%]": charge})


def errors_of(model, ended=lambda log: log["charge [%]"] < 30):
    errors, inside = [], []
    for log in (shift(seed, 700) for seed in range(100, 110)):
        lines, left = model.predict(log), pl.Series(np.arange(ended(log).arg_max(), 0, -1))
        errors += (lines["prediction"][: len(left)] - left).to_list()
        inside += left.is_between(
            lines["lower"][: len(left)], lines["upper"][: len(left)]
        ).to_list()
    return np.array(errors), np.mean(inside), lines


@pytest.mark.parametrize(
    "rows", [700, 400, 250], ids=["all reach it", "the fast ones do", "none does"]
)
def test_the_time_left_is_learned_also_from_runs_that_end_early(rows):
    result = leadline.train([shift(seed, rows) for seed in range(12)], until="charge < 30", **QUICK)
    errors, coverage, lines = errors_of(result.model)
    assert (
        abs(errors.mean()) < 10 and errors.std() < 20 and coverage > (0.6 if rows == 250 else 0.8)
    )
    assert set(lines[-1].select("prediction", "lower", "upper").row(0)) == {0}
    assert ("Too few runs reach" in str(result)) == (rows == 250) and result.rmse < 25


def test_any_other_condition_learns_from_unfinished_runs_too():
    def failing(seed, rows):
        return shift(seed, rows, 60 + 5 * (seed % 7)).with_columns(
            state=pl.when(pl.col("charge [%]") < 30).then(pl.lit("flat")).otherwise(pl.lit("ok"))
        )

    logs = [failing(seed, 300) for seed in range(30)]
    model = leadline.train(logs, until="state = 'flat'", exclude="state", **QUICK).model
    errors = errors_of(model)[0]
    assert abs(errors.mean()) < 25 and errors.std() < 35
    assert (
        leadline.score(model, [failing(seed, 700) for seed in range(40, 45)]).summary["rmse"] < 40
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--until", "charge > 95"], "does not move toward 95"),
        (["--until", "charge < 99"], "Too few rows lead up to it"),
        (["--until", "chrage < 30"], "--until: There is no column"),
        (["--until", "charge < 30", "--horizon", "5s"], "--horizon has no effect"),
        (["--until", "charge < 30", "--target", "load"], "Leave --target out"),
    ],
)
def test_what_cannot_be_learned_is_refused(options, words, command):
    paths = [write(f"{seed}.csv", shift(seed, 200)) for seed in range(5)]
    status, _, errors = command("train", *paths, *options, "--out", "out")
    assert status == 2 and words in errors


def test_each_horizon_is_the_forecast_that_it_would_be_alone_and_stays_in_range():
    logs = [shift(seed, 300) for seed in range(6)]
    both = leadline.train(logs, "charge [%]", horizon=["60s", "10s", "1 min"], **QUICK)
    alone = leadline.train(logs, "charge [%]", horizon="60s", **QUICK).model.predict(
        log := shift(9, 900)
    )
    lines = both.model.predict(log)
    assert (
        lines["60s_prediction"].equals(alone["prediction"]) and lines["10s_forecast_time"][0] == 10
    )
    assert list(both.summary["targets"]) == ["charge [%] in 10s", "charge [%] in 60s"]
    assert alone["prediction"].min() == alone["lower"].min() == 0
    assert set(leadline.score(both, logs).summary["targets"]) == set(both.summary["targets"])


def test_the_limits_sensor_may_be_slow_or_die():
    def slow(log):
        return log.with_columns(pl.when(pl.col("time") % 5 == 0).then("charge [%]"))

    logs = [slow(shift(seed, 700)) for seed in range(12)]
    model = leadline.train(logs, until="charge < 30", **QUICK).model
    assert abs(errors_of(model)[0].mean()) < 10
    dead = shift(50, 700).with_columns(pl.when(pl.col("time") < 100).then("charge [%]"))
    lower = model.predict(dead)["lower"]
    assert lower[99] > 100 and set(lower[200:]) == {0}
