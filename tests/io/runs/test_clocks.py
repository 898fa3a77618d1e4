from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import leadline
from leadline.core.log import Mark
from leadline.core.settings import ReadSettings
from leadline.io.reader import read

T0 = 1.7e9


def reading(*frames, **options):
    return read([pl.DataFrame(frame) for frame in frames], ReadSettings(**options))


def series(seconds, name="x", values=None):
    values = np.arange(len(seconds), dtype=float) if values is None else values
    return {"time": T0 + np.asarray(seconds, float), name: values}


def topics(result):
    return {note.topic: note for note in result.account.notes}


@pytest.mark.parametrize(
    ("jump", "words"), [(-3600, "ship's time"), (7200, "ship's time"), (-500, "back")]
)
def test_a_clock_step_is_reported_and_never_sorted(jump, words):
    seconds = 60.0 * np.arange(200) + jump * (np.arange(200) >= 120)
    result = reading(series(seconds))
    assert result.log.row.tolist() == list(range(200))
    assert words in topics(result)["clock-step"].text
    assert topics(result)["clock-step"].rows.tolist() == [120]


@pytest.mark.parametrize("row", [0, 40, 99])
@pytest.mark.parametrize("wrong", [-1e8, 1e8])
def test_one_wrong_time_does_not_move_the_clock(row, wrong):
    seconds = np.arange(100.0)
    seconds[row] = wrong
    log = reading(series(seconds)).log
    assert (log.clock - T0).tolist() == list(range(100))
    assert np.flatnonzero(log.marked(Mark.WRONG_TIME)).tolist() == [row]


def test_shuffled_and_repeated_rows():
    frame = pl.DataFrame(series(np.arange(50)))
    log = reading(pl.concat([frame, frame[10:15]]).sample(fraction=1, shuffle=True, seed=0)).log
    assert log.channels["x"][~log.marked(Mark.REPEATED)].tolist() == list(range(50))
    assert len(log) == 55


def test_time_of_day_runs_across_midnight():
    log = reading({"t": ["23:59:58", "23:59:59", "00:00:00", "00:00:01"], "x": [1, 2, 3, 4]}).log
    assert np.diff(log.clock).tolist() == [1, 1, 1]


def test_a_zone_resolves_its_repeated_and_skipped_hours():
    autumn = [
        f"2023-10-29 {clock}" for clock in ("01:30", "02:00", "02:30", "02:00", "02:30", "03:00")
    ]
    spring = [f"2023-03-26 {clock}" for clock in ("01:00", "01:30", "03:00", "03:30")]
    for times in (autumn, spring):
        log = reading({"time": times, "x": range(len(times))}, timezone="Europe/Oslo").log
        assert set(np.diff(log.time)) == {1800}


def test_day_or_month_first_is_settled_by_regularity_or_refused_or_remembered():
    def hours(count, spelling):
        times = [
            (datetime(2024, 2, 3) + timedelta(hours=h)).strftime(spelling) for h in range(count)
        ]
        return pl.DataFrame(
            {"time": times, "x": np.sin(np.arange(count)), "y": np.sin(np.arange(count)) ** 3}
        )

    for spelling in ("%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"):
        assert (
            leadline.inspect(hours(99, spelling)).files[0]["time"]["start"] == "2024-02-03T00:00:00"
        )
        with pytest.raises(leadline.InputError, match='date_order="day-first" or "month-first"'):
            leadline.inspect(hours(5, spelling))
        model = leadline.train(hours(99, spelling), "y", model="linear").model
        assert model.predict(hours(5, spelling))["time"][0] == datetime(2024, 2, 3)


def test_files_that_continue_or_overlap_are_one_series_but_two_vehicles_are_not():
    frame = pl.DataFrame(series(np.arange(100)))
    assert len(reading(frame[50:], frame[:50]).log.runs) == 1
    assert len(reading(frame[:70], frame[30:]).log.runs) == 1
    assert len(reading(frame[:50], frame[50:], run="file").log.runs) == 2
    assert len(reading(frame, frame.with_columns(pl.col("x") * 2 + 1)).log.runs) == 2


def test_loggers_merge_without_later_rows_or_crossing_gaps():
    slow = series([0, 10, 20, 30, 900], "slow")
    held = reading(series(np.arange(1000)), slow).log.channels["slow"]
    assert held[[9, 10, 19, 900]].tolist() == [0, 1, 1, 4]
    assert np.isnan(held[500])
    assert reading(series(np.arange(1000)), slow, interpolate=True).log.channels["slow"][5] == 0.5
    assert (
        reading(series(np.arange(1000)), slow, clock_offset=("frame 2=5s",)).log.channels["slow"][
            14
        ]
        == 0
    )


def test_going_slower_averages_and_angles_do_so_on_the_circle():
    frame = series(np.arange(1, 9)) | {"heading": [350, 10, 100, 120, 0, 0, 200, 220]}
    channels = reading(frame, interval="2s").log.channels
    assert channels["x"].tolist() == [0.5, 2.5, 4.5, 6.5]
    assert channels["heading"] == pytest.approx([0, 110, 0, 210])
