"""The default selector.

It drops twins, then sensors whose relation to the target does not hold from run to run, and stops
at the smallest set whose held-out error is level with the best.
"""

import heapq
from collections.abc import Collection

import numpy as np

from leadline.core.records import Floats, Mask
from leadline.learning.metrics import standard_error
from leadline.preparation.encoding import sensor_of
from leadline.selection.evidence import Evidence
from leadline.selection.quick_model import LEVEL, QuickModel
from leadline.selection.stability import find_unstable
from leadline.selection.twins import find_twins
from leadline.selection.verdicts import Selection, Verdict

_SHORTLIST = 24
_CAUTION = 0.5  # standard errors


def select_default(evidence: Evidence) -> Selection:
    quick = QuickModel(
        evidence.described, [sensor_of(name) for name in evidence.features], evidence.seed
    )
    keep, verdicts = evidence.keep, find_twins(evidence)
    sensors = _shortlist(quick, [name for name in evidence.sensors if name not in verdicts], keep)
    quick.losses(sensors)  # the fullest set settles the quick model's penalty
    stability, unstable, suspects = find_unstable(evidence, quick, sensors)
    sensors = [name for name in sensors if name not in unstable]

    path = _eliminate(quick, sensors, keep, np.ones(len(quick.sizes), bool))
    curve = _honest_curve(quick, sensors, keep)
    chosen = _smallest_level(quick, path, curve, evidence.most)
    chosen = _confirmed(quick, chosen, sensors, suspects, evidence.most)
    irrelevant = Verdict("irrelevant", "the error is no higher without it")
    if evidence.most and len(chosen) == evidence.most < len(sensors):
        irrelevant = Verdict(
            "irrelevant", "it adds less than those that --max-sensors leaves room for"
        )
    untried = Verdict(
        "irrelevant", f"it is not among the {_SHORTLIST} that trees or correlation favour"
    )
    fates = {name: irrelevant if name in sensors else untried for name in evidence.sensors}
    verdicts = fates | verdicts | unstable
    verdicts |= {name: _kept(quick, chosen, name) for name in sorted(chosen)}
    errors = {size: quick.scale * quick.mean(losses) ** 0.5 for size, losses in curve.items()}
    return Selection(verdicts, errors, stability=stability)


def _smallest_level(
    quick: QuickModel, path: list[frozenset[str]], curve: dict[int, Floats], most: int | None
) -> frozenset[str]:
    """The smallest set on the path whose losses on the curve are level with the best."""
    allowed = [size for size in curve if size <= (most or size)]
    best = min(allowed, key=lambda size: quick.mean(curve[size]))
    level = (
        size for size in allowed if _level(quick, curve[size], curve[best], curve[max(allowed)])
    )
    size = min(level, default=max(allowed))
    chosen = next(each for each in path if len(each) == size)
    # A noisy curve leaves some in; those go too without which the error is surely lower.
    fuller = quick.losses(chosen)
    for smaller in (each for each in path if len(each) < size):
        if not _level(quick, quick.losses(smaller), fuller, fuller, margin=0):
            break
        chosen = smaller
    return chosen


def _confirmed(
    quick: QuickModel,
    chosen: frozenset[str],
    sensors: list[str],
    suspects: list[str],
    most: int | None,
) -> frozenset[str]:
    """The set, with as many sensors given back as a second opinion asks for.

    It was chosen to suit the quick model on these very runs, and trees may see more in the rest.
    The `suspects` seemed unstable, and come back only if the others do worse without them.
    """
    dropped = [name for name in sensors if name not in chosen]
    if not (dropped or suspects) or len(chosen) == most:
        return chosen
    gains, room = quick.gains, most and most - len(chosen)
    waiting = [*sorted(dropped, key=lambda name: -gains[name]), *suspects][:room]
    fullest, dropped = chosen.union(waiting), [name for name in waiting if name not in suspects]
    if not _does_as_well(quick, chosen.union(dropped), fullest, caution=0):
        chosen = fullest.difference(dropped)
    sets = (chosen.union(dropped[:count]) for count in (0, 1, 2, 4, 8) if count < len(dropped))
    enough = (each for each in sets if _does_as_well(quick, each, fullest, _CAUTION))
    return next(enough, chosen.union(dropped))


def _does_as_well(
    quick: QuickModel, fewer: frozenset[str], more: frozenset[str], caution: float
) -> bool:
    """By both second opinions, with `caution` standard errors counted against the fewer."""
    return all(
        quick.mean(own - other) + caution * quick.standard_error(own - other)
        <= 2 * LEVEL * quick.mean(other)
        for own, other in zip(
            quick.second_opinions(fewer), quick.second_opinions(more), strict=True
        )
    )


def _honest_curve(
    quick: QuickModel, sensors: list[str], keep: Collection[str]
) -> dict[int, Floats]:
    """Losses by number of sensors, each half of the units judging the order that the other chose.

    Judged by the units that chose them, small sets would look better than they are.
    """
    odd = np.arange(len(quick.sizes)) % 2 == 1
    paths = (_eliminate(quick, sensors, keep, half) for half in (odd, ~odd))
    return {
        len(by_odd): np.where(odd, quick.losses(by_even), quick.losses(by_odd))
        for by_odd, by_even in zip(*paths, strict=True)
    }


def _kept(quick: QuickModel, chosen: frozenset[str], name: str) -> Verdict:
    without = quick.rmse(chosen - {name}) if len(chosen) > 1 else quick.scale
    rise = without / max(quick.rmse(chosen), 1e-9 * quick.scale) - 1
    if rise < 0.005:
        return Verdict("kept", "alone it adds nothing, but no smaller set was surely as good", rise)
    return Verdict("kept", f"without it the error rises by {rise:.0%}", rise)


def _level(
    quick: QuickModel, losses: Floats, best: Floats, fullest: Floats, margin: float = LEVEL
) -> bool:
    """Near the best, and surely no worse than the fullest set. Few runs seldom make that sure."""
    margin = margin * quick.mean(best) + 1e-7
    caution = max(1, np.sqrt(32 / len(losses)))
    sure = (
        quick.mean(losses - fullest) + caution * quick.standard_error(losses - fullest)
        <= 2 * margin
    )
    return sure and quick.mean(losses - best) <= margin


def _shortlist(quick: QuickModel, sensors: list[str], keep: Collection[str]) -> list[str]:
    """Of very many sensors, those that a boosted model uses most or that correlate best."""
    if len(sensors) <= _SHORTLIST:
        return sensors
    gains, strengths = quick.gains, np.abs(quick.examples.target @ quick.examples.features)
    by_gain = sorted(sensors, key=lambda name: -gains[name])
    by_strength = sorted(sensors, key=lambda name: -strengths[quick.owners == name].max())
    ranked = dict.fromkeys([*by_strength[: _SHORTLIST // 6], *by_gain])
    return sorted({*keep, *list(ranked)[:_SHORTLIST]} & {*sensors})


def _eliminate(
    quick: QuickModel, sensors: list[str], keep: Collection[str], judges: Mask
) -> list[frozenset[str]]:
    """Ever smaller sets, each without the sensor that helps least reliably.

    A sensor rarely matters less once another has gone, so an old cost is a lower bound, and only
    the cheapest needs to be measured again.
    """
    path = [frozenset(sensors)]

    def cost(name: str) -> float:
        rise = (quick.losses(path[-1] - {name}) - quick.losses(path[-1]))[judges]
        sizes = quick.sizes[judges]
        return np.average(rise, weights=sizes) - 0.5 * standard_error(rise, sizes)

    queue = [(-np.inf, name) for name in sensors if name not in keep]
    while queue and len(path[-1]) > 1:
        _, name = heapq.heappop(queue)
        if queue and (measured := cost(name)) > queue[0][0]:
            heapq.heappush(queue, (measured, name))
            continue
        path.append(path[-1] - {name})
    return path
