"""From what the user named (files, folders, globs, frames) to a list of things to read."""

import glob
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from os import PathLike, fspath
from pathlib import Path
from typing import IO, Any

import polars as pl

from leadline.core.errors import InputError, without_secrets
from leadline.io import limits
from leadline.io.formats.frames import as_polars
from leadline.io.locations import files_at, is_url, open_url
from leadline.io.output.guard import SUMMARY, results_in, results_listed

# A path or glob, a pandas or polars frame, or a list of those.
Data = Any

_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    """A file or a frame. `named` is false for a file that was only found in a folder or glob."""

    name: str
    frame: pl.DataFrame | None = None
    named: bool = True
    size: int = 0
    # Where it really is. Unlike the name, this may hold credentials, and is never shown.
    address: str = field(default="", repr=False)

    @property
    def location(self) -> str:
        return self.address or self.name

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    def _opened(self) -> AbstractContextManager[IO[bytes]]:
        return open_url(self.location) if is_url(self.location) else Path(self.location).open("rb")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self._opened() as file:
                yield file
        except (OSError, EOFError, zlib.error) as error:
            cause = without_secrets(str(getattr(error, "strerror", None) or error))
            raise InputError(f"it cannot be read: {cause}.") from None

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        with self.open() as file:
            packed = file.read(2) == _GZIP
            file.seek(0)
            yield gzip.GzipFile(fileobj=file) if packed else file  # type: ignore[misc]

    def read_bytes(self) -> bytes:
        with self.open() as file:
            data = file.read()
            return _unpacked(data) if data.startswith(_GZIP) else data


def _unpacked(data: bytes) -> bytes:
    # Counting first refuses a bomb without holding any of it.
    with gzip.open(io.BytesIO(data)) as packed:
        if len(data) * 1032 > limits.LARGEST_UNPACKED:  # gzip's best ratio
            limits.check_unpacked(packed.seek(limits.LARGEST_UNPACKED + 1))
            packed.rewind()
        return packed.read()


def find_sources(data: Data, leave_out: Iterable[str] = ()) -> list[Source]:
    """Everything that `data` names, once each; folders and globs in natural order."""
    items = list(data) if isinstance(data, list | tuple) else [data]
    if not items:
        raise InputError("No input was given. Name a file, a folder or a glob.")
    sources: list[Source] = []
    seen = set(map(_identity, leave_out))
    for number, item in enumerate(items, 1):
        if isinstance(item, Source):
            sources.append(item)
        elif not isinstance(item, str | PathLike):
            sources.append(
                Source(f"frame {number}" if len(items) > 1 else "frame", as_polars(item))
            )
        else:
            for source in _remote(item) if is_url(item) else _expanded(fspath(item)):  # type: ignore[arg-type]
                if (real := _identity(source.name)) not in seen:
                    seen.add(real)
                    sources.append(source)
                elif source.named and is_url(item):
                    _check_same_query(source, sources)
    return sources


def _check_same_query(source: Source, earlier: list[Source]) -> None:
    """A name has no query, since that may be a secret, but it may also be what picks the file."""
    queries = {s.location.partition("?")[2] for s in (*earlier, source) if s.name == source.name}
    if len(queries) > 1:
        raise InputError(
            f"{source.name} is given twice with different queries, and the two cannot be told "
            "apart in the results. Download them under different names."
        )


def _identity(name: str) -> str | Path:
    return without_secrets(name) if is_url(name) else Path(name).resolve()


def _remote(url: str) -> list[Source]:
    sizes = files_at(url)
    if not sizes:
        raise InputError(f"{without_secrets(url)}: there is no such file or folder.")
    ours = set()
    for summary in (name for name in sizes if name.endswith(f"/{SUMMARY}")):
        ours |= {
            summary.removesuffix(SUMMARY) + name
            for name in results_listed(Source(summary).read_bytes())
        }
    names = sorted(sizes.keys() - ours, key=natural_order)
    return [Source(without_secrets(name), None, name == url, sizes[name], name) for name in names]


def _local(path: Path, named: bool) -> Source:
    return Source(
        str(path), None, named, path.stat().st_size if path.exists() else 0, str(path.absolute())
    )


def beside(name: str, other: str) -> str:
    """The path `other`, taken from the folder of the file `name` unless it is absolute."""
    if is_url(name) or is_url(other):
        return other if is_url(other) else f"{name.rpartition('/')[0]}/{other}".removesuffix("/.")
    return str(Path(name).parent / other)


def paths_in(data: Data) -> tuple[str, ...]:
    items = data if isinstance(data, list | tuple) else [data]
    return tuple(fspath(item) for item in items if isinstance(item, str | PathLike))


def _expanded(name: str) -> list[Source]:
    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return [_local(path, named=True)]
    roots = [path] if path.exists() else [*map(Path, glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not roots:
        raise InputError(f"{name}: there is no such file or folder.")
    found = [file for root in roots for file in (_files_under(root) if root.is_dir() else [root])]
    ours = {file for folder in {f.parent for f in found} for file in results_in(folder)}
    names = sorted((str(file) for file in found if file not in ours), key=natural_order)
    if not names:
        raise InputError(f"{name}: there are no files in it.")
    return [_local(Path(name), named=False) for name in names]


def _files_under(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.rglob("*")
        if path.is_file()
        and not any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
    ]


def natural_order(name: str) -> list[str]:
    """
    >>> sorted(["trip10", "trip9"], key=natural_order)
    ['trip9', 'trip10']
    """
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
