"""The columns that Leadline adds to the tables it writes, so that those read back as they were."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from leadline.core.settings import TEXT_OPTIONS, ReadSettings

TRACE_COLUMNS = ("file", "row", "time")
RUN_COLUMN = "leadline_run"  # those after it are the columns that --run and --group named
# We write elapsed time with a decimal point, as a log in milliseconds or cycles does not.
OUR_TEXT = re.compile(rb'file,row,time,.*\n(?:"[^\n]*?"|[^,\n]*),\d+,(?!-?\d+,)')
UNITS_KEY = "leadline.units"  # in the metadata of a Parquet file
FORMULA_START = r"^(?:[=+@\t\r]|-.)"


def is_traced(names: Sequence[str]) -> bool:
    return tuple(names[:3]) == TRACE_COLUMNS


def not_sensors(names: Sequence[str]) -> set[str]:
    labels = names[names.index(RUN_COLUMN) :] if RUN_COLUMN in names else ()
    return {*TRACE_COLUMNS, *labels} if is_traced(names) else set()


def as_written(name: str) -> str:
    """The name of a sensor's column. It must not be one of the first three."""
    return f"{name}_2" if name in TRACE_COLUMNS else name


def unescaped(frame: pl.DataFrame) -> pl.DataFrame:
    """Less the apostrophes that keep a spreadsheet from running text."""
    escaped = f"^'({FORMULA_START[1:]})"
    frame = frame.with_columns(pl.selectors.string().str.replace(escaped, "$1"))
    return frame.rename(lambda name: re.sub(escaped, r"\1", name))


def as_we_write(settings: ReadSettings) -> ReadSettings:
    """Settings that describe the original files say nothing of ours."""
    layout: dict[str, Any] = {
        name: getattr(ReadSettings, name) for name in (*TEXT_OPTIONS, "date_order")
    }
    guessed = replace(
        settings.guessed, time=(), long=None, width=None, text=(*settings.guessed.text, "file")
    )
    layout |= {"time": "time", "time_format": "s", "decimal": "point", "long": "none"}
    layout |= {"time": "none"} if settings.time == "none" else {}
    return replace(settings, guessed=guessed, **layout)
