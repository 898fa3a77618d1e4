"""What must be guessed is guessed once for all of an input, in files and in pieces."""

from datetime import datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from trips import trip, write

import leadline

pytestmark = pytest.mark.usefixtures("here")


@pytest.fixture(params=["whole", "in pieces"], autouse=True)
def either_way(request, in_pieces):
    if request.param == "in pieces":
        in_pieces(0.004)


def columns_of(data):
    return [{c["name"]: c for c in file["columns"]} for file in leadline.inspect(data).files]


def test_a_code_is_one_even_where_nothing_else_stands_beside_it():
    dead = pl.when(pl.col("time") < 2000).then("load").otherwise(-200)
    log = trip(0, 3000).with_columns(load=dead)
    write("logs/a.csv", log[:2500]), write("logs/b.csv", log[2500:])
    assert [file["load"]["missing"] for file in columns_of("logs")] == [500, 500]


def test_a_reading_is_no_code_just_because_its_piece_is_low():
    level = pl.when(pl.col("time") == 9).then(999.0).when(pl.col("time") > 2000).then("time")
    log = trip(0, 3000).with_columns(load=level.otherwise("load"))
    assert columns_of(write("a.csv", log))[0]["load"]["missing"] == 0


def test_a_sensor_that_says_err_for_long_is_still_a_sensor():
    failed = pl.when(pl.col("time") >= 900).then(pl.col("load").cast(pl.String))
    log = trip(0, 3000).with_columns(load=failed.otherwise(pl.lit("ERR")))
    write("logs/a.csv", log[:400]), write("logs/b.csv", log[400:])
    assert [file["load"]["missing"] for file in columns_of("logs")] == [400, 500]


def test_labels_that_start_as_numbers_are_labels():
    gear = pl.when(pl.col("time") < 900).then(pl.lit("1")).otherwise(pl.lit("neutral"))
    (file,) = columns_of(write("a.csv", trip(0, 3000).with_columns(gear=gear)))
    assert (file["gear"]["kind"], file["gear"]["missing"]) == ("text", 0)


@pytest.mark.parametrize("days", [3, 14])
@pytest.mark.parametrize("files", ["one", "daily"])
def test_later_dates_settle_the_earlier_ones(days, files):
    """By a day above twelve, or by days that follow one another."""
    moments = [datetime(2024, 3, 1) + timedelta(minutes=4 * i) for i in range(360 * days)]
    log = trip(0, len(moments)).with_columns(time=pl.Series(moments).dt.strftime("%m/%d/%Y %H:%M"))
    for number, part in enumerate(log.iter_slices(360 if files == "daily" else len(moments))):
        write(f"logs/{number}.csv", part)
    found = leadline.inspect("logs")
    assert found.files[0]["time"]["start"] == "2024-03-01T00:00:00" and len(found.runs) == 1


def test_a_new_code_is_judged_against_the_training_range(trip_result):
    log = trip(9, 600)
    coded, blank = log.clone(), log.clone()
    coded[40, "speed"], blank[40, "speed"] = 9999.0, None
    coded[50, "speed"] = blank[50, "speed"] = 20_000.0  # which would hide the code in its file
    expected = trip_result.model.predict(blank).drop("file")
    assert_frame_equal(trip_result.model.predict(write("a.csv", coded)).drop("file"), expected)
    assert_frame_equal(trip_result.model.stream().push(coded).drop("file"), expected)
