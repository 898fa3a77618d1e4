import polars as pl
import pytest
from trips import trip

import leadline
from leadline.core.errors import InputError
from leadline.core.units import conversion

QUICK = {"model": "ridge", "budget": 0, "clean": False, "selector": "none"}


@pytest.mark.parametrize(
    ("unit", "wanted", "ten"),
    [
        ("kts", "km/h", 18.52),
        ("miles/hour", "KPH", 16.09344),
        ("°F", "degC", -12.2222),
        ("m3/h", "l/min", 166.667),
        ("t/d", "kg/h", 416.667),
        ("kNm", "Nm", 10_000),
        ("MW", "KW", 10_000),
        ("rad/s", "RPM", 95.493),
        ("nm", "km", 18.52),
        ("bar", "kPa", 1000),
        ("g", "m/s2", 98.0665),
        ("kg/m^3", "kg/m3", 10),
        ("nm", "um", 0.01),
        ("MOhm", "mOhm", 1e10),
        ("counts", "Counts", 10),
    ],
)
def test_conversions(unit, wanted, ten):
    scale, offset = conversion(unit, wanted)
    assert 10 * scale + offset == pytest.approx(ten, rel=1e-5)


@pytest.mark.parametrize("units", [("kg/h", "l/h"), ("deg", "%"), ("kn", "kN"), ("9**9**9", "m")])
def test_what_cannot_be_converted(units):
    assert conversion(*units) is None


def in_mph(log, name):
    return log.with_columns(pl.col("speed") / 1.609344).rename({"speed": name})


def test_predict_converts_to_the_models_unit_in_files_and_feeds():
    runs = [trip(seed).rename({"speed": "speed [km/h]"}) for seed in range(4)]
    model = leadline.train(runs, "power", **QUICK).model
    right = pytest.approx(model.predict(runs[0])["prediction"].to_list())
    other = in_mph(trip(0), "Speed (mph)")
    assert model.predict(other)["prediction"].to_list() == right
    stream = model.stream()
    assert [stream.push(row)["prediction"][0] for row in other.to_dicts()] == right
    renamed = model.predict(in_mph(trip(0), "v [mph]"), rename="v [mph]=speed [km/h]")
    assert renamed["prediction"].to_list() == right
    with pytest.raises(InputError, match="cannot be converted"):
        model.predict(in_mph(trip(0), "speed [kg]"))


def test_files_are_brought_to_the_first_unit(tmp_path):
    for number, unit in enumerate(("m/s", "km/h", "kg")):
        rows = "".join(f"{step},{36 + step}\n" for step in range(9))
        (tmp_path / f"{number}.csv").write_text(f"time,speed\ns,{unit}\n{rows}")
    assert leadline.read(tmp_path / "[01].csv")["speed"][[0, 9]].to_list() == pytest.approx(
        [36, 10]
    )
    with pytest.raises(InputError, match=r"2\.csv.*in kg"):
        leadline.read(tmp_path)


def test_places_in_brackets_are_no_units_and_renaming_is_checked():
    frames = [trip(0).rename({"speed": f"speed ({side})"}) for side in ("port", "stbd")]
    assert {"speed (port)", "speed (stbd)"} <= set(leadline.read(frames).columns)
    for wrong, words in (("sped=v", "no column"), ("speed=load", "two columns"), ("v", "OLD=NEW")):
        with pytest.raises(InputError, match=words):
            leadline.read(trip(0), rename=wrong)
