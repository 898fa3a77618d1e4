from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from leadline.core.errors import InputError
from leadline.core.settings import Guesses, ReadSettings
from leadline.io.reader import read
from leadline.io.where import rows_meeting

START = datetime(2024, 3, 5, 23, 59, 40, tzinfo=UTC)
MOMENTS = [START + timedelta(seconds=i) for i in range(40)]
SECONDS = START.timestamp() + np.arange(40)


@pytest.fixture
def read_lines(tmp_path):
    def reading(header, lines, **options):
        (tmp_path / "log.csv").write_text("\n".join([header, *lines]), "utf-8")
        return read(tmp_path / "log.csv", ReadSettings(**options))

    return reading


@pytest.mark.parametrize(
    ("name", "cell", "value"),
    [
        ("a", "(2.5)", -2.5),
        ("a", "2.5-", -2.5),
        ("a", "2.5D+01", 25),
        ("a", "2.5°", 2.5),
        ("a", "2.5kn", 2.5),
        ("lat force", "1250.5 N", 1250.5),
        ("lat", "33.5 S", -33.5),
        ("lat", "57°42.0'N", 57.7),
        ("lon", "W 11 30 36", -11.51),
        ("lon", "01130.0W", -11.5),
    ],
)
def test_numbers(read_lines, name, cell, value):
    log = read_lines(f"time,{name},b", [f"{i},{cell},1.5" for i in range(20)]).log
    np.testing.assert_allclose(log.channels[name], [value] * 20)


def test_a_comment_sign_is_no_column(read_lines):
    log = read_lines("# time a", [f"{i} {i + 10}.5" for i in range(20)]).log
    assert log.time[1] == 1 and log.channels["a"][1] == 11.5


def test_row_numbers_without_a_header_cell(read_lines):
    lines = [f"{i},{moment},2.5,7.5" for i, moment in enumerate(MOMENTS, 1)]
    channels = read_lines("time,a,b", lines).log.channels
    assert {name: values[0] for name, values in channels.items()} == {"a": 2.5, "b": 7.5}


def test_more_cells_than_names_is_reported(read_lines):
    notes = read_lines("time,a", [f"{i},{i},25" for i in range(20)]).account.notes
    assert [note.topic for note in notes] == ["unnamed"]


@pytest.mark.parametrize(("spelling", "last", "rows"), [(".2f", "10", 20), ("g", "10", 21)])
def test_a_last_number_cut_short(read_lines, spelling, last, rows):
    lines = [f"{i},{100.25 + i / 4:{spelling}}" for i in range(20)]
    assert len(read_lines("time,a", [*lines, f"20,{last}"]).log) == rows


def test_a_short_file_whose_sensors_all_fail_keeps_its_rows(read_lines):
    guessed = Guesses(time=("time",), numbers=("a", "b"))
    log = read_lines("time,a,b", ["0,ERR,", "1,ERR,"], guessed=guessed).log
    assert len(log) == 2 and np.isnan(log.channels["a"]).all()


@pytest.mark.parametrize(
    ("header", "spelling", "shift"),
    [
        ("time", "%a %b %d %H:%M:%S %Y", 0),
        ("time", "%Y-%m-%d %H:%M:%S CET", -3600),
        ("time", "%Y/%m/%d %H:%M:%S:250", 0.25),
        ("time", "%Y-%m-%d_%H-%M-%S", 0),
        ("time", "%d/%b/%Y:%H:%M:%S +0100", -3600),
        ("date,time", "%Y%m%d,%H%M%S", 0),
        ("date,time", "%Y%m%d,%H:%M:%S", 0),
        ("date,time", "%Y-%m-%d,%H%M%S", 0),
        ("YY,MM,DD,hh,mm,ss", "%y,%m,%d,%H,%M,%S", 0),
        ("calibrated,time", "2020-01-01 10:00:00,%Y-%m-%d %H:%M:%S", 0),
        ("time", "%H%M%S", -19_787 * 86_400),
    ],
)
def test_times(read_lines, header, spelling, shift):
    log = read_lines(f"{header},a", [f"{moment:{spelling}},1.5" for moment in MOMENTS]).log
    assert list(log.channels) == ["a"]
    np.testing.assert_array_equal(log.time, SECONDS + shift)


@pytest.mark.parametrize("spelling", ["0 days 00:{:02}:{:02}", "{}:{:02}.0"])
def test_elapsed_time_with_colons(read_lines, spelling):
    lines = [spelling.format(*divmod(3 * i, 60)) + ",1.5" for i in range(40)]
    np.testing.assert_array_equal(read_lines("time,a", lines).log.time, 3 * np.arange(40))


def test_minutes_and_seconds_run_on_past_the_hour(read_lines):
    log = read_lines("time,a", [f"{moment:%M:%S}.5,1.5" for moment in MOMENTS]).log
    np.testing.assert_array_equal(log.time, 3580.5 + np.arange(40))


def test_a_workbook_time_of_day_beside_a_date(read_lines):
    lines = [f"{moment:%Y-%m-%d 00:00:00,1899-12-31 %H:%M:%S},1.5" for moment in MOMENTS]
    np.testing.assert_array_equal(read_lines("date,time,a", lines).log.time, SECONDS)


def test_an_excel_day_beside_its_fraction(read_lines):
    log = read_lines("date,time,a", [f"45356,{0.5 + i / 1440},1.5" for i in range(9)]).log
    assert log.time[1] == datetime(2024, 3, 5, 12, 1, tzinfo=UTC).timestamp()


def test_a_lap_time_is_not_the_time(read_lines):
    log = read_lines("lap time,time,a", [f"1:{i * 17 % 60:02},{i},1.5" for i in range(40)]).log
    np.testing.assert_array_equal(log.time, np.arange(40))


def test_a_two_digit_year_first_is_shown_by_the_days_or_must_be_said(read_lines):
    lines = [f"{moment:%y-%m-%d,%H:%M:%S},1.5" for moment in MOMENTS]
    for options in ({}, {"time_format": "%y-%m-%d %H:%M:%S"}):
        np.testing.assert_array_equal(read_lines("date,time,a", lines, **options).log.time, SECONDS)
    with pytest.raises(InputError, match="--date-order year-first"):
        read_lines("date,time,a", lines[:20])
    one_day = read_lines("date,time,a", lines[:20], date_order="year-first")
    np.testing.assert_array_equal(one_day.log.time, SECONDS[:20])


@pytest.mark.parametrize(
    ("name", "options"), [("time [mm:ss]", {}), ("t", {"time_format": "%M:%S"})]
)
def test_minutes_and_seconds_where_the_name_or_an_option_says_so(read_lines, name, options):
    lines = ["{:02}:{:02},1.5".format(*divmod(7 * i, 60)) for i in range(40)]
    np.testing.assert_array_equal(
        read_lines(f"{name},a", lines, **options).log.time, 7 * np.arange(40)
    )


def test_a_json_array(read_lines):
    log = read_lines(
        "[", ['{"time": 0, "a": {"x": 1.5}},', '{"time": 2, "a": {"x": 2.5}}', "]"]
    ).log
    assert log.time.tolist() == [0, 2] and log.channels["a.x"].tolist() == [1.5, 2.5]


def test_a_pandas_period_index():
    frame = pd.DataFrame({"a": [1.5, 2.5]}, pd.period_range("1970-01-02", periods=2, freq="D"))
    assert read(frame, ReadSettings()).log.time.tolist() == [86_400, 172_800]


@pytest.mark.parametrize(
    ("spelling", "condition", "rows"),
    [
        ("%Y-%m-%d %H:%M:%S", "time >= '2024-03-06'", 20),
        ("%Y-%m-%d %H:%M:%S", "time < timestamp '2024-03-05 23:59:50' && A == 1.5", 10),
        ("%Y-%m-%d %H:%M:%SZ", "time between '2024-03-06T01:00+01:00' and '2024-03-07'", 20),
        ("%H:%M:%S", "time < '00:00:05'", 5),
    ],
)
def test_where_compares_times(read_lines, spelling, condition, rows):
    log = read_lines("time,a", [f"{moment:{spelling}},1.5" for moment in MOMENTS]).log
    assert rows_meeting(log, condition).sum() == rows


def test_where_names_an_unknown_column(read_lines):
    with pytest.raises(InputError, match="Did you mean 'depth'"):
        rows_meeting(read_lines("time,depth", ["0,1.5", "1,2.5"]).log, "dpth > 1")


def test_long_format_takes_its_units_from_their_column(read_lines):
    lines = [f"{i},{reading}" for i in range(9) for reading in ("u,24.5,V", "i,1.5,A")]
    result = read_lines("time,sensor,value,unit", lines)
    assert result.units == {"i": "A", "u": "V"} and list(result.log.channels) == ["i", "u"]
