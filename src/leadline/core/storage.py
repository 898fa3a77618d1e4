"""The model file: a zip of one JSON document and the arrays it refers to. Nothing is pickled."""

import hashlib
import io
import json
import math
import re
import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np

from leadline.core.errors import InputError
from leadline.core.records import Array, decode, encode

FORMAT = 1
_DOCUMENT = "leadline.json"
_LARGEST = 2 * 2**30
# What decoding, or a first use, raises on content that is not what `write` wrote.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
    *(TokenError, SyntaxError, StopIteration, UnboundLocalError, MemoryError),
)


def write(value: Any, file: IO[bytes] | Path, compressed: bool = True) -> None:
    """The same value always gives the same bytes."""
    arrays: list[Array] = []
    document = {"format": FORMAT, "content": encode(value, arrays), "arrays": len(arrays)}
    members = {_DOCUMENT: json.dumps(document).encode()}
    for number, array in enumerate(arrays):
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{number}.npy"] = buffer.getvalue()
    _zip(members, file, compressed)


def _zip(members: dict[str, bytes], file: IO[bytes] | Path, compressed: bool) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(
                zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED if compressed else None
            )


def fingerprint(file: IO[bytes]) -> str:
    """Of what was written, however it was compressed."""
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    _zip(members, plain := io.BytesIO(), compressed=False)
    return hashlib.sha256(plain.getvalue()).hexdigest()


def _document(archive: zipfile.ZipFile) -> bytes:
    if sum(member.file_size for member in archive.infolist()) > _LARGEST:
        raise InputError(f"it unpacks to more than the limit of {_LARGEST >> 30} GB.")
    return archive.read(_DOCUMENT)


def kinds_in(file: IO[bytes]) -> set[str]:
    """The names of the records that a file holds."""
    with zipfile.ZipFile(file) as archive:
        return set(re.findall(r'"record":\s*"([^"]*)"', _document(archive).decode()))


def read(file: IO[bytes] | Path) -> Any:
    """Raises `InputError` for a newer format, and one of `DAMAGE` for anything else amiss."""
    with zipfile.ZipFile(file) as archive:
        document = json.loads(_document(archive))
        if document["format"] > FORMAT:
            raise InputError(
                f"it is in format {document['format']}, and this Leadline reads up to {FORMAT}. "
                "Upgrade Leadline to open it."
            )
        arrays = [_array(archive.read(f"{number}.npy")) for number in range(document["arrays"])]
    return decode(document["content"], arrays)


def _array(data: bytes) -> Array:
    buffer = io.BytesIO(data)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize > len(data):
        raise ValueError("an array is not what its header says")
    return np.load(io.BytesIO(data), allow_pickle=False)
