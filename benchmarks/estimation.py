"""`train` with its defaults, beside stock models that have the same rows and their history."""

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import DATA, job, predictions, repeated, rmse, scratch, table, timed
from benchmarks.peers import HALF_LIVES

CHARGE = "SoC [%]"
BATTERY_INPUTS = [
    "Battery Voltage [V]",
    "Battery Current [A]",
    "Battery Temperature [°C]",
    "Ambient Temperature [°C]",
]
TURBOFAN = ["--target", "rul", "--run", "unit", "--time", "cycle"]
BEACON = ["--long", "column_2,column_4", "--exclude", "column_*"]


def trips(side):
    files = sorted((DATA / "bmw-i3" / side).iterdir())
    return pd.concat(pd.read_csv(f, sep=";", encoding="cp1252").assign(trip=f.name) for f in files)


def _with_history(log, inputs, run):
    """Each input, its trailing averages, and the number of rows since the run began."""
    runs = log[inputs].ffill().fillna(0).reset_index(drop=True).groupby(log[run].to_numpy())
    averages = (
        runs.ewm(halflife=rows).mean().droplevel(0).sort_index()
        for rows in (*HALF_LIVES, 4 * HALF_LIVES[-1])
    )
    return np.column_stack([runs.obj, *averages, runs.cumcount()])


def peers(train, test, inputs, target, run):
    """Each peer's name, predictions, and seconds for its features and a single fit."""
    from flaml import AutoML
    from lightgbm import LGBMRegressor
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler

    x, describing = timed(lambda: _with_history(train, inputs, run))
    known, new = train[target].notna().to_numpy(), _with_history(test, inputs, run)
    x, y = x[known], train[target].to_numpy()[known]
    degree = 2 if len(inputs) < 10 else 1
    ridge = make_pipeline(StandardScaler(), PolynomialFeatures(degree), Ridge(1e-3 * len(y)))
    models = {
        f"Ridge of degree {degree}": ridge,
        "LightGBM": LGBMRegressor(n_estimators=300, learning_rate=0.05, verbose=-1),
        "FLAML, 30 s": AutoML(task="regression", time_budget=30, verbose=0, seed=0),
    }
    for name, model in models.items():
        seconds = timed(lambda model=model: model.fit(x, y))[1]
        yield name, model.predict(new), describing + seconds


def covered(lines, truth):
    inside = (lines["lower"].to_numpy() <= truth) & (truth <= lines["upper"].to_numpy())
    return f"{inside[~np.isnan(truth)].mean():.1%}"


def battery():
    options = ["--target", CHARGE, *repeated("--input", BATTERY_INPUTS)]
    out, summary, cost = job("train", DATA / "bmw-i3/train", *options)
    lines, test = predictions(out, DATA / "bmw-i3/test"), trips("test")
    truth = test[CHARGE].to_numpy()
    rows = [("Leadline", rmse(lines["prediction"], truth), cost.seconds)]
    for name, predicted, seconds in peers(trips("train"), test, BATTERY_INPUTS, CHARGE, "trip"):
        rows.append((name, rmse(predicted, truth), seconds))
    table(["Model", "Test RMSE", "Seconds"], rows)
    print(f"Peak memory {cost.gigabytes:.2f} GB; stated RMSE {summary['validation']['rmse']:.2f};")
    print(f"the interval holds {covered(lines, truth)} of the test rows.")


def last_rows(test):
    return ~test["unit"].duplicated(keep="last").to_numpy()


def turbofan():
    rows = []
    for name in ("FD001", "FD002"):
        paths = [DATA / f"cmapss/{name}_{side}.csv.gz" for side in ("train", "test")]
        train, test = map(pd.read_csv, paths)
        out, _, cost = job("train", paths[0], *TURBOFAN)
        lines, truth, last = predictions(out, paths[1]), test["rul"].to_numpy(), last_rows(test)
        error = rmse(lines["prediction"].to_numpy()[last], truth[last])
        rows.append((name, "Leadline", error, cost.seconds, covered(lines, truth), _honesty(train)))
        for peer, predicted, seconds in peers(
            train, test, list(train.columns[2:-1]), "rul", "unit"
        ):
            rows.append((name, peer, rmse(predicted[last], truth[last]), seconds, "", ""))
    table(["Set", "Model", "Test RMSE", "Seconds", "In interval", "Stated ÷ actual"], rows)


def _honesty(engines):
    """Trained on half the engines, the stated error over that on the other half; both ways."""
    folder, ratios = scratch(), []
    first = engines["unit"] <= engines["unit"].max() / 2
    for side in (first, ~first):
        engines[side].to_csv(folder / "seen.csv", index=False)
        engines[~side].to_csv(folder / "unseen.csv", index=False)
        out, summary, _ = job("train", folder / "seen.csv", *TURBOFAN)
        actual = rmse(predictions(out, folder / "unseen.csv")["prediction"], engines[~side]["rul"])
        ratios.append(summary["validation"]["rmse"] / actual)
    return float(np.mean(ratios))


def random_walks(seed):
    random, folder = np.random.default_rng(seed), scratch()
    for run in range(24):
        walks = random.normal(size=(500, 31)).cumsum(axis=0)
        frame = pl.DataFrame(walks, [*(f"walk_{i}" for i in range(30)), "target"])
        frame.with_row_index("time").write_csv(folder / f"run_{run}.csv")
    return folder


def other_logs():
    power = "FH.6000.[ENS] - Energy Signals.Momentary power consumption"
    cases = {
        "AGV, momentary power": [DATA / "agv", "--target", power, "--exclude", "*[ENS]*"],
        "Gas carrier, fuel": [DATA / "gas-carrier", "--target", "fuelConsumption"],
        "Beacon": [DATA / "ble-tracks", *BEACON, "--target", "column_5", "--target", "column_6"],
        "Yacht, speed from wind": [
            DATA / "nmea/plaka.log",
            "--target",
            "speed_through_water",
            "--input",
            "*wind*",
        ],
        "Random walks (simulated)": [random_walks(0), "--target", "target"],
    }
    rows = []
    for name, arguments in cases.items():
        _, summary, cost = job("train", *arguments)
        for target, own in summary.get("targets", {"": summary}).items():
            scores = [own["validation"][key] for key in ("rmse", "baseline_rmse", "learned")]
            rows.append((f"{name} {target}".strip(), *scores, len(own["selected"]), cost.seconds))
    table(["Log", "Held-out RMSE", "Baseline", "Learned", "Sensors", "Seconds"], rows)


BENCHMARKS = [battery, turbofan, other_logs]
