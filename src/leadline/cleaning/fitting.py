"""The cleaning chain: steady state, checks, and one detector."""

from dataclasses import dataclass, field

import numpy as np

from leadline.cleaning.detectors.checks import fit_row_checks
from leadline.cleaning.detectors.freezes import fit_freezes
from leadline.cleaning.detectors.relations import fit_relations
from leadline.cleaning.detectors.residuals import fit_detector
from leadline.cleaning.roles import ANGLES, Roles, is_counter, positions_in
from leadline.cleaning.steady import fit_steady
from leadline.core.log import Log, Mark
from leadline.core.names import is_angle
from leadline.core.records import Floats, Mask
from leadline.core.settings import CleanSettings
from leadline.core.step import Chain, Step

FEWEST_ROWS = 50
_STRETCHES, _STRETCH_ROWS = 40, 1500


@dataclass(frozen=True)
class Cleaning:
    """The detector was fitted on `sample`. `not_done` says which checks did not apply."""

    chain: Chain
    sample: Log
    not_done: list[str] = field(default_factory=list)


def sample_of(log: Log, stretches: int = _STRETCHES) -> Log:
    """Unbroken stretches from all over a long log: noise and freezes show only in sequence."""
    if len(log) <= stretches * _STRETCH_ROWS:
        return log
    starts = np.linspace(0, len(log) - _STRETCH_ROWS, stretches).astype(int)
    return log.take((starts[:, None] + np.arange(_STRETCH_ROWS)).ravel())


def related_sensors(log: Log, roles: Roles) -> list[str]:
    """The channels that can follow from others. Positions, counters and angles go their own way."""
    positions = positions_in(log)
    return [
        name
        for name, values in log.channels.items()
        if np.count_nonzero(~np.isnan(values)) >= max(FEWEST_ROWS / 2, 0.05 * len(log))
        and np.nanmin(values) < np.nanmax(values)
        and not (name in positions or roles.get(name) in ANGLES)
        and not (is_angle(name, values) or is_counter(values))
    ]


def fit_cleaning(log: Log, roles: Roles, settings: CleanSettings) -> Cleaning:
    """`log` holds numeric channels only, none of them empty."""
    steps: list[Step] = [fit_row_checks(tuple(log.channels), roles)]
    not_done = []
    if steady := fit_steady(log, roles, settings.steady):
        steps.append(steady)
    elif settings.steady != "none" and (roles or settings.steady != CleanSettings.steady):
        not_done.append("Steady state was not judged, because no shaft speed was recognised.")
    if len(log) < FEWEST_ROWS:
        not_done.append(
            f"With fewer than {FEWEST_ROWS} rows, only impossible values, shifted columns and the "
            "clock were checked, and not freezes, spikes or the relations between sensors."
        )
        return Cleaning(Chain(tuple(steps)), log, not_done)
    if settings.method == "auto":
        steps.append(fit_freezes(log, roles))
    checked = Chain(tuple(steps)).run(log)
    sound = ~checked.marked(Mark.REPEATED | Mark.SHIFTED)
    calm = _enough(sound & checked.results.get("steady", True), sound)
    related = related_sensors(checked, roles)
    if len(related) < 2:
        not_done.append("Fewer than two sensors vary, so no relation between sensors was checked.")
    if settings.method != "auto" and len(related) > 1:
        from leadline.cleaning.latent.fitting import fit_latent

        steps.append(fit_latent(checked, calm, related, roles, settings))
    elif settings.method == "auto" and related:
        relations = fit_relations(checked, tuple(related), roles, calm)
        judged = [name for name in related if not _is_switch(checked.channels[name])]
        if (detector := fit_detector(checked, relations, judged, sound)).noise:
            steps.append(detector)
    return Cleaning(Chain(tuple(steps)), checked.take(calm), not_done)


def _is_switch(values: Floats) -> bool:
    values = values[~np.isnan(values)]
    return bool(np.isin(values, (values.min(), values.max())).mean() > 0.95)


def _enough(rows: Mask, otherwise: Mask) -> Mask:
    return rows if rows.sum() >= FEWEST_ROWS else otherwise
