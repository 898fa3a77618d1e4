"""Excel and OpenDocument workbooks."""

import io
import math
import re
import zipfile
import zlib
from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from leadline.core.errors import InputError, counted, unknown
from leadline.core.execution import parallel_map
from leadline.core.names import find
from leadline.core.settings import ReadSettings
from leadline.io import limits
from leadline.io.parsing.cells import Cells, from_grid

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BAD_ZIP = (zipfile.BadZipFile, NotImplementedError, UnicodeDecodeError, zlib.error)
# A sheet is loaded as a full grid. One this large and this empty has a stray cell, and no log.
_LARGE_GRID, _CELLS_PER_VALUE = 500_000, 50
# A time of day, and a length of time such as [h]:mm:ss, come as moments after the first day.
_EARLIEST_DAYS = r"^(?:1899|19[01]\d)-\d\d-\d\d \d\d:"
_FILLED_CELL = r'<(?:\w+:)?c [^>]*?\br="[A-Z]{1,3}\d{1,7}"(?:[^>]*[^/>])?>\s*<[^/]'
_ODS_TAG = r"<table:(?:table|table-row|table-cell|covered-table-cell)[ />][^<>]*"


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_EXCEL))


def read_workbook(data: bytes, settings: ReadSettings) -> Cells:
    import fastexcel

    try:
        if data.startswith(_ZIP):
            _check_size(zipfile.ZipFile(io.BytesIO(data)))
        names = fastexcel.read_excel(data).sheet_names if settings.sheet else None
        if names is not None and settings.sheet:
            if (chosen := find(settings.sheet, names)) is None:
                raise unknown("sheet", settings.sheet, names)
            names = [chosen]
        # Text keeps the dates and labels, but its numbers are rounded to nine decimals.
        sheets, exact = parallel_map(partial(_sheets, data, names), ("string", "float"))
        name = max(sheets, key=lambda name: math.prod(sheets[name].shape), default=None)
        if name is None or not sheets[name].height:
            raise limits.NotData("it is empty.")
        grid = pl.DataFrame(list(map(_unrounded, sheets[name], exact[name], strict=True)))
        if timed := [own.name for own in grid if own.str.contains(_EARLIEST_DAYS).any()]:
            lengths = _sheets(data, [name], "duration")[name]
            grid = grid.with_columns(_as_hours(grid[own], lengths[own]) for own in timed)
    except (fastexcel.FastExcelError, *_BAD_ZIP) as error:
        cause = str(error).splitlines()[0]
        raise limits.NotData(f"it is not a workbook that can be read: {cause}.") from None
    cells = from_grid(grid, f"workbook, sheet {name!r}", settings)
    if others := [other for other in sheets if other != name and sheets[other].height]:
        cells.set_aside["other sheets, which you can choose with --sheet"] = others
    return replace(cells, options=("sheet", "header", "transpose"))


def _sheets(data: bytes, names: list[str] | None, kind: Any) -> dict[str, pl.DataFrame]:
    import fastexcel

    book = fastexcel.read_excel(data)
    load = partial(book.load_sheet, header_row=None, dtypes=kind)
    return {name: load(name).to_polars() for name in names or book.sheet_names}


def _unrounded(text: pl.Series, exact: pl.Series) -> pl.Series:
    rounded = (text.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return exact.cast(pl.String).zip_with(rounded, text).alias(text.name)


def _as_hours(text: pl.Series, lengths: pl.Series) -> pl.Series:
    """A column with its lengths of time spelled like 27:30:00, unless it has later dates too."""
    early = text.str.contains(_EARLIEST_DAYS).fill_null(False)
    if 2 * early.sum() < text.str.contains(r"^\d{4}-\d\d-\d\d ").sum():
        return text
    hours = lengths.dt.total_hours().cast(pl.String).str.zfill(2)
    return (hours + text.str.slice(len("1899-12-31 00"))).zip_with(early, text).alias(text.name)


def _check_size(book: zipfile.ZipFile) -> None:
    limits.check_unpacked(sum(member.file_size for member in book.infolist()))
    for name in book.namelist():
        if name == "content.xml" or re.fullmatch(r"xl/worksheets/[^/]*xml", name):
            xml = pl.Series("tag", [book.read(name).decode(errors="replace")])
            if name != "content.xml" and _is_surely_dense(xml):
                continue
            filled = _filled_in_ods(xml) if name == "content.xml" else _filled_in_xlsx(xml)
            rows, columns = filled.select(pl.max("row", "column").fill_null(0)).row(0)
            if rows * columns > max(_LARGE_GRID, _CELLS_PER_VALUE * filled.height):
                raise InputError(
                    f"a sheet has {counted(filled.height, 'value')}, but they reach row "
                    f"{rows:,} and column {columns:,}. Delete the stray cells far from the table."
                )
            limits.check_columns(columns)


def _is_surely_dense(xml: pl.Series) -> bool:
    """A quick bound on the grid: the last row's number, and the longest name of a column."""
    last = re.match(r'<row r="(\d+)"', (text := xml.item())[text.rfind("<row ") :][:32])
    columns = 26 if not xml.str.contains(r' r="[A-Z]{2}').item() else 27 * 26
    fits = last and int(last[1]) * columns <= max(
        _LARGE_GRID, _CELLS_PER_VALUE * text.count("</c>")
    )
    return bool(fits) and not xml.str.contains(r' r="[A-Z]{3}').item()


def _filled_in_xlsx(xml: pl.Series) -> pl.DataFrame:
    """The row and column, from 1, of each cell that holds something."""
    tags = xml.str.extract_all(_FILLED_CELL).explode().drop_nulls()
    places = tags.str.extract_groups(r'\br="(?<column>[A-Z]+)(?<row>\d+)').struct.unnest()
    numbers = {
        letters: sum((ord(letter) - 64) * 26**i for i, letter in enumerate(letters[::-1]))
        for letters in places["column"].unique()
    }
    column = pl.col("column").replace_strict(numbers, return_dtype=pl.Int64)
    return places.select(pl.col("row").cast(pl.Int64), column)


def _filled_in_ods(xml: pl.Series) -> pl.DataFrame:
    """As `_filled_in_xlsx`. Here a place is the sum of the repeats before it."""
    tag = pl.col("tag")
    repeats = tag.str.extract(r'-repeated="(\d{1,9})').cast(pl.Int64).fill_null(1)
    is_row, is_cell = tag.str.starts_with("<table:table-row"), tag.str.contains(r"^\S*-cell")
    tags = xml.str.extract_all(_ODS_TAG).explode().to_frame()
    tags = tags.with_columns(sheet=(~is_row & ~is_cell).cum_sum(), line=is_row.cum_sum())
    return tags.with_columns(
        row=(repeats * is_row).cum_sum().over("sheet"),
        column=(repeats * is_cell).cum_sum().over("line"),
    ).filter(tag.str.contains("value-type"))
