import pytest

import leadline


@pytest.mark.parametrize(
    ("path", "rows", "columns", "start"),
    [
        ("agv/v1_replay.csv", 1259, 270, "2022-10-10T13:05:00.169000+00:00"),
        ("air-quality/AirQualityUCI.csv", 9357, 15, "2004-03-10T18:00:00"),
        ("air-quality/AirQualityUCI.xlsx", 9357, 15, "2004-03-10T18:00:00"),
        ("ble-tracks/straight_01_all_sensors.mbd", 1365, 16, "2020-02-09T12:00:01.408682+00:00"),
        ("bmw-i3/train/TripA01.csv.gz", 10090, 28, "PT0S"),
        ("cmapss/original_train_FD001.txt", 20631, 26, None),
        ("gas-carrier/final_features.csv", 14476, 11, "2017-07-06T13:15:00"),
        ("iso19030/voyageData.csv", 60, 19, "2018-11-25T00:00:00"),
        ("nmea/plaka.log", 7250, 11, "09:55:59"),
        ("nmea/gofree-merrimac.log", 142, 15, "2014-04-16T19:57:19+00:00"),
        ("nmea/NBP1406_gyr1-2014-08-01", 5000, 2, "2014-08-01T00:00:00.183000+00:00"),
        ("ship-log/out_3.xlsx", 8639, 13, "2018-12-22T19:09:03"),
        ("tennessee-eastman/d01_te.dat.gz", 960, 52, None),
    ],
)
def test_rows_columns_and_start(shared, path, rows, columns, start):
    (file,) = leadline.inspect(shared / path).files
    assert (file["rows"], len(file["columns"])) == (rows, columns)
    assert (file["time"] and file["time"]["start"]) == start


def test_shifted_rows_and_clock_steps_of_the_ship_log(shared):
    files = leadline.inspect(shared / "ship-log").files

    def rows(topic):
        return [[a for n in f["notes"] if n["topic"] == topic for a, _ in n["rows"]] for f in files]

    assert rows("shifted") == [[1519, 4687, 5111], [], [6408, 7016, 12043], []]
    assert rows("clock-step") == [[4238, 11278, 15540, 16927], [2788, 5908], [2911], [1016]]


def test_minus_200_is_missing_and_two_ferries_stay_two(shared):
    column = leadline.inspect(shared / "air-quality/AirQualityUCI.csv").files[0]["columns"][2]
    assert (column["missing"], column["min"]) == (1683, 0.1)
    assert len(leadline.inspect(shared / "ferries").runs) == 2
