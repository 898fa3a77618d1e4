"""The one guard on everything that is written.

A file is replaced only if Leadline wrote it and nobody has edited it since, or by force. An input
never is. A file appears whole or not at all.
"""

import hashlib
import io
import os
import shutil
import stat
import sys
import tempfile
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from os import PathLike, fspath
from pathlib import Path, PurePath
from typing import IO, Any

import polars as pl

from leadline.core.errors import InputError, without_secrets
from leadline.io.locations import canonical, identity, is_url, open_file, reaching, size_of
from leadline.io.output.tables import to_json, write_csv
from leadline.io.provenance import (
    LONGEST_HEADER,
    SUMMARY,
    UNSIGNED,
    Manifest,
    checksum,
    has_checksum,
    manifest_of,
    remember,
    remembered_as,
)


class Guard:
    """`inputs` are the locations of the files that a job reads, its model among them.

    `-` is standard input.
    """

    def __init__(self, inputs: Iterable[str] = (), force: bool = False) -> None:
        self.force = force
        self._inputs = {_file_behind(sys.stdin) if at == "-" else identity(at) for at in inputs}

    def check(self, location: str, sha256: str | None = None) -> None:
        """Refuse a place where something would be lost. `sha256` is what a summary says of it."""
        shown, location = without_secrets(location), canonical(location)
        size = size_of(location)
        if not is_url(location) and Path(location).is_dir():
            raise InputError(f"{shown} is a folder, where a file is to be written.")
        if size is not None and identity(location) in self._inputs:
            raise InputError(f"{shown} is an input, and inputs are never written to.")
        if size is not None and _is_locked(location):
            raise InputError(f"{shown} is read-only, or open in another program. Close it first.")
        if size and not (self.force or has_checksum(location, sha256) or remembered_as(location)):
            raise InputError(
                f"{shown} would be replaced, and it has been edited or is not known to be "
                "Leadline's. Move it, write elsewhere, or replace it with --force."
            )

    def check_folder(self, folder: str, names: Iterable[str]) -> Manifest:
        """As `check`, for each of these files in a folder. Returns its earlier manifest."""
        if size_of(folder := canonical(folder)) is not None:
            raise InputError(f"{without_secrets(folder)} is a file. Name a folder for the results.")
        earlier, root = manifest_of(folder), PurePath(folder)
        for name in (SUMMARY, *names):
            parent = canonical(f"{folder}/{name}".rpartition("/")[0])
            if not PurePath(parent).is_relative_to(root):
                raise InputError(f"{folder}/{name} lies outside the folder, through a link.")
            self.check(f"{folder}/{name}", earlier.sha256.get(name))
        return earlier

    @contextmanager
    def file(self, location: str | PathLike[str]) -> Iterator[IO[bytes]]:
        """A file to write. It takes its place at the end. `-` is standard output."""
        if (location := fspath(location)) == "-" or _is_device(location):
            with self._device(location) as device:
                yield device
            return
        self.check(location)
        folder, name = os.path.split(canonical(location))
        with _staged(folder) as scratch:
            with (scratch / name).open("wb") as file:
                yield file
            sha256 = checksum(str(scratch / name))
        remember(location, sha256)

    def _device(self, location: str) -> AbstractContextManager[IO[bytes]]:
        if location == "-" and _file_behind(sys.stdout) in self._inputs - {None}:
            raise InputError("Standard output is an input, and inputs are never written to.")
        return nullcontext(sys.stdout.buffer) if location == "-" else open_file(location, "wb")

    @contextmanager
    def growing_table(
        self, location: str, append: bool
    ) -> Iterator[Callable[[pl.DataFrame], None]]:
        """Gives a function that adds lines at once. The file is not touched before the first.

        With `append`, they go below those of an earlier table that has the same header.
        """
        is_device, header = location == "-" or _is_device(location), b""
        location, ending = location if is_device else canonical(location), b"\n"
        if append and not is_device and size_of(location):
            with open_file(location) as earlier:
                header = earlier.readline(LONGEST_HEADER)
                earlier.seek(-1, os.SEEK_END)
                ending = earlier.read()
        if not is_device:
            self.check(location, checksum(location) if header.startswith(b"file,") else None)
        is_ours, file = not header or remembered_as(location), None

        def add(lines: pl.DataFrame) -> None:
            nonlocal file
            if is_first := file is None:
                write_csv(lines.clear(), own := io.BytesIO())
                if header not in (b"", own.getvalue()):
                    raise InputError(f"{location} holds other columns than these. Name a new file.")
                mode = "ab" if header else "wb"
                file = stack.enter_context(
                    self._device(location) if is_device else open_file(location, mode)
                )
                file.write(b"\n" * (ending != b"\n"))  # a full disk may have torn the last line
            assert file is not None
            write_csv(lines, file, header=is_first and not header)
            file.flush()

        try:
            with ExitStack() as stack:
                yield add
        finally:
            if file and is_ours and not is_device:
                remember(location, checksum(location))

    @contextmanager
    def folder(
        self,
        folder: str | PathLike[str],
        summary: dict[str, Any],
        names: Sequence[str],
        data: Collection[str] = (),
    ) -> Iterator[Path]:
        """A scratch folder for a job's files, of which those in `data` are for later jobs to read.

        The summary lists these alone. Any others of an earlier job stay, and are remembered.
        """
        from importlib.metadata import version

        earlier = self.check_folder(folder := canonical(folder), names)
        with _staged(folder) as scratch:
            yield scratch
            sums = {name: checksum(str(scratch / name)) for name in names} | {SUMMARY: UNSIGNED}
            ours = {"version": version("leadline"), "files": sorted(sums), "data": sorted(data)}
            text = to_json(summary | {"leadline": ours | {"sha256": sums}}).encode()
            start, _, end = text.rpartition(UNSIGNED.encode())
            (scratch / SUMMARY).write_bytes(start + hashlib.sha256(text).hexdigest().encode() + end)
        for name in set(earlier.files) - sums.keys():
            if size_of(left := f"{folder}/{name}"):
                remember(left, earlier.sha256.get(name, ""), name in earlier.data)


def _file_behind(stream: IO[str]) -> Hashable:
    """The identity of the file that the shell has opened as this stream, if it holds anything."""
    with suppress(OSError, ValueError, AttributeError):
        if (status := os.fstat(stream.fileno())).st_size and stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None


def _is_device(location: str) -> bool:
    """A pipe or a device is written to, not replaced."""
    paths = () if is_url(location) else (Path(location), Path(canonical(location)))
    return any(path.exists() and not (path.is_file() or path.is_dir()) for path in paths)


@contextmanager
def _staged(folder: str) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` only once all of them are written."""
    parent = Path(tempfile.mkdtemp(prefix="leadline-") if is_url(folder) else folder)
    # Not from tempfile: on Windows, files keep the owner-only access of the folders that it makes.
    scratch = parent / f".leadline-{os.urandom(8).hex()}"
    try:
        scratch.mkdir(parents=True)
        yield scratch
        files = [path for path in scratch.rglob("*") if path.is_file()]
        # The summary goes first, because it is what marks the others as ours.
        for file in sorted(files, key=lambda path: path.name != SUMMARY):
            _move(file, f"{folder}/{file.relative_to(scratch).as_posix()}")
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{without_secrets(folder)} cannot be written to: {cause}.") from None
    finally:
        shutil.rmtree(parent if is_url(folder) else scratch, ignore_errors=True)


def _is_locked(location: str) -> bool:
    """Windows cannot replace a file that a program such as Excel holds open."""
    if sys.platform == "win32" and not is_url(location):
        try:
            open_file(location, "r+b").close()
        except PermissionError:
            return True
    return False


def _move(file: Path, destination: str) -> None:
    if is_url(destination):
        with reaching(destination) as (system, path):
            system.makedirs(path.rpartition("/")[0], exist_ok=True)
            system.put_file(str(file), path)
    else:
        Path(destination).parent.mkdir(parents=True, exist_ok=True)
        file.replace(destination)
