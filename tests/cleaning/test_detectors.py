"""Each kind of fault, in logs small enough to see through."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import leadline
from leadline.cleaning.detectors.jumps import _sizes
from leadline.cleaning.latent.fitting import fit_variables
from leadline.core.errors import InputError
from leadline.core.log import Log
from leadline.estimators import FaultDetector
from leadline.simulation.ship import voyages

STW, ROW = "speed_through_water [kn]", pl.int_range(pl.len())
MIX = {"a": (4, 1), "b": (2, -3), "c": (1, 5), "d": (-3, 2), "e": (3, 3)}


def moments(count, seconds):
    return [datetime(2024, 5, 1) + timedelta(seconds=seconds * i) for i in range(count)]


def plant(rows=2000, load=lambda load: load):
    """Five sensors near 60 that follow two causes."""
    random, clock = np.random.default_rng(5), np.arange(rows)
    one, two = load(np.sin(clock / 45) + 0.6 * np.sin(clock / 17)), np.cos(clock / 73)
    noise = random.normal(0, 0.05, (len(MIX), rows))
    sensors = {n: 60 + p * one + q * two + noise[i] for i, (n, (p, q)) in enumerate(MIX.items())}
    return {"time": moments(rows, 60)} | {name: own.round(3) for name, own in sensors.items()}


def noon_reports(days=300):
    random = np.random.default_rng(2)
    speed = random.uniform(10, 15, days).round(1)
    hours = random.choice([24.0, 23, 25, 12, 18], days, p=[0.7, 0.1, 0.1, 0.05, 0.05])
    return {
        "time": moments(days, 86_400),
        "speed [kn]": speed,
        "hours": hours,
        "distance": (speed * hours + random.normal(0, 1, days)).round(),
        "rpm": (5.5 * speed + random.normal(0, 0.7, days)).round(1),
        "fuel [t]": (0.012 * speed**3 * hours / 24 * random.normal(1, 0.03, days)).round(1),
    }


def clean(log, **options):
    return leadline.clean(pl.DataFrame(log), **options)


def found(log, **options):
    episodes = clean(log, **options).episodes
    return episodes.select("sensor", "kind", "first_row", "last_row").rows()


def test_sound_logs_have_no_episode():
    assert found(plant()) == found(noon_reports()) == []


@pytest.mark.parametrize(
    ("rows", "fault", "kind"),
    [
        (slice(700, 730), lambda values: values * 10, "out of range"),
        (slice(700, 701), lambda values: values + 9, "spike"),
        (slice(700, 740), lambda values: values - 3, "jump"),
        (slice(700, 1100), lambda values: values * 0, "reads zero"),
    ],
)
@pytest.mark.parametrize("sensors", ["c", "ac"])
def test_each_fault_is_named_and_costs_no_other_value(rows, fault, kind, sensors):
    log, sound = plant(), plant()
    for name in sensors:
        log[name][rows] = fault(log[name][rows])
    result = clean(log, repaired=True)
    lines = result.episodes.select("sensor", "kind", "first_row", "last_row").rows()
    assert sorted(lines) == [(name, kind, rows.start, rows.stop - 1) for name in sensors]
    for name in MIX:
        assert result.cleaned[name].null_count() == (name in sensors) * (rows.stop - rows.start)
        np.testing.assert_allclose(result.repaired[name], sound[name], atol=0.6)
    assert set(result.repaired["repaired"][rows]) == {"; ".join(sensors)}


def test_a_lasting_offset_breaks_the_relation():
    log = plant()
    log["c"][700:1000] += 5
    assert found(log) == [("c", "too high", 700, 999)]


@pytest.mark.parametrize("gain", [0, 10, 1000])
def test_sensors_that_fail_together_for_long(gain):
    log = voyages(np.random.default_rng(1), 4000)[0].filter(pl.col("shaft_speed [rpm]") > 60)
    names, rows = ["shaft_power [kW]", "torque [kNm]"], ROW.is_between(500, 699)
    removed = leadline.clean(
        log.with_columns(pl.col(names) * pl.when(rows).then(gain).otherwise(1))
    ).removed
    assert min(removed.pop(name) for name in names) > 190 and sum(removed.values()) < 10


@pytest.mark.parametrize("days", [60, 180])
def test_port_days_and_ballast_legs_in_a_short_log_are_sound(days):
    log, at_sea = noon_reports(days), np.arange(days) % 20 >= 4
    log |= {name: log[name] * at_sea for name in ("speed [kn]", "distance", "rpm", "fuel [t]")}
    del log["hours"]
    draft = np.where(np.arange(days) // 20 == 1, 7.5, 11.8)
    assert found(log | {"draft": draft + np.random.default_rng(0).normal(0, 0.1, days)}) == []


def test_a_dead_probe_is_frozen_and_summer_is_in_range():
    winter = plant()["a"] / 5 - 8
    model = clean({"sea [°C]": winter}).model
    assert "out of range" not in model.predict(pl.DataFrame({"sea [°C]": winter + 20}))["reasons"]
    winter[1000:1150] = -127
    assert found({"sea [°C]": winter})[-1] == ("sea [°C]", "frozen", 1001, 1149)


def test_a_line_of_times_alone_widens_an_episode(tmp_path):
    log = plant()
    log["b"][500] += 9
    head = "file,start,end,first_row,last_row,sensor,decision\n"
    (tmp_path / "d.csv").write_text(f"{head},{log['time'][490]},{log['time'][510]},,,b,accept\n")
    result = clean(log, decisions=tmp_path / "d.csv")
    assert result.removed["b"] == 21 and result.episodes["decision"].to_list() == ["accept"]


def test_sensors_that_freeze_together_each_get_an_episode():
    log = plant()
    for name in "bd":
        log[name][300:500] = log[name][300]
    assert found(log) == [("b", "frozen", 301, 499), ("d", "frozen", 301, 499)]


def test_a_single_sensor_has_its_faults_found():
    values = plant()["a"]
    values[100], values[500:520], values[900:990] = 75, values[500:520] - 12, values[900]
    assert [line[1:3] for line in found({"a": values})] == [
        ("spike", 100),
        ("jump", 500),
        ("frozen", 901),
    ]


def test_a_position_that_was_never_logged_spoils_no_row():
    assert clean(plant() | {"lat": np.zeros(2000), "lon": np.zeros(2000)}).episodes.is_empty()


def test_positions_counters_and_angles():
    clock = np.arange(2000.0)
    heading = (350 + 20 * np.sin(clock / 50)) % 360
    log = plant() | {"lat": 57 + clock / 1e4, "lon": 11 + clock / 1e4, "trip": 3 * clock}
    log["heading"] = heading
    log["lat"][200:500] = log["lon"][200:500] = 0
    log["lat"][800:805] += 0.05
    log["trip"][1200], heading[1500] = 9e6, 170
    result = clean(log)
    assert result.episodes.select("sensor", "first_row", "rows").rows() == [
        ("lat", 200, 300),
        ("lon", 200, 300),
        ("lat", 800, 5),
        ("trip", 1200, 1),
        ("heading", 1500, 1),
    ]
    assert result.episodes["expected"][3] == pytest.approx(3600)


@pytest.mark.parametrize("rows", [ROW.is_between(1000, 1999), ROW % 500 < 100])
def test_a_speed_log_that_reads_zero_for_a_fifth_of_the_log(rows):
    sound = voyages(np.random.default_rng(1), 5000)[0]
    log = sound.with_columns(pl.when(rows).then(0.0).otherwise(STW).alias(STW))
    result = leadline.clean(log)
    dead = (log[STW] == 0) & (sound[STW] > 8)
    assert result.cleaned[STW].filter(dead).is_null().mean() > 0.98
    assert sum(result.removed.values()) - result.removed[STW] < 5


def test_a_typo_in_a_noon_report_takes_nothing_along():
    log = noon_reports()
    log["speed [kn]"][[40, 200]], log["fuel [t]"][120] = (86, 21.5), 3 * log["fuel [t]"][120]
    assert [line[::2] for line in found(log)] == [
        ("speed [kn]", 40),
        ("fuel [t]", 120),
        ("speed [kn]", 200),
    ]
    assert found({name: own[30:60] for name, own in log.items()})[0][::2] == ("speed [kn]", 10)


def test_a_month_of_cumulative_distance_is_blamed_on_the_distance():
    log = noon_reports()
    log["distance"][100:130] = log["distance"][100:130].cumsum()
    result = clean(log)
    assert sum(result.removed.values()) == result.removed["distance"] >= 28
    (episode,) = result.episodes.to_dicts()
    assert episode["measured"] == log["distance"][129] and 100 < episode["expected"] < 400


def test_a_rare_manoeuvre_and_another_season_are_kept():
    def manoeuvre(load):
        load[900:930] -= 6
        return load

    assert found(plant(load=manoeuvre)) == []
    flags = clean(plant()).model.predict(pl.DataFrame(plant(load=lambda load: load + 5)))
    assert not flags["faulty"].any() and (flags["reasons"] == "not judged").all()


def test_rows_outside_where_are_not_judged():
    log = plant() | {"hours": np.where(np.arange(2000) % 400 < 100, 8.0, 24)}
    log["a"][[50, 250]] = 450
    result = clean(log, where="hours >= 22")
    assert result.flags.filter("faulty")["row"].to_list() == [250]
    assert (result.flags["reasons"] == "not judged").sum() == result.summary["unjudged_rows"] == 500
    assert result.cleaned["a"][50] == 450


def test_limits_and_confidence():
    log = plant()
    assert clean(log, limit="a=..65").cleaned["a"].null_count() == np.sum(log["a"] > 65) > 0
    log["b"][500] += 2
    assert len(found(log)) == 1 and len(found(log, confidence=0.5)) >= 1
    scores = [clean(log, confidence=each).flags["score"][500] for each in (0.9, 0.99, 0.9999)]
    assert scores == sorted(scores, reverse=True) and len(set(scores)) == 3
    for wrong in ("a=5", "a=9..1", "0..1", "a=0...5"):
        with pytest.raises(InputError, match=r"LOW\.\.HIGH"):
            clean(log, limit=wrong)


@pytest.mark.parametrize("respelled", [False, True])
def test_decisions_keep_and_remove_values_and_can_be_used_again(tmp_path, respelled):
    log = plant()
    log["a"][300:310] += 8
    log["b"][900] += 9
    pl.DataFrame(log).write_csv(path := tmp_path / "log.csv")
    lines = leadline.clean(path).episodes.with_columns(decision=pl.Series(["Reject", "accept"]))
    own = lines[1:].with_columns(sensor=pl.lit("e"))
    lines = pl.concat([lines, own])
    spelling = {"separator": ";", "datetime_format": "%d.%m.%Y %H:%M"} if respelled else {}
    lines.write_csv(decisions := tmp_path / "decisions.csv", **spelling)
    for _ in range(2):
        result = leadline.clean(path, decisions=decisions)
        assert result.removed == {"a": 0, "b": 1, "c": 0, "d": 0, "e": 1}
        assert result.flags.filter("faulty")["row"].to_list() == [900]
        assert result.episodes["decision"].to_list() == ["reject", "accept", "accept"]
        result.episodes.write_csv(decisions)
    # The same name with other dates is another log.
    pl.DataFrame(log).with_columns(pl.col("time") + timedelta(days=9)).write_csv(path)
    result = leadline.clean(path, decisions=decisions)
    assert result.removed["a"] == 10 and "matched no row" in str(result)


def drifts(log, **gains):
    ramp = ((ROW / pl.len() - 0.3) / 0.7).clip(0)
    log = log.with_columns(pl.col(name) * (1 + gain * ramp) for name, gain in gains.items())
    result = leadline.clean(log)
    assert result.flags["faulty"].mean() < 0.002
    return result


@pytest.mark.parametrize("sensor", [STW, "torque [kNm]", "fuel [kg/h]", "shaft_power [kW]"])
def test_a_drift_is_found_named_and_kept(sensor):
    log = voyages(np.random.default_rng(3), 8760, step=3600)[0]
    result = drifts(log, **{sensor: 0.05})
    (drift,) = result.summary["drifts"]
    assert drift["sensor"] == sensor and drift["percent"] == pytest.approx(5, abs=1)
    assert "2023-03" <= drift["start"] < "2023-06"
    assert result.episodes.filter(kind="drift")["sensor"].to_list() == [sensor]
    assert "has drifted" in result.html()


def test_of_three_twins_the_odd_one_drifts():
    random = np.random.default_rng(0)
    flow = 50 + 10 * np.sin(np.arange(3000) / 9)
    meters = {name: flow * random.normal(1, 0.003, 3000) for name in "xyz"}
    log = pl.DataFrame({"time": moments(3000, 3600)} | meters)
    assert drifts(log).summary["drifts"] == []
    assert [drift["sensor"] for drift in drifts(log, y=-0.04).summary["drifts"]] == ["y"]


def test_the_sound_rows_between_two_faults_are_no_jump():
    level = np.zeros(200)
    level[50:60] = level[80:90] = 10
    jumps = _sizes(np.diff(level, prepend=0), level, np.empty(0), 0.0, 0.1, 100)[1]
    assert np.flatnonzero(jumps).tolist() == np.flatnonzero(level).tolist()


def test_the_estimator_has_the_default_detector():
    values = pl.DataFrame(plant()).drop("time").to_numpy(writable=True)
    values[400:410, 1] += 5
    assert np.flatnonzero(FaultDetector().fit_predict(values) < 0).tolist() == [*range(400, 410)]
    with pytest.raises(InputError, match="components"):
        FaultDetector(components=2).fit(values)


def test_slow_readings_held_on_a_fast_clock_are_no_jumps():
    random = np.random.default_rng(0)
    slow = {f"slow {n}": np.repeat(random.normal(5, 1, 40), 50) for n in range(20)}
    assert "jump" not in clean(plant() | slow).episodes["kind"]


def test_pca_does_not_scale_a_sensor_by_its_rounding_error():
    values = np.random.default_rng(0).normal(size=(300, 3))
    values[:, 2] = 0.1
    log = Log.of(dict(zip("abc", values.T, strict=True)))
    assert fit_variables(log, list("abc"), {}, physics=False).scale[2] == 1
