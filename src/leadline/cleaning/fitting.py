"""The cleaning chain: ranges, steady state, and then the default detectors or one by name."""

from dataclasses import dataclass

import numpy as np

from leadline.cleaning.detectors.broken import fit_broken
from leadline.cleaning.detectors.dropouts import fit_dropouts
from leadline.cleaning.detectors.freezes import fit_freezes
from leadline.cleaning.detectors.jumps import fit_jumps
from leadline.cleaning.detectors.ranges import fit_ranges, parse_limits
from leadline.cleaning.limits import leniency_of
from leadline.cleaning.relation_fitting import FittedRelation, fit_relations
from leadline.cleaning.relations import Relation
from leadline.cleaning.roles import Roles, is_reports
from leadline.cleaning.sensors import SensorKinds, kinds_of
from leadline.cleaning.steady import fills_blocks, fit_steady
from leadline.core.log import Log, Mark
from leadline.core.settings import CleanSettings
from leadline.core.step import Chain, Step

FEWEST_ROWS = 50
_FEWEST_FOR_A_RANGE = 10  # values
_STRETCHES, _STRETCH_ROWS = 40, 1000


@dataclass(frozen=True)
class Cleaning:
    """`sample` has the rows that were fitted on, and `not_done` the checks that did not apply.

    The `relations` give the expected values, whichever detector was used.
    """

    chain: Chain
    sample: Log
    sensors: SensorKinds
    relations: dict[str, Relation]
    not_done: list[str]


def sample_of(log: Log, stretches: int = _STRETCHES) -> Log:
    """Unbroken stretches from all over a long log: noise and freezes show only in sequence."""
    if len(log) <= stretches * _STRETCH_ROWS:
        return log
    starts = np.linspace(0, len(log) - _STRETCH_ROWS, stretches).astype(int)
    return log.take((starts[:, None] + np.arange(_STRETCH_ROWS)).ravel())


def fit_cleaning(
    log: Log, roles: Roles, settings: CleanSettings, *, detect_only: bool = False
) -> Cleaning:
    """`log` holds numeric channels only, none of them empty.

    With `detect_only`, no relations are fitted merely to give expected values.
    """
    leniency = leniency_of(settings.confidence) if settings.method == "auto" else None
    limits = parse_limits(settings.limit, list(log.channels))
    ranges = fit_ranges(log, kinds_of(log, roles, _FEWEST_FOR_A_RANGE), limits, leniency)
    steps: list[Step] = [ranges]
    log, not_done = ranges.transform(log), []
    roles = {name: role for name, role in roles.items() if not np.isnan(log.channels[name]).all()}
    if steady := fit_steady(log, roles, settings.steady):
        steps.append(steady)
        log = steady.run(log)
        if settings.steady == "iso-19030" and not fills_blocks(log):
            not_done.append(
                "The ISO 19030 filter needs at least one row every five minutes. The two-stage "
                "filter was used instead."
            )
    elif is_reports(log):
        if settings.steady == "iso-19030":
            not_done.append("Steady state was not checked, because the rows are hours apart.")
    elif settings.steady != "none" and (roles or settings.steady != CleanSettings.steady):
        not_done.append("Steady state was not checked, because no shaft speed was recognised.")
    sound = ~log.marked(Mark.REPEATED | Mark.SHIFTED)
    log = log if sound.all() else log.take(sound)
    sensors = kinds_of(log, roles, FEWEST_ROWS // 2)
    if len(log) < FEWEST_ROWS:
        not_done.append(
            f"The log has fewer than {FEWEST_ROWS} rows. That is too few to check for frozen "
            "sensors, spikes or sensors that disagree. Only ranges, shifted columns and times "
            "were checked."
        )
        return Cleaning(Chain(tuple(steps)), log, sensors, {}, not_done)
    if len(sensors.levels) < 2:
        not_done.append("Sensors were not compared with each other, because fewer than two vary.")
    if leniency:
        detectors, log, relations = _fit_detectors(log, sensors, leniency)
        steps += detectors
    else:
        from leadline.cleaning.latent.fitting import fit_latent, latent_sensors

        relations = {} if detect_only else _relations(fit_relations(log, sensors))
        calm = log.results.get("steady", np.zeros(len(log), bool))
        calm = calm | (calm.sum() < FEWEST_ROWS)
        if len(names := latent_sensors(log, sensors)) > 1:
            steps.append(fit_latent(log, calm, names, roles, settings))
        log = log.take(calm)
    return Cleaning(Chain(tuple(steps)), log, sensors, relations, not_done)


def _fit_detectors(
    log: Log, sensors: SensorKinds, leniency: float
) -> tuple[list[Step], Log, dict[str, Relation]]:
    """Each is fitted on what those before it leave, so the surest come first."""
    freezes = fit_freezes(log, sensors, leniency)
    log = freezes.transform(log)
    sensors = kinds_of(log, sensors.roles, FEWEST_ROWS // 2)
    relations = _relations(fit_relations(log, sensors))
    dropouts = fit_dropouts(log, sensors, relations, leniency)
    log = dropouts.transform(log)
    jumps = fit_jumps(log, sensors, relations, leniency)
    log = jumps.transform(log)
    if not (fitted := fit_relations(log, kinds_of(log, sensors.roles, FEWEST_ROWS // 2))):
        return [freezes, dropouts, jumps], log, {}
    return [freezes, dropouts, jumps, fit_broken(log, fitted, leniency)], log, _relations(fitted)


def _relations(fitted: dict[str, FittedRelation]) -> dict[str, Relation]:
    return {name: own.relation for name, own in fitted.items()}
