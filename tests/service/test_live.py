import io
import signal
import subprocess
import sys
from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
import soundfile
from frozen_models import FOLDER, input_of
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pynmeagps import calc_checksum

import leadline
from leadline.core.settings import ReadSettings
from leadline.io.feed import Feed
from leadline.jobs.live import predict_live
from leadline.models.stream import Stream


def frozen(name):
    return leadline.load(FOLDER / f"{name}.leadline")


def joined(parts):
    return pl.concat([part for part in parts if part.height]).drop("file")


def assert_close(ours, theirs):
    assert_frame_equal(ours, theirs.drop("file", strict=False), rel_tol=0, abs_tol=1e-4)


@pytest.mark.parametrize("name", ["blend", "forecast", "conditions", "cleaner", "nl-pca"])
@settings(max_examples=8)
@given(
    cuts=st.lists(st.floats(0, 1), max_size=12),
    form=st.sampled_from(["csv", "json", "frames", "rows"]),
)
def test_a_stream_gives_the_files_answers_however_it_is_cut(name, cuts, form, tmp_path):
    model, frame = frozen(name), pl.read_csv(input_of(name), try_parse_dates=True)
    frame = pl.concat([frame[:9], frame[8:15], frame[26:]])  # a duplicate and a long gap
    edges = [0, *sorted(int(cut * frame.height) for cut in cuts), frame.height]
    stream, parts = model.stream(), []
    for start, stop in pairwise(edges):
        block = frame[start:stop]
        if form == "rows":
            parts += map(stream.push, block.to_dicts())
        elif form == "frames":
            parts.append(stream.push(block))
            stream.save(tmp_path / "state")
            stream = model.stream(state=tmp_path / "state")
        elif block.height:
            parts.append(
                stream.push_lines(
                    (
                        block.write_csv(include_header=not start)
                        if form == "csv"
                        else block.write_ndjson()
                    ).encode()
                )
            )
    assert_close(joined([*parts, stream.close()]), model.predict(frame))


@pytest.mark.parametrize("days", [-400, 400])
def test_one_wild_time_spoils_no_later_row(days):
    model, frame = frozen("blend"), pl.read_csv(input_of("blend"), try_parse_dates=True)
    rows, stream = frame.to_dicts(), model.stream()
    rows[20]["time"] += timedelta(days=days)
    parts, notes = zip(*((stream.push(row), stream.notes) for row in rows), strict=True)
    assert_close(joined(parts)[21:], model.predict(frame)[21:])
    assert any(note.startswith("row 20 ") for note in notes[20] + notes[21])


def test_bad_lines_late_rows_and_dead_sensors_are_said():
    stream, lines = (
        frozen("blend").stream(),
        input_of("blend").read_bytes().splitlines(keepends=True),
    )
    assert stream.push_lines(b"".join(lines[:9])).height == 8
    assert (
        not stream.push_lines(b"\xff\x81 watchdog reset\n").height
        and "not a row" in stream.notes[0]
    )
    assert stream.push_lines(lines[3]).height == 1 and "late" in stream.notes[0]
    rest = pl.read_csv(input_of("blend"))[8:].with_columns(pl.lit(None).alias("speed [m/s]"))
    assert (
        stream.push(rest)["prediction"].is_finite().all()
        and "no readings from speed" in stream.notes[-1]
    )


def test_a_whole_run_model_refuses_and_a_foreign_state_is_refused(tmp_path):
    with pytest.raises(leadline.InputError, match="whole-run"):
        frozen("recipe").stream()
    frozen("blend").stream().save(tmp_path / "state")
    with pytest.raises(leadline.InputError, match="another model"):
        frozen("svr").stream(state=tmp_path / "state")


@pytest.mark.parametrize("stamped", [False, True])
def test_nmea_line_by_line(tmp_path, stamped):
    lines = []
    for second in range(120):
        clock, wind = f"10{second // 60:02}{second % 60:02}", 10 + 5 * np.sin(second / 5)
        for body in (
            f"GPZDA,{clock},01,02,2024,,",
            f"WIMWV,40,T,{wind:.1f},N,A",
            f"VWVHW,,T,,M,{wind / 2:.2f},N,,K",
        ):
            lines.append(
                f"{f'20240201T{clock}Z ' * stamped}${body}*{calc_checksum(body)}\r\n".encode()
            )
    (tmp_path / "log").write_bytes(b"".join(lines))
    model = leadline.train(tmp_path / "log", "speed_through_water", model="linear").model
    stream = model.stream()
    live = joined(
        [*map(stream.push_lines, lines[:60]), stream.push_lines(b"".join(lines[60:]), last=True)]
    )
    assert_close(live, model.predict(tmp_path / "log"))


@pytest.mark.parametrize("name", ["listener", "listener-recipe"])
def test_audio_in_blocks_and_on_standard_input(name):
    model, (samples, rate) = frozen(name), soundfile.read(input_of(name), dtype="int16")
    whole, stream = model.timeline(input_of(name)), model.stream(rate)
    assert_close(
        joined([*map(stream.push, np.array_split(samples / 2**15, 7)), stream.close()]), whole
    )
    for data, options in (
        (input_of(name).read_bytes(), []),
        (samples.tobytes(), ["--raw", f"int16,{rate}"]),
    ):
        printed = started(name, *options).communicate(data)[0]
        assert pl.read_csv(io.BytesIO(printed))["label"].equals(whole["label"])


def started(name, *options):
    arguments = [
        sys.executable,
        "-m",
        "leadline",
        "predict",
        FOLDER / f"{name}.leadline",
        "-",
        "--out",
        "-",
        *options,
    ]
    return subprocess.Popen(
        arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0
    )


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "closed pipe"])
def test_the_command_answers_each_line_at_once_and_ends_cleanly(tmp_path, ending):
    header, *lines = input_of("blend").read_bytes().splitlines(keepends=True)
    with started("blend", "--state", tmp_path / "state") as process:
        process.stdin.write(header + lines[0])
        assert process.stdout.readline().startswith(b"file,row,time,prediction")
        assert process.stdout.readline().startswith(b"-,0,")
        if ending != "closed pipe":
            process.send_signal(ending)
        else:
            process.stdout.close()
            process.stdin.write(lines[1])
        assert (process.wait(60), process.stderr.read()) == (0, b"")
    assert (tmp_path / "state").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_the_last_save_does_not_lose_the_state(tmp_path, monkeypatch, number):
    save, state = Stream.save, tmp_path / "state"
    monkeypatch.setattr(Stream, "save", lambda *given: signal.raise_signal(number) or save(*given))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input_of("blend").read_bytes())))
    try:
        predict_live(frozen("blend"), {"state": str(state)}, io.BytesIO(), True, print)
    except KeyboardInterrupt:
        pytest.fail("The signal broke off the save.")
    assert state.exists()


def test_a_state_is_not_a_url():
    with pytest.raises(leadline.InputError, match="local file"):
        frozen("blend").stream(state="memory://state")


def test_an_nmea_feed_whose_clock_stops_is_not_hoarded():
    def sentences(*bodies):
        return "".join(f"${body}*{calc_checksum(body)}\r\n" for body in bodies).encode()

    feed, wind = Feed("-", ReadSettings(), ["true_wind_speed"]), "WIMWV,40,T,5,N,A"
    for second in range(9):
        feed.lines(sentences(f"GPZDA,10000{second},01,02,2024,,", wind))
    for _ in range(3):
        feed.lines(sentences(wind) * 2500)
    assert "clock has stopped" in str(feed.notes[0]) and feed._layout.waiting.count(b"\n") < 2000
    feed.lines(sentences("GPZDA,110000,01,02,2024,,", wind), last=True)
    assert feed.rows == 10


@pytest.mark.parametrize("name", ["blend", "cleaner", "conditions"])
def test_a_state_from_the_first_release_is_resumed(name):
    model, frame = frozen(name), pl.read_csv(input_of(name), try_parse_dates=True)
    stream = model.stream(state=FOLDER / f"{name}.state")  # saved after 20 rows
    lines = joined([stream.push(frame[20:]), stream.close()])
    assert_close(lines.filter(pl.col("row") >= 20), model.predict(frame)[20:])
