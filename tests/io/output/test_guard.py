"""Nothing of the user's is lost, whichever command writes."""

import gzip
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import soundfile
from frozen_models import FOLDER, input_of
from trips import trip, write

import leadline
from leadline.io.output import guard

pytestmark = pytest.mark.usefixtures("here")
TRAIN = ["train", "logs", "--target", "power", "--model", "linear"]


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def logs(here):
    for seed in range(3):
        write(f"logs/{seed}.csv", trip(seed))


@pytest.mark.parametrize(
    "content",
    [
        b"notes\n",
        gzip.compress(b"a,b\n", mtime=0),
        b"file,label,vessel\n",
        b"Selection\tView\n",
        b"PK\3\4",
    ],
)
def test_a_users_file_is_replaced_only_by_force(command, model_folder, content):
    arguments = ["predict", model_folder, "logs", "--out", write("mine.csv", content)]
    assert command(*arguments)[0] == 2 and Path("mine.csv").read_bytes() == content
    assert command(*arguments, "--force")[0] == 0 and pl.read_csv("mine.csv").height == 450


def test_our_file_is_replaced_until_somebody_edits_it(command, model_folder):
    arguments = ["predict", model_folder, "logs", "--out", "logs/p.csv"]
    assert [command(*arguments) for _ in range(2)] == [(0, "", "")] * 2
    write("logs/p.csv", edited := Path("logs/p.csv").read_bytes() + b"checked by Ann\n")
    assert command(*arguments)[0] == 2 and Path("logs/p.csv").read_bytes() == edited


@pytest.mark.parametrize("name", ["summary.json", "settings.toml", "report.html", "model.leadline"])
def test_an_edited_result_is_not_replaced(command, name):
    assert [command(*TRAIN, "--out", "out")[0] for _ in range(2)] == [0, 0]
    write(f"out/{name}", Path("out", name).read_bytes() + b"\n")
    before = snapshot()
    assert command(*TRAIN, "--out", "out")[0] == 2 and snapshot() == before
    assert command(*TRAIN, "--out", "out", "--force")[0] == 0


@pytest.mark.parametrize("target", ["logs/0.csv", "m/model.leadline"])
@pytest.mark.parametrize("spelling", ["plain", "dots", "no folder", "symlink", "hardlink", "url"])
def test_an_input_or_the_model_is_never_replaced(command, model_folder, target, spelling):
    Path("symlink").symlink_to(target), Path("hardlink").hardlink_to(target)
    spellings = {
        "plain": target,
        "no folder": f"none/../{target}",
        "dots": f"m/../{target}",
        "url": Path(target).absolute().as_uri(),
    }
    before, out = snapshot(), spellings.get(spelling, spelling)
    status, _, errors = command("predict", model_folder, "logs", "--out", out, "--force")
    assert (status, snapshot()) == (2, before) and "is an input" in errors


@pytest.mark.parametrize(
    "outputs", [["--out", "logs/0.csv"], ["--out", "-", "--state", "logs/1.csv"]]
)
def test_a_feed_writes_over_no_log(fed, model_folder, outputs):
    before = snapshot()
    assert fed("logs/0.csv", "predict", model_folder, "-", *outputs, "--force")[0] == 2
    assert snapshot() == before


def test_a_feed_with_a_state_adds_to_its_file_and_keeps_an_edit_safe(fed, model_folder):
    arguments = ["predict", model_folder, "-", "--out", "p.csv"]
    assert fed("logs/0.csv", *arguments, "--state", "s")[0] == 0
    write("p.csv", Path("p.csv").read_text().replace("-,0,", "first,0,").rstrip())
    assert fed("logs/1.csv", *arguments, "--state", "s")[0] == 0
    assert fed("logs/2.csv", *arguments)[0] == 2
    assert pl.read_csv("p.csv")["row"].to_list() == list(range(300))


def test_two_outputs_cannot_share_a_file(command):
    arguments = [FOLDER / "listener.leadline", input_of("listener"), "--out", "a.csv"]
    assert command("predict", *arguments, "--timeline", "./a.csv")[0] == 2


def test_a_cleaned_log_that_is_read_is_not_replaced_by_its_own_cleaning(command):
    assert command("clean", "logs", "--out", "out")[0] == 0
    before = snapshot()
    for out in ("out", "none/../out"):
        assert command("clean", "out/cleaned.csv", "--out", out, "--force")[0] == 2
    assert snapshot() == before


def test_denoising_writes_only_inside_its_folder(command, monkeypatch):
    for path in map(Path, ("one/a.wav", "two/b.wav")):
        path.parent.mkdir()
        soundfile.write(path, np.random.default_rng(0).normal(0, 0.1, 4000), 8000)
    before = snapshot()
    with monkeypatch.context() as patch:
        patch.chdir("one")
        assert command("audio", "denoise", "a.wav", "../two/b.wav", "--out", "out")[0] == 0
        assert command("audio", "denoise", "a.wav", "--out", ".", "--force")[0] == 2
    assert before.items() <= snapshot().items() and Path("one/out/two/b.wav").exists()
    Path("linked").mkdir(), Path("linked/two").symlink_to("../logs")
    assert command("audio", "denoise", "one/a.wav", "two", "--out", "linked")[0] == 2


def test_an_earlier_jobs_files_are_kept_but_not_passed_off(command):
    assert command(*TRAIN, "--out", "logs/out")[0] == 0
    status, _, errors = command("select", *TRAIN[1:], "--out", "logs/out")
    assert status == 0 and "model.leadline" in errors and Path("logs/out/model.leadline").exists()
    assert "model.leadline" not in Path("logs/out/summary.json").read_text()
    with pytest.raises(leadline.InputError, match="fitted no model"):
        leadline.load("logs/out")
    assert "trade_off.csv" in command(*TRAIN, "--out", "logs/out")[2]


def test_python_saves_through_the_same_guard(trip_result):
    for save in (trip_result.model.save, trip_result.model.stream().save):
        with pytest.raises(leadline.InputError, match="would be replaced"):
            save("logs/0.csv")
    write("out/report.html", "mine")
    with pytest.raises(leadline.InputError, match="force=True"):
        trip_result.save("out")
    assert trip_result.save("out", force=True).stat().st_size > 1000


def test_a_feed_that_is_refused_leaves_the_earlier_lines(fed, command, model_folder):
    assert fed("logs/0.csv", "predict", model_folder, "-", "--out", "p.csv")[0] == 0
    assert command("clean", "logs", "--method", "pca", "--out", "c")[0] == 0
    before, wrong = Path("p.csv").read_bytes(), write("wrong.csv", trip(0).drop("load"))
    assert fed(wrong, "predict", model_folder, "-", "--out", "p.csv")[0] == 2
    assert fed("logs/0.csv", "predict", "c", "-", "--out", "p.csv", "--state", "s")[0] == 2
    assert Path("p.csv").read_bytes() == before


def test_a_file_that_windows_has_locked_is_refused_before_any_is_replaced(monkeypatch):
    def locked(location, mode):
        raise PermissionError

    Path("flags.csv").write_text("open in a spreadsheet")
    with (
        monkeypatch.context() as windows,
        pytest.raises(leadline.InputError, match="another program"),
    ):
        windows.setattr(guard, "open_file", locked)
        windows.setattr(sys, "platform", "win32")
        guard.Guard(force=True).check("flags.csv")
