import shutil
from datetime import datetime

import numpy as np
import polars as pl
import pytest
import soundfile
import soxr

import leadline
from leadline.audio.denoising import DenoiseBlocks
from leadline.audio.extra_trees import fit_extra_trees
from leadline.audio.labels import labelled_clips
from leadline.audio.paper.features import paper_features
from leadline.audio.scoring import class_scores
from leadline.audio.sonar_features import sonar_features
from leadline.audio.sound import through
from leadline.audio.voting import vote
from leadline.io.account import Account

random = np.random.default_rng(0)


@pytest.fixture(scope="module")
def passes(tmp_path_factory):
    return leadline.simulate("audio", tmp_path_factory.mktemp("passes"), runs=4, rows=6)


@pytest.fixture(scope="module")
def trained(passes):
    return leadline.audio_train(passes)


def test_vessels_are_told_apart_with_passes_held_out(trained):
    assert trained.summary["validation"]["recording_accuracy"] >= 0.85
    assert trained.summary["robustness"]["phase shift"] >= 0.8
    assert "recognising ships" in str(trained)


def test_neither_rate_gain_channels_nor_name_changes_the_answer(trained, passes, tmp_path):
    samples, rate = soundfile.read(passes / "tug/pass_01.wav")
    faint = soxr.resample(samples, rate, 48_000) / 300
    soundfile.write(tmp_path / "ferry.flac", np.column_stack([0 * faint, faint]), 48_000, "PCM_24")
    lines = trained.model.predict([passes / "tug/pass_01.wav", tmp_path / "ferry.flac"])
    assert lines["label"].to_list() == ["tug", "tug"]
    assert lines["confidence"][0] == pytest.approx(lines["confidence"][1], abs=0.02)


def test_passages_have_calendar_time_and_levels_and_strange_sound_is_unknown(
    trained, passes, tmp_path, command
):
    tug, rate = soundfile.read(passes / "tug/pass_01.wav")
    path = tmp_path / "site_20240506_120000.wav"
    soundfile.write(path, np.concatenate([np.zeros(9 * rate), tug]), rate, "FLOAT")
    passage = trained.model.passages(path, sensitivity=-170, least_confidence=0.3).row(
        -1, named=True
    )
    assert (
        passage["label"] == "tug"
        and 6 <= (passage["time"] - datetime(2024, 5, 6, 12)).seconds <= 10
    )
    assert passage["level"] == pytest.approx(170 + 10 * np.log10(tug.var()), abs=2)
    soundfile.write(
        tmp_path / "beeps.wav",
        np.sin(np.arange(6 * rate)) * (np.arange(6 * rate) % 5000 < 300),
        rate,
    )
    assert (
        trained.model.predict(tmp_path / "beeps.wav", least_confidence=0.5)["label"][0] == "unknown"
    )
    trained.model.save(tmp_path / "model")
    assert (
        command(
            "predict",
            tmp_path / "model",
            path,
            "--out",
            "-",
            "--passages",
            tmp_path / "site.selections.txt",
        )[0]
        == 0
    )
    assert labelled_clips(tmp_path / "site.selections.txt", None, Account())[0][0].label == "tug"


def test_classes_shuffled_among_vessels_show_no_skill(passes, tmp_path):
    labels = pl.read_csv(passes / "labels.csv").rename({"label": "Vessel"})
    labels = labels.with_columns(
        path=f"{passes}/" + pl.col("path"), label=pl.col("Vessel").rank("dense") % 2
    )
    labels.write_csv(tmp_path / "labels.csv", separator=";")
    validation = leadline.audio_train(tmp_path / "labels.csv").summary["validation"]
    assert "Vessel" in validation["held_out"] and not validation["learned"]


def test_the_papers_chain_on_one_recording_a_class(passes):
    recordings = passes / "[ft][eu]*/pass_01.wav"
    result = leadline.audio_train(recordings, recipe="emd-wavelet", budget=2, rate=4000)
    assert "later part" in str(result) and len(result.summary["model"]["features"]) == 11
    assert (
        len(result.summary["comparisons"]) == 9
        and result.summary["validation"]["segment_accuracy"] > 0.6
    )


def test_bad_files_are_named_and_the_rest_go_on(passes, tmp_path, command):
    for name in ("tug", "ferry"):
        shutil.copytree(passes / name, tmp_path / "in" / name)
    folder = tmp_path / "in/tug"
    (folder / "empty.wav").touch()
    (folder / "text.wav").write_text("no sound")
    soundfile.write(folder / "nan.wav", np.full(66_150, np.nan), 11_025, "FLOAT")
    status, _, errors = command("audio", "train", tmp_path / "in", "--out", tmp_path / "out")
    assert status == 3
    for words in (
        "empty.wav: it is empty",
        "text.wav: it cannot be decoded",
        "NaN",
    ):
        assert words in errors
    soundfile.write(tmp_path / "brief.wav", random.normal(0, 0.1, 500), 11_025)
    assert (
        "shorter than a segment"
        in command(
            "predict", tmp_path / "out/model.leadline", tmp_path / "brief.wav", "--out", "-"
        )[2]
    )
    assert "Two are needed" in command("audio", "train", folder, "--out", tmp_path / "one")[2]


@pytest.mark.parametrize("method", ["wiener", "emd-wavelet"])
def test_denoised_files_keep_name_rate_channels_length_and_scale(tmp_path, method):
    tone = 0.3 * np.sin(0.05 * np.arange(20_001))
    soundfile.write(
        tmp_path / "a.flac", tone[:, None] + random.normal(0, 0.1, (20_001, 2)), 8000, "PCM_24"
    )
    leadline.audio_denoise(tmp_path / "a.flac", method=method).save(tmp_path / "out")
    clean, rate = soundfile.read(tmp_path / "out/a.flac")
    assert (clean.shape, rate, soundfile.info(tmp_path / "out/a.flac").subtype) == (
        (20_001, 2),
        8000,
        "PCM_24",
    )
    assert np.std(clean - tone[:, None]) < 0.07
    with pytest.raises(leadline.InputError, match="is an input"):
        leadline.audio_denoise(tmp_path / "a.flac").save(tmp_path)


def test_blocks_leave_no_seams():
    tone = np.sin(0.3 * np.arange(100_000))
    blocks = np.array_split(tone + random.normal(0, 0.3, 100_000), 7)
    clean = np.concatenate([s.samples for s in through(DenoiseBlocks("wiener", 20_000), blocks)])
    assert np.abs(clean - tone)[1000:-1000].max() < 0.3


def test_features():
    assert len(paper_features(random.normal(size=(2, 1000)), 11_025)) == 45
    time = np.arange(33_075) / 11_025
    features = sonar_features(
        (1 + 0.5 * np.sin(2 * np.pi * 12 * time)) * random.normal(size=(1, len(time))), 11_025
    )
    assert np.exp(features["strongest envelope line's frequency"][0]) / 6 == pytest.approx(
        12, abs=0.3
    )


def test_majority_counts_segments_and_the_default_weighs_confidence():
    shares = np.array([[0.55, 0.45], [0.55, 0.45], [0.01, 0.99]])
    assert [vote(shares, np.ones(3), majority).argmax() for majority in (True, False)] == [0, 1]


def test_inspect_shows_clipping_silence_and_offset(tmp_path):
    soundfile.write(
        tmp_path / "a.wav",
        np.concatenate([np.zeros(4000), np.ones(2000), np.full(2000, 0.2)]),
        8000,
    )
    (file,) = leadline.inspect(tmp_path).files
    assert (file["sample_rate"], file["channels"], file["frames"]) == (8000, 1, 8000)
    assert [file[key][0] for key in ("clipped", "silent", "offset")] == pytest.approx(
        [0.25, 0.5, 0.3], abs=0.01
    )


def test_every_public_format_is_read_or_refused_with_its_cause(shared):
    inspected = leadline.inspect(shared / "audio-formats")
    assert len(inspected.files) == 26
    assert sorted(cause[:12] for cause in inspected.account.failed.values()) == [
        *["it cannot be"] * 6,
        "it is empty:",
    ]


def test_a_recording_that_is_cut_short_is_read_as_far_as_it_goes(tmp_path):
    soundfile.write(path := tmp_path / "cut.wav", np.sin(np.arange(40_000)) / 2, 8000)
    path.write_bytes(path.read_bytes()[: 44 + 2 * 16_000])
    inspected = leadline.inspect(path)
    assert not inspected.account.failed
    assert "32,000 of 80,000 bytes" in inspected.files[0]["notes"][0]["message"]


def test_extra_trees_do_as_well_as_scikit_learns_and_name_what_matters():
    from sklearn.ensemble import ExtraTreesClassifier

    x = np.random.default_rng(0).normal(size=(1200, 9))
    x[:, 8], labels = 1, (x[:, 0] * x[:, 1] > 0) + 2 * (x[:, 2] > 0.5)
    trees, gains = fit_extra_trees(x[:600], labels[:600], np.ones(600), 5, 0)
    peer = ExtraTreesClassifier(60, min_samples_leaf=2, random_state=0).fit(x[:600], labels[:600])
    shares = trees.predict(x[600:])
    assert shares.sum(axis=1) == pytest.approx(1) and not shares[:, 4].any()
    assert np.mean(shares.argmax(axis=1) == labels[600:]) > peer.score(x[600:], labels[600:]) - 0.04
    assert gains == pytest.approx(peer.feature_importances_, abs=0.04)


def test_class_scores_are_scikit_learns():
    from sklearn.metrics import f1_score, precision_score

    truth, answers = np.random.default_rng(0).integers([[3], [4]], size=(2, 40))
    scores = class_scores(truth, answers, tuple("abcde"))
    assert scores["f1"] == pytest.approx(f1_score(truth, answers, average="weighted"))
    precisions = [own["precision"] for own in scores["classes"].values()]
    assert precisions == pytest.approx([*precision_score(truth, answers, average=None), 0])


def test_a_network_joins_on_request(passes):
    trained = leadline.audio_train(f"{passes}/[ft][eu]*", rate=1000, network=True)
    assert "a neural network" in trained.summary["model"]["members"]
    assert trained.accuracy > 0.7
