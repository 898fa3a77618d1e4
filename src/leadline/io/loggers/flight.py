"""The logs of autopilots: PX4's ULog and ArduPilot's DataFlash."""

import math
import struct
from collections.abc import Iterator
from io import BytesIO
from typing import BinaryIO

from leadline.io.loggers.topics import (
    PIECE_MESSAGES,
    Decoded,
    FileRequest,
    MessageBuffer,
    Topic,
    Wanted,
)

# ArduPilot's messages that describe the log or the vehicle's settings.
_NO_READINGS = {"FMT", "FMTU", "UNIT", "MULT", "PARM", "MSG", "FILE", "VER", "CMD", "ISBD", "ISBH"}
_CLOCKS = {"TimeUS": 1e-6, "TimeMS": 1e-3}
_ULOG_HEADER_BYTES = 16
_ULOG_MESSAGE = struct.Struct("<HB")  # the length and the kind that open every message
_ULOG_KINDS, _ULOG_DEFINITIONS = b"BFIMPQARDLCSO", b"FA"  # formats and subscriptions define
_ULOG_LONGEST = 10_000  # bytes; pyulog takes a longer message of an unknown kind for damage
_ULOG_GROWTH = 16  # bytes in the table for one in the log, as slow topics fill every row


def px4(request: FileRequest) -> Iterator[Decoded]:
    from pyulog import ULog

    size = request.piece_bytes
    # Appended data is found by its place in the file, which cutting would change.
    if size and ULog(str(request.path), parse_header_only=True).has_data_appended:
        size = None
    with request.path.open("rb") as file:
        for log in _shorter_ulogs(file, math.ceil(size / _ULOG_GROWTH)) if size else [file]:
            yield _px4_topics(ULog(log).data_list, request.wanted)


def _shorter_ulogs(file: BinaryIO, size: int) -> Iterator[BinaryIO]:
    """Logs of about `size` bytes, each with the definitions of all that came before it."""
    definitions, data = file.read(_ULOG_HEADER_BYTES), b""
    while block := file.read(size):
        messages, data, place = [definitions], data + block, 0
        while place + _ULOG_MESSAGE.size <= len(data):
            length, kind = _ULOG_MESSAGE.unpack_from(data, place)
            if kind not in _ULOG_KINDS and not (kind and 0 < length <= _ULOG_LONGEST):
                place += 1
                continue
            if (end := place + _ULOG_MESSAGE.size + length) > len(data):
                break
            messages += [data[place:end]] if kind in _ULOG_KINDS else []
            definitions += data[place:end] if kind in _ULOG_DEFINITIONS else b""
            place = end
        yield BytesIO(b"".join(messages))
        data = data[place:]


def _px4_topics(datasets: list, wanted: Wanted) -> Decoded:
    decoded = Decoded(timebase="elapsed")
    for dataset in datasets:
        topic = dataset.name + f"_{dataset.multi_id}" * bool(dataset.multi_id)
        # A topic that was never published has the time zero.
        timed = dataset.data["timestamp"] > 0
        channels = {
            f"{topic}.{field}": values[timed].astype(float)
            for field, values in dataset.data.items()
            if not field.startswith(("timestamp", "_padding")) and wanted(f"{topic}.{field}")
        }
        decoded.topics[topic] = Topic(dataset.data["timestamp"][timed] / 1e6, channels)
    return decoded


def ardupilot(request: FileRequest) -> Iterator[Decoded]:
    from pymavlink import DFReader

    with request.path.open("rb") as file:
        is_text = file.read(3) == b"FMT"
    kind = DFReader.DFReader_text if is_text else DFReader.DFReader_binary
    buffer, reader = MessageBuffer(), kind(str(request.path), zero_time_base=True)
    fields: dict[str, list[tuple[str, str]]] = {}
    try:
        while (message := reader.recv_msg()) is not None:
            layout = message.fmt
            clock = next((name for name in _CLOCKS if name in layout.colhash), None)
            if layout.name in _NO_READINGS or clock is None:
                buffer.decoded.skipped["messages without readings"][layout.name] += 1
                continue
            instance = layout.instance_field and getattr(message, layout.instance_field)
            topic = layout.name + f"_{instance}" * bool(instance)
            if topic not in fields:
                fields[topic] = [
                    (field, f"{topic}.{field}")
                    for field in layout.columns
                    if field not in (clock, layout.instance_field)
                    and isinstance(getattr(message, field), int | float)
                    and request.wanted(f"{topic}.{field}")
                ]
                buffer.decoded.units |= {name: layout.get_unit(own) for own, name in fields[topic]}
            values = {name: getattr(message, field) for field, name in fields[topic]}
            buffer.add(topic, getattr(message, clock) * _CLOCKS[clock], values)
            if buffer.count == PIECE_MESSAGES:
                yield buffer.piece()
    finally:
        reader.close()
    yield buffer.piece()
