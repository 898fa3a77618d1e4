"""From what the user named (files, folders, globs, frames) to a list of things to read."""

import glob
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import IO, Any

import polars as pl

from leadline.errors import InputError
from leadline.io import limits
from leadline.io.header import distinct_names
from leadline.io.writing import results_in

# A path or glob, a pandas or polars frame, or a list of those.
Data = Any

_GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Source:
    """A file or a frame. `named` is false for a file that was only found in a folder or glob."""

    name: str
    frame: pl.DataFrame | None = None
    named: bool = True

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with Path(self.name).open("rb") as file:
                yield file
        except OSError as error:
            raise InputError(f"it cannot be read: {error.strerror or error}.") from None

    def read_bytes(self) -> bytes:
        try:
            data = Path(self.name).read_bytes()
            return _unpacked(self.name) if data.startswith(_GZIP) else data
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"it cannot be read: {error}.") from None


def _unpacked(path: str) -> bytes:
    # Counting first refuses a bomb without holding any of it.
    with gzip.open(path) as packed:
        if Path(path).stat().st_size * 1032 > limits.LARGEST_UNPACKED:  # gzip's best ratio
            limits.check_unpacked(packed.seek(limits.LARGEST_UNPACKED + 1))
            packed.rewind()
        return packed.read()


def find_sources(data: Data, leave_out: Iterable[str] = ()) -> list[Source]:
    """Everything that `data` names, once each; folders and globs in natural order."""
    items = list(data) if isinstance(data, list | tuple) else [data]
    if not items:
        raise InputError("No input was given. Name a file, a folder or a glob.")
    sources: list[Source] = []
    seen = {Path(path).resolve() for path in leave_out}
    for number, item in enumerate(items, 1):
        if not isinstance(item, str | PathLike):
            sources.append(Source(f"frame {number}" if len(items) > 1 else "frame", _frame(item)))
            continue
        for source in _expanded(fspath(item)):
            if (real := Path(source.name).resolve()) not in seen:
                seen.add(real)
                sources.append(source)
    return sources


def beside(name: str, other: str) -> str:
    """The path `other`, taken from the folder of the file `name` unless it is absolute."""
    return str(Path(name).parent / other)


def paths_in(data: Data) -> tuple[str, ...]:
    items = data if isinstance(data, list | tuple) else [data]
    return tuple(fspath(item) for item in items if isinstance(item, str | PathLike))


def _expanded(name: str) -> list[Source]:
    path = Path(name).expanduser()
    if path.exists() and not path.is_dir():
        return [Source(str(path))]
    roots = [path] if path.exists() else [*map(Path, glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not roots:
        raise InputError(f"{name}: there is no such file or folder.")
    found = [file for root in roots for file in (_files_under(root) if root.is_dir() else [root])]
    ours = {file for folder in {f.parent for f in found} for file in results_in(folder)}
    names = sorted((str(file) for file in found if file not in ours), key=natural_order)
    if not names:
        raise InputError(f"{name}: there are no files in it.")
    return [Source(name, named=False) for name in names]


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


def _frame(item: Any) -> pl.DataFrame:
    if isinstance(item, pl.DataFrame | pl.LazyFrame):
        return item.lazy().collect()
    if not hasattr(item, "reset_index") or not hasattr(item, "columns"):
        raise InputError(
            f"Expected a path, or a pandas or polars frame, not {type(item).__name__}."
        )
    if any(item.index.names) or item.index.dtype.kind in "Mm" or _is_period(item.index):
        item = item.reset_index(allow_duplicates=True)
    names = distinct_names([str(name) for name in item.columns])
    return pl.DataFrame([_series(name, item.iloc[:, i]) for i, name in enumerate(names)])


def _is_period(column: Any) -> bool:
    return str(column.dtype).startswith("period")


def _series(name: str, column: Any) -> pl.Series:
    """One pandas column. Going through numpy spares users the need for pyarrow."""
    if _is_period(column):
        column = column.dt.to_timestamp()
    if getattr(column.dtype, "tz", None) is not None:
        naive = _series(name, column.dt.tz_convert("UTC").dt.tz_localize(None))
        return naive.dt.replace_time_zone("UTC")
    values = column.to_numpy()
    if values.dtype.kind in "Mm":
        return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
    if values.dtype.kind in "biuf":
        return pl.Series(name, values)
    absent = column.isna().tolist()
    texts = [None if gone else str(value) for value, gone in zip(values, absent, strict=True)]
    return pl.Series(name, texts, pl.String)
