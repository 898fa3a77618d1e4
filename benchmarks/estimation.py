"""`train` with its defaults, beside a stock forest and a minute of FLAML."""

import os

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import DATA, job, predictions, repeated, rmse, scratch, table, timed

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


def peers(train, test, inputs, target, trees):
    """Each peer's name, predictions and seconds."""
    if os.environ.get("WITHOUT_PEERS"):
        return
    from flaml import AutoML
    from sklearn.ensemble import RandomForestRegressor

    train = train.dropna(subset=[target])
    x, y, new = (
        train[inputs].fillna(0).to_numpy(),
        train[target].to_numpy(),
        test[inputs].fillna(0).to_numpy(),
    )
    forest, seconds = timed(
        lambda: RandomForestRegressor(trees, n_jobs=-1, random_state=0).fit(x, y)
    )
    yield f"scikit-learn's forest, {trees} trees", forest.predict(new), seconds
    automl = AutoML()
    _, seconds = timed(
        lambda: automl.fit(x, y, task="regression", time_budget=60, verbose=0, seed=0)
    )
    yield "FLAML, 60 s", automl.predict(new), seconds


def covered(lines, truth):
    inside = (lines["lower"].to_numpy() <= truth) & (truth <= lines["upper"].to_numpy())
    return f"{inside[~np.isnan(truth)].mean():.1%}"


def battery():
    options = ["--target", CHARGE, *repeated("--input", BATTERY_INPUTS)]
    out, summary, cost = job("train", DATA / "bmw-i3/train", *options, cold=True)
    lines, test = predictions(out, DATA / "bmw-i3/test"), trips("test")
    truth = test[CHARGE].to_numpy()
    rows = [
        ("Leadline, first compilation included", rmse(lines["prediction"], truth), cost.seconds)
    ]
    for name, predicted, seconds in peers(trips("train"), test, BATTERY_INPUTS, CHARGE, 25):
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
        for peer, predicted, seconds in peers(train, test, list(train.columns[2:-1]), "rul", 100):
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
