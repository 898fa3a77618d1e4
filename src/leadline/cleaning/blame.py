"""Which of the suspect values in a row are the wrong ones.

One wrong value makes the sensors that rely on it look wrong too. A suspect is cleared if it agrees
with its other partners once that value is left out.
"""

import numpy as np

from leadline.cleaning.faults import Finding
from leadline.cleaning.relations import Relation
from leadline.core.log import Log
from leadline.core.records import Floats, Mask

_MOST_ROUNDS = 4  # suspects that are left after so many have been taken out stay faulty
_AGREES = 3.0  # spreads of the residual
_RELIEVED = 2 / 3  # share of its departure that a suspect must at least come down to
_EXPLAINED = 0.25  # share of its departure that is left of a suspect whose partner was at fault


def blamed(
    log: Log, findings: dict[str, Finding], relations: dict[str, Relation]
) -> dict[str, Finding]:
    """The findings less the cleared suspects."""
    names = [name for name in findings if name in relations and (findings[name].score > 1).any()]
    if not names:
        return findings
    suspect = np.array([findings[name].score > 1 for name in names])
    cleared = np.zeros_like(suspect)
    for name, own, rows in zip(names, cleared, suspect, strict=True):
        relation = relations[name]
        own[rows] = _cleared_by_partners(
            log.select([name, *relation.partners]).take(rows), name, relation
        )
    if len(shared := np.flatnonzero((suspect & ~cleared).sum(axis=0) > 1)):
        rest = (suspect & ~cleared)[:, shared]
        cleared[:, shared] |= _cleared_in_turn(log.take(shared), names, rest, relations)
    return findings | {
        name: findings[name]._replace(score=findings[name].score * ~own)
        for name, own in zip(names, cleared, strict=True)
    }


def _cleared_in_turn(
    log: Log, names: list[str], suspect: Mask, relations: dict[str, Relation]
) -> Mask:
    """The suspects that agree with their partners once the worse suspects are taken out."""
    cleared = np.zeros_like(suspect)
    first, rank = _departures(log, names, relations)
    for _ in range(_MOST_ROUNDS):
        worst = np.arange(len(names))[:, None] == np.where(suspect, rank, -1).argmax(axis=0)
        hidden = np.where(worst & suspect, np.nan, log.matrix(names).T)
        log = log.with_channels(log.channels | dict(zip(names, hidden, strict=True)))
        if not (suspect := suspect & ~worst).any():
            break
        now, rank = _departures(log, names, relations)
        # One that was never far from its relation is a suspect on other grounds, and stays one.
        cleared |= suspect & (now < np.clip(_AGREES, _EXPLAINED * first, _RELIEVED * first))
        suspect &= ~cleared
    return cleared


def _departures(log: Log, names: list[str], relations: dict[str, Relation]) -> Floats:
    """Each sensor's residual in spreads; and the same, less where its partners are odd."""
    found = []
    for name in names:
        own = relations[name].expect(log)
        away = np.abs(log.channels[name] - own.value) / own.noise
        found.append((away, away / (1 + own.novelty**2)))
    return np.array(found).swapaxes(0, 1)


def _cleared_by_partners(log: Log, name: str, relation: Relation) -> Mask:
    """Whether all partners but one confirm each value, so that only that one speaks against it."""
    values, cleared = log.channels[name], np.zeros(len(log), bool)
    departure = np.abs(values - relation.expect(log).value)
    for partner in relation.partners:
        without = log.with_channels(log.channels | {partner: np.full(len(log), np.nan)})
        own = relation.expect(without, robust=False)
        left = np.hypot(values - own.value, own.noise)
        cleared |= (left < _EXPLAINED * departure) & (own.novelty <= 1)
    return cleared
