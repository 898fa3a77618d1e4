import io
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import scipy.signal
import soundfile

import leadline
from leadline.audio import denoise
from leadline.audio.labels import labelled_clips
from leadline.audio.levels import decidecades
from leadline.audio.survey.passages import SwellFinder
from leadline.audio.survey.signature import Propeller, signature_of
from leadline.io.account import Account
from leadline.simulation.ship_noise import RATE, Vessel, coloured

pytestmark = pytest.mark.usefixtures("here")


def wav(path, samples, rate=4000, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **options or {"subtype": "FLOAT"})
    return path


def noise(seconds, rate=4000, seed=0):
    return np.random.default_rng(seed).normal(0, 0.01, round(seconds * rate))


def tone(hertz, seconds, rate=4000):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = leadline.simulate(
        "audio", tmp_path_factory.mktemp("site"), site=True, runs=6, rows=200
    )
    survey = leadline.audio_survey(
        folder / "recordings", ais=folder / "ais.csv", origin="57.7,11.8"
    )
    survey.save(out := tmp_path_factory.mktemp("survey"))
    return folder, survey, out


@pytest.mark.parametrize("rate", [4000, 22_050])
def test_levels_agree_with_welchs_method_and_take_either_sign(rate):
    sound = noise(20, rate) + 0.1 * tone(125, 20, rate)
    up, down = (
        leadline.audio_survey(
            wav("a.wav", sound, rate), sensitivity=own, interval="10s", millidecade=True
        )
        for own in (170, -170)
    )
    assert up.levels.equals(down.levels) and up.levels["time"].to_list() == [0, 10]
    assert up.levels["125 Hz [dB]"].to_list() == pytest.approx([170 - 23.01] * 2, abs=0.05)
    white = 10 * np.log10(1e-4 / (rate / 2) * 1000 * (10**0.05 - 10**-0.05)) + 170
    assert up.levels["1000 Hz [dB]"].mean() == pytest.approx(white, abs=0.3)
    welch = (
        10 * np.log10(scipy.signal.welch(sound[: 10 * rate], rate, nperseg=rate, detrend=False)[1])
        + 170
    )
    assert up.tables["millidecade.csv"].row(0)[3:430] == pytest.approx(welch[:427], abs=0.03)
    assert up.summary["indicators"]["125 Hz"]["p50"] == pytest.approx(147, abs=0.1)


def test_levels_agree_with_pypam(shared):
    path = next((shared / "soundtrap").glob("*.flac"))
    ours = leadline.audio_survey(path, sensitivity=172.8, millidecade=True).tables[
        "millidecade.csv"
    ]
    theirs = pl.read_csv(shared / "soundtrap/pypam_hybrid_millidecade.csv").filter(
        pl.col("hz") < 2800
    )
    assert (
        pytest.approx(theirs[:, 1:].to_numpy(), abs=0.1)
        == ours[:, 3 : 3 + theirs.height].to_numpy().T
    )


def test_a_curve_calibrates_each_band_and_a_calibration_tone_is_skipped():
    Path("curve.csv").write_text("Sensitivity (dB);Frequency (kHz)\n-160;0,1\n-180;1\n")
    plain = leadline.audio_survey(wav("a.wav", noise(30)[12_000:])).levels
    toned = np.concatenate([0.5 * tone(1000, 2.5), noise(30)[10_000:]])
    survey = leadline.audio_survey(wav("b.wav", toned), sensitivity="curve.csv")
    for band, full_scale in ((63, 160), (315, 170), (1250, 180)):
        name = f"{band} Hz [dB]"
        assert survey.levels[name][0] - plain[name][0] == pytest.approx(full_scale, abs=0.1)
    assert survey.percentiles.filter(pl.col("band [Hz]") == 1000)["mean [dB]"][0] < 135
    assert "calibration tone of 3 s" in survey.html()


def test_files_that_continue_give_the_levels_of_one_and_others_stay_apart(command):
    sound = noise(240) * np.linspace(1, 3, 240 * 4000)
    whole = leadline.audio_survey(wav("whole/a_20240101_000000.wav", sound)).levels
    wav("parts/a_20240101_000000.wav", sound[: 90 * 4000])
    wav("parts/a_20240101_000130.wav", sound[90 * 4000 :])
    parts = leadline.audio_survey("parts").levels
    assert parts["time"].equals(whole["time"])
    assert parts[:, 9:].to_numpy() == pytest.approx(whole[:, 9:].to_numpy(), abs=0.1)
    wav("parts/b_20240101_000000.wav", noise(5, 8000), 8000), wav("parts/short.wav", noise(0.3))
    wav("parts/compass.wav", noise(20, 10), 10), wav("parts/silent.wav", 0 * noise(40))
    status, _, errors = command("audio", "survey", "parts", "--out", "out")
    assert status == 3 and "under a second" in errors and "too few for sound" in errors
    assert pl.read_csv("out/levels.csv")["3150 Hz [dB]"].count() == 1


def test_passages_are_found_across_files_and_named_from_ais(site):
    folder, survey, _ = site
    truth = pl.read_csv(folder / "truth/passages.csv", try_parse_dates=True)
    assert (survey.passages["time"] - truth["time"]).abs().max().total_seconds() <= 5
    assert survey.passages["range [m]"].to_list() == pytest.approx(truth["range"].to_list(), abs=3)
    assert survey.passages["ship_type"].to_list() == ["tug", "passenger", "tanker"] * 2
    wrong = leadline.audio_survey(folder / "recordings", ais=folder / "ais.csv", origin="58.7,11.8")
    assert "explains only 0 of 6" in str(wrong) and "labels.csv" not in wrong.tables


def test_the_survey_leads_to_a_classifier_and_a_model_of_range(site):
    out = site[2]
    trained = leadline.audio_train(out / "labels.csv", rate=1000)
    assert trained.accuracy > 0.7 and "each group" in str(trained)
    assert trained.tables["held_out.csv"].height == pl.read_csv(out / "labels.csv").height
    ranged = leadline.train(
        out / "levels.csv", "range", truth=out / "range.csv", model="ridge", budget=0
    )
    assert ranged.rmse < 0.6 * ranged.baseline_rmse


def test_every_passage_is_drawn_however_many_there_are(site, monkeypatch):
    monkeypatch.setattr("leadline.report.survey._ON_A_PAGE", 4)
    report = site[1].save("out").read_text()
    pages = [Path(f"out/passages/page_{number}.html").read_text() for number in (1, 2)]
    assert [page.count("<figcaption>DEMON") for page in pages] == [4, 2]
    assert 'href="passages/page_2.html"' in report and 'src="plotly.min.js"' in pages[0]
    assert Path("out/passages/plotly.min.js").read_text() in report


def test_rain_and_a_whale_are_no_passage():
    time = np.arange(400 * 4000) / 4000
    shower = 5 * noise(400, seed=1) / np.hypot(1, (time - 100) / 20)
    calls = sum(tone(hertz, 400) for hertz in (110, 220, 330, 440)) * (time % 6 < 2) * (time > 250)
    assert leadline.audio_survey(
        wav("a.wav", noise(400) + shower + 0.1 * calls)
    ).passages.is_empty()


def test_a_long_archive_gives_each_swell_once():
    centres, seconds = decidecades(4000).centres, np.arange(20 * 3600)
    truth = np.arange(1800, seconds[-1], 3600)
    powers = 1 + 100 / (1 + ((seconds % 3600 - 1800) / 60) ** 2)
    finder = SwellFinder(centres, 0)
    found = [
        swell
        for start in range(0, len(seconds), 600)
        for swell in finder.add(start, np.outer(powers[start : start + 600], np.ones(len(centres))))
    ]
    assert [own.closest for own in (*found, *finder.close())] == pytest.approx(truth, abs=2)


@pytest.mark.parametrize("seed", range(4))
def test_the_propeller_and_the_tonals_are_read(seed):
    vessel = Vessel.drawn(random := np.random.default_rng(seed))
    heard = signature_of(vessel.radiated(random, 15 * RATE), RATE)
    assert heard.propeller.shaft_hz == pytest.approx(vessel.shaft, rel=0.02)
    assert heard.propeller.blades == vessel.blades
    hum = coloured(random, 15 * RATE, 100, 1) + 0.3 * tone(317, 15, RATE)
    assert signature_of(hum, RATE).tonals == [317]
    assert signature_of(coloured(random, 15 * RATE, 100, 1), RATE) == ([], Propeller())


def gain(clean, added, **options):
    return 10 * np.log10(added.var() / np.var(denoise(clean + added, **options).signal - clean))


def test_coloured_noise_goes_where_it_is_known_and_stays_where_it_is_not(command):
    random = np.random.default_rng(0)
    ship = 0.05 * Vessel.drawn(random).radiated(random, 300_000)
    sample, added = 0.05 * coloured(random, 600_000, 15, 1).reshape(2, -1)
    assert gain(ship, added, noise=sample) > 5 and abs(gain(ship, added)) < 0.1
    assert gain(3 * ship * (np.arange(len(ship)) > 150_000), added) > 3
    wav("mix.wav", ship + added, RATE), wav("sea.wav", sample, RATE)
    assert "cannot be told" in command("audio", "denoise", "mix.wav", "--out", "kept")[1]
    assert command("audio", "denoise", "mix.wav", "--noise", "sea.wav", "--out", "out")[0] == 0
    assert np.var(soundfile.read("out/mix.wav")[0] - ship) < added.var() / 3


def test_denoising_a_file_beside_a_url_leaves_it_as_it_was():
    import fsspec

    before = Path(wav("a.wav", noise(1))).read_bytes()
    fsspec.filesystem("memory").pipe("denoising/b.wav", before)
    leadline.audio_denoise(["a.wav", "memory://denoising/b.wav"]).save("out")
    assert Path("a.wav").read_bytes() == before and len([*Path("out").rglob("*.wav")]) == 2


def test_snaps_go_and_a_propellers_clicks_stay():
    random = np.random.default_rng(0)
    ship, snap = coloured(random, 200_000, 100, 1), 40 * np.hanning(12) * (-1.0) ** np.arange(12)

    def clicks(places):
        return np.convolve(np.bincount(places, minlength=len(ship)), snap, "same")

    assert gain(ship, clicks(random.integers(len(ship), size=60))) > 8
    assert abs(gain(ship, clicks(np.arange(500, len(ship), 3300)))) < 0.1


def two_classes(rate=4000):
    for number in range(8):
        name, hertz = ("low", 200) if number % 2 else ("high", 1500)
        wav(
            f"d/{name}/{number}.wav",
            noise(1.5, rate, number) + 0.1 * tone(hertz + number, 1.5, rate),
            rate,
        )


def test_a_copy_counts_once_and_a_side_file_is_left_out():
    two_classes()
    wav("d/low/copy.flac", soundfile.read("d/low/1.wav")[0] / 2, subtype="PCM_16")
    wav("d/low/1.mag.wav", noise(20, 10), 10)
    summary = leadline.audio_train("d").summary
    low, high = summary["validation"]["accuracy_interval"]
    assert summary["validation"]["recordings"] == 8 and (round(low, 2), high) == (0.68, 1)
    assert sorted(Path(name).name for name in summary["files"]["skipped"]) == [
        "1.mag.wav",
        "copy.flac",
    ]


def test_a_copy_with_its_ends_trimmed_counts_once():
    two_classes()
    whole = noise(9, seed=20) + 0.1 * tone(201, 9)
    wav("d/low/c.wav", whole), wav("d/low/b.flac", whole[7013:-999] / 2, subtype="PCM_16")
    for seed in (30, 31):  # two recordings that share only a ping
        pinged = noise(5, seed=seed)
        pinged[seed * 100 :][:2000] += 20 * noise(0.5, seed=9)
        wav(f"d/high/{seed}.wav", pinged)
    skipped = leadline.audio_train("d", segment="1s").summary["files"]["skipped"]
    assert [Path(name).name for name in skipped] == ["b.flac"]


def test_strange_sound_is_unknown_and_levels_do_not_depend_on_the_model():
    two_classes()
    wide, narrow = (leadline.audio_train("d", rate=rate).model for rate in (4000, 1000))
    wav("new/a.wav", noise(2, seed=50) + 0.1 * tone(204, 2))
    wav("new/b.wav", noise(2, 2000) + 0.1 * tone(204, 2, 2000), 2000)
    wav("new/c.wav", noise(2) * (tone(5, 2) > 0.8))
    answers = wide.predict("new")
    assert (
        answers["label"].to_list() == ["low", "unknown", "unknown"]
        and answers["confidence"][1:].max() < 0.6
    )
    for model in (wide, narrow):
        lines = model.timeline("d/high/0.wav", sensitivity=170)
        assert (lines["level"][0], lines["band"][0]) == (
            pytest.approx(147.1, abs=0.15),
            "10 to 2000 Hz",
        )


def test_another_recorder_at_the_same_rate_is_unknown():
    two_classes()
    model, sound = leadline.audio_train("d").model, noise(2, seed=50) + 0.1 * tone(204, 2)
    wav("new/a.wav", sound)
    wav("new/b.wav", scipy.signal.sosfilt(scipy.signal.butter(8, 0.25, output="sos"), sound))
    wav("new/c.wav", np.diff(sound))
    assert model.predict("new")["label"].to_list() == ["low", "unknown", "unknown"]


def test_labels_may_be_in_calendar_time_and_unmarked_time_is_background():
    def spans(table):
        return [
            (Path(c.path).stem[-2:], c.label, c.start, c.end)
            for c in labelled_clips(table, None, Account())[0]
        ]

    for second in (0, 20):
        wav(f"s/a_20240101_0000{second:02}.wav", noise(20))
    start, end = datetime(2024, 1, 1, 0, 0, 15), datetime(2024, 1, 1, 0, 0, 26)
    pl.DataFrame({"start": [start], "end": [end], "label": "ship"}).write_csv("s/dated.csv")
    header = "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\tFile Offset (s)\n"
    Path("s/all.selections.txt").write_text(header + "1\t15\t26\ta_20240101_000000.wav\t15\n")
    ships = [("00", "ship", 15, 20), ("20", "ship", 0, 6)]
    sea = [("00", "background", 0, 14), ("20", "background", 7, 20)]
    assert spans("s/dated.csv") == spans("s/all.selections.txt") == ships + sea
    rows = "1\t2\t8\ta_20240101_000000.wav\tcargo\n2\t25\t30\ta_20240101_000020.wav\ttug\n"
    Path("s/all.selections.txt").write_text(header.replace("File Offset (s)", "Class") + rows)
    assert spans("s")[:3] == [
        ("00", "cargo", 2, 8),
        ("20", "tug", 5, 10),
        ("00", "background", 9, 20),
    ]


def test_a_class_that_is_one_sites_is_named():
    two_classes()
    paths = sorted(Path("d").glob("*/*.wav"))
    labels = [path.parent.name for path in paths]
    pl.DataFrame(
        {"path": [*map(str, paths)], "label": labels, "group": range(8), "Recorder": labels}
    ).write_csv("l.csv")
    assert "The Recorder alone tells high, low" in str(leadline.audio_train("l.csv"))


def test_a_urls_signature_opens_the_file_and_is_written_nowhere(monkeypatch):
    two_classes()
    urls = {f"https://host/{path}?sig=hidden": path for path in sorted(Path("d").glob("*/*.wav"))}
    pl.DataFrame({"path": [*urls], "label": [p.parent.name for p in urls.values()]}).write_csv(
        "l.csv"
    )
    monkeypatch.setattr(
        "leadline.io.sources.open_file",
        lambda own: io.BytesIO(Path(urls.get(own, own)).read_bytes()),
    )
    trained = leadline.audio_train("l.csv")
    assert trained.accuracy == 1
    assert "hidden" not in f"{trained.summary}{trained.tables['held_out.csv'].write_csv()}"


def test_overlapping_files_give_each_second_once():
    sound = noise(240)
    (
        wav("a_20240101_000000.wav", sound[: 125 * 4000]),
        wav("a_20240101_000200.wav", sound[120 * 4000 :]),
    )
    survey = leadline.audio_survey(".")
    assert len(survey.deployments) == 1 and survey.levels["time"].dt.minute().to_list() == [
        0,
        1,
        2,
        3,
    ]


def test_a_train_of_clicks_is_no_propeller():
    clicks = noise(20) * (1 + 30 * (np.arange(80_000) % 2000 < 12))
    assert signature_of(clicks, 4000).propeller == Propeller()


def test_dates_in_ais_are_read_in_the_order_that_meets_the_recordings(site):
    ais = pl.read_csv(site[0] / "ais.csv", try_parse_dates=True)
    ais.with_columns(pl.col("time").dt.strftime("%m/%d/%Y %H:%M:%S")).write_csv("ais.csv")
    survey = leadline.audio_survey(site[0] / "recordings", ais="ais.csv", origin="57.7,11.8")
    assert survey.passages["mmsi"].count() == 6
    ais.with_columns(pl.col("time").dt.offset_by("7d")).write_csv("ais.csv")
    with pytest.raises(leadline.InputError, match="no report from the time"):
        leadline.audio_survey(site[0] / "recordings", ais="ais.csv", origin="57.7,11.8")
