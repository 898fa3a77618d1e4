"""Each format, written with its own library where that can write, and read back."""

import struct
from datetime import UTC, datetime, timedelta
from pathlib import Path

import gpxpy.gpx
import h5py
import netCDF4
import nptdms
import numpy as np
import pyais
import pytest
import scipy.io
from pyulog import ULog
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

import leadline

START = datetime(2024, 3, 1, 10, tzinfo=UTC)
SPEEDS = (5 + np.arange(30) / 8).tolist()


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ros(kind):
    store = get_typestore(Stores.ROS1_NOETIC if kind == "bag" else Stores.LATEST)
    serialised = store.serialize_ros1 if kind == "bag" else store.serialize_cdr
    plugin = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
    bag = (
        rosbag1.Writer("a.bag")
        if kind == "bag"
        else rosbag2.Writer("a", version=9, storage_plugin=plugin)
    )
    twist, vector = (store.types[f"geometry_msgs/msg/{name}"] for name in ("Twist", "Vector3"))
    with bag:
        velocity = bag.add_connection("/cmd", twist.__msgtype__, typestore=store)
        camera = bag.add_connection("/camera", "sensor_msgs/msg/Image", typestore=store)
        for step, speed in enumerate(SPEEDS):
            moment = (int(START.timestamp()) + step) * 10**9
            message = twist(vector(speed, 0, 0), vector(0, 0, 1))
            bag.write(velocity, moment, serialised(message, twist.__msgtype__))
            bag.write(camera, moment, b"never decoded")
    return "a.bag" if kind == "bag" else "a", "cmd.linear.x"


def px4():
    def message(kind, payload):
        return struct.pack("<HB", len(payload), ord(kind)) + payload

    data = b"ULog\x01\x12\x35\x01" + bytes(8) + message("F", b"air:uint64_t timestamp;float speed;")
    data += message("A", b"\0\0\0air")
    for step, speed in enumerate(SPEEDS, 1):
        data += message("D", struct.pack("<HQf", 0, step * 10**6, speed))
    Path("seed.ulg").write_bytes(data)
    ULog("seed.ulg").write_ulog("a.ulg")
    return "a.ulg", "air.speed"


def ardupilot():
    layout = struct.Struct("<3sBB4s16s64s")
    data = layout.pack(
        b"\xa3\x95\x80", 128, 89, b"FMT", b"BBnNZ", b"Type,Length,Name,Format,Columns"
    )
    data += layout.pack(b"\xa3\x95\x80", 9, 15, b"ARSP", b"Qf", b"TimeUS,Airspeed")
    for step, speed in enumerate(SPEEDS, 1):
        data += b"\xa3\x95\x09" + struct.pack("<Qf", step * 10**6, speed)
    Path("a.BIN").write_bytes(data)
    return "a.BIN", "ARSP.Airspeed"


def tdms(timed):
    timing = {"wf_increment": 1.0, "wf_start_time": np.datetime64("2024-03-01T10:00")}
    channels = [nptdms.ChannelObject("run", "speed", np.array(SPEEDS), timing if timed else {})]
    channels += [nptdms.ChannelObject("run", "Time", np.arange(30.0))] * (not timed)
    with nptdms.TdmsWriter("a.tdms") as writer:
        writer.write_segment(channels)
    return "a.tdms", "speed"


def matlab(kind):
    run = {"time": np.arange(30.0), "speed": SPEEDS}
    if kind == "7.3":
        with h5py.File("a.mat", "w", userblock_size=512) as file:
            for name, values in run.items():
                file[f"run/{name}"] = [values]
        with Path("a.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
        return "a.mat", "speed"
    slow = {"slow": {"time": [0.0, 10, 20], "heat": [1.0, 2, 3]}} if kind == "two rates" else {}
    scipy.io.savemat("a.mat", {"run": run, "gain": 2.0} | slow)
    return "a.mat", "run.speed" if slow else "speed"


def netcdf(kind):
    with netCDF4.Dataset("a.nc", "w", format=kind) as file:
        file.createDimension("time", 30), file.createDimension("station", 1)
        time = file.createVariable("time", "f8", "time")
        time.units, time[:] = "hours since 2024-03-01 10:00", np.arange(30) / 3600
        file.createVariable("speed", "f4", ("station", "time"))[:] = [SPEEDS]
    return "a.nc", "speed"


def gpx():
    document, segment = gpxpy.gpx.GPX(), gpxpy.gpx.GPXTrackSegment()
    document.tracks.append(gpxpy.gpx.GPXTrack())
    document.tracks[0].segments.append(segment)
    for step, speed in enumerate(SPEEDS):
        time = START + timedelta(seconds=step)
        segment.points.append(gpxpy.gpx.GPXTrackPoint(57, 11, time=time, speed=speed))
    Path("a.gpx").write_text(document.to_xml("1.0"))
    return "a.gpx", "speed"


def text(head, line, column="speed"):
    rows = (line.format(step=step, speed=speed) for step, speed in enumerate(SPEEDS))
    Path("a.txt").write_text(head + "".join(rows))
    return "a.txt", column


END = "***End_of_Header***\n"
LABVIEW = f"LabVIEW Measurement\t\nSeparator\tTab\n{END}\nChannels\t1\nDate\t2024/03/01\n"
LABVIEW += f"Time\t10:00:00\nDelta_X\t1\n{END}X_Value\tspeed\tComment\n"
SEA_BIRD = "* Sea-Bird SBE 9\n# name 0 = timeS: Time\n# name 1 = speed: Speed [m/s]\n"
SEA_BIRD += "# start_time = Mar 01 2024 10:00:00\n*END*\n"
VBO = "File created\n[header]\nvelocity kmh\n[column names]\ntime velocity\n[data]\n"
INFLUX = "#datatype,string,long\n,result,table,_time,_value,_field,host\n"
WRITERS = {
    **{f"ROS {kind}": lambda kind=kind: ros(kind) for kind in ("bag", "db3", "mcap")},
    "PX4": px4,
    "ArduPilot": ardupilot,
    "TDMS waveform": lambda: tdms(True),
    "TDMS table": lambda: tdms(False),
    **{f"MATLAB {kind}": lambda kind=kind: matlab(kind) for kind in ("5", "7.3", "two rates")},
    **{f"NetCDF {kind}": lambda kind=kind: netcdf(kind) for kind in ("NETCDF4", "NETCDF3_CLASSIC")},
    "GPX": gpx,
    "LabVIEW": lambda: text(LABVIEW, "\t{speed}\n"),
    "Sea-Bird": lambda: text(SEA_BIRD, " {step}.0 {speed}\n"),
    "VBO": lambda: text(VBO, "1000{step:02}.00 +0{speed}\n", "velocity"),
    "InfluxDB": lambda: text(
        INFLUX,
        ",,0,2024-03-01T10:00:{step:02}Z,{speed},speed,a\n,,1,2024-03-01T10:00:{step:02}Z,0,speed,b\n",
        "a speed",
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_format_reads_back(name):
    path, column = WRITERS[name]()
    assert leadline.read(path)[column].to_list() == SPEEDS
    (file,) = leadline.inspect(path).files
    assert name.split()[0] in file["format"] and file["time"]["interval"] == 1
    assert file["time"]["start"].startswith(("2024-03-01T10:00:00", "10:00:00", "PT"))
    assert ("camera × 30" in str(file["notes"])) == name.startswith("ROS")


def test_ais():
    sentences = pyais.encode_dict(
        {"type": 5, "mmsi": 265000001, "shipname": "ADA", "ship_type": 70}
    )
    for speed in (5.5, 6, 102.3):
        report = {"type": 1, "mmsi": 265000001, "lat": 57.5, "lon": 11.25, "speed": speed}
        sentences += pyais.encode_dict(report)
    lines = (f"2024-03-01 10:00:0{step} {line}\n" for step, line in enumerate(sentences))
    Path("a.nmea").write_text("".join(lines))
    table = leadline.read("a.nmea")
    assert table["speed_over_ground"].to_list() == [5.5, 6, None]
    assert table.select("mmsi", "ship_name", "latitude").row(0) == ("265000001", "ADA", 57.5)
    assert table["time"][0] == START + timedelta(seconds=2)
