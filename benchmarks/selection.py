"""The preparation kernels beside their peers, and the selectors beside one another."""

import numpy as np
import pandas as pd

import leadline
from benchmarks.harness import job, scratch, table, timed
from benchmarks.peers import TARGET
from leadline.core.execution import workers
from leadline.core.settings import TrainSettings
from leadline.estimators import SensorSelector
from leadline.jobs.problem import pose
from leadline.preparation.filling import Donors
from leadline.preparation.history import plan_history
from leadline.regression.fitting import screen_inputs
from leadline.regression.preparing import describe, prepare
from leadline.selection import correlation_matrix
from leadline.selection.evidence import JUDGED_PARTS
from leadline.signal import stl
from leadline.simulation.noise import wandering


def sensors(rows, columns):
    """Simulated channels that share eight slow causes."""
    random = np.random.default_rng(0)
    causes = np.array([wandering(random, rows, 50) for _ in range(8)]).T
    values = causes @ random.normal(size=(8, columns)) + 0.3 * random.normal(size=(rows, columns))
    return values / values.std(axis=0)


def side_by_side(name, ours, theirs, repeats=3):
    """A row of the table. Ours is compiled before it is timed."""
    (mine, fast), (other, slow) = timed(ours, repeats + 1), timed(theirs)
    return (
        name,
        fast,
        slow,
        f"{slow / fast:.0f}×",
        f"{np.abs(np.asarray(mine) - np.asarray(other)).max():.0e}",
    )


def kernels():
    from sklearn.impute import KNNImputer
    from statsmodels.tsa.seasonal import STL

    series = np.sin(np.arange(100_000) * np.pi / 30) + sensors(100_000, 1)[:, 0]
    wide, whole = sensors(36_843, 56), sensors(4 * 36_843, 20)
    holed = np.where(np.random.default_rng(1).random(whole.shape) < 0.02, np.nan, whole)
    part = holed[:36_843]

    def imputed(values, **donors):
        with workers():
            return Donors.of(values, 1, 0, **donors).fill(values)

    rows = [
        side_by_side(
            "STL; statsmodels", lambda: stl(series).trend, lambda: STL(series, 60).fit().trend
        ),
        side_by_side(
            "Robust STL; statsmodels",
            lambda: stl(series, robust=True).trend,
            lambda: STL(series, 60, robust=True).fit().trend,
        ),
        side_by_side(
            "Kendall; pandas",
            lambda: correlation_matrix(wide, "kendall"),
            lambda: pd.DataFrame(wide).corr("kendall"),
        ),
        side_by_side(
            "Imputation from all rows; scikit-learn",
            lambda: imputed(part, most=len(part)),
            lambda: KNNImputer().fit_transform(part),
        ),
    ]
    table(["Work; peer", "Leadline, s", "Peer, s", "Ratio", "Largest difference"], rows)
    for count, donors in ((36_843, {"most": 36_843}), (36_843, {}), (len(holed), {})):
        filled, seconds = timed(
            lambda count=count, donors=donors: imputed(holed[:count], **donors), 2
        )
        error = np.sqrt(np.mean((filled - whole[:count])[np.isnan(holed[:count])] ** 2))
        print(
            f"Imputing {count:,} rows from {donors.get('most', 10_000):,} donors: {seconds:.2f} "
            f"s, RMSE {error:.3f}"
        )


def correlation_forest():
    from sklearn.ensemble import RandomForestRegressor

    values = sensors(36_843, 56)
    x, y = values[:, 1:], values[:, 0]
    ours = timed(lambda: SensorSelector("correlation-forest").fit(x, y), 2)[1]
    theirs = timed(lambda: RandomForestRegressor(n_jobs=-1).fit(x, y).feature_importances_)[1]
    print(f"Correlation-forest {ours:.2f} s; scikit-learn's forest on all cores {theirs:.1f} s")
    for runs, rows in ((1, 3600), (12, 1800)):
        folder = leadline.simulate("agv", scratch(), runs=runs, rows=rows)
        result = leadline.select(
            folder, "state_of_charge [%]", method="correlation-forest", model="linear"
        )
        print(f"On {runs} simulated AGV shifts it keeps", result.summary["selected"])


def passes():
    folder = leadline.simulate("passes", scratch())
    return [folder, "--target", "range", "--truth", folder / "truth"]


def unreliable_sensors():
    """Over ten seeds of the passes. With a tolerance, `train` chooses as `select` does."""
    folders = [leadline.simulate("passes", scratch(), seed=seed) for seed in range(10)]

    def row(name, **options):
        results = [leadline.train(f, "range", truth=f / "truth", **options) for f in folders]
        counts = [len(result.selected) for result in results]
        dropped = (
            sum(sensor not in result.selected for result in results)
            for sensor in ("electric_2 [µV/m]", "acoustic_high_3 [dB]")
        )
        return name, np.mean([r.rmse for r in results]), np.mean(counts), max(counts), *dropped

    rows = [
        row("default", tolerance="1%"),
        *(row(n, selector=n) for n in ("hierarchical", "rfe")),
    ]
    table(["Selector", "RMSE, m", "Mean kept", "Most", "Drifting dropped", "Loose dropped"], rows)


def beside_rfecv():
    """The peer has the same features and folds, and drops a sensor's worth at each step."""
    from lightgbm import LGBMRegressor
    from sklearn.feature_selection import RFECV
    from sklearn.model_selection import PredefinedSplit

    def row(rows):
        folder = leadline.simulate("agv", scratch(), runs=12, rows=rows // 12, seed=11)
        problem = pose(folder, settings := TrainSettings(target=(TARGET,)))
        log = problem.inputs.select(screen_inputs(problem.inputs, settings).candidates)
        prepared = prepare(log, problem.targets[TARGET], settings)
        examples = describe(prepared, plan_history(log), JUDGED_PARTS, rows, 0).examples
        peer = RFECV(
            LGBMRegressor(verbose=-1), step=len(JUDGED_PARTS), cv=PredefinedSplit(examples.fold)
        )
        ours = timed(lambda: leadline.select(folder, TARGET))[1]
        return rows, ours, timed(lambda: peer.fit(examples.features, examples.target))[1]

    table(["Rows", "All of select, s", "RFECV, s"], map(row, (2400, 120_000)))


def vessel_range():
    plain = ["--no-history", "--no-clean", "--budget", 0, "--model", "k-neighbours"]
    cases = {
        "The default": [],
        "RFE and k-neighbours, standardised": [*plain, "--selector", "rfe"],
        "The multisensor recipe": ["--recipe", "multisensor"],
        "The recipe with RFE": ["--recipe", "multisensor", "--selector", "rfe"],
    }
    data = passes()
    table(
        ["Chain", "Held-out MSE, m²"],
        ((n, job("train", *data, *o)[1]["validation"]["mse"]) for n, o in cases.items()),
    )


BENCHMARKS = [kernels, correlation_forest, unreliable_sensors, beside_rfecv, vessel_range]
