"""The commands and Python that the manual shows, run page by page."""

import io
import re
import shlex
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from leadline.core import settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if EXAMPLE.search(p.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_the_examples_run(page, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in EXAMPLE.findall(page.read_text("utf-8")):
        if language == "python":
            exec(text, names)
            continue
        for line in re.findall(r"^\$ leadline (.*)", text, re.MULTILINE):
            arguments, fed = re.fullmatch(r"(.*?)(?: < ([\w./]+)(?: +#.*)?)?", line).groups()
            with Path(fed).open() if fed else io.StringIO() as source:
                monkeypatch.setattr(sys, "stdin", source)
                status, _, errors = command(*shlex.split(arguments, comments=True))
            assert status == 0, f"{line}: {errors}"


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_and_named_tests_exist(page):
    text = page.read_text("utf-8")
    paths = [page.parent / link for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    paths += [ROOT / name for name in re.findall(r"`((?:tests|examples)/[\w/.]+)", text)]
    assert [path for path in paths if not path.exists()] == []


def headings_of(page):
    """The anchors that GitHub gives them."""
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.stem)
def test_links_lead_to_a_heading(page):
    links = re.findall(r"\]\((?!http)([^)#]*)#([^)]+)", page.read_text("utf-8"))
    targets = [(page.parent / (name or page.name), anchor) for name, anchor in links]
    assert [
        (path.name, anchor) for path, anchor in targets if anchor not in headings_of(path)
    ] == []


def test_the_reference_has_every_setting():
    kinds = (kind for name, kind in vars(settings).items() if re.fullmatch(r"\w+Settings", name))
    flags = {settings.flag(item.name) for kind in kinds for item in fields(kind) if item.metadata}
    assert flags <= set(re.findall(r"--[a-z-]+", (ROOT / "docs/reference.md").read_text("utf-8")))
