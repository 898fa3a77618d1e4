"""The condition of --where, in SQL's words with the log's own column names."""

import re
from collections import Counter

import numpy as np
import polars as pl

from leadline.core.errors import InputError, unknown
from leadline.core.log import DATED, Log, Timebase
from leadline.core.names import folded, without_unit
from leadline.core.records import Floats, Mask
from leadline.io.output.lines import series_of, typed_times
from leadline.io.parsing.numbers import TRUTH_WORDS
from leadline.io.time import stamps

_DATE = r"\d{4}-\d\d?-\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d{4}/\d\d?/\d\d?"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:z|[-+]\d\d:\d\d)?"
_COMPARISON = r"(?:[<>!=]=|<>|[<>=])"
_SQL_FOR = {r"==": "=", r"&&?": " and ", r"\|\|?": " or ", r"\btrue\b": "1", r"\bfalse\b": "0"}
_SQL_FOR[r"(?<![\w.])(\d+)(?=\s*/)"] = r"\1.0"  # or 1/2 would be 0


def rows_meeting(
    log: Log,
    condition: str,
    extra: dict[str, pl.Series] | None = None,
    may_be_none: bool = False,
    option: str = "--where",
) -> Mask:
    """Names may stand bare, blanks and units included, or in double quotes."""
    try:
        return _rows_meeting(log, condition, extra, may_be_none)
    except InputError as error:
        raise InputError(error.args[0].replace("--where", option)) from None


def _rows_meeting(
    log: Log, condition: str, extra: dict[str, pl.Series] | None, may_be_none: bool
) -> Mask:
    timebase = log.files[0].timebase
    sources: dict[str, pl.Series | np.ndarray] = {
        "time": _times(log.time, timebase),
        **(extra or {}),
        **log.channels,
    }
    # A name may leave out its unit, unless that makes it another's too.
    uses = Counter(folded(without_unit(name)) for name in sources)
    bare = {without_unit(n): n for n in sources if uses[folded(without_unit(n))] == 1}
    names = {own: n for own, n in bare.items() if own} | {name: name for name in sources}
    by_folded = {folded(spelled): name for spelled, name in names.items()}
    spellings = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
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
        if folded(word) in TRUTH_WORDS and used and used[f"c{len(used) - 1}"].dtype.is_numeric():
            return str(TRUTH_WORDS[folded(word)])
        if found[0] == word:
            raise InputError(
                f"--where compares with {word}, but the log does not have that kind of time."
            )
        return f"'{word}'"

    tokens = rf"'[^']*'|\"[^\"]*\"|`[^`]*`|(?<!\w)(?:{spellings})(?!\w)"
    tokens += rf"|(?:{_DATE})(?:[ t]{_CLOCK})?|{_CLOCK}"
    sql = _in_sql(re.sub(tokens, renamed, condition, flags=re.IGNORECASE))
    _refuse_traps(condition, sql, [name for name in used if used[name].dtype.is_temporal()])
    try:
        # In brackets, words left over at the end are an error and not an alias.
        expression = pl.sql_expr(f"({sql})")
        if absent := [name for name in expression.meta.root_names() if name not in used]:
            raise InputError(f"--where: {unknown('column', absent[0], sources)}")
        met = pl.DataFrame(used).select(expression).to_series()
        if met.dtype != pl.Boolean and sql.strip() not in used:
            raise pl.exceptions.ComputeError("it is not a comparison")
        met = met.cast(pl.Boolean)
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"--where {condition!r} cannot be evaluated: {str(error).splitlines()[0]}. "
            "Write it like \"speed > 5 and mode = 'auto'\"."
        ) from None
    if len(met) != len(log) or not (may_be_none or met.any()):
        raise InputError(f"No row meets --where {condition!r}.")
    return met.fill_null(False).to_numpy()


def _refuse_traps(condition: str, sql: str, times: list[str]) -> None:
    """SQL takes these, and means something else by them than people do."""
    bare = re.sub(r"'[^']*'", "''", sql)
    if ";" in bare:
        raise InputError("--where joins conditions with `and` or `or`.")
    clauses = re.split(r"(?i)\b(?:and|or|when|then|else)\b", bare)
    if any(len(re.findall(_COMPARISON, clause)) > 1 for clause in clauses):
        chain = rf"({_COMPARISON})((?:(?!\b(?:and|or)\b)[^<>=!&|])+?)\s*(?={_COMPARISON})"
        meant = re.sub(chain, r"\1\2 and\2 ", condition, flags=re.IGNORECASE)
        raise InputError(f'--where takes one comparison at a time. Write "{meant}".')
    if re.search(r"\^|\*\*|--", bare):
        raise InputError("--where takes a power as pow(speed, 3), and a double minus as -(-1).")
    time, number = "|".join(["\0", *times]), r"[-+]?[\d.]+(?![\d.])"
    versus = rf"\s*(?:{_COMPARISON}|between|in\s*\()\s*"
    if re.search(rf"(?i)\b(?:{time}){versus}{number}|\b{number}{versus}(?:{time})\b", bare):
        raise InputError(
            "--where compares the time with a number. Write it like '2024-03-06 12:00'."
        )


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
