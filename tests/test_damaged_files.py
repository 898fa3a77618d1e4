"""A damaged file is either read or refused with an `InputError`."""

import gzip
import io
import json
import random
import wave
import zipfile
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import leadline

FROZEN = Path(__file__).parent / "frozen"
TABLE = pl.DataFrame({"time": range(200), "speed": [n * 1.5 for n in range(200)]})


def changed_model(name, member, change, folder):
    path = folder / "model.leadline"
    with zipfile.ZipFile(FROZEN / f"{name}.leadline") as old, zipfile.ZipFile(path, "w") as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == member else old.read(each))
    return path


@pytest.mark.parametrize(
    ("name", "where", "value"),
    [
        ("blend", "reading", ""),
        ("conditions", "step.chains.items", {}),
        ("listener", "step.steps.0", None),
        ("listener", "step.steps.1.members.1.predictor.linear.weights.array", 1),
        ("listener-recipe", "step.steps.0", "x"),
        ("listener-recipe", "step.steps.0.method", {}),
        ("listener-recipe", "step.steps.0.block", 0),
        ("listener-recipe", "step.steps.1.rate", 1e-300),
        ("listener-recipe", "classes", ["x"]),
        ("listener-recipe", "classes.1", []),
        ("listener-recipe", "sharpness", "x"),
        ("svr", "step.chains.items.power [W].steps.1.fences.items.speed [m/s].1", [1]),
    ],
)
def test_a_changed_value_shows_when_the_model_is_loaded(name, where, value, tmp_path):
    def change(data):
        document = json.loads(data)
        holder, key = document, "content"
        for part in where.split("."):
            holder, key = holder[key], int(part) if part.isdigit() else part
            if "fields" in holder:
                holder = holder["fields"]
        holder[key] = value
        return json.dumps(document)

    with pytest.raises(leadline.InputError, match="is damaged"):
        leadline.load(changed_model(name, "leadline.json", change, tmp_path))


def test_an_array_whose_header_is_not_closed(tmp_path):
    path = changed_model("svr", "0.npy", lambda data: data.replace(b"}", b" ", 1), tmp_path)
    with pytest.raises(leadline.InputError, match="is damaged"):
        leadline.load(path)


def test_an_impossible_nmea_clock_is_not_believed(tmp_path):
    clocks = ["120000", "120001", "13e35", "120003"]
    path = tmp_path / "log.nmea"
    path.write_text("".join(f"$GPRMC,{c},A,4807.0,N,01131.0,E,2,84,230324,,\n" for c in clocks))
    (file,) = leadline.inspect(path).files
    assert file["time"]["end"].startswith("2024-03-23T12:00:03")


def test_damaged_parquet_that_is_read_in_pieces(tmp_path, monkeypatch):
    monkeypatch.setenv("LEADLINE_WHOLE_MB", "0.001")
    TABLE.write_parquet(path := tmp_path / "log.parquet")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(leadline.InputError, match="as Parquet"):
        leadline.inspect(path)


@pytest.mark.parametrize("version", [20, 255])
def test_a_workbook_with_no_sheets_or_an_unknown_zip_version(version, tmp_path):
    members = {
        "_rels/.rels": '<Relationships><Relationship Target="xl/workbook.xml" Type="http://schemas.'
        'openxmlformats.org/officeDocument/2006/relationships/officeDocument"/></Relationships>',
        "xl/workbook.xml": "<workbook><sheets></sheets></workbook>",
        "xl/_rels/workbook.xml.rels": "<Relationships></Relationships>",
    }
    with zipfile.ZipFile(path := tmp_path / "log.xlsx", "w") as book:
        for name, text in members.items():
            book.writestr(name, text)
            book.getinfo(name).extract_version = version
    with pytest.raises(leadline.InputError, match="empty" if version == 20 else "not a workbook"):
        leadline.inspect(path)


def sound():
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(range(100)))
    return content.getvalue()


SAMPLES = {
    "log.csv": TABLE.head(12).write_csv().encode(),
    "log.jsonl": TABLE.head(12).write_ndjson().encode(),
    "log.csv.gz": gzip.compress(TABLE.head(12).write_csv().encode(), mtime=0),
    "sound.wav": sound(),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_changed_bytes_give_no_other_error(name, tmp_path):
    chance = random.Random(0)
    for _ in range(10):
        data = bytearray(SAMPLES[name])
        for _ in range(3):
            data[chance.randrange(len(data))] = chance.randrange(256)
        (tmp_path / name).write_bytes(data)
        with suppress(leadline.InputError):
            leadline.inspect(tmp_path / name)
