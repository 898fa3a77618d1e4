"""Lines that are worked out in any order and leave in input order, waiting on disk."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl

from leadline.io.output.lines import times_as_text

_BLOCK_ROWS = 2**17


class Spool:
    """Its lines have a `file`, one of `paths`, a `row` and a `time`."""

    def __init__(self, paths: Sequence[str]) -> None:
        self._places = {path: place for place, path in enumerate(paths)}
        self._scratch = tempfile.TemporaryDirectory(prefix="leadline-")
        self._parts: dict[tuple[int, int], list[Path]] = defaultdict(list)
        self._header = pl.DataFrame()
        self._kinds_of_time: set[pl.DataType] = set()

    def add(self, lines: pl.DataFrame) -> None:
        self._header = lines.clear()
        self._kinds_of_time.add(lines["time"].dtype)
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
                if len(self._kinds_of_time) > 1:
                    parts = [part.with_columns(times_as_text(part["time"])) for part in parts]
                yield pl.concat(parts, how="vertical_relaxed").sort("row")
