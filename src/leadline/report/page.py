"""The parts of a report, and the page that they make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from jinja2 import Environment

from leadline.core.errors import counted
from leadline.io.account import Account
from leadline.jobs.result import Failure, Result, rounded

MOST_ROWS = 400  # of a table; the CSV files have the rest
_ROWS_IN_VIEW = 10  # of a long table, until it is unfolded
_LONGEST_TEXT, _LONGEST_CELL = 2000, 400  # characters
_MOST_HEADLINES = 8  # two lines of them
_MOST_UNREAD = 3  # files named at the top of a page
_PAGE_BYTES = 4_000_000  # with plotly's 5 MB, a page stays under the 10 MB that mail allows
_SECTION_BYTES = 1000  # kept free for a section's title and `_LEFT_OUT`
_LEFT_OUT = "The rest is left out to keep this page small. See the other files in its folder."
_PLOTLY = "plotly.min.js"


@dataclass(frozen=True)
class Headline:
    """A key figure. Its `note` gives the range or the figure to compare it with."""

    name: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Headlines:
    items: Sequence[Headline]


@dataclass(frozen=True)
class Notice:
    """A paragraph that stands out. Its `kind` is warning, failure or answer."""

    kind: str
    text: str


@dataclass(frozen=True)
class Link:
    text: str
    path: str


@dataclass(frozen=True)
class TextTable:
    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""


@dataclass(frozen=True)
class Figure:
    """Traces and layout as plotly.js takes them. A `small` figure shares its line with another."""

    title: str
    traces: list[dict[str, Any]]
    layout: dict[str, Any] = field(default_factory=dict)
    small: bool = False


@dataclass(frozen=True)
class Player:
    """A WAV file to listen to, in base 64."""

    title: str
    sound: str


@dataclass(frozen=True)
class Section:
    """It is folded under its title, unless it `is_open`."""

    title: str
    blocks: Sequence[Block]
    is_open: bool = False


# page.html has a macro for each, named like its class.
type Block = str | Notice | Headlines | Link | TextTable | Figure | Player | Section


@dataclass(frozen=True)
class Page:
    """`appendices` make further pages, by file name, for more plots than one page can hold."""

    title: str
    blocks: Sequence[Block]
    appendices: Mapping[str, Callable[[], Page]] = field(default_factory=dict)

    def files(self, name: str) -> dict[str, Callable[[], str]]:
        """For each file, a function that gives its text. The appendices share a copy of plotly."""
        others = {file: partial(_appendix_html, make) for file, make in self.appendices.items()}
        scripts = {PurePath(file).with_name(_PLOTLY).as_posix(): _plotly for file in others}
        return {name: self.html, **others, **scripts}

    def html(self, script: str | None = None) -> str:
        """The page holds plotly, unless it is to load that from the file `script`."""
        body = _rendered(self.blocks, _PAGE_BYTES)
        plotly = _plotly() if "<figure" in body and not script else ""
        return str(_macros().page(self.title, body, script, plotly))


def result_page(
    result: Result,
    title: str,
    headlines: Sequence[Headline],
    plot: Figure,
    sections: Sequence[Section],
    about_data: Sequence[Block] = (),
) -> Page:
    """The layout that every report has.

    Warnings and failures come first. Then come the verdict's first line, the headline figures,
    the main `plot` and the rest of the verdict. The last section has `about_data`, and what the
    reader found.
    """
    verdict = result.verdict()
    notices = [Notice("warning", text) for text in (*_unread(result.account), *result.warnings())]
    notices += [Notice("failure", line) for line in verdict if isinstance(line, Failure)]
    if not isinstance(verdict[0], Failure):
        notices.append(Notice("answer", verdict[0]))
    rest = [line for line in verdict[1:] if not isinstance(line, Failure)]
    data = Section("About the data", [*about_data, _reading_notes(result.account)])
    blocks: list[Block] = [*notices, Headlines(headlines[:_MOST_HEADLINES]), plot, *rest]
    return Page(title, [*blocks, *(section for section in sections if section.blocks), data])


def _unread(account: Account) -> list[str]:
    if len(account.failed) <= _MOST_UNREAD:
        return account.unread()
    return [f"Could not read {len(account.failed):,} files. “About the data” lists them below."]


def _reading_notes(account: Account) -> Block:
    rows = [
        *((name, f"Could not be read: {cause}") for name, cause in account.failed.items()),
        *((name, f"Skipped: {cause}") for name, cause in account.skipped.items()),
        *((note.file, str(note)) for note in account.notes),
    ]
    if not rows:
        return "Every file could be read."
    caption = "Rows are numbered from 0. summary.json has the full list."
    return TextTable(("File", "Note from reading it"), rows, caption)


def _plotly() -> str:
    return (files("plotly") / "package_data" / _PLOTLY).read_text("utf-8")


def _appendix_html(make: Callable[[], Page]) -> str:
    return make().html(_PLOTLY)


def _rendered(blocks: Sequence[Block], room: int) -> str:
    """The blocks as HTML, without those that would take it past `room` bytes."""
    macros, parts = _macros(), []
    for block in blocks:
        if isinstance(block, Section):
            html = macros.Section(block, _rendered(block.blocks, room - _SECTION_BYTES))
        else:
            html = getattr(macros, "text" if isinstance(block, str) else type(block).__name__)(
                block
            )
        if (size := len(html.encode())) <= room:
            parts.append(html)
            room -= size
    if len(parts) < len(blocks):
        parts.append(macros.text(_LEFT_OUT))
    return "".join(parts)


@cache
def _macros() -> Any:
    environment = Environment(
        finalize=_shortened, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.tests["link"] = lambda value: isinstance(value, Link)
    environment.filters["cell"] = _cell
    source = (files("leadline.report") / "page.html").read_text("utf-8")
    limits = {"most_rows": MOST_ROWS, "rows_in_view": _ROWS_IN_VIEW}
    return environment.from_string(source, limits).module


def _shortened(value: Any) -> Any:
    is_text = isinstance(value, str) and not hasattr(value, "__html__")
    return f"{value[:_LONGEST_TEXT]}…" if is_text and len(value) > _LONGEST_TEXT else value


def _cell(value: Any) -> str:
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    if value is None or isinstance(value, float):
        return rounded(value)
    return str(value)[:_LONGEST_CELL]


def short_name(run: str) -> str:
    return PurePath(run).name


def files_in_a_title(paths: Sequence[str]) -> str:
    others = len(paths) - 1
    return short_name(paths[0]) + (f" and {counted(others, 'other file')}" if others else "")
