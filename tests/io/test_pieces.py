"""An input that is read in pieces gives what it gives whole."""

from datetime import datetime

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import leadline
from leadline.simulation.agv import simulate_agv
from leadline.simulation.ship import simulate_ship

LOG = simulate_ship(rows=6000)["ship_1.csv"].with_columns(note=pl.lit("at sea"))


@pytest.mark.parametrize("writer", ["write_csv", "write_parquet", "write_ndjson"])
def test_pieces_leave_no_seams(tmp_path, in_pieces, writer):
    getattr(LOG, writer)(path := tmp_path / "log.parquet")
    model = leadline.clean(path).model
    flags, described = model.predict(path), leadline.inspect(path).files[0]
    in_pieces(0.1)
    assert_frame_equal(model.predict(path), flags, abs_tol=1e-4)
    again = leadline.inspect(path).files[0]
    assert (again["rows"], again["time"]) == (6000, described["time"])
    for key in ("min", "max", "mean", "missing"):
        assert [c[key] for c in again["columns"]] == pytest.approx(
            [c[key] for c in described["columns"]]
        )


def _disordered(frame):
    rows = list(range(frame.height))
    for start in range(50, frame.height - 10, 397):
        rows[start : start + 3] = rows[start + 1], rows[start + 2], rows[start]
    return {"log.csv": frame[rows]}


def _by_month(frame):
    return {f"{name}.csv": frame[1000 * i :][:1000] for i, name in enumerate(("jan", "feb", "mar"))}


def _two_vehicles(frame):
    return {
        f"{vehicle}/{name}": part.with_columns(pl.col("speed [m/s]") * factor)
        for vehicle, factor in (("a", 1.0), ("b", 0.5))
        for name, part in _by_month(frame).items()
    }


def _loggers(frame):
    fast = frame.select("time", "speed [m/s]")
    return {"fast.csv": fast, "slow.csv": frame.drop("speed [m/s]").gather_every(2)}


def _side_by_side(frame):
    vehicles = (frame.with_columns(unit=pl.lit(name)) for name in "ab")
    return {"log.csv": pl.concat(vehicles).sort("time", "unit")}


def _named_once(frame):
    first_rows = pl.int_range(pl.len()) % 1300 == 0
    return {"log.csv": frame.with_columns(unit=pl.when(first_rows).then(pl.int_range(pl.len())))}


def _trips_of_one_vehicle(frame):
    trips = (frame[:1000], frame[1500:])
    return {f"{i}.csv": trip.with_columns(unit=pl.lit("a")) for i, trip in enumerate(trips)}


def _elapsed_over_files(frame):
    frame = frame.with_columns(time=pl.int_range(pl.len()), unit=pl.lit("a"))
    return {"1.csv": frame[:1500], "2.csv": frame[1500:]}


def _two_kinds_of_time(frame):
    return {"a.csv": frame, "b.csv": frame.with_columns(time=pl.int_range(pl.len()))}


@pytest.mark.parametrize(
    ("layout", "options"),
    [
        (_disordered, {}),
        (lambda frame: {"log.csv": frame.reverse()}, {}),
        (lambda frame: {"log.csv": frame.sample(fraction=1, shuffle=True, seed=0)}, {}),
        (_by_month, {}),
        (_by_month, {"run": "file"}),
        (_two_vehicles, {}),
        (_loggers, {}),
        (_side_by_side, {"run": "unit"}),
        (_named_once, {"run": "unit"}),
        (_side_by_side, {"group": "unit"}),
        (_trips_of_one_vehicle, {"group": "unit"}),
        (_elapsed_over_files, {"run": "unit"}),
        (_two_kinds_of_time, {}),
    ],
)
def test_pieces_give_the_lines_of_a_whole_read(tmp_path, in_pieces, power_model, layout, options):
    (shift,) = simulate_agv(runs=1, rows=3000).values()
    for name, frame in layout(shift).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        frame.write_csv(tmp_path / name)
    whole = power_model.model.predict(tmp_path, **options)
    in_pieces(0.2)
    assert_frame_equal(power_model.model.predict(tmp_path, **options), whole, abs_tol=1e-4)


def test_a_large_log_in_long_format_is_still_widened(tmp_path, in_pieces):
    LOG[:1500, :5].unpivot(index="time").sort("time", maintain_order=True).write_csv(
        tmp_path / "log.csv"
    )
    in_pieces(0.1)
    assert sorted(leadline.clean(tmp_path).model.inputs) == sorted(LOG.columns[1:5])


def test_untimed_runs_side_by_side_count_their_own_rows(tmp_path, in_pieces):
    _side_by_side(LOG[:1500])["log.csv"].drop("time").write_csv(tmp_path / "log.csv")
    model = leadline.clean(tmp_path, run="unit").model
    whole = model.predict(tmp_path)
    in_pieces(0.2)
    assert_frame_equal(model.predict(tmp_path), whole, abs_tol=1e-4)


def test_a_year_that_shows_only_in_later_pieces_is_asked_for(tmp_path, in_pieces):
    times = pl.datetime_range(datetime(2024, 3, 5), datetime(2024, 3, 7), "30s", eager=True)
    pl.DataFrame({"time": times.dt.strftime("%y/%m/%d %H:%M:%S"), "a": 1.5}).write_csv(
        tmp_path / "a.csv"
    )
    in_pieces(0.03)
    with pytest.raises(leadline.InputError, match="date_order"):
        leadline.inspect(tmp_path)
    assert (
        leadline.inspect(tmp_path, date_order="year-first").files[0]["time"]["end"]
        == "2024-03-07T00:00:00"
    )
