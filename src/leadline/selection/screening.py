"""Columns that cannot help, whatever the target; and a first ranking of very many."""

from collections.abc import Collection, Mapping

import numpy as np

from leadline.core.log import Log, is_missing
from leadline.core.records import Array, Integers
from leadline.learning.forests import grow_lightgbm
from leadline.learning.splits import Examples
from leadline.learning.standard import Standard
from leadline.preparation.encoding import common_labels, label_keys
from leadline.selection.verdicts import Verdict, duplicate_of

_LEAST_COVERED = 0.5  # share of the rows that must be in runs which have the sensor
_LEAST_SHARED = 0.2  # share of a text column's rows that must have one of its common labels


def screen(
    log: Log, keep: Collection[str] = (), prices: Mapping[str, float] | None = None
) -> dict[str, Verdict]:
    """Verdicts on the constant, absent and duplicate columns. Of duplicates, the cheapest stays."""
    verdicts: dict[str, Verdict] = {}
    absent: dict[str, Verdict] = {}
    first_of: dict[bytes, list[str]] = {}
    starts = [rows.start for rows in log.run_slices()]
    lengths = np.diff([*starts, len(log)])
    for name in sorted(
        log.channels,
        key=lambda name: (name not in keep, (prices or {}).get(name, 0), len(name), name),
    ):
        values = log.channels[name]
        present = ~is_missing(values)
        covered = lengths[np.logical_or.reduceat(present, starts)].sum() / len(log)
        if not covered or _constant(values[present]):
            verdicts[name] = Verdict("constant", "it never changes" if covered else "it is empty")
        elif values.dtype == object and not _shares_labels(values[present]):
            verdicts[name] = Verdict("identifier", "nearly every row has a different text")
        elif name not in keep and (twin := _twin(name, log, first_of)):
            verdicts[name] = duplicate_of(twin)
        elif covered < _LEAST_COVERED and name not in keep:
            absent[name] = Verdict(
                "absent", f"it is missing from runs that hold {1 - covered:.0%} of the rows"
            )
    return verdicts if len(verdicts) + len(absent) == len(log.channels) else verdicts | absent


def _constant(values: Array) -> bool:
    return bool((values == values[0]).all())


def _shares_labels(values: Array) -> bool:
    keys = label_keys(values[:: len(values) // 5000 + 1])
    return bool(np.isin(keys, common_labels(values)).mean() > _LEAST_SHARED)


def _twin(name: str, log: Log, first_of: dict[bytes, list[str]]) -> str | None:
    values = log.channels[name]
    if values.dtype == object:
        return None
    alike = first_of.setdefault(values[:: len(values) // 500 + 1].tobytes(), [])
    twin = next((n for n in alike if np.array_equal(log.channels[n], values, equal_nan=True)), None)
    if twin is None:
        alike.append(name)
    return twin


def ranked_features(examples: Examples, linear: int, seed: int) -> Integers:
    """First the `linear` features that matching pursuit picks, then all by their use to trees."""
    features = Standard.fit(examples.features)(examples.features)
    left = target = examples.target - examples.target.mean()
    picked: list[int] = []
    for _ in range(linear):
        picked.append(int(np.argmax(np.abs(left.astype(np.float32) @ features))))
        left = target - features[:, picked] @ np.linalg.lstsq(features[:, picked], target)[0]
    settings = {
        "num_leaves": 8,
        "feature_fraction": 0.3,
        "extra_trees": True,
        "min_data_in_leaf": 5,
    }
    gains = grow_lightgbm(
        features, target, 60, seed=seed, max_bin=15, **settings
    ).feature_importance("gain")
    return np.concatenate([picked, np.argsort(-gains, kind="stable")])
