"""The multisensor paper's selector: stable sensors first, then the relevant among them."""

from dataclasses import replace

import numpy as np

from leadline.core.log import Log
from leadline.core.records import Floats
from leadline.preparation.denoising import decomposed
from leadline.selection.correlation import pearson
from leadline.selection.evidence import Evidence
from leadline.selection.verdicts import Selection, Stability, Verdict

_POINTS = 200  # on the common axis; a trend is smooth, so more would add nothing
_BLOCKS = 5  # that a single run is cut into
_SHARP = 0.15  # the least drop in correlation that separates unstable sensors from the rest


def trends(log: Log, since_event: Floats, period: int) -> Floats:
    """Runs × points × channels: STL trends on one axis, with each run's event in its middle.

    Runs differ in length and speed, so each side of the event is stretched to fit. Without an
    event the whole run is. One run is cut into blocks.
    """
    runs = log.run_slices()
    if len(runs) == 1:
        runs = [
            slice(rows[0], rows[-1] + 1)
            for rows in np.array_split(np.arange(len(log)), min(_BLOCKS, len(log)))
        ]
        since_event = np.full(len(log), np.nan)
    values, stretched = log.matrix(), []
    for rows in runs:
        trend, time = decomposed(values[rows], period).trend, log.clock[rows]
        event = (
            time[0] - since_event[rows][0] if not np.isnan(since_event[rows][0]) else time.mean()
        )
        axis = np.interp(np.linspace(-1, 1, _POINTS), [-1, 0, 1], [time[0], event, time[-1]])
        stretched.append(np.transpose([np.interp(axis, time, column) for column in trend.T]))
    return np.array(stretched)


def stability(stretched: Floats) -> tuple[Floats, Floats]:
    """Per channel, a run's mean correlation with the others: its mean and deviation over runs."""
    agreement = np.nan_to_num([pearson(runs.T) for runs in stretched.transpose(2, 0, 1)])
    own = np.diagonal(agreement, axis1=1, axis2=2)
    with_others = (agreement.sum(axis=2) - own) / max(len(stretched) - 1, 1)
    return with_others.mean(axis=1), with_others.std(axis=1)


def sharp_drop(means: list[float]) -> float:
    """The middle of the widest step down; below them all if no step is sharp."""
    ranked = np.sort(means)[::-1]
    drops = -np.diff(ranked)
    if not len(drops) or drops.max() < _SHARP:
        return float(ranked[-1] - 0.01)
    return float(ranked[np.argmax(drops)] - drops.max() / 2)


def select_hierarchical(evidence: Evidence) -> Selection:
    means, deviations = map(
        evidence.by_sensor, stability(trends(evidence.log, evidence.clock, evidence.period))
    )
    cut = sharp_drop(list(means.values()))
    stable = [name for name in evidence.sensors if means[name] > cut]
    count = min(evidence.most or -(-len(stable) // 2), len(stable))
    on_top = dict.fromkeys(stable, 0.0)
    for correlations in evidence.run_correlations:
        strength = evidence.by_sensor(np.abs(correlations))
        for name in sorted(stable, key=lambda name: -strength[name])[:count]:
            on_top[name] += 1 / len(evidence.run_correlations)
    unstable = {
        name: Verdict(
            "unstable",
            f"the correlation of its trend between runs is {means[name]:.2f}, which is below the "
            f"threshold of {cut:.2f}",
        )
        for name in evidence.sensors
        if name not in stable
    }
    chosen = sorted(stable, key=lambda name: -on_top[name])[:count]
    scores = dict.fromkeys(evidence.sensors, 0.0) | on_top
    selection = evidence.selection_from(
        scores, chosen, "fraction of runs with a top rank", unstable
    )
    return replace(
        selection,
        stability=Stability("mean correlation of the trend between runs", means, deviations, cut),
    )
