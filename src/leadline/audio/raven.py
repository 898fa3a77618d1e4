"""Selection tables of Raven, the Cornell Lab's sound analysis program."""

import os
import re
from pathlib import Path, PurePath

import polars as pl

from leadline.io.formats.audio import is_audio
from leadline.io.sources import beside, find_sources


def recordings_of(table: str, recordings: list[str], paths: list[str | None]) -> list[str | None]:
    """A table names its recording in a column, or by its own name.

    The column often holds another computer's path, so a file of that name beside it comes first.
    """
    folder = PurePath(table).parent
    near = [path for path in recordings if PurePath(path).parent == folder] or [
        source.name for source in find_sources(str(folder)) if is_audio(source)
    ]
    by_name = {PurePath(path).name.lower(): os.path.relpath(path, folder) for path in near}
    stem = PurePath(table).name.lower().split(".table.")[0].removesuffix(".selections.txt")
    own = next((by_name[name] for name in by_name if stem in (name, PurePath(name).stem)), None)
    found: list[str | None] = []
    for path in paths:
        if not path:
            found.append(own)
        elif Path(beside(table, path)).exists() and not PurePath(path).is_absolute():
            found.append(path)
        else:
            found.append(by_name.get(re.split(r"[\\/]", path)[-1].lower(), path))
    return found


def as_raven_table(passages: pl.DataFrame, lengths: pl.DataFrame, rate: int) -> pl.DataFrame:
    """Raven lays files end to end, so its times run on by each file's `seconds` in `lengths`."""
    earlier = lengths.select("file", earlier=pl.col("seconds").cum_sum().shift(fill_value=0))
    return passages.join(earlier, on="file", maintain_order="left").select(
        pl.int_range(1, pl.len() + 1).alias("Selection"),
        pl.lit("Spectrogram 1").alias("View"),
        pl.lit(1).alias("Channel"),
        (pl.col("earlier") + pl.col("start")).round(3).alias("Begin Time (s)"),
        (pl.col("earlier") + pl.col("end")).round(3).alias("End Time (s)"),
        pl.lit(0.0).alias("Low Freq (Hz)"),
        pl.lit(rate / 2).alias("High Freq (Hz)"),
        pl.col("file").alias("Begin Path"),
        pl.col("start").alias("File Offset (s)"),
        pl.col("label").alias("Annotation"),
        pl.col("confidence").alias("Confidence"),
        pl.col("level").alias("Level (dB)"),
    )
