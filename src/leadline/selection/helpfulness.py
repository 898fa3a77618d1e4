"""The test that a sensor must pass to stay: it has to show that it helps on held-out runs."""

import numpy as np

from leadline.core.records import Integers
from leadline.learning.metrics import correlation_length, standard_error
from leadline.learning.subsets import forward_path
from leadline.selection.scorer import Sensors, SubsetScorer
from leadline.selection.stability import TargetRelation, TargetRelations
from leadline.selection.verdicts import Verdict

_LEAST_GAIN = 0.01  # share of the mean squared error, in the usual run
_CONFIDENT, _CERTAIN = 0.8, 0.999  # that the gain is not the luck of a few runs
_CHANCE_GAIN = 2  # over n: the share of the error that n independent values may gain by chance
_BEST_OF_MANY = 4  # times log(sensors) / rows: more than the luckiest of them gains by chance
_LEAST_GAIN_KEPT = (
    0.5  # share of its gain that it must also bring where it does not follow the target
)
_RARE_STATE_ERROR = 4  # times the mean squared error elsewhere, which is twice the RMSE
_RARE_STATE_ROWS = 10  # fewer could have such errors by chance
NO_HELP = Verdict("irrelevant", "it does not reliably lower the cross-validation error")


def unhelpful(
    scorer: SubsetScorer, keep: Sensors, independent: Integers, candidates: int
) -> dict[str, Verdict]:
    """Verdicts on the sensors that fail. `independent` labels each scored row with its run.

    Each sensor is tried alone, beside the best one, the best two and so on, and beside all. So a
    stand-in passes, and so does one of two that help only together. A sensor that follows the
    target in some stretches and not in others must add to the best set. The more `candidates`
    the scorer's sensors were picked from, the more each must gain.
    """
    relations = TargetRelations(scorer)
    why = "it correlates with the target, but its offset drifts"
    verdicts = {name: Verdict("unstable", why) for name in relations.drifting() if name not in keep}
    sensors = [name for name in scorer.sensors if name not in verdicts]
    path = forward_path(scorer.loss, sensors, keep)
    subsets = [*path[: int(np.argmin([*map(scorer.loss, path)])) + 1], frozenset(sensors)]
    least = max(_LEAST_GAIN, _BEST_OF_MANY * np.log(candidates) / len(independent))
    unstable = {name for name in sensors if relations.of[name].is_unstable} - keep
    for name in (name for name in sensors if name not in keep):
        relation = relations.of[name]
        tried = [subsets[-2] - unstable, subsets[-2]] if relation.is_unstable else subsets
        if any(_helps(scorer, name, others, relation, independent, least) for others in tried):
            continue
        verdicts[name] = NO_HELP
        if relation.is_unstable:
            share = f"{relation.contrary_share:.0%}"
            why = f"its correlation with the target breaks down in {share} of the data"
            verdicts[name] = Verdict("unstable", why)
    return verdicts


def marks_a_rare_state(scorer: SubsetScorer, name: str) -> bool:
    """Whether the sensor changes in one fold only, and the model does much worse where it has.

    Cross-validation cannot show that it helps: without that fold, it is constant.
    """
    values, fold = scorer.values(name), scorer.scored.fold
    has_changed = (values != np.median(values, axis=0)).any(axis=1)
    if has_changed.sum() < _RARE_STATE_ROWS or len(np.unique(fold[has_changed])) != 1:
        return False
    squares = scorer.errors(frozenset(scorer.sensors) - {name}) ** 2
    return bool(squares[has_changed].mean() > _RARE_STATE_ERROR * squares[~has_changed].mean())


def _helps(
    scorer: SubsetScorer,
    name: str,
    others: Sensors,
    relation: TargetRelation,
    independent: Integers,
    least: float,
) -> bool:
    from scipy.special import stdtr

    without, with_it = others - {name}, others | {name}
    before, after = (
        np.bincount(independent, scorer.errors(own) ** 2) for own in (without, with_it)
    )
    # On this bounded scale, one run with a huge change cannot drown the evidence of the rest.
    changes = (before - after) / (before + after + 1e-12)
    weights = np.sqrt(np.bincount(independent))
    usual = float(np.average(changes, weights=weights))
    confidence = stdtr(len(changes) - 1, usual / (standard_error(changes, weights) + 1e-12))
    gain = 2 * usual / (1 + abs(usual))
    memory = min(correlation_length(own - own.mean()) for own in scorer.values(name).T)
    by_chance = _CHANCE_GAIN * min(memory, 1 / len(changes))
    if gain < max(least, by_chance) or confidence < _CONFIDENT:
        return False
    if not relation.is_unstable or confidence > _CERTAIN:
        return True
    there, overall = (
        1 - scorer.loss(with_it, rows) / scorer.loss(without, rows)
        for rows in (relation.contrary, slice(None))
    )
    return there >= _LEAST_GAIN_KEPT * max(overall, gain)
