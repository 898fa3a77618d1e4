"""Bytes to UTF-8 text."""

import re
from collections.abc import Iterator
from typing import IO

from charset_normalizer import from_bytes

from leadline.core.errors import InputError
from leadline.io import limits

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "cp1252"]


def as_utf8(data: bytes, encoding: str | None) -> bytes:
    """Text as UTF-8 with \\n line ends. NUL bytes, left by a power cut, become an empty line."""
    if b"\0" in data:
        data = re.sub(rb"(?:\0\0){2,}", b"\0\0", data)
    if encoding:
        try:
            data = data.decode(encoding, "replace").encode()
        except LookupError:
            raise InputError(f"--encoding: there is no encoding {encoding!r}.") from None
    elif not data.isascii() or b"\0" in data[:2]:
        # NUL bytes count as mess, which must not tip valid UTF-8 over into cp1252.
        fitting = from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5)
        best = next((each for each in fitting if each.encoding == "utf_8"), fitting.best())
        if best is None:
            raise limits.NotData(
                "it is binary, or text in another encoding than UTF-8, UTF-16 and cp1252. "
                "If it is text, name its --encoding."
            )
        data = data if best.encoding == "utf_8" and b"\0" not in data[:2] else str(best).encode()
    data = data.removeprefix(b"\xef\xbb\xbf")
    if b"\n" not in data[: 2**20]:
        data = data.replace(b"\r", b"\n")
    if b"\0" in data:
        data = re.sub(rb"(?<=[^\n\0])\0+(?=[,;\t|])", b"", data)  # padding in a cell of fixed width
        data = re.sub(rb"\0+", b"\n\n", data)
    limits.check_lines(data)
    return data


def whole_lines(file: IO[bytes], size: int) -> Iterator[bytes]:
    """What has arrived, up to `size` bytes at a time and never part of a line, but at the end."""
    read, rest = getattr(file, "read1", file.read) if size < 2**20 else file.read, b""
    while block := read(size):
        end = block.rfind(b"\n") + 1 or block.rfind(b"\r") + 1
        if end:
            yield b"".join((rest, memoryview(block)[:end]))
        rest = block[end:] if end else rest + block
        limits.check_lines(rest)
    if rest:
        yield rest
