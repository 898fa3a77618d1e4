"""The command in a process of its own, on a machine that is short of something."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import openpyxl
import polars as pl
import pytest
from frozen_models import input_of
from trips import trip, write

import leadline

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.usefixtures("here")


def run(*arguments, file_bytes=None, stdin=b"", before="", **environment):
    """A limit on the size of files stands in for a full disk."""
    limit = f"import resource; resource.setrlimit({resource.RLIMIT_FSIZE}, ({file_bytes},) * 2)\n"
    code = f"{limit * bool(file_bytes)}{before}\nfrom leadline.cli.main import main; main()"
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        env=os.environ | environment,
    )


@pytest.mark.parametrize(
    ("arguments", "megabytes"),
    [
        (["predict", "m", "-", "--out", "p.csv"], 128),
        (["predict", "m", "a.csv", "--out", "p.csv"], 128),
        (["predict", "m", "a.csv", "--out", "p.csv"], 0.05),
        (["audio", "denoise", input_of("listener"), "--out", "p"], 128),
        (["simulate", "audio", "--runs", 1, "--rows", 2, "--out", "p"], 128),
    ],
)
def test_a_full_disk_gets_one_message(model_folder, trip_result, arguments, megabytes):
    data = Path(write("a.csv", trip(9, 9000))).read_bytes()
    trip_result.model.predict("a.csv")  # compiles, which would write too
    done = run(*arguments, file_bytes=20_000, stdin=data, LEADLINE_WHOLE_MB=str(megabytes))
    assert (done.returncode, done.stderr.count(b"\n")) == (2, 1), done.stderr


def test_clean_needs_no_time_zone_database():
    log = trip(0, 600).with_columns(pl.col("time") + 1_700_000_000)
    log[300, "load"] = 900.0
    without = "import sys; sys.modules['tzdata'] = None"
    done = run("clean", write("a.csv", log), "--out", "out", before=without, PYTHONTZPATH="")
    assert done.returncode == 0 and pl.read_csv("out/episodes.csv").height, done.stderr


def test_json_is_utf_8_through_any_pipe():
    path = write("a.csv", trip(0).rename({"load": "Ström Δ [°C]"}))
    done = run("inspect", path, "--json", PYTHONIOENCODING="cp1252")
    assert json.loads(done.stdout.decode())["files"][0]["columns"][2]["name"] == "Ström Δ [°C]"


@pytest.mark.parametrize("cell", ["XFD1048576", "Z1048576", "B900000", "XFD2"])
def test_a_far_stray_cell_is_named_before_the_sheet_is_loaded(cell):
    book = openpyxl.Workbook()
    for row in [trip(0).columns, *trip(0).rows()]:
        book.active.append(row)
    book.active[cell].number_format = "0.0"  # a format alone is no value
    book.save("a.xlsx")
    assert leadline.inspect("a.xlsx").files[0]["rows"] == 150
    book.active[cell] = "x"
    book.save("a.xlsx")
    with pytest.raises(leadline.InputError, match="stray cells"):
        leadline.inspect("a.xlsx")


def test_a_far_stray_cell_in_an_open_document():
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    rows = f'<table:table-row table:number-rows-repeated="900000"/><table:table-row>{cell}'
    with zipfile.ZipFile("a.ods", "w") as book:
        book.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table-row>')
    with pytest.raises(leadline.InputError, match="row 900,001 and column 1"):
        leadline.inspect("a.ods")


@pytest.mark.parametrize(
    ("opening", "closing"), [('{"a":', "}"), ("[", "]"), ('{"x":"}","a":', "}")]
)
@pytest.mark.parametrize("depth", [500, 50_000])
def test_deep_json_is_set_aside_or_refused(opening, closing, depth):
    deep = '{"v":' + opening * depth + "1" + closing * depth + "}"
    assert (
        leadline.inspect(write("a.jsonl", f'{{"v":1}}\n{deep}\n{{"v":2}}\n')).files[0]["rows"] < 4
    )
    with pytest.raises(leadline.InputError):
        leadline.inspect(write("a.json", f"[{deep}]"))


def test_json_with_ever_new_names_is_refused():
    with pytest.raises(leadline.InputError, match="limit is 10,000"):
        leadline.inspect(write("a.jsonl", "".join(f'{{"k{i}":1}}\n' for i in range(12_000))))
