"""NMEA 0183: sentences checked, turned into channels and assembled into rows."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.records import Floats, Mask
from leadline.core.settings import ReadSettings
from leadline.io.parsing.cells import Cells
from leadline.io.parsing.header import Header
from leadline.io.time.stamps import DAY, Stamps, across_midnight, parse_stamps
from leadline.io.time.sweeps import sweeps

_SENTENCE = r"^(?<lead>.*?)[$!](?<body>[A-Z0-9]{3,8},[^*]*)(?:\*(?<sum>[0-9A-Fa-f]{2}))?\s*$"
_ANGLES = (
    *("heading", "heading_magnetic", "course_over_ground"),
    *("true_wind_direction", "apparent_wind_angle", "true_wind_angle"),
)
_UNITS = {
    **dict.fromkeys(
        ("latitude", "longitude", *_ANGLES, "rudder_angle", "port_rudder_angle"), "deg"
    ),
    **dict.fromkeys(("speed_over_ground", "speed_through_water"), "kn"),
    **dict.fromkeys(("apparent_wind_speed", "true_wind_speed"), "kn"),
    "depth": "m",
    "water_temperature": "°C",
    "rate_of_turn": "deg/min",
}
# Instruments that have no reading send numbers outside these ranges, such as 999.9.
_POSSIBLE = {"deg": (-360, 360), "kn": (-99, 200), "m": (0, 12_000), "°C": (-5, 60)}
_POSSIBLE |= {"deg/min": (-9000, 9000), "latitude": (-90, 90), "longitude": (-180, 180)}
_KNOTS_IN = {"N": 1.0, "M": 3600 / 1852, "K": 1000 / 1852, "S": 1609.344 / 1852}


def _text(field: int) -> pl.Expr:
    return pl.col("fields").list.get(field, null_on_oob=True)


def _number(field: int) -> pl.Expr:
    return _text(field).cast(pl.Float64, strict=False)


def _signed(value: pl.Expr, field: int, negative: str) -> pl.Expr:
    return pl.when(_text(field) == negative).then(-value).otherwise(value)


def _position(field: int) -> dict[str, pl.Expr]:
    def degrees(at: int, negative: str) -> pl.Expr:
        return _signed(_number(at) // 100 + _number(at) % 100 / 60, at + 1, negative)

    return {"latitude": degrees(field, "S"), "longitude": degrees(field + 2, "W")}


def _only(valid: pl.Expr, channels: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
    return {name: pl.when(valid).then(value) for name, value in channels.items()}


def _knots(**fields: int) -> pl.Expr:
    """A speed, from the first of its fields that is filled. They are named by their units."""
    return pl.coalesce(_number(field) * _KNOTS_IN[unit] for unit, field in fields.items())


def _clock(field: int) -> dict[str, pl.Expr]:
    spelled = _number(field)
    seconds = spelled // 10_000 * 3600 + spelled // 100 % 100 * 60 + spelled % 100
    return _only(spelled.is_between(0, 240_000), {"clock": seconds})


def _date(spelled: pl.Expr) -> dict[str, pl.Expr]:
    return {"date": spelled.str.to_date("%d%m%y", strict=False).dt.epoch("s").cast(pl.Float64)}


def _channels_by_sentence() -> dict[str, dict[str, pl.Expr]]:
    def is_valid(*fields: int) -> pl.Expr:
        """Whether no status says void, and no mode says that there is no fix."""
        return pl.all_horizontal(
            ~_text(field).is_in(["V", "N"]).fill_null(False) for field in fields
        )

    wind = {
        "angle": _number(1),
        "speed": _number(3) * _text(4).replace_strict(_KNOTS_IN, default=None),
    }
    off_bow = {
        "angle": pl.when(_number(1) <= 360).then(_signed(_number(1), 2, "L") % 360),
        "speed": _knots(N=3, M=5, K=7),
    }
    track = {"speed_over_ground": _number(7), "course_over_ground": _number(8)}

    def named(kind: str, parts: dict[str, pl.Expr]) -> dict[str, pl.Expr]:
        return {f"{kind}_wind_{part}": value for part, value in parts.items()}

    return {
        "ZDA": _clock(1) | _date(_text(2) + _text(3) + _text(4).str.tail(2)),
        "GGA": _only(_text(6) != "0", _clock(1) | _position(2)),
        "RMC": _only(is_valid(2, 12), _clock(1) | _date(_text(9)) | _position(3) | track),
        "GLL": _only(is_valid(6, 7), _clock(5) | _position(1)),
        "VTG": _only(
            is_valid(9), {"course_over_ground": _number(1), "speed_over_ground": _knots(N=5, K=7)}
        ),
        "HDT": {"heading": _number(1)},
        "HDG": {
            "heading_magnetic": pl.when(_number(1) <= 360).then(
                (_number(1) + _signed(_number(2), 3, "W").fill_null(0)) % 360
            )
        },
        "HDM": {"heading_magnetic": _number(1)},
        "VHW": {
            "heading": _number(1),
            "heading_magnetic": _number(3),
            "speed_through_water": _knots(N=5, K=7),
        },
        "VBW": _only(is_valid(3), {"speed_through_water": _number(1)}),
        "MWV": _only(is_valid(5) & (_text(2) == "R"), named("apparent", wind))
        | _only(is_valid(5) & (_text(2) == "T"), named("true", wind)),
        # Instruments disagree on whether VWT is true or apparent, so it is only counted.
        "VWR": named("apparent", off_bow),
        "MWD": {"true_wind_direction": _number(1), "true_wind_speed": _knots(N=5, M=7)},
        "DBT": {"depth": pl.coalesce(_number(3), _number(1) * 0.3048, _number(5) * 1.8288)},
        "DPT": {"depth": _number(1)},
        "MTW": {"water_temperature": _number(1)},
        "ROT": _only(is_valid(2), {"rate_of_turn": _number(1)}),
        "RSA": _only(is_valid(2), {"rudder_angle": _number(1)})
        | _only(is_valid(4), {"port_rudder_angle": _number(3)}),
        "RPM": _only(is_valid(5), {"rpm": _number(3)}),
    }


def is_nmea(data: bytes) -> bool:
    if not any(sign in data[:65536] for sign in (b"$", b"!")):
        return False
    lines = [line for line in data[:65536].splitlines()[:100] if line.strip()]
    sentences = sum(bool(re.search(rb"(?:^|[\s,;\\])[$!][A-Z0-9]{4,6},", line)) for line in lines)
    return 2 * sentences > len(lines)


def read_nmea(data: bytes, settings: ReadSettings, talkers: dict[str, list[str]]) -> Cells:
    """`talkers` has the instruments that send each kind of sentence, and is kept up to date."""
    sentences, set_aside = _checked(data)
    sentences = _with_instruments(sentences, talkers)
    readings = sentences.select("line", pl.concat_str("kind", "instrument"), "lead").with_row_index(
        "order"
    )
    readings = readings.join(_decoded(sentences, set_aside), on="line", maintain_order="left")
    leading = leading_times(readings["lead"], settings)
    stamped, zone = leading.seconds, "UTC"
    if 2 * np.isnan(stamped).sum() < len(stamped):
        rows, seconds, dated = *_rows_by_stamp(readings, stamped), True
        zone = "" if settings.timezone and not leading.zoned.any() else zone
    else:
        rows, seconds, dated = _rows_by_clock(readings)
    channels = [name for name in readings.columns[4:] if name not in ("clock", "date")]
    channels = [name for name in channels if readings[name].count()]
    if not channels:
        raise InputError(
            "none of its NMEA sentences gives a position, speed, heading, wind or depth."
        )
    frame = (
        readings.with_columns(row=pl.Series(rows), time=pl.Series(seconds, nan_to_null=True))
        .group_by("row", maintain_order=True)
        .agg(pl.col("line").first(), pl.col("time").last(), *map(_averaged, channels))
        .drop("row")
    )
    frame = frame.filter(pl.any_horizontal(pl.col("time", *channels).is_not_null()))
    first_lines, frame = frame["line"].to_list(), frame.drop("line")
    moments = (pl.col("time") * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", zone or None))
    frame = frame.with_columns(moments if dated else moments.dt.time())
    units = {name: _UNITS.get(_quantity(name), "rpm") for name in channels}
    return Cells(
        frame,
        "NMEA 0183",
        Header(frame.columns, units, 0),
        first_lines=first_lines,
        set_aside=set_aside,
        options=("encoding",),
    )


def _checked(data: bytes) -> tuple[pl.DataFrame, dict[str, list[str]]]:
    lines = pl.Series("text", [data.decode(errors="replace")]).str.split("\n").explode()
    parts = lines.str.extract_groups(_SENTENCE).struct.unnest().with_columns(text=lines)
    parts = parts.with_row_index("line", 1).filter(pl.col("text").str.strip_chars() != "")
    given = parts["sum"].str.to_integer(base=16).fill_null(-1).to_numpy()
    # Where most sentences of a kind carry a checksum, one without it was cut short.
    address = pl.col("body").str.extract(r"^(\w+)")
    shares = parts.select(pl.col("sum").is_not_null().mean().over(address))
    needs_sum = shares.to_series().to_numpy() > 0.5
    is_sentence = parts["body"].is_not_null().to_numpy()
    wrong = (given != _checksums(parts["body"].fill_null(""))) & ((given >= 0) | needs_sum)

    def quoted(rows: Mask) -> list[str]:
        chosen = parts.filter(rows).select("line", "text").iter_rows()
        return [f"line {line}: {text.strip()[:80]}" for line, text in chosen]

    set_aside = {
        "lines that are not NMEA sentences": quoted(~is_sentence),
        "sentences with a wrong or missing checksum": quoted(is_sentence & wrong),
    }
    sentences = parts.filter(is_sentence & ~wrong).with_columns(
        fields=pl.col("body").str.split(",")
    )
    address = _text(0)
    kind = pl.when(address.str.starts_with("P")).then(address).otherwise(address.str.slice(2))
    return sentences.with_columns(kind=kind), {
        why: found for why, found in set_aside.items() if found
    }


def _with_instruments(sentences: pl.DataFrame, talkers: dict[str, list[str]]) -> pl.DataFrame:
    """The first talker of a kind of sentence gives the plain names, and others add theirs.

    One that only takes over, as a receiver does from GP to GN, is the same instrument.
    """
    sentences = sentences.with_columns(address=_text(0))
    spans = sentences.group_by("kind", "address", maintain_order=True).agg(
        first=pl.col("line").min(), last=pl.col("line").max()
    )
    suffixes, ends = {}, dict[str, int]()
    for kind, address, first, last in spans.iter_rows():
        known = talkers.setdefault(kind, [address])
        if address != known[0] and address not in known and first < ends.get(kind, 0):
            known.append(address)
        suffixes[address] = f"_{address[:2]}" if address in known[1:] else ""
        ends[kind] = max(last, ends.get(kind, 0))
    return sentences.with_columns(
        instrument=pl.col("address").replace_strict(suffixes, default="", return_dtype=pl.String)
    )


def _quantity(name: str) -> str:
    return re.sub(r"_[A-Z][A-Z\d]$", "", name)


def _checksums(bodies: pl.Series) -> np.ndarray:
    characters = np.frombuffer(bodies.str.join("").item().encode(), np.uint8)
    so_far = np.concatenate([[0], np.bitwise_xor.accumulate(characters)])
    ends = np.cumsum(bodies.str.len_bytes().to_numpy(), dtype=int)
    return so_far[ends] ^ so_far[np.concatenate([[0], ends])[:-1]]


def _decoded(sentences: pl.DataFrame, set_aside: dict[str, list[str]]) -> pl.DataFrame:
    """A row per sentence that is understood, with a column per channel."""
    known = _channels_by_sentence()
    others = Counter(sentences.filter(~pl.col("kind").is_in(list(known)))["kind"])
    if others:
        set_aside["sentence types that Leadline does not read"] = [
            f"{kind} × {count:,}" for kind, count in others.most_common()
        ]
    parts = [
        part.select(
            "line",
            *(_possible(n).alias(n + own * (n not in ("clock", "date"))) for n in part.columns[1:]),
        )
        for (kind, own), group in sentences.partition_by("kind", "instrument", as_dict=True).items()
        if kind in known
        for part in _decoded_kind(group, kind, known[kind])
    ]
    empty = pl.DataFrame(
        schema={"line": pl.UInt32, **dict.fromkeys(("clock", "date", *_UNITS), float)}
    )
    return pl.concat([empty, *parts], how="diagonal")


def _possible(name: str) -> pl.Expr:
    ends = _POSSIBLE.get(name) or _POSSIBLE.get(_UNITS.get(name, ""))
    return pl.when(pl.col(name).is_between(*ends)).then(name) if ends else pl.col(name)


def _decoded_kind(group: pl.DataFrame, kind: str, channels: dict) -> Iterator[pl.DataFrame]:
    if kind != "RPM":
        yield group.select("line", **channels)
        return
    source = _text(1).replace({"S": "shaft", "E": "engine"}) + "_" + _text(2) + "_rpm"
    for (name,), one in (
        group.with_columns(source=source).partition_by("source", as_dict=True).items()
    ):
        yield one.select("line", channels["rpm"].alias(name or "rpm"))


def leading_times(leads: pl.Series, settings: ReadSettings) -> Stamps:
    """The times that a logger wrote before its sentences."""
    leads = leads.str.strip_chars(" \t,;[]")
    epochs = leads.str.extract(r"^(?:\\(?:.*,)?c:)?(\d{10}(?:\d{3})?(?:\.\d+)?)\b")
    epochs = epochs.cast(pl.Float64, strict=False)
    if epochs.count() or not leads.str.contains(r"\d").any():
        seconds = epochs.to_numpy()
        return Stamps(np.where(seconds > 1e11, seconds / 1000, seconds), ~np.isnan(seconds))
    return parse_stamps(leads, settings.date_order, settings.guessed.date_order)


def _rows_by_stamp(readings: pl.DataFrame, stamped: Floats) -> tuple[np.ndarray, Floats]:
    seconds = pl.Series(stamped, nan_to_null=True).forward_fill().backward_fill().to_numpy()
    # One kind of sentence may carry different things in turn, as MWV does with its two winds.
    carried = readings.select(
        pl.struct("kind", pl.col(readings.columns[4:]).is_null()).rank("dense")
    )
    return sweeps(seconds, carried.to_series().to_numpy()), seconds


def _rows_by_clock(readings: pl.DataFrame) -> tuple[np.ndarray, Floats, bool]:
    """Bare sentences take the time of the latest one that told it."""
    if not readings["clock"].count():
        raise InputError(
            "its NMEA sentences have no time. Log it with a timestamp before each sentence, "
            "or with a GGA, GLL, RMC or ZDA that has a fix."
        )
    # Kinds of sentence may lag one another by a second, so one kind keeps the time.
    clock_counts = Counter(readings.filter(pl.col("clock").is_not_null())["kind"])
    clock_kind = next(
        kind for kind, count in clock_counts.items() if count > 0.9 * max(clock_counts.values())
    )
    reported = readings.select(pl.when(pl.col("kind") == clock_kind).then("clock")).to_series()
    clock = reported.forward_fill().backward_fill().to_numpy()
    # While the fix is lost, each of its sentences still begins a row, and that row has no time.
    has_clock = (readings["kind"] == clock_kind).to_numpy()
    lost = readings.select(pl.when(pl.col("kind") == clock_kind).then(pl.col("clock").is_null()))
    is_lost = lost.to_series().forward_fill().fill_null(False).to_numpy()
    begins = (np.diff(clock, prepend=clock[0]) != 0) | (has_clock & (is_lost | np.roll(is_lost, 1)))
    rows, seconds = np.cumsum(begins), np.where(is_lost, np.nan, across_midnight(clock))
    midnights = DAY * np.round(((readings["date"] + readings["clock"]).to_numpy() - seconds) / DAY)
    if np.isnan(midnights).all():
        return rows, seconds % DAY, False
    midnights = pl.Series(midnights, nan_to_null=True).forward_fill().backward_fill().to_numpy()
    return rows, seconds + midnights, True


def _averaged(name: str) -> pl.Expr:
    values = pl.col(name)
    if _quantity(name) not in (*_ANGLES, "longitude"):
        return values.mean()
    first = values.drop_nulls().first()
    mean = first + ((values - first + 180) % 360 - 180).mean()
    return (
        ((mean + 180) % 360 - 180 if _quantity(name) == "longitude" else mean % 360)
        .round(9)
        .alias(name)
    )
