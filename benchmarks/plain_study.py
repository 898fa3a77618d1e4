"""One cell of the study as a plain loop over statsmodels and scikit-learn would work it out."""

from functools import cache

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
from sklearn import linear_model, preprocessing
from sklearn.feature_selection import RFE
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor
from statsmodels.tsa.seasonal import STL
from xgboost import XGBRegressor

from leadline.core.settings import TrainSettings
from leadline.jobs.problem import pose
from leadline.learning.splits import evenly

SCALERS = {
    "standard": preprocessing.StandardScaler,
    "min-max": preprocessing.MinMaxScaler,
    "robust": preprocessing.RobustScaler,
    "max-abs": preprocessing.MaxAbsScaler,
    "normaliser": preprocessing.Normalizer,
}
_LIGHT = {"verbose": -1, "max_bin": 63, "random_state": 0}
MODELS = {
    "linear": linear_model.LinearRegression,
    "ridge": linear_model.Ridge,
    "lasso": lambda: linear_model.LassoLars(0.003),
    "decision-tree": lambda: DecisionTreeRegressor(
        max_depth=12, min_samples_leaf=5, random_state=0
    ),
    "random-forest": lambda: LGBMRegressor(
        boosting_type="rf",
        num_leaves=64,
        subsample=0.632,
        subsample_freq=1,
        min_child_samples=5,
        feature_fraction_bynode=0.5,
        **_LIGHT,
    ),
    "gradient-boosting": lambda: LGBMRegressor(num_leaves=8, max_depth=3, **_LIGHT),
    "xgboost": lambda: XGBRegressor(learning_rate=0.1, max_depth=5, subsample=0.8, max_bin=64),
    "k-neighbours": KNeighborsRegressor,
    "svr": SVR,
}


@cache
def _posed(folder):
    settings = TrainSettings(target=("range",), truth=(str(folder / "truth"),))
    problem = pose(folder, settings)
    log, target = problem.inputs, problem.targets["range"]
    frame = pd.DataFrame(log.channels).sort_index(axis=1)
    return frame, target, log.run, problem.folds(target, settings)[0]


def _prepared(frame, runs, train, cell):
    filled = frame.groupby(runs).ffill().fillna(frame[train].median()).to_numpy()
    values = SCALERS[cell["scale"]]().fit(filled[train]).transform(filled)
    for run in np.unique(runs) if cell["denoise"] != "none" else ():
        for column in range(values.shape[1]):
            parts = STL(values[runs == run, column], 60).fit()
            mean, sigma = parts.resid.mean(), parts.resid.std()
            limits = {
                "sr": (mean - sigma, mean + sigma),
                "qr": np.quantile(parts.resid, [0.05, 0.95]),
                "ts": (0, 0),
            }
            values[runs == run, column] = (
                parts.trend + parts.seasonal + np.clip(parts.resid, *limits[cell["denoise"]])
            )
    return values


def _hierarchical(values, target, runs, rows):
    means = []
    for column in values.T:
        trends = [STL(column[runs == run], 60).fit().trend for run in np.unique(runs[rows])]
        alike = np.corrcoef(
            [np.interp(np.linspace(0, len(t) - 1, 200), np.arange(len(t)), t) for t in trends]
        )
        means.append((alike.sum() - len(alike)) / len(alike) / (len(alike) - 1))
    ranked = np.sort(means)[::-1]
    drops = -np.diff(ranked)
    stable = np.flatnonzero(means >= ranked[np.argmax(drops) if drops.max() >= 0.15 else -1])
    count, votes = -(-len(stable) // 2), np.zeros(len(stable))
    for own in (rows[runs[rows] == run] for run in np.unique(runs[rows])):
        votes[
            np.argsort(-np.abs(np.corrcoef(target[own], values[own][:, stable].T)[0, 1:]))[:count]
        ] += 1
    return np.sort(stable[np.argsort(-votes, stable=True)[:count]])


def plain_cell(folder, cell):
    frame, target, runs, folds = _posed(folder)
    errors = []
    for fold in folds:
        rows = evenly(np.flatnonzero(fold.train & ~np.isnan(target)), 1500)
        values = _prepared(frame, runs, fold.train, cell)
        if cell["selector"] == "rfe":
            standard = preprocessing.scale(values[rows])
            kept = (
                RFE(linear_model.LinearRegression()).fit(standard, target[rows]).get_support(True)
            )
            values = _prepared(frame.iloc[:, kept], runs, fold.train, cell)
        elif cell["selector"] == "hierarchical":
            values = _prepared(
                frame.iloc[:, _hierarchical(values, target, runs, rows)], runs, fold.train, cell
            )
        centre, scale = target[rows].mean(), target[rows].std()
        model = MODELS[cell["model"]]().fit(values[rows], (target[rows] - centre) / scale)
        errors.append(centre + scale * model.predict(values[fold.test]) - target[fold.test])
    return np.sqrt(np.mean(np.concatenate(errors) ** 2))
