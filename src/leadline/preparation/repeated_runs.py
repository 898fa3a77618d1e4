"""Runs that were saved twice. Held out against its copy, a run makes noise look learned."""

from collections.abc import Sequence

import numpy as np

from leadline.core.log import Log
from leadline.learning.splits import evenly
from leadline.preparation.rounding import rounding_error

_SAME = 0.98  # share of values; a spreadsheet may have mangled a few
_SAME_LENGTH = 0.95  # an export may have lost its last rows
_FIRST_ROWS, _COMPARED_ROWS = 25, 200


def repeated_runs(log: Log, targets: Sequence[str]) -> dict[int, int]:
    """For each run that is a copy up to rounding, the run that stands for it: the most precise."""
    runs = list(log.each_run())
    lengths = np.array([len(run) for run in runs])
    # Only runs of about one length whose targets begin alike need to be compared.
    known = [(own := run.channels[targets[0]])[~np.isnan(own)][:_FIRST_ROWS] for run in runs]
    medians = np.array([np.median(own) if len(own) else np.nan for own in known])
    slack = np.array([rounding_error(own).max(initial=0) for own in known])
    copies, is_original = {}, np.zeros(len(runs), bool)
    for one in np.lexsort((-lengths, slack)):
        alike = np.minimum(lengths, lengths[one]) >= _SAME_LENGTH * np.maximum(
            lengths, lengths[one]
        )
        near = np.flatnonzero(
            is_original & alike & (np.abs(medians - medians[one]) <= 2 * slack[one])
        )
        original = next(
            (runs[other] for other in near if _same(runs[one], runs[other], targets)), None
        )
        is_original[one] = original is None
        if original is not None:
            copies[int(runs[one].run[0])] = int(original.run[0])
    return copies


def _same(one: Log, other: Log, targets: Sequence[str]) -> bool:
    rows = evenly(np.arange(min(len(one), len(other))), _COMPARED_ROWS)
    varies = False
    for name in dict.fromkeys([*targets, *one.numeric()]):
        both = rows[~np.isnan(one.channels[name][rows] + other.channels[name][rows])]
        if len(both):
            ours, theirs = one.channels[name][both], other.channels[name][both]
            # Digits that were cut off, and not rounded, are off by up to twice as much.
            finer, coarser = np.sort([rounding_error(ours), rounding_error(theirs)], axis=0)
            slack = 2 * coarser - finer
            if np.mean(np.abs(ours - theirs) <= slack) < _SAME:
                return False
            varies |= name not in targets and np.ptp(ours) > 0
    # Runs can share a target, such as a countdown, so the inputs must show it too.
    return varies or len(one.channels) == len(targets)
