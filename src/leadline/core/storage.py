"""The model file: a zip of one JSON document and the arrays it refers to. Nothing is pickled."""

import hashlib
import importlib
import io
import json
import math
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from tokenize import TokenError
from types import NoneType, UnionType
from typing import IO, Any, get_args, get_origin

import numpy as np

from leadline.core.errors import InputError
from leadline.core.records import Array, Record, decode, encode

FORMAT = 1
_DOCUMENT = "leadline.json"
_LARGEST = 2 * 2**30
_MODULES_WITH_RECORDS = {
    "audio": "denoising",
    "models": "classifier cleaner runner",
    "regression": "angles estimate targets",
    "cleaning": "detectors.checks detectors.freezes detectors.residuals latent.detector steady",
    "learning": "networks",
    "preparation": (
        "conditions denoising encoding envelope history holding horizon outliers scaling windows"
    ),
}
# What decoding, or a first use, raises on content that is not what `write` wrote.
DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, AttributeError, ArithmeticError),
    *(TokenError, SyntaxError, StopIteration, UnboundLocalError, MemoryError),
)


def write(value: Any, file: IO[bytes], compressed: bool = True) -> None:
    """The same value always gives the same bytes."""
    arrays: list[Array] = []
    document = {"format": FORMAT, "content": encode(value, arrays), "arrays": len(arrays)}
    members = {_DOCUMENT: json.dumps(document).encode()}
    for number, array in enumerate(arrays):
        np.save(buffer := io.BytesIO(), array, allow_pickle=False)
        members[f"{number}.npy"] = buffer.getvalue()
    _zip(members, file, compressed)


def _zip(members: dict[str, bytes], file: IO[bytes], compressed: bool) -> None:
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


def read(file: IO[bytes] | Path) -> Any:
    """Raises `InputError` for a newer format, and one of `DAMAGE` for anything else amiss."""
    for package, modules in _MODULES_WITH_RECORDS.items():
        for module in modules.split():
            importlib.import_module(f"leadline.{package}.{module}")
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST:
            raise InputError(f"it unpacks to more than the limit of {_LARGEST >> 30} GB.")
        document = json.loads(archive.read(_DOCUMENT))
        if document["format"] > FORMAT:
            raise InputError(
                f"it is in format {document['format']}, and this Leadline reads up to {FORMAT}. "
                "Upgrade Leadline to open it."
            )
        arrays = [_array(archive.read(f"{number}.npy")) for number in range(document["arrays"])]
    return decode(document["content"], arrays)


def check_types(value: Any, expected: Any = Any) -> None:
    """Raises one of `DAMAGE` where a record's field is not of the kind that it declares."""
    origin, inner = get_origin(expected), get_args(expected)
    if not _is_kind(value, expected):
        raise TypeError(f"a value of type {type(value).__name__} is out of place")
    if isinstance(value, Record):
        for field in fields(value):  # type: ignore[arg-type]
            check_types(getattr(value, field.name), field.type)
    elif isinstance(value, dict):
        for item in value.values():
            check_types(item, inner[1] if origin is dict else Any)
    elif isinstance(value, tuple):
        kinds = inner if origin is tuple and inner else (Any, ...)
        if kinds[-1] is ...:
            kinds = kinds[:1] * len(value)
        for item, kind in zip(value, kinds, strict=True):
            check_types(item, kind)


def _is_kind(value: Any, expected: Any) -> bool:
    kind = get_origin(expected) or expected
    if kind is UnionType:
        return any(_is_kind(value, option) for option in get_args(expected))
    if kind is float:
        return isinstance(value, int | float)
    if isinstance(kind, type) and issubclass(kind, Record):
        return isinstance(value, Record)
    return kind not in (int, str, tuple, dict, NoneType) or isinstance(value, kind)


def _array(data: bytes) -> Array:
    buffer = io.BytesIO(data)
    np.lib.format.read_magic(buffer)
    shape, _, dtype = np.lib.format.read_array_header_1_0(buffer)
    if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize > len(data):
        raise ValueError("an array is not what its header says")
    return np.load(io.BytesIO(data), allow_pickle=False)
