"""What training saw of each sensor, so that a prediction can say when it is on new ground."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from leadline.core.log import LONG_GAP_STEPS, Log, is_missing
from leadline.core.records import Array, Floats, Mask
from leadline.core.step import Step
from leadline.preparation.encoding import derived, label_keys, part_of, sensor_of

_MARGIN = 0.01  # of the range: a new run will always set small records
_NOVELTY_OF_SILENCE = 0.25
_MOST_LABELS = 1000
UNHEARD, SILENT = "unheard", "silent"


class Envelope(Step, saved_as="envelope"):
    """Adds the results `outside` and `missing`, which name sensors, and `novelty`.

    Novelty is how far a row lies beyond the training range, as a share of that range. A sensor
    is missing once it has been silent for longer than its `patience`, in seconds, and from
    a run's start until it is first heard. Per sensor, the result `SILENT` marks all those rows,
    and `UNHEARD` the latter.
    """

    ranges: dict[str, tuple[float, float]]
    labels: dict[str, tuple[str, ...]]
    patience: dict[str, float]

    def start(self) -> dict[str, float]:
        unheard = (derived(name, UNHEARD) for name in self.patience)
        return dict.fromkeys(self.patience, np.nan) | dict.fromkeys(unheard, 1.0)

    def apply(self, chunk: Log, state: dict[str, float]) -> tuple[Log, dict[str, float]]:
        novelty = np.zeros(len(chunk))
        outside, silent, heard, unheard = {}, {}, dict(state), {}
        for name, patience in self.patience.items():
            values = chunk.channels[name]
            absent = is_missing(values)
            waiting = state.get(key := derived(name, UNHEARD), 0) > 0
            unheard[key] = np.logical_and.accumulate(absent & waiting)
            heard[key] = float(waiting and absent.all())
            if absent.any():
                since = chunk.clock[0] if np.isnan(state[name]) else state[name]
                last = np.maximum.accumulate(np.where(absent, since, chunk.clock))
                silent[name], heard[name] = chunk.clock - last > patience, float(last[-1])
                novelty = np.maximum(novelty, _NOVELTY_OF_SILENCE * silent[name])
                silent[name] |= unheard[key]
            elif len(chunk):
                heard[name] = float(chunk.clock[-1])
            if name in self.ranges:
                low, high = self.ranges[name]
                beyond = np.maximum(low - values, values - high) / (high - low or 1)
                outside[name], novelty = beyond > _MARGIN, np.fmax(novelty, beyond)
            elif name in self.labels:
                known = set(self.labels[name])
                keys = label_keys(values).tolist()
                outside[name] = np.array([key not in known for key in keys], bool) & ~absent
        results = {"outside": named(outside, len(chunk)), "missing": named(silent, len(chunk))}
        never = np.zeros(len(chunk), bool)
        results |= {derived(name, SILENT): silent.get(name, never) for name in self.patience}
        return chunk.with_results(novelty=novelty, **results, **unheard), heard


def unheard_sensors(log: Log) -> dict[str, Mask]:
    """For each sensor that an `Envelope` has seen to, the rows before its first reading."""
    return {sensor_of(key): rows for key, rows in log.results.items() if part_of(key) == UNHEARD}


def named(masks: dict[str, Mask], count: int) -> Array:
    """For each row, the names whose mask is set there, joined; None where there is none."""
    text = np.full(count, None, dtype=object)
    for name, mask in masks.items():
        if mask.any():
            first = mask & (text == None)  # noqa: E711
            text[mask & ~first] += f"; {name}"
            text[first] = name
    return text


def rows_naming(texts: Iterable[str | None]) -> Counter[str]:
    """How many rows name each sensor, in texts that `named` made."""
    rows: Counter[str] = Counter()
    for joined, count in Counter(filter(None, texts)).items():
        rows.update(dict.fromkeys(joined.split("; "), count))
    return rows


def fit_envelope(log: Log, unbounded: str | None = None) -> Envelope:
    """The `unbounded` sensor may take any value."""
    ranges, labels, patience = {}, {}, {}
    step = log.step()
    for name, values in log.channels.items():
        present = ~is_missing(values)
        patience[name] = LONG_GAP_STEPS * max(step, _interval(log.clock[present]))
        if name == unbounded:
            continue
        if values.dtype != object:
            ranges[name] = (float(values[present].min()), float(values[present].max()))
        elif len(known := set(label_keys(values[present]).tolist())) <= _MOST_LABELS:
            labels[name] = tuple(sorted(known))
    return Envelope(ranges, labels, patience)


def _interval(clock: Floats) -> float:
    return float(np.median(np.diff(clock[:10_000]))) if len(clock) > 1 else 0.0
