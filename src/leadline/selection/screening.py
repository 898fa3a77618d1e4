"""Columns that cannot help, whatever the target; and columns that give the target away."""

from collections.abc import Collection

import numpy as np

from leadline.core.log import Log, is_missing
from leadline.core.names import words_of
from leadline.core.records import Array, Floats
from leadline.preparation.encoding import common_labels, fit_encode, label_keys, sensor_of
from leadline.selection.correlation import pearson
from leadline.selection.verdicts import Verdict

_NEAR_COPY, _NEAR_COPY_BY_NAME = 0.995, 0.97


def screen(log: Log, keep: Collection[str] = ()) -> dict[str, Verdict]:
    """Verdicts on the constant, absent and duplicate columns. Of duplicates, the first stays."""
    verdicts: dict[str, Verdict] = {}
    absent: dict[str, Verdict] = {}
    first_of: dict[bytes, list[str]] = {}
    starts = [rows.start for rows in log.run_slices()]
    lengths = np.diff([*starts, len(log)])
    for name in sorted(log.channels, key=lambda name: (name not in keep, len(name), name)):
        values = log.channels[name]
        present = ~is_missing(values)
        covered = lengths[np.logical_or.reduceat(present, starts)].sum() / len(log)
        if not covered or _constant(values[present]):
            verdicts[name] = Verdict("constant", "it never changes" if covered else "it is empty")
        elif values.dtype == object and not _shares_labels(values[present]):
            verdicts[name] = Verdict("identifier", "nearly every row has a label of its own")
        elif name not in keep and (twin := _twin(name, log, first_of)):
            verdicts[name] = Verdict("twin", f"twin of {twin}")
        elif covered < 0.5 and name not in keep:
            absent[name] = Verdict("absent", f"the runs with {1 - covered:.0%} of the rows lack it")
    return verdicts if len(verdicts) + len(absent) == len(log.channels) else verdicts | absent


def _constant(values: Array) -> bool:
    return bool((values == values[0]).all())


def _shares_labels(values: Array) -> bool:
    keys = label_keys(values[:: len(values) // 5000 + 1])
    return np.isin(keys, common_labels(values)).mean() > 0.2


def _twin(name: str, log: Log, first_of: dict[bytes, list[str]]) -> str | None:
    values = log.channels[name]
    if values.dtype == object:
        return None
    alike = first_of.setdefault(values[:: len(values) // 500 + 1].tobytes(), [])
    twin = next((n for n in alike if np.array_equal(log.channels[n], values, equal_nan=True)), None)
    alike.extend([] if twin else [name])
    return twin


def near_copies(log: Log, target_name: str, target: Floats) -> dict[str, float]:
    """Inputs that are nearly the target itself, with their correlations."""
    found = {}
    rows = np.flatnonzero(~np.isnan(target))
    rows = rows[:: len(rows) // 50_000 + 1]
    sample = log.take(rows)
    for channel, values in fit_encode(sample, taming=False).run(sample).channels.items():
        pair = np.column_stack([values, target[rows]])[~np.isnan(values)]
        if len(pair) < 10 or (np.ptp(pair, axis=0) == 0).any():
            continue
        # A few glitches must not hide a copy.
        tame = np.clip(pair, *np.quantile(pair, [0.01, 0.99], axis=0))
        correlation = max(np.nan_to_num([pearson(each)[0, 1] for each in (pair, tame)]), key=abs)
        kindred = set(words_of(target_name)) <= set(words_of(name := sensor_of(channel)))
        if abs(correlation) >= (_NEAR_COPY_BY_NAME if kindred else _NEAR_COPY):
            found[name] = float(correlation)
    return found
