import polars as pl
import pytest
from trips import QUICK, trip, write

import leadline

pytestmark = pytest.mark.usefixtures("here")


def test_each_vehicles_files_are_joined_and_few_files_are_compared(monkeypatch):
    for vehicle in range(12):
        log = trip(vehicle, 80).with_columns(time=trip(0, 80, dated=True)["time"])
        write(f"logs/agv_{vehicle}_day_1.csv", log[:40])
        write(f"logs/agv_{vehicle}_day_2.csv", log[40:])
    compared = []
    monkeypatch.setattr("leadline.io.runs.joining._agree", lambda *pair: compared.append(pair))
    found = leadline.inspect("logs")
    joined = [note["text"] for file in found.files for note in file["notes"]]
    assert joined == [
        f"it was joined into one series with logs/agv_{n}_day_2.csv" for n in range(12)
    ]
    assert len(compared) <= 4 * 24


def test_each_vehicles_loggers_are_merged():
    for vehicle in range(5):
        log = trip(vehicle, 80).with_columns(time=trip(0, 80, dated=True)["time"])
        write(f"logs/main_engine_{vehicle}.csv", log.select("time", "power"))
        write(f"logs/deck_{vehicle}.csv", log.drop("power"))
    assert leadline.train("logs", "power", **QUICK).rmse < 1


def test_an_overlapping_export_with_other_rounding_and_columns_is_the_same_series():
    log = trip(0, 300, dated=True)
    write("logs/1.csv", log[:200])
    write("logs/2.csv", log[50:].with_columns(pl.col("load") + 2e-6, extra=1.5))
    write("logs/gps.csv", log.select("time", depth=pl.col("speed") + 40).gather_every(2))
    assert len(leadline.inspect("logs").runs) == 1
