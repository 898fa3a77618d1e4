import json
import os

import polars as pl
import pytest

from leadline.report.page import Page

QUICK = ["--target", "power [W]", "--input", "speed [m/s]", "--model", "linear"]


@pytest.fixture
def logs(tmp_path, shifts):
    (tmp_path / "logs").mkdir()
    for number, shift in enumerate(shifts[:3]):
        shift.write_csv(tmp_path / "logs" / f"{number}.csv")
    return tmp_path / "logs"


def test_train_then_predict_and_repeat_from_the_settings(command, logs, tmp_path):
    out = logs / "out"
    assert command("train", logs, *QUICK, "--out", out)[0] == 0
    status, printed, errors = command("predict", out / "model.leadline", logs, "--out", "-")
    lines = pl.read_csv(printed.encode())
    assert (status, errors) == (0, "")
    assert lines.columns[:6] == ["file", "row", "time", "prediction", "lower", "upper"]
    assert lines["row"].to_list() == [*range(300)] * 3
    assert command("train", "--config", out / "settings.toml", "--out", tmp_path / "again")[0] == 0
    assert (tmp_path / "again/model.leadline").read_bytes() == (out / "model.leadline").read_bytes()


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (None, [], "no such file"),
        (b"", [], "empty"),
        (bytes(range(256)) * 9, [], "binary"),
        (b"x,y\n", [], "no"),
        (b"x,y\n1,2\n2,3\n", [], "too few"),
        (b"x,y\n" + b"1,2\n3,2\n" * 50, [], "constant"),
        (b"x,yy\n" + b"1,2\n3,4\n" * 50, [], "Did you mean 'yy'"),
        (b"x,y\n" + b"1,2\n3,4\n" * 50, ["--model", "rigde"], "Did you mean 'ridge'"),
        (b"x,y\n" + b"1,2\n3,4\n" * 50, ["--where", "z > 1"], "--where"),
        (b"x,y\n" + b"1,2\n3,4\n" * 50, ["--jobs", "0"], "--jobs"),
    ],
)
def test_bad_input_gets_one_message(command, tmp_path, content, options, words):
    if content is not None:
        (tmp_path / "log.csv").write_bytes(content)
    status, _, errors = command(
        "train", tmp_path / "log.csv", "--target", "y", "--out", tmp_path / "o", *options
    )
    assert (status, errors.count("\n")) == (2, 1)
    assert words in errors


def test_a_broken_file_among_good_ones_is_status_3(command, logs):
    (logs / "broken.csv").write_bytes(os.urandom(999))
    (logs / "README").write_text("These are logs.\n")
    status, printed, errors = command("inspect", logs, "--json")
    assert (status, len(json.loads(printed)["files"])) == (3, 3)
    assert "Could not read" in errors and "Skipped" in errors


def test_users_files_are_never_replaced(command, logs, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    assert command("train", logs, *QUICK, "--out", out)[0] == 0
    assert (out / "notes.txt").read_text() == "mine"
    before = (logs / "0.csv").read_bytes()
    assert command("predict", out / "model.leadline", logs, "--out", logs / "0.csv")[0] == 2
    assert (logs / "0.csv").read_bytes() == before
    (logs / "report.html").write_text("mine")
    assert command("train", logs, *QUICK, "--out", logs)[0] == 2
    assert (logs / "report.html").read_text() == "mine"


def test_an_interrupted_save_leaves_the_earlier_results(power_model, tmp_path, monkeypatch):
    power_model.save(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Page, "html", interrupt)
    with pytest.raises(KeyboardInterrupt):
        power_model.save(tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_predict_neither_replaces_cleaned_data_nor_adds_to_a_stranger(command, logs, tmp_path):
    out = tmp_path / "out"
    assert command("clean", logs / "0.csv", "--out", out)[0] == 0
    (notes := tmp_path / "notes.csv").write_text("mine\n")
    before = (out / "cleaned.csv").read_bytes()
    for arguments in (
        (logs, "--out", out / "cleaned.csv"),
        ("-", "--state", tmp_path / "s", "--out", notes),
    ):
        assert command("predict", out / "model.leadline", *arguments)[0] == 2
    assert ((out / "cleaned.csv").read_bytes(), notes.read_text()) == (before, "mine\n")
