"""From files to runs: which rows make a run, and which files continue one another."""

from collections import defaultdict
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from leadline.core.errors import listed
from leadline.core.log import (
    LONG_GAP_STEPS,
    Log,
    Run,
    as_text,
    concat,
    is_missing,
    stretches,
    usual_step,
)
from leadline.core.names import find, folded, require
from leadline.core.records import Array, Integers
from leadline.core.settings import ReadSettings
from leadline.io.kinship import grouped_apart, is_dated, likeness, span
from leadline.io.notes import Note
from leadline.io.runs.clock import in_order, oldest_first
from leadline.io.runs.merging import merged_loggers


def runs_of(files: list[Log], settings: ReadSettings, notes: list[Note]) -> list[Log]:
    """A log per run, each in order of time. `files` has a log per file, in file order."""
    pieces = [oldest_first(piece, notes) for file in files for piece in _split(file, settings)]
    if settings.run is None:
        chains = _continuing(pieces)
    else:
        by_name = defaultdict(list)
        for piece in pieces:
            sensors = frozenset(piece.channels) if is_dated(piece) else None
            by_name[piece.runs[0].name, sensors].append(piece)
        chains = [sorted(c, key=_start) if is_dated(c[0]) else c for c in by_name.values()]
    runs = [run for chain in chains for run in in_order(_joined(chain, notes), notes)]
    if settings.merge is not False and len(files) > 1:
        runs = merged_loggers(runs, settings, notes)
    return _named_apart(runs)


def _keyword(setting: str | None, word: str, log: Log) -> bool:
    return setting is not None and folded(setting) == word and not find(setting, log.channels)


def _split(file: Log, settings: ReadSettings) -> list[Log]:
    """A file's rows by run and group. The columns that name them are no longer channels."""
    path = file.files[0].name
    columns = {
        option: require(setting, file.channels, f"{path}: --{option}")
        for option, setting, word in (
            ("run", settings.run, "file"),
            ("group", settings.group, "folder"),
        )
        if setting is not None and not _keyword(setting, word, file)
    }
    folder = str(PurePath(path).parent) if settings.group and "group" not in columns else None
    if not columns:
        return [replace(file, runs=(Run(path, folder or path),))]
    labels = {option: run_labels(file.channels[column]) for option, column in columns.items()}
    key = np.strings.add(labels.get("group", ""), np.strings.add("\n", labels.get("run", "")))
    rest = file.select(name for name in file.channels if name not in columns.values())
    pieces = []
    for rows in rows_by_label(key):
        said = {option: f"{columns[option]} {label[rows[0]]}" for option, label in labels.items()}
        name = said.get("run", path)
        group = said.get("group", folder or name)
        piece = rest.take(rows)
        if file.files[0].timebase == "rows":
            piece = replace(piece, clock=np.arange(len(rows), dtype=float))
            piece = replace(piece, time=piece.clock)
        pieces.append(
            replace(piece, runs=(Run(name if group == name else f"{group}, {name}", group),))
        )
    return pieces


def label_column(log: Log, settings: ReadSettings) -> str | None:
    """The column that tells apart rows which share no history: the run's, or else the group's."""
    name = settings.run or settings.group
    return find(name, log.channels) if name else None


def rows_by_label(labels: Array) -> list[Integers]:
    """Each label's rows, in the order in which the labels first appear."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first[inverse], stable=True)
    return [order[rows] for rows in stretches(inverse[order])]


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
        unowned = (labels.is_null() & above.ne_missing(below)).to_numpy()
        for rows in stretches(unowned):
            if unowned[rows.start] and rows.stop - max(rows.start, 1) > LONG_GAP_STEPS:
                filled[rows] = "(blank)"
    return filled[1:].astype(str)


def _start(log: Log) -> float:
    return span(log)[0]


def _continuing(pieces: list[Log]) -> list[list[Log]]:
    chains: list[list[Log]] = [[piece] for piece in pieces if not is_dated(piece)]
    open_chains: list[list[Log]] = []
    for piece in sorted(filter(is_dated, pieces), key=_start):
        reach = (LONG_GAP_STEPS + 2) * usual_step(np.diff(piece.time))
        open_chains = [c for c in open_chains if span(c[-1])[1] >= _start(piece) - 100 * reach]
        fitting = [chain for chain in open_chains if _continues(chain[-1], piece, reach)]
        if fitting:
            max(fitting, key=lambda chain: likeness(chain[-1], piece)).append(piece)
        else:
            open_chains.append([piece])
            chains.append(open_chains[-1])
    place = {id(piece): index for index, piece in enumerate(pieces)}
    return sorted(chains, key=lambda chain: place[id(chain[0])])


def _continues(earlier: Log, later: Log, reach: float) -> bool:
    """The same sensors, and time that runs on; or overlaps, with the same readings."""
    shared = [name for name in earlier.numeric() if name in later.numeric()]
    (start, end), (next_start, next_end) = span(earlier), span(later)
    if not shared or grouped_apart(earlier, later) or next_start - end > reach:
        return False
    if min(end, next_end) - next_start < 0.2 * min(end - start, next_end - next_start):
        return True
    _, mine, theirs = np.intersect1d(earlier.time, later.time, return_indices=True)
    same = np.isclose(
        earlier.take(mine).matrix(shared), later.take(theirs).matrix(shared), equal_nan=True
    )
    return bool(len(mine)) and same.all(axis=1).mean() > 0.9


def _joined(chain: list[Log], notes: list[Note]) -> Log:
    if len(chain) > 1:
        names = [piece.files[0].name for piece in chain]
        notes.append(Note(names[0], "series", f"it is one series with {listed(names[1:], 3)}"))
    return concat([replace(piece, runs=chain[0].runs) for piece in chain])


def _named_apart(runs: list[Log]) -> list[Log]:
    """Runs that share a name, such as unit 1 of two files, get their file's name too."""
    names = [run.runs[0].name for run in runs]
    if len(set(names)) == len(names):
        return runs
    return [
        replace(run, runs=(replace(run.runs[0], name=f"{name} ({run.files[0].name})"),))
        for run, name in zip(runs, names, strict=True)
    ]
