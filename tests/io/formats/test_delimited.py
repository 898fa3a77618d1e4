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


def test_a_rare_short_line_is_torn_and_a_common_one_is_a_row(read_text):
    assert len(read_text(f"time,a,b\n{ROWS}400,3\n401,3.5,7\n").log) == 401
    ragged = "".join(f"{i},{i}.5" + (",7\n" if i % 3 else "\n") for i in range(90))
    assert len(read_text(f"time,a,b\n{ragged}").log) == 90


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
