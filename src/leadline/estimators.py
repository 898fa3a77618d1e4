"""Leadline's steps and networks as scikit-learn estimators, for use in a `Pipeline`.

Rows must be in time order. Where a method takes `groups`, they name the run of each row.
"""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    OneToOneFeatureMixin,
    OutlierMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from leadline.cleaning.fitting import fit_cleaning, sample_of
from leadline.cleaning.roles import recognise
from leadline.core.errors import unknown
from leadline.core.execution import workers
from leadline.core.log import Log, Run, stretches
from leadline.core.options import refuse, unused, user_errors
from leadline.core.records import Floats, Mask
from leadline.core.resolving import resolve
from leadline.core.settings import CleanSettings, TrainSettings
from leadline.core.step import Chain, Step
from leadline.learning.tuning import Budget
from leadline.preparation.denoising import Denoise
from leadline.preparation.filling import fit_fill
from leadline.preparation.history import plan_history
from leadline.preparation.holding import fit_hold
from leadline.preparation.outliers import USUAL_THRESHOLDS, fit_outliers
from leadline.preparation.scaling import fit_scale_to
from leadline.regression.blending import fit_estimator
from leadline.regression.fitting import USUAL_TOLERANCE, Plan, choose, fit_chain, request_for
from leadline.regression.preparing import describe_for_model, prepare
from leadline.selection.named import USING_HISTORY
from leadline.selection.screening import screen


def _as_log(values: Floats) -> Log:
    return Log.of(dict(zip(_column_names(values), values.T, strict=True)))


def _column_names(values: Floats) -> tuple[str, ...]:
    return tuple(f"{number:05}" for number in range(values.shape[1]))


class _OnLogs(BaseEstimator):
    _takes_gaps = True
    _order = "F"  # steps read a column at a time

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._takes_gaps
        return tags

    def _values(self, X: ArrayLike, fitting: bool = False) -> Floats:
        if not fitting:
            check_is_fitted(self)
        return validate_data(
            self,
            X,
            reset=fitting,
            dtype=float,
            order=self._order,
            ensure_all_finite="allow-nan" if self._takes_gaps else True,
            ensure_min_samples=1 + fitting,
        )

    def _log(self, X: ArrayLike, groups: ArrayLike | None = None, fitting: bool = False) -> Log:
        log = _as_log(values := self._values(X, fitting))
        if groups is None:
            return log
        check_consistent_length(values, groups)
        parts = stretches(labels := np.asarray(groups))
        runs = tuple(Run(str(number), str(labels[rows.start])) for number, rows in enumerate(parts))
        return replace(
            log, runs=runs, run=np.repeat(np.arange(len(parts)), [p.stop - p.start for p in parts])
        )

    def _target(self, X: ArrayLike, y: ArrayLike) -> Floats:
        return np.asarray(
            validate_data(self, X, y, y_numeric=True, ensure_all_finite="allow-nan")[1], float
        )


class _Preparation(OneToOneFeatureMixin, TransformerMixin, _OnLogs):
    step_: Any

    def _fit_step(self, values: Floats) -> Step:
        raise NotImplementedError

    def _apply(self, values: Floats) -> Floats:
        return self.step_.run(_as_log(values)).matrix()

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        self.step_ = self._fit_step(self._values(X, fitting=True))
        return self

    def fit_transform(self, X: ArrayLike, y: None = None) -> Floats:
        self.step_ = self._fit_step(values := self._values(X, fitting=True))
        return self._apply(values)

    def transform(self, X: ArrayLike) -> Floats:
        return self._apply(self._values(X))


class Imputer(_Preparation):
    """Fill in missing values.

    Parameters
    ----------
    method
        One of hold, mean, regression, neighbours and multiple.
    random_state
        The random seed.

    Examples
    --------
    >>> Imputer("hold").fit_transform([[1.0], [np.nan], [3.0]]).ravel()
    array([1., 1., 3.])
    """

    def __init__(self, method: str = "multiple", random_state: int = 0) -> None:
        self.method, self.random_state = method, random_state

    def _fit_step(self, values: Floats) -> Step:
        log, method = _as_log(values), resolve(TrainSettings, {"fill": self.method}).fill
        return (
            fit_hold(log)
            if method in ("hold", "listwise")
            else fit_fill(log, method, self.random_state)
        )


class OutlierRepair(_Preparation):
    """Detect outliers and replace them.

    Parameters
    ----------
    detector
        One of z-score, iqr and dbscan.
    threshold
        The default is 7 for z-score, 1.5 for iqr and 3 for dbscan.
    repair
        One of neighbours, mean, median, winsorise, log and root.
    """

    _takes_gaps = False

    def __init__(
        self, detector: str = "z-score", threshold: float | None = None, repair: str = "neighbours"
    ) -> None:
        self.detector, self.threshold, self.repair = detector, threshold, repair

    def _fit_step(self, values: Floats) -> Step:
        options = {"outliers": self.detector, "threshold": self.threshold, "repair": self.repair}
        if (asked := resolve(TrainSettings, options)).outliers == "none":
            raise unknown("detector", self.detector, USUAL_THRESHOLDS)
        return fit_outliers(_as_log(values), asked.outliers, asked.threshold, asked.repair, 0)

    def _apply(self, values: Floats) -> Floats:
        return self.step_.repaired(values)


class ChannelScaler(_Preparation):
    """Scale the columns.

    Parameters
    ----------
    method
        One of standard, min-max, robust, max-abs and normaliser.
    """

    _takes_gaps, _order = False, "C"

    def __init__(self, method: str = "standard") -> None:
        self.method = method

    def _fit_step(self, values: Floats) -> Step:
        method = resolve(TrainSettings, {"scale": self.method}).scale
        return fit_scale_to(values, _column_names(values), method)

    def _apply(self, values: Floats) -> Floats:
        return self.step_.scaled(values)


class STLDenoiser(_Preparation):
    """Denoise each column by STL decomposition. A row's result depends on later rows too.

    Parameters
    ----------
    method
        sr clips the residual at one standard deviation, qr clips it at its 5th and 95th
        percentiles, and ts drops it.
    period
        The seasonal period, in rows.
    """

    _takes_gaps = False

    def __init__(self, method: str = "ts", period: int = 60) -> None:
        self.method, self.period = method, period

    def _fit_step(self, values: Floats) -> Step:
        return Denoise(resolve(TrainSettings, {"denoise": self.method}).denoise, self.period)


def _renamed(log: Log, names: list[str]) -> Log:
    return log.with_channels(dict(zip(names, log.channels.values(), strict=True)))


class FaultDetector(OutlierMixin, _OnLogs):
    """Detect sensor faults as `clean` does. `predict` gives -1 for a faulty row, and else 1.

    Parameters
    ----------
    method
        auto treats the rows as a time series. pca, nl-pca, local-pca and autoencoder score each
        row separately.
    components
        The number of latent variables for PCA or the autoencoder.
    rule
        The decision rule for PCA or the autoencoder: q, q-and-t2 or quantile.
    robust
        Fit PCA or the autoencoder again without the rows that have the largest residuals.
    confidence
        The confidence level. A higher level flags fewer rows.
    """

    def __init__(
        self,
        method: str = "auto",
        components: int | None = None,
        rule: str | None = None,
        robust: bool = False,
        confidence: float = 0.99,
    ) -> None:
        self.method, self.components, self.rule, self.robust = method, components, rule, robust
        self.confidence = confidence

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        log = self._log(X, fitting=True)
        names = getattr(self, "feature_names_in_", list(log.channels))
        log = _renamed(sample_of(log), list(names))
        settings = resolve(CleanSettings, self.get_params())
        with user_errors(), workers():
            refuse(settings, unused(settings))
            self.step_ = fit_cleaning(log, recognise(log, {}), settings, detect_only=True).chain
        self.offset_, self.names_ = -1.0, list(log.channels)
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        log = self._log(X)
        return -self.step_.run(_renamed(log, self.names_)).results["score"]

    def decision_function(self, X: ArrayLike) -> Floats:
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        return np.where(self.decision_function(X) < 0, -1, 1)


class SensorSelector(SelectorMixin, _OnLogs):
    """Select columns as `select` does. `verdicts_` says why each was kept or dropped.

    Parameters
    ----------
    method
        Any method of `select`, such as auto, rfe or lasso.
    max_sensors
        Keep at most this many columns.
    coefficient
        One of pearson, spearman and kendall, for the methods that select by correlation.
    random_state
        The random seed.
    """

    def __init__(
        self,
        method: str = "auto",
        max_sensors: int | None = None,
        coefficient: str = "pearson",
        random_state: int = 0,
    ) -> None:
        self.method, self.max_sensors = method, max_sensors
        self.coefficient, self.random_state = coefficient, random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        target, log = self._target(X, y), self._log(X, groups, fitting=True)
        options = {
            "selector": self.method,
            "max_sensors": self.max_sensors,
            "coefficient": self.coefficient,
        }
        settings = resolve(
            TrainSettings,
            options
            | {"seed": self.random_state, "fit_rows": len(log) + 10, "tolerance": USUAL_TOLERANCE},
        )
        verdicts = screen(log)
        with workers():
            if varying := [name for name in log.channels if name not in verdicts]:
                prepared = prepare(log.select(varying), target, settings)
                history = plan_history(log, None) if settings.selector in USING_HISTORY else None
                verdicts |= choose(prepared, Plan(settings, Budget(0), history), {}).verdicts
        self.verdicts_ = [verdicts[name] for name in log.channels]
        return self

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.array([verdict.fate == "kept" for verdict in self.verdicts_])


class SoftSensorRegressor(RegressorMixin, _OnLogs):
    """The default model of `train`. `weights_` has the weight of each model in the ensemble.

    Parameters
    ----------
    history
        Add features of each column's past values. A prediction then depends on earlier rows, so
        give `predict` whole runs in time order, with their `groups`.
    selector
        The method of sensor selection, as in `SensorSelector`.
    random_state
        The random seed.
    """

    def __init__(self, history: bool = True, selector: str = "auto", random_state: int = 0) -> None:
        self.history, self.selector, self.random_state = history, selector, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        target, log = self._target(X, y), self._log(X, groups, fitting=True)
        options = {"history": self.history, "selector": self.selector, "seed": self.random_state}
        with workers():
            fit = fit_chain(log, target, Plan.of(log, resolve(TrainSettings, options), Budget(0)))
        self.step_, self.weights_ = fit.chain, fit.estimator.weights
        return self

    def predict(self, X: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        log = self._log(X, groups)
        return self.step_.run(log).results["prediction"]


class NetworkRegressor(RegressorMixin, _OnLogs):
    """A neural network for regression.

    To forecast, include the target's past values among the columns, and give a later value as `y`.

    Parameters
    ----------
    model
        One of dense, rnn, gru and lstm.
    units
        The number of units in each hidden layer.
    window
        The number of rows that a recurrent network reads.
    epochs, batch_size, learning_rate, dropout
        The usual training settings.
    patience
        Stop after this many epochs without a lower validation error. Use 0 to never stop early.
    sigmoid
        Use a sigmoid output, which keeps predictions within the training range.
    random_state
        The random seed.
    """

    def __init__(
        self,
        model: str = "dense",
        units: int = 32,
        window: int = 12,
        epochs: int = 60,
        batch_size: int = 64,
        learning_rate: float = 0.003,
        dropout: float = 0.1,
        patience: int = 6,
        sigmoid: bool = False,
        random_state: int = 0,
    ) -> None:
        self.model, self.units, self.window, self.epochs = model, units, window, epochs
        self.batch_size, self.learning_rate, self.dropout = batch_size, learning_rate, dropout
        self.patience, self.sigmoid, self.random_state = patience, sigmoid, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        target, log = self._target(X, y), self._log(X, groups, fitting=True)
        options = self.get_params() | {"history": False, "fit_rows": len(log) + 10}
        settings = resolve(
            TrainSettings, options | {"seed": self.random_state, "random_state": None}
        )
        prepared = prepare(log, target, settings)
        described = describe_for_model(prepared, None, settings, None)
        estimator = fit_estimator(described.examples, request_for(described, settings, Budget(0)))
        self.step_ = Chain((*prepared.steps, *described.steps, *estimator.steps))
        return self

    def predict(self, X: ArrayLike, groups: ArrayLike | None = None) -> Floats:
        log = self._log(X, groups)
        return self.step_.run(log).results["prediction"]
