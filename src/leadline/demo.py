"""Every job, run on simulated data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from leadline import api
from leadline.core.resolving import resolve
from leadline.core.settings import CommonSettings
from leadline.io.output.guard import Guard
from leadline.io.provenance import REPORT
from leadline.jobs.result import Result
from leadline.report.page import Block, Headlines, Link, Notice, Page, Section

_INDEX = "index.html"
# By folder: the options of a simulation, the title of the report, and the job.
_JOBS: dict[str, tuple[dict[str, Any], str, Callable[..., Result]]] = {
    "audio": ({"runs": 5, "rows": 12}, "Identify vessels by their sound", api.audio_train),
    "passes": (
        {"runs": 12},
        "Choose the sensors that predict a vessel's range",
        lambda data, **options: api.select(data, "range", truth=data / "truth", **options),
    ),
    "ship": ({}, "Clean a ship's log", api.clean),
    "hull": (
        {"kind": "ship", "reports": True},
        "Follow a hull's fouling in noon reports",
        lambda data, **options: api.hull(
            data, events=data / "truth/events.csv", fuel_price=550, cleaning_cost=30_000, **options
        ),
    ),
    "agv": ({}, "Estimate a vehicle's charge", partial(api.train, target="state_of_charge [%]")),
}


def run_demo(folder: Path, force: bool, **options: Any) -> tuple[Path, list[Path]]:
    """The page that links the reports, and the reports."""
    sections, reports, guard = [], [], Guard(force=force)
    guard.check_folder(str(folder), [_INDEX])
    seed = resolve(CommonSettings, options).seed
    for name, (size, title, job) in _JOBS.items():
        simulation: dict[str, Any] = {"kind": name, "seed": seed, "force": force} | size
        data = api.simulate(out=folder / "data" / name, **simulation)
        result = job(data, **options)
        report, path = _saved(result, folder / name, force)
        reports.append(path)
        link = Link("Open the report", f"{name}/{REPORT}")
        sections.append(Section(title, [*_answer(report), link], is_open=True))
    page = Page("The demo", ["Every figure here comes from simulated data.", *sections])
    with guard.folder(folder, {}, [_INDEX]) as scratch:
        (scratch / _INDEX).write_text(page.html(), "utf-8")
    return folder / _INDEX, reports


def _saved(result: Result, folder: Path, force: bool) -> tuple[Page, Path]:
    """The report, made only once for both its file and the index, and where it was saved."""
    assert result.page is not None
    report = result.page(result)
    return report, Path(replace(result, page=lambda _: report).save(folder, force=force))


def _answer(report: Page) -> list[Block]:
    """The start of its verdict and its headline figures. Warnings stay in the report."""
    return [
        block
        for block in report.blocks
        if isinstance(block, Headlines) or (isinstance(block, Notice) and block.kind != "warning")
    ]
