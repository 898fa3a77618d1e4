"""AIS: a row for each position that a ship reports, with what it has said of itself."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.records import Array
from leadline.io.formats.nmea import leading_times
from leadline.io.loggers.topics import FileRequest, timed_cells
from leadline.io.parsing.cells import Cells

# Each field's column and unit, and the size from which a value means that there is none.
_READINGS = {
    "lat": ("latitude", "deg", 90.5),
    "lon": ("longitude", "deg", 180.5),
    "speed": ("speed_over_ground", "kn", 102.25),
    "course": ("course_over_ground", "deg", 360),
    "heading": ("heading", "deg", 360),
}
_POSITION_REPORTS, _LONG_RANGE = {1, 2, 3, 18, 19, 27}, 27
_LONG_RANGE_NO_SPEED = 63
_STATIC_REPORTS = {5, 19, 24}


def decode(request: FileRequest) -> Iterator[Cells]:
    from pyais import NMEAMessage
    from pyais.exceptions import AISBaseException

    text = pl.Series(request.path.read_bytes().decode(errors="replace").splitlines())
    found = text.str.extract_groups(r"^(?<lead>.*?)(?<sentence>![A-Z]{2}VD[MO],[^*]*\*\w\w)")
    lines = found.struct.unnest().drop_nulls()
    seconds = leading_times(lines["lead"], request.settings).seconds
    rows, ships, parts, skipped = (
        [],
        dict[int, dict[str, Any]](),
        dict[tuple, list](),
        Counter[str](),
    )
    for moment, sentence in zip(seconds.tolist(), lines["sentence"], strict=True):
        try:
            if (whole := _assembled(NMEAMessage(sentence.encode()), parts)) is None:
                continue
            message = whole.decode()
        except AISBaseException, ValueError:
            skipped["damaged"] += 1
            continue
        if message.msg_type in _STATIC_REPORTS:
            details = {name: getattr(message, name, None) for name in ("shipname", "ship_type")}
            ships.setdefault(message.mmsi, {}).update({n: v for n, v in details.items() if v})
        if message.msg_type in _POSITION_REPORTS:
            rows.append((moment, message))
        elif message.msg_type not in _STATIC_REPORTS:
            skipped[f"type {message.msg_type}"] += 1
    if not rows:
        raise InputError("it is an AIS log with no position report.")
    moments, reports = zip(*rows, strict=True)
    channels = _channels(reports, ships)
    units = {column: unit for column, unit, _ in _READINGS.values()}
    timed = not np.isnan(moments).all()
    seconds = np.array(moments) if timed else np.arange(len(rows), dtype=float)
    cells = timed_cells(seconds, "utc" if timed else "rows", channels, units, "AIS")
    counts = [f"{why} × {count:,}" for why, count in skipped.most_common()]
    yield replace(
        cells, set_aside={"messages that are not position reports": counts} if counts else {}
    )


def _assembled(part: Any, waiting: dict[tuple, list[Any]]) -> Any:
    """The message that this sentence ends, if it does."""
    if not part.is_valid:
        raise ValueError
    key = part.channel, part.seq_id
    waiting[key] = [*(waiting.get(key, ()) if part.frag_num > 1 else ()), part]
    if part.frag_num < part.frag_cnt:
        return None
    if len(parts := waiting.pop(key)) != part.frag_cnt:
        raise ValueError
    return part.assemble_from_iterable(parts) if len(parts) > 1 else part


def _channels(reports: tuple[Any, ...], ships: dict[int, dict[str, Any]]) -> dict[str, Array]:
    channels: dict[str, Array] = {"mmsi": np.array([f"{own.mmsi:09}" for own in reports], object)}
    for field, (column, _, none) in _READINGS.items():
        values = np.array([getattr(own, field, None) for own in reports], float)
        channels[column] = np.where(np.abs(values) < none, values, np.nan)
    speeds, far = channels["speed_over_ground"], [own.msg_type == _LONG_RANGE for own in reports]
    speeds[far & (speeds == _LONG_RANGE_NO_SPEED)] = np.nan
    details = [ships.get(own.mmsi, {}) for own in reports]
    kinds = (own.get("ship_type") for own in details)
    channels["ship_type"] = np.array(
        [kind and getattr(kind, "name", str(kind)) for kind in kinds], object
    )
    channels["ship_name"] = np.array([own.get("shipname") for own in details], object)
    return channels
