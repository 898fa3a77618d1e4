"""Asking a saved model whether it still holds, and what happens at an operating point."""

import numpy as np
import polars as pl

import leadline
from benchmarks.estimation import BATTERY_INPUTS, CHARGE
from benchmarks.harness import DATA, scratch, table

AGV_CHARGE = "state_of_charge [%]"


def _shifts(seed):
    folder = leadline.simulate("agv", scratch(), runs=9, rows=300, seed=seed)
    return [pl.read_csv(path) for path in sorted(folder.glob("shift*.csv"))]


def _voyages(seed):
    """Each has an offset of its own, as from weather that no sensor shows."""
    random = np.random.default_rng(seed)
    offsets = random.normal(0, 40, 9)
    return [_voyage(random, 500).with_columns(pl.col("fuel") + own) for own in offsets]


def scoring():
    """Each of 20 draws trains on six runs and scores three others, as they are and shifted."""
    rows = []
    for name, draw, target in (("Voyages", _voyages, "fuel"), ("AGV", _shifts, AGV_CHARGE)):
        failures, shifted_holds = [], 0
        for runs in map(draw, range(20)):
            result = leadline.train(runs[:6], target)
            if not (scored := leadline.score(result, runs[6:])).holds:
                failures.append(round(scored.summary["rmse"] / result.rmse, 1))
            shifted = [run.with_columns(pl.col(target) + 4 * result.rmse) for run in runs[6:]]
            shifted_holds += leadline.score(result, shifted).holds
        rows.append((name, 20 - len(failures), str(failures), shifted_holds))
    table(["Data", "Holds", "RMSE ÷ stated where not", "Holds when 4 errors off"], rows)


def scoring_the_battery():
    result = leadline.train(DATA / "bmw-i3/train", CHARGE, input=BATTERY_INPUTS)
    scored = leadline.score(result, DATA / "bmw-i3/test")
    keys = ("rmse", "bias", "coverage", "holds", "outside")
    runs = scored.summary["runs"].items()
    table(["Trip", *keys], ((name, *(run[key] for key in keys)) for name, run in runs))
    print(scored)


def _voyage(random, rows=1000):
    """The speed steps among set points, and the fuel meter lags behind a cubic law."""
    speed, fuel = np.repeat(random.uniform(8, 18, rows // 50), 50), np.empty(rows)
    level = 0.5 * speed[0] ** 3
    for row in range(rows):
        fuel[row] = level = level + 0.2 * (0.5 * speed[row] ** 3 - level)
    noisy = {
        "speed": speed + random.normal(0, 0.05, rows),
        "fuel": fuel + random.normal(0, 10, rows),
    }
    return pl.DataFrame({"time": 60.0 * np.arange(rows), **noisy})


def operating_points():
    speeds, rows = np.arange(9.0, 18), []
    for seed in range(5):
        random = np.random.default_rng(seed)
        result = leadline.train([_voyage(random) for _ in range(8)], "fuel")
        answers = leadline.predict(result, pl.DataFrame({"speed": speeds}), steady=True)
        errors = answers["prediction"].to_numpy() / (0.5 * speeds**3) - 1
        rows.append((seed, 100 * np.abs(errors).max()))
    table(["Seed", "Largest error from 9 to 17 knots, %"], rows)


BENCHMARKS = [scoring, scoring_the_battery, operating_points]
