"""ASAM MDF: decoded channels, and raw CAN frames."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from leadline.io.loggers.can import decoded_frames
from leadline.io.loggers.dbc import Frames
from leadline.io.loggers.topics import PIECE_MESSAGES, Decoded, FileRequest, Topic, Wanted, joined

_FRAME = "CAN_DataFrame"


def decode(request: FileRequest) -> Iterator[Decoded]:
    from asammdf import MDF

    with MDF(request.path, process_bus_logging=False) as file:
        start = file.header.start_time.timestamp()
        raw = [group for group, _ in file.channels_db.get(_FRAME, ())]
        decoded = _channels(file, start, request.wanted)
        if raw and (request.settings.dbc or not decoded.topics):
            blocks = (frames for group in raw for frames in _frames(file, group, start))
            # The buses of a file are stored one after another, so they cannot come in pieces.
            decoded = joined([decoded, *decoded_frames(blocks, request)])
        elif raw:
            count = sum(file.groups[group].channel_group.cycles_nr for group in raw)
            decoded.skipped["raw frames, which need a --dbc"]["CAN"] = count
        yield decoded


def _channels(file: Any, start: float, wanted: Wanted) -> Decoded:
    decoded, taken = Decoded(), set[str]()
    for number, group in enumerate(file.groups):
        is_bus = any(
            own.name.startswith(("CAN_", "LIN_")) and "Frame" in own.name for own in group.channels
        )
        if is_bus or not group.channel_group.cycles_nr:
            continue
        names = {}
        for index, channel in enumerate(group.channels):
            name = f"{channel.name}_{number}" if channel.name in taken else channel.name
            taken.add(channel.name)
            if index != file.masters_db.get(number) and wanted(name):
                names[index] = name
        chosen = [(None, number, index) for index in names]
        signals = file.select(chosen, raw=True, copy_master=False)
        channels = {}
        for name, signal in zip(names.values(), signals, strict=True):
            if signal.samples.ndim > 1 or signal.samples.dtype.kind not in "biuf":
                decoded.skipped["channels that are not single numbers"][name] = len(signal)
                continue
            # Codes that stand for words are kept. Among numbers, a word such as SNA is no value.
            physical = (
                signal.conversion.convert(signal.samples) if signal.conversion else signal.samples
            )
            channels[name] = (physical if physical.dtype.kind in "biuf" else signal.samples).astype(
                float
            )
            if signal.invalidation_bits is not None:
                channels[name][np.asarray(signal.invalidation_bits)] = np.nan
            decoded.units[name] = signal.unit
        if channels:
            decoded.topics[str(number)] = Topic(start + signals[0].timestamps, channels)
    return decoded


def _frames(file: Any, group: int, start: float) -> Iterator[Frames]:
    for offset in range(0, file.groups[group].channel_group.cycles_nr, 10 * PIECE_MESSAGES):
        signal = file.get(_FRAME, group, record_offset=offset, record_count=10 * PIECE_MESSAGES)
        fields = {
            name.rpartition(".")[2]: signal.samples[name] for name in signal.samples.dtype.names
        }
        ids = fields["ID"].astype(np.int64)
        # Some writers mark a long identifier in its top bit.
        extended = (ids > 0x7FF) | (fields.get("IDE", 0) > 0)
        buses = pl.Series(fields.get("BusChannel", np.zeros(len(ids), int)).copy()).cast(pl.String)
        data, lengths = (
            fields["DataBytes"],
            fields["DataLength" if "DataLength" in fields else "DLC"],
        )
        yield Frames(start + signal.timestamps, ids, extended, buses, data, lengths)
