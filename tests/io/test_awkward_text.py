"""Text as loggers really write it."""

import functools
import io
from datetime import UTC, datetime, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest
import soundfile
import xarray
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import leadline
from leadline.core.errors import InputError

START = datetime(2024, 3, 15, 10)
SPEEDS = [10 + step % 17 / 4 for step in range(60)]


@pytest.fixture
def read(tmp_path):
    def read(text, name="a.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return leadline.read(tmp_path / name, **options)

    return read


def rows(line):
    return "".join(
        line.format(i=i, t=START + timedelta(seconds=i), v=speed, ms=1000 * i, minute=i // 20)
        + "\n"
        for i, speed in enumerate(SPEEDS)
    )


ALIKE = {
    "long metadata": "".join(f"Setting {n}: {n}\n" for n in range(700))
    + "time,v\n"
    + rows("{t},{v}"),
    "long comments": "# 1,2\n" * 400 + "time,v\n" + rows("{t},{v}"),
    "comment": "My log\n# made, here\ntime,v\n" + rows("{t},{v}"),
    "quotes": "time,v\n" + rows("'{t}',{v}"),
    "brackets": "time v\n" + rows("[{t}] {v}"),
    "constant clock": "start,stamp,v\n" + rows(f"{START},{{t}},{{v}}"),
    "coarse clock": "time,gps,v\n" + rows("{t:%Y-%m-%d %H}:00:00,{t},{v}"),
    "cut in quotes": "time,v\n" + rows('"{t}",{v}') + '"2024-03-15 10:0',
    "pairs": "".join(
        f"{START + timedelta(seconds=i)},"
        + ",".join(["v", str(v), "rpm", "9"] if i % 2 else ["rpm", "8", "v", str(v)])
        + "\n"
        for i, v in enumerate(SPEEDS)
    ),
    "index": ",time,v\n" + rows("{ms},{t},{v}"),
}


@pytest.mark.parametrize("name", ALIKE)
def test_these_give_the_same_table(name, read):
    table = read(ALIKE[name])
    assert table["v"].to_list() == SPEEDS and set(table.columns[3:]) <= {"v", "rpm"}
    assert table["time"].to_list() == [START + timedelta(seconds=i) for i in range(60)]


def test_a_zone_in_the_header(read):
    table = read('"Date Time, GMT+05:30",v\n' + rows("{t},{v}"))
    assert table["time"][0] == datetime(2024, 3, 15, 4, 30, tzinfo=UTC)


def test_a_bare_count_takes_its_unit_from_a_coarser_clock(read):
    lines = "".join(f"{112_000_000_000 + i * 10**8},{112 + i // 10},{i % 7}\n" for i in range(90))
    assert read("bagTimestamp,secs,v\n" + lines)["time"][1] == pytest.approx(112.1)


@pytest.mark.parametrize("period", [604_800, 2**32 / 1e6, 2**32 / 1e3])
def test_a_timer_that_wraps(period, read):
    times = period - 30 + np.arange(60)
    table = read(pl.DataFrame({"time": times % period, "v": SPEEDS}).write_csv())
    np.testing.assert_allclose(table["time"], times)


def test_a_lone_short_date_is_asked_about_whenever_it_is(read):
    for date in ("24/03/05", "31/03/05", "15-03-24"):
        with pytest.raises(InputError, match="date_order"):
            read("time,v\n" + rows(date + " 10:00:{i:02},{v}"))


def test_a_column_added_later_and_a_nul_in_a_reading(read):
    table = read("a,b\n" + rows("{v},1") * 9 + rows("{v},1,{v}"))
    assert table["a"].to_list() == SPEEDS * 10 and table["column_3"].count() == 60
    table = read("time,a,b\n" + rows("{t},1{i:02}.5,{minute}").replace("109.5", "10\x009.5"))
    assert table["a"].min() == 100.5 and table.height == 59


def test_two_header_rows_with_merged_cells(read):
    table = read("Time,Port,,Starboard,\n,speed,load,speed,load\n" + rows("{t},{v},1,{v},2"))
    assert table.columns[3:] == ["Port speed", "Port load", "Starboard speed", "Starboard load"]


def test_numbers_that_look_like_labels_and_codes(read):
    lines = "".join(
        f"{i},{9 + i // 3 % 4:03},{'M' if i % 3 else i % 4 + 0.5},"
        f"{99.0 if i == 7 else v},00{i // 20}\n"
        for i, v in enumerate(SPEEDS)
    )
    table = read("time,sats,wave,wind,leg\n" + lines)
    assert table.select("sats", "wave", "wind").max().row(0) == (12, 3.5, 14)
    assert table["leg"][0] == "000"


def test_a_duration_is_not_the_clock(read):
    days = (
        f"{START.date() + timedelta(i)},{20 + i * 7 % 5},0{i * 3 % 4}:30:00\n" for i in range(30)
    )
    table = read("date,time [h],lap duration\n" + "".join(days))
    assert table.row(1)[2:] == (datetime(2024, 3, 16), 22, 3.5 * 3600)


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_workbooks_dates_and_hours(from_1904, read):
    book = openpyxl.Workbook()
    book.epoch = CALENDAR_MAC_1904 if from_1904 else book.epoch
    book.active.append(["date", "running", "v"])
    for i, speed in enumerate(SPEEDS):
        book.active.append([START + timedelta(days=i), timedelta(hours=20 + i * 7 % 9), speed])
    book.save(file := io.BytesIO())
    assert read(file.getvalue(), "a.xlsx").row(1)[2:4] == (START + timedelta(days=1), 27 * 3600)
    book.active.delete_cols(1)
    for i in range(60):
        book.active.cell(i + 2, 1).value = timedelta(hours=5 * i)
    book.active["A1"] = "time"
    book.save(file := io.BytesIO())
    assert read(file.getvalue(), "b.xlsx")["time"].to_list() == [18_000 * i for i in range(60)]


def test_long_format_with_two_sources(read):
    lines = "{t},fore,v,{v}\n{t},aft,v,1\n{t},fore,w,2\n{t},aft,w,3"
    table = read("time,place,sensor,value\n" + rows(lines), long="sensor,value")
    assert table.row(0)[3:] == (1, 3, 10, 2) and table["fore v"].to_list() == SPEEDS
    assert read("time,place,sensor,value\n" + rows(lines)).width == 7
    with pytest.raises(InputError, match="have the same time"):
        read("time,sensor,value\n" + rows("{t},v,{v}\n{t},v,1\n{t},w,2"))


def test_many_notes_of_a_kind_are_one():
    wide = pl.DataFrame({f"s{n}": [-9999.0, *SPEEDS] for n in range(50)})
    (note,) = leadline.inspect(wide).files[0]["notes"]
    assert "49 more of this kind" in note["message"]


def sentences(*bodies):
    return "".join(f"${b}*{functools.reduce(int.__xor__, b.encode()):02X}\n" for b in bodies)


def fix(second, status="A"):
    return f"GPRMC,1200{second:02},{status},5742.0,N,01156.0,E,5.0,54.7,150324,,"


def test_nmea_instruments_units_rudders_and_placeholders(read):
    own = "WIMWV,40,R,20,N,A", "IIMWV,0,R,10,M,A", "IIRSA,5,A,-6,A", "IIMTW,999.9,C"
    text = "".join(sentences(fix(i), *own) + "$SDDPT,12.5,0\n" for i in range(40))
    table = read(text, "a.nmea")
    assert table.select("^.*(wind_speed|rudder|depth|temp).*$").row(0, named=True) == pytest.approx(
        {"apparent_wind_speed": 20, "apparent_wind_speed_II": 19.4384}
        | {"rudder_angle": 5, "port_rudder_angle": -6, "depth": 12.5},
        rel=1e-4,
    )


def test_a_lost_fix_gives_no_value_and_no_time(read):
    lost = sentences(fix(59, "V"), "GPVTG,0,T,,M,0,N,0,K,N", "IIMTW,9,C")
    text = "".join(lost if 20 <= i < 25 else sentences(fix(i), "IIMTW,8,C") for i in range(40))
    table = read(text, "a.nmea")
    assert table["speed_over_ground"].min() == 5 and table["time"].null_count() == 5
    assert table["water_temperature"].to_list() == [8] * 20 + [9] * 5 + [8] * 15


def test_resampling_longitudes_and_a_huge_value():
    values = np.arange(60.0)
    values[3] = 1e20
    log = {
        "time": np.arange(1, 61),
        "v": values,
        "lon": (179.9 + np.arange(60) / 140 + 180) % 360 - 180,
    }
    table = leadline.read(pl.DataFrame(log), interval="10s")
    assert table["v"][1:].to_list() == [14.5, 24.5, 34.5, 44.5, 54.5]
    assert table["lon"].abs().min() > 179.5


def test_weather_is_missing_off_a_cut_grid(tmp_path):
    days = np.array(
        ["2024-03-01", "2024-03-02", "2024-03-03", "2024-03-04", "2024-04-01"], "M8[ns]"
    )
    axes = {"time": days, "lat": [50.0, 60], "lon": [0.0, 5, 10, 350, 355]}
    grid = xarray.Dataset({"swh": (list(axes), np.ones((5, 2, 1)) * [3, 4, 5, 1, 2])}, axes)
    grid.to_netcdf(tmp_path / "grid.nc")
    times = [datetime(2024, 3, day) for day in (1, 2, 3, 20)]
    log = pl.DataFrame({"time": times, "lat": 55.0, "lon": [-2.5, 100, 7.5, 0]})
    table = leadline.read(log, weather=tmp_path / "grid.nc")
    assert table["hindcast wave_height"].to_list() == [2.5, None, 4.5, None]


@pytest.mark.parametrize("fault", ["unfinished", "cut"])
def test_a_damaged_wav_gives_the_sound_that_it_has(fault, tmp_path):
    with soundfile.SoundFile(path := tmp_path / "a.wav", "w", 8000, 1, "PCM_16") as sound:
        sound.comment = "Recorded at 12:00:00 01/03/2024 (UTC-3:30) by AudioMoth"
        sound.write(np.sin(np.arange(8000)) / 2)
    data = path.read_bytes()
    at = data.index(b"data") + 4
    path.write_bytes(data[:-4000] if fault == "cut" else data[:at] + bytes(4) + data[at + 4 :])
    (file,) = leadline.inspect(path).files
    assert file["frames"] == (6000 if fault == "cut" else 8000) and len(file["notes"]) == 1
    assert file["start"] == "2024-03-01T15:30:00"


def test_ordinary_columns_are_left_as_they_are(read):
    lines = "".join(
        f"{i}.0,3,101325,80,1:2{i * 7 % 10}.5,{'NR12'[i % 4]},{99 if i == 9 else 20 + i % 8}\n"
        for i in range(60)
    )
    table = read("t,mode,pressure,rpm,lap_time,gear,load_pct\n" + lines)
    assert table.row(9)[3:] == (3, 101325, 80, 83.5, "R", 99)


def test_a_sensor_that_changes_its_unit_in_long_format(read):
    text = rows("{t},heat,20,degC\n{t},rise,10,K").replace("20,degC", "68,degF", 9)
    table = read("time,sensor,value,unit\n" + text.replace("10,K", "18,degF", 9))
    assert table["heat"].to_list() == pytest.approx([68] * 60)
    assert table["rise"].to_list() == pytest.approx([18] * 60)


def test_convert_names_the_cell_that_it_empties(command, tmp_path):
    lines = "".join(f"{i},{'about 5' if i == 7 else i / 3}\n" for i in range(60))
    (path := tmp_path / "a.csv").write_text("t,speed\n" + lines)
    status, table, remarks = command("convert", path, "--out", "-")
    assert (status, len(table.splitlines())) == (0, 61)
    assert "speed" in remarks
    assert "1 row: 7" in remarks
