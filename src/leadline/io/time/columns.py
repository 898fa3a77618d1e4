"""Finding which columns tell the time."""

import re
from typing import Literal

import numpy as np
import polars as pl

from leadline.core.durations import SECONDS_IN
from leadline.core.names import find, folded, require, unit_of, words_of
from leadline.core.records import Floats
from leadline.core.settings import DecimalMark, ReadSettings
from leadline.io.time import stamps
from leadline.io.time.numeric import EXCEL_RANGE, clock_format, epoch_format, numbers_in

TimeKind = Literal["stamp", "date", "clock", "span", "number"]
_TIME_WORDS = {
    *("time", "timestamp", "datetime", "date", "epoch", "elapsed", "utc", "unixtime", "uptime"),
    *("zeit", "zeitstempel", "datum", "tid", "tidpunkt", "tijd", "temps", "tiempo", "fecha"),
}
_SAMPLE_CELLS = 40
_TIME_NAMES = {"t", "ts", "cycle", "cycles", "seconds", "sec", "secs", "millis", "micros", "ms"}
_QUALIFIERS = {
    *("stamp", "unix", "gps", "log", "local", "relative", "rel", "sample", "system", "in", "of"),
    *("since", "start", "day", "excel", "serial", *SECONDS_IN, *_TIME_WORDS),
}
_LENGTH_WORDS = {"duration", "lap", "steaming", "steamed", "running", "idle", "hours", "length"}
_PARTS = (("year", "yy", "yyyy"), ("month", "mm", "mo"), ("day", "dd"), ("hour", "hh", "hr"))
_SMALL_PARTS = (("minute", "min", "mn", "mm"), ("second", "sec", "ss"))


def sample_of(column: pl.Series) -> pl.Series:
    # Indexing is direct, whereas `gather_every` and `drop_nulls` each run a query.
    sample = column[np.arange(0, len(column), len(column) // _SAMPLE_CELLS + 1)]
    return sample.drop_nulls() if sample.has_nulls() else sample


def _named_time(name: str) -> bool:
    """'Time [s]' and 'unix_timestamp' name the time; 'time_to_failure' is a sensor."""
    words = set(words_of(name))
    return (
        (bool(words & _TIME_WORDS) and words <= _QUALIFIERS)
        or (len(words) == 1 and words <= _TIME_NAMES)
        or (words_of(name)[-1:] == ["timestamp"])
        or words_of(name) in (["t", unit] for unit in ("s", "ms", "sec"))
    )


def time_kind_of(column: pl.Series, mark: DecimalMark | None, first: bool) -> TimeKind | None:
    if column.dtype == pl.Duration:
        return "number"
    may_be_time = first or _named_time(column.name)
    if (column.dtype.is_numeric() and not may_be_time) or not column.count():
        return None
    sample = sample_of(column)
    if sample.is_empty() or sample.dtype.is_nested() or sample.dtype == pl.Boolean:
        return None
    if sample.dtype == pl.String or sample.dtype.is_temporal():
        spelled = _spelling(sample)
        if spelled or sample.dtype != pl.String:
            return spelled if spelled != "span" or may_be_time else None
    if not may_be_time:
        return None
    values = numbers_in(column.head(5000), mark or "point")
    values = values[~np.isnan(values)]
    if not len(values):
        return None
    if _numbers_are_dates(column.name, values):
        return "date"
    signs = np.sign(np.diff(values))
    if _named_time(column.name) and len(words_of(column.name)[0]) > 2:
        return "number" if signs.any() or len(values) < 3 else None
    # An unnamed first column, or T, might be a sensor: it must run one way, and T evenly.
    if not signs.any() or abs(signs.sum()) < 0.9 * np.count_nonzero(signs):
        return None
    if _named_time(column.name):
        measured = folded(unit_of(column.name) or "s") not in SECONDS_IN
        return None if measured or (column.name == "T" and not first) else "number"
    return "number" if epoch_format(values) and not unit_of(column.name) else None


def _spelling(sample: pl.Series) -> TimeKind | None:
    cells = [cell.strip() for cell in sample.cast(pl.String)]
    # Each test by polars takes a millisecond, and most columns are plainly one thing or the other.
    if not any(re.search(r"\d", cell) for cell in cells):
        return None
    if all(map(stamps.ISO.fullmatch, cells)) and not cells[0].startswith("1899"):
        return "date" if all(cell.endswith("00:00:00") for cell in cells) else "stamp"
    sample = pl.Series(cells)
    if stamps.share_of_spans(sample) > 0.5:
        return "span"
    if sample.str.contains(r"^1899-12-3\d ").all() or stamps.share_of_clocks(sample) > 0.5:
        return "clock"
    if stamps.share_of_dates(sample) > 0.5 and not sample.str.contains(r"^\d+$").all():
        timed = sample.str.contains(r"[\sT_]\d\d?[:.]?\d\d") & ~sample.str.contains("00:00:00$")
        return "stamp" if timed.any() else "date"
    return None


def _numbers_are_dates(name: str, values: Floats) -> bool:
    """Whole days under a name that says so: 20240131, or Excel's 45322."""
    if not {"date", "datum"} & set(words_of(name)) or (values % 1).any():
        return False
    middle = np.median(values)
    return bool(1970e4 < middle < 2100e4 or EXCEL_RANGE[0] < middle < EXCEL_RANGE[1])


def without_durations(
    frame: pl.DataFrame,
    kinds: dict[str, TimeKind],
    mark: DecimalMark | None,
    settings: ReadSettings,
) -> dict[str, TimeKind]:
    """Less the columns that go up and down, as the length of a lap or the hours steamed do.

    Rows may be shuffled, though, so one that is named as the time stays unless dates run on.
    """
    asked = (*(settings.time or "").split("+"), settings.time or "", *settings.guessed.time)
    dated = [name for name in kinds if kinds[name] in ("stamp", "date")]
    by_date = any(
        frame[name].head(5000).n_unique() > 0.9 * min(frame.height, 5000) for name in dated
    )

    def is_duration(name: str) -> bool:
        if name in dated or any(find(own, [name]) for own in asked):
            return False
        column = frame[name].head(5000)
        if kinds[name] == "number":
            seconds = numbers_in(column.to_physical(), mark)
            may_be = column.dtype == pl.Duration or by_date
            may_be = may_be and not (epoch_format(seconds) or clock_format(seconds))
        else:
            text = spelled_out(column)
            seconds = np.fmax(stamps.parse_clocks(text), stamps.parse_spans(text))
            may_be = not _named_time(name) and not (
                {"clock", "hora", "heure", "uhrzeit"} & {*words_of(name)}
            )
            if dated:
                return may_be and bool(_LENGTH_WORDS & {*words_of(name)})
        signs = np.sign(np.diff(seconds[~np.isnan(seconds)]))
        return bool(may_be and len(signs) > 5 and abs(signs.sum()) < 0.5 * np.abs(signs).sum())

    return {name: kind for name, kind in kinds.items() if not is_duration(name)}


def time_columns(
    frame: pl.DataFrame,
    kinds: dict[str, TimeKind],
    mark: DecimalMark | None,
    settings: ReadSettings,
) -> tuple[str, ...]:
    if settings.time is not None:
        if folded(settings.time) == "none" and not find(settings.time, frame.columns):
            return ()
        parts = [settings.time] if find(settings.time, frame.columns) else settings.time.split("+")
        named = tuple(require(part, frame.columns, "--time") for part in parts)
        partner = {"date": "clock", "clock": "date"}.get(kinds.get(named[0], ""))
        beside = [name for name in kinds if kinds[name] == partner] if len(named) == 1 else []
        return tuple(sorted([*named, *beside[:1]], key=lambda name: kinds.get(name) == "clock"))
    usual = [find(name, frame.columns) for name in settings.guessed.time]
    if usual and all(usual):
        return tuple(name for name in usual if name)
    first = {kinds[name]: name for name in reversed(_ranked_candidates(frame, kinds))}
    if "stamp" in first:
        return (first["stamp"],)
    if "date" in first and "clock" in first:
        return first["date"], first["clock"]
    counted = first.get("number")
    if "date" in first and counted and clock_format(numbers_in(frame[counted], mark)):
        return first["date"], counted
    if spread := _date_part_columns(frame):
        return spread
    alone: tuple[TimeKind, ...] = ("clock", "span", "number", "date")
    return next(((first[kind],) for kind in alone if kind in first), ())


def _ranked_candidates(frame: pl.DataFrame, kinds: dict[str, TimeKind]) -> list[str]:
    """The candidates, those named as the time first; less a calibration date or a lap time."""
    if len(kinds) < 2:
        return list(kinds)
    named = [name for name in kinds if _named_time(name)]
    running = [name for name in kinds if kinds[name] != "date" and _advances(frame[name])]
    dates = [name for name in kinds if kinds[name] == "date"]
    kept = [name for name in kinds if not running or name in (*named, *running, *dates)]
    return sorted(kept, key=lambda name: name not in named)


def _advances(column: pl.Series) -> bool:
    """Whether a column changes, and for the most part in one direction."""
    sample = sample_of(column)
    if sample.dtype != pl.String or stamps.share_of_clocks(sample) <= 0.5:
        return sample.n_unique() > 1
    signs = np.sign(np.diff(stamps.parse_clocks(column.head(5000))))
    return bool(abs(np.nansum(signs)) > 0.8 * np.nansum(np.abs(signs)))


def _date_part_columns(frame: pl.DataFrame) -> tuple[str, ...]:
    """Year, month, day and so on, each in a column of its own."""
    found: list[str] = []
    for spellings in (*_PARTS, *_SMALL_PARTS):
        # MM and mm are the month and the minute, in that order.
        free = (name for name in frame.columns if name not in found)
        if not (name := next((name for name in free if folded(name) in spellings), None)):
            break
        found.append(name)
    return tuple(found) if len(found) >= 3 else ()


def spelled_out(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        column = column.cast(pl.Int64, strict=False)
    return column.cast(pl.String).str.strip_chars()
