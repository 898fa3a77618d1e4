"""Selectors by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from leadline.core.records import Floats
from leadline.learning.forests import grow_lightgbm
from leadline.learning.models import grow_forest
from leadline.learning.ridge import ridge
from leadline.learning.subsets import forward_path
from leadline.selection.correlation import correlation_matrix
from leadline.selection.default import select_default
from leadline.selection.evidence import SHORTLIST, Evidence
from leadline.selection.hierarchical import select_hierarchical
from leadline.selection.verdicts import Selection, Verdict, duplicate_of

_SIGNIFICANCE = 0.05
_DUPLICATE = 0.95  # correlation between two sensors at which one of them is enough
_FEW = 3  # sensors; duplicates are dropped only down to this many
_INFORMATION_ROWS = 3000  # mutual information needs a slow search for neighbours
_GREEDY_GAIN = 0.015  # share of the mean squared error


def _all(evidence: Evidence) -> Selection:
    if evidence.most and evidence.most < len(evidence.sensors):
        strength = _correlated(evidence)[0]
        return evidence.selection_from(strength, strength, f"{evidence.coefficient} correlation")
    return Selection(
        {name: Verdict("kept", "sensor selection is turned off") for name in evidence.sensors}
    )


def _above_mean(evidence: Evidence, values: Floats, measure: str) -> Selection:
    scores = evidence.by_sensor(values)
    return evidence.selection_from(scores, _at_least_mean(scores), measure)


def _at_least_mean(scores: dict[str, float]) -> list[str]:
    mean = np.mean([*scores.values()])
    return [name for name, score in scores.items() if score >= mean]


def _correlated(evidence: Evidence) -> tuple[dict[str, float], list[str], Floats]:
    """Each sensor's strength; the significant with half the best's or more; and the matrix."""
    found = correlation_matrix(
        np.column_stack([evidence.standard, evidence.present.target]), evidence.coefficient
    )
    strength = evidence.by_sensor(np.abs(found.values[-1, :-1]))
    significant = evidence.by_sensor(found.p_values[-1, :-1] < _SIGNIFICANCE)
    strong = [name for name in strength if strength[name] >= max(strength.values()) / 2]
    # Two steady trends are worth so few rows that even 0.99 may not be significant.
    return strength, [name for name in strong if significant[name]] or strong, found.values


def _correlation(evidence: Evidence) -> Selection:
    strength, chosen, _ = _correlated(evidence)
    return evidence.selection_from(strength, chosen, f"{evidence.coefficient} correlation")


def _shares(booster: Any) -> Floats:
    gains = booster.feature_importance("gain")
    return gains / max(gains.sum(), 1e-300)


def _forest_importance(evidence: Evidence) -> Floats:
    settings: dict[str, Any] = {
        "feature_fraction_bynode": 1 / 3,
        "min_data_in_leaf": 5,
        "num_leaves": 32,
    }
    return _shares(
        grow_forest(evidence.standard, evidence.present.target, evidence.seed, **settings)
    )


def _correlation_forest(evidence: Evidence) -> Selection:
    """The AGV paper's selector: sensors on which correlation and forest agree, less duplicates."""
    _, correlated, matrix = _correlated(evidence)
    importance = evidence.by_sensor(_forest_importance(evidence))
    ranked = sorted(correlated, key=lambda name: -importance[name])
    important = _at_least_mean(importance)
    agreed = [name for name in ranked if name in important] or ranked[:1]
    twins: dict[str, Verdict] = {}
    for name in agreed[:0:-1]:
        if len(agreed) - len(twins) <= (evidence.most or _FEW):
            break
        likeness = evidence.by_sensor(np.abs(matrix[:-1, :-1][evidence.owners == name]).max(axis=0))
        better = agreed[: agreed.index(name)]
        if twin := next((other for other in better if likeness[other] > _DUPLICATE), None):
            twins[name] = duplicate_of(twin, importance[name])
    return evidence.selection_from(
        importance, [n for n in agreed if n not in twins], "forest importance", twins
    )


def _forest(evidence: Evidence) -> Selection:
    return _above_mean(evidence, _forest_importance(evidence), "forest importance")


def _boosting(evidence: Evidence) -> Selection:
    settings = {"num_leaves": 8, "min_data_in_leaf": 5, "seed": evidence.seed}
    booster = grow_lightgbm(evidence.standard, evidence.present.target, 100, **settings)
    return _above_mean(evidence, _shares(booster), "boosting importance")


def _mutual_information(evidence: Evidence) -> Selection:
    from sklearn.feature_selection import mutual_info_regression

    few = evidence.present.thinned(_INFORMATION_ROWS)
    information = mutual_info_regression(few.features, few.target, random_state=evidence.seed)
    return _above_mean(evidence, information, "mutual information")


def _ridge(evidence: Evidence) -> Selection:
    weights = ridge(evidence.standard.astype(float), evidence.present).weights
    return _above_mean(evidence, np.abs(weights), "standardised coefficient")


def _sparse(evidence: Evidence, l1_ratio: float) -> Selection:
    from sklearn.linear_model import ElasticNetCV

    folds = [(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in evidence.present.held_out()]
    target = evidence.present.target / (evidence.present.target.std() or 1)
    fit = ElasticNetCV(l1_ratio=l1_ratio, cv=folds, tol=1e-3, max_iter=20_000)
    scores = evidence.by_sensor(np.abs(fit.fit(evidence.standard.astype(float), target).coef_))
    return evidence.selection_from(
        scores, [name for name in scores if scores[name] > 0], "standardised coefficient"
    )


def _rfe(evidence: Evidence) -> Selection:
    """Drop the sensor with the least weight in a linear fit, one at a time, down to half."""
    values = evidence.standard.astype(float)
    gram, moments = values.T @ values, values.T @ evidence.present.target
    left, rounds = list(evidence.sensors), dict[str, float]()
    while left:
        used, weights = np.isin(evidence.owners, left), np.zeros(len(moments))
        weights[used] = np.linalg.lstsq(gram[np.ix_(used, used)], moments[used], rcond=1e-12)[0]
        sizes = evidence.by_sensor(np.abs(weights))
        left.remove(weakest := min(left, key=lambda name: (name in evidence.keep, sizes[name])))
        rounds[weakest] = len(rounds) + 1.0
    return evidence.selection_from(
        rounds, list(rounds)[-(evidence.most or max(len(rounds) // 2, 1)) :], "elimination round"
    )


def _greedy_forward(evidence: Evidence) -> Selection:
    scorer, chosen = evidence.scorer(evidence.most_promising(SHORTLIST)), frozenset(evidence.keep)
    loss, gains = scorer.loss, dict.fromkeys(evidence.sensors, 0.0)
    room = (evidence.most or np.inf) - len(chosen)
    for larger in forward_path(loss, scorer.sensors, chosen, patience=1, most=room)[1:]:
        if (gain := loss(chosen) - loss(larger)) <= _GREEDY_GAIN * loss(chosen):
            break
        gains |= dict.fromkeys(larger - chosen, gain)
        chosen = larger
    gains |= {n: loss(chosen) - loss(chosen | {n}) for n in scorer.sensors if n not in chosen}
    return evidence.selection_from(gains, chosen, "gain in cross-validated R²")


USING_HISTORY = ("auto", "greedy-forward")  # the others look at present values only
SELECTORS: dict[str, Callable[[Evidence], Selection]] = {
    "auto": select_default,
    "none": _all,
    "hierarchical": select_hierarchical,
    "correlation-forest": _correlation_forest,
    "correlation": _correlation,
    "mutual-information": _mutual_information,
    "rfe": _rfe,
    "greedy-forward": _greedy_forward,
    "lasso": partial(_sparse, l1_ratio=1.0),
    "ridge": _ridge,
    "elastic-net": partial(_sparse, l1_ratio=0.5),
    "forest": _forest,
    "boosting": _boosting,
}
