import runpy
import sys
from pathlib import Path

import polars as pl
import pytest


@pytest.mark.parametrize(
    "path", sorted((Path(__file__).parents[1] / "examples").glob("*.py")), ids=lambda p: p.stem
)
def test_each_example_prints_its_table(path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(path), "--small"])
    with pl.Config():
        runpy.run_path(str(path), run_name="__main__")
    assert sum(line.startswith("|") for line in capsys.readouterr().out.splitlines()) >= 6
