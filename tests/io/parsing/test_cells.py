from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from leadline.core.settings import Guesses, ReadSettings
from leadline.io.reader import read

START = datetime(2024, 3, 5, 23, 59, 40, tzinfo=UTC)


MOMENTS = [START + timedelta(seconds=i) for i in range(40)]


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


def test_a_json_array(read_lines):
    log = read_lines(
        "[", ['{"time": 0, "a": {"x": 1.5}},', '{"time": 2, "a": {"x": 2.5}}', "]"]
    ).log
    assert log.time.tolist() == [0, 2] and log.channels["a.x"].tolist() == [1.5, 2.5]


def test_long_format_takes_its_units_from_their_column(read_lines):
    lines = [f"{i},{reading}" for i in range(9) for reading in ("u,24.5,V", "i,1.5,A")]
    result = read_lines("time,sensor,value,unit", lines)
    assert result.units == {"i": "A", "u": "V"} and list(result.log.channels) == ["i", "u"]
