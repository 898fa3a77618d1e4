"""Runs that were saved twice. Held out against its copy, a run makes noise look learned."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from leadline.core.log import Log
from leadline.learning.splits import evenly
from leadline.preparation.rounding import rounding_error

_SAME = 0.98  # share of values; a spreadsheet may have mangled a few
_COMPARED_ROWS = 200


def repeated_runs(log: Log, targets: Sequence[str]) -> dict[int, int]:
    """For each run that is a copy up to rounding, the run that stands for it: the most precise."""
    by_length = defaultdict(list)
    for rows in log.run_slices():
        by_length[rows.stop - rows.start].append(rows)
    copies: dict[int, int] = {}
    for length, runs in by_length.items():
        if len(runs) > 1:
            sampled = evenly(np.arange(length), _COMPARED_ROWS)
            copies |= _copies_among([log.take(rows.start + sampled) for rows in runs], targets)
    return copies


def _copies_among(runs: list[Log], targets: Sequence[str]) -> dict[int, int]:
    """Only runs whose targets have nearly the same median need to be compared."""
    known = [(own := run.matrix(targets).ravel())[~np.isnan(own)] for run in runs]
    medians = np.array([np.median(own) if len(own) else np.nan for own in known])
    slack = np.array([rounding_error(own).max(initial=0) for own in known])
    copies, is_original = {}, np.zeros(len(runs), bool)
    for one in np.argsort(slack, kind="stable"):
        near = np.flatnonzero(is_original & (np.abs(medians - medians[one]) <= slack[one]))
        original = next(
            (runs[other] for other in near if _same(runs[one], runs[other], targets)), None
        )
        is_original[one] = original is None
        if original is not None:
            copies[int(runs[one].run[0])] = int(original.run[0])
    return copies


def _same(one: Log, other: Log, targets: Sequence[str]) -> bool:
    varies = False
    for name in dict.fromkeys([*targets, *one.numeric()]):
        both = ~np.isnan(one.channels[name]) & ~np.isnan(other.channels[name])
        if both.any():
            ours, theirs = one.channels[name][both], other.channels[name][both]
            slack = np.maximum(rounding_error(ours), rounding_error(theirs))
            if np.mean(np.abs(ours - theirs) <= slack) < _SAME:
                return False
            varies |= name not in targets and np.ptp(ours) > 0
    # Runs can share a target, such as a countdown, so the inputs must show it too.
    return varies or len(one.channels) == len(targets)
