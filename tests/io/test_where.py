from datetime import UTC, datetime, timedelta

import pytest

from leadline.core.errors import InputError
from leadline.core.settings import ReadSettings
from leadline.io.reader import read
from leadline.io.where import rows_meeting

START = datetime(2024, 3, 5, 23, 59, 40, tzinfo=UTC)


MOMENTS = [START + timedelta(seconds=i) for i in range(40)]


@pytest.fixture
def read_lines(tmp_path):
    def reading(header, lines, **options):
        (tmp_path / "log.csv").write_text("\n".join([header, *lines]), "utf-8")
        return read(tmp_path / "log.csv", ReadSettings(**options))

    return reading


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


@pytest.mark.parametrize(
    ("condition", "rows"),
    [
        ("time >= 2024-03-06", 20),
        ("time >= 2024-03-06 00:00:10 and a >= 0", 10),
        ("a between 2 and 4", 3),
        ("a > 1/2", 39),
        ("a = 'on'", 1),
        ("not (a < 10 or a > 19)", 10),
    ],
)
def test_where_means_what_was_typed(read_lines, condition, rows):
    log = read_lines("time,a", [f"{moment:%F %T},{i}" for i, moment in enumerate(MOMENTS)]).log
    assert rows_meeting(log, condition).sum() == rows


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("8 < a < 12", "8 < a and a < 12"),
        ("a^2 > 9", "pow"),
        ("time > 20240306", "2024-03-06"),
        ("a > 8,5", "cannot be evaluated"),
        ("a = 5 or 6", "cannot be evaluated"),
        ("a > 5 knots", "cannot be evaluated"),
        ("a + 1", "not a comparison"),
    ],
)
def test_where_refuses_what_sql_would_take_otherwise(read_lines, condition, words):
    log = read_lines("time,a", [f"{moment:%F %T},{i}" for i, moment in enumerate(MOMENTS)]).log
    with pytest.raises(InputError, match=words):
        rows_meeting(log, condition)
