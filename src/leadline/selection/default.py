"""The default selector.

A sensor has to show that it helps. `train` keeps all that do. `select` keeps the cheapest set of
those whose held-out error is within a tolerance of the lowest.
"""

from dataclasses import replace

import numpy as np

from leadline.selection.evidence import SHORTLIST, Evidence
from leadline.selection.helpfulness import NO_HELP, marks_a_rare_state, unhelpful
from leadline.selection.trade_off import cheapest_within, importance, stand_ins, trade_off
from leadline.selection.twins import find_twins
from leadline.selection.verdicts import Selection, Verdict, duplicate_of

_HELPS = Verdict("kept", "it lowers the cross-validation error")
_RARE = Verdict("kept", "it marks a rare state, in which the other sensors give large errors")
_ONLY_SOMETIMES = "it lowers the error in some folds, but not on average"


def select_default(evidence: Evidence) -> Selection:
    untried = Verdict("irrelevant", f"it was not among the {SHORTLIST} best in a first ranking")
    verdicts = dict.fromkeys(evidence.sensors, untried)
    promising, keep = evidence.most_promising(2 * SHORTLIST), frozenset(evidence.keep)
    twins = find_twins(evidence, promising)
    scorer = evidence.scorer([name for name in promising if name not in twins])
    verdicts |= {name: duplicate_of(twin) for name, twin in twins.items()}
    rare = [name for name in scorer.sensors if marks_a_rare_state(scorer, name)]
    rare = [] if evidence.most else rare
    evidence = replace(evidence, keep=(keep := keep.union(rare)))

    # The blocks of one series resemble their neighbours, so there only the folds count.
    labels = scorer.scored.unit if len(evidence.log.run_slices()) > 1 else scorer.scored.fold
    independent = np.unique(labels, return_inverse=True)[1]
    failed = unhelpful(scorer, keep, independent, len(evidence.sensors))
    for name in evidence.favoured:
        if failed.get(name) == NO_HELP:
            del failed[name]
    verdicts |= failed
    if not (helpful := [name for name in scorer.sensors if name not in failed]):
        best = min(scorer.sensors, key=lambda name: scorer.loss(frozenset([name])))
        why = "no sensor reliably lowers the error, but a model needs at least one input"
        return Selection(verdicts | {best: Verdict("kept", why)}, helps=False)
    if evidence.tolerance is None and len(helpful) <= (evidence.most or len(helpful)):
        return Selection(verdicts | dict.fromkeys(helpful, _HELPS) | dict.fromkeys(rare, _RARE))

    choices = trade_off(scorer, helpful, evidence, independent)
    chosen = cheapest_within(choices, evidence)
    spare = [name for name in helpful if name not in chosen]
    why = (
        "the limit of --max-sensors was reached"
        if len(chosen) == evidence.most
        else "it adds too little to the selected sensors"
    )
    verdicts |= dict.fromkeys(spare, Verdict("redundant", f"it is useful, but {why}"))
    for name in sorted(chosen):
        others = [twin for twin in twins if twins[twin] == name]
        others += stand_ins(scorer, chosen, name, spare)
        gain = importance(scorer, name, choices)
        why = f"it lowers the error by {gain:.1%} on average" if gain > 0 else _ONLY_SOMETIMES
        verdicts[name] = Verdict("kept", why, gain if gain > 0 else None, tuple(others))
    return Selection(verdicts | dict.fromkeys(rare, _RARE), tuple(choices))
