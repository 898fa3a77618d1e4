"""NMEA 2000: canboat's and Actisense's text, Yacht Devices RAW, and raw CAN frames."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from leadline.io.formats.text import whole_lines
from leadline.io.loggers.dbc import Frames, parameter_group
from leadline.io.loggers.topics import Decoded, FileRequest, MessageBuffer, Wanted, between_resets
from leadline.io.time.reading import Times
from leadline.io.time.stamps import DAY, across_midnight, parse_stamps, unpacked_clocks

_GROUPS = 126_976, 130_842  # the standard's own range of PGNs, past those that run the network
_OTHER_SHIPS = {*range(129_038, 129_042), *range(129_792, 129_811)}  # AIS
_NO_READINGS = ("sid", "reserved", "spare", "manufacturerCode", "industryCode")
_ADDRESS_CLAIM = 60_928
_BLOCK_BYTES = 2**22


def is_nmea_2000(frames: Frames) -> bool:
    groups = parameter_group(frames.ids)
    own = frames.extended & (groups >= _GROUPS[0]) & (groups <= _GROUPS[1])
    return bool(3 * np.count_nonzero(own) > len(own))


class _Network:
    """Names each reading. The first device to send a message gives the plain names."""

    def __init__(self, wanted: Wanted) -> None:
        from nmea2000 import NMEA2000Decoder

        self._decoder = NMEA2000Decoder(units="metric")
        self._wanted, self._first_senders, self.buffer = wanted, dict[str, int](), MessageBuffer()

    def take(self, seconds: float, frame: Any) -> None:
        try:
            if math.isnan(seconds):
                raise ValueError
            self.add(seconds, self._decoder.decode(frame))
        except ValueError, IndexError:
            self.buffer.decoded.skipped["entries that could not be decoded"]["lines or frames"] += 1

    def add(self, seconds: float, message: Any) -> None:
        if message is None:
            return
        if message.PGN in _OTHER_SHIPS or message.PGN == _ADDRESS_CLAIM:
            self.buffer.decoded.skipped["AIS and network management messages"][message.id] += 1
            return
        keys = [own for own in message.fields if own.part_of_primary_key or own.id == "reference"]
        labels = (
            "_".join(re.findall(r"\w+", str(own.value).partition("(")[0]))
            for own in keys
            if own.value is not None
        )
        topic = ".".join([message.id, *labels])
        if self._first_senders.setdefault(topic, message.source) != message.source:
            topic += f"_from_{message.source}"
        values, units = {}, self.buffer.decoded.units
        for field in message.fields:
            if type(field.value) not in (int, float) or field.part_of_primary_key:
                continue
            name = f"{topic}.{field.id}"
            if not field.id.startswith(_NO_READINGS) and self._wanted(name):
                values[name], units[name] = field.value, field.unit_of_measurement
        if values:
            self.buffer.add(topic, seconds, values)


def from_frames(blocks: Iterable[Frames], wanted: Wanted) -> Iterator[Decoded]:
    import can

    network = _Network(wanted)
    for frames in blocks:
        columns = frames.seconds, frames.ids, frames.data, frames.lengths
        for seconds, identifier, data, length in zip(
            *(own.tolist() for own in columns), strict=True
        ):
            network.take(seconds, can.Message(arbitration_id=identifier, data=data[:length]))
        yield replace(network.buffer.piece(), format="NMEA 2000")


def lines(request: FileRequest) -> Iterator[Decoded]:
    network, latest, is_dated = _Network(request.wanted), np.nan, False
    with request.path.open("rb") as file:
        for block in whole_lines(file, _BLOCK_BYTES):
            text = pl.Series(block.decode(errors="replace").splitlines()).str.strip_chars()
            text = text.filter(~text.str.contains("^(?:#|$)"))
            times = _times(text, is_dated)
            is_dated = times.timebase == "utc"
            seconds = times.following(latest)
            latest = np.fmax.reduce(seconds, initial=latest)
            for rows in between_resets(seconds):
                for moment, line in zip(seconds[rows].tolist(), text[rows], strict=True):
                    network.take(moment, line)
                yield replace(network.buffer.piece(), timebase=times.timebase)


def _times(text: pl.Series, is_dated: bool) -> Times:
    """canboat's lines have dates, in UTC. The gateways' have only the time of day."""
    stamps = text.str.extract(r"^(\d{4}-[^,]+),")
    if is_dated or stamps.count():
        return Times(parse_stamps(stamps, None, None).seconds, "utc")
    clocks = text.str.extract(r"^A?([\d:.]+) ").str.replace_all(":", "")
    since_midnight = unpacked_clocks(clocks.cast(pl.Float64, strict=False).to_numpy())
    return Times(across_midnight(since_midnight), "day", period=DAY)
