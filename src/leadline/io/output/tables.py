"""Tables written as CSV that a spreadsheet cannot mistake for formulas, or as Parquet."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

_MOMENT = "%Y-%m-%dT%H:%M:%S%.f"
_FORMULA_START = r"^(?:[=+@\t\r]|-.)"


def write_blocks(blocks: Iterable[pl.DataFrame], path: Path) -> None:
    """One table from its blocks, in the format that the path's suffix names."""
    if path.suffix != ".parquet":
        with path.open("wb") as file:
            for number, block in enumerate(blocks):
                write_csv(block, file, header=not number)
        return
    with tempfile.TemporaryDirectory(prefix="leadline-") as scratch:
        parts: list[Path] = []
        for block in blocks:
            parts.append(Path(scratch, str(len(parts))))
            block.write_ipc(parts[-1])
        pl.scan_ipc(parts, glob=False).sink_parquet(path)


def write_csv(
    frame: pl.DataFrame, file: IO[bytes] | Path, header: bool = True, separator: str = ","
) -> None:
    """Write CSV in which no text can be taken for a spreadsheet formula."""
    # Column by column rather than by query, which would cost a live row most of its time.
    safe = pl.DataFrame([_harmless(column) for column in frame])
    # Through Python, a closed pipe raises BrokenPipeError, which polars' own writing would not.
    piped = not isinstance(file, Path) and not file.seekable()
    text = safe.write_csv(
        None if piped else file,
        include_header=header,
        separator=separator,
        datetime_format=_MOMENT,
        time_format="%H:%M:%S%.f",
    )
    if text is not None and not isinstance(file, Path):
        file.write(text.encode())


def _harmless(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String and column.null_count() < len(column):
        column = column.str.replace(_FORMULA_START, "'$0")
    elif getattr(column.dtype, "time_zone", None):
        column = column.dt.strftime(f"{_MOMENT}Z")
    return column.alias(f"'{column.name}") if re.match(_FORMULA_START, column.name) else column
