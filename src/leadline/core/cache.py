"""Finished work, kept by what it was made from, so that a job that is run again skips it."""

import hashlib
import json
import os
import shutil
import tempfile
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np

from leadline.core import storage
from leadline.core.errors import InputError
from leadline.core.execution import cache_folder
from leadline.core.records import Array, encode

_USUAL_LIMIT_GB = 5.0
_TRIMS_PER_LIMIT = 20
_untrimmed = 0  # bytes kept by this process since it last trimmed


@cache
def _code() -> bytes:
    """Work is reused only by the very code that did it, with the same libraries."""
    files = Path(__file__).parents[1].rglob("*")
    sources = sorted(path for path in files if path.suffix in (".py", ".html", ".css", ".js"))
    libraries = sorted(f"{each.name} {each.version}" for each in distributions())
    return hashlib.sha256(
        b"".join([*map(Path.read_bytes, sources), *map(str.encode, libraries)])
    ).digest()


def key_of(*ingredients: Any) -> str:
    arrays: list[Array] = []
    digest = hashlib.sha256(_code() + json.dumps(encode(ingredients, arrays)).encode())
    for array in arrays:
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _limit() -> float:
    try:
        return float(os.environ.get("LEADLINE_CACHE_GB", _USUAL_LIMIT_GB)) * 2**30
    except ValueError:
        raise InputError("LEADLINE_CACHE_GB must be a number of gigabytes.") from None


def recall(key: str) -> Any:
    """What was kept under a key; None if nothing was, or if it is damaged."""
    if not _limit() or (folder := cache_folder("work")) is None:
        return None
    try:
        os.utime(folder / key)
        return storage.read(folder / key)
    except storage.DAMAGE:
        return None


def keep(key: str, value: Any) -> None:
    """A full disk costs only the shortcut, and not the job."""
    global _untrimmed
    if _limit() and (folder := cache_folder("work")) is not None:
        with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as scratch:
            with (part := Path(scratch, key)).open("wb") as file:
                storage.write(value, file, compressed=False)
                _untrimmed += file.tell()
            part.replace(folder / key)
        # A long job, a killed one and a cluster's worker must all keep to the limit.
        if _untrimmed > _limit() / _TRIMS_PER_LIMIT:
            _untrimmed = 0
            trim()


def trim() -> None:
    """Drop what was used longest ago, until the rest is within the limit."""
    folder, room = cache_folder("work"), _limit()
    entries = []
    for entry in os.scandir(folder) if folder else ():
        with suppress(FileNotFoundError):  # another job may be trimming too
            if entry.is_file():
                entries.append((entry.stat(), entry))
    for status, entry in sorted(entries, key=lambda each: -each[0].st_mtime):
        room -= status.st_size
        if room < 0:
            Path(entry).unlink(missing_ok=True)


def clear() -> int:
    """Remove kept work and compiled code, and say how many bytes that freed."""
    folders = [folder for part in ("work", "jax", "numba") if (folder := cache_folder(part))]
    freed = sum(
        path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file()
    )
    for folder in folders:
        shutil.rmtree(folder)
    return freed
