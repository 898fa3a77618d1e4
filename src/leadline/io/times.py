"""Finding which columns tell the time, and reading it from them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from leadline.durations import SECONDS_IN
from leadline.errors import InputError
from leadline.io import stamps
from leadline.io.numbers import as_numbers
from leadline.log import Timebase, usual_step
from leadline.names import find, folded, require, unit_of, words_of
from leadline.records import Floats
from leadline.settings import DateOrder, DecimalMark, ReadSettings

Tells = Literal["stamp", "date", "clock", "span", "number"]

_TIME_WORDS = {
    *("time", "timestamp", "datetime", "date", "epoch", "elapsed", "utc", "unixtime", "uptime"),
    *("zeit", "zeitstempel", "datum", "tid", "tidpunkt", "tijd", "temps", "tiempo", "fecha"),
}
_TIME_NAMES = {"t", "ts", "cycle", "cycles", "seconds", "sec", "secs", "millis", "ms"}
_QUALIFIERS = {
    *("stamp", "unix", "gps", "log", "local", "relative", "rel", "sample", "system", "in", "of"),
    *("since", "start", "day", "excel", "serial", *SECONDS_IN, *_TIME_WORDS),
}
EPOCHS = {"epoch-s": 1.0, "epoch-ms": 1e3, "epoch-us": 1e6, "epoch-ns": 1e9}
_EPOCH_RANGE = (6e8, 4.2e9)  # 1989 to 2103
_EXCEL_RANGE, _EXCEL_1970 = (29_000, 73_000), 25_569
_PARTS = (("year", "yy", "yyyy"), ("month", "mm", "mo"), ("day", "dd"), ("hour", "hh", "hr"))
_FULL_YEARS = {year % 100: year for year in range(1969, 2069)}
_SMALL_PARTS = (("minute", "min", "mn", "mm"), ("second", "sec", "ss"))


@dataclass(frozen=True)
class Times:
    """`columns` gave the time, and `others` tell it again; none of them is a sensor."""

    seconds: Floats
    timebase: Timebase
    columns: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    format: str | None = None
    date_order: DateOrder | None = None


def read_times(
    frame: pl.DataFrame, units: dict[str, str], mark: DecimalMark | None, settings: ReadSettings
) -> Times:
    tells = {
        column.name: kind
        for place, column in enumerate(frame)
        if (kind := _tells(column, mark, first=place == 0))
    }
    columns = _chosen(frame, tells, mark, settings)
    others = tuple(name for name in tells if name not in columns)
    if not columns:
        return Times(np.arange(frame.height, dtype=float), "rows", others=others)
    times = _read(frame, columns, tells, units, mark, settings)
    if np.isnan(times.seconds).mean() > 0.5:
        example = frame[columns[0]].drop_nulls().head(1).to_list()
        raise InputError(
            f"column {columns[0]!r} cannot be read as time (it holds {(example or [''])[0]!r}). "
            "Name another with --time, or give its --time-format."
        )
    return replace(times, columns=columns, others=others)


def _sample(column: pl.Series) -> pl.Series:
    return column.gather_every(len(column) // 40 + 1).drop_nulls()


def _named_time(name: str) -> bool:
    """'Time [s]' and 'unix_timestamp' name the time; 'time_to_failure' is a sensor."""
    words = set(words_of(name))
    return (
        (bool(words & _TIME_WORDS) and words <= _QUALIFIERS)
        or (len(words) == 1 and words <= _TIME_NAMES)
        or words_of(name) in (["t", unit] for unit in ("s", "ms", "sec"))
    )


def _tells(column: pl.Series, mark: DecimalMark | None, first: bool) -> Tells | None:
    if column.dtype == pl.Duration:
        return "number"
    if column.dtype.is_temporal():
        column = _spelled(_sample(column))
    sample = _sample(column)
    if sample.is_empty() or sample.dtype.is_nested() or sample.dtype == pl.Boolean:
        return None
    if sample.dtype == pl.String:
        sample = sample.str.strip_chars()
        if stamps.share_of_spans(sample) > 0.5:
            return "span" if first or _named_time(column.name) else None
        if sample.str.contains(r"^1899-12-3\d ").all() or stamps.share_of_clocks(sample) > 0.5:
            return "clock"
        if stamps.share_of_dates(sample) > 0.5 and not sample.str.contains(r"^\d+$").all():
            timed = sample.str.contains(r"[\sT_]\d\d?[:.]?\d\d") & ~sample.str.contains("00:00:00$")
            return "stamp" if timed.any() else "date"
    if not (first or _named_time(column.name)):
        return None
    values = _numbers(column.head(5000), mark or "point")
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
    return "number" if _epoch_format(values) and not unit_of(column.name) else None


def _numbers_are_dates(name: str, values: Floats) -> bool:
    """Whole days under a name that says so: 20240131, or Excel's 45322."""
    if not {"date", "datum"} & set(words_of(name)) or (values % 1).any():
        return False
    middle = np.median(values)
    return bool(1970e4 < middle < 2100e4 or _EXCEL_RANGE[0] < middle < _EXCEL_RANGE[1])


def _chosen(
    frame: pl.DataFrame, tells: dict[str, Tells], mark: DecimalMark | None, settings: ReadSettings
) -> tuple[str, ...]:
    if settings.time is not None:
        if folded(settings.time) == "none" and not find(settings.time, frame.columns):
            return ()
        parts = [settings.time] if find(settings.time, frame.columns) else settings.time.split("+")
        named = tuple(require(part, frame.columns, "--time") for part in parts)
        partner = {"date": "clock", "clock": "date"}.get(tells.get(named[0], ""))
        beside = [name for name in tells if tells[name] == partner] if len(named) == 1 else []
        return tuple(sorted([*named, *beside[:1]], key=lambda name: tells.get(name) == "clock"))
    habit = [find(name, frame.columns) for name in settings.guessed.time]
    if habit and all(habit):
        return tuple(name for name in habit if name)
    first = {tells[name]: name for name in reversed(_likeliest(frame, tells))}
    if "stamp" in first:
        return (first["stamp"],)
    if "date" in first and "clock" in first:
        return first["date"], first["clock"]
    counted = first.get("number")
    if "date" in first and counted and _clock_format(_numbers(frame[counted], mark)):
        return first["date"], counted
    if spread := _spread_columns(frame):
        return spread
    alone: tuple[Tells, ...] = ("clock", "span", "number", "date")
    return next(((first[kind],) for kind in alone if kind in first), ())


def _likeliest(frame: pl.DataFrame, tells: dict[str, Tells]) -> list[str]:
    """The candidates, those named as the time first; less a calibration date or a lap time."""
    named = [name for name in tells if _named_time(name)]
    running = [name for name in tells if tells[name] != "date" and _runs_on(frame[name])]

    dates = [name for name in tells if tells[name] == "date"]
    kept = [name for name in tells if not running or name in (*named, *running, *dates)]
    return sorted(kept, key=lambda name: name not in named)


def _runs_on(column: pl.Series) -> bool:
    """Whether a column changes, and for the most part in one direction."""
    sample = _sample(column)
    if sample.dtype != pl.String or stamps.share_of_clocks(sample) <= 0.5:
        return sample.n_unique() > 1
    signs = np.sign(np.diff(stamps.parse_clocks(column.head(5000))))
    return bool(abs(np.nansum(signs)) > 0.8 * np.nansum(np.abs(signs)))


def _spread_columns(frame: pl.DataFrame) -> tuple[str, ...]:
    """Year, month, day and so on, each in a column of its own."""
    found: list[str] = []
    for spellings in (*_PARTS, *_SMALL_PARTS):
        # MM and mm are the month and the minute, in that order.
        free = (name for name in frame.columns if name not in found)
        if not (name := next((name for name in free if folded(name) in spellings), None)):
            break
        found.append(name)
    return tuple(found) if len(found) >= 3 else ()


def _read(
    frame: pl.DataFrame,
    columns: tuple[str, ...],
    tells: dict[str, Tells],
    units: dict[str, str],
    mark: DecimalMark | None,
    settings: ReadSettings,
) -> Times:
    column, kind = frame[columns[0]], tells.get(columns[0], "number")
    if len(columns) > 2:
        parts = [frame[name].cast(pl.Float64, strict=False).cast(pl.Int64) for name in columns]
        parts[0] = parts[0].replace(_FULL_YEARS)
        spelled = [part.cast(pl.String).str.zfill(2) for part in parts] + [pl.lit("00")] * 3
        column = frame.select(pl.format("{}-{}-{} {}:{}:{}", *spelled[:6])).to_series()
    elif len(columns) == 1 and _in_minutes_and_seconds(column.name, units, settings):
        return Times(stamps.across_hours(stamps.parse_minutes(_spelled(column))), "elapsed")
    elif "%" in (settings.time_format or ""):
        text = _spelled(column)
        if len(columns) == 2:
            digits = 6 if "%S" in (settings.time_format or "") else 4
            text = text.str.zfill(6) + " " + _clock_text(frame[columns[1]]).str.zfill(digits)
        return _read_with_format(text, settings)
    elif len(columns) == 2:
        return _from_date_and_clock(column, frame[columns[1]], mark, settings)
    elif column.dtype == pl.Duration:
        return Times(column.dt.total_microseconds().to_numpy() / 1e6, "elapsed")
    elif column.dtype in (pl.Datetime, pl.Date):
        zoned = getattr(column.dtype, "time_zone", None) is not None
        seconds = stamps.seconds_of(column)
        return _dated(stamps.Stamps(seconds, np.full(len(column), zoned)), settings)
    elif kind == "clock":
        seconds = stamps.parse_clocks(_clock_text(column))
        if np.mean(seconds > stamps.DAY + 3600) > 0.01:  # hours that count on past 24
            return Times(seconds, "elapsed")
        return Times(stamps.across_midnight(seconds), "day")
    elif kind == "span":
        return Times(stamps.across_hours(stamps.parse_spans(_spelled(column))), "elapsed")
    elif kind == "number" or _holds_digits(column):
        unit = units.get(column.name) or unit_of(column.name) or words_of(f"_ {column.name}")[-1:]
        return _from_numbers(column, "".join(unit), mark, settings)
    return _dated(
        stamps.parse_stamps(column, settings.date_order, settings.guessed.date_order), settings
    )


def _in_minutes_and_seconds(name: str, units: dict[str, str], settings: ReadSettings) -> bool:
    spelling = settings.time_format or units.get(name) or unit_of(name) or ""
    return folded(spelling) in ("%m:%s", "mm:ss", "m:ss", "m:s", "min:s", "min:sec")


def _from_date_and_clock(
    dates: pl.Series, clocks: pl.Series, mark: DecimalMark | None, settings: ReadSettings
) -> Times:
    text = _spelled(dates).str.replace(r"[ T]00:00:00(?:\.0+)?$", "")
    if _sample(text).str.contains(r"^\d{5}$").all():
        serials = text.cast(pl.Int32, strict=False)
        text = (serials - _EXCEL_1970).cast(pl.Date).cast(pl.String)
    order, habit = settings.date_order, settings.guessed.date_order
    if stamps.share_of_clocks(_clock_text(_sample(clocks))) > 0.5:
        return _dated(stamps.parse_stamps(text + " " + _clock_text(clocks), order, habit), settings)
    values = _numbers(clocks, mark)
    spelling = settings.time_format or _clock_format(values) or settings.guessed.time_format
    if spelling == "excel":
        since_midnight = np.round(values * stamps.DAY, 3)
    elif spelling in SECONDS_IN:
        since_midnight = values * SECONDS_IN[spelling]
    elif spelling == "hhmmss":
        since_midnight = stamps.unpacked_clocks(values)
    else:
        raise InputError(
            f"column {clocks.name!r} cannot be read as a time of day. Give its --time-format: "
            "hhmmss, excel for a fraction of a day, or a unit such as s."
        )
    days = stamps.parse_stamps(text, order, habit)
    times = _dated(replace(days, seconds=days.seconds + since_midnight), settings)
    return replace(times, format=spelling)


def _clock_format(values: Floats) -> str | None:
    """How numbers tell the time of day, if their steps show that they do."""
    values = values[~np.isnan(values)]
    if len(values) < 3:
        return None
    if values.min() >= 0 and values.max() < 1 and _steps_in_days(values):
        return "excel"
    clocks = stamps.unpacked_clocks(values)
    if values.max() < 10_000 or np.isnan(clocks).any():
        return None
    # Read as a plain number, 125959 to 130000 is a leap.
    return "hhmmss" if _leaps(stamps.across_midnight(clocks)) < _leaps(values) else None


def _leaps(values: Floats) -> int:
    steps = np.abs(np.diff(values))
    return int(np.sum(steps > 1.5 * usual_step(steps)))


def _steps_in_days(values: Floats) -> bool:
    """Elapsed seconds step by a round decimal; a minute or an hour, in days, does not."""
    step = usual_step(np.abs(np.diff(values)))
    return step < 1 and abs(step * 1000 - round(step * 1000)) > 1e-3


def _spelled(column: pl.Series) -> pl.Series:
    if column.dtype.is_float():
        column = column.cast(pl.Int64, strict=False)
    return column.cast(pl.String).str.strip_chars()


def _holds_digits(column: pl.Series) -> bool:
    return _spelled(_sample(column)).str.contains(r"^\d+$").all()


def _clock_text(column: pl.Series) -> pl.Series:
    """A workbook gives a time of day as a moment on its day zero."""
    return _spelled(column).str.replace(r"^1899-12-3\d ", "")


def _numbers(column: pl.Series, mark: DecimalMark | None) -> Floats:
    if column.dtype == pl.String:
        column = as_numbers(column.str.strip_chars(), mark)
    values = column.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.abs(values) < 1e20, values, np.nan)


def _dated(read: stamps.Stamps, settings: ReadSettings) -> Times:
    seconds = read.seconds
    if settings.timezone and not read.zoned.all():
        seconds = np.where(read.zoned, seconds, stamps.to_utc(seconds, settings.timezone))
    zoned = bool(settings.timezone) or read.zoned.any()
    return Times(seconds, "utc" if zoned else "calendar", date_order=read.order)


def _read_with_format(text: pl.Series, settings: ReadSettings) -> Times:
    spelling = settings.time_format or ""
    try:
        if not any(code in spelling for code in ("%d", "%e", "%j", "%F", "%D", "%s")):
            clocks = text.str.zfill(6).str.to_time(spelling, strict=False)
            return Times(stamps.across_midnight(clocks.cast(pl.Int64).to_numpy() / 1e9), "day")
        parsed = text.str.to_datetime(spelling, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format {spelling!r}: {str(error).splitlines()[0]}.") from None
    zoned = np.full(len(text), "z" in spelling)
    return _dated(stamps.Stamps(stamps.seconds_of(parsed), zoned), settings)


def _epoch_format(values: Floats) -> str | None:
    middle = np.nanmedian(values)
    low, high = _EPOCH_RANGE
    return next((name for name, per in EPOCHS.items() if low < middle / per < high), None)


def _from_numbers(
    column: pl.Series, unit: str, mark: DecimalMark | None, settings: ReadSettings
) -> Times:
    values = _numbers(column, mark)
    if np.isnan(values).all():
        return Times(values, "elapsed")
    spelling = settings.time_format or _number_format(column.name, values, folded(unit), settings)
    if spelling == "compact":
        return _dated(stamps.parse_stamps(_spelled(pl.Series(values)), None, None), settings)
    if spelling == "excel":
        seconds = np.round((values - _EXCEL_1970) * stamps.DAY, 3)
        times = _dated(stamps.Stamps(seconds, np.zeros(len(values), bool)), settings)
    elif spelling == "hhmmss":
        times = Times(stamps.across_midnight(stamps.unpacked_clocks(values)), "day")
    elif spelling in EPOCHS:
        times = Times(np.round(values / EPOCHS[spelling], 6), "utc")
    elif spelling in SECONDS_IN:
        times = Times(values * SECONDS_IN[spelling], "elapsed")
    else:
        raise InputError(
            f"--time-format {spelling!r} is none of: a unit such as s, ms or h; "
            f"{', '.join(EPOCHS)}; excel; hhmmss; a format such as '%d%m%Y %H%M'."
        )
    return replace(times, format=spelling)


def _number_format(name: str, values: Floats, unit: str, settings: ReadSettings) -> str:
    sample = values[:: len(values) // 1000 + 1]
    sample = sample if not np.isnan(sample).all() else values
    middle = np.nanmedian(sample)
    if 1970e10 < middle < 2100e10 or (1970e4 < middle < 2100e4 and "date" in folded(name)):
        return "compact"
    if (epoch := _epoch_format(sample)) and SECONDS_IN.get(unit, 0) in (0, 1 / EPOCHS[epoch]):
        return epoch
    if unit in SECONDS_IN:
        return unit
    habit = settings.guessed.time_format
    if habit == "hhmmss" or _clock_format(values) == "hhmmss":
        return "hhmmss"
    serial = _EXCEL_RANGE[0] < middle < _EXCEL_RANGE[1]
    if serial and (habit == "excel" or "date" in folded(name) or _steps_in_days(values)):
        return "excel"
    return "s"
