"""A log's rows as lines of output: in input order, each with its file, row and time."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl

from leadline.core.log import Log, Timebase
from leadline.core.records import Array, Floats, Integers
from leadline.io.parsing.own_columns import RUN_COLUMN, as_written

_YEAR_1, _YEAR_10000 = -62_135_596_800, 253_402_300_800


def series_of(name: str, values: Array) -> pl.Series:
    if values.dtype != object:
        return pl.Series(name, values, nan_to_null=True)
    return pl.Series(name, values.tolist(), pl.String)


def typed_times(seconds: Floats, timebase: Timebase, name: str = "time") -> pl.Series:
    if timebase in ("elapsed", "rows"):
        return series_of(name, np.round(seconds, 9))
    seconds = np.where((seconds > _YEAR_1) & (seconds < _YEAR_10000), seconds, np.nan)
    moments = pl.Series(name, np.round(seconds * 1e6).astype("datetime64[us]"))
    moments = moments.cast(pl.Datetime("us", "UTC")) if timebase == "utc" else moments
    return moments.dt.time() if timebase == "day" else moments


def times_as_text(times: pl.Series) -> pl.Series:
    return times.cast(pl.String).str.replace(" ", "T")


def times_of(log: Log, seconds: Floats | None = None, name: str = "time") -> pl.Series:
    """Times in their files' own form; as text if the files tell time in different ways."""
    seconds = log.time if seconds is None else seconds
    timebases = [file.timebase for file in log.files]
    if len(set(timebases)) == 1:
        return typed_times(seconds, timebases[0], name)
    of_row = np.array(timebases)[log.file]
    spelled = pl.Series(name, [None] * len(log), pl.String)
    for timebase in set(timebases):
        own = times_as_text(typed_times(seconds, timebase))
        spelled = own.zip_with(pl.Series(of_row == timebase), spelled)
    return spelled.alias(name)


def spell_time(seconds: float, timebase: Timebase) -> str:
    """ISO 8601: a moment, a time of day, or for elapsed time a duration."""
    if timebase in ("elapsed", "rows") or not _YEAR_1 < seconds < _YEAR_10000:
        return f"PT{seconds:.12g}S"
    moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
    if timebase == "day":
        return moment.time().isoformat()
    return (moment if timebase == "utc" else moment.replace(tzinfo=None)).isoformat()


def input_places(log: Log, paths: Sequence[str] = ()) -> Integers:
    """A number per row that grows as the rows came in: by file, in the order of `paths`."""
    place = {path: index for index, path in enumerate(paths)}
    ranks = np.array([place.get(file.name, index) for index, file in enumerate(log.files)])
    return (ranks[log.file] << 40) + log.row


def lines_of(
    log: Log, columns: Mapping[str, Array | pl.Series], paths: Sequence[str] = ()
) -> pl.DataFrame:
    files = pl.Series("file", [file.name for file in log.files])
    files = files if len(files) == len(log) == 1 else files[log.file]
    own = (v.alias(n) if isinstance(v, pl.Series) else series_of(n, v) for n, v in columns.items())
    frame = pl.DataFrame([files, pl.Series("row", log.row), times_of(log), *own])
    places = input_places(log, paths)
    return frame if (places[1:] > places[:-1]).all() else frame[np.argsort(places, stable=True)]


def table_lines(
    log: Log, labels: Mapping[str, dict[str, str]] | None, paths: Sequence[str]
) -> pl.DataFrame:
    """A log's channels, in a table that reads back as that log. `labels` describe its runs."""
    columns: dict[str, Array | pl.Series] = {as_written(n): v for n, v in log.channels.items()}
    if labels is not None:
        of_runs = ({RUN_COLUMN: run.name} | labels[run.name] for run in log.runs)
        columns |= {as_written(own.name): own.gather(log.run) for own in pl.DataFrame(of_runs)}
    return lines_of(log, columns, paths)
