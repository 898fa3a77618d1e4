"""Sensors of any kind as numbers."""

from collections import Counter
from dataclasses import field, replace
from typing import Any

import numpy as np

from leadline.core.graph import GraphRow, Named, Tensor
from leadline.core.log import Log, as_text
from leadline.core.names import folded, is_angle
from leadline.core.records import Array, Floats
from leadline.core.step import RowStep

_PART = "\x1f"
MOST_LABELS = 12
_FENCE_WIDTHS = 10  # between the fences; one such width beyond, a value has begun to level off
BELIEVABLE = 12  # training ranges beyond the range; further out, a reading is a glitch


def derived(channel: str, part: str) -> str:
    """The name of a channel that is worked out from another."""
    return f"{channel}{_PART}{part}"


def sensor_of(channel: str) -> str:
    """The input column that a channel comes from; '' for one that comes from the clock."""
    return channel.partition(_PART)[0]


def part_of(channel: str) -> str:
    """The last thing that was worked out to make a channel."""
    return channel.rpartition(_PART)[2]


def spelled(channel: str) -> str:
    return channel.strip(_PART).replace(_PART, ", ")


def with_replaced(log: Log, names: tuple[str, ...], values: Floats) -> Log:
    """The named channels from the columns of `values`, and the others as they were."""
    return log.with_channels(log.channels | log.with_matrix(names, values).channels)


def label_keys(values: Array) -> Array:
    """Labels in the form in which they are compared."""
    labels = as_text(values).tolist()
    keys = {label: folded(label) for label in set(labels) if label is not None}
    return np.array([keys.get(label) for label in labels], dtype=object)


class Encode(RowStep, saved_as="encode", version=2):
    """Keep the sensors named. Angles become sine and cosine, and labels a 0 or 1 each.

    Beyond its `fences` a number grows only by its logarithm, so that one wild value cannot
    drown the rest. One that spans orders of magnitude also gets a channel on a log scale, by
    the centre and width in `logarithms`. A number beyond its `limits` is taken as missing.
    """

    sensors: tuple[str, ...]
    angles: tuple[str, ...]
    labels: dict[str, tuple[str, ...]]
    fences: dict[str, tuple[float, float]]
    logarithms: dict[str, tuple[float, float]]
    limits: dict[str, tuple[float, float]] = field(default_factory=dict)

    @classmethod
    def upgrade(cls, saved: dict[str, Any], version: int) -> dict[str, Any]:
        return saved

    def transform(self, chunk: Log) -> Log:
        channels: dict[str, Floats] = {}
        for name in self.sensors:
            values = chunk.channels[name]
            if name in self.labels:
                keys = label_keys(values)
                absent = np.where(keys == None, np.nan, 0.0)  # noqa: E711
                channels |= {
                    derived(name, key): (keys == key) + absent for key in self.labels[name]
                }
            elif name in self.angles:
                channels[derived(name, "sine")] = np.sin(np.radians(values))
                channels[derived(name, "cosine")] = np.cos(np.radians(values))
            else:
                if name in self.limits:
                    low, high = self.limits[name]
                    values = np.where((values < low) | (values > high), np.nan, values)
                channels[name] = (
                    _soft_clipped(values, *self.fences[name]) if name in self.fences else values
                )
                if name in self.logarithms:
                    centre, width = self.logarithms[name]
                    channels[derived(name, "log")] = np.arcsinh((values - centre) / width)
        return chunk.with_channels(channels)

    def graph(self, row: GraphRow) -> GraphRow:
        plain = tuple(name for name in self.sensors if name not in (*self.labels, *self.angles))
        parts = self._numbers_graph(plain, row.channels.take(plain)) if plain else []
        for part, turn in (("sine", 0), ("cosine", np.pi / 2)) if self.angles else ():
            wave = (row.channels.take(self.angles) * (np.pi / 180) + turn).sin()
            parts.append(Named(tuple(derived(name, part) for name in self.angles), wave))
        for name, keys in self.labels.items():
            known, code = row.graph.labels.setdefault(name, []), row.channels.take([name])
            known += [key for key in keys if key not in known]
            is_own = code.equals([known.index(key) for key in keys]).as_number() + 0 * code
            parts.append(Named(tuple(derived(name, key) for key in keys), is_own))
        return replace(row, channels=Named.joined(*parts))

    def _numbers_graph(self, names: tuple[str, ...], values: Tensor) -> list[Named]:
        low, high = np.array([self.limits.get(name, (-np.inf, np.inf)) for name in names]).T
        numbers = Named(names, ((values < low) | (values > high)).where(np.nan, values))
        parts = [numbers]
        if fenced := tuple(name for name in names if name in self.fences):
            own, (low, high) = numbers.take(fenced), np.array([self.fences[n] for n in fenced]).T
            excess, width = own - own.clip(low, high), (high - low) / _FENCE_WIDTHS
            tamed = own - excess + excess.sign() * width * (1 + abs(excess) / width).log()
            parts.append(Named(fenced, tamed))
        if logged := tuple(name for name in names if name in self.logarithms):
            centre, width = np.array([self.logarithms[name] for name in logged]).T
            own = (numbers.take(logged) - centre) / width
            arcsinh = own.sign() * (abs(own) + (own * own + 1).sqrt()).log()
            parts.append(Named(tuple(derived(name, "log") for name in logged), arcsinh))
        return parts


def _soft_clipped(values: Floats, low: float, high: float) -> Floats:
    if not ((values < low) | (values > high)).any():
        return values
    inside, width = np.clip(values, low, high), (high - low) / _FENCE_WIDTHS
    return inside + np.sign(values - inside) * width * np.log1p(np.abs(values - inside) / width)


def common_labels(values: Array) -> tuple[str, ...]:
    """The labels that are frequent enough to learn from."""
    counts = Counter(label_keys(values[:: len(values) // 50_000 + 1]).tolist())
    counts.pop(None, None)
    ranked = sorted(counts, key=lambda label: (-counts[label], label))[:MOST_LABELS]
    return tuple(label for label in ranked if counts[label] >= max(3, counts.total() / 200))


def fit_encode(log: Log, taming: bool = True, exact: str | None = None) -> Encode:
    """Only a sensor that has wild values in training gets fences. `exact` stays as it is."""
    numeric = log.numeric()
    angles = tuple(name for name in numeric if name != exact and is_angle(name, log.channels[name]))
    fences, logarithms, limits = {}, {}, {}
    for name in (name for name in numeric if taming and name not in (*angles, exact)):
        present = log.channels[name][~np.isnan(log.channels[name])]
        shares = [0.005, 0.25, 0.5, 0.75, 0.995]
        sample = present[:: len(present) // 20_000 + 1]
        low, lower, median, upper, high = np.quantile(sample, shares).tolist()
        least, most = float(present.min()), float(present.max())
        if max(low - least, most - high) > high - low > 0:
            fences[name] = (low - (high - low), high + (high - low))
        elif most > least:
            reach = BELIEVABLE * (most - least)
            limits[name] = (least - reach, most + reach)
        if high - low > 30 * (upper - lower) > 0:
            logarithms[name] = (median, (upper - lower) / 2)
    labels = {n: common_labels(values) for n, values in log.channels.items() if n not in numeric}
    return Encode(tuple(log.channels), angles, labels, fences, logarithms, limits)
