"""A table's time, read from the columns that tell it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from leadline.core.durations import SECONDS_IN
from leadline.core.errors import InputError
from leadline.core.log import Timebase, usual_step
from leadline.core.names import folded, unit_of, words_of
from leadline.core.records import Floats
from leadline.core.settings import DateOrder, DecimalMark, ReadSettings
from leadline.io.time import stamps
from leadline.io.time.columns import (
    TimeKind,
    sample_of,
    spelled_out,
    time_columns,
    time_kind_of,
    without_durations,
)
from leadline.io.time.numeric import (
    EPOCHS,
    EXCEL_1970,
    clock_format,
    finite_times,
    number_format,
    numbers_in,
)

_COMPARED_ROWS = 5000
_SUBSECOND_UNITS = ("ms", "us", "ns")
_FULL_YEARS = {year % 100: year for year in range(1969, 2069)}


@dataclass(frozen=True)
class Times:
    """`columns` gave the time, and `others` tell it again; none of them is a sensor.

    `period` is after how long they repeat, if they do: a day, an hour, or for each row the length
    of its zone's repeated hour. `dates` are as in `Stamps`.
    """

    seconds: Floats
    timebase: Timebase
    columns: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    format: str | None = None
    date_order: DateOrder | None = None
    dates: tuple[str, ...] = ()
    period: float | Floats = 0.0

    def following(self, earlier: float) -> Floats:
        """The seconds, running on from the time of the row before these."""
        known = self.seconds[~np.isnan(self.seconds)]
        if not len(known) or np.isnan(earlier) or not np.any(self.period):
            return self.seconds
        if isinstance(self.period, np.ndarray):
            return self.seconds + self.period * (self.seconds < earlier - self.period / 2)
        turns = earlier // self.period - known[0] // self.period
        turns += known[0] + turns * self.period < earlier - self.period / 2
        return self.seconds + turns * self.period


def read_times(
    frame: pl.DataFrame, units: dict[str, str], mark: DecimalMark | None, settings: ReadSettings
) -> Times:
    frame, units = _without_decoration(frame, units)
    kinds = {
        column.name: kind
        for place, column in enumerate(frame)
        if (kind := time_kind_of(column, mark, first=place == 0))
    }
    kinds = without_durations(frame, kinds, mark, settings)
    columns = time_columns(frame, kinds, mark, settings)
    if not columns:
        return Times(np.arange(frame.height, dtype=float), "rows", others=tuple(kinds))

    def read(frame: pl.DataFrame, columns: tuple[str, ...], format: str | None = None) -> Times:
        zone = stamps.zone_in(" ".join(f"{name} {units.get(name, '')}" for name in columns))
        own = replace(settings, timezone=settings.timezone or zone)
        own = replace(own, time_format=format) if format else own
        others = tuple(name for name in kinds if name not in columns)
        return replace(
            _read(frame, columns, kinds, units, mark, own), columns=columns, others=others
        )

    format = None
    if settings.time is None and len(kinds) > len(columns) and columns != settings.guessed.time:
        head = frame.head(_COMPARED_ROWS)
        candidates = [read(head, columns)]
        for name in (name for name in kinds if name not in columns and kinds[name] != "date"):
            with suppress(InputError):
                candidates.append(read(head, (name,)))
        columns, format = _finest(candidates, units, settings)
    elif columns == settings.guessed.time and settings.guessed.time_format in _SUBSECOND_UNITS:
        format = settings.time_format or (
            None if _has_unit(columns[0], units) else settings.guessed.time_format
        )
    return read(frame, columns, format)


def _without_decoration(
    frame: pl.DataFrame, units: dict[str, str]
) -> tuple[pl.DataFrame, dict[str, str]]:
    """Times without quotes or brackets around them, and without a unit in every cell."""
    for column in frame.iter_columns():
        first = next(filter(None, column.head(20)), "") if column.dtype == pl.String else ""
        is_wrapped = re.fullmatch(r"\s*['\[(]\d+[-/.:][\w\s/.:+-]{3,}['\])]\s*", first)
        suffix = re.fullmatch(r"[\d.,]+ ?([^\W\d]+)", first)
        if is_wrapped and not re.fullmatch(r"\W*[\d.]+\)", first):
            frame = frame.with_columns(column.str.strip_chars(" '[]()"))
        elif suffix and suffix[1] in SECONDS_IN:
            frame = frame.with_columns(column.str.strip_suffix(suffix[1]))
            units = units | {column.name: suffix[1]}
    return frame, units


def _has_unit(name: str, units: dict[str, str]) -> bool:
    return folded(units.get(name) or unit_of(name) or "".join(words_of(name)[-1:])) in SECONDS_IN


def _finest(
    candidates: list[Times], units: dict[str, str], settings: ReadSettings
) -> tuple[tuple[str, ...], str | None]:
    """The columns of the first clock, unless it is coarse and another keeps the same time finely.

    Also gives the unit of a bare count, where another clock shows it.
    """

    def span(times: Times) -> float:
        return float(np.fmax.reduce(times.seconds) - np.fmin.reduce(times.seconds))

    def rising_share(times: Times) -> float:
        return float(np.mean(np.diff(times.seconds, prepend=-np.inf) > 0))

    def agree(seconds: float, other: Times) -> bool:
        slack = usual_step(np.diff(other.seconds)) + 0.1 * span(other)
        return span(other) > 0 and abs(seconds - span(other)) <= slack

    def matching_unit(times: Times, others: list[Times]) -> str | None:
        """The unit in which a bare count agrees with another clock."""
        is_bare = times.format == "s" and not _has_unit(times.columns[0], units)
        fitting = (
            u for u in _SUBSECOND_UNITS for o in others if agree(span(times) * SECONDS_IN[u], o)
        )
        return next(fitting, None) if is_bare and not settings.time_format else None

    first, *others = candidates
    for other in sorted(others, key=rising_share, reverse=True):
        if rising_share(other) > max(2 * rising_share(first), 0.5) and not settings.time_format:
            if not span(first) > 0 or agree(span(other), first):
                return other.columns, None
            if unit := matching_unit(other, [first]):
                return other.columns, unit
    is_confirmed = any(agree(span(first), other) for other in others)
    return first.columns, None if is_confirmed else matching_unit(first, others)


def known_times(seconds: Floats, timebase: Timebase, settings: ReadSettings) -> Times:
    """The times of a format that leaves no doubt about them. Their column is called time."""
    if timebase == "rows" or folded(settings.time or "") == "none":
        return Times(np.arange(len(seconds), dtype=float), "rows")
    seconds = finite_times(seconds)
    if timebase == "calendar":
        times = _dated(stamps.Stamps(seconds, np.zeros(len(seconds), bool)), settings)
    else:
        times = Times(np.round(seconds, 6) if timebase == "utc" else seconds, timebase)
    return replace(times, columns=("time",))


def _read(
    frame: pl.DataFrame,
    columns: tuple[str, ...],
    kinds: dict[str, TimeKind],
    units: dict[str, str],
    mark: DecimalMark | None,
    settings: ReadSettings,
) -> Times:
    column, kind = frame[columns[0]], kinds.get(columns[0], "number")
    if len(columns) > 2:
        parts = [frame[name].cast(pl.Float64, strict=False).cast(pl.Int64) for name in columns]
        parts[0] = parts[0].replace(_FULL_YEARS)
        spelled = [part.cast(pl.String).str.zfill(2) for part in parts] + [pl.lit("00")] * 3
        column = frame.select(pl.format("{}-{}-{} {}:{}:{}", *spelled[:6])).to_series()
    elif len(columns) == 1 and _in_minutes_and_seconds(column.name, units, settings):
        return _elapsed(stamps.parse_minutes(spelled_out(column)))
    elif "%" in (settings.time_format or ""):
        text = spelled_out(column)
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
        if np.isnan(seconds).any():  # from 100 hours on
            seconds = np.fmax(seconds, stamps.parse_spans(_clock_text(column)))
        if np.mean(seconds > stamps.DAY + stamps.HOUR) > 0.01:  # hours that count on past 24
            return Times(seconds, "elapsed")
        return _time_of_day(seconds)
    elif kind == "span":
        text = spelled_out(column)
        early = stamps.parse_clocks(
            text.set(~text.str.contains(r"^\d\d?:\d\d:").fill_null(False), None)
        )
        return _elapsed(np.fmax(stamps.parse_spans(text), early))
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
    text = spelled_out(dates).str.replace(r"[ T]00:00:00(?:\.0+)?$", "")
    if sample_of(text).str.contains(r"^\d{5}$").all():
        serials = text.cast(pl.Int32, strict=False)
        text = (serials - EXCEL_1970).cast(pl.Date).cast(pl.String)
    order, fallback = settings.date_order, settings.guessed.date_order
    if stamps.share_of_clocks(_clock_text(sample_of(clocks))) > 0.5:
        return _dated(
            stamps.parse_stamps(text + " " + _clock_text(clocks), order, fallback), settings
        )
    values = numbers_in(clocks, mark)
    spelling = settings.time_format or clock_format(values) or settings.guessed.time_format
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
    days = stamps.parse_stamps(text, order, fallback)
    times = _dated(replace(days, seconds=days.seconds + since_midnight), settings)
    return replace(times, format=spelling)


def _holds_digits(column: pl.Series) -> bool:
    return all(cell.strip().isdecimal() for cell in sample_of(column).cast(pl.String))


def _clock_text(column: pl.Series) -> pl.Series:
    """A spreadsheet may save a time of day as a moment on its day zero."""
    return spelled_out(column).str.replace(r"^1899-12-3\d ", "")


def _time_of_day(since_midnight: Floats) -> Times:
    return Times(stamps.across_midnight(since_midnight), "day", period=stamps.DAY)


def _elapsed(spans: Floats) -> Times:
    """Excel saves times with fractions as 59:59.5, without the hour; these run on past it."""
    if (spans >= stamps.HOUR).any():
        return Times(spans, "elapsed")
    return Times(
        np.round(stamps.across_midnight(spans * 24) / 24, 6), "elapsed", period=stamps.HOUR
    )


def _dated(read: stamps.Stamps, settings: ReadSettings) -> Times:
    timebase: Timebase = "utc" if settings.timezone or read.zoned.any() else "calendar"
    times = Times(read.seconds, timebase, date_order=read.order, dates=read.dates)
    if not settings.timezone or read.zoned.all():
        return times
    utc, repeated_hour = stamps.to_utc(read.seconds, settings.timezone)
    return replace(
        times, seconds=np.where(read.zoned, read.seconds, utc), period=repeated_hour * ~read.zoned
    )


def _read_with_format(text: pl.Series, settings: ReadSettings) -> Times:
    spelling = settings.time_format or ""
    try:
        if not any(code in spelling for code in ("%d", "%e", "%j", "%F", "%D", "%s")):
            clocks = text.str.zfill(6).str.to_time(spelling, strict=False)
            return _time_of_day(clocks.cast(pl.Int64).to_numpy() / 1e9)
        parsed = text.str.to_datetime(spelling, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"--time-format {spelling!r}: {str(error).splitlines()[0]}.") from None
    zoned = np.full(len(text), "z" in spelling)
    return _dated(stamps.Stamps(stamps.seconds_of(parsed), zoned), settings)


def _from_numbers(
    column: pl.Series, unit: str, mark: DecimalMark | None, settings: ReadSettings
) -> Times:
    values = numbers_in(column, mark)
    if np.isnan(values).all():
        return Times(values, "elapsed")
    spelling = settings.time_format or number_format(column.name, values, folded(unit), settings)
    if spelling == "compact":
        return _dated(stamps.parse_stamps(spelled_out(pl.Series(values)), None, None), settings)
    if spelling == "excel":
        seconds = np.round((values - EXCEL_1970) * stamps.DAY, 3)
        times = _dated(stamps.Stamps(seconds, np.zeros(len(values), bool)), settings)
    elif spelling == "hhmmss":
        times = _time_of_day(stamps.unpacked_clocks(values))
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
