"""Input too large to hold at once, read a piece at a time."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from leadline.errors import InputError, listed
from leadline.execution import progress
from leadline.io.cells import from_frame
from leadline.io.feeds import Feed, whole_lines
from leadline.io.locations import is_url
from leadline.io.reading import Account, NothingRead, assemble, read_tables
from leadline.io.sources import Source
from leadline.io.table import Table
from leadline.log import Log
from leadline.names import find
from leadline.settings import ReadSettings

_PACKED = 5  # about how much larger a packed file's text would be
_PACKED_SUFFIXES = (".gz", ".parquet", ".xlsx")


def whole_megabytes() -> float:
    """The most text that is read at once. A piece is a fifth of it."""
    return float(os.environ.get("LEADLINE_WHOLE_MB", 128))


def megabytes_of(sources: Sequence[Source]) -> float:
    return (
        sum(s.size * (_PACKED if s.name.lower().endswith(_PACKED_SUFFIXES) else 1) for s in sources)
        / 2**20
    )


def is_archive(sources: Sequence[Source], settings: ReadSettings, times: float = 1) -> bool:
    """Whether to read in pieces. Merging, resampling and turning tables need them whole."""
    whole = (
        settings.merge,
        settings.interval,
        settings.transpose,
        settings.long,
        settings.guessed.long,
    )
    if (
        any(whole)
        or settings.clock_offset
        or settings.weather
        or any(s.frame is not None for s in sources)
    ):
        return False
    return megabytes_of(sources) > times * whole_megabytes()


def pieces(
    sources: Sequence[Source], settings: ReadSettings, account: Account, label: str
) -> Iterator[tuple[Log, Table]]:
    """Rows in file order, each piece with the table it was read as. The run's column stays in
    it.
    """
    for source in progress(sources, label, len(sources)):
        try:
            yield from _pieces_of(source, settings, account)
        except InputError as error:
            if len(sources) == 1:
                raise InputError(
                    f"{source.name}: {str(error).removeprefix(source.name + ': ')}"
                ) from None
            if source.name not in account.skipped:
                account.failed.setdefault(source.name, str(error))
    if not account.paths:
        raise NothingRead(account)


def _pieces_of(
    source: Source, settings: ReadSettings, account: Account
) -> Iterator[tuple[Log, Table]]:
    feed, size = Feed(source.name, settings), int(whole_megabytes() * 2**20 / 5)
    with source.unpacked() as file:
        head = file.read(4)
    logs = _in_parquet(source, feed, size) if head == b"PAR1" else _in_text(source, feed, size)
    if megabytes_of([source]) * 2**20 <= size or head[:2] in (
        b"PK",
        b"\xd0\xcf",
        b"\xff\xfe",
        b"\xfe\xff",
    ):
        (table,) = read_tables([source], settings, account)
        ordered = (
            assemble([table], replace(settings, run=None, group=None), account).log
            if not settings.run
            else table.log
        )
        yield replace(ordered, run=np.zeros(len(ordered), np.int32)), table
        return
    for log in logs:
        account.notes.extend(feed.notes)
        if log is not None and feed.table is not None:
            if source.name not in account.paths:
                if np.mean(np.diff(log.time) < 0) > 0.5:
                    raise InputError(
                        "it is too large to turn around, and its newest row comes first. Sort it "
                        "by time."
                    )
                account.paths.append(source.name)
            yield log, feed.table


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


def needed_pieces(
    sources: Sequence[Source], settings: ReadSettings, needed: Sequence[str], account: Account
) -> Iterator[Log]:
    """Pieces with just the columns that a model needs, and the run's. A file that lacks one
    fails.
    """
    usable = False
    for log, table in pieces(sources, settings, account, "Predicting"):
        found = {name: find(name, log.channels) for name in (*needed, settings.run or "")}
        if absent := [name for name in needed if not found[name]]:
            account.failed[table.name] = f"the model needs the column {listed(map(repr, absent))}."
        else:
            usable = True
            yield log.with_channels({name: log.channels[own] for name, own in found.items() if own})
    if not usable:
        raise NothingRead(account)
