"""Logs of a CAN bus, as arrays of frames."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.io.formats.text import whole_lines
from leadline.io.loggers.dbc import LONGEST_FRAME, Database, Frames
from leadline.io.loggers.nmea_2000 import from_frames, is_nmea_2000
from leadline.io.loggers.topics import PIECE_MESSAGES, Decoded, FileRequest
from leadline.io.time.stamps import parse_stamps

_BLOCK_BYTES = 2**23
# Both of candump's layouts: `(time) can0 123#1122` and `(time) can0 123 [2] 11 22`.
_LINE = r"^ *\(([^)]+)\) +(\S+) +([0-9A-Fa-f]{3,8})(?:##.|#| +\[\d+\] +)((?:[0-9A-Fa-f]{2} ?)*)"
_WHOLE = r"#(?:#.)?(?:[0-9A-Fa-f]{2})+(?:_.)?(?: [RT])?\s*$|\] "


def candump(request: FileRequest) -> Iterator[Decoded]:
    with request.path.open("rb") as file:
        yield from decoded_frames(map(_frames_in, whole_lines(file, _BLOCK_BYTES)), request)


def _frames_in(data: bytes) -> Frames:
    lines = pl.read_csv(
        data, has_header=False, separator="\0", quote_char=None, encoding="utf8-lossy",
        schema={"line": pl.String}, truncate_ragged_lines=True,
    )  # fmt: skip
    line = pl.col("line")
    lines = lines.filter(line.str.contains(r"^\s*[^#\s]"))
    parts = line.str.extract_groups(_LINE).struct.rename_fields(["time", "bus", "id", "data"])
    found = lines.lazy().filter(line.str.contains(_WHOLE)).select(parts.struct.unnest())
    table = found.drop_nulls().collect(engine="streaming")
    seconds = table["time"].cast(pl.Float64, strict=False).to_numpy()
    if len(table) and re.search(r"\d-\d", table["time"][0]):
        seconds = parse_stamps(table["time"], None, None).seconds
    digits = table["data"].str.replace_all(" ", "", literal=True)
    lengths = np.minimum(digits.str.len_bytes().to_numpy() // 2, LONGEST_FRAME)
    width = int(lengths.max(initial=8))
    padded = digits.str.pad_end(2 * width, "0").str.head(2 * width).str.join("").item()
    return Frames(
        seconds,
        table["id"].str.to_integer(base=16).to_numpy(),
        table["id"].str.len_bytes().to_numpy() > 3,
        table["bus"],
        np.frombuffer(bytes.fromhex(padded), np.uint8).reshape(-1, width),
        lengths,
        others=len(lines) - len(table),
    )


def trace(request: FileRequest) -> Iterator[Decoded]:
    """ASC, BLF and TRC files."""
    import can

    with can.LogReader(request.path) as reader:
        messages = iter(reader)
        blocks = iter(lambda: list(islice(messages, PIECE_MESSAGES)), [])
        yield from decoded_frames(map(_frames_of, blocks), request)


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


def decoded_frames(blocks: Iterable[Frames], request: FileRequest) -> Iterator[Decoded]:
    """With the DBC files; or, on a boat's network, with the standard's own messages."""
    blocks = iter(blocks)
    if request.settings.dbc:
        yield from map(Database(request.settings.dbc, request.wanted).decoded, blocks)
    elif (first := next(blocks, None)) and is_nmea_2000(first):
        yield from from_frames(chain([first], blocks), request.wanted)
    else:
        raise InputError(
            "it is a log of raw CAN frames. Give the DBC file that describes them with --dbc."
        )
