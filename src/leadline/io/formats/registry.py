"""Telling a file's format from its content, and the formats that a library reads whole."""

import codecs
import io
import json
import re
import zipfile

import polars as pl

from leadline.core.errors import InputError, unknown
from leadline.core.names import find
from leadline.core.settings import ReadSettings
from leadline.io import limits
from leadline.io.formats.delimited import read_delimited
from leadline.io.formats.nmea import is_nmea, read_nmea
from leadline.io.formats.text import as_utf8
from leadline.io.parsing.cells import Cells, from_frame, from_grid
from leadline.io.sources import Source

_ZIP, _OLD_EXCEL, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_UTF_16 = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_JSON_ARRAY = re.compile(rb"(?:\xef\xbb\xbf)?\s*\[\s*\{")
_BAD_ZIP = (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError)


def read_cells(source: Source, settings: ReadSettings) -> Cells:
    if source.frame is not None:
        return from_frame(_flattened(source.frame), "frame")
    data = source.read_bytes()
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return _read_workbook(data, settings)
    if data.startswith(PARQUET):
        return _read_parquet(data)
    data = as_utf8(data, settings.encoding)
    if data[:4096].lstrip().startswith(b"{"):
        return read_json_lines(data)
    if _JSON_ARRAY.match(data):
        return _read_json_array(data)
    if is_nmea(data):
        return read_nmea(data, settings)
    return read_delimited(data, settings)


def can_be_cut(head: bytes) -> bool:
    """Whether a file that starts so can be read a part at a time."""
    return not (head.startswith((_ZIP, _OLD_EXCEL, *_UTF_16)) or _JSON_ARRAY.match(head))


def _read_workbook(data: bytes, settings: ReadSettings) -> Cells:
    import fastexcel

    try:
        if data.startswith(_ZIP):
            members = zipfile.ZipFile(io.BytesIO(data)).infolist()
            limits.check_unpacked(sum(member.file_size for member in members))
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        if settings.sheet is not None:
            if (chosen := find(settings.sheet, names)) is None:
                raise unknown("sheet", settings.sheet, names)
            names = [chosen]
        sheets = [book.load_sheet(name, header_row=None, dtypes="string") for name in names]
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width, default=None)
        if sheet is None or not sheet.height:
            raise limits.NotData("it is empty.")
        exact = book.load_sheet(sheet.name, header_row=None, dtypes="float")
        # Text keeps the dates and labels, but its numbers are rounded to nine decimals.
        grid = pl.DataFrame(list(map(_unrounded, sheet.to_polars(), exact.to_polars())))
    except (fastexcel.FastExcelError, *_BAD_ZIP) as error:
        cause = str(error).splitlines()[0]
        raise limits.NotData(f"it is not a workbook that can be read: {cause}.") from None
    cells = from_grid(grid, f"workbook, sheet {sheet.name!r}", settings)
    if others := [other.name for other in sheets if other is not sheet and other.height]:
        cells.aside["other sheets, which --sheet would read"] = others
    return cells


def _unrounded(text: pl.Series, exact: pl.Series) -> pl.Series:
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, text).alias(text.name)


def _read_parquet(data: bytes) -> Cells:
    try:
        return from_frame(_flattened(pl.read_parquet(data)), "Parquet")
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"it is damaged Parquet: {str(error).splitlines()[0]}.") from None


def read_json_lines(data: bytes) -> Cells:
    broken: list[str] = []
    try:
        frame = pl.read_ndjson(data, infer_schema_length=None)
    except pl.exceptions.PolarsError:
        frame, broken = _read_json_by_line(data)
    cells = from_frame(_flattened(frame), "JSON Lines")
    if broken:
        cells.aside["lines that are not JSON objects"] = broken
    return cells


def _read_json_by_line(data: bytes) -> tuple[pl.DataFrame, list[str]]:
    """The slow way, which also takes NaN, broken lines and a field that changes its type."""
    records, broken = [], []
    for line in filter(bytes.strip, data.splitlines()):
        try:
            records.append(_texts(json.loads(line)))
        except (ValueError, AttributeError, RecursionError):
            broken.append(line[:200].decode(errors="replace"))
    return _frame_of(records), broken


def _read_json_array(data: bytes) -> Cells:
    try:
        return from_frame(_frame_of([_texts(record) for record in json.loads(data)]), "JSON")
    except (json.JSONDecodeError, UnicodeError, AttributeError, RecursionError) as error:
        raise InputError(f"it is not a whole JSON array of objects ({error}).") from None


def _frame_of(records: list[dict[str, str]]) -> pl.DataFrame:
    names = dict.fromkeys(name for record in records for name in record)
    limits.check_columns(len(names))
    return pl.DataFrame(records, schema=dict.fromkeys(names, pl.String))


def _texts(record: dict, prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            flat |= _texts(value, f"{prefix}{name}.")
        elif value is not None:
            flat[prefix + name] = str(value)
    return flat


def _flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """Nested fields become columns named `outer.inner`."""
    while nested := [name for name, kind in frame.schema.items() if kind == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame
