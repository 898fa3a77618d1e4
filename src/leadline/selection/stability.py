"""Sensors whose relation to the target does not hold from run to run."""

import numpy as np

from leadline.selection.correlation import pearson
from leadline.selection.evidence import Evidence
from leadline.selection.quick_model import LEVEL, QuickModel
from leadline.selection.verdicts import Stability, Verdict

_FOLLOWS, _MIRRORS = 0.85, 0.97  # correlation with the target within runs
_CARRIES_OVER, _CARRIES_OVER_IF_MIRROR = 0.7, 0.62  # share of its square that holds across them
_JOB_DONE = 0.4  # share of the target's variance left unexplained


def find_unstable(
    evidence: Evidence, quick: QuickModel, sensors: list[str]
) -> tuple[Stability, dict[str, Verdict], list[str]]:
    """Sensors that follow the target closely in some runs, by a relation that the others break.

    One that mirrors the target there is dropped if the rest can do the job. One that merely
    follows it may be a true cause that differs by run, and stays if it helps. Those of
    the second kind that go are also returned as suspects, which deserve a second opinion.
    """
    per_run = np.abs(np.nan_to_num(evidence.run_correlations))
    within = evidence.by_sensor(np.quantile(per_run, 0.75, axis=0))
    table = np.column_stack([evidence.present.features, evidence.present.target])
    across = evidence.by_sensor(np.abs(pearson(table)[-1, :-1]))
    carried = {name: min((across[name] / max(within[name], 1e-9)) ** 2, 1) for name in within}
    doubtful = [
        name
        for name in sorted(sensors, key=lambda name: -within[name])
        if carried[name] < _CARRIES_OVER and within[name] > _FOLLOWS and name not in evidence.keep
    ]
    left, unstable, suspects = set(sensors), {}, list[str]()
    for name in doubtful:
        if len(left) == 1:
            break
        now, without = (quick.mean(quick.losses(each)) for each in (left, left - {name}))
        mirrors = within[name] > _MIRRORS and carried[name] < _CARRIES_OVER_IF_MIRROR
        dispensable = without < _JOB_DONE if mirrors else without <= (1 + 2 * LEVEL) * now
        if dispensable:
            left.remove(name)
            suspects += [] if mirrors else [name]
            why = (
                f"it correlates {within[name]:.2f} with the target in some runs, but "
                f"{across[name]:.2f} across them"
            )
            unstable[name] = Verdict("unstable", why)
    measure = "share that holds across runs"
    close = {name: share for name, share in carried.items() if within[name] > 0.5}
    return Stability(measure, close, {}, _CARRIES_OVER), unstable, suspects
