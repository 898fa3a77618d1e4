"""`convert` and `read`: what was understood of an input, as one table."""

from pathlib import PurePath

import polars as pl

from leadline.core.errors import InputError, without_secrets
from leadline.core.log import as_text, concat
from leadline.core.settings import LogSettings
from leadline.io.account import Account
from leadline.io.output.guard import Guard
from leadline.io.output.lines import table_lines
from leadline.io.output.spool import Spool
from leadline.io.output.tables import write_blocks
from leadline.io.read_options import candidates
from leadline.io.reader import read
from leadline.io.sources import Data, find_sources
from leadline.io.where import rows_meeting


def tidy_table(data: Data, settings: LogSettings) -> tuple[Spool, dict[str, str], Account]:
    """The table in blocks, and its columns' units."""
    reading = read(data, settings, times=1)
    columns, paths = list(reading.log.channels), reading.account.paths
    chosen, spool, rows = candidates(reading.log, settings), Spool(paths), 0
    labels = reading.labels if settings.run or settings.group else None
    for batch in reading.batches():
        log = concat([chunk.spelled_as(columns) for chunk in batch])
        text = {
            name: as_text(log.channels[name]) for name in reading.guesses.text if name in chosen
        }
        if settings.where:
            log = log.with_channels(log.channels | text)
            log, text = log.take(rows_meeting(log, settings.where, may_be_none=True)), {}
        spool.add(table_lines(log.with_channels(log.channels | text).select(chosen), labels, paths))
        rows += len(log)
    if not rows:
        raise InputError(f"No row meets --where {settings.where!r}.")
    return spool, {n: unit for n, unit in reading.units.items() if n in chosen}, reading.account


def as_frame(data: Data, settings: LogSettings) -> pl.DataFrame:
    spool, _, account = tidy_table(data, settings)
    for name, cause in account.failed.items():
        raise InputError(f"{name}: {cause}")
    return pl.concat(spool, how="vertical_relaxed")


def convert_to(out: str, force: bool, data: Data, settings: LogSettings) -> Account:
    if out != "-" and PurePath(out).suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"--out {without_secrets(out)} must end in .parquet or .csv, or be -.")
    named = [source.location for source in find_sources(data) if source.frame is None]
    guard = Guard([*named, *settings.dbc, *filter(None, [settings.weather])], force)
    if out != "-":
        guard.check(out)
    spool, units, account = tidy_table(data, settings)
    with guard.file(out) as file:
        write_blocks(spool, file, out, units)
    return account
