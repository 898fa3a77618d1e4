import pytest
from trips import QUICK, trip, write

import leadline

pytestmark = pytest.mark.usefixtures("here")


def test_each_vehicles_files_are_joined_and_no_two_files_are_compared_in_vain(monkeypatch):
    for vehicle in range(12):
        log = trip(vehicle, 80).with_columns(time=trip(0, 80, dated=True)["time"])
        write(f"logs/agv_{vehicle}_day_1.csv", log[:40])
        write(f"logs/agv_{vehicle}_day_2.csv", log[40:])
    monkeypatch.setattr("leadline.io.runs.joining._agree", None)
    found = leadline.inspect("logs")
    joined = [note["text"] for file in found.files for note in file["notes"]]
    assert joined == [f"it is one series with logs/agv_{n}_day_2.csv" for n in range(12)]


def test_each_vehicles_loggers_are_merged():
    for vehicle in range(5):
        log = trip(vehicle, 80).with_columns(time=trip(0, 80, dated=True)["time"])
        write(f"logs/main_engine_{vehicle}.csv", log.select("time", "power"))
        write(f"logs/deck_{vehicle}.csv", log.drop("power"))
    assert leadline.train("logs", "power", **QUICK).rmse < 1
