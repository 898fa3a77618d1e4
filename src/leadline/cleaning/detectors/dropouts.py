"""Sensors that read zero while the others say that they should not."""

import numpy as np

from leadline.cleaning.blame import blamed
from leadline.cleaning.faults import FaultKind, Finding, compressed, recording
from leadline.cleaning.limits import widespread_peak
from leadline.cleaning.relations import Relation
from leadline.cleaning.roles import SPEEDS
from leadline.cleaning.sensors import SensorKinds
from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.core.step import RowStep

_LEAST = 10.0  # spreads between zero and the expected value
_MARGIN = 2.0  # on the zeros that a sensor shows all over the log, as a pump that is switched does
_ONE_SIDED = 0.2  # a sensor that goes farther than this share below zero merely passes through it


class Dropouts(RowStep, saved_as="dropouts"):
    """A zero is faulty where the expected value is more spreads away than the sensor's limit."""

    relations: dict[str, Relation]
    limits: dict[str, float]

    def transform(self, chunk: Log) -> Log:
        findings = {
            name: Finding(
                compressed(_sizes(chunk, name, own) / self.limits[name]), FaultKind.READS_ZERO
            )
            for name, own in self.relations.items()
            if (chunk.channels[name] == 0).any()
        }
        return recording(chunk, blamed(chunk, findings, self.relations))


def _sizes(log: Log, name: str, relation: Relation) -> Floats:
    sizes, zeros = np.zeros(len(log)), np.flatnonzero(log.channels[name] == 0)
    own = relation.expect(log.select(relation.partners).take(zeros))
    expected = np.clip(own.value, relation.knots[0], relation.knots[-1])
    sizes[zeros] = np.abs(expected) / own.noise * (own.novelty <= 1)
    return sizes


def fit_dropouts(
    log: Log, sensors: SensorKinds, relations: dict[str, Relation], leniency: float
) -> Dropouts:
    limits = {}
    for name, relation in relations.items():
        below, above = -relation.knots[0], relation.knots[-1]
        if min(below, above) < _ONE_SIDED * max(below, above):
            # A ship's speed cannot be switched off under way, however often it reads so.
            certain = sensors.roles.get(name) in SPEEDS and relation.partners
            usual = 0 if certain else widespread_peak(_sizes(log, name, relation))
            limits[name] = leniency * max(_LEAST, _MARGIN * usual)
    return Dropouts({name: relations[name] for name in limits}, limits)
