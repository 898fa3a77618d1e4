"""Lines that are worked out in any order and leave in input order."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from leadline.io.output.lines import times_as_text
from leadline.io.output.tables import save_frame

_BLOCK_ROWS = 2**17


class Spool:
    """Each addition is in input order, and has a `file` (one of `paths`), `row` and `time`.

    One addition waits in memory, and more than one on disk.
    """

    def __init__(self, paths: Sequence[str]) -> None:
        self._places = {path: place for place, path in enumerate(paths)}
        self._parts: dict[tuple[int, int], list[Path]] = defaultdict(list)
        self._latest = pl.DataFrame()
        self._kinds_of_time: set[pl.DataType] = set()

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory:
        return tempfile.TemporaryDirectory(prefix="leadline-")

    def add(self, lines: pl.DataFrame) -> None:
        self._spill()
        self._latest = lines
        self._kinds_of_time.add(lines["time"].dtype)

    def _spill(self) -> None:
        lines, self._latest = self._latest, self._latest.clear()
        blocks = lines.group_by("file", block=pl.col("row") // _BLOCK_ROWS) if lines.height else ()
        for (file, block), part in blocks:
            parts = self._parts[place := self._places[file], block]
            parts.append(
                save_frame(part, Path(self._scratch.name, f"{place}-{block}-{len(parts)}"))
            )

    def __iter__(self) -> Iterator[pl.DataFrame]:
        """The lines, in at least one block."""
        if not self._parts:
            yield self._latest
            return
        self._spill()
        for _, paths in sorted(self._parts.items()):
            parts = [pl.read_ipc(path.read_bytes()) for path in paths]
            if len(self._kinds_of_time) > 1:
                parts = [part.with_columns(times_as_text(part["time"])) for part in parts]
            yield pl.concat(parts, how="vertical_relaxed").sort("row")
