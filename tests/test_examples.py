"""Each paper's script is run small, and must show what its table is there to show."""

import runpy
import sys
from pathlib import Path

import polars as pl
import pytest


@pytest.fixture
def table_of(monkeypatch, capsys):
    def run(name):
        """The rows that a script prints, each as a list of its cells."""
        path = str(Path(__file__).parents[1] / "examples" / f"{name}.py")
        monkeypatch.setattr(sys, "argv", [path, "--small"])
        with pl.Config():
            runpy.run_path(path, run_name="__main__")
        lines = (line for line in capsys.readouterr().out.splitlines() if line.startswith("| "))
        return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]

    return run


def percent(cell):
    return float(cell.removesuffix("%"))


def test_random_segments_flatter_the_acoustic_classifier(table_of):
    rows = {name: cells for name, *cells in table_of("acoustic_classification")}
    flattered = percent(rows["random segments held out, as in the paper (flattering)"][0])
    assert flattered > 80 and flattered > percent(rows["1000"][0]) + 20
    assert percent(rows["none"][0]) == percent(rows["1000"][1])


def test_the_agv_papers_finding_holds_on_random_rows_only(table_of):
    rows = table_of("correlation_forest")
    assert all(float(row[2]) < -0.99 for row in rows[1:4])
    assert {row[3] for row in rows[1:4]} == {"cell_voltage [V]; cumulative_energy [Wh]"}
    r2 = {row[1]: float(row[-1]) for row in rows if row[0] == "two stages"}
    assert r2["random rows, as in the paper"] > 0.99 and r2["later rows"] < 0.8


def test_physics_shows_the_freeze_that_plain_pca_misses(table_of):
    rows = {
        (a, b): list(map(percent, rest)) for a, b, *rest in table_of("correlation_outliers")[1:]
    }
    assert rows["pca", "q"][0] < 20 and rows["nl-pca", "q"][0] > 80 and rows["auto", ""][0] > 95
    assert all(slow < 5 and sound < 2 for _, slow, sound in rows.values())


def test_the_multisensor_tables_tell_of_the_same_cells(table_of):
    rows = table_of("multisensor")
    grid = {tuple(row[:2]): row[2:] for row in rows if row[0] in ("standard", "normaliser")}
    chains = {name: cells for name, *cells in rows[-4:]}
    assert len(grid) == 8 and len({mse for cells in grid.values() for mse in cells}) > 16
    assert [chains["scaled only"][0], chains["RFE"][0]] == grid["normaliser", "none"][1:]
    assert [chains["hierarchical"][0], chains["denoised"][0]] == grid["normaliser", "ts"][:2]
    gain = 100 - 100 * float(chains["hierarchical"][0]) / float(chains["RFE"][0])
    assert float(chains["hierarchical"][2]) == pytest.approx(gain, abs=0.01)
