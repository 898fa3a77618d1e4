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
    """The best set at each price, the cheapest first. Without `prices` each sensor costs 1.

    Judged on the rows that chose it, a set would look better than it is. So each fold is scored
    with the set that the other folds choose at that price.
    """

    def price(own: Sensors) -> float:
        return float(sum(prices.get(name, 1) for name in sorted(own)))

    def best_sets(rows: Mask | slice) -> list[Sensors]:
        loss = partial(judge.loss, rows=rows)
        by_gain = forward_path(loss, sensors, keep, patience=np.inf)
        if not prices:
            return by_gain
        tried = [*by_gain, *forward_path(loss, sensors, keep, prices, np.inf)]
        tried += [own - {name} for own in tried for name in sorted(own - keep)]
        tried += [keep | {name} for name in sensors]
        frontier: list[Sensors] = []
        for own in sorted(tried, key=lambda own: (price(own), loss(own))):
            if not frontier or loss(own) < loss(frontier[-1]):
                frontier.append(own)
        return frontier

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
        choices.append(
            SensorSet(tuple(sorted(best)), price(best), judge.scale * error, judge.scale * spread)
        )
    return choices


def stand_ins(judge: Judge, chosen: Sensors, name: str, others: list[str]) -> list[str]:
    """Those of the `others` that could take the place of one chosen sensor, the best first."""
    with_it, without = judge.loss(chosen), judge.loss(chosen - {name})
    enough = without * (with_it / without) ** _MADE_UP
    losses = {other: judge.loss(chosen - {name} | {other}) for other in others}
    return sorted((other for other in others if losses[other] <= enough), key=losses.__getitem__)
