import pytest
from pynmeagps import NMEAReader, calc_checksum

from leadline.core.settings import ReadSettings
from leadline.io.reader import read


@pytest.fixture
def read_text(tmp_path):
    def reading(text, **options):
        (tmp_path / "log.csv").write_text(text, "utf-8")
        return read(tmp_path / "log.csv", ReadSettings(**options))

    return reading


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
