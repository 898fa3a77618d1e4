"""A cleaned log reads back with the same names, runs and times."""

import numpy as np
import polars as pl
import pytest
from trips import QUICK, trip, write

import leadline
from leadline.core.settings import ReadSettings
from leadline.io.reader import read

pytestmark = pytest.mark.usefixtures("here")


def by_unit(dated):
    trips = (trip(seed).with_columns(unit=seed, ship=pl.lit(f"s{seed % 2}")) for seed in range(3))
    side_by_side = pl.concat(trips).sort("time", maintain_order=True)
    return [side_by_side.with_columns(time=pl.col("time") + 1_700_000_000 * dated)]


@pytest.mark.parametrize("parquet", [False, True])
@pytest.mark.parametrize(
    ("logs", "options"),
    [
        ([trip(0), trip(1).with_columns(pl.col("time") + 150)], {}),
        ([trip(0).drop("time"), trip(1).drop("time")], {}),
        ([trip(0).rename({"time": "t [ms]"})], {}),
        ([trip(0).with_columns(pl.col("time") / 7 + 40_000)], {"time_format": "s"}),
        (list(trip(0, dated=True).iter_slices(75)), {}),
        (list(trip(0, dated=True).iter_slices(75)), {"run": "file"}),
        ([trip(0, dated=True), trip(0, dated=True).with_columns(pl.col("load") + 3)], {}),
        ([trip(0, dated=True)], {"timezone": "Asia/Tokyo"}),
        ([trip(0).rename({"speed": "+12V", "load": "=x"}).with_columns(mode=pl.lit("-on"))], {}),
        (by_unit(dated=False), {"run": "unit"}),
        (by_unit(dated=True), {"run": "unit", "group": "ship"}),
    ],
)
def test_cleaned_logs_read_back(logs, options, parquet):
    for number, log in enumerate(logs):
        write(f"logs/{number}.csv", log)
    leadline.clean("logs", parquet=parquet, **options).save("out")
    before = read("logs", ReadSettings(**options)).log
    for again in ({}, options):
        after = read(f"out/cleaned.{'parquet' if parquet else 'csv'}", ReadSettings(**again)).log
        assert list(after.channels) == list(before.channels)
        assert after.run_slices() == before.run_slices()
        np.testing.assert_allclose(after.time, before.time, rtol=0, atol=1e-6)
    assert after.groups().tolist() == before.groups().tolist()
    assert after.channels.get("mode", ["-on"])[0] == "-on"


def test_a_model_of_odd_files_reads_our_plain_one():
    for seed in range(3):
        log = trip(seed).rename({"time": "Zeit"}).with_columns(pl.col("Zeit") * 1000)
        write(f"logs/{seed}.csv", log.write_csv(separator=";", decimal_comma=True))
    options = {"separator": ";", "decimal": "comma", "time_format": "ms"}
    model = leadline.train("logs", "power", **options, **QUICK).model
    leadline.clean("logs", **options).save("out")
    assert model.predict("out/cleaned.csv")["prediction"].equals(
        model.predict("logs")["prediction"]
    )
