from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import xarray

import leadline
from leadline.core.errors import InputError
from leadline.simulation.ship import voyages

ROW = pl.int_range(pl.len())


def ship(rows=1000):
    random = np.random.default_rng(0)
    rpm = np.repeat(random.uniform(50, 90, rows // 50), 50)
    return pl.DataFrame(
        {
            "time": [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(rows)],
            "rpm": rpm + random.normal(0, 0.2, rows),
            "stw": rpm / 5 + random.normal(0, 0.1, rows),
            "sog": rpm / 5 + random.normal(0, 0.2, rows),
            "power": rpm**3 / 50 * random.normal(1, 0.01, rows),
        }
    )


def setting(log, rows, **values):
    return log.with_columns(
        pl.when(rows).then(value).otherwise(name).alias(name) for name, value in values.items()
    )


def test_a_parked_vehicle_is_not_frozen():
    walk = np.random.default_rng(0).normal(size=(1000, 3))
    walk[400:480] = 0
    x, y, turn = walk.cumsum(axis=0).T
    log = pl.DataFrame({"X-coordinate": x, "pos_y": y, "heading": turn, "voltage": ship()["stw"]})
    assert not leadline.clean(log).tables["flags.csv"]["faulty"][400:480].any()


def test_another_sensors_fault_does_not_cut_an_episode():
    log = setting(ship(), ROW.is_between(100, 120) & (ROW != 110), sog=900.0)
    episodes = leadline.clean(setting(log, ROW == 110, stw=900.0)).tables["episodes.csv"]
    assert episodes.select("sensor", "rows").rows() == [("sog", 20), ("stw", 1)]


def test_an_episode_gives_the_wind_as_it_was_read():
    random = np.random.default_rng(1)
    log = ship().with_columns(
        wind_speed=random.uniform(0, 9, 1000), wind_angle=random.uniform(0, 360, 1000)
    )
    log = setting(log, ROW == 77, wind_speed=60.0, wind_angle=180.0)
    episodes = leadline.clean(log, method="pca", components=1).tables["episodes.csv"]
    worst = episodes.sort("score").select("sensor", "measured", "expected").row(-1)
    assert worst[:2] == ("wind_speed", 60) and 0 <= worst[2] <= 9


def test_speed_loss_goes_by_the_total_power():
    log = ship().with_columns(power=pl.col("power") / 2, total_power="power")
    assert leadline.clean(log).summary["speed_loss"]["power"] == "total_power"


def test_neither_a_constant_nor_a_reference_moves_the_loss_against_a_curve(tmp_path):
    speeds = np.arange(8.0, 20)
    curve = str(tmp_path / "curve.csv")
    pl.DataFrame({"speed": speeds, "power": (5.2 * speeds) ** 3 / 50 / 1.3}).write_csv(curve)

    def losses(log, **options):
        return leadline.clean(log, speed_power=curve, **options).summary["speed_loss"]["losses"]

    plain = pytest.approx(losses(ship()))
    assert losses(ship().with_columns(wind_speed=3.3)) == plain
    assert losses(ship(), reference="2020-01-01/2020-02-01") == plain


def test_a_grid_with_nothing_to_interpolate_is_refused(tmp_path):
    times = np.array(["2024-01-01", "2024-03-01"], "datetime64[ns]")
    axes = {"time": times, "depth": [0.0, 5], "lat": [50.0, 60], "lon": [0.0, 10]}
    xarray.Dataset({"uo": (list(axes), np.ones((2,) * 4))}, axes).to_netcdf(tmp_path / "grid.nc")
    log = ship().with_columns(latitude=55 + ROW / 1000, longitude=5 + ROW / 1000)
    with pytest.raises(InputError, match="no variable"):
        leadline.clean(log, weather=str(tmp_path / "grid.nc"))


def faulty_share(**channels):
    return leadline.clean(pl.DataFrame(channels)).tables["flags.csv"]["faulty"].mean()


def test_pauses_that_thin_out_gradually_are_no_freeze():
    random = np.random.default_rng(0)
    pauses = np.repeat([1, 2, 3, 5, 9, 17, 40], [4000, 100, 40, 12, 6, 4, 1])
    volts = np.repeat(random.uniform(size=len(pauses)), random.permutation(pauses))
    assert faulty_share(volts=volts) == 0


def test_a_coarse_sensor_with_ramps_between_its_steps_is_sound():
    steps = np.repeat([22.0, 23, 22, 23, 24, 23.5, 24], [900, 40, 700, 800, 30, 500, 900])
    assert faulty_share(temperature=np.convolve(steps, np.full(9, 1 / 9), "valid").round(5)) == 0


def test_a_vehicle_at_rest_is_not_frozen_but_one_on_the_move_is():
    speed, torque = 9 + np.random.default_rng(0).normal(size=(2, 3000))
    speed[500:700], torque[500:700], torque[2000:2100] = 0, torque[500], torque[2000]
    flags = leadline.clean(pl.DataFrame({"speed": speed, "torque": torque})).tables["flags.csv"]
    assert flags.filter(pl.col("reasons") == "frozen")["row"].to_list() == [*range(2001, 2100)]


def test_pca_takes_one_step_of_a_sensor_for_rounding():
    load = np.random.default_rng(0).uniform(5000, 9000, 1000).round()
    draft = np.where(np.arange(1000) == 500, 12.6, 12.5)
    log = pl.DataFrame(
        {"a": load, "b": 2 * load, "c": 3 * load + (np.arange(1000) == 700), "d": draft}
    )
    assert not leadline.clean(log, method="pca", components=2).tables["flags.csv"]["faulty"].any()


def test_a_simulated_ship_sails_on_for_decades():
    log, _ = voyages(np.random.default_rng(0), rows=40 * 365 * 4, step=6 * 3600)
    assert log["speed_through_water [kn]"].tail(1000).is_between(-1, 30).all()
