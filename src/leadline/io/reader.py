"""The way in: whatever the user named becomes one log, with an account of what was done."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePath
from typing import Any

from leadline.core.durations import parse_duration
from leadline.core.errors import InputError, needs_columns, unknown
from leadline.core.execution import parallel_map
from leadline.core.log import Log, concat
from leadline.core.names import folded
from leadline.core.settings import Guesses, ReadSettings
from leadline.io.account import Account, NothingRead
from leadline.io.formats.registry import read_cells
from leadline.io.limits import NotData
from leadline.io.long_format import widened
from leadline.io.parsing.numbers import Ambiguous
from leadline.io.runs.positions import with_range_and_bearing
from leadline.io.runs.resampling import resampled
from leadline.io.runs.series import runs_of
from leadline.io.runs.weather import with_weather
from leadline.io.sources import Data, Source, find_sources
from leadline.io.table import Table, make_table

_OTHER_SUFFIXES = {
    *(".md", ".rst", ".html", ".htm", ".pdf", ".doc", ".docx", ".py", ".ipynb", ".toml", ".yaml"),
    *(".yml", ".ini", ".xml", ".png", ".jpg", ".jpeg", ".svg", ".zip", ".leadline"),
}


@dataclass(frozen=True)
class Reading:
    log: Log
    units: dict[str, str]
    guesses: Guesses
    account: Account


def read(data: Data, settings: ReadSettings, leave_out: Iterable[str] = ()) -> Reading:
    account = Account()
    tables = read_tables(find_sources(data, leave_out), settings, account)
    return assemble(tables, settings, account)


def assemble(
    tables: list[Table], settings: ReadSettings, account: Account, needed: Sequence[str] = ()
) -> Reading:
    """Tables as one log. `needed` columns take that spelling, and a run that lacks one fails."""
    spelling = _spellings([list(needed), *(list(table.log.channels) for table in tables)])
    files = [
        table.log.with_channels({spelling[k]: values for k, values in table.log.channels.items()})
        for table in tables
    ]
    runs = runs_of(_offset(files, settings.clock_offset), settings, account.notes)
    if settings.interval:
        interval = parse_duration(settings.interval, "--interval")
        if interval <= 0:
            raise InputError("--interval must be longer than zero.")
        runs = [resampled(run, interval, settings.interpolate) for run in runs]
    if settings.origin:
        runs = [with_range_and_bearing(run, settings.origin) for run in runs]
    if settings.weather:
        runs = with_weather(runs, settings.weather)
    log = concat(_complete(runs, needed, account))
    columns = (column for table in tables for column in table.columns)
    units = {spelling.get(c.name, c.name): c.unit for c in columns if c.unit}
    return Reading(log, units, _pooled([table.guesses for table in tables]), account)


def read_tables(sources: Sequence[Source], settings: ReadSettings, account: Account) -> list[Table]:
    """Every source that can be read. It is an error if none can, or if one is ambiguous."""
    results, _ = attempt_each(read_table, sources, settings, "Reading")
    tables = []
    for source, result in zip(sources, results, strict=True):
        if isinstance(result, Table):
            tables.append(result)
            account.paths.append(source.name)
            account.notes.extend(result.notes)
        elif isinstance(result, Ambiguous) or (source.named and len(sources) == 1):
            raise InputError(f"{source.name}: {result}")
        else:
            account.pass_over(source, result)
    if not tables:
        raise NothingRead(account)
    return tables


def attempt_each(
    read: Callable[[Source, ReadSettings], Any],
    sources: Sequence[Source],
    settings: ReadSettings,
    label: str,
) -> tuple[list[Any], ReadSettings]:
    """What `read` gives for each source, or its `InputError`; and the settings with their habits.

    What the results have `guesses` of settles the sources that are ambiguous alone.
    """
    results = parallel_map(partial(_attempt, read, settings), sources, label)
    read_well = (result for result in results if not isinstance(result, InputError))
    known = _pooled([settings.guessed, *(result.guesses for result in read_well)])
    habits = replace(settings.guessed, date_order=known.date_order, decimal=known.decimal)
    settings = replace(settings, guessed=habits)
    return [
        _attempt(read, settings, source) if isinstance(result, Ambiguous) else result
        for source, result in zip(sources, results, strict=True)
    ], settings


def _attempt(
    read: Callable[[Source, ReadSettings], Any], settings: ReadSettings, source: Source
) -> Any:
    try:
        return read(source, settings)
    except InputError as error:
        return error


def read_table(source: Source, settings: ReadSettings) -> Table:
    if not source.named and source.suffix in _OTHER_SUFFIXES:
        raise NotData("it is not a log.")
    cells, usual = read_cells(source, settings), settings.guessed.width
    if settings.transpose and _differs(cells.frame.width, usual):
        return read_table(source, replace(settings, transpose=False))
    table = make_table(source.name, cells, settings)
    if _differs(width := table.guesses.width, usual):
        raise InputError(f"it has no header and {width} columns, where earlier files had {usual}.")
    return widened(table, settings)


def _differs(width: int | None, usual: int | None) -> bool:
    """A column more or less may be the target."""
    return width is not None and usual is not None and abs(width - usual) > 1


def _complete(runs: list[Log], needed: Sequence[str], account: Account) -> list[Log]:
    lacking = {
        file.name: f"{needs_columns(absent)} {unknown('column', absent[0], run.channels)}"
        for run in runs
        if (absent := [name for name in needed if name not in run.channels])
        for file in run.files
    }
    complete = [run for run in runs if run.files[0].name not in lacking]
    if not complete:
        raise InputError("{}: {}".format(*next(iter(lacking.items()))))
    account.failed |= lacking
    return complete


def _spellings(names: list[list[str]]) -> dict[str, str]:
    """Each name's first spelling. Names that one file tells apart by case alone stay apart."""
    apart = set()
    for own in names:
        keys = [folded(name) for name in own]
        if len(set(keys)) < len(keys):
            apart |= {key for key in keys if keys.count(key) > 1}
    first: dict[str, str] = {}
    return {
        name: name if folded(name) in apart else first.setdefault(folded(name), name)
        for own in names
        for name in own
    }


def _pooled(all_guesses: list[Guesses]) -> Guesses:
    def first(found: Iterable[Any]) -> Any:
        return next(filter(None, found), None)

    missing: dict[str, tuple[float, ...]] = {}
    for guesses in all_guesses:
        for name, codes in guesses.missing.items():
            missing[name] = tuple(dict.fromkeys((*missing.get(name, ()), *codes)))
    text = dict.fromkeys(name for guesses in all_guesses for name in guesses.text)
    numbers = dict.fromkeys(n for guesses in all_guesses for n in guesses.numbers if n not in text)
    return Guesses(
        time=first(guesses.time for guesses in all_guesses) or (),
        time_format=first(guesses.time_format for guesses in all_guesses),
        date_order=first(guesses.date_order for guesses in all_guesses),
        decimal=first(guesses.decimal for guesses in all_guesses),
        long=first(guesses.long for guesses in all_guesses),
        width=first(guesses.width for guesses in all_guesses),
        text=tuple(text),
        numbers=tuple(numbers),
        missing=missing,
    )


def _offset(files: list[Log], offsets: Sequence[str]) -> list[Log]:
    for spelled in offsets:
        pattern, _, duration = spelled.rpartition("=")
        if not pattern:
            raise InputError(
                f"--clock-offset takes FILE=DURATION, such as gps.csv=-2s, not {spelled!r}."
            )
        seconds = parse_duration(duration, "--clock-offset")
        files = [
            replace(file, time=file.time + seconds, clock=file.clock + seconds)
            if _is_named(file.files[0].name, pattern)
            else file
            for file in files
        ]
    return files


def _is_named(path: str, pattern: str) -> bool:
    return PurePath(path).match(pattern) or PurePath(path).name.split(".")[0] == pattern


def check_offsets(offsets: Sequence[str], paths: Sequence[str]) -> None:
    for pattern in (spelled.rpartition("=")[0] for spelled in offsets):
        if pattern and not any(_is_named(path, pattern) for path in paths):
            raise InputError(f"--clock-offset: {unknown('file', pattern, paths)}")
