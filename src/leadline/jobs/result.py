"""What every job returns: a result that shows itself and saves itself."""

import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any, dataclass_transform

import polars as pl
import tomli_w

from leadline.core import storage
from leadline.core.errors import without_secrets
from leadline.core.options import user_errors
from leadline.core.resolving import as_plain
from leadline.core.settings import CommonSettings
from leadline.io.account import Account
from leadline.io.formats.audio import is_audio
from leadline.io.locations import is_url
from leadline.io.output.guard import Guard
from leadline.io.output.tables import to_json, write_table
from leadline.io.provenance import MODEL, REPORT, SETTINGS
from leadline.io.sources import Source

Content = Iterable[pl.DataFrame] | Path | CommonSettings  # a table in blocks, a file or settings


class Failure(str):
    """A line of a verdict that says not to rely on a model. Reports put it first."""


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True, repr=False)
class Result:
    """`print` gives its verdict, and a notebook shows its report.

    A subclass becomes a frozen dataclass. `page` draws the report, and is given by the caller,
    since reports stand above jobs.
    """

    settings: CommonSettings
    account: Account
    page: Callable[[Any], Any] | None = field(default=None, kw_only=True)

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, repr=False, eq=False)(cls)

    def warnings(self) -> list[str]:
        """What the reader must know before the verdict."""
        return []

    def verdict(self) -> list[str]:
        raise NotImplementedError

    def numbers(self) -> dict[str, Any]:
        """The job's part of summary.json."""
        raise NotImplementedError

    def files(self) -> Mapping[str, Content]:
        """What is saved beside the report, the summary, the settings and any model."""
        return {}

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables that `save` writes, by file name."""
        blocks = {name: own for name, own in self.files().items() if isinstance(own, Iterable)}
        return {name: pl.concat(own, how="vertical_relaxed") for name, own in blocks.items()}

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        words = {"warnings": self.warnings(), "verdict": self.verdict()}
        return json.loads(to_json(words | self.numbers() | {"files": self.account.as_json()}))

    def html(self) -> str:
        """The report."""
        assert self.page is not None
        return self.page(self).html()

    @user_errors()
    def save(self, folder: str | PathLike[str], *, force: bool = False) -> Path | str:
        """Write every output into a folder, and return the report's path.

        Earlier results stay until all new ones are written, and other files are left alone. Only
        with `force` is a file replaced that has been edited, or that Leadline did not write.
        """
        files, model = {SETTINGS: self.settings, **self.files()}, getattr(self, "model", None)
        assert self.page is not None
        pages = self.page(self).files(REPORT)
        names = [*pages, *files, *[MODEL] * bool(model)]
        data = [name for name in files if is_audio(Source(name))]
        with Guard(self.account.inputs, force).folder(folder, self.summary, names, data) as scratch:
            for name in names:
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            for name, text in pages.items():
                (scratch / name).write_bytes(text().encode())
            if model:
                storage.write(model, scratch / MODEL)
            for name, content in files.items():
                path = scratch / name
                if isinstance(content, Path):
                    shutil.copyfile(content, path)
                elif isinstance(content, CommonSettings):
                    path.write_text(tomli_w.dumps(as_plain(content)), "utf-8", "backslashreplace")
                else:
                    write_table(content, path)
        return without_secrets(f"{folder}/{REPORT}") if is_url(folder) else Path(folder, REPORT)

    def __repr__(self) -> str:
        return "\n".join([*self.account.unread(), *self.warnings(), *self.verdict()])

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 44rem; border: 0"
        return f'<iframe style="{style}" srcdoc="{escape(self.html())}"></iframe>'


def rounded(value: float | None) -> str:
    """Three significant digits, in the way people write them.

    >>> rounded(0.012345), rounded(12.345), rounded(123456.7), rounded(None)
    ('0.0123', '12.3', '123,457', '–')
    """
    if value is None or value != value:
        return "–"
    return f"{value:,.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
