import numpy as np
import polars as pl
import pytest
import soundfile

import leadline
from leadline.audio.dataset import joined_groups, read_dataset
from leadline.audio.labels import Clip, labelled_clips
from leadline.audio.raven import as_raven_table
from leadline.audio.scoring import held_out_folds, random_segments
from leadline.core.settings import AudioTrainSettings
from leadline.io.account import Account
from leadline.io.formats.audio import mono_at, open_recording
from leadline.io.sources import Source

RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\tAnnotation\n"


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def record(path, seconds=1.0, hertz=200):
    path.parent.mkdir(parents=True, exist_ok=True)
    time = np.arange(round(4000 * seconds)) / 4000
    noise = np.random.default_rng(0).normal(0, 0.02, len(time))
    soundfile.write(path, 0.2 * np.sin(2 * np.pi * hertz * time) + noise, 4000)


def clips_of(data):
    return labelled_clips(data, None, Account())[0]


def test_headers_as_people_write_them_and_one_file_spelled_twice(tmp_path):
    record(tmp_path / "in/a.wav")
    (tmp_path / "x.csv").write_text(
        "\ufeffFile Name;Class;Start (s);end_time\r\n"
        "in\\a.wav;Tug;0;5,5\r\nin/../in/a.wav;tug ;0:06;1:00\r\n",
        encoding="utf-8",
    )
    assert clips_of("x.csv") == [
        Clip("in/a.wav", "Tug", "in/a.wav", 0, 5.5),
        Clip("in/a.wav", "Tug", "in/a.wav", 6, 60),
    ]


def test_a_stray_file_or_a_class_without_vessels_does_not_move_the_classes(tmp_path):
    for name in ("stray", "tug/anna/1", "tug/berta/1", "ferry/1"):
        record(tmp_path / f"in/{name}.wav")
    assert [(clip.label, clip.group) for clip in clips_of("in")] == [
        ("ferry", "in/ferry/1.wav"),
        ("tug", "tug/anna"),
        ("tug", "tug/berta"),
    ]


def test_an_empty_raven_table_marks_background(tmp_path):
    for name, rows in (("a", ""), ("b", "1\tSpectrogram 1\t0\t1\ttug\n")):
        record(tmp_path / f"in/{name}.wav")
        (tmp_path / f"in/{name}.Table.1.selections.txt").write_text(RAVEN + rows)
    assert clips_of("in") == [
        Clip("in/b.wav", "tug", "in/b.wav", 0, 1),
        Clip("in/a.wav", "background", "in/a.wav"),
    ]


def test_groups_that_share_a_file_are_held_out_together():
    pairs = [("1", "anna"), ("2", "anna"), ("2", "berta"), ("3", "berta"), ("4", "clara")]
    groups = joined_groups([Clip(path, "tug", group) for path, group in pairs])
    assert len(set(groups[:4])) == 1 and groups[4] != groups[0]


def test_bad_spans_are_named_and_overlapping_ones_do_not_leak(tmp_path):
    record(tmp_path / "a.wav", 20)
    record(tmp_path / "b.wav", 20, 700)
    spans = "".join(f"a.wav,tug,{span}\n" for span in ("8,20", "0,18", "30,40", "9,3"))
    (tmp_path / "x.csv").write_text(f"path,label,start,end\n{spans}b.wav,ferry,,\n")
    account = Account()
    dataset = read_dataset("x.csv", AudioTrainSettings(), account)
    assert list(account.failed) == ["a.wav, 30 to 40 s", "a.wav, 9 to 3 s"]
    assert account.paths == ["a.wav", "b.wav"] and dataset.segments.length == 3 * 4000
    (fold,), _ = held_out_folds(dataset.segmented, dataset.places(), dataset.classes, 0)
    tug = dataset.segmented.label == 1
    assert dataset.starts[fold.train & tug].max() + 3 <= dataset.starts[fold.test & tug].min()


@pytest.mark.parametrize("options", [{}, {"recipe": "emd-wavelet", "budget": 1}])
def test_a_few_brief_recordings_are_too_few_to_judge(tmp_path, options):
    for name, hertz in (("tug/1", 200), ("tug/2", 210), ("ferry/1", 700), ("ferry/2", 710)):
        record(tmp_path / f"in/{name}.wav", 0.6, hertz)
    assert "too few recordings" in str(leadline.audio_train("in", **options))


def test_the_random_split_leaves_every_class_on_both_sides():
    for seed in range(10):
        held = random_segments(np.array([0, 0, 1, 1]), seed)
        assert held[:2].sum() == held[2:].sum() == 1


def test_the_channel_is_chosen_once_there_is_sound():
    sound = np.column_stack([np.zeros(9), np.arange(9.0)])
    assert list(mono_at(iter([0 * sound, sound]), 8000, 8000, None))[1].any()


def test_denoising_keeps_the_time_in_a_comment(tmp_path):
    with soundfile.SoundFile(tmp_path / "a.wav", "w", 8000, 1) as file:
        file.comment = "Recorded at 10:25:00 04/04/2020 (UTC)"
        file.write(np.random.default_rng(0).normal(0, 0.1, 4000))
    leadline.audio_denoise("a.wav").save("out")
    assert open_recording(Source("out/a.wav")).began.year == 2020


def test_denoising_keeps_the_time_of_a_broadcast_header(tmp_path):
    record(path := tmp_path / "a.wav")
    chunk = (
        b"bext"
        + (602).to_bytes(4, "little")
        + (bytes(320) + b"2021-02-0304:05:06").ljust(602, b"\0")
    )
    body = b"WAVE" + chunk + path.read_bytes()[12:]
    path.write_bytes(b"RIFF" + len(body).to_bytes(4, "little") + body)
    leadline.audio_denoise("a.wav").save("out")
    assert str(open_recording(Source("out/a.wav")).began) == "2021-02-03 04:05:06"


def test_a_raven_table_runs_on_over_its_files_and_is_read_back(tmp_path):
    for name in "ab":
        record(tmp_path / f"{name}.wav", 5)
    passages = pl.DataFrame({"file": ["a.wav", "b.wav"], "start": 1.0, "end": 3.0, "label": "tug"})
    passages = passages.with_columns(confidence=0.9, level=-20.0)
    table = as_raven_table(passages, passages.select("file", seconds=5.0, channel=1), 4000)
    assert table["Begin Time (s)"].to_list() == [1, 6]
    table.with_columns(Channel=2).write_csv("x.selections.txt", separator="\t")
    assert clips_of("x.selections.txt")[1] == Clip("b.wav", "tug", "b.wav", 1, 3, channel=2)


def test_a_comma_in_a_clock_time_is_a_decimal_mark(tmp_path):
    record(tmp_path / "a.wav", 3)
    (tmp_path / "l.csv").write_text("path;label;start;end\na.wav;tug;00:00:01,500;00:00:02,250\n")
    assert (clips_of("l.csv")[0].start, clips_of("l.csv")[0].end) == (1.5, 2.25)
