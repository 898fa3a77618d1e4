"""Dates and times of day, however they are spelled, as seconds."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.records import Floats, Mask
from leadline.core.settings import DateOrder
from leadline.io.parsing.header import MONTH_NAME, MONTHS
from leadline.io.parsing.numbers import Ambiguous

HOUR, DAY = 3600.0, 86400.0
_MOST_DAMAGED = 2
_CLOCK = (
    r"(?P<hour>\d{1,2})(?P<colon>[:.])(?P<minute>\d\d)(?:[:.](?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap])?\.?m?\.?"
)
_ZONE = r"\s*(?P<zone>z|utc|gmt)?\s*(?:(?P<sign>[-+])(?P<east>\d\d?):?(?P<part>\d\d)?)?"
_DATE = (
    rf"(?:[a-z]{{3,9}},? )??(?P<a>\d{{1,4}}|{MONTH_NAME})(?P<mark>[-/. ]) ?"
    rf"(?P<b>\d\d?|{MONTH_NAME})[-/., ]+(?P<c>\d{{1,4}})\.?"
)
_STAMP = rf"^{_DATE}(?:(?:[t_-]|,? +){_CLOCK}{_ZONE})?$"
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)(?:[t _-]?(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)?)?(z)?$"
ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:?\d\d)?")
_NUMERIC = re.compile(r"\d\d([-/.])\d\d[-/.]\d{4} \d\d:\d\d(:\d\d)?")
_SPAN = (
    r"^(?:(?P<days>\d+) days?,? (?P<hours>\d\d?):(?P<minutes>\d\d):(?P<seconds>\d\d(?:\.\d+)?)"
    r"|(?P<many_hours>\d{3,}):(?P<their_minutes>\d\d):(?P<their_seconds>\d\d(?:\.\d+)?)"
    r"|(?P<stopwatch_minutes>\d+):(?P<stopwatch_seconds>\d\d[.,]\d+))$"
)
_CTIME = rf"^(?:[a-z]{{3}} )?({MONTH_NAME}) +(\d\d?) ([\d:.]{{8,}})( [a-z]+)? (\d{{4}})$"
# Rarer spellings, and how each becomes one that _STAMP reads.
_RESPELLINGS = {
    _CTIME: "$1 $2 $5 $3$4",
    r"(/\d{4}):(\d\d:)": "$1 $2",
    r"([ t_]\d\d)-(\d\d)-(\d\d(?:\.\d+)?z?)$": "$1:$2:$3",
    r"(\d:\d\d:\d\d):(\d{3})$": "$1.$2",
}
# Only abbreviations that name one offset: CST, IST and BST each name several.
_ZONE_NAMES = {
    " wet": "+00",
    " west": "+01",
    " cet": "+01",
    " cest": "+02",
    " eet": "+02",
    " eest": "+03",
    " est": "-05",
    " edt": "-04",
    " pdt": "-07",
    " jst": "+09",
    " sgt": "+08",
}


@dataclass(frozen=True)
class Stamps:
    """Seconds since 1970, NaN where unreadable. `zoned` marks those that gave their own zone."""

    seconds: Floats
    zoned: Mask
    order: DateOrder | None = None
    dates: tuple[str, ...] = ()  # each day as written, where the order was in question


def share_of_dates(sample: pl.Series) -> float:
    text = _respelled(sample)
    return _share(text.str.contains(_STAMP) | text.str.contains(_COMPACT))


def share_of_clocks(sample: pl.Series) -> float:
    """The share that is a time of day. With points it needs seconds, or it would be a number."""
    text = sample.str.to_lowercase()
    clocks = text.str.contains(f"^{_CLOCK}{_ZONE}$") & text.str.contains(r":|\..*\.")
    return _share(clocks)


def share_of_spans(sample: pl.Series) -> float:
    """The share that is elapsed time written as '0 days 00:01:30' or as a stopwatch's '01:30.5'."""
    return _share(sample.str.contains(_SPAN))


def parse_spans(text: pl.Series) -> Floats:
    parts = text.str.extract_groups(_SPAN).struct.unnest()
    numbers = parts.select(pl.all().str.replace(",", ".").cast(pl.Float64, strict=False)).to_numpy()
    seconds = np.nansum(numbers * [DAY, 3600, 60, 1, 3600, 60, 1, 60, 1], axis=1)
    return np.where(np.isnan(numbers).all(axis=1), np.nan, seconds)


def parse_minutes(text: pl.Series) -> Floats:
    """As `parse_spans`, where 01:30 is known to be minutes and seconds."""
    return parse_spans(text.str.replace(r"^(\d+:\d\d)$", "${1}.0"))


def unpacked_clocks(hhmmss: Floats) -> Floats:
    """Numbers such as 235959 as seconds since midnight; NaN for those that are no time of day."""
    hours, minutes, seconds = hhmmss // 10_000, hhmmss // 100 % 100, np.round(hhmmss % 100, 6)
    valid = (hhmmss >= 0) & (hours < 24) & (minutes < 60) & (seconds < 60)
    return np.where(valid, 3600 * hours + 60 * minutes + seconds, np.nan)


def _respelled(text: pl.Series) -> pl.Series:
    text = text.str.strip_chars().str.to_lowercase()
    if text.str.contains(_STAMP).all():
        return text
    for rare, usual in _RESPELLINGS.items():
        text = text.str.replace(rare, usual)
    return text.str.replace_many(_ZONE_NAMES)


def _share(hits: pl.Series) -> float:
    return int(hits.sum()) / max(hits.count(), 1)


def seconds_of(times: pl.Series) -> Floats:
    return times.dt.epoch("us").to_numpy() / 1e6


def parse_clocks(text: pl.Series) -> Floats:
    """Seconds since midnight."""
    parts = text.str.to_lowercase().str.extract_groups(f"^{_CLOCK}{_ZONE}$").struct.unnest()
    return _since_midnight(parts)


def parse_stamps(text: pl.Series, order: DateOrder | None, fallback: DateOrder | None) -> Stamps:
    """`order` is the user's word on 01/02/2024; `fallback` serves if the column cannot tell."""
    early = text.head(50).to_list()
    usual = Counter(len(cell) for cell in early if cell).most_common(1)
    typical = next((cell for cell in early if cell and len(cell) == usual[0][0]), "")
    found_order, dates = None, tuple[str, ...]()
    # A spreadsheet may respell some ISO dates. One or two in a long column are only damaged.
    damaged = min(_MOST_DAMAGED, len(text) // 20)
    if not ISO.fullmatch(typical) or text.str.contains(r"^\d\d?[-/.]").sum() > damaged:
        dates = () if order else _distinct_dates(text)
        found_order = order or date_order(dates, fallback, text.name)
    seconds, zoned = np.full(len(text), np.nan), np.zeros(len(text), bool)
    if quick := _quick_format(typical, found_order):
        seconds = seconds_of(text.str.to_datetime(quick, time_unit="us", strict=False, cache=False))
        # A two-digit year fits %Y too, and would land in the first century.
        seconds[seconds < -3e10] = np.nan
        zoned[:] = quick.endswith(("z", "Z"))
    rest = np.flatnonzero(np.isnan(seconds))
    if len(rest):
        parts = _parts(text.gather(rest))
        seconds[rest] = _seconds(parts, found_order or order or fallback or "day-first")
        zoned[rest] = (parts["zone"].is_not_null() | parts["sign"].is_not_null()).to_numpy()
    return Stamps(seconds, zoned, found_order, dates)


def _quick_format(typical: str, order: DateOrder | None) -> str | None:
    """A strptime format for the commonest spellings, which polars reads ten times as fast."""
    if iso := ISO.fullmatch(typical):
        digits = len(iso[2] or ".") - 1
        fraction = {0: "", 3: "%.3f", 6: "%.6f", 9: "%.9f"}.get(digits, "%.f")
        zone = {None: "", "Z": "Z"}.get(iso[3], "%#z")
        return f"%Y-%m-%d{iso[1]}%H:%M:%S{fraction}{zone}"
    if numeric := _NUMERIC.fullmatch(typical):
        date = ("%m", "%d", "%Y") if order == "month-first" else ("%d", "%m", "%Y")
        return numeric[1].join(date) + " %H:%M" + (":%S" if numeric[2] else "")
    return None


def _parts(text: pl.Series) -> pl.DataFrame:
    spread = (
        _respelled(text)
        .str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7")
        .str.replace(r" ::|:(z?)$", "$1")
    )
    return spread.str.extract_groups(_STAMP).struct.unnest()


def _as_floats(cells: pl.Series) -> Floats:
    return cells.cast(pl.Float64, strict=False).to_numpy()


def _since_midnight(parts: pl.DataFrame) -> Floats:
    hour, minute = _as_floats(parts["hour"]), _as_floats(parts["minute"])
    second = np.nan_to_num(_as_floats(parts["second"].str.replace(",", ".", literal=True)))
    if parts["half"].count():
        of_twelve = hour % 12 + 12 * _as_floats(parts["half"] == "p")
        hour = np.where(np.isnan(of_twelve), hour, of_twelve)
    return np.where((minute < 60) & (second < 61), HOUR * hour + 60 * minute + second, np.nan)


def _days(parts: pl.DataFrame, order: DateOrder) -> Floats:
    """Since 1970. In NumPy, since polars takes milliseconds to plan a query of this size."""
    (a, a_is_named), (b, b_is_named) = (_number_or_month(parts[name]) for name in "ab")
    c = _as_floats(parts["c"])
    a_digits, c_digits = (_as_floats(parts[name].str.len_chars()) for name in "ac")
    short_year = ~b_is_named & (c_digits < 3) & (order == "year-first")
    year_first = ~a_is_named & ((a_digits == 4) | short_year)
    month_first = a_is_named | (~b_is_named & (order == "month-first"))
    year, in_full = np.where(year_first, a, c), np.where(year_first, a_digits, c_digits) > 2
    year += np.where(in_full, 0, np.where(year < 69, 2000, 1900))
    month = np.where(~year_first & month_first, a, b)
    day = np.where(year_first, c, np.where(month_first, b, a))
    months = np.nan_to_num(12 * (year - 1970) + month - 1).astype(int) + np.array([[0], [1]])
    first, next_first = months.astype("datetime64[M]").astype("datetime64[D]").astype(float)
    is_real = (year >= 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= next_first - first)
    return np.where(is_real, first + day - 1, np.nan)


def _number_or_month(cells: pl.Series) -> tuple[Floats, Mask]:
    """The numbers, and which of them were not written as numbers."""
    numbers = _as_floats(cells)
    if (is_named := np.isnan(numbers)).any():
        by_name = {month: float(number) for number, month in enumerate(MONTHS, 1)}
        months = cells.str.head(3).replace_strict(by_name, default=None)
        numbers = np.where(is_named, _as_floats(months), numbers)
    return numbers, is_named


def _seconds(parts: pl.DataFrame, order: DateOrder) -> Floats:
    hour = _as_floats(parts["hour"])
    clock = np.select([np.isnan(hour), hour < 25], [0, _since_midnight(parts)], np.nan)
    east = HOUR * _as_floats(parts["east"]) + 60 * np.nan_to_num(_as_floats(parts["part"]))
    offset = np.nan_to_num(east * (1 - 2 * _as_floats(parts["sign"] == "-")))
    return DAY * _days(parts, order) + clock - offset


def _distinct_dates(text: pl.Series) -> tuple[str, ...]:
    """From the first and the last row of each day, since one of them may be damaged."""
    cell = pl.first()
    day = cell.str.head(10)
    ends = cell.filter(day.ne_missing(day.shift()) | day.ne_missing(day.shift(-1))).drop_nulls()
    dates = ends.str.head(24).str.replace(r"[ T]\d\d?[:.].*$", "").unique(maintain_order=True)
    return tuple(text.to_frame().select(dates).to_series())


def date_order(dates: Sequence[str], fallback: DateOrder | None, name: str) -> DateOrder | None:
    """Day or month first: by which gives real dates, then by which gives consecutive days."""

    def ambiguous(what: str, orders: str) -> Ambiguous:
        error = Ambiguous(
            f"column {name!r} holds {dates[0]!r}, and it is unclear {what}. "
            f"Say which with --date-order {orders}."
        )
        error.dates = tuple(dates)
        return error

    parts = _parts(pl.Series(dates, dtype=pl.String))
    parts = parts.filter(pl.col("a").str.contains(r"^\d\d?$"), pl.col("b").str.contains("^[0-9]"))
    if not parts.height:
        return None
    if (year_first := _year_comes_first(parts, fallback)) is None:
        raise ambiguous("where the year is", "year-first, day-first or month-first")
    if year_first:
        return "year-first"
    orders: tuple[DateOrder, DateOrder] = ("day-first", "month-first")
    days = [_days(parts, order) for order in orders]
    impossible = [int(np.isnan(reading).sum()) for reading in days]
    if min(impossible) > max(2, 0.1 * parts.height):
        raise InputError(f"column {name!r} mixes day-first and month-first dates.")
    if impossible[0] != impossible[1]:
        return orders[int(np.argmin(impossible))]
    if np.array_equal(days[0], days[1], equal_nan=True):
        return None
    if fallback in orders:
        return fallback
    if parts["mark"][0] == ".":  # nobody writes the month first with points
        return "day-first"
    steps = [np.abs(np.diff(np.unique(reading[~np.isnan(reading)]))) for reading in days]
    if len(steps[0]):
        daily = [float(np.mean(step == 1)) for step in steps]
        likely = int(np.argmax(daily))
        monthly = np.all((steps[1 - likely] >= 28) & (steps[1 - likely] <= 31))
        if monthly and daily[likely] < 1:
            return orders[1 - likely]
        if daily[likely] >= 0.5 > daily[1 - likely]:
            return orders[likely]
    raise ambiguous("whether the day or the month comes first", "day-first or month-first")


def _year_comes_first(parts: pl.DataFrame, fallback: DateOrder | None) -> bool | None:
    """Whether dates such as 24-03-05 are consecutive days only when read from the year down.

    None where they leave it open: one date with dashes or slashes is written both ways.
    """
    if not parts.select((pl.col("a", "c").str.len_chars() == 2).all()).to_numpy().all():
        return False
    days = np.unique(_days(parts, "year-first"))
    if np.isnan(days).any():
        return False
    dashed = parts["mark"][0] == "-"
    consecutive = np.count_nonzero(np.diff(days) == 1) > (len(days) - 1) / 2
    if fallback == "year-first" or (consecutive and (dashed or len(days) > 2)):
        return True
    unclear = consecutive or (len(days) == 1 and parts["mark"][0] != "." and not fallback)
    return None if unclear else False


def _offset_of(zone: str) -> float | None:
    found = re.fullmatch(r"(?:UTC|GMT)? ?([-+])(\d\d?):?(\d\d)?", zone.strip(), re.IGNORECASE)
    return found and float(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))


def zone_in(header: str) -> str | None:
    """The zone that the name or the unit of a time column states.

    >>> zone_in("Date Time, GMT-07:00"), zone_in("time (CEST)"), zone_in("Time_UTC"), zone_in("t")
    ('-07:00', '+02', '+00', None)
    """
    words = " " + re.sub(r"[_()\[\],]", " ", header.lower()) + " "
    if found := re.search(r" (?:utc|gmt)(?: *([-+] ?\d\d?(?::?\d\d)?))? ", words):
        return (found[1] or "+00").replace(" ", "")
    if found := re.search(
        r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific)/[\w/-]+", header
    ):
        return found[0]
    # In the name of a column these are likelier to be words: wet, west, and estimated.
    names = (
        name
        for name in _ZONE_NAMES
        if name not in (" wet", " west", " est") or name.upper() in f" {header}".replace("(", " ")
    )
    return next((_ZONE_NAMES[name] for name in names if f"{name} " in words), None)


def to_utc(local: Floats, zone: str) -> tuple[Floats, Floats]:
    """Local times as UTC. In a repeated hour, rows after the clock went back take the later one.

    A time in a skipped hour cannot be, and comes back as NaN. Also gives how much later
    each time could be.
    """
    if (offset := _offset_of(zone)) is not None:
        return local - offset, np.zeros(len(local))
    naive = (
        pl.Series(np.round(local * 1e6), nan_to_null=True).cast(pl.Int64).cast(pl.Datetime("us"))
    )
    try:
        early, late = (
            seconds_of(naive.dt.replace_time_zone(zone, ambiguous=which, non_existent="null"))
            for which in ("earliest", "latest")
        )
    except pl.exceptions.PolarsError:
        raise InputError(
            f"--timezone: there is no zone {zone!r}. Use one like Europe/Oslo."
        ) from None
    twice = np.flatnonzero(early < late)
    newest_first = np.nansum(np.sign(np.diff(local))) < 0
    for rows in np.split(twice, np.flatnonzero(np.abs(np.diff(local[twice])) > DAY) + 1):
        rows = rows[::-1] if newest_first else rows
        steps = np.diff(local[rows])
        if len(steps) and steps.min() <= 0:
            second_pass = rows[np.argmin(steps) + 1 :]
            early[second_pass] = late[second_pass]
    return early, np.nan_to_num(late - early)


def across_midnight(since_midnight: Floats) -> Floats:
    """Times of day made to run on past midnight, in either direction."""
    known = np.flatnonzero(~np.isnan(since_midnight))
    steps = np.diff(since_midnight[known])
    onward = -1 if np.sign(steps).sum() < 0 else 1
    steps = steps * onward
    wraps = steps < -DAY / 2
    # A long step onward is a pause, unless it undoes a wrap that one wrong time caused.
    beside = np.convolve(wraps, [1, 0, 1])[1:-1] > 0 if len(wraps) else wraps
    returns = (steps > DAY / 2) & (beside | (steps > DAY * 0.95))
    days = onward * np.concatenate([[0], np.cumsum(wraps.astype(int) - returns)])[: len(known)]
    seconds = since_midnight.copy()
    seconds[known] += DAY * (days - (days[-1] if onward < 0 else 0))
    return seconds
