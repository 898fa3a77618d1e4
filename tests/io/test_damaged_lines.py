"""One damaged line costs that line, and the other rows read as before."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
import soundfile

import leadline
from leadline.audio.labels import labelled_clips
from leadline.core.errors import InputError
from leadline.io.account import Account

TIMES = [datetime(2024, 3, 15, 10) + timedelta(seconds=step) for step in range(60)]
SPEEDS = np.random.default_rng(0).uniform(10, 15, 60).round(2).tolist()


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lines(layout):
    return [layout.format(t=t, v=v) for t, v in zip(TIMES, SPEEDS, strict=True)]


def read(*text, end="\n", **options):
    Path("log.txt").write_bytes(("\n".join(text) + end).encode())
    return leadline.read("log.txt", **options)


@pytest.mark.parametrize("place", [0, 30, 60])
@pytest.mark.parametrize("damaged", ['"2024-03-15 ', '"2024-03-15 10:00:00","1', '"a"b"c",+1"'])
def test_stray_quotes(place, damaged):
    rows = lines('"{t}","{v}","sea"')
    table = read('"time","v","mode"', *rows[:place], damaged, *rows[place:])
    assert table["v"].drop_nulls().to_list() == SPEEDS


def test_a_line_break_in_a_cell_is_kept():
    rows = lines("{t},{v},sea")
    rows[5] = rows[5].replace("sea", '"in\nport"')
    table = read("time,v,mode", *rows)
    assert table["v"].to_list() == SPEEDS and table["mode"][5] == "in\nport"


@pytest.mark.parametrize("header", [["time,a,b,c"], []])
@pytest.mark.parametrize("cells", ["ERR,2.5,3.5", "ERR,2.5,2.5,7"])
def test_a_word_in_the_first_row_does_not_make_it_a_header(header, cells):
    table = read(*header, f"{TIMES[0]},{cells}", *lines("{t},{v},{v},{v}")[1:])
    assert table["time"].to_list() == TIMES
    assert table.columns[-1] == ("c" if header else "column_4")


def test_nul_padding_in_a_cell():
    assert read("time,mode,v", *lines("{t},sea\0\0\0,{v}"))["v"].to_list() == SPEEDS


@pytest.mark.parametrize(("name", "meant"), [("*", "column_2"), ("^a$", "a$")])
def test_names_that_look_like_patterns(name, meant):
    assert read(f"time,{name},v", *lines("{t},at sea 1,{v}"))[meant][0] == "at sea 1"


@pytest.mark.parametrize(
    ("layout", "damaged"),
    [
        ("{t}", "2-03-15 10:00:00"),
        ("{t:%m/%d/%Y %H:%M:%S}", "03/15/2024 x0:00:00"),
        ("{t:%H:%M:%S}", "\N{ARABIC-INDIC DIGIT THREE}10:00:00"),
    ],
)
def test_a_damaged_first_time(layout, damaged):
    rows = lines(layout + ",{v}")
    expected = read("time,v", *rows)["time"][1:].to_list()
    assert read("time,v", f"{damaged},1.5", *rows[1:])["time"][1:].to_list() == expected


@pytest.mark.parametrize("frozen", [False, True])
def test_several_wrong_times_in_a_row_keep_their_place(frozen):
    times = [
        datetime(2000, 1, 1, second=0 if frozen else row) if 20 <= row < 28 else time
        for row, time in enumerate(TIMES)
    ]
    (file,) = leadline.inspect(pl.DataFrame({"time": times, "v": SPEEDS})).files
    assert (file["time"]["start"], file["runs"]) == (TIMES[0].isoformat(), 1)
    assert [(note["topic"], note["rows"]) for note in file["notes"]] == [("wrong-time", [(20, 27)])]


def test_a_unit_after_every_time():
    table = read("t,v", *(f"{500 * row} ms,{v}" for row, v in enumerate(SPEEDS)))
    assert table["time"].to_list() == [row / 2 for row in range(60)]


def test_half_a_character_in_json():
    table = read('{"v": 1.5, "a": "\\ud800"}', '{"v": 2.5, "a": "b"}')
    assert table["v"].to_list() == [1.5, 2.5]


@pytest.mark.parametrize(("separator", "mark"), [",.", ";,"])
def test_pairs_with_a_title_and_a_torn_line(separator, mark):
    rows = lines("{t:%H:%M:%S},RPM,800,SPEED,{v}")
    rows = [row.replace(",", separator).replace(".", mark) for row in rows]
    assert read("Trip 4", *rows[:9], "PEED", *rows[9:])["SPEED"].to_list() == SPEEDS


@pytest.mark.parametrize("separator", ",;")
def test_influx_with_a_title_and_torn_lines(separator):
    rows = lines(",,0,{t:%Y-%m-%dT%H:%M:%S}Z,{v},speed")
    text = ["Export", ",result,table,_time,_value,_field", ',,"0', ",,0,2024,,0,1,2,3", *rows]
    assert read(*(line.replace(",", separator) for line in text))["speed"].to_list() == SPEEDS


def test_nmea_2000_with_a_title_and_a_torn_last_line():
    rows = lines("{t:%Y-%m-%d-%H:%M:%S}.000,2,127250,7,255,8,00,10,27,ff,7f,ff,7f,fc")
    table = read("Trip", "of today", *rows, "2024-03-1", end="")
    assert table["time"].dt.replace_time_zone(None).to_list() == TIMES


def test_line_noise_does_not_turn_ais_into_nmea():
    report = "!AIVDM,1,1,,A,13u?etPv2;0n:dDPwUM1U1Cb069D,0*24"
    assert read(report, "!AI$DM", report)["mmsi"].to_list() == ["265547250"] * 2


def test_an_asc_file_from_german_windows():
    Path("a.dbc").write_text('VERSION ""\nBO_ 256 A: 1 X\n SG_ v : 0|8@1+ (1,0) [0|255] "" X\n')
    frames = "".join(f" {step}.0 1 100 Rx d 1 0{step}\n" for step in range(5))
    head = "date Fr Mär 15 10:00:00 2024\nbase hex timestamps absolute\ninternal events logged\n"
    Path("a.asc").write_text(head + frames, "cp1252")
    assert leadline.read("a.asc", dbc="a.dbc")["v"].to_list() == [0, 1, 2, 3, 4]


def test_a_workbook_whose_second_header_has_another_sensor():
    book, rows = openpyxl.Workbook(), [(step, v, v) for step, v in enumerate(SPEEDS)]
    for row in [("time", "speed", "trim"), *rows[:30], ("time", "speed", "power"), *rows[30:]]:
        book.active.append(row)
    book.save("a.xlsx")
    with pytest.raises(InputError, match="second header"):
        leadline.read("a.xlsx")


def clips(*rows):
    soundfile.write("a.wav", np.zeros(800), 8000)
    Path("labels.csv").write_text("\n".join(["path,label,start,end", *rows]))
    return labelled_clips("labels.csv", None, account := Account())[0], account.notes


def test_times_of_labels():
    found, notes = clips('a.wav,tug,"1,200.5",1300 s', "a.wav,ferry,1:02.5,70", "a.wav,,1,2")
    assert [(clip.start, clip.end) for clip in found] == [(1200.5, 1300), (62.5, 70)]
    assert [note.rows.tolist() for note in notes] == [[2]]


@pytest.mark.parametrize(
    ("row", "words"), [('a.wav,tug,"1,200",1300', "thousands"), ("a.wav,tug,1,5,9", "more cells")]
)
def test_labels_that_could_be_misread(row, words):
    with pytest.raises(InputError, match=words):
        clips("a.wav,ferry,1,2", row, "a.wav,tug,3,4", "a.wav,tug,5,6")
