"""The default selector: the smallest set of sensors whose held-out error is level with the best."""

import heapq
from collections.abc import Collection

import numpy as np

from leadline.learning.forests import grow_lightgbm
from leadline.learning.metrics import standard_error
from leadline.records import Floats, Mask
from leadline.selection.trial import Trial
from leadline.selection.verdicts import Selection, Verdict

_SHORTLIST = 24
_LEVEL = 0.015  # share of the least mean squared error


def select_default(trial: Trial, keep: Collection[str], most: int | None, seed: int) -> Selection:
    sensors = sorted(set(trial.owners.tolist()) - {""})
    shortlist = _shortlist(trial, sensors, keep, seed)
    trial.losses(shortlist)
    everywhere = np.ones(len(trial.sizes), bool)
    path = _eliminate(trial, shortlist, keep, everywhere)
    curve = _honest_curve(trial, shortlist, keep)
    allowed = [size for size in curve if most is None or size <= most] or [min(curve)]
    best = min(allowed, key=lambda size: trial.mean(curve[size]))
    level = [
        size for size in allowed if _level(trial, curve[size], curve[best], curve[max(allowed)])
    ]
    size = min(level, default=max(allowed))
    chosen = next(each for each in path if len(each) == size)
    verdicts = {
        name: _kept(trial, chosen, name)
        if name in chosen
        else Verdict("irrelevant", "the error is no higher without it")
        for name in sensors
    }
    return Selection(
        verdicts, {n: trial.scale * trial.mean(each) ** 0.5 for n, each in curve.items()}
    )


def _honest_curve(trial: Trial, sensors: list[str], keep: Collection[str]) -> dict[int, Floats]:
    """Losses by number of sensors, each half of the units judging the order that the other chose.

    Judged by the units that chose them, small sets would look better than they are.
    """
    odd = np.arange(len(trial.sizes)) % 2 == 1
    paths = (_eliminate(trial, sensors, keep, half) for half in (odd, ~odd))
    return {
        len(by_odd): np.where(odd, trial.losses(by_even), trial.losses(by_odd))
        for by_odd, by_even in zip(*paths, strict=True)
    }


def _kept(trial: Trial, chosen: frozenset[str], name: str) -> Verdict:
    without = trial.rmse(chosen - {name}) if len(chosen) > 1 else trial.scale
    rise = without / max(trial.rmse(chosen), 1e-9 * trial.scale) - 1
    return Verdict("kept", f"without it the error changes by {rise:+.0%}", rise)


def _level(trial: Trial, losses: Floats, best: Floats, fullest: Floats) -> bool:
    """Near the best, and surely no worse than the fullest set. Few runs seldom make that sure."""
    margin = _LEVEL * trial.mean(best) + 1e-7
    caution = max(1, np.sqrt(32 / len(losses)))
    sure = trial.mean(losses - fullest) + caution * trial.doubt(losses - fullest) <= 2 * margin
    return sure and trial.mean(losses - best) <= margin


def _shortlist(trial: Trial, sensors: list[str], keep: Collection[str], seed: int) -> list[str]:
    """Of very many sensors, those that a boosted model uses most or that correlate best."""
    if len(sensors) <= _SHORTLIST:
        return sensors
    features, target = trial.examples.features, trial.examples.target
    settings = {
        "num_leaves": 8,
        "feature_fraction": 0.3,
        "extra_trees": True,
        "min_data_in_leaf": 5,
    }
    gains = grow_lightgbm(features, target, 120, seed=seed, **settings).feature_importance("gain")
    strengths = np.abs(target @ features)
    by_gain = sorted(sensors, key=lambda name: -gains[trial.owners == name].sum())
    by_strength = sorted(sensors, key=lambda name: -strengths[trial.owners == name].max())
    ranked = dict.fromkeys([*by_strength[: _SHORTLIST // 6], *by_gain])
    return sorted({*keep, *list(ranked)[:_SHORTLIST]} & {*sensors})


def _eliminate(
    trial: Trial, sensors: list[str], keep: Collection[str], judges: Mask
) -> list[frozenset[str]]:
    """Ever smaller sets, each without the sensor that helps least reliably.

    A sensor rarely matters less once another has gone, so an old cost is a lower bound, and only
    the cheapest needs to be measured again.
    """
    path = [frozenset(sensors)]

    def cost(name: str) -> float:
        rise = (trial.losses(path[-1] - {name}) - trial.losses(path[-1]))[judges]
        sizes = trial.sizes[judges]
        return np.average(rise, weights=sizes) - 0.5 * standard_error(rise, sizes)

    queue = [(-np.inf, name) for name in sensors if name not in keep]
    while queue and len(path[-1]) > 1:
        _, name = heapq.heappop(queue)
        if queue and (measured := cost(name)) > queue[0][0]:
            heapq.heappush(queue, (measured, name))
            continue
        path.append(path[-1] - {name})
    return path
