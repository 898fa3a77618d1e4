"""Logs of a CAN bus, as arrays of frames."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.execution import prefetched
from leadline.io.formats.text import whole_lines
from leadline.io.loggers.dbc import LONGEST_FRAME, Database, Frames
from leadline.io.loggers.nmea_2000 import from_frames, is_nmea_2000
from leadline.io.loggers.topics import PIECE_MESSAGES, Decoded, FileRequest, between_resets
from leadline.io.time.stamps import parse_stamps

_BLOCK_BYTES = 2**23
_FALLING_SHARE, _LONGEST_STEP = (
    0.1,
    60.0,
)  # share of times that fall, and seconds, if they are steps
# candump's layout for the screen, and times with dates, are first brought to that of its log.
_ON_SCREEN = (
    rb"(?m)^ *\(([^ )]+)(?: ([^)]+))?\) +(\S+) +(?:[RT]X \S \S +)?"
    rb"(\w+)(?:#| +\[\d+\] +)(#?(?:\w\w ?)*\w?).*"
)
_IN_A_LOG = re.compile(rb"(?m)^\([\d.]+\) +\S+ \w+#")


def candump(request: FileRequest) -> Iterator[Decoded]:
    with request.path.open("rb") as file:
        blocks = prefetched(map(_frames_in, whole_lines(file, _BLOCK_BYTES)))
        yield from decoded_buses([blocks], request)[0]


def _as_in_a_log(line: re.Match[bytes]) -> bytes:
    time = b"T".join(filter(None, line.group(1, 2)))
    return b"(%b) %b %b#%b" % (time, line[3], line[4], line[5].replace(b" ", b""))


def _frames_in(data: bytes) -> Frames:
    """From lines such as `(1.5) can0 123#1122`. CAN FD has `##` and a digit before the data."""
    if not _IN_A_LOG.search(data, 0, 2**16):
        data = re.sub(_ON_SCREEN, _as_in_a_log, data)
    if b"##" in data:
        data = re.sub(rb"(?<=\w)##\w", b"#", data)
    cells = pl.read_csv(
        data,
        has_header=False,
        separator=" ",
        quote_char=None,
        comment_prefix="#",
        encoding="utf8-lossy",
        schema=dict.fromkeys(("time", "bus", "frame"), pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
        raise_if_empty=False,
    ).drop_nulls("time")
    if cells["bus"].has_nulls() and b"  " in data:  # the names of buses are padded to one length
        return _frames_in(re.sub(rb"  +", b" ", data))
    identifier, digits = (pl.col("frame").struct[place] for place in (0, 1))
    parts = cells.lazy().with_columns(pl.col("frame").str.split_exact("#", 1))
    parts = parts.select(
        "bus",
        time=pl.col("time").str.strip_chars("()"),
        id=identifier.str.to_integer(base=16, strict=False),
        extended=identifier.str.len_bytes() > 3,
        data=digits.str.decode("hex", strict=False),
    )
    sizes = pl.col("data").bin.size()
    table = (
        parts.drop_nulls().filter(sizes.is_between(1, LONGEST_FRAME)).collect(engine="streaming")
    )
    seconds = table["time"].cast(pl.Float64, strict=False).to_numpy()
    if len(table) and "T" in table["time"][0]:
        seconds = parse_stamps(table["time"], None, None).seconds
    lengths = table["data"].bin.size().to_numpy()
    width = int(lengths.max(initial=8))
    padded = (
        table.select(pl.col("data") + pl.lit(bytes(width)))
        .to_series()
        .bin.head(width)
        .bin.reinterpret(dtype=pl.Array(pl.UInt8, width))
    )
    arrays = table["id"].to_numpy(), table["extended"].to_numpy()
    return Frames(
        seconds, *arrays, table["bus"], padded.to_numpy(), lengths, len(cells) - len(table)
    )


def trace(request: FileRequest) -> Iterator[Decoded]:
    """ASC, BLF and TRC files."""
    import can

    # python-can would decode text in the system's encoding. The frames are ASCII in any case.
    path, text_readers = request.path, {".asc": can.ASCReader, ".trc": can.TRCReader}
    kind = text_readers.get(path.suffix)
    with (
        kind(path.open(encoding="utf-8-sig", errors="replace"))
        if kind
        else can.LogReader(path) as reader
    ):
        messages = iter(reader)
        blocks = iter(lambda: list(islice(messages, PIECE_MESSAGES)), [])
        yield from decoded_buses([map(_frames_of, blocks)], request)[0]


def _frames_of(block: list) -> Frames:
    messages = [own for own in block if not (own.is_error_frame or own.is_remote_frame)]
    lengths = np.array([len(own.data) for own in messages], int)
    width = int(lengths.max(initial=8))
    padded = b"".join(own.data.ljust(width, b"\0") for own in messages)
    return Frames(
        np.array([own.timestamp for own in messages]),
        np.array([own.arbitration_id for own in messages], np.int64),
        np.array([own.is_extended_id for own in messages], bool),
        pl.Series([str(own.channel) for own in messages], dtype=pl.String),
        np.frombuffer(padded, np.uint8).reshape(-1, width),
        lengths,
        others=len(block) - len(messages),
    )


def _in_stretches(blocks: Iterable[Frames]) -> Iterator[Frames]:
    """Cut where the clock is set back. Times that are steps from the frame before are added up."""
    are_steps, elapsed = None, 0.0
    for frames in blocks:
        seconds = frames.seconds
        if are_steps is None and len(seconds) > 2:
            fluctuates = np.mean(np.diff(seconds) < 0) > _FALLING_SHARE or not np.ptp(seconds[1:])
            are_steps = bool(fluctuates and np.median(seconds) < _LONGEST_STEP)
        if are_steps and len(seconds):
            seconds = np.round(elapsed + np.cumsum(seconds), 9)
            elapsed = seconds[-1]
        for rows in between_resets(seconds):
            others = 0 if rows.start else frames.others
            yield Frames(
                seconds[rows],
                frames.ids[rows],
                frames.extended[rows],
                frames.buses[rows],
                frames.data[rows],
                frames.lengths[rows],
                others,
            )


def decoded_buses(
    buses: Iterable[Iterable[Frames]], request: FileRequest
) -> list[Iterator[Decoded]]:
    """With the DBC files; or, on a boat's network, with the standard's own messages."""
    stretches = [_in_stretches(blocks) for blocks in buses]
    if request.settings.dbc:
        database = Database(request.settings.dbc, request.wanted)
        return [map(database.decoded, blocks) for blocks in stretches]
    networks = [
        from_frames(chain([first], blocks), request.wanted)
        for blocks in stretches
        if (first := next(blocks, None)) and is_nmea_2000(first)
    ]
    if not networks:
        raise InputError(
            "it is a log of raw CAN frames. Give the DBC file that describes them with --dbc."
        )
    return networks
