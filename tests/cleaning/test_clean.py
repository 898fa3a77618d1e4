import numpy as np
import polars as pl
import pytest
import xarray
from scipy import stats

import leadline
from leadline.cleaning.latent.fitting import fit_plane
from leadline.cleaning.roles import recognise
from leadline.cleaning.running import running_median
from leadline.cleaning.steady import BlockFilter
from leadline.core.log import Log
from leadline.simulation.ship import FOULING, simulate_ship

POWER, FUEL = "shaft_power [kW]", "fuel [kg/h]"
SOUND = simulate_ship(rows=12_000, seed=2, faults=False)["ship_1.csv"]
LOG, TRUTH = simulate_ship(seed=2).values()
ROW = pl.int_range(pl.len())


@pytest.fixture(scope="module")
def cleaned():
    return leadline.clean(LOG)


def flags_of(log, **options):
    return leadline.clean(log, **options).tables["flags.csv"]


def test_a_faultless_log_is_left_alone():
    assert flags_of(SOUND)["faulty"].mean() < 0.002


def test_faults_are_found_and_named_and_rare_rows_kept(cleaned):
    flags = cleaned.tables["flags.csv"]
    assert flags["faulty"].filter(TRUTH["faulty"]).mean() > 0.85
    assert flags["faulty"].filter(TRUTH["rare"]).mean() < 0.02
    assert (flags["sensor"] == TRUTH["sensor"]).filter(
        TRUTH["faulty"] & (TRUTH["kind"] != "frozen")
    ).mean() > 0.9
    assert 0.8 < flags["steady"].mean() < 0.99


def test_the_fouling_put_in_is_recovered(cleaned):
    assert cleaned.summary["speed_loss"]["per_year"] == pytest.approx(100 * FOULING, abs=0.7)


def test_a_fault_is_one_episode_and_costs_its_rows_one_value():
    start = (
        int(np.flatnonzero(SOUND["shaft_speed [rpm]"].rolling_min(200).to_numpy() > 65)[0]) - 100
    )
    log = SOUND.with_columns(
        pl.col(FUEL) * pl.when(ROW.is_between(start, start + 19)).then(1.2).otherwise(1)
    )
    tables = leadline.clean(log).tables
    (episode,) = tables["episodes.csv"].filter(pl.col("rows") > 5).to_dicts()
    assert [episode[key] for key in ("first_row", "rows", "sensor", "kind")] == [
        start,
        20,
        FUEL,
        "jump",
    ]
    assert episode["measured"] / episode["expected"] == pytest.approx(1.2, abs=0.06)
    row = tables["cleaned.csv"].row(start, named=True)
    assert (row[FUEL], row[POWER]) == (None, log[POWER][start])


def test_a_fitted_cleaner_gives_the_same_flags_on_the_same_data(cleaned):
    assert cleaned.model.predict(LOG).equals(cleaned.tables["flags.csv"])


def test_set_points_coarse_and_slow_sensors_are_not_frozen_but_a_stuck_logger_is():
    shaft = pl.col("shaft_speed [rpm]")
    log = SOUND.with_columns(
        coarse=shaft.round(),
        ordered=shaft // 20,
        slow=pl.col("wind_speed [m/s]").gather(ROW // 24 * 24),
    )
    stuck = int(np.flatnonzero(SOUND["shaft_speed [rpm]"] > 70)[500])
    log = log.with_columns(
        pl.exclude("time").gather(
            pl.when(ROW.is_between(stuck, stuck + 50)).then(stuck).otherwise(ROW)
        )
    )
    frozen = flags_of(log).filter(pl.col("reasons").str.contains("frozen"))
    assert frozen["row"].to_list() == list(range(stuck + 1, stuck + 51))


def test_gaps_are_no_fault_and_impossible_values_and_wrong_times_are():
    holes = [
        pl.when(pl.Series(np.random.default_rng(i).random(12_000) > 0.1)).then(n)
        for i, n in enumerate(SOUND.columns[1:])
    ]
    log = SOUND.with_columns(holes).with_columns(
        pl.when(ROW == 9).then(700).otherwise("heading [deg]").alias("heading [deg]")
    )
    flags = flags_of(log.with_columns(pl.col("time") + pl.duration(days=9999 * (ROW == 20))))
    assert flags["reasons"][[9, 20]].to_list() == ["impossible value", "wrong time"]
    assert flags["faulty"].mean() < 0.005


@pytest.mark.parametrize("method", ["nl-pca", "autoencoder"])
def test_the_papers_detectors_flag_the_freeze_and_keep_slow_steaming(method):
    flagged = flags_of(LOG, method=method)["faulty"]
    assert flagged.filter(TRUTH["kind"] == "frozen").mean() > 0.6
    assert flagged.filter(TRUTH["rare"]).mean() < 0.05


def test_rules_robust_fitting_and_local_planes():
    share = {
        rule: flags_of(SOUND, method="pca", rule=rule)["faulty"].mean()
        for rule in ("q", "q-and-t2", "quantile")
    }
    assert share["q-and-t2"] < share["q"] and 0.009 < share["quantile"] < 0.05
    for options in ({"method": "nl-pca", "robust": True}, {"method": "local-pca"}):
        assert flags_of(LOG, **options)["faulty"].filter(TRUTH["kind"] == "dead").mean() > 0.6


def test_q_and_t2_limits_hold_their_confidence():
    random = np.random.default_rng(0)
    rows = random.normal(size=(40_000, 2)) @ random.normal(size=(2, 8)) + 0.2 * random.normal(
        size=(40_000, 8)
    )
    plane = fit_plane(rows, None, 0.99)
    assert plane.loadings.shape[1] == 2
    assert np.mean(
        np.sum((rows - plane.rebuild(rows)) ** 2, axis=1) > plane.q_limit
    ) == pytest.approx(0.01, abs=0.002)
    assert plane.t2_limit == pytest.approx(stats.chi2.ppf(0.99, 2), rel=0.01)
    assert np.mean(plane.t2(rows) > plane.t2_limit) == pytest.approx(0.01, abs=0.002)


def test_the_iso_filter_rejects_outlying_rows_and_restless_blocks():
    noise = np.tile([-0.1, 0.1], 90)
    shaft, rudder = 80 + noise, np.concatenate([noise[:120], 30 * noise[120:]]) % 360
    shaft[70] = 90
    log = Log.of({"shaft": shaft, "rudder": rudder}, 10.0 * np.arange(180))
    steady = (
        BlockFilter({"shaft": "shaft-speed", "rudder": "rudder"}, 120).run(log).results["steady"]
    )
    assert np.flatnonzero(~steady).tolist() == [70, *range(120, 180)]


def test_roles_come_from_names_and_units_and_can_be_overridden():
    names = [
        "Speed 1 (rpm)",
        "Gps Speed (kn)",
        "speedWater",
        "Aux Power (kW)",
        "Fuel temp",
        "TWD",
        "N2",
    ]
    log = Log.of(dict.fromkeys(names, np.array([5.0, 9, 7])))
    assert list(recognise(log, {}).values()) == [
        "shaft-speed",
        "speed-over-ground",
        "speed-through-water",
        "wind-direction",
    ]
    assert recognise(log, {}, ["none", "n2=power"]) == {"N2": "power"}


def test_what_could_not_be_checked_is_said():
    log = SOUND.select("time", FUEL, "speed_through_water [kn]").head(20)
    said = " ".join(leadline.clean(log).summary["warnings"])
    assert "Steady state was not checked" in said and "fewer than 50 rows" in said


def test_running_median_equals_a_slow_twin():
    values = np.random.default_rng(0).choice([1.0, 2, 3, 9, np.nan], 200)
    slow = [np.nanmedian(values[max(i - 6, 0) : i + 7]) for i in range(200)]
    np.testing.assert_array_equal(running_median(values, 6), slow)


def test_weather_is_interpolated_to_the_ship(tmp_path):
    times = np.array(["2023-01-02", "2023-01-03"], "datetime64[ns]")
    axes = {"time": times, "latitude": [60.0, 50], "longitude": [350.0, 355]}
    hours, north, west = np.meshgrid([0, 24], axes["latitude"], axes["longitude"], indexing="ij")
    fields = {"swh": hours + north + west, "u10": 0 * hours + 3.0, "v10": 0.0 * hours}
    xarray.Dataset({n: (list(axes), v) for n, v in fields.items()}, axes).to_netcdf(
        tmp_path / "grid.nc"
    )
    log = SOUND.head(120).with_columns(lat=52.0, lon=-8.0)
    cleaned = leadline.clean(log, weather=tmp_path / "grid.nc").tables["cleaned.csv"]
    assert cleaned["hindcast wave_height"][[4, 100]].to_list() == [pytest.approx(405), None]
    assert cleaned["hindcast wind_direction"][4] == pytest.approx(270)


def test_train_leaves_faults_out_where_that_validates_better():
    dead = SOUND.with_columns(pl.col(FUEL) * (ROW % 900 > 60))
    options = {"input": [POWER, "shaft_speed [rpm]", "torque [kNm]"], "model": "linear"}
    assert leadline.train(dead, FUEL, **options).summary["model"]["rows_cleaned"] > 300
    assert leadline.train(dead, FUEL, clean=False, **options).summary["model"]["rows_cleaned"] == 0


def test_real_freezes_shifts_and_the_published_missed_rates(shared):
    flags = flags_of(shared / "ship-log/out_[23].xlsx").filter("faulty")
    assert flags.filter(reasons="shifted columns")["row"].to_list() == [6408, 7016, 12043]
    assert flags.filter(reasons="logger frozen")["row"].to_list() == list(range(5207, 8639))
    folder = shared / "tennessee-eastman"
    model = leadline.clean(folder / "d00.dat.gz", transpose=True, method="pca", components=11).model
    limit = model.predict(folder / "d00_te.dat.gz")["q"].sort()[-10]
    assert (model.predict(folder / "d11_te.dat.gz")["q"][160:] <= limit).mean() == pytest.approx(
        0.356, abs=0.03
    )
