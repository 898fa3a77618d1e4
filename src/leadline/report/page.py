"""The parts of a report, and the page that they make."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment

from leadline.io.account import Account
from leadline.jobs.findings import figure

_MOST_ROWS, _ROWS_IN_VIEW = 400, 14


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """Traces and layout as plotly.js takes them. A `small` figure shares its line with others."""

    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    small: bool = False


Block = str | Table | Figure


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    verdict: Sequence[str]
    sections: Sequence[Section]
    warnings: Sequence[str] = ()
    links: dict[str, str] = field(default_factory=dict)

    def html(self) -> str:
        figures = [b for section in self.sections for b in section.blocks if isinstance(b, Figure)]
        plotly = (
            (files("plotly") / "package_data/plotly.min.js").read_text("utf-8") if figures else ""
        )
        return _template().render(
            page=self,
            plotly=plotly,
            figures=[{"data": each.traces, "layout": each.layout} for each in figures],
            most_rows=_MOST_ROWS,
            rows_in_view=_ROWS_IN_VIEW,
        )


@cache
def _template() -> Any:
    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests["table"] = lambda block: isinstance(block, Table)
    environment.filters["cell"] = _cell
    return environment.from_string((files("leadline.report") / "page.html").read_text("utf-8"))


def _cell(value: Any) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return figure(value) if value is None or isinstance(value, float) else str(value)[:400]


def reading_blocks(account: Account) -> list[Block]:
    """What reading did, for the last section of a report."""
    rows = [
        *((name, f"Could not be read: {cause}") for name, cause in account.failed.items()),
        *((name, f"Skipped: {cause}") for name, cause in account.skipped.items()),
        *((note.file, str(note)) for note in account.notes),
    ]
    if not rows:
        return ["Reading found nothing amiss."]
    return [
        Table(("File", "What reading found"), rows, "Rows count from 0; summary.json lists all.")
    ]
