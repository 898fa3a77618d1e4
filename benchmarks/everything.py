"""Every command and public function beside its fastest peer: small, large, and ten times that."""

import sys
from functools import cache, partial

import numpy as np
import pandas as pd

import leadline
from benchmarks import peers
from benchmarks.harness import leadline as command
from benchmarks.harness import process, scratch, table, timed
from benchmarks.selection import sensors
from leadline import estimators
from leadline.audio import denoise
from leadline.selection import correlation_matrix
from leadline.signal import emd, stl

SIZES = (2_400, 120_000, 1_200_000)  # rows, or for recordings hundreds of samples
PLAIN = {"model": "lightgbm", "selector": "none", "budget": 0, "history": False, "clean": False}
SEED = 11  # which no default was designed on


@cache
def _simulated(kind, size):
    shape = {
        "ship": {"rows": size},
        "agv": {"runs": 12, "rows": size // 12},
        "audio": {"runs": 5, "rows": max(size // 2750, 4)},
    }[kind]
    return leadline.simulate(kind, scratch(), seed=SEED, **shape)


@cache
def _model():
    folder = scratch()
    leadline.train(_simulated("agv", SIZES[1]), peers.TARGET).save(folder)
    peers.train(_simulated("agv", SIZES[1]), folder)
    return folder


def _jobs():
    """Each job's name, its kind of data, and how the command and Python run it."""
    target, model = ["--target", peers.TARGET], _model() / "model.leadline"
    plain = [
        "--model",
        "lightgbm",
        "--selector",
        "none",
        "--budget",
        0,
        "--no-history",
        "--no-clean",
    ]

    def saving(function, *more):
        return lambda data: function(data, *more).save(scratch())

    def writing(*words):
        return lambda data: [*words, data, "--out", scratch() / "out"]

    return [
        ("inspect", "ship", lambda data: ["inspect", data], leadline.inspect),
        ("clean", "ship", writing("clean"), saving(leadline.clean)),
        ("train", "agv", writing("train", *target), saving(leadline.train, peers.TARGET)),
        (
            "train, LightGBM alone",
            "agv",
            writing("train", *target, *plain),
            saving(partial(leadline.train, **PLAIN), peers.TARGET),
        ),
        ("select", "agv", writing("select", *target), saving(leadline.select, peers.TARGET)),
        ("predict", "agv", writing("predict", model), partial(leadline.predict, model)),
        ("audio_denoise", "audio", writing("audio", "denoise"), saving(leadline.audio_denoise)),
        ("audio_train", "audio", writing("audio", "train"), saving(leadline.audio_train)),
    ]


def _cell(ours, theirs):
    return f"{ours:.2g}; {theirs / ours:.1f}×" if ours < 10 else f"{ours:.0f}; {theirs / ours:.1f}×"


def commands():
    """Whole processes, start-up included. A cold one has nothing compiled."""

    def row(name, kind, arguments, _):
        out = _model() if name == "predict" else scratch()
        folders = [_simulated(kind, size) for size in SIZES]
        peer = [sys.executable, "-m", "benchmarks.peers", name.partition(",")[0]]
        cold = command(*arguments(folders[0]), cold=True).seconds
        command(*arguments(folders[0])), process(*peer, folders[0], out)
        pairs = ((command(*arguments(data)), process(*peer, data, out)) for data in folders)
        return name, cold, *(_cell(ours.seconds, theirs.seconds) for ours, theirs in pairs)

    table(["Command", "Cold, small", "Small", "Large", "Ten times"], (row(*job) for job in _jobs()))


def jobs_in_python():
    """In a process that has run the job once already."""

    def row(name, kind, _, function):
        theirs = partial(
            getattr(peers, name.partition(",")[0]), out=_model() if name == "predict" else scratch()
        )
        small, large = (_simulated(kind, size) for size in SIZES[:2])
        cells = (
            _cell(*(timed(partial(run, data), repeats)[1] for run in (function, theirs)))
            for data, repeats in ((small, 2), (large, 1))
        )
        return name, *cells

    table(["Function", "Small", "Large"], (row(*job) for job in _jobs()))
    ours, theirs = leadline.load(_model()).rmse[0], float((_model() / "rmse").read_text())
    print(f"Held-out RMSE of train on the large input: {ours:.3g}, and of its peer {theirs:.3g}")


def _holed(x):
    return np.where(np.random.default_rng(SEED).random(x.shape) < 0.02, np.nan, x)


def _on_arrays():
    """Each function and its peer, on a table `x`; and what its sizes are divided by."""
    import noisereduce
    from PyEMD import EMD
    from pyod.models.pca import PCA
    from scipy import stats
    from sklearn.feature_selection import RFE
    from sklearn.impute import KNNImputer
    from sklearn.linear_model import LinearRegression
    from sklearn.neural_network import MLPRegressor
    from sklearn.preprocessing import StandardScaler
    from statsmodels.tsa.seasonal import STL

    def fitting(estimator):
        return lambda x: estimator.fit(x[:, 1:], x[:, 0])

    def winsorised(x):
        limits = np.quantile(x, [0.05, 0.95], axis=0)
        return np.where(np.abs(stats.zscore(x)) > 7, np.clip(x, *limits), x)

    def detecting(detector):
        return lambda x: detector.fit(x).predict(x)

    network = {"batch_size": 64, "random_state": 0}
    return {
        "`stl`; statsmodels": (1, lambda x: stl(x[:, 0]), lambda x: STL(x[:, 0], 60).fit()),
        "`emd`; PyEMD": (
            1,
            lambda x: emd(x[:, 0], 8),
            lambda x: EMD(FIXE=10).emd(x[:, 0], max_imf=8),
        ),
        "`denoise`; noisereduce": (
            1,
            lambda x: denoise(x[:, 0]),
            lambda x: noisereduce.reduce_noise(x[:, 0], 11_025, stationary=True),
        ),
        "Pearson; numpy": (1, correlation_matrix, lambda x: np.corrcoef(x.T)),
        "Pearson with gaps; pandas": (
            1,
            lambda x: correlation_matrix(_holed(x)),
            lambda x: pd.DataFrame(_holed(x)).corr(),
        ),
        "Spearman; SciPy": (1, partial(correlation_matrix, method="spearman"), stats.spearmanr),
        "Kendall; pandas": (
            10,
            partial(correlation_matrix, method="kendall"),
            lambda x: pd.DataFrame(x).corr("kendall"),
        ),
        "`Imputer`; KNNImputer": (
            30,
            lambda x: estimators.Imputer().fit_transform(_holed(x)),
            lambda x: KNNImputer().fit_transform(_holed(x)),
        ),
        "`OutlierRepair`; numpy": (
            1,
            estimators.OutlierRepair(repair="winsorise").fit_transform,
            winsorised,
        ),
        "`ChannelScaler`; StandardScaler": (
            1,
            estimators.ChannelScaler().fit_transform,
            StandardScaler().fit_transform,
        ),
        "`STLDenoiser`; statsmodels": (
            30,
            estimators.STLDenoiser().fit_transform,
            lambda x: [STL(column, 60).fit() for column in x.T],
        ),
        "`FaultDetector`; PyOD's PCA": (1, detecting(estimators.FaultDetector()), detecting(PCA())),
        "`SensorSelector`; RFE": (
            1,
            fitting(estimators.SensorSelector("rfe")),
            fitting(RFE(LinearRegression())),
        ),
        "`NetworkRegressor`; MLPRegressor": (
            10,
            fitting(estimators.NetworkRegressor(epochs=20, patience=0, dropout=0, **network)),
            fitting(
                MLPRegressor(
                    hidden_layer_sizes=(32, 32),
                    activation="tanh",
                    max_iter=20,
                    n_iter_no_change=20,
                    **network,
                )
            ),
        ),
    }


def arrays():
    """On 20 columns, or the first of them. A slow peer's large sizes are cut by the factor
    shown.
    """
    whole = sensors(SIZES[-1], 20)

    def row(name, divisor, *functions):
        sizes = (SIZES[0], *(size // divisor for size in SIZES[1:]))
        cells = (
            _cell(*(timed(partial(function, whole[:size]), repeats)[1] for function in functions))
            for size, repeats in zip(sizes, (4, 2, 1), strict=True)
        )
        return name + f" (÷ {divisor})" * (divisor > 1), *cells

    table(
        ["Function; peer", "Small", "Large", "Ten times"],
        (row(name, *case) for name, case in _on_arrays().items()),
    )


BENCHMARKS = [commands, jobs_in_python, arrays]
