"""Which rows of a file belong together, by the columns that name runs and groups."""

from functools import reduce

import numpy as np
import polars as pl

from leadline.core.log import LONG_GAP_STEPS, Log, as_text, is_missing, stretches
from leadline.core.names import find
from leadline.core.records import Array, Integers
from leadline.core.settings import ReadSettings
from leadline.io.parsing.own_columns import RUN_COLUMN

Labels = tuple[tuple[str, str], ...]  # each of `label_columns`' keys, with a label


def label_columns(log: Log, settings: ReadSettings) -> dict[str, str]:
    """The columns that this log has for "group" and "run"; in one of ours, also for "file"."""
    ours = list(log.channels)[:2] == ["file", "row"]
    asked = {"group": settings.group, "run": settings.run or (RUN_COLUMN if ours else None)}
    columns = {
        key: found for key, name in asked.items() if name and (found := find(name, log.channels))
    }
    return columns | ({"file": "file"} if ours else {})


def rows_by_label(
    log: Log, columns: dict[str, str], above: dict[str, str]
) -> dict[Labels, Integers]:
    """The rows of each mix of labels, in order of appearance. `above` has the last row's labels."""
    if not columns:
        return {(): np.arange(len(log))}
    labels = {key: run_labels(log.channels[columns[key]], above.get(key)) for key in columns}
    above |= {key: str(values[-1]) for key, values in labels.items()}
    joined = reduce(lambda one, other: one + "\n" + other, labels.values())
    _, first, inverse = np.unique(joined, return_index=True, return_inverse=True)
    order = np.argsort(first[inverse], stable=True)
    return {
        tuple((key, str(values[order[rows.start]])) for key, values in labels.items()): order[rows]
        for rows in stretches(inverse[order])
    }


def run_labels(values: Array, earlier: str | None = None) -> Array:
    """A row without a label belongs with the row above, as under a merged cell.

    Where labels are written on every row, a long blank stretch between two others is its own.
    `earlier` is the label of the row before these.
    """
    texts = as_text(values)
    if not is_missing(texts).any():
        return texts.astype(str)
    labels = pl.Series([earlier, *texts], dtype=pl.String)
    above, below = labels.forward_fill(), labels.backward_fill()
    filled = above.fill_null(below).fill_null("").to_numpy()
    if (labels == labels.shift()).sum() > labels.count() / 2:
        unlabelled = (labels.is_null() & above.ne_missing(below)).to_numpy()
        for rows in stretches(unlabelled):
            if unlabelled[rows.start] and rows.stop - max(rows.start, 1) > LONG_GAP_STEPS:
                filled[rows] = "(blank)"
    return filled[1:].astype(str)
