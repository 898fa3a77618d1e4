"""The acoustic paper's forest on its top features, and the four rivals it is compared with."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier  # here and not on use, as `forests.import_lightgbm` explains
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

from leadline.audio.classifiers import FittedClassifier, Segmented, classify_step
from leadline.audio.voting import Voter
from leadline.core.records import Floats, Integers
from leadline.learning.forests import from_scikit_learn
from leadline.learning.models import Range
from leadline.learning.splits import evenly
from leadline.learning.standard import Standard
from leadline.learning.tuning import Budget, search

_FIT_SEGMENTS, _TUNING_SEGMENTS, _FOLDS = 5000, 800, 5
_COUNTS = (5, 11, 20, 45)

warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn.neural_network")


class _Neighbours(KNeighborsClassifier):
    """Makes do with fewer neighbours where there are fewer segments."""

    n_neighbors: int

    def fit(self, x: Floats, labels: Integers) -> Any:
        self.n_neighbors = min(self.n_neighbors, len(x))
        return super().fit(x, labels)


def _boosting(seed: int, min_samples_leaf: int, **settings: Any) -> Any:
    return LGBMClassifier(
        min_child_samples=min_samples_leaf,
        max_bin=63,
        n_jobs=1,
        verbose=-1,
        random_state=seed,
        **settings,
    )


# The ranges of the paper's Table 1, with its own best values tried first.
_SVM = {"C": Range(6.92, 0.1, 10.0), "gamma": Range(0.024, 1e-4, 0.1)}
_LEAF = {"min_samples_leaf": Range(1, 1, 10)}
CLASSIFIERS: dict[str, tuple[Callable[..., Any], dict[str, Range]]] = {
    "random forest": (
        lambda seed, **settings: RandomForestClassifier(random_state=seed, **settings),
        {
            "n_estimators": Range(161, 50, 200),
            "max_depth": Range(18, 1, 20),
            "min_samples_split": Range(4, 2, 20),
        }
        | _LEAF,
    ),
    **{
        f"SVM, {k}": (lambda seed, k=k, **settings: SVC(kernel=k, max_iter=10**6, **settings), _SVM)
        for k in ("rbf", "linear", "poly")
    },
    "gradient boosting": (
        _boosting,
        {
            "n_estimators": Range(165, 50, 200),
            "learning_rate": Range(0.145, 0.01, 0.2),
            "max_depth": Range(10, 3, 10),
        }
        | _LEAF,
    ),
    "two-layer network": (
        lambda seed, first, second: MLPClassifier(
            hidden_layer_sizes=(first, second),
            max_iter=100,
            learning_rate_init=0.003,
            random_state=seed,
        ),
        {"first": Range(98, 10, 100), "second": Range(17, 10, 100)},
    ),
    "k-neighbours": (
        lambda seed, n_neighbors: _Neighbours(n_neighbors),
        {"n_neighbors": Range(21, 1, 30)},
    ),
}


def _error(make: Callable[[], Any], x: Floats, data: Segmented, seed: int) -> float:
    rows = evenly(np.arange(len(x)), _TUNING_SEGMENTS)
    x, label, fold = x[rows], data.label[rows], data.take(rows).folds(_FOLDS, seed)
    wrong = 0
    for each in np.unique(fold):
        held = fold == each
        if len(np.unique(label[~held])) > 1:
            answers = make().fit(x[~held], label[~held]).predict(x[held])
            wrong += np.sum(answers != label[held])
    return float(wrong)


def tuned(
    name: str, x: Floats, data: Segmented, budget: Budget, seed: int
) -> tuple[Any, dict[str, Any]]:
    make, ranges = CLASSIFIERS[name]
    settings = search(
        ranges, lambda tried: _error(lambda: make(seed, **tried), x, data, seed), budget, seed
    )
    return make(seed, **settings).fit(x, data.label), settings


def _as_member(forest: Any, class_count: int) -> Voter:
    trees = from_scikit_learn(forest)
    shares = np.zeros((len(trees.value), class_count))
    shares[:, forest.classes_] = trees.value
    return Voter(replace(trees, value=shares, offset=np.zeros(class_count)))


def _ranking(data: Segmented, seed: int) -> tuple[Integers, Floats]:
    few = data.take(evenly(np.arange(len(data.label)), 2000))
    forest = RandomForestClassifier(60, random_state=seed).fit(few.features, few.label)
    importances = forest.feature_importances_
    return np.argsort(-importances, stable=True), importances


def fit_paper(data: Segmented, seed: int, count: int | None, budget: Budget) -> FittedClassifier:
    """The forest on the top `count` features, or on as many as cross-validation asks for."""
    data = data.to_fit(_FIT_SEGMENTS)
    ranking, importances = _ranking(data, seed)

    def error_with(top: int) -> float:
        make = partial(RandomForestClassifier, 50, random_state=seed)
        return _error(make, data.features[:, ranking[:top]], data, seed)

    top = ranking[: count or min(_COUNTS, key=error_with)]
    standard = Standard.fit(data.features[:, top])
    x, names = standard(data.features[:, top]), [data.names[i] for i in top]
    forest, settings = tuned("random forest", x, data, budget, seed)
    step = classify_step(names, standard, [_as_member(forest, data.class_count)], x, data)
    by_name = dict(zip(data.names, importances.tolist(), strict=True))
    return FittedClassifier(step, by_name, {"features": names, "tuned": settings})


def comparison_predictions(
    name: str, seen: Segmented, unseen: Segmented, budget: Budget, seed: int
) -> Integers:
    """One classifier's answers on held-out segments, from all the features."""
    seen = seen.to_fit(_FIT_SEGMENTS // 2)
    standard = Standard.fit(seen.features)
    classifier, _ = tuned(name, standard(seen.features), seen, budget, seed)
    return classifier.predict(standard(unseen.features))
