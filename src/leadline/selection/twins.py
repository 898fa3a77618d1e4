"""Sensors that move as another does, from row to row too."""

import numpy as np

from leadline.selection.correlation import correlation_matrix, pearson
from leadline.selection.evidence import Evidence

# Twins correlate at least this much in their values, their ranks and their changes.
_VALUES, _RANKS, _CHANGES = 0.995, 0.7, 0.5
_RANKED_ROWS = 2000
_INFORMATIVE = 0.2  # correlation of a pair's difference with the target, at which both stay
_ROUNDING = 1e-4  # standard deviations; a smaller difference comes from single precision


def find_twins(evidence: Evidence, sensors: list[str]) -> dict[str, str]:
    """For each twin that goes, the one that stays: the cheaper, or the one nearer the target."""
    column = {name: place for place, name in enumerate(sensors)}
    first_channels = [evidence.channels_of[name][0] for name in sensors]
    values, target = evidence.standard[:, first_channels], evidence.present.target
    overall = np.nan_to_num(pearson(np.column_stack([values, target])))
    alike = np.abs(overall[:-1, :-1]) > _VALUES
    alike &= np.abs(pearson(np.diff(values, axis=0))) > _CHANGES
    # One spike that two sensors share must not make twins of them.
    sample = values[:: len(values) // _RANKED_ROWS + 1]
    alike &= np.abs(correlation_matrix(sample, "spearman").values) > _RANKS
    strength = dict(zip(sensors, np.abs(overall[-1]), strict=False))

    def are_twins(one: int, other: int) -> bool:
        if not alike[one, other]:
            return False
        # The difference of two close sensors can be the very thing measured, as across a filter.
        difference = values[:, one] - overall[one, other] * values[:, other]
        informative = abs(pearson(np.column_stack([difference, target]))[0, 1]) > _INFORMATIVE
        return not informative or difference.std() < _ROUNDING

    kept: list[str] = []
    twins = {}
    for name in sorted(
        column,
        key=lambda n: (
            n not in evidence.keep,
            evidence.prices.get(n, 0),
            -round(strength[n], 3),
            n,
        ),
    ):
        twin = next((other for other in kept if are_twins(column[name], column[other])), None)
        if twin is None or name in evidence.keep:
            kept.append(name)
        else:
            twins[name] = twin
    return twins
