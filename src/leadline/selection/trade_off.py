"""The error that each number of sensors, or each sum of money, can buy."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from leadline.core.records import Integers, Mask
from leadline.learning.metrics import rmse, standard_error
from leadline.learning.subsets import forward_path
from leadline.selection.judge import Judge, Sensors
from leadline.selection.verdicts import SensorSet

_MADE_UP = 0.8  # share of the loss from dropping a sensor that a stand-in wins back


def trade_off(
    judge: Judge,
    sensors: list[str],
    keep: Sensors,
    prices: Mapping[str, float],
    independent: Integers,
) -> list[SensorSet]:
    """The best set at each price, the cheapest first. Without `prices` each sensor costs 1."""

    def price(own: Sensors) -> float:
        return float(sum(prices.get(name, 1) for name in sorted(own)))

    def best_sets(rows: Mask | slice) -> list[Sensors]:
        loss = partial(judge.loss, rows=rows)
        tried = forward_path(loss, sensors, keep, patience=np.inf)
        tried += forward_path(loss, sensors, keep, prices, np.inf) if prices else []
        # Later sensors can make an early one needless.
        tried += [own - {name} for own in tried for name in sorted(own - keep)]
        tried += [keep | {name} for name in sensors]
        best = {price(own): own for own in sorted(tried, key=loss, reverse=True)}
        ordered = [best[each] for each in sorted(best)]
        if not prices:
            return ordered
        return [
            own
            for n, own in enumerate(ordered)
            if all(loss(own) < loss(less) for less in ordered[:n])
        ]

    folds = judge.scored.held_out()
    by_fold, choices = [best_sets(~held) for held in folds], []
    sizes = np.bincount(independent)
    for best in filter(None, best_sets(slice(None))):
        errors = np.empty(len(independent))
        for held, sets in zip(folds, by_fold, strict=True):
            errors[held] = judge.errors([own for own in sets if price(own) <= price(best)][-1])[
                held
            ]
        error = rmse(errors)
        # An error in a mean square is, to first order, twice as large a share as in its root.
        spread = standard_error(np.bincount(independent, errors**2) / sizes, sizes) / (
            2 * error + 1e-12
        )
        figures = judge.scale * np.array([error, spread, rmse(judge.errors(best))])
        choices.append(SensorSet(tuple(sorted(best)), price(best), *figures.tolist()))
    return choices


def cheapest_within(choices: list[SensorSet], tolerance: float) -> int:
    """The first place by which both kinds of error have come within `tolerance` of their lowest.

    With few runs the honest error is noisy, and alone it often stops a sensor or two too early.
    """
    errors = np.array([(own.rmse, own.own_rmse) for own in choices])
    return int(np.argmax(errors <= (1 + tolerance) * errors.min(axis=0), axis=0).max())


def stand_ins(judge: Judge, chosen: Sensors, name: str, others: list[str]) -> list[str]:
    """Those of the `others` that could take the place of one chosen sensor, the best first."""
    with_it, without = judge.loss(chosen), judge.loss(chosen - {name})
    enough = without * (with_it / without) ** _MADE_UP
    losses = {other: judge.loss(chosen - {name} | {other}) for other in others}
    return sorted((other for other in others if losses[other] <= enough), key=losses.__getitem__)
