"""The error that each number of sensors, or each sum of money, can buy."""

from collections.abc import Collection
from functools import partial
from itertools import takewhile

import numpy as np

from leadline.core.records import Integers, Mask
from leadline.learning.metrics import rmse, standard_error
from leadline.learning.subsets import forward_path
from leadline.selection.evidence import Evidence
from leadline.selection.scorer import Sensors, SubsetScorer
from leadline.selection.verdicts import SensorSet

_RECOVERED = 0.8  # share of the loss from dropping a sensor that a stand-in wins back


def trade_off(
    scorer: SubsetScorer, sensors: list[str], evidence: Evidence, independent: Integers
) -> list[SensorSet]:
    """The best set at each price, the cheapest first. Without prices each sensor costs 1."""
    keep, prices = frozenset(evidence.keep), evidence.prices

    def price(own: Sensors) -> float:
        return float(sum(prices.get(name, 1) for name in sorted(own)))

    def best_sets(rows: Mask | slice, first: Collection[str] = ()) -> list[Sensors]:
        loss = partial(scorer.loss, rows=rows)
        tried = forward_path(
            loss, [name for name in sensors if name in first], keep, patience=np.inf
        )
        tried += forward_path(loss, sensors, tried[-1], patience=np.inf)[1:]
        tried += forward_path(loss, sensors, keep, prices, np.inf) if prices else []
        # Later sensors can make an early one needless.
        tried += [own - {name} for own in tried for name in sorted(own - keep - set(first))]
        if not prices:
            best = {len(own): own for own in sorted(tried, key=loss, reverse=True)}
            return [best[size] for size in sorted(best)]
        tried += [keep | {name} for name in sensors]
        frontier = [keep]
        for own in sorted(tried, key=lambda own: (price(own), loss(own))):
            is_allowed = len(own) <= (evidence.most or np.inf)
            if is_allowed and (not frontier[-1] or loss(own) < loss(frontier[-1])):
                frontier.append(own)
        return frontier

    folds = scorer.scored.held_out()
    by_fold, choices = [best_sets(~held) for held in folds], []
    sizes = np.bincount(independent)
    for best in filter(None, best_sets(slice(None), evidence.favoured)):
        errors = np.empty(len(independent))
        for held, sets in zip(folds, by_fold, strict=True):
            errors[held] = scorer.errors([own for own in sets if price(own) <= price(best)][-1])[
                held
            ]
        error = rmse(errors)
        # An error in a mean square is, to first order, twice as large a share as in its root.
        spread = standard_error(np.bincount(independent, errors**2) / sizes, sizes) / (
            2 * error + 1e-12
        )
        figures = scorer.scale * np.array([error, spread, rmse(scorer.errors(best))])
        choices.append(SensorSet(tuple(sorted(best)), price(best), *figures.tolist()))
    return choices


def cheapest_within(choices: list[SensorSet], evidence: Evidence) -> Sensors:
    """The first set whose own error is within the tolerance of the lowest, once it is large enough.

    With few runs that error is noisy, and often stops a sensor or two too early. So the set must
    hold the sensors that most validation folds chose or, inside such a fold or with prices, be as
    large as the honest error asks.
    """
    allowed = [own for own in choices if len(own.sensors) <= (evidence.most or np.inf)]
    favoured = set(evidence.favoured) & set(allowed[-1].sensors)
    allowed = [own for own in allowed if favoured <= set(own.sensors)]
    errors = np.array(
        [(own.own_rmse,) if favoured else (own.own_rmse, own.rmse) for own in allowed]
    )
    within = errors <= (1 + (evidence.tolerance or 0)) * errors.min(axis=0)
    return frozenset(allowed[np.argmax(within, axis=0).max()].sensors)


def importance(scorer: SubsetScorer, name: str, choices: list[SensorSet]) -> float:
    """The share by which a sensor lowers the RMSE, on average over the sets before it joins.

    Beside all the others alone, each of several alike would seem worthless.
    """
    before = takewhile(lambda own: name not in own.sensors, choices)
    sets = [frozenset(), *(frozenset(own.sensors) for own in before)]
    return float(
        np.mean([1 - (scorer.loss(own | {name}) / scorer.loss(own)) ** 0.5 for own in sets])
    )


def stand_ins(scorer: SubsetScorer, chosen: Sensors, name: str, others: list[str]) -> list[str]:
    """Those of the `others` that could take the place of one chosen sensor, the best first."""
    with_it, without = scorer.loss(chosen), scorer.loss(chosen - {name})
    enough = max(without * (with_it / without) ** _RECOVERED, with_it)
    losses = {other: scorer.loss(chosen - {name} | {other}) for other in others}
    return sorted((other for other in others if losses[other] <= enough), key=losses.__getitem__)
