from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from trips import write

import leadline
from leadline.simulation.fouling import START, logged, noon_reports, sail

pytestmark = pytest.mark.usefixtures("here")

DOCKING, DAYS = 500, 1100
DOCKED = (START + timedelta(DOCKING)).date()
HOURS = sail(np.random.default_rng(0), DAYS, {DOCKING: "dry docking"}, fouling=0.3)
REPORTS = noon_reports(HOURS, np.random.default_rng(0))
TRUTH = HOURS["speed_loss"].to_numpy()
GAIN = TRUTH[24 * DOCKING - 1]
RATE = TRUTH[-1] / (DAYS - DOCKING) * 365.25
KNOTS = np.arange(8, 21.0)


def events(*lines, header="date,event"):
    Path("events.csv").write_text("\n".join([header, *(lines or [f"{DOCKED},Dry dock"])]))
    return "events.csv"


def plain_log(speeds=(11, 15), loss=0.0, days=60, **more):
    """Hourly rows of a hull that needs 2 v³ kW when clean. `more` are functions of its speed."""
    random = np.random.default_rng(0)
    clean = np.repeat(random.uniform(*speeds, days), 24)
    noise = random.normal(1, 0.003, (2, len(clean)))
    columns = {
        "time": [datetime(2024, 1, 1) + timedelta(hours=hour) for hour in range(len(clean))],
        "STW [kn]": clean * (1 - loss / 100) * noise[0],
        "Shaft power [kW]": 2 * clean**3 * noise[1],
    }
    return pl.DataFrame(columns | {name: own(clean) for name, own in more.items()})


def loss_against(curve, log, **options):
    result = leadline.hull(log, speed_power=write("curve.csv", pl.DataFrame(curve)), **options)
    return result.daily["trend [%]"].mean()


@pytest.mark.parametrize("drift", [0, 0.05])
@pytest.mark.parametrize("record", [noon_reports, lambda *given: logged(*given, per_hour=1)])
def test_the_gain_and_the_fouling_rate_are_found_whatever_the_speed_log_does(record, drift):
    hours = HOURS.with_columns(pl.col("log") * (1 + drift * pl.int_range(pl.len()) / pl.len()))
    summary = leadline.hull(record(hours, np.random.default_rng(0)), events=events()).summary
    (event,) = summary["events"]
    assert event["lower"] < GAIN < event["upper"] and abs(event["gain"] - GAIN) < 1.5
    assert abs(summary["fouling_per_year"] - RATE) < 1 and len(summary["intervals"]) == 2
    assert summary["speed_log_drift"]["value"] == pytest.approx(100 * drift, abs=1.5)


def test_an_unlisted_docking_is_found_and_none_is_made_up():
    (event,) = leadline.hull(REPORTS).summary["events"]
    assert abs((date.fromisoformat(event["date"]) - DOCKED).days) <= 14
    assert leadline.hull(REPORTS, where=f"time > '{DOCKED}'").summary["events"] == []
    assert leadline.clean(REPORTS).summary["speed_loss"]["per_year"] == pytest.approx(RATE, abs=1)
    other = leadline.hull(REPORTS, events=events("2021-06-01,propeller polishing"))
    assert "where --events lists nothing" in other.summary["warnings"][-1]


def test_events_together_share_a_gain_and_one_outside_has_none():
    day = DOCKED.strftime("%d/%m/%Y")
    lines = [f"{day};Docking", f"{day};=Polishing", "31/01/2015;DD", ";"]
    result = leadline.hull(REPORTS, events=events(*lines, header="Date;EVENT"))
    before, first, second = (own["gain"] for own in result.summary["events"])
    assert before is None and first == second == pytest.approx(GAIN, abs=1.5)


def test_the_costs_are_those_of_the_cube_law():
    days = np.repeat(np.arange(200), 24)
    log = plain_log(days=200, loss=days / 40).with_columns(
        (pl.col("Shaft power [kW]") * 0.2).alias("ME fuel [kg/h]")
    )
    summary = leadline.hull(log, fuel_price=500, cleaning_cost=10_000).summary
    fuel, wasted = log["ME fuel [kg/h]"].to_numpy() / 1000, 1 - (1 - days / 4000) ** 3
    extra = 24 * fuel[-24 * 90 :].mean() * wasted[-1]
    assert summary["extra_fuel_per_day"]["value"] == pytest.approx(extra, rel=0.03)
    assert summary["extra_power"]["value"] == pytest.approx(extra * 1000 / 24 / 0.2, rel=0.03)
    assert summary["fuel_lost"]["value"] == pytest.approx(fuel @ wasted, rel=0.03)
    assert summary["payback_days"] == pytest.approx(10_000 / 500 / extra, rel=0.03)


def test_the_curves_and_indicators_follow_the_truth():
    random = np.random.default_rng(1)
    hours = sail(random, 1300, {50: "dry docking", 500: "dry docking", 1100: "hull cleaning"})
    dates = [(START + timedelta(day)).date() for day in (50, 500, 1100)]
    lines = map("{},{}".format, dates, ("docking", "docking", "hull cleaning"), strict=True)
    result = leadline.hull(logged(hours, random, 1), events=events(*lines))
    loss = hours["speed_loss"].to_numpy()[::24]
    true = [
        loss[50:415].mean() - loss[500:865].mean(),
        loss[500:865].mean() - loss[865:].mean(),
        loss[500:591].mean() - loss[-91:].mean(),
        loss[1009:1100].mean() - loss[1100:1191].mean(),
    ]
    assert list(result.summary["iso_19030"].values()) == pytest.approx(true, abs=1.3)
    by_draft = result.curves.filter(hull="today").group_by("draft [m]").agg(pl.mean("speed [kn]"))
    assert by_draft.sort("draft [m]")["speed [kn]"].is_sorted(descending=True)
    head_wind = result.effects.filter(condition="head wind [m/s]")["speed_change [%]"]
    assert head_wind.is_sorted(descending=True) and -20 < head_wind[-1] < -5


def test_a_clean_hull_is_on_its_curve_in_any_units_and_with_two_shafts():
    curve = {"Speed [m/s]": KNOTS * 0.514444, "Power [MW]": 0.002 * KNOTS**3}
    half = {f"{side} shaft power [kW]": pl.col("Shaft power [kW]") / 2 for side in ("Port", "Stbd")}
    log = plain_log(loss=3).with_columns(**half).drop("Shaft power [kW]")
    assert loss_against(curve, log) == pytest.approx(3, abs=0.1)
    with pytest.raises(leadline.InputError, match="units may differ"):
        loss_against({"speed": KNOTS * 0.514444, "power": 2 * KNOTS**3}, log)


def test_the_apparent_wind_is_corrected_to_still_air():
    random, log = np.random.default_rng(2), plain_log()
    own = log["STW [kn]"].to_numpy() * 0.514444
    wind, angle = np.repeat([random.uniform(0, 12, 240), random.uniform(0, 7, 240)], 6, axis=1)
    ahead, abeam = wind * np.cos(angle) + own, wind * np.sin(angle)
    added = 0.0006 * (np.hypot(ahead, abeam) * ahead - own**2) * own * 1000
    log = log.with_columns(
        pl.col("Shaft power [kW]") + added,
        pl.Series("Wind speed [m/s]", np.hypot(ahead, abeam)),
        pl.Series("Wind angle", np.degrees(np.arctan2(abeam, ahead))),
    )
    assert abs(loss_against({"speed": KNOTS, "power": 2 * KNOTS**3}, log)) < 0.4


@pytest.mark.parametrize(
    ("layout", "drafts"),
    [("pairs", [12]), ("pairs", [7, 12]), ("given", [9.5]), ("long", [8, 11]), ("named", [9.5])],
)
def test_curves_are_interpolated_by_draft(layout, drafts):
    light, deep = 2 * KNOTS**3, 2 * (KNOTS / 0.9) ** 3
    pairs = {"BALLAST_SPEED": KNOTS, "BALLAST_POWER": light, "LADEN_SPEED": KNOTS}
    curve = {
        "long": {"draft": [7] * 13 + [12] * 13, "speed": [*KNOTS] * 2, "power": [*light, *deep]},
        "named": {"speed": KNOTS, "power at 12 m [kW]": deep, "power at 7 m [kW]": light},
    }.get(layout, pairs | {"LADEN_POWER": deep})
    draft = np.resize(np.repeat(drafts, 24 * 5), 24 * 60).astype(float)
    log = plain_log(loss=2 * (draft - 7)).with_columns(pl.Series("Draft [m]", draft))
    assert abs(loss_against(curve, log, curve_draft=[12, 7] * (layout == "given"))) < 0.2


def test_curves_are_ordered_by_draft_where_the_lighter_needs_more_power():
    light, deep = 2 * KNOTS**3, 2 * (KNOTS / 1.1) ** 3
    curve = {"speed": KNOTS, "power at 12 m [kW]": deep, "power at 7 m [kW]": light}
    log = plain_log(loss=-5).with_columns(pl.lit(9.5).alias("Draft [m]"))
    assert abs(loss_against(curve, log)) < 0.2


def test_a_laden_ship_on_the_open_implementations_curves(shared):
    path = shared / "iso19030/speedPower.csv"
    _, _, speeds, powers = pl.read_csv(path).to_numpy().T
    power = {"Shaft power [kW]": lambda v: np.exp(np.interp(np.log(v), *np.log([speeds, powers])))}
    log = plain_log(**power, draft=lambda speed: 12 + 0 * speed)
    assert abs(np.mean(leadline.clean(log, speed_power=path).summary["speed_loss"]["losses"])) < 0.1


SPELLINGS = {
    "two grades": lambda log: log.with_columns(
        pl.when(pl.col("Date").dt.month() > 3).then("M/E HFO CONS"),
        pl.when(pl.col("Date").dt.month() <= 3)
        .then(pl.col("M/E HFO CONS") * 40.2 / 42.7)
        .alias("M/E MGO CONS"),
        pl.col("Total fuel").alias("A/E HFO CONS"),
    ),
    "as text": lambda log: log.with_columns(
        pl.col("Hours steamed").cast(pl.String).str.zfill(2) + ":00",
        pl.format("NE {}", "Wind force").alias("Wind force"),
    ),
    "kilograms": lambda log: log.with_columns(ME_FOC_kg=1000 * pl.col("M/E HFO CONS")).drop(
        "M/E HFO CONS"
    ),
    "a rate": lambda log: log.with_columns(pl.col("M/E HFO CONS") * 24 / pl.col("Hours steamed")),
    "other names": lambda log: log.rename(
        {
            "Obs. speed": "avg_speed",
            "Log speed": "STW",
            "Wind force": "wind_scale",
            "Hours steamed": "Steaming time",
            "M/E HFO CONS": "Main engine consumption (MT)",
        }
    ).with_columns(pl.col("avg_speed").alias("CP speed")),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_reports_as_other_crews_write_them_give_the_same(spelling):
    usual, other = (
        leadline.hull(own(REPORTS[:500])).summary
        for own in (pl.DataFrame.clone, SPELLINGS[spelling])
    )
    assert other["fouling_per_year"] == pytest.approx(usual["fouling_per_year"], abs=0.15)
    assert other["fuel_lost"] == pytest.approx(usual["fuel_lost"], rel=0.15)
    assert other["warnings"] == usual["warnings"] == []


def test_laden_or_ballast_stands_in_for_the_draft():
    laden = np.repeat(np.arange(60) % 20 > 6, 24)
    log = plain_log(loss=6 * laden).with_columns(Condition=np.where(laden, "Laden", "BALLAST"))
    assert leadline.hull(log).daily["speed_loss [%]"].abs().max() < 0.5


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda log: log.drop("Log speed", "Obs. speed"), {}, "COL=speed-through-water"),
        (lambda log: log.drop("M/E HFO CONS", "Total fuel"), {}, "COL=fuel"),
        (lambda log: log.drop("Date"), {}, "needs dates"),
        (lambda log: log[:5], {}, "needs 8 days"),
        (lambda log: pl.concat([log.with_columns(Vessel=pl.lit(n)) for n in "ab"]), {}, "several"),
        (lambda log: log, {"reference": "2010-01-01/2010-02-01"}, "a day under way"),
        (lambda log: log, {"cleaning_cost": 5}, "no effect"),
    ],
)
def test_what_is_lacking_is_named(change, options, words):
    with pytest.raises(leadline.InputError, match=words):
        leadline.hull(change(REPORTS[:100]), **options)


def test_a_given_role_wins_and_doubts_are_told():
    log = REPORTS[:100].select("Date", "Obs. speed", "Total fuel", N="M/E HFO CONS")
    said = " ".join(leadline.hull(log).summary["warnings"])
    assert all(
        words in said for words in ("generators", "COL=draft", "COL=wind", "speed over ground")
    )
    assert leadline.hull(log, role="N=fuel").summary["columns"]["fuel"] == ["N"]


def test_the_block_filter_gives_way_on_slow_rows():
    log = plain_log(rpm=lambda speed: 6 * speed)
    cleaned = leadline.clean(log, steady="iso-19030")
    assert "two-stage filter was used" in str(cleaned)
    assert cleaned.flags["steady"].equals(leadline.clean(log).flags["steady"])


def test_a_fleet_is_ranked_each_with_its_own_events(command):
    for name, rate in (("clean", 0), ("foul", 8)):
        write(f"fleet/{name}.csv", plain_log(loss=np.linspace(0, rate, 24 * 60)))
    listed = events("FOUL,2024-01-30,polishing", header="ship,date,event")
    assert command("hull", "fleet", "--by", "file", "--events", listed, "--out", "out")[0] == 0
    ranking = pl.read_csv("out/fleet.csv")
    assert ranking["ship", "saving_rank"].rows() == [("foul.csv", 1), ("clean.csv", None)]
    assert ranking["speed_loss"].to_list() == pytest.approx([8, 0], abs=0.4)
    assert Path("out/foul/gains.csv").exists() and not Path("out/clean/gains.csv").exists()


def test_a_column_names_each_ship_and_its_events():
    both = pl.concat(REPORTS[:200].with_columns(Vessel=pl.lit(name)) for name in ("Alba", "Borea"))
    listed = events("Alba,2021-04-01,UWC", header="Vessel,date,event")
    fleet = leadline.hull(both, by="vessel", events=listed)
    assert dict(fleet.ranking["ship", "events"].rows()) == {"Vessel Alba": 1, "Vessel Borea": 0}
    assert "no line for Vessel Borea" in str(fleet)


def test_only_work_on_the_hull_counts_and_a_fresh_cleaning_needs_no_other():
    names = ("cargo hold cleaning", "UW inspection in lieu of drydocking", "Hull_Cleaning")
    lines = map("{},{}".format, ("2021-03-01", "2021-05-01", "2021-10-29"), names, strict=True)
    result = leadline.hull(REPORTS[:300], events=events(*lines), fuel_price=500, cleaning_cost=1)
    assert [own["kind"] for own in result.summary["events"]] == ["other", "other", "cleaning"]
    assert result.summary["payback_days"] is None and "from before it" in str(result)


def test_a_draft_that_is_logged_once_a_day_gives_the_same_curves():
    draft = np.repeat(np.resize([8.0, 8, 12, 12, 12], 60), 24)
    log = plain_log(loss=2 * (draft - 8)).with_columns(draft=draft)
    sparse = log.with_columns(pl.when(pl.col("time").dt.hour() == 12).then("draft"))
    whole, thin = (leadline.hull(own).curves["speed [kn]"].to_list() for own in (log, sparse))
    assert thin == pytest.approx(whole, rel=0.002)


def test_a_return_flow_is_subtracted():
    flows = {
        "ME fuel in [kg/h]": lambda v: 2000 + 0.4 * v**3,
        "ME fuel out [kg/h]": lambda v: 2000 + 0 * v,
    }
    days = leadline.hull(plain_log(**flows)).daily
    assert (days["fuel [t/day]"] / days["power [kW]"]).mean() == pytest.approx(0.0048, rel=0.01)
