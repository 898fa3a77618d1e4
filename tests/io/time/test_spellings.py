from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from leadline.core.errors import InputError
from leadline.core.settings import ReadSettings
from leadline.io.reader import read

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


def test_a_pandas_period_index():
    frame = pd.DataFrame({"a": [1.5, 2.5]}, pd.period_range("1970-01-02", periods=2, freq="D"))
    assert read(frame, ReadSettings()).log.time.tolist() == [86_400, 172_800]
