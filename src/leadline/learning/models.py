"""The models that can be asked for by name, each with the settings that tuning may vary."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leadline.core.records import Floats
from leadline.learning import forests
from leadline.learning.boosting import fit_random_boosting
from leadline.learning.predictors import KernelSum, Linear, Neighbours, Predictor
from leadline.learning.splits import evenly

_MOST_SVR_ROWS = 4000  # its fit is quadratic in them


@dataclass(frozen=True)
class Range:
    """A setting's usual value and bounds. Whole numbers stay whole; wide ranges go by ratio."""

    usual: float
    low: float
    high: float


@dataclass(frozen=True)
class ModelKind:
    """`fit` takes features, a target, a seed and a value for each of `ranges`."""

    fit: Callable[..., Predictor]
    ranges: dict[str, Range] = field(default_factory=dict)

    def usual(self) -> dict[str, Any]:
        return {name: setting.usual for name, setting in self.ranges.items()}


def _plane(estimator: Any, features: Floats, target: Floats) -> Linear:
    estimator.fit(features.astype(float), target)
    return Linear(estimator.coef_[:, None], np.array([estimator.intercept_]))


def _linear(features: Floats, target: Floats, seed: int) -> Linear:
    from sklearn.linear_model import LinearRegression

    return _plane(LinearRegression(), features, target)


def _ridge(features: Floats, target: Floats, seed: int, alpha: float) -> Linear:
    from sklearn.linear_model import Ridge

    return _plane(Ridge(alpha), features, target)


def _lasso(features: Floats, target: Floats, seed: int, alpha: float) -> Linear:
    from sklearn.linear_model import LassoLars

    return _plane(LassoLars(alpha), features, target)


def _decision_tree(features: Floats, target: Floats, seed: int, **settings: int) -> Predictor:
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(random_state=seed, **settings).fit(features, target)
    return forests.from_scikit_learn([tree])


def grow_forest(
    features: Floats, target: Floats, seed: int, trees: int = 100, **settings: Any
) -> Any:
    """A random forest by LightGBM, whose binned splits are many times faster to find."""
    bagging = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.632, "num_leaves": 64}
    return forests.grow_lightgbm(features, target, trees, seed=seed, **bagging | settings)


def _random_forest(features: Floats, target: Floats, seed: int, **settings: float) -> Predictor:
    return forests.from_lightgbm(grow_forest(features, target, seed, 100, **settings))


def _boosted(
    features: Floats, target: Floats, seed: int, rounds: int, **settings: Any
) -> Predictor:
    return forests.from_lightgbm(
        forests.grow_lightgbm(features, target, rounds, seed=seed, **settings)
    )


def _gradient_boosting(features: Floats, target: Floats, seed: int, **settings: Any) -> Predictor:
    """Friedman's form: small trees of one depth, on all rows and features."""
    return _boosted(features, target, seed, num_leaves=2 ** settings["max_depth"], **settings)


def _xgboost(
    features: Floats, target: Floats, seed: int, rounds: int, **settings: Any
) -> Predictor:
    import xgboost

    mean = float(np.float32(target.mean()))
    fixed = {"nthread": 1, "seed": seed, "base_score": mean, "max_bin": 64, "verbosity": 0}
    rows = xgboost.DMatrix(features, target, nthread=1)
    return forests.from_xgboost(xgboost.train(fixed | settings, rows, rounds), mean)


def _neighbours(features: Floats, target: Floats, seed: int, count: int) -> Neighbours:
    return Neighbours(np.array(features), target[:, None], count)


def _svr(features: Floats, target: Floats, seed: int, C: float, width: float) -> KernelSum:
    from sklearn.svm import SVR

    rows = evenly(np.arange(len(target)), _MOST_SVR_ROWS)
    points = features[rows].astype(float)
    gamma = 1 / (width * points.shape[1] * (points.var() or 1))
    fit = SVR(C=C, gamma=gamma).fit(points, target[rows])
    stretch = np.full(points.shape[1], np.sqrt(gamma))
    offset = Linear(np.zeros((len(stretch), 1)), fit.intercept_)
    return KernelSum(stretch, fit.support_vectors_ * stretch, fit.dual_coef_.T, offset, True)


_ROUNDS, _RATE = Range(100, 30, 300), Range(0.1, 0.02, 0.3)
MODELS: dict[str, ModelKind] = {
    "linear": ModelKind(_linear),
    "ridge": ModelKind(_ridge, {"alpha": Range(1.0, 1e-3, 1e4)}),
    "lasso": ModelKind(_lasso, {"alpha": Range(0.003, 1e-5, 0.3)}),
    "decision-tree": ModelKind(
        _decision_tree, {"max_depth": Range(12, 3, 16), "min_samples_leaf": Range(5, 1, 100)}
    ),
    "random-forest": ModelKind(
        _random_forest,
        {"min_data_in_leaf": Range(5, 2, 50), "feature_fraction_bynode": Range(0.5, 0.1, 1.0)},
    ),
    "gradient-boosting": ModelKind(
        _gradient_boosting, {"rounds": _ROUNDS, "learning_rate": _RATE, "max_depth": Range(3, 2, 6)}
    ),
    "xgboost": ModelKind(
        _xgboost,
        {
            "rounds": _ROUNDS,
            "eta": _RATE,
            "max_depth": Range(5, 2, 8),
            "subsample": Range(0.8, 0.4, 1.0),
        },
    ),
    "lightgbm": ModelKind(
        _boosted,
        {
            "rounds": _ROUNDS,
            "learning_rate": _RATE,
            "num_leaves": Range(31, 4, 64),
            "min_data_in_leaf": Range(20, 3, 100),
            "feature_fraction": Range(0.6, 0.2, 1.0),
        },
    ),
    "k-neighbours": ModelKind(_neighbours, {"count": Range(5, 1, 100)}),
    "svr": ModelKind(_svr, {"C": Range(1.0, 0.1, 30.0), "width": Range(1.0, 0.3, 30.0)}),
}

STACKED_TREES = ModelKind(
    fit_random_boosting,
    {
        "rounds": Range(100, 50, 400),
        "total_rate": Range(6.0, 3.0, 30.0),
        "depth": Range(5, 2, 7),
        "leaf_share": Range(0.004, 0.001, 0.03),
        "feature_share": Range(0.4, 0.1, 1.0),
    },
)
