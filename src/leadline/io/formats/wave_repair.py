"""WAV files whose recorder stopped before it had written their length, or all of their sound."""

import io
import re
from typing import IO, Any, NamedTuple

_HEAD_BYTES = 2**16
UNKNOWN_LENGTH = 0x7FFF0000  # recorders that stream put the largest size in the header
_SLACK = 64  # bytes


class Damage(NamedTuple):
    """The size of the sound stands at byte `place`, and should be `size`."""

    place: int
    size: int
    note: str


def damage_of(file: IO[bytes]) -> Damage | None:
    head, total = file.read(_HEAD_BYTES), file.seek(0, io.SEEK_END)
    found, at = None, 12
    while head[:4] + head[8:12] == b"RIFFWAVE" and at + 8 <= len(head):
        stated, there = int.from_bytes(head[at + 4 : at + 8], "little"), total - at - 8
        if head[at : at + 4] != b"data":
            at += 8 + stated + stated % 2
            continue
        file.seek(min(at + 8 + stated + stated % 2, total))
        follows_a_chunk = re.match(rb"ID3|TAG|[A-Za-z_][\w ]{3}...\x00", file.read(8), re.DOTALL)
        if there + _SLACK < stated < UNKNOWN_LENGTH:
            found = Damage(
                at + 4, there, f"it is cut short: {there:,} of {stated:,} bytes are there"
            )
        elif there > stated + _SLACK and not follows_a_chunk:
            found = Damage(
                at + 4, there, "its header was never finished, but all of its sound was read"
            )
        break
    file.seek(0)
    return found


class Repaired(io.RawIOBase):
    """A file as it would read with the right size in its header."""

    def __init__(self, file: IO[bytes], damage: Damage) -> None:
        self._file, self._place = file, damage.place
        self._size = min(damage.size, 2**32 - 1).to_bytes(4, "little")

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        start, data = self._file.tell(), bytearray(self._file.read(len(buffer)))
        for place, byte in enumerate(self._size, self._place - start):
            if 0 <= place < len(data):
                data[place] = byte
        buffer[: len(data)] = data
        return len(data)
