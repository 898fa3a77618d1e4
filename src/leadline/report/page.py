"""The parts of a report, and the page that they make."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from html import escape
from importlib.resources import files
from pathlib import PurePath
from typing import Any

from jinja2 import Environment
from jinja2.utils import htmlsafe_json_dumps

from leadline.core.errors import counted
from leadline.io.account import Account
from leadline.jobs.result import figure

_MOST_ROWS, _ROWS_IN_VIEW, _LONGEST_TEXT = 400, 14, 2000
_ROOM, _MARKUP = 4_000_000, 100  # bytes beside plotly's own 5 MB, and around a text
_SCRIPT = "plotly.min.js"
_COMPACT: dict[str, Any] = {"separators": (",", ":")}


@dataclass(frozen=True)
class TextTable:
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


@dataclass(frozen=True)
class Player:
    """A WAV file to listen to, in base 64."""

    title: str
    sound: str


Block = str | TextTable | Figure | Player


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`appendices` draw further pages, by file name, for more plots than one page can hold."""

    title: str
    verdict: Sequence[str]
    sections: Sequence[Section]
    warnings: Sequence[str] = ()
    links: dict[str, str] = field(default_factory=dict)
    appendices: Mapping[str, Callable[[], Page]] = field(default_factory=dict)

    def files(self, name: str) -> dict[str, Callable[[], str]]:
        """What gives each file's text. The appendices share one copy of plotly."""
        others = {file: partial(_appendix_html, draw) for file, draw in self.appendices.items()}
        scripts = {PurePath(file).with_name(_SCRIPT).as_posix(): _plotly for file in others}
        return {name: self.html, **others, **scripts}

    def html(self, script: str | None = None) -> str:
        """The page holds plotly, unless it is to load that from the file `script`."""
        sections = _within_limit(self.sections)
        figures = [b for section in sections for b in section.blocks if isinstance(b, Figure)]
        return _template().render(
            page=replace(self, sections=sections),
            script=script,
            plotly=_plotly() if figures and not script else "",
            figures=[{"data": each.traces, "layout": each.layout} for each in figures],
            most_rows=_MOST_ROWS,
            rows_in_view=_ROWS_IN_VIEW,
        )


def _plotly() -> str:
    return (files("plotly") / "package_data" / _SCRIPT).read_text("utf-8")


def _appendix_html(draw: Callable[[], Page]) -> str:
    return draw().html(_SCRIPT)


def _within_limit(sections: Sequence[Section]) -> list[Section]:
    """The sections, less the blocks that would take the page past its size."""
    room, kept = _ROOM, []
    for section in sections:
        blocks = []
        for block in section.blocks:
            if (size := _size(block)) <= room:
                blocks.append(block)
                room -= size
        if len(blocks) < len(section.blocks):
            blocks.append(
                "The rest is left out to keep this page small. summary.json has its numbers."
            )
        kept.append(Section(section.title, blocks))
        room -= _size(section.title) + _MARKUP
        if room < -_ROOM / 100:  # by then, sections hold only that notice
            break
    return kept


def _size(block: Block) -> int:
    """No fewer than the bytes that it adds."""
    if isinstance(block, Figure):
        data = htmlsafe_json_dumps([block.traces, block.layout], **_COMPACT)
        return len(data) + _size(block.title)
    if isinstance(block, Player):
        return len(block.sound) + _size(block.title)
    if isinstance(block, TextTable):
        cells = (_cell(value) for row in (block.header, *block.rows[:_MOST_ROWS]) for value in row)
        return sum(map(_size, cells))
    return len(escape(_shortened(block)).encode()) + _MARKUP


@cache
def _template() -> Any:
    environment = Environment(
        finalize=_shortened, autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = _COMPACT
    environment.tests["table"] = lambda block: isinstance(block, TextTable)
    environment.tests["player"] = lambda block: isinstance(block, Player)
    environment.filters["cell"] = _cell
    return environment.from_string((files("leadline.report") / "page.html").read_text("utf-8"))


def _shortened(value: Any) -> Any:
    is_long_text = type(value) is str and len(value) > _LONGEST_TEXT
    return f"{value[:_LONGEST_TEXT]}…" if is_long_text else value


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
        TextTable(
            ("File", "What reading found"), rows, "Rows count from 0; summary.json lists all."
        )
    ]


def short_name(run: str) -> str:
    return PurePath(run).name


def files_in_a_title(paths: Sequence[str]) -> str:
    others = len(paths) - 1
    return short_name(paths[0]) + (f" and {counted(others, 'other file')}" if others else "")
