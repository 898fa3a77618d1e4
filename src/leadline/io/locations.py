"""URLs that fsspec knows, such as s3://, as inputs and outputs."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


def open_url(url: str) -> IO[bytes]:
    with reaching(url) as (system, path):
        return system.open(path, "rb")


@contextmanager
def mirrored(url: str, names: Iterable[str], fetched: str | None = None) -> Iterator[Path]:
    """A local stand-in for a remote folder. What is written there is uploaded at the end.

    Those of `names` that exist are there as empty files, and `fetched` with its content.
    """
    with tempfile.TemporaryDirectory(prefix="leadline-") as scratch:
        folder, names = Path(scratch), list(names)
        with reaching(url) as (system, path):
            for name in (name for name in names if system.exists(f"{path}/{name}")):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_bytes(
                    system.cat(f"{path}/{name}") if name == fetched else b""
                )
        yield folder
        with reaching(url) as (system, path):
            for name in names:
                system.makedirs(f"{path}/{name}".rpartition("/")[0], exist_ok=True)
                with (
                    (folder / name).open("rb") as local,
                    system.open(f"{path}/{name}", "wb") as remote,
                ):
                    shutil.copyfileobj(local, remote)
