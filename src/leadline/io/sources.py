"""From what the user named (files, folders, globs, frames) to a list of things to read."""

import glob
import gzip
import io
import lzma
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from os import PathLike, fspath
from pathlib import Path
from typing import IO, Any

import polars as pl

from leadline.core.errors import InputError, without_secrets
from leadline.io import limits
from leadline.io.formats.frames import as_polars
from leadline.io.locations import files_at, identity, is_url, open_file, size_of
from leadline.io.provenance import without_results

# A path or glob, a pandas or polars frame, a list of those, or a list of rows as dicts.
Data = Any

_GZIP = b"\x1f\x8b"
_BEST_RATIO = 1032  # of gzip
_COPIED_BYTES = 2**22
_PACKED = 5  # about how much larger a packed file's text would be


@dataclass(frozen=True)
class Source:
    """A file or a frame. `named` is false for a file that was only found in a folder or glob.

    A file in a zip archive has the location of the archive, and is its `member`.
    """

    name: str
    frame: pl.DataFrame | None = None
    named: bool = True
    size: int = 0
    # Where it really is. Unlike the name, this may hold credentials, and is never shown.
    address: str = field(default="", repr=False)
    member: str | None = None

    @property
    def location(self) -> str:
        return self.address or self.name

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def unpacked_size(self) -> int:
        """An estimate. A gzip file ends with its true size, less any multiple of 4 GB."""
        if not self.name.lower().endswith((".gz", ".parquet", ".xlsx")):
            return self.size
        stated = 0
        if self.name.lower().endswith(".gz") and self.size and not is_url(self.location):
            with suppress(InputError), self.open() as file:
                file.seek(-4, os.SEEK_END)
                stated = int.from_bytes(file.read(), "little")
        return max(_PACKED * self.size, min(stated, _BEST_RATIO * self.size))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                file = stack.enter_context(open_file(self.location))
                yield stack.enter_context(_member(file, self.member)) if self.member else file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cause = without_secrets(str(getattr(error, "strerror", None) or error))
            raise InputError(f"it cannot be read: {cause}.") from None

    @contextmanager
    def unpacked(self) -> Iterator[IO[bytes]]:
        with self.open() as file:
            packed = file.read(2) == _GZIP
            file.seek(0)
            yield gzip.GzipFile(fileobj=file) if packed else file  # type: ignore[misc]

    @contextmanager
    def local_path(self, suffix: str = "") -> Iterator[Path]:
        """A plain file with this content and suffix, for a library that opens files itself."""
        with self.open() as file:
            is_plain = file.read(2) != _GZIP and not self.member and not is_url(self.location)
        if is_plain and self.location.endswith(suffix):
            yield Path(self.location)
            return
        # Windows cannot delete the copy while a library that failed still holds it open.
        with tempfile.TemporaryDirectory(prefix="leadline-", ignore_cleanup_errors=True) as scratch:
            with (
                (path := Path(scratch, f"copy{suffix}")).open("wb") as copy,
                self.unpacked() as file,
            ):
                while block := file.read(_COPIED_BYTES):
                    copy.write(block)
                    limits.check_unpacked(0 if is_plain else copy.tell())
            yield path

    def read_bytes(self) -> bytes:
        with self.open() as file:
            data = file.read()
            return _unpacked(data) if data.startswith(_GZIP) else data


@contextmanager
def _member(archive: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    try:
        with ExitStack() as stack:
            try:
                file = stack.enter_context(zipfile.ZipFile(archive).open(name))
            except RuntimeError, NotImplementedError:
                raise InputError("it is encrypted or uses a rare compression. Unpack it.") from None
            yield file
    except zipfile.BadZipFile as error:
        raise InputError(f"its archive is damaged: {error}.") from None


def _members(source: Source) -> list[Source]:
    """The files in a zip archive; or the file itself, whose reader will say what is wrong."""
    if not source.name.lower().endswith(".zip"):
        return [source]
    try:
        with source.open() as file:
            entries = zipfile.ZipFile(file).infolist()
        limits.check_unpacked(sum(entry.file_size for entry in entries))
    except InputError, NotImplementedError, UnicodeDecodeError, zipfile.BadZipFile:
        return [source]
    hidden = r"(?:^|/)(?:\.(?!\.?/)|__MACOSX/|~\$)|/$"
    sizes = {own.filename: own.file_size for own in entries if not re.search(hidden, own.filename)}
    if len({entry.filename for entry in entries}) < len(entries):
        raise InputError(f"{source.name}: it holds two files of one name. Unpack it yourself.")
    named = source.named and len(sizes) == 1
    return [
        replace(source, name=f"{source.name}/{name}", named=named, size=sizes[name], member=name)
        for name in sorted(sizes, key=natural_order)
    ] or [source]


def _unpacked(data: bytes) -> bytes:
    # Counting first refuses a bomb without holding any of it.
    with gzip.open(io.BytesIO(data)) as packed:
        if len(data) * _BEST_RATIO > limits.LARGEST_UNPACKED:
            limits.check_unpacked(packed.seek(limits.LARGEST_UNPACKED + 1))
            packed.rewind()
        return packed.read()


def find_sources(data: Data, leave_out: Iterable[Source] = ()) -> list[Source]:
    """Everything that `data` names, once each; folders and globs in natural order."""
    items = list(data) if isinstance(data, list | tuple) else [data]
    if not items:
        raise InputError("No input was given. Name a file, a folder or a glob.")
    if all(isinstance(item, Mapping) for item in items):
        items = [items]
    sources: dict[Hashable, Source] = {}
    for number, item in enumerate(items, 1):
        if isinstance(item, Source):
            sources[number] = item
        elif not isinstance(item, str | PathLike):
            name = f"frame {number}" if len(items) > 1 else "frame"
            sources[number] = Source(name, as_polars(item))
        else:
            for source in (own for file in _expanded(fspath(item)) for own in _members(file)):
                _check_same_query(source, sources.setdefault(_key(source), source))
    left_out = set(map(_key, leave_out))
    return [source for key, source in sources.items() if key not in left_out]


def _key(source: Source) -> Hashable:
    return source.name if is_url(source.name) else (identity(source.location), source.member)


def _check_same_query(source: Source, earlier: Source) -> None:
    """A name has no query, since that may be a secret, but it may also be what picks the file."""
    if is_url(source.name) and len({s.location.partition("?")[2] for s in (source, earlier)}) > 1:
        raise InputError(
            f"{source.name} is given twice with different queries, and the two cannot be told "
            "apart in the results. Download them under different names."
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
    if is_url(name):
        sizes = files_at(name)
    else:
        path = Path(name := str(Path(name).expanduser()))
        roots = [path] if os.path.lexists(path) else map(Path, glob.glob(name, recursive=True))  # noqa: PTH207
        entered: set[Hashable] = set()
        found = (file for root in roots for file in _files_under(root, entered))
        sizes = {file: size_of(file) or 0 for file in found}
    if not sizes and not os.path.lexists(name):
        raise InputError(f"{without_secrets(name)}: there is no such file or folder.")
    if not (files := [name] if name in sizes else without_results(list(sizes))):
        raise InputError(
            f"{without_secrets(name)}: there are no files in it, apart from Leadline's results."
        )
    return [
        Source(
            without_secrets(file).encode(errors="backslashreplace").decode(),
            named=file == name,
            size=sizes[file],
            address=file if is_url(file) else str(Path(file).absolute()),
        )
        for file in sorted(files, key=natural_order)
    ]


def _files_under(path: Path, entered: set[Hashable]) -> Iterator[str]:
    """Links are followed, each folder once. A locked folder counts as an unreadable file."""
    try:
        with os.scandir(path) as entries:
            inside = sorted(entries, key=lambda entry: (entry.is_symlink(), entry.name))
    except OSError:
        yield str(path)
        return
    if (folder := identity(path)) not in entered:
        entered.add(folder)
        for entry in inside:
            is_special = not (entry.is_symlink() or entry.is_file() or entry.is_dir())
            if not entry.name.startswith((".", "~$")) and not is_special:
                yield from _files_under(path / entry.name, entered)


def natural_order(name: str) -> list[str]:
    """
    >>> sorted(["trip10", "trip9"], key=natural_order)
    ['trip9', 'trip10']
    """
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
