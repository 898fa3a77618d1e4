"""Parquet, whole or a slice at a time."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from leadline.core.errors import InputError
from leadline.core.settings import ReadSettings
from leadline.io.locations import is_url
from leadline.io.parsing.cells import Cells, from_frame
from leadline.io.sources import Source

_FEWEST_ROWS = 100  # in a piece


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1")


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet: {str(error).splitlines()[0]}.") from None


def read_parquet(data: bytes, settings: ReadSettings) -> Cells:
    with _damage_named():
        return from_frame(pl.read_parquet(data), "Parquet")


def pieces_of(source: Source, size: int) -> Iterator[Cells]:
    with tempfile.TemporaryDirectory(prefix="leadline-") as scratch:
        path = Path(source.location)
        # polars would open a URL its own way, without fsspec's settings.
        if is_url(source.location) or source.name.lower().endswith(".gz"):
            with (path := Path(scratch, "copy")).open("wb") as copy, source.unpacked() as file:
                shutil.copyfileobj(file, copy)
        with _damage_named():
            frame = pl.scan_parquet(path, glob=False)
            rows = max(size // (8 * len(frame.collect_schema())), _FEWEST_ROWS)
            for start in range(0, frame.select(pl.len()).collect().item(), rows):
                yield from_frame(frame.slice(start, rows).collect(), "Parquet")
