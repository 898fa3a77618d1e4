"""Sensors that move as another does, from row to row too."""

import numpy as np

from leadline.selection.correlation import pearson
from leadline.selection.evidence import Evidence
from leadline.selection.verdicts import Verdict

_TWIN = 0.995


def find_twins(evidence: Evidence) -> dict[str, Verdict]:
    """Verdicts on the twins that go. The one nearer the target stays."""
    values, target = evidence.present.features, evidence.present.target
    overall = np.nan_to_num(pearson(np.column_stack([values, target])))
    alike = (np.abs(overall[:-1, :-1]) > _TWIN) & (np.abs(pearson(np.diff(values, axis=0))) > 0.5)
    strength = evidence.by_sensor(np.abs(overall[-1, :-1]))
    column = {name: evidence.owners.tolist().index(name) for name in evidence.sensors}

    def are_twins(one: int, other: int) -> bool:
        if not alike[one, other]:
            return False
        # The difference of two close sensors can be the very thing measured, as across a filter.
        difference = evidence.standard[:, one] - overall[one, other] * evidence.standard[:, other]
        informative = abs(pearson(np.column_stack([difference, target]))[0, 1]) > 0.2
        return not informative or difference.std() < 1e-4

    kept: list[str] = []
    twins = {}
    for name in sorted(column, key=lambda n: (n not in evidence.keep, -round(strength[n], 3), n)):
        twin = next((other for other in kept if are_twins(column[name], column[other])), None)
        if twin is None or name in evidence.keep:
            kept.append(name)
        else:
            twins[name] = Verdict("twin", f"twin of {twin}")
    return twins
