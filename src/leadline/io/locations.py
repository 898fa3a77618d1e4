"""Where a file is: a local path, or a URL that fsspec knows, such as s3://."""

import os
import posixpath
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from os import PathLike, fspath
from pathlib import Path
from typing import IO, Any

from leadline.core.errors import InputError, missing_extra, without_secrets


def is_url(name: object) -> bool:
    return isinstance(name, str) and "://" in name


@contextmanager
def reaching(url: str) -> Iterator[tuple[Any, str]]:
    """The file system and the path in it. Each has errors of its own, and all become ours."""
    try:
        from fsspec.core import url_to_fs

        yield url_to_fs(url, use_listings_cache=False)
    except ImportError:
        raise missing_extra(without_secrets(url), "cluster") from None
    except InputError:
        raise
    except Exception as error:
        cause = without_secrets(f"{type(error).__name__}: {error}")
        raise InputError(f"{without_secrets(url)} cannot be reached ({cause}).") from None


def files_at(url: str) -> dict[str, int]:
    """The URL and size of the file, or of each file under a folder or matching a glob."""
    with reaching(url) as (system, path):
        if "*" not in path and system.isfile(path):
            return {url: system.size(path)}
        found = system.glob(path, detail=True) if "*" in path else system.find(path, detail=True)
    # Whatever stands before the path, a user's name and password too, must stay on each file.
    start = url[: url.rindex(path.partition("*")[0].strip("/"))]
    return {
        start + name.lstrip("/"): about["size"]
        for name, about in found.items()
        if about["type"] == "file"
    }


def open_file(location: str, mode: str = "rb") -> IO[bytes]:
    if not is_url(location):
        return Path(location).open(mode)
    with reaching(location) as (system, path):
        return system.open(path, mode)


def size_of(location: str) -> int | None:
    """None where there is no such file."""
    if not is_url(location):
        return Path(location).stat().st_size if os.path.isfile(location) else None  # noqa: PTH113
    with reaching(location) as (system, path):
        return system.size(path) if system.isfile(path) else None


def canonical(location: str | PathLike[str]) -> str:
    """One spelling of a place: an absolute path with no links, or a URL."""
    location = fspath(location)
    if not is_url(location):
        return os.path.realpath(Path(location).expanduser())
    if location.startswith(("file://", "local://")):
        path = location.partition("://")[2]
        return canonical(path[1:] if os.path.splitdrive(path[1:])[0] else path)  # /C:/ on Windows
    return location.rstrip("/")


def identity(location: str | PathLike[str]) -> Hashable:
    """What every spelling of one file, and every link to it, has in common."""
    if is_url(location := canonical(location)):
        with reaching(location) as (system, path):
            return type(system).__name__, posixpath.normpath(without_secrets(f"://{path}")[3:])
    try:
        status = Path(location).stat()
    except OSError:
        return location
    return (status.st_dev, status.st_ino) if status.st_ino else location
