"""Lines that are worked out in any order and leave in input order, waiting on disk."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

_BLOCK_ROWS = 2**17


class Spool:
    """Its lines have a `file`, one of `paths`, and a `row`."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._places = {path: place for place, path in enumerate(paths)}
        self._scratch = tempfile.TemporaryDirectory(prefix="leadline-")
        self._parts: dict[tuple[int, int], list[Path]] = defaultdict(list)
        self._header = pl.DataFrame()

    def add(self, lines: pl.DataFrame) -> None:
        self._header = lines.clear()
        for (file, block), part in lines.group_by("file", block=pl.col("row") // _BLOCK_ROWS):
            place = self._places[file]
            parts = self._parts[place, block]
            parts.append(Path(self._scratch.name, f"{place}-{block}-{len(parts)}"))
            part.write_ipc(parts[-1], compression="lz4")

    def drain(self) -> Iterator[pl.DataFrame]:
        """The lines, in at least one block."""
        with self._scratch:
            if not self._parts:
                yield self._header
            for _, paths in sorted(self._parts.items()):
                parts = [pl.read_ipc(path.read_bytes()) for path in paths]
                yield pl.concat(parts, how="vertical_relaxed").sort("row")
