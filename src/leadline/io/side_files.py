"""Small tables that go with a job, such as events or prices. They are read as logs are."""

import polars as pl

from leadline.core.errors import InputError, without_secrets
from leadline.core.settings import ReadSettings
from leadline.io.formats.registry import cells_of
from leadline.io.parsing.own_columns import unescaped
from leadline.io.sources import Source, find_sources


def whole_table(source: Source, settings: ReadSettings) -> pl.DataFrame:
    """A file's cells under their names, as its format gives them."""
    pieces = list(cells_of(source, settings))
    if any(cells.long is not None and cells.long.any() for cells in pieces):
        raise InputError("a line has more cells than the others.")
    if not pieces:
        raise InputError("it is empty.")
    return pl.concat([cells.frame for cells in pieces], how="diagonal_relaxed")


def read_side_file(path: str, option: str, has_header: bool = True) -> pl.DataFrame:
    """The rows that are not empty, with every cell as text or null."""
    try:
        (source, *others) = find_sources(path)
        if others:
            raise InputError("it must be one file.")
        table = whole_table(source, ReadSettings(header=None if has_header else 0, text=("*",)))
    except InputError as error:
        name = without_secrets(path)
        raise InputError(f"{option} {name}: {str(error).removeprefix(f'{name}: ')}") from None
    table = table.select(pl.all().cast(pl.String).str.strip_chars().replace("", None))
    return unescaped(table.filter(pl.any_horizontal(pl.all().is_not_null())))
