"""Every kind of report, opened in Chromium with no network."""

import os
import re
import shutil
import subprocess

import numpy as np
import polars as pl
import pytest

import leadline
from leadline.core.settings import CommonSettings
from leadline.io.account import Account
from leadline.jobs.result import Failure, Result
from leadline.report import figures
from leadline.report.page import Headline, Link, Page, Section, TextTable, result_page
from leadline.simulation.agv import simulate_agv
from leadline.simulation.ship import simulate_ship

MARKUP = "<img src=x onerror=alert(1)><b>[red]"
POWER = f"power{MARKUP}"
BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


def shifts():
    names = {"power [W]": POWER, "speed [m/s]": f"speed{MARKUP}</script>"}
    kept = ("time", "load [kg]", "state_of_charge [%]", *names)
    return [shift.select(kept).rename(names) for shift in simulate_agv(runs=4, rows=200).values()]


def ship():
    return simulate_ship(rows=2000)["ship_1.csv"].with_columns(pl.nth(3).sqrt().alias(MARKUP))


def recordings(folder):
    leadline.simulate("audio", folder, runs=2, rows=4)
    (folder / "labels.csv").unlink()
    (folder / "tug").rename(folder / MARKUP)
    return folder


def marked_recording(folder):
    return next(recordings(folder).rglob("*.wav")).rename(folder / f"{MARKUP}.wav")


def marked_events(path):
    pl.DataFrame({"date": ["2023-01-12"], "event": [MARKUP]}).write_csv(path)
    return path


JOBS = {
    "train": lambda _: leadline.train(shifts(), POWER),
    "forecast": lambda _: leadline.train(shifts(), POWER, horizon=5, model="linear"),
    "select": lambda _: leadline.select(shifts(), POWER, model="linear"),
    "hierarchy": lambda _: leadline.select(shifts(), POWER, model="linear", method="hierarchical"),
    "study": lambda _: leadline.study(
        shifts(),
        POWER,
        grid=["model=linear,ridge", "selector=none", "denoise=none,sr", "scale=standard"],
        period=10,
    ),
    "clean": lambda _: leadline.clean(ship()),
    "latent": lambda _: leadline.clean(ship(), method="pca"),
    "fleet": lambda _: leadline.clean(
        pl.concat(ship().with_columns(ship=pl.lit(name)) for name in (MARKUP, "b")), by="ship"
    ),
    "hull": lambda folder: leadline.hull(ship(), events=marked_events(folder)),
    "audio": lambda folder: leadline.audio_train(recordings(folder)),
    "survey": lambda folder: leadline.audio_survey(marked_recording(folder)),
    "denoise": lambda folder: leadline.audio_denoise(
        marked_recording(folder), method="emd-wavelet"
    ),
}


# Run after the page's own script: as it opens on a phone, unfolded, and then on paper.
PROBE = """<script>
const all = selector => [...document.querySelectorAll(selector)];
const check = (holds, what) => holds || console.error(what);
const fits = () => all("body, figure").every(e => e.scrollWidth <= e.clientWidth + 1);
check(all(".plot:has(svg)").length === 1, "it does not open with one plot");
check(fits(), "too wide for a phone");
const section = all(".section:has(.plot)")[0] ?? all(".section")[0];
section.open = true;
section.dispatchEvent(new Event("toggle"));
check(!section.querySelector(":scope > * > * > .plot:empty"), "not drawn when unfolded");
check(fits(), "too wide for a phone when unfolded");
dispatchEvent(new Event("beforeprint"));
check(fits() && all("tr").every(row => row.checkVisibility()), "paper does not show it all");
</script>"""


def opened(page):
    """The page's elements once its scripts have run, and what they wrote to the console."""
    page.write_text(page.read_text("utf-8") + PROBE, "utf-8")
    options = [
        "--window-size=500,900",
        "--headless",
        "--disable-gpu",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]
    options += ["--enable-logging=stderr", "--virtual-time-budget=5000", "--dump-dom"]
    options += [f"--user-data-dir={page.parent / 'profile'}"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)  # Chromium's sandbox refuses root
    done = subprocess.run(
        [BROWSER, *options, page.as_uri()], capture_output=True, text=True, check=True, timeout=120
    )
    elements = re.sub(r"<script.*?</script>", "", done.stdout, flags=re.DOTALL)
    return elements, [line for line in done.stderr.splitlines() if ":CONSOLE" in line]


@pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
@pytest.mark.parametrize("kind", JOBS)
def test_plots_are_drawn_and_markup_stays_text(kind, tmp_path):
    page = JOBS[kind](tmp_path / "data").save(tmp_path / "out")
    elements, console = opened(page)
    assert console == [] and page.stat().st_size < 10**7
    figures = re.findall(r"<figure.*?</figure>", elements, flags=re.DOTALL)
    assert figures and all("main-svg" in figure for figure in figures)
    assert "&lt;img src=x" in elements and "img" not in re.findall(
        r"<(\w+)", re.sub('"[^"]*"', "", elements)
    )


def test_a_page_stays_under_ten_megabytes_whatever_it_is_given():
    noise = np.random.default_rng(0).normal(size=5000)
    blocks = [
        TextTable(["<" * 10**6] * 9, [["&" * 999] * 9] * 999),
        *[figures.plot("é" * 10**5, [figures.line("", noise, noise)])] * 200,
    ]
    html = Page("<" * 10**7, ["&" * 10**7, *[Section("a", blocks)] * 3]).html()
    assert len(html.encode()) < 10**7 and "left out" in html


def test_unread_files_warnings_and_failures_come_before_the_headlines():
    class Mixed(Result):
        def warnings(self):
            return ["A warning."]

        def verdict(self):
            return [Failure("One failure."), "A detail.", Failure("Another failure.")]

    result = Mixed(CommonSettings(), Account(failed={"b.csv": "it is empty."}))
    html = result_page(result, "Title", [Headline("RMSE", "1")], figures.plot("", []), []).html()
    order = ("Could not read b.csv", "A warning", "One failure", "Another f", "RMSE", "A detail")
    assert sorted(order, key=html.index) == list(order)


def test_only_a_link_is_a_link_and_a_cut_table_says_so():
    rows = [(Link(MARKUP, "a b/report.html"),), *[("a b/report.html",)] * 500]
    html = Page("Title", [TextTable(["Ship"], rows)]).html()
    assert re.findall('<a href="(.*?)"', html) == ["a%20b/report.html"] and MARKUP not in html
    assert "the first 400 of 501 rows" in html


def test_the_fleets_table_is_in_percent():
    result = JOBS["fleet"](None)
    share = result.tables["fleet.csv"]["faulty_share"][0]
    assert re.search(rf">2,000</td><td[^>]*>{100 * share:.3g}<", result.html())


def test_control_characters_do_not_reach_the_terminal(command, tmp_path):
    (tmp_path / "log.csv").write_text("time,a\x1b[2J[red]\n1,2\n2,3\n")
    _, printed, _ = command("inspect", tmp_path / "log.csv")
    assert "[2J[red]" in printed and "\x1b" not in printed
