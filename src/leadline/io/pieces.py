"""One file that is too large to hold, cut into tables of a bounded size."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.log import Log, concat
from leadline.core.settings import ReadSettings
from leadline.io.feed import Feed, whole_lines
from leadline.io.formats.registry import PARQUET, can_be_cut
from leadline.io.limits import NotData
from leadline.io.locations import is_url
from leadline.io.parsing.cells import from_frame
from leadline.io.parsing.numbers import Ambiguous
from leadline.io.reader import read_table
from leadline.io.runs.clock import SHUFFLED, in_order, oldest_first
from leadline.io.runs.positions import with_range_and_bearing
from leadline.io.runs.series import label_column, rows_by_label, run_labels
from leadline.io.sources import Source
from leadline.io.table import Table

_PACKED = 5  # about how much larger a packed file's text would be
_PACKED_SUFFIXES = (".gz", ".parquet", ".xlsx")
_BLOCKS_TO_FIND_A_ROW = 4


def unpacked_size(source: Source) -> int:
    return source.size * (_PACKED if source.name.lower().endswith(_PACKED_SUFFIXES) else 1)


def pieces_of(source: Source, settings: ReadSettings, size: int) -> Iterator[Table]:
    """Tables of about `size` bytes of text, each with its runs apart and in order of time.

    A file that is shuffled, or has its newest row first, can only be put in order whole.
    """
    with source.unpacked() as file:
        head = file.read(4096)
    if unpacked_size(source) > size and can_be_cut(head):
        pieces = _put_in_order(_cut(source, settings, size, head.startswith(PARQUET)), settings)
        if (first := next(pieces, None)) is None:
            raise NotData("it holds no table of numbers.")
        if np.count_nonzero(np.diff(first.log.row) < 0) <= SHUFFLED * len(first.log):
            yield first
            yield from pieces
            return
    whole = read_table(source, settings)
    if settings.origin:
        whole = replace(whole, log=with_range_and_bearing(whole.log, settings.origin))
    yield from _put_in_order(iter([whole]), settings)


def _put_in_order(tables: Iterator[Table], settings: ReadSettings) -> Iterator[Table]:
    above = None
    for table in tables:
        log, runs = table.log, [table.log]
        if column := label_column(log, settings):
            labels = run_labels(log.channels[column], above)
            log = log.with_channels(log.channels | {column: labels.astype(object)})
            above, runs = labels[-1], [log.take(rows) for rows in rows_by_label(labels)]
        notes = list(table.notes)
        ordered = concat(
            [part for run in runs for part in in_order(oldest_first(run, notes), notes)]
        )
        yield replace(table, log=replace(ordered, run=log.run, runs=log.runs), notes=notes)


def _cut(source: Source, settings: ReadSettings, size: int, parquet: bool) -> Iterator[Table]:
    feed, notes = Feed(source.name, settings), []
    for number, log in enumerate((_in_parquet if parquet else _in_text)(source, feed, size), 1):
        notes += feed.notes
        if feed.table is None and number == _BLOCKS_TO_FIND_A_ROW:
            return
        if log is not None and feed.table is not None:
            orders = {feed.table.guesses.date_order, feed.settings.guessed.date_order} - {None}
            if "year-first" in orders and len(orders) > 1 and not settings.date_order:
                raise Ambiguous(
                    "its later dates seem to start with the year. Give its --date-order."
                )
            yield replace(feed.table, log=log, notes=notes)
            notes = []


def _in_text(source: Source, feed: Feed, size: int) -> Iterator[Log | None]:
    with source.unpacked() as file:
        yield from map(feed.lines, whole_lines(file, size))
    yield feed.lines(b"", last=True)


def _in_parquet(source: Source, feed: Feed, size: int) -> Iterator[Log | None]:
    try:
        with _on_disk(source) as path:
            frame = pl.scan_parquet(path, glob=False)
            rows = max(size // (8 * len(frame.collect_schema())), 100)
            for start in range(0, frame.select(pl.len()).collect().item(), rows):
                feed.notes = []
                yield feed.cells(from_frame(frame.slice(start, rows).collect(), "Parquet"))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise InputError(f"it cannot be read as Parquet: {error}") from None


@contextmanager
def _on_disk(source: Source) -> Iterator[str | Path]:
    """A plain local file. polars would open a URL its own way, without fsspec's settings."""
    if not is_url(source.location) and not source.name.lower().endswith(".gz"):
        yield source.location
        return
    with tempfile.TemporaryDirectory(prefix="leadline-") as scratch:
        with source.unpacked() as file, (path := Path(scratch, "copy")).open("wb") as copy:
            shutil.copyfileobj(file, copy)
        yield path
