from datetime import timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from frozen_models import FOLDER, input_of
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pynmeagps import calc_checksum
from trips import QUICK, trip, write

import leadline
from leadline.core.settings import ReadSettings
from leadline.io.channels import Training
from leadline.io.feed import Feed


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
    assert stream.push_lines(b"".join(lines[:3] + lines[4:9])).height == 7
    assert (
        not stream.push_lines(b"\xff\x81 watchdog reset\n").height
        and "watchdog reset" in stream.notes[0]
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


def test_a_state_is_not_a_url():
    with pytest.raises(leadline.InputError, match="local file"):
        frozen("blend").stream(state="memory://state")


def test_an_nmea_feed_whose_clock_stops_is_not_hoarded():
    def sentences(*bodies):
        return "".join(f"${body}*{calc_checksum(body)}\r\n" for body in bodies).encode()

    feed, wind = (
        Feed(ReadSettings(), Training(["true_wind_speed"]), ReadSettings()),
        "WIMWV,40,T,5,N,A",
    )
    for second in range(9):
        feed.lines(sentences(f"GPZDA,10000{second},01,02,2024,,", wind))
    for _ in range(3):
        feed.lines(sentences(wind) * 2500)
    assert (
        "clock has stopped" in str(feed.notes[0]) and feed._text.lines.waiting.count(b"\n") < 2000
    )
    feed.lines(sentences("GPZDA,110000,01,02,2024,,", wind), last=True)
    assert feed.maker.rows == 10


@pytest.mark.parametrize("name", ["blend", "cleaner", "conditions", "unheard"])
def test_a_frozen_state_is_resumed(name):
    model, frame = frozen(name), pl.read_csv(input_of(name), try_parse_dates=True)
    stream = model.stream(state=FOLDER / f"{name}.state")  # saved after 20 rows
    lines = joined([stream.push(frame[20:]), stream.close()])
    assert_close(lines.filter(pl.col("row") >= 20), model.predict(frame)[20:])


@pytest.mark.parametrize("cut", [4, 8, 12])
@pytest.mark.parametrize("form", ["write_csv", "write_ndjson"])
def test_a_torn_line_is_no_row_in_a_feed_or_a_file(trip_result, tmp_path, form, cut):
    lines = getattr(trip(9), form)().encode().splitlines(keepends=True)
    whole = trip_result.model.predict(write(tmp_path / "a", b"".join(lines[:41] + lines[42:])))
    lines[41] = lines[41][:cut] + b"\n"
    stream = trip_result.model.stream()
    assert_close(joined(map(stream.push_lines, lines)), whole)
    assert_close(joined([trip_result.model.predict(write(tmp_path / "a", b"".join(lines)))]), whole)


def test_a_new_header_is_followed_and_what_it_lacks_is_missing(trip_result):
    log, stream = trip(9), trip_result.model.stream()
    text = log[:50].write_csv() + log[50:100, ::-1].write_csv() + log[100:].drop("load").write_csv()
    lines = joined(map(stream.push_lines, text.encode().splitlines(keepends=True)))
    assert_close(lines[:100], trip_result.model.predict(log[:100]))
    assert lines["missing"][-1] == "load"


def test_there_is_no_answer_until_a_sensor_is_heard_and_a_wide_one_until_all_are(trip_result):
    log, stream, time = trip(9), trip_result.model.stream(), pl.col("time")
    log = log.with_columns(pl.when(time >= 5).then("speed"), pl.when(time >= 100).then("load"))
    rows = [
        {key: value for key, value in row.items() if value is not None} for row in log.to_dicts()
    ]
    first, notes = stream.push(rows[0]), stream.notes
    lines = joined([first, *map(stream.push, rows[1:])])
    assert "load; speed" in notes[0] and lines["prediction"].null_count() == 5
    assert lines["missing"].to_list() == ["load; speed"] * 5 + ["load"] * 95 + [None] * 50
    assert log["power"].is_between(lines["lower"], lines["upper"])[5:100].mean() > 0.8
    assert (lines["upper"] - lines["lower"])[-20:].max() < 4
    assert_close(lines, trip_result.model.predict(log))


def test_a_cleaner_calls_no_row_sound_that_has_none_of_its_sensors():
    stream = frozen("nl-pca").stream()
    lines = joined([stream.push({"time": "2024-01-01 00:00:00", "other": 1.0}), stream.close()])
    assert lines["faulty"].to_list() == [None] and "no readings" in stream.notes[0]


def test_a_feed_holds_few_rows_however_wild_its_times(trip_result):
    log, stream = trip(9, 1500), trip_result.model.stream()
    log[100, "time"], log[101, "time"] = 10**6, 10**6 + 1
    lines = joined(map(stream.push, log.iter_slices(10)))
    assert len(stream._feed.series.clocks["-"].pending) < 100
    assert (lines["prediction"] - log["power"])[200:].abs().quantile(0.99) < 2


def test_a_feed_outlives_odd_lines_at_its_start_and_later():
    model = leadline.train([trip(seed, dated=True) for seed in range(3)], "power", **QUICK).model
    log, status = trip(9, 40, dated=True), b'{"status": "up", "firmware": 3}\n'
    lines, stream = log.write_ndjson().encode().splitlines(keepends=True), model.stream()
    fed = [status, *lines[:20], status, *lines[20:]]
    assert_close(joined(map(stream.push_lines, fed)), model.predict(log))

    lines, stream = log.write_csv().encode().splitlines(keepends=True), model.stream()
    lines[20] = lines[20][2:]
    assert joined(map(stream.push_lines, lines)).height == 40


def test_a_state_neither_replaces_its_model_nor_forgets_what_was_not_heard(tmp_path):
    frozen("nl-pca").save(tmp_path / "model")
    model, row = leadline.load(tmp_path / "model"), {"time": "2024-01-01 00:00:00", "other": 1.0}
    (stream := model.stream()).push(row)
    with pytest.raises(leadline.InputError, match="is an input"):
        stream.save(tmp_path / "model")
    stream.save(tmp_path / "state")
    assert model.stream(state=tmp_path / "state").close()["faulty"].to_list() == [None]
