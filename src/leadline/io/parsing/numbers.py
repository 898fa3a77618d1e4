"""Cells of text to numbers, truth values or labels."""

from collections.abc import Iterable

import polars as pl

from leadline.core.errors import InputError
from leadline.core.names import (
    LATITUDE_WORDS,
    LONGITUDE_WORDS,
    UNITS,
    folded,
    names_an_angle,
    unit_of,
    words_of,
)
from leadline.core.settings import DecimalMark

BLANK_WORDS = {
    *("", "-", "--", "---", "–", "—", "?", "na", "n/a", "n.a.", "nan", "-nan", "nat", "<na>"),
    *("null", "none", "nil", "missing", "#n/a", "#nv", "#value!", "#div/0!", "#num!", "#ref!"),
}
TRUTH_WORDS = {"true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0, "on": 1.0, "off": 0.0}


_LABEL_WORDS = {
    *("id", "code", "no", "nr", "number", "serial", "sn", "mmsi", "imo", "zip", "tag", "key"),
    *("unit", "run", "trip", "voyage", "station", "sensor", "device", "vehicle", "driver", "type"),
}
_MANY_LABELS = 30
_FAULT_WORDS = {
    *("m", "mm", "x", "xx", "nd", "nr", "e", "err", "error", "bad", "inv", "invalid", "ovf"),
}
_POSITION_WORDS = {"gps", "gnss", "pos", "position", "ship", "vessel", "deg"}
_COORDINATE = (
    r"^(?P<before>[NSEW])?\s*(?P<degrees>\d+(?:\.\d+)?)[°º\s]*"
    r"(?:(?P<minutes>\d\d?(?:\.\d+)?)['\u2032’\s]*)?"
    r"(?:(?P<seconds>\d\d?(?:\.\d+)?)[\"″'\s]*)?(?P<after>[NSEW])?$"
)
_SIGNS: dict[DecimalMark, tuple[str, str]] = {"point": (r"\.", ","), "comma": (",", r"\.")}


class Ambiguous(InputError):
    """A file that can be read in two ways. Its neighbours may settle which.

    `dates` are the dates in doubt, if that is the cause.
    """

    dates: tuple[str, ...] = ()


def tidied(text: pl.Series) -> pl.Series:
    """Cells without surrounding blanks, and null where they say that there is no value."""
    cell = pl.first().str.strip_chars()
    is_filled = ~cell.str.to_lowercase().is_in(BLANK_WORDS)
    return text.to_frame().select(pl.when(is_filled).then(cell)).to_series()


def decimal_mark_of(texts: Iterable[pl.Series]) -> DecimalMark | None:
    """The mark that most cells prove. 1,234 proves nothing; 1,23 and 0,123 and 1.234,5 do."""
    if not (columns := [text.alias("cell") for text in texts]):
        return None
    patterns = {
        mark: rf"^[-+−]?(?:(?:0|\d{{4,}}|[\d ']*[ ']\d{{3}})?{sign}\d+"
        rf"|\d+{sign}(?:\d\d?|\d{{4,}})"
        rf"|\d{{1,3}}(?:{other}\d{{3}})+(?:{other}\d{{3}}|{sign}\d+))(?:[eE][-+]?\d+| ?%)?$"
        for mark, (sign, other) in _SIGNS.items()
    }
    cells = pl.concat(columns)
    votes = {mark: int(cells.str.contains(own).sum()) for mark, own in patterns.items()}
    return max(votes, key=votes.__getitem__) if any(votes.values()) else None


def as_numbers(text: pl.Series, file_mark: DecimalMark | None, forced: bool = False) -> pl.Series:
    """Numbers from tidied text, null where a cell holds none.

    The column's own cells decide the decimal mark, then the file's; a `forced` mark holds anyway.
    """
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() == text.null_count() and file_mark != "comma":
        return numbers
    if numbers.null_count() > text.null_count():
        text = _plainly_signed(text)
    mark = file_mark if forced else decimal_mark_of([text]) or file_mark
    if mark is None and len(doubtful := text.filter(text.str.contains(r"^[-+]?\d+,\d{3}$"))):
        raise Ambiguous(
            f"column {text.name!r} holds {doubtful[0]!r}, whose comma could be a decimal mark "
            "or group thousands. Say which with --decimal comma or --decimal point."
        )
    sign, other = _SIGNS[mark or "point"]
    cell = pl.first().str.replace("−", "-", literal=True).str.replace(r"\s?%$", "")
    grouped = cell.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(?:[{other}\s'’]\d{{3}})+(?:{sign}\d*)?$")
    cell = pl.when(grouped).then(cell.str.replace_all(rf"[{other}\s'’]", "")).otherwise(cell)
    if mark == "comma":
        cell = cell.str.replace(",", ".", literal=True)
    return text.to_frame().select(cell.cast(pl.Float64, strict=False)).to_series()


def _plainly_signed(text: pl.Series) -> pl.Series:
    """(1.5) and 1.5- as -1.5, and Fortran's 1.5D+02 as 1.5E+02."""
    return text.str.replace(r"^\((\d[\d.,]*)\)$|^(\d[\d.,]*)-$", "-${1}${2}").str.replace(
        r"^([-+]?\d*\.\d+)[dD]([-+]\d+)$", "${1}E${2}"
    )


def as_coordinates(text: pl.Series) -> pl.Series | None:
    """Signed degrees, if this is a latitude or longitude written like 57°42.5'N or 33.9 S."""
    words = {word for word in words_of(text.name) if not word.isdigit()} - _POSITION_WORDS
    if len(words) != 1 or not words <= LATITUDE_WORDS | LONGITUDE_WORDS:  # 'lat force' is in N
        return None
    parts = text.str.replace(",", ".").str.extract_groups(_COORDINATE).struct.unnest()
    side = parts["before"].fill_null(parts["after"])
    if 2 * side.count() <= text.count():
        return None
    degrees, minutes, seconds = (
        parts[name].cast(pl.Float64, strict=False) for name in ("degrees", "minutes", "seconds")
    )
    size = degrees + minutes.fill_null(0) / 60 + seconds.fill_null(0) / 3600
    # NMEA runs degrees and minutes together, as in 5742.5N.
    packed = parts["degrees"].str.contains(r"^\d{4}").fill_null(False)
    size = (degrees // 100 + degrees % 100 / 60).zip_with(packed, size)
    return size * side.replace_strict({"N": 1, "E": 1, "S": -1, "W": -1}, return_dtype=pl.Int8)


def shared_suffix(text: pl.Series) -> str | None:
    """The unit after the number in nearly every cell: any word after a blank, or a known unit."""
    suffixes = text.drop_nulls().head(200).str.extract(r"^[-+−]?\d[\d.,]*( ?[^\d\s.,]\S{0,7})$")
    usual = suffixes.drop_nulls().mode()
    if not len(usual) or (suffixes == usual[0]).sum() <= 0.9 * len(suffixes):
        return None
    return usual[0] if usual[0].startswith(" ") or folded(usual[0]) in UNITS - {"-"} else None


def as_truths(text: pl.Series) -> pl.Series:
    return text.str.to_lowercase().replace_strict(
        TRUTH_WORDS, default=None, return_dtype=pl.Float64
    )


def is_identifier(text: pl.Series) -> bool:
    """Whole numbers with leading zeros are labels, unless they are named or move as readings do."""
    if unit_of(text.name) or names_an_angle(text.name):
        return False
    if not text.str.contains(r"^0\d+$").any() or text.str.contains(r"[.,]").any():
        return False
    if _LABEL_WORDS & set(words_of(text.name)) or text.str.contains(r"^\d{7}").any():
        return True
    # Labels come in blocks or take turns, whereas a reading lingers and returns, or varies widely.
    distinct, blocks = text.n_unique(), len(text.rle())
    repeats = distinct > 2 and distinct < blocks < 0.9 * len(text)
    return not (repeats or distinct > _MANY_LABELS)


def is_code_for_missing(words: pl.Series, values: pl.Series) -> bool:
    """Whether the one word in a column of numbers stands for no reading, as MM or ERR does."""
    if words.n_unique() != 1:
        return False
    has_decimals = bool((values % 1 != 0).any())
    word = folded(words[0])
    return words[0] == "MM" or (values.n_unique() > 2 and (has_decimals or word in _FAULT_WORDS))


def are_positions(stray: pl.Series, values: pl.Series) -> bool:
    """Whether letters and a few whole numbers name a lever's positions, as R, N and 1 do."""
    letters = set(stray.drop_nulls().head(1000).str.to_lowercase())
    are_gears = letters <= set("rnpd") and stray.count() > 0.02 * len(stray)
    return are_gears and values.n_unique() <= _MANY_LABELS and not (values % 1 != 0).any()
