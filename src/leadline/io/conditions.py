"""The condition of --where, in SQL's words with the log's own column names."""

import re

import numpy as np
import polars as pl

from leadline.errors import InputError
from leadline.log import DATED, Log
from leadline.names import folded
from leadline.records import Mask


def rows_meeting(log: Log, condition: str, extra: dict[str, pl.Series] | None = None) -> Mask:
    """Names may stand bare, blanks and units included, or in double quotes."""
    dated = log.files[0].timebase in DATED
    time = pl.Series(log.time, nan_to_null=True)
    sources: dict[str, pl.Series | np.ndarray] = {
        "time": (time * 1e6).cast(pl.Int64).cast(pl.Datetime("us")) if dated else time,
        **(extra or {}),
        **log.channels,
    }
    by_folded = {folded(name): name for name in sources}
    spellings = "|".join(map(re.escape, sorted(sources, key=len, reverse=True)))
    used: dict[str, pl.Series] = {}

    def renamed(found: re.Match[str]) -> str:
        word = found[0].strip('"`')
        name = word if word in sources else by_folded.get(folded(word))
        if found[0].startswith("'"):
            return found[0]
        if name is None:
            return f"'{word}'"
        values = sources[name]
        if isinstance(values, np.ndarray):
            text = values.dtype == object
            values = (
                pl.Series(values.tolist(), dtype=pl.String)
                if text
                else pl.Series(values).fill_nan(None)
            )
        used[f"c{len(used)}"] = values
        return f"c{len(used) - 1}"

    tokens = rf"'[^']*'|\"[^\"]*\"|`[^`]*`|(?<!\w)(?:{spellings})(?!\w)"
    sql = re.sub(tokens, renamed, condition, flags=re.IGNORECASE)
    for spelled, meant in (
        (r"==", "="),
        (r"&&?", " and "),
        (r"\|\|?", " or "),
        (r"\btrue\b", "1"),
        (r"\bfalse\b", "0"),
    ):
        sql = re.sub(rf"('[^']*')|{spelled}", lambda m, meant=meant: m[1] or meant, sql, flags=re.I)  # type: ignore[misc]
    try:
        met = pl.DataFrame(used).select(pl.sql_expr(sql).cast(pl.Boolean)).to_series()
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"--where {condition!r} cannot be worked out: {str(error).splitlines()[0]}. "
            "Write it like \"speed > 5 and mode = 'auto'\"."
        ) from None
    if len(met) != len(log) or not met.any():
        raise InputError(f"No row meets --where {condition!r}.")
    return met.fill_null(False).to_numpy()
