"""The functions and estimators on arrays beside their peers: small, large, and ten times that."""

from functools import partial

import numpy as np
import pandas as pd

from benchmarks.commands import SEED, SIZES, ratio
from benchmarks.harness import rmse, table, timed
from benchmarks.selection import sensors
from leadline import estimators
from leadline.audio import denoise
from leadline.selection import correlation_matrix
from leadline.signal import emd, stl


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
    from sklearn.mixture import GaussianMixture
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
        "`FaultDetector`; a Gaussian mixture": (
            1,
            detecting(estimators.FaultDetector()),
            lambda x: GaussianMixture(8, random_state=0).fit(x[:40_000]).score_samples(x),
        ),
        '`FaultDetector("pca")`; PyOD': (
            1,
            detecting(estimators.FaultDetector("pca")),
            detecting(PCA()),
        ),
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
            ratio(*(timed(partial(function, whole[:size]), repeats)[1] for function in functions))
            for size, repeats in zip(sizes, (4, 2, 1), strict=True)
        )
        return name + f" (÷ {divisor})" * (divisor > 1), *cells

    table(
        ["Function; peer", "Small", "Large", "Ten times"],
        (row(name, *case) for name, case in _on_arrays().items()),
    )


def imputation_errors():
    """Leadline's imputer draws on 10,000 rows, and its peer on all."""
    from sklearn.impute import KNNImputer

    whole = sensors(SIZES[-1] // 30, 20)
    holes = np.isnan(_holed(whole))
    for imputer in (estimators.Imputer(), KNNImputer()):
        error = rmse(imputer.fit_transform(_holed(whole))[holes], whole[holes])
        print(f"{type(imputer).__name__}: RMSE {error:.3f}")


BENCHMARKS = [arrays, imputation_errors]
