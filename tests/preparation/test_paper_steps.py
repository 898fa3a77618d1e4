import numpy as np
import pytest
from sklearn import preprocessing
from sklearn.cluster import DBSCAN
from sklearn.impute import KNNImputer
from sklearn.linear_model import LinearRegression

from leadline.core.log import Log
from leadline.estimators import ChannelScaler, Imputer, OutlierRepair, STLDenoiser
from leadline.preparation.alignment import aligned_rows, times_from_event
from leadline.preparation.filling import Donors
from leadline.preparation.outliers import shares_by_threshold
from leadline.signal import stl

random = np.random.default_rng(0)
X = (
    random.normal(size=(600, 2)) @ random.normal(size=(2, 5))
    + 0.05 * random.normal(size=(600, 5))
    + 3
)
HOLED = np.where(random.random(X.shape) < 0.05, np.nan, X)


def test_one_draw_equals_scikit_learns_imputer():
    np.testing.assert_allclose(
        Donors.of(HOLED, 1, 0).fill(HOLED), KNNImputer().fit_transform(HOLED)
    )


def test_ways_to_fill():
    errors = {
        m: np.abs(Imputer(m).fit_transform(HOLED) - X).mean()
        for m in ("mean", "regression", "multiple")
    }
    assert max(errors["regression"], errors["multiple"]) < 0.3 * errors["mean"]
    row = np.array([[np.nan, *X[0, 1:]]])
    expected = LinearRegression().fit(X[:, 1:], X[:, 0]).predict(row[:, 1:])
    assert Imputer("regression").fit(X).transform(row)[0, 0] == pytest.approx(expected[0])


@pytest.mark.parametrize(
    ("method", "peer"),
    [
        ("standard", "StandardScaler"),
        ("min-max", "MinMaxScaler"),
        ("robust", "RobustScaler"),
        ("max-abs", "MaxAbsScaler"),
        ("normaliser", "Normalizer"),
    ],
)
def test_scalers_equal_scikit_learns(method, peer):
    np.testing.assert_allclose(
        ChannelScaler(method).fit_transform(X), getattr(preprocessing, peer)().fit_transform(X)
    )


@pytest.mark.parametrize("detector", ["z-score", "iqr", "dbscan"])
@pytest.mark.parametrize(
    "repair", ["neighbours", "remove", "mean", "median", "winsorise", "log", "root"]
)
def test_an_outlier_is_found_and_treated(detector, repair):
    spiked = X.copy()
    spiked[7, 2] = 99
    treated = OutlierRepair(detector, repair=repair).fit_transform(spiked)
    exactly = {
        "mean": spiked[:, 2].mean(),
        "median": np.median(spiked[:, 2]),
        "winsorise": np.quantile(spiked[:, 2], 0.95),
    }
    assert (
        treated[7, 2] == pytest.approx(exactly[repair]) if repair in exactly else treated[7, 2] < 35
    )
    assert (treated != spiked).mean() < 0.04


def test_dbscan_marks_scikit_learns_noise_points():
    step = OutlierRepair("dbscan", 2.0).fit(X).step_
    noise = DBSCAN(step.radius * (1 + 1e-12), min_samples=5).fit_predict(X / step.scale) < 0
    assert noise.any() and step.found_in(X).any(axis=1).tolist() == noise.tolist()


def test_the_threshold_table():
    shares = shares_by_threshold(Log.of({"x": random.normal(size=100_000)}))
    assert [shares[1], shares[2], shares[7]] == pytest.approx([0.317, 0.0455, 0], abs=0.005)


def test_sr_qr_and_ts_limit_the_residual():
    parts = stl(X[:, 0], 60)
    left = {
        m: STLDenoiser(m).fit_transform(X)[:, 0] - parts.trend - parts.seasonal
        for m in ("sr", "qr", "ts")
    }
    assert left["sr"].max() == pytest.approx(parts.residual.mean() + parts.residual.std())
    assert left["qr"].min() == pytest.approx(np.quantile(parts.residual, 0.05))
    assert np.abs(left["ts"]).max() < 1e-12


@pytest.mark.parametrize("on", ["target", "sensors"])
def test_alignment_finds_the_closest_approach(on):
    distance = np.hypot(10, np.arange(200.0) - 70)
    log = Log.of({"level": 1 / distance})
    since = times_from_event(log, distance, on)
    assert since[70] == 0
    assert np.flatnonzero(aligned_rows(log, since, 5)).tolist() == list(range(65, 76))
