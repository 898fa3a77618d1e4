"""Options of reading that name files, and those for which an input turns out to have no use."""

from collections.abc import Sequence
from pathlib import PurePath

from leadline.core.durations import parse_duration
from leadline.core.errors import InputError, unknown
from leadline.core.log import DATED, Log
from leadline.core.names import matching
from leadline.core.options import refuse
from leadline.core.settings import TEXT_OPTIONS, LogSettings, ReadSettings
from leadline.io.runs.positions import position_columns
from leadline.io.survey import Surveyed


def clock_offset(path: str, offsets: Sequence[str]) -> float:
    """The seconds to add to a file's times."""
    return sum(seconds for pattern, seconds in map(_offset, offsets) if _is_named(path, pattern))


def _offset(spelled: str) -> tuple[str, float]:
    pattern, _, duration = spelled.rpartition("=")
    if not pattern:
        raise InputError(
            f"--clock-offset takes FILE=DURATION, such as gps.csv=-2s, not {spelled!r}."
        )
    return pattern, parse_duration(duration, "--clock-offset")


def _is_named(path: str, pattern: str) -> bool:
    return PurePath(path).match(pattern) or PurePath(path).name.split(".")[0] == pattern


def refuse_unused(given: ReadSettings, files: Sequence[Surveyed]) -> None:
    """Refuse each option of reading that none of these files has a use for."""
    tables = [table for file in files for table in file.tables]
    paths = [file.source.name for file in files]
    columns = dict.fromkeys(column.name for table in tables for column in table.columns)
    matching(given.text, columns, "--text")
    matching(given.number, columns, "--number")
    for pattern, _ in map(_offset, given.clock_offset):
        if not any(_is_named(path, pattern) for path in paths):
            raise InputError(f"--clock-offset: {unknown('file', pattern, paths)}")
    timebases = {table.log.files[0].timebase for table in tables}
    taken = {option for table in tables for option in table.options}
    reasons = dict.fromkeys({*TEXT_OPTIONS, "sheet", "dbc"} - taken, "on files of this format")
    if timebases.isdisjoint(DATED):
        reasons |= dict.fromkeys(("timezone", "date_order"), "on logs without dates")
    if timebases == {"rows"}:
        reasons["time_format"] = "on logs without a time column"
    sensors = [{name for part in file.parts for name in part.log.channels} for file in files]
    if "interpolate" not in taken and not (
        given.interval or given.merge or (given.merge is None and not set.intersection(*sensors))
    ):
        reasons["interpolate"] = "without --interval, or loggers to merge"
    if len(files) == 1 and given.merge:
        reasons["merge"] = "on one file"
    if given.origin and not any(position_columns(table.log) for table in tables):
        reasons["origin"] = "without columns of latitude and longitude"
    refuse(given, reasons)


def candidates(log: Log, settings: LogSettings) -> list[str]:
    """The columns that --input and --exclude leave."""
    allowed = matching(settings.input or ["*"], log.channels, "--input")
    excluded = matching(settings.exclude, log.channels, "--exclude")
    return [name for name in allowed if name not in excluded]
