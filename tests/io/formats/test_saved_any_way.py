"""One table, saved in every supported way, reads back the same."""

import gzip
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leadline
from leadline.core.settings import ReadSettings
from leadline.io.reader import read

START = datetime(2023, 3, 12, 23, 30)
NAMES = ["Temp (°C)", "power", "tag"]


def table(seed):
    random = np.random.default_rng(seed)
    return pl.DataFrame(
        {
            "time": [START + timedelta(minutes=minute) for minute in range(60)],
            "Temp (°C)": pl.Series(random.normal(0, 9, 60).round(2)).scatter([5, 6], None),
            "power": random.uniform(500, 30_000, 60).round(1),
            "tag": random.choice(["007", "012"], 60),
        }
    )


def assert_same(data, frame, **options):
    log = read(data, ReadSettings(**options)).log
    assert log.time == pytest.approx(frame["time"].dt.epoch("s").to_list(), abs=1e-3, rel=0)
    assert sorted(log.channels) == sorted(NAMES)
    np.testing.assert_allclose(log.matrix(NAMES[:2]), frame[NAMES[:2]].to_numpy())
    assert log.channels["tag"].tolist() == frame["tag"].to_list()


TIMES = [
    *("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S.000+00:00", "%Y/%m/%d %H:%M"),
    *(
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M:%S",
        "%d-%b-%Y %H:%M",
        "%Y%m%dT%H%M%S",
    ),
    lambda t: str(int((t - datetime(1970, 1, 1)).total_seconds())),
    lambda t: str(int((t - datetime(1970, 1, 1)).total_seconds()) * 10**9),
]
DAMAGE = {
    "title": lambda lines, _: ["Voyage 12", "", *lines],
    "units": lambda lines, mark: [lines[0], mark.join(["UTC", "°C", "kW", "-"]), *lines[1:]],
    "header again": lambda lines, _: [*lines[:30], lines[0], *lines[30:]],
    "empty rows": lambda lines, mark: [*lines[:9], "", mark * 3, *lines[9:], mark * 3],
    "restart": lambda lines, _: [*lines[:20], "\0" * 300 + "Logger restarted", *lines[20:]],
    "newest first": lambda lines, _: [lines[0], *lines[:0:-1]],
    "two rows swapped": lambda lines, _: [*lines[:9], lines[10], lines[9], *lines[11:]],
    "trailing separator": lambda lines, mark: [line + mark for line in lines],
    "none": lambda lines, _: lines,
}


@settings(max_examples=200)
@given(
    seed=st.integers(0, 9),
    separator=st.sampled_from(",;\t"),
    number=st.sampled_from(["{}", "{:,}"]),
    comma=st.booleans(),
    time=st.sampled_from(TIMES),
    blank=st.sampled_from(["", "NaN", "-999", "n/a"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n"]),
    damage=st.sampled_from(list(DAMAGE)),
    packed=st.booleans(),
)
def test_delimited_text(
    tmp_path, seed, separator, number, comma, time, blank, encoding, newline, damage, packed
):
    def cell(value):
        if isinstance(value, datetime):
            value = time(value) if callable(time) else value.strftime(time)
        elif isinstance(value, float):
            value = number.format(value).translate(str.maketrans(".,", ",.") if comma else {})
        value = blank if value is None else value
        return f'"{value}"' if separator in value else value

    frame = table(seed)
    lines = [separator.join(map(cell, row)) for row in [frame.columns, *frame.rows()]]
    data = (newline.join(DAMAGE[damage](lines, separator)) + newline).encode(encoding)
    (tmp_path / "log.csv").write_bytes(gzip.compress(data) if packed else data)
    assert_same(tmp_path / "log.csv", frame)


@pytest.mark.parametrize("writer", ["write_excel", "write_parquet", "write_ndjson"])
def test_other_formats(tmp_path, writer):
    getattr(table(0), writer)(tmp_path / "log.xlsx")
    assert_same(tmp_path / "log.xlsx", table(0))


def test_frames():
    assert_same(table(0), table(0))
    assert_same(pd.DataFrame(table(0).to_dict(as_series=False)).set_index("time"), table(0))


def test_date_and_time_apart_and_excel_serials(tmp_path):
    frame, time = table(0), pl.col("time")
    frame.select(time.dt.date().alias("Date"), time.dt.time(), *NAMES).write_csv(
        tmp_path / "apart.csv"
    )
    frame.with_columns(time.dt.epoch("s") / 86400 + 25569).write_csv(tmp_path / "serial.csv")
    assert_same(tmp_path / "apart.csv", frame)
    assert_same(tmp_path / "serial.csv", frame)


def test_blanks_and_transposed(tmp_path):
    rows = [[str(cell) for cell in row] for row in [table(0).columns, *table(0).rows()]]
    (tmp_path / "blanks.txt").write_text("".join("  ".join(row) + "\n" for row in rows), "utf-8")
    (tmp_path / "turned.csv").write_text(
        "".join(",".join(row) + "\n" for row in zip(*rows, strict=True)), "utf-8"
    )
    assert_same(tmp_path / "blanks.txt", table(0))
    assert_same(tmp_path / "turned.csv", table(0), transpose=True)


@pytest.mark.parametrize("by", ["time", "variable"])
def test_long_format(by):
    frame = table(0).drop("tag")
    log = read(frame.unpivot(index="time").drop_nulls().sort(by, "time"), ReadSettings()).log
    np.testing.assert_allclose(log.matrix(NAMES[:2]), frame[NAMES[:2]].to_numpy())


def test_a_file_saved_again_gives_the_same_model(tmp_path, shifts):
    shifts[0].write_csv(tmp_path / "a.csv")
    turned = shifts[0].select(shifts[0].columns[::-1]).reverse()
    turned.write_csv(
        tmp_path / "b.csv", separator=";", decimal_comma=True, datetime_format="%d.%m.%Y %H:%M:%S"
    )
    models = [leadline.train(tmp_path / name, "power [W]").model for name in ("a.csv", "b.csv")]
    first, second = (model.predict(shifts[1])["prediction"].to_list() for model in models)
    assert first == second
