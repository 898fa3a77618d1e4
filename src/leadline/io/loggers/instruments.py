"""Text files that name their columns and their time in a block above the table."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np
import polars as pl

from leadline.core.log import Timebase
from leadline.core.records import Array, Floats
from leadline.io.formats.text import as_utf8
from leadline.io.loggers.topics import (
    FINEST_DATED,
    Decoded,
    FileRequest,
    Topic,
    TopicMerger,
    timed_cells,
)
from leadline.io.parsing.cells import Cells
from leadline.io.parsing.header import distinct_names
from leadline.io.parsing.non_data import CUT_SHORT
from leadline.io.time.stamps import DAY, across_midnight, parse_stamps, unpacked_clocks

_END_OF_HEADER = "***End_of_Header***"
# Sea-Bird's columns of elapsed time, with their units in seconds.
_ELAPSED = {"timeS": 1, "timeM": 60, "timeH": 3600}
_BLANK_CELL = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?|\S+"  # a minus sign may fill the blank before it
_YEAR_2000 = 946_684_800


def _text(request: FileRequest) -> str:
    data = as_utf8(request.path.read_bytes(), request.settings.encoding)
    return data.decode(errors="replace").replace("\r", "")


def _numbers(text: str, separator: str | None, width: int) -> tuple[Floats, list[str]]:
    """A row per column; and the lines that have too few cells. None separates by blanks."""
    lines = pl.Series(text.splitlines(), dtype=pl.String)
    lines = lines.filter(lines.str.contains(r"\d"))
    cells = lines.str.split(separator) if separator else lines.str.extract_all(_BLANK_CELL)
    whole = cells.list.len() >= (min(width, 2) if separator else width)
    if (
        len(lines) > 1
        and not text.endswith("\n")
        and len(lines[-1].rstrip()) < len(lines[-2].rstrip())
    ):
        whole[-1] = False
    cells = cells.filter(whole)
    columns = (cells.list.get(number, null_on_oob=True) for number in range(width))
    numbers = [
        own.str.replace(",", ".").cast(pl.Float64, strict=False).to_numpy() for own in columns
    ]
    return np.array(numbers), lines.filter(~whole).to_list()


def _cells(
    seconds: Floats,
    timebase: Timebase,
    channels: dict[str, Array],
    units: dict[str, str],
    torn: Sequence[str],
) -> Cells:
    cells = timed_cells(seconds, timebase, channels, units, "")
    return replace(cells, options=("encoding",), set_aside={CUT_SHORT: [*torn]} if torn else {})


def _cell_for(cells: list[str], sensors: list[int], place: int) -> str:
    """A header's cell for the sensor in a column. Some writers leave none for the times."""
    filled = [cell for cell in cells if cell]
    return (
        filled[sensors.index(place)]
        if len(filled) == len(sensors)
        else "".join(cells[place - 1 : place])
    )


def labview(request: FileRequest) -> Iterator[Cells]:
    """Each segment has its own header, and each channel may have its own column of times."""
    head, _, rest = _text(request).partition(_END_OF_HEADER)
    separator = "," if re.search(r"(?m)^Separator,", head) else "\t"
    pieces, torn = [], list[str]()
    for segment in re.split(rf"(?m)^(?=Channels{separator})", rest)[1:]:
        above, _, table = segment.partition(_END_OF_HEADER)
        fields = {own[0]: own[1:] for own in (line.split(separator) for line in above.splitlines())}
        _, header, body = (*table.split("\n", 2), "", "")[:3]
        names = [name for name in header.split(separator) if name and name != "Comment"]
        columns, short = _numbers(body, separator, len(names))
        piece, torn = Decoded(timebase="calendar"), torn + short
        sensors = [place for place, name in enumerate(names) if name != "X_Value"]
        spelled = distinct_names([names[place] for place in sensors])
        for name, place in zip(spelled, sensors, strict=True):
            own = {key: _cell_for(cells, sensors, place) for key, cells in fields.items()}
            step = float(own.get("Delta_X", "1").replace(",", ".") or 1)
            x = columns[max(at for at in range(place) if names[at] == "X_Value")]
            if np.isnan(x).all():
                x = float(own.get("X0", "0").replace(",", ".") or 0) + step * np.arange(len(x))
            stamp = pl.Series([f"{own.get('Date')} {own.get('Time')}"])
            start = parse_stamps(stamp, None, None).seconds[0]
            if step < FINEST_DATED or not start > 0:
                start, piece.timebase = 0, "elapsed"
            # Segments carry on the same axis, or each has a start of its own.
            seconds = start + x - np.nanmin(x, initial=np.inf) * (piece.timebase != "elapsed")
            key = next(
                (k for k, v in piece.topics.items() if np.array_equal(v.seconds, seconds, True)),
                name,
            )
            piece.topics.setdefault(key, Topic(seconds, {})).channels[name] = columns[place]
            piece.units[name] = own.get("Y_Unit_Label", "")
        pieces.append(piece)
    cells = TopicMerger("", request.settings).cells(pieces)
    yield replace(cells, options=("encoding",), set_aside={CUT_SHORT: torn} if torn else {})


def sea_bird(request: FileRequest) -> Iterator[Cells]:
    head, _, body = _text(request).partition("*END*")
    described = re.findall(r"(?m)^# name \d+ = ([^:]+):(.*)", head)
    names = distinct_names([name for name, _ in described])
    columns, torn = _numbers(body, None, len(names))
    if bad := re.search(r"(?m)^# bad_flag = (\S+)", head):
        columns[columns == float(bad[1])] = np.nan
    channels: dict[str, Array] = dict(zip(names, columns, strict=True))
    brackets = (re.search(r"\[(?:[^\]]*, )?([^\]]*)\]", words) for _, words in described)
    units = {name: own[1] for name, own in zip(names, brackets, strict=True) if own}
    began = re.search(r"(?m)^# start_time = (\w+ +\d+ +\d{4} +[\d:]+)", head)
    start = parse_stamps(pl.Series([began[1]]), None, None).seconds[0] if began else np.nan
    interval = re.search(r"(?m)^# interval = seconds: (\S+)", head)
    seconds = np.arange(columns.shape[1], dtype=float)
    if elapsed := next((name for name in _ELAPSED if name in channels), None):
        seconds = start + channels.pop(elapsed) * _ELAPSED[elapsed]
    elif since_2000 := next((name for name in ("timeK", "timeQ") if name in channels), None):
        seconds = _YEAR_2000 + channels.pop(since_2000)
    elif began and (days := next((name for name in channels if name.startswith("timeJ")), None)):
        new_year = (datetime(int(began[1].split()[2]), 1, 1) - datetime(1970, 1, 1)).total_seconds()
        seconds = np.round(new_year + (channels.pop(days) - 1) * DAY, 1)
    elif interval:
        seconds = start + seconds * float(interval[1])
    else:
        start = np.nan
    if np.isnan(start):
        yield _cells(np.arange(len(seconds), dtype=float), "rows", channels, units, torn)
    else:
        yield _cells(seconds, "calendar", channels, units, torn)


def vbo(request: FileRequest) -> Iterator[Cells]:
    """Positions are in minutes, and west is positive. The time is that of the day, in UTC."""
    parts = re.split(r"(?m)^\[([a-z ]+)\] *$", _text(request))
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    names = distinct_names(sections["column names"].split())
    columns, torn = _numbers(sections.get("data", ""), None, len(names))
    channels: dict[str, Array] = dict(zip(names, columns, strict=True))
    units = {"lat": "deg", "long": "deg", "heading": "deg", "height": "m"}
    if speed := re.search(r"(?m)^velocity (\S+)", sections["header"]):
        units["velocity"] = speed[1]
    for name, minutes in (("lat", 60), ("long", -60)):
        channels |= {name: channels[name] / minutes} if name in channels else {}
    seconds = across_midnight(unpacked_clocks(channels.pop("time")))
    yield _cells(seconds, "day", channels, units, torn)
