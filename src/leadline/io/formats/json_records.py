"""JSON Lines, and a JSON array of objects. Nested fields become columns named `outer.inner`."""

import json
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.settings import ReadSettings
from leadline.io import limits
from leadline.io.formats.text import as_utf8
from leadline.io.parsing.cells import Cells, Row, flattened, from_frame

_DEPTH_STEPS = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)
_BRACKET_TO_BRACE = ord("{") - ord("[")  # the one bit in which they differ
_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{")


def is_json_array(data: bytes) -> bool:
    return bool(_ARRAY.match(data))


def is_json_lines(data: bytes) -> bool:
    """The first line may be a comment, or torn, as where a feed is joined midway."""
    return bool(re.match(rb'\s*(?:\{|.*\n\s*\{\s*")', data[:4096]))


def read_json_array(data: bytes, settings: ReadSettings) -> Cells:
    try:
        records = [_texts(record) for record in json.loads(as_utf8(data, settings.encoding))]
    except (json.JSONDecodeError, UnicodeError, AttributeError, RecursionError) as error:
        raise InputError(f"it is not a whole JSON array of objects ({error}).") from None
    return replace(from_frame(_frame_of(records), "JSON"), options=("encoding",))


class JsonLines:
    def take(self, data: bytes, last: bool) -> list[Cells]:
        if not data or data.isspace():
            return []
        frame, broken = _read_at_once(data), list[str]()
        if frame is None:
            frame, broken = _read_by_line(data)
        set_aside = {"lines that are not JSON objects": broken} if broken else {}
        cells = from_frame(frame, "JSON Lines")
        return [replace(cells, set_aside=set_aside, options=("encoding",))]

    def plain_rows(self, data: bytes) -> list[Row] | None:
        with suppress(ValueError, TypeError, RecursionError):
            return [dict(json.loads(line)) for line in data.splitlines()]
        return None


def _read_at_once(data: bytes) -> pl.DataFrame | None:
    """None where polars cannot read it, or would overflow its stack."""
    characters = np.frombuffer(data, np.uint8)
    marks = characters[(characters == ord("\n")) | (characters | _BRACKET_TO_BRACE == ord("{"))]
    between_ends = np.diff(np.flatnonzero(marks == ord("\n")), prepend=-1, append=len(marks))
    if between_ends.max() > limits.DEEPEST_NESTING:
        text = pl.Series([data.decode(errors="replace")])
        brackets = text.str.replace_all(r'"(?:[^"\\\n]|\\.)*"|[^\[\]{}"]+', "").item().encode()
        depth = np.cumsum(_DEPTH_STEPS[np.frombuffer(brackets, np.uint8)])
        if np.max(depth - np.minimum.accumulate(depth), initial=0) > limits.DEEPEST_NESTING:
            return None
    with suppress(pl.exceptions.PolarsError):
        schema = pl.scan_ndjson(data, infer_schema_length=None).collect_schema()
        flattened(pl.DataFrame(schema=schema))  # refuses too many columns before they are filled
        return pl.read_ndjson(data, schema=schema)
    return None


def _read_by_line(data: bytes) -> tuple[pl.DataFrame, list[str]]:
    """The slow way, which also takes NaN, broken lines and a field that changes its type."""
    records, broken = [], []
    for line in filter(bytes.strip, data.splitlines()):
        try:
            records.append(_texts(json.loads(line)))
        except ValueError, AttributeError, RecursionError:
            broken.append(line[:200].decode(errors="replace"))
    return _frame_of(records), broken


def _frame_of(records: list[dict[str, str]]) -> pl.DataFrame:
    names = dict.fromkeys(name for record in records for name in record)
    limits.check_columns(len(names))
    return pl.DataFrame(records, schema=dict.fromkeys(names, pl.String))


def _texts(record: dict, prefix: str = "", depth: int = 0) -> dict[str, str]:
    if depth > limits.DEEPEST_NESTING:
        raise RecursionError(f"it is nested deeper than the limit of {limits.DEEPEST_NESTING}")
    flat: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _texts(value, f"{prefix}{name}.", depth + 1)
        elif value is not None:
            flat[_encodable(prefix + name)] = _encodable(str(value))
    return flat


def _encodable(text: str) -> str:
    """JSON can spell half a character, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="replace").decode()
