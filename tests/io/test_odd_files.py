import gzip
import io

import numpy as np
import polars as pl
import pytest
from pynmeagps import NMEAReader, calc_checksum

import leadline
from leadline.core.settings import ReadSettings
from leadline.io import limits
from leadline.io.output.tables import write_csv
from leadline.io.parsing.numbers import missing_codes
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


def test_a_second_header_in_another_order_is_refused(read_text):
    with pytest.raises(leadline.InputError, match="another order"):
        read_text("time,a,b\n" + ROWS + "time,b,a\n" + ROWS)


@pytest.mark.parametrize(
    ("real", "code", "found"),
    [
        (np.linspace(2, 1500, 99), -200, True),
        (np.linspace(-5, 40, 99), 9999, True),
        (np.linspace(-198, 250, 999), -200, False),
        (np.linspace(0, 9990, 999), 9999, False),
        (np.array([0.0, 200]), -200, False),
        (np.linspace(900, 1100, 99), 0, False),
    ],
)
def test_a_code_is_missing_only_where_it_sits_apart(real, code, found):
    assert missing_codes(np.append(real, [code] * 5)) == ([code] if found else [])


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


def test_written_text_is_never_a_formula():
    write_csv(pl.DataFrame({"=a": ["=1+1", "@x", "ok"], "b": [-1, 2, 3]}), file := io.BytesIO())
    assert file.getvalue() == b"'=a,b\n'=1+1,-1\n'@x,2\nok,3\n"


def test_nmea_sentences_become_channels(read_text):
    def sentence(body):
        return f"${body}*{calc_checksum(body)}\n"

    fix = "GPRMC,{},A,5310.8115,S,00525.7025,W,6.5,10.0,160414,,"
    result = read_text(
        sentence(fix.format("235959"))
        + sentence("HEHDT,359.0,T")
        + sentence("HEHDT,3.0,T")
        + sentence("WIMWV,20,R,10.0,M,A")
        + sentence("ERRPM,S,1,88.0,,A")
        + "$HEHDT,180.0,T*00\n"
        + sentence("GPGSV,1,1,0")
    )
    peer = NMEAReader.parse(sentence(fix.format("235959")).encode())
    row = {name: values[0] for name, values in result.log.channels.items()}
    assert (row["latitude"], row["longitude"]) == pytest.approx((peer.lat, peer.lon))
    assert (row["heading"], row["shaft_1_rpm"]) == (1, 88)
    assert row["apparent_wind_speed"] == pytest.approx(19.44, abs=0.01)
    assert "checksum" in str(result.account.notes[0]) and "GSV × 1" in str(result.account.notes[1])
