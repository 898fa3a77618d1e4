"""A table with a line per reading, turned into one with a column per sensor."""

from dataclasses import replace

import numpy as np
import polars as pl

from leadline.core.errors import InputError, counted
from leadline.core.log import Log, as_text, is_missing, usual_step
from leadline.core.names import find, folded, require, unit_of, words_of
from leadline.core.records import Floats
from leadline.core.settings import ReadSettings
from leadline.core.units import conversion, converted
from leadline.io.limits import check_columns
from leadline.io.notes import Note
from leadline.io.parsing.columns import Column
from leadline.io.sources import natural_order
from leadline.io.table import Table
from leadline.io.time.sweeps import starts_of, sweeps

_MOST_OVERWRITTEN = 0.05  # share of readings; more is a second source, and no correction
_SOURCE_WORDS = {"source", "src", "device", "host", "node", "logger", "station", "engine"}


def widened(table: Table, settings: ReadSettings) -> Table:
    """A table in long format with a column per sensor; any other table as it is."""
    named = long_columns(table, settings)
    if named is None:
        return table
    sensor_column, value_column = named
    log = table.log
    log, source_columns = _by_source(log, sensor_column, settings)
    run_column = find(settings.run, log.channels) if settings.run else None
    runs = as_text(log.channels[run_column]).astype(str) if run_column else np.zeros(len(log))
    runs = np.unique(runs, return_inverse=True)[1]
    usable = ~is_missing(log.channels[sensor_column]) & ~np.isnan(log.time)
    order = (
        np.lexsort((log.time, runs))
        if _grouped(log, sensor_column)
        else np.argsort(runs, stable=True)
    )
    order = order[usable[order]]
    log = log.take(order)
    labels, sensors = np.unique(
        as_text(log.channels[sensor_column]).astype(str), return_inverse=True
    )
    check_columns(len(labels))
    rows = sweeps(log.time, sensors)
    rows += np.cumsum(np.diff(runs[order], prepend=0) * (np.diff(rows, prepend=-1) == 0))
    last = np.append(starts_of(rows) - 1, len(rows) - 1)
    grid = np.full((len(labels), len(last)), np.nan)
    unit_column = find("unit", log.channels) or find("units", log.channels)
    unit_column = None if unit_column in (*named, run_column) else unit_column
    values, units = _in_one_unit(log, sensor_column, value_column, unit_column)
    grid[sensors, rows] = values

    by_name = dict(zip(labels.tolist(), grid, strict=True))
    consumed = {*named, *source_columns, *by_name, unit_column if units else None}
    columns = [
        replace(column, values=column.values[order][last], stray=None)
        for column in table.columns
        if column.name not in consumed
    ]
    columns += [
        Column(name, "number", by_name[name], units.get(name) or unit_of(name))
        for name in sorted(by_name, key=natural_order)
    ]
    channels = {c.name: c.values for c in columns if c.kind != "time"}
    text = f"{counted(len(rows), 'reading')} of {len(labels)} sensors became {len(last):,} rows"
    notes = [*table.notes, Note(table.name, "long-format", text)]
    if lost := np.count_nonzero((grid[sensors, rows] != values) & ~np.isnan(values)):
        if lost > _MOST_OVERWRITTEN * len(rows):
            raise InputError(
                f"{lost:,} readings have the same time and {sensor_column!r} as another, but a "
                "different value. If a column names their sources, give it to --run or --text."
            )
        text = f"{lost:,} readings were replaced by a later one with the same time and sensor"
        notes.append(Note(table.name, "long-format", text))
    if not usable.all():
        text = "readings without a time or a sensor are left out"
        notes.append(Note(table.name, "set-aside", text, rows=np.flatnonzero(~usable)))
    return replace(
        table,
        format=f"{table.format}, long format",
        columns=columns,
        log=Log.of(channels, log.time[last], log.files[0]),
        guesses=replace(table.guesses, long=",".join(named)),
        notes=notes,
    )


def _by_source(log: Log, sensor: str, settings: ReadSettings) -> tuple[Log, list[str]]:
    """Where two sources report under one name, their labels go before it; and their columns."""
    reserved = {folded(name) for name in (settings.run, settings.group, "unit", "units") if name}
    texts = [name for name, own in log.channels.items() if own.dtype == object and name != sensor]
    labels = {name: as_text(log.channels[name]).astype(str) for name in (sensor, *texts)}
    table = pl.DataFrame(labels | {"\0time": log.time})
    fixed = [name for name in texts if folded(name) in reserved]
    sources: list[str] = []
    for name in (name for name in texts if name not in fixed):
        keys = [sensor, *fixed, *sources]

        def distinct(*more: str, keys: list[str] = keys) -> int:
            return table.select(*keys, *more).n_unique()

        is_several = distinct() < distinct(name) < len(log) / 2
        separates = distinct(name, "\0time") > (1 + _MOST_OVERWRITTEN) * distinct("\0time")
        if is_several and (separates or _SOURCE_WORDS & set(words_of(name))):
            sources.append(name)
    if not sources:
        return log, []
    joined = table.select(pl.concat_str(*sources, sensor, separator=" ")).to_series()
    full = joined.set(pl.Series(is_missing(log.channels[sensor])), None).to_numpy()
    return log.with_channels(log.channels | {sensor: full}), sources


def _in_one_unit(
    log: Log, sensor_column: str, value_column: str, unit_column: str | None
) -> tuple[Floats, dict[str, str | None]]:
    """The values, each in the first unit of its sensor; and those units."""
    values, units = log.channels[value_column].copy(), dict[str, str | None]()
    if unit_column is None or log.channels[unit_column].dtype != object:
        return values, units
    sensors, spelled = as_text(log.channels[sensor_column]), log.channels[unit_column]
    for sensor, unit in dict.fromkeys(zip(sensors.tolist(), spelled.tolist(), strict=True)):
        first = units[sensor] = units.get(sensor) or unit
        if (found := conversion(unit, first)) is None:
            raise InputError(
                f"{sensor!r} is in {first} and in {unit}, which cannot be converted. If the column "
                f"{unit_column!r} names vehicles, give it to --run."
            )
        if found != (1, 0):
            rows = (sensors == sensor) & (spelled == unit)
            values[rows] = converted(sensor, values[rows], *found)
    return values, units


def _grouped(log: Log, sensor_column: str) -> bool:
    """Whether time runs back often, as when the file lists one sensor after another."""
    labels = log.channels[sensor_column]
    back = np.diff(log.time) < 0
    return bool(back.any() and (back.sum() > 2 or (labels[1:] != labels[:-1]).mean() < 0.5))


def long_columns(table: Table, settings: ReadSettings) -> tuple[str, str] | None:
    """The columns of sensor and value, if the table is in long format."""
    channels = table.log.channels
    if settings.long and folded(settings.long) == "none":
        return None
    for spelled in filter(None, (settings.long, settings.guessed.long)):
        sensor, _, value = spelled.partition(",")
        if spelled == settings.long or (find(sensor, channels) and find(value, channels)):
            sensor, value = (require(name, channels, "--long") for name in (sensor, value))
            if channels[value].dtype == object or table.log.files[0].timebase == "rows":
                raise InputError("--long needs a time column, and numbers in its value column.")
            return sensor, value
    measured = [column.name for column in table.columns if column.kind == "number"]
    reserved = {folded(name) for name in (settings.run, settings.group) if name}
    labels = [c.name for c in table.columns if c.kind == "text" and folded(c.name) not in reserved]
    if table.log.files[0].timebase == "rows" or len(table.log) < 4:
        return None
    labels.sort(key=lambda name: bool(_SOURCE_WORDS & set(words_of(name))))
    sensor_column = next((name for name in labels if _alternates(table.log, name)), None)
    if sensor_column is None:
        return None
    if len(measured) == 1:
        return sensor_column, measured[0]
    table.notes.append(
        Note(
            table.name,
            "long-format",
            f"its labels alternate. If they are sensors, use --long {sensor_column},VALUE_COLUMN. "
            f"If they are vehicles, use --run {sensor_column}",
            sensor_column,
        )
    )
    return None


def _alternates(log: Log, name: str) -> bool:
    """Whether several labels report side by side, as sensors do; a gear or a mode does not."""
    labels = log.channels[name][:20_000]
    distinct = len(set(labels.tolist()))
    if not 2 <= distinct <= len(labels) / 2:
        return False
    time = log.time[: len(labels)]
    steps = np.diff(np.sort(time))
    own = np.abs(np.diff(time[labels == labels[0]]))
    in_bursts = np.mean(steps < 0.2 * usual_step(own) / distinct) > 0.2
    alternating = np.mean(labels[1:] != labels[:-1]) > 0.95
    return bool(in_bursts or alternating)
