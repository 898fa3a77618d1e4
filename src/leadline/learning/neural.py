"""A network fitted to examples, stopping early on held-out runs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leadline.learning.networks import Design, Network
from leadline.learning.splits import Examples


@dataclass(frozen=True)
class NetworkPlan:
    """`schedule` holds the fields of a training `Schedule`."""

    cell: Any
    units: int
    window: int
    sigmoid: bool
    schedule: dict[str, Any]


def fit_network(examples: Examples, plan: NetworkPlan, seed: int) -> Network:
    from leadline.learning.training import Schedule, train_network

    schedule, target = Schedule(**plan.schedule), examples.target[:, None]
    # A sigmoid reaches only from 0 to 1, so the target's training range is put there.
    offset, scale = 0.0, 1.0
    if plan.sigmoid:
        offset, scale = float(target.min()), float(np.ptp(target)) or 1.0
    target = (target - offset) / scale
    widths = (plan.units, plan.units, 1) if plan.cell == "dense" else (plan.units, 1)
    design = Design(plan.cell, widths, plan.window, output="sigmoid" if plan.sigmoid else "linear")
    unit = np.unique(examples.unit, return_inverse=True)[1]
    held = (unit % 6 == min(3, unit.max())) & (schedule.patience > 0) & (unit.max() > 0)
    check = (examples.features[held], target[held]) if held.any() else None
    network = train_network(
        design, (examples.features[~held], target[~held]), schedule, seed, check
    )
    return replace(network, scale=scale, offset=offset)
