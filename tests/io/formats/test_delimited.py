import gzip

import numpy as np
import polars as pl
import pytest

import leadline
from leadline.core.settings import ReadSettings
from leadline.io import limits
from leadline.io.reader import read

ROWS = "".join(f"{i},{i % 7}.5,{1000 + i}\n" for i in range(400))


@pytest.fixture
def read_text(tmp_path):
    def reading(text, **options):
        (tmp_path / "log.csv").write_text(text, "utf-8")
        return read(tmp_path / "log.csv", ReadSettings(**options))

    return reading


def test_no_header_and_repeated_or_unnamed_columns(read_text):
    assert list(read_text(ROWS).log.channels) == ["column_1", "column_2", "column_3"]
    assert list(read_text("a,,a\n" + ROWS).log.channels) == ["a", "column_2", "a_2"]


def test_a_last_line_cut_short_is_set_aside(read_text):
    result = read_text("time,a,b\n" + ROWS + "400,3.")
    assert len(result.log) == 400
    assert "cut short" in str(result.account.notes[0])


def test_stray_text_far_down_is_missing_and_traced(read_text):
    result = read_text("time,a,b\n" + ROWS + "400,ERR,0.25\n")
    assert np.isnan(result.log.channels["a"][400]) and result.log.channels["b"][400] == 0.25
    assert result.account.notes[0].rows.tolist() == [400]


def test_a_comma_that_could_be_either_is_refused(read_text):
    with pytest.raises(leadline.InputError, match="--decimal"):
        read_text("a;b\n1,234;5\n2,345;6\n")
    assert read_text("a;b\n1,234;5\n2,345;6\n", decimal="point").log.channels["a"][0] == 1234


@pytest.mark.parametrize("header", ["time,b,a", "TIME, B, a", "b,time,a"])
def test_a_second_header_is_followed(read_text, header):
    names = [name.strip().lower() for name in header.split(",")]
    later = pl.DataFrame({"time": range(400, 450), "a": -1.5, "b": 2.5}).select(names)
    log = read_text(f"time,a,b\n{ROWS}{header}\n{later.write_csv(include_header=False)}").log
    assert log.row.tolist() == log.time.tolist() == list(range(450))
    assert log.matrix(["a", "b"])[399:401].tolist() == [[0.5, 1399], [-1.5, 2.5]]


@pytest.mark.parametrize("message", ["time sync lost", "a,sensor lost", "ERR,ERR,ERR"])
def test_a_message_is_no_header(read_text, message):
    log = read_text(f"time,a,b\n{ROWS}{message}\n400,3.5,1400\n").log
    assert list(log.channels) == ["a", "b"] and log.channels["b"][-1] == 1400


def test_lines_cut_in_a_cell_are_torn_however_many_and_lines_that_end_early_are_rows(read_text):
    def rows(ending):
        lines = (f"{1000 + i},{10 + i % 7}.25" for i in range(200))
        text = "".join(f"{line},7\n" if i % 10 else ending(line) for i, line in enumerate(lines, 1))
        return len(read_text(f"time,a,b\n{text}").log)

    assert rows(lambda line: f"{line}\n") == 200
    assert rows(lambda line: f"{line[:-4]}\n") == rows(lambda line: f"{line[8:]},7\n") == 180


@pytest.mark.parametrize("at", [3, 150, 290])
@pytest.mark.parametrize(
    "later", [["time", "b", "c"], ["time", "x", "c", "b", "a"], ["b", "time", "a"]]
)
def test_a_second_header_near_the_top_is_followed(read_text, at, later):
    frame = pl.DataFrame({"time": range(300), "a": 1.5, "b": 20.5, "c": 300.5, "x": -4.5})
    log = read_text(frame[:at, :4].write_csv() + frame[at:].select(later).write_csv()).log
    assert log.time.tolist() == list(range(300))
    for name, values in log.channels.items():
        assert set(values[~np.isnan(values)]) == set(frame[name])


def test_a_new_header_may_rename_the_time(read_text):
    later = "".join(f"{i},1.5,2\n" for i in range(400, 420))
    assert read_text(f"time,a,b\n{ROWS}timestamp,a,b\n{later}").log.time[-1] == 419


def test_a_log_that_merely_starts_as_ours_keeps_its_own_time(read_text):
    text = "file,row,time,a\n" + "".join(f"x.bin,{i},{100 * i},1.5\n" for i in range(20))
    assert read_text(text, time_format="ms").log.step() == 0.1


def test_limits(tmp_path, read_text, monkeypatch):
    with pytest.raises(leadline.InputError, match="limit is 10,000"):
        read_text(("1," * 10_001 + "1\n") * 3)
    monkeypatch.setattr(limits, "LONGEST_LINE", 1000)
    with pytest.raises(leadline.InputError, match="line is longer"):
        read_text("a\n" + "1" * 2000 + "\n")
    monkeypatch.setattr(limits, "LARGEST_UNPACKED", 1000)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"1\n" * 1000))
    with pytest.raises(leadline.InputError, match="unpacks"):
        leadline.inspect(tmp_path / "bomb.gz")
