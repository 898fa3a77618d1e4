"""Every job, run on simulated data."""

from pathlib import Path
from typing import Any

from leadline import api
from leadline.io.output.guard import REPORT, writing_into
from leadline.report.page import Page, Section
from leadline.results import Result

_INDEX = "index.html"


def _charge(data: Path, options: dict[str, Any]) -> Result:
    return api.train(api.simulate("agv", data, **options), "state_of_charge [%]", **options)


def _faults(data: Path, options: dict[str, Any]) -> Result:
    return api.clean(api.simulate("ship", data, **options), **options)


def _sensors(data: Path, options: dict[str, Any]) -> Result:
    passes = api.simulate("passes", data, runs=12, **options)
    return api.select(passes, "range", truth=passes / "truth", **options)


def _vessels(data: Path, options: dict[str, Any]) -> Result:
    return api.audio_train(api.simulate("audio", data, runs=5, rows=12, **options), **options)


_JOBS = {
    "audio": ("Identify vessels by their sound", _vessels),
    "passes": ("Choose the sensors that tell a vessel's range", _sensors),
    "ship": ("Clean a ship's log", _faults),
    "agv": ("Estimate a vehicle's charge", _charge),
}


def run_demo(folder: Path, **options: Any) -> tuple[Path, list[Path]]:
    """The page that links the reports, and the reports."""
    sections, links, reports = [], {}, []
    for name, (title, job) in _JOBS.items():
        result = job(folder / "data" / name, options)
        reports.append(Path(result.save(folder / name)))
        sections.append(Section(title, result.summary["verdict"]))
        links[title] = f"{name}/{REPORT}"
    page = Page("The demo", ["Every figure here comes from simulated data."], sections, links=links)
    with writing_into(folder, {}, [_INDEX]) as scratch:
        (scratch / _INDEX).write_text(page.html(), "utf-8")
    return folder / _INDEX, reports
