"""`clean`, beside the detectors that the outlier paper reviews."""

import signal
import subprocess
import sys

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import scale

import leadline
from benchmarks.harness import DATA, job, process, scratch, table
from leadline.simulation.ship import FOULING, simulate_ship, voyages


def _reviewed(values):
    """Each detector's score, higher for more suspect, on standardised values."""
    from pyod.models import hbos, iforest, kde, knn, lof, ocsvm
    from sklearn.cluster import DBSCAN, KMeans
    from sklearn.mixture import GaussianMixture

    lower, upper = np.quantile(values, [0.25, 0.75], axis=0)
    few = values[:: len(values) // 5000 + 1]
    yield "z-score", lambda: np.abs(values).max(axis=1)
    yield "IQR", lambda: (np.maximum(lower - values, values - upper) / (upper - lower)).max(axis=1)
    yield "Histogram", lambda: hbos.HBOS().fit(values).decision_scores_
    yield "Kernel density", lambda: kde.KDE(bandwidth=0.3).fit(few).decision_function(values)
    yield "One-class SVM", lambda: ocsvm.OCSVM().fit(few).decision_function(values)
    yield "Isolation forest", lambda: iforest.IForest(random_state=0).fit(values).decision_scores_
    yield "k-means", lambda: KMeans(8, random_state=0).fit_transform(values).min(axis=1)
    yield "DBSCAN", lambda: 1.0 * (DBSCAN(0.25, min_samples=30).fit_predict(values) < 0)
    yield (
        "Gaussian mixture",
        lambda: -GaussianMixture(8, random_state=0).fit(values).score_samples(values),
    )
    yield "50 neighbours", lambda: knn.KNN(n_neighbors=50).fit(values).decision_scores_
    yield "LOF, 200 neighbours", lambda: lof.LOF(n_neighbors=200).fit(values).decision_scores_


def _judged(name, score, flagged, truth, blamed=None):
    faulty, rare, scored = (truth[key].to_numpy() for key in ("faulty", "rare", "scored"))
    shares = [flagged[rows & scored].mean() for rows in (faulty, ~faulty, rare)]
    right = (
        [(blamed == truth["sensor"]).to_numpy()[flagged & faulty & scored].mean()]
        if blamed is not None
        else []
    )
    percents = [f"{share:.1%}" for share in (*shares, *right)]
    return (
        name,
        f"{average_precision_score(faulty[scored], score[scored]):.3f}",
        *percents,
        *[""] * (not right),
    )


def ship_faults():
    """With history, a peer also gets each value less its trailing average."""
    for ship in ("ship", "gas-carrier"):
        path, rows = DATA / f"ship-faults/{ship}.csv", []
        truth = pl.read_csv(DATA / f"ship-faults/{ship}.truth.csv", infer_schema_length=None)
        for method in ("auto", "pca", "nl-pca", "local-pca", "autoencoder"):
            flags = pl.read_csv(
                job("clean", path, "--method", method)[0] / "flags.csv", infer_schema_length=None
            )
            parts = flags["score"].to_numpy(), flags["faulty"].to_numpy()
            rows.append(
                _judged(f"Leadline, {method}", *parts, truth, flags["sensor"].fill_null(""))
            )
        values = pl.read_csv(path, infer_schema_length=None)[:, 1:].to_numpy()
        surprises = values - pl.DataFrame(values).select(pl.all().ewm_mean(half_life=4)).to_numpy()
        for suffix, inputs in (("", values), (", with history", np.hstack([values, surprises]))):
            for name, detector in _reviewed(scale(inputs)):
                score = detector()
                flagged = (score >= np.quantile(score, 0.98)) & (score > score.min())
                rows.append(_judged(name + suffix, score, flagged, truth))
        table(
            [
                ship,
                "Average precision",
                "Faults found",
                "Others flagged",
                "Rare lost",
                "Right sensor",
            ],
            rows,
        )


def real_faults():
    flags = leadline.clean(DATA / "ship-log").tables["flags.csv"]

    def share(file, rows):
        return flags.filter(pl.col("file").str.contains(file), pl.col("row").is_in(rows))[
            "faulty"
        ].mean()

    print("Freeze:", share("out_3", range(5206, 8639)))
    print("Shifted rows:", share("out_0", [1519, 4687, 5111]), share("out_2", [6408, 7016, 12043]))
    gas = pl.read_csv(DATA / "gas-carrier/final_features.csv").hstack(
        leadline.clean(DATA / "gas-carrier").tables["flags.csv"]
    )
    dead = gas.head(130).filter(pl.col("fuelConsumption") == 0, pl.col("shaftSpeed") > 20)
    print(
        "Dead fuel meter:",
        dead["faulty"].mean(),
        "blamed on it:",
        (dead["sensor"] == "fuelConsumption").mean(),
    )
    port = gas.filter(pl.col("shaftSpeed").abs() < 1)
    print(
        "Port rows flagged:",
        port["faulty"].mean(),
        "of those without fuel:",
        port.filter(pl.col("fuelConsumption") < 1)["faulty"].mean(),
    )


def skab():
    flagged, faulty = [], []
    for path in sorted((DATA / "skab").rglob("*.csv")):
        run = pl.read_csv(path, separator=";", infer_schema_length=None)
        sensors = run.drop("anomaly", "changepoint")
        flagged += leadline.clean(sensors[:400]).model.predict(sensors[400:])["faulty"].to_list()
        faulty += (run["anomaly"][400:] > 0).to_list()
    flagged, faulty = np.array(flagged), np.array(faulty)
    print(f"F1 {2 * (flagged & faulty).sum() / (flagged.sum() + faulty.sum()):.3f}")
    print(f"False alarms {flagged[~faulty].mean():.1%}")


def tennessee_eastman():
    folder = DATA / "tennessee-eastman"
    model = leadline.clean(folder / "d00.dat.gz", transpose=True, method="pca", components=11).model
    normal, worst = model.predict(folder / "d00_te.dat.gz"), {"t2": 0, "q": 0}
    for fault, *published in pl.read_csv(folder / "published_pca_missed_rates.csv").rows():
        lines = model.predict(folder / f"d{fault:02}_te.dat.gz")[160:]
        for name, theirs in zip(worst, published, strict=True):
            worst[name] = max(
                worst[name], abs((lines[name] <= normal[name].sort()[-10]).mean() - theirs)
            )
    print("Largest difference from the published missed-detection rates:", worst)


def simulated_ship():
    rows = []
    for faults, method in (
        (False, "auto"),
        (True, "auto"),
        (True, "nl-pca"),
        (True, "autoencoder"),
    ):
        log, truth = simulate_ship(rows=35_000, seed=7, faults=faults).values()
        result = leadline.clean(log, method=method)
        flagged = result.tables["flags.csv"]["faulty"]
        chosen = (truth["kind"] == "frozen", truth["rare"], ~truth["faulty"])
        shares = [f"{flagged.filter(own).mean():.2%}" if own.any() else "" for own in chosen]
        rows.append(
            (
                method if faults else "auto, no faults",
                *shares,
                result.summary["speed_loss"]["per_year"],
            )
        )
    table(
        [
            "Method",
            "Freeze flagged",
            "Slow steaming flagged",
            "Sound rows flagged",
            f"Fouling, % a year ({FOULING:.0%} put in)",
        ],
        rows,
    )


def ship_year(rows=525_600):
    """A simulated log of a row a minute, with 20 sensors."""
    random = np.random.default_rng(3)
    log = voyages(random, rows, step=60)[0]
    load = log["shaft_power [kW]"].to_numpy() / 20_000
    more = {
        f"exhaust_{n} [°C]": (250 + 120 * load + random.normal(0, 2, rows)).round(1)
        for n in range(9)
    }
    log.with_columns(**more).write_csv(path := scratch() / "year.csv")
    return path


_NEIGHBOURS = """
import polars, signal, sys
from pyod.models.knn import KNN
from sklearn.preprocessing import scale
values = scale(polars.read_csv(sys.argv[1])[:, 1:].to_numpy())
signal.alarm(int(sys.argv[2]))
KNN(n_neighbors=50, n_jobs=-1).fit(values)
"""


def a_year():
    """The peer is stopped once it has taken ten times as long."""
    cost = job("clean", path := ship_year())[2]
    print(f"leadline clean: {cost.seconds:.1f} s, {cost.gigabytes:.2f} GB")
    patience = round(10 * cost.seconds)
    try:
        print("PyOD, 50 neighbours:", process(sys.executable, "-c", _NEIGHBOURS, path, patience))
    except subprocess.CalledProcessError as error:
        if error.returncode != -signal.SIGALRM % 256:
            raise
        print(f"PyOD, 50 neighbours: not done after {patience} s")


def cleaning_suite():
    scorer = DATA.parent / "tools/cleaning.py"
    subprocess.run([sys.executable, scorer, DATA / "cleaning"], check=True)


def drift():
    """Ten simulated ship-years, each with a sound speed log and with one that drifts by 5%."""
    name, named, sound = "speed_through_water [kn]", 0, 0
    for seed in range(10):
        log = simulate_ship(rows=35_000, seed=seed)["ship_1.csv"]
        sound += not leadline.clean(log).summary["drifts"]
        log = log.with_columns(pl.col(name) * (1 + 0.05 * pl.int_range(pl.len()) / pl.len()))
        named += [each["sensor"] for each in leadline.clean(log).summary["drifts"]] == [name]
    print(f"Found and named: {named} of 10. No drift in the sound log: {sound} of 10.")


def a_wide_log():
    random = np.random.default_rng(0)
    causes = random.normal(size=(2000, 12)).cumsum(axis=0)
    values = causes @ random.normal(size=(12, 300)) + random.normal(size=(2000, 300))
    pl.DataFrame(values).write_csv(path := scratch() / "wide.csv")
    print("300 sensors, 2,000 rows:", job("clean", path)[2])


BENCHMARKS = [cleaning_suite, ship_faults, real_faults, skab, tennessee_eastman, simulated_ship]
BENCHMARKS += [drift, a_wide_log, a_year]
