"""The condition of --where, in SQL's words with the log's own column names."""

import re

import numpy as np
import polars as pl

from leadline.core.errors import InputError, unknown
from leadline.core.log import DATED, Log, Timebase
from leadline.core.names import folded
from leadline.core.records import Floats, Mask
from leadline.io.output.lines import series_of, typed_times
from leadline.io.time import stamps

_SQL_FOR = {r"==": "=", r"&&?": " and ", r"\|\|?": " or ", r"\btrue\b": "1", r"\bfalse\b": "0"}


def rows_meeting(
    log: Log, condition: str, extra: dict[str, pl.Series] | None = None, may_be_none: bool = False
) -> Mask:
    """Names may stand bare, blanks and units included, or in double quotes."""
    timebase = log.files[0].timebase
    sources: dict[str, pl.Series | np.ndarray] = {
        "time": _times(log.time, timebase),
        **(extra or {}),
        **log.channels,
    }
    by_folded = {folded(name): name for name in sources}
    spellings = "|".join(map(re.escape, sorted(sources, key=len, reverse=True)))
    used: dict[str, pl.Series] = {}

    def column_for(values: pl.Series) -> str:
        used[f"c{len(used)}"] = values
        return f"c{len(used) - 1}"

    def renamed(found: re.Match[str]) -> str:
        word = found[0].strip("\"`'")
        name = word if word in sources else by_folded.get(folded(word))
        if name is not None and not found[0].startswith("'"):
            values = sources[name]
            return column_for(series_of(name, values) if isinstance(values, np.ndarray) else values)
        if (seconds := _moment(word, timebase)) is not None:
            return column_for(_times(np.full(len(log), seconds), timebase))
        return f"'{word}'"

    tokens = rf"'[^']*'|\"[^\"]*\"|`[^`]*`|(?<!\w)(?:{spellings})(?!\w)"
    sql = _in_sql(re.sub(tokens, renamed, condition, flags=re.IGNORECASE))
    try:
        expression = pl.sql_expr(sql)
        if absent := [name for name in expression.meta.root_names() if name not in used]:
            raise InputError(f"--where: {unknown('column', absent[0], sources)}")
        met = pl.DataFrame(used).select(expression.cast(pl.Boolean)).to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"--where {condition!r} cannot be worked out: {str(error).splitlines()[0]}. "
            "Write it like \"speed > 5 and mode = 'auto'\"."
        ) from None
    if len(met) != len(log) or not (may_be_none or met.any()):
        raise InputError(f"No row meets --where {condition!r}.")
    return met.fill_null(False).to_numpy()


def _times(seconds: Floats, timebase: Timebase) -> pl.Series:
    return typed_times(seconds, "calendar" if timebase == "utc" else timebase)


def _moment(text: str, timebase: Timebase) -> float | None:
    """The time that a quoted value means on the log's clock, if it is one."""
    cell = pl.Series("--where", [text])
    if timebase in DATED and stamps.share_of_dates(cell) and not text.isdigit():
        return float(stamps.parse_stamps(cell, None, None).seconds[0])
    if timebase == "day" and stamps.share_of_clocks(cell):
        return float(stamps.parse_clocks(cell)[0])
    return None


def _in_sql(condition: str) -> str:
    """Operators from programming languages in SQL's words; quoted text stays as it is."""
    parts = condition.split("'")
    for spelled, meant in _SQL_FOR.items():
        parts[::2] = [re.sub(spelled, meant, part, flags=re.IGNORECASE) for part in parts[::2]]
    # A quoted time has become a column, which takes no type name in front.
    return re.sub(r"(?i)\b(?:date|timestamp) +(?=c\d)", "", "'".join(parts))
