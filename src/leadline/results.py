"""What the public functions return: results that save themselves and show themselves."""

import json
import shutil
from collections.abc import Callable
from functools import cached_property
from html import escape
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
import tomli_w

from leadline.core.errors import without_secrets
from leadline.core.resolving import as_plain
from leadline.io.locations import is_url
from leadline.io.output.guard import MODEL, REPORT, SETTINGS, to_json, writing_into
from leadline.io.output.tables import write_csv

if TYPE_CHECKING:
    from leadline.jobs.inspect import Inspection
    from leadline.jobs.result import Findings
    from leadline.models.model import Model
    from leadline.report.page import Page


class Result:
    """The outcome of a job. `print` gives its verdict, and a notebook shows its report."""

    def __init__(self, findings: "Findings", page: Callable[[Any], "Page"]) -> None:
        self.findings, self._page = findings, page

    @property
    def model(self) -> "Model":
        """The fitted chain."""
        if (model := self.findings.fitted()) is None:
            raise AttributeError("This job fits no model.")
        return model

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The tables that `save` writes, by file name."""
        return self.findings.tables()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        findings = self.findings
        words = {"warnings": findings.warnings(), "verdict": findings.verdict()}
        return json.loads(
            to_json(words | findings.numbers() | {"files": findings.account.as_json()})
        )

    def html(self) -> str:
        """The report."""
        return self._page(self.findings).html()

    def save(self, folder: str | PathLike[str]) -> Path | str:
        """Write every output into a folder, and return the report's path.

        Other files in it are left alone, and earlier results stay until all new ones are written.
        """
        model = self.findings.fitted()
        settings = {SETTINGS: self.findings.settings, **self.findings.more_settings()}
        files, inputs = self.findings.files(), self.findings.account.paths
        names = [REPORT, *settings, *([MODEL] if model else []), *self.tables, *files]
        data = self.findings.data_files()
        with writing_into(fspath(folder), self.summary, names, inputs, data) as scratch:
            (scratch / REPORT).write_text(self.html(), "utf-8")
            for name, each in settings.items():
                (scratch / name).write_text(tomli_w.dumps(as_plain(each)), "utf-8")
            for name, written in files.items():
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(written, scratch / name)
            if model:
                model.save(scratch / MODEL)
            for name, table in self.tables.items():
                if name.endswith(".parquet"):
                    table.write_parquet(scratch / name)
                else:
                    write_csv(table, scratch / name)
        return without_secrets(f"{folder}/{REPORT}") if is_url(folder) else Path(folder, REPORT)

    def __repr__(self) -> str:
        return "\n".join([*self.findings.warnings(), *self.findings.verdict()])

    def _repr_html_(self) -> str:
        style = "width: 100%; height: 44rem; border: 0"
        return f'<iframe style="{style}" srcdoc="{escape(self.html())}"></iframe>'


def save_as(page: Callable[[Any], "Page"], findings: "Findings", folder: str) -> None:
    Result(findings, page).save(folder)


class Inspected:
    """What `inspect` understood. `files` is as in `inspect --json`, and `print` gives the text."""

    def __init__(self, inspection: "Inspection") -> None:
        self._inspection = inspection
        self.files, self.runs, self.account = inspection.files, inspection.runs, inspection.account

    def json(self) -> str:
        return to_json(self._inspection.as_json())

    def __repr__(self) -> str:
        from leadline.report.inspection import inspection_text

        return inspection_text(self._inspection)
