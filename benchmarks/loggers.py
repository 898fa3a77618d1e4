"""Loggers' formats, beside a plain use of each one's own library."""

import sys
from unittest.mock import patch

import numpy as np

import leadline
from benchmarks.harness import DATA, process, scratch, table, timed
from benchmarks.harness import leadline as command

FOLDER = DATA / "loggers"
_LOOP = """
import can, cantools, collections, sys
database = cantools.database.load_file(sys.argv[2], strict=False)
known = {message.frame_id: message for message in database.messages}
columns = collections.defaultdict(list)
for frame in can.LogReader(sys.argv[1]):
    if message := known.get(frame.arbitration_id):
        columns[message.name].append(frame.timestamp)
        for name, value in message.decode(frame.data, False, allow_truncated=True).items():
            columns[name].append(value)
"""


def _long_log(megabytes):
    """The real log again and again, with its time running on."""
    lines = [line[1:].partition(")") for line in (FOLDER / "candump.log").read_text().splitlines()]
    times = np.array([float(line[0]) for line in lines])
    with (path := scratch() / "long.log").open("w") as file:
        while file.tell() < megabytes * 1e6:
            file.writelines(f"({t:.6f}){own[2]}\n" for t, own in zip(times, lines, strict=True))
            times += np.ptp(times) + 0.001
    return path


def _after_imports(path, dbc):
    """The seconds of the decoding alone: python-can takes almost a second to import."""
    leadline.read(FOLDER / "candump.log", dbc=dbc)
    with patch.object(sys, "argv", ["", str(path), str(dbc)]):
        loop = timed(lambda: exec(_LOOP, {}))[1]
    ours = timed(lambda: leadline.read(path, dbc=dbc))[1]
    return "100 MB, in Python", ours, "", loop, "", loop / ours


def large_can_log():
    dbc, rows = FOLDER / "candump.dbc", []
    for megabytes in (100, 400):
        path = _long_log(megabytes)
        ours = command("convert", path, "--dbc", dbc, "--out", scratch() / "can.parquet")
        loop = process(sys.executable, "-c", _LOOP, path, dbc) if megabytes == 100 else None
        theirs = (loop.seconds, loop.gigabytes, loop.seconds / ours.seconds) if loop else [""] * 3
        rows.append((f"{megabytes} MB", ours.seconds, ours.gigabytes, *theirs))
        if loop:
            rows.append(_after_imports(path, dbc))
    table(["candump", "Leadline, s", "GB", "python-can and cantools, s", "GB", "Ratio"], rows)


def _mdf(path):
    from asammdf import MDF

    return MDF(path).extract_bus_logging({"CAN": [(FOLDER / "j1939_demo.dbc", 0)]}).to_dataframe()


def _ros(path):
    from rosbags.highlevel import AnyReader

    with AnyReader([path]) as reader:
        return [reader.deserialize(data, own.msgtype) for own, _, data in reader.messages()]


def _ardupilot(path):
    from pymavlink.DFReader import DFReader_binary

    return [message.to_dict() for message in iter(DFReader_binary(str(path)).recv_msg, None)]


def _nmea_2000(path):
    from nmea2000 import NMEA2000Decoder

    decoder = NMEA2000Decoder()
    return [decoder.decode(line) for line in path.read_text().splitlines() if line[0] != "#"]


def _netcdf(path):
    import netCDF4

    with netCDF4.Dataset(path) as file:
        return [variable[:] for variable in file.variables.values()]


def other_loggers():
    import nptdms
    import pyais
    import pyulog
    import scipy.io

    libraries = {
        "truck_j1939.MF4": _mdf,
        "ros2_turtlebot.mcap": _ros,
        "px4.ulg": lambda path: pyulog.ULog(str(path)),
        "ardupilot.BIN": _ardupilot,
        "n2k_actisense.raw": _nmea_2000,
        "ais.nmea": lambda path: [m.decode() for m in pyais.FileReaderStream(path) if m.payload],
        "ni.tdms": lambda path: [
            c[:] for g in nptdms.TdmsFile(path).groups() for c in g.channels()
        ],
        "digatron.mat": scipy.io.loadmat,
        "pco2.nc": _netcdf,
    }
    rows = []
    for name, bare in libraries.items():
        path, dbc = FOLDER / name, [FOLDER / "j1939_demo.dbc"] * name.endswith("MF4")
        ours = timed(lambda: leadline.read(path, dbc=dbc), 5)[1]  # noqa: B023
        theirs = timed(lambda: bare(path), 5)[1]  # noqa: B023
        rows.append((name, 1000 * ours, 1000 * theirs, ours / theirs))
    table(["File", "Leadline, ms", "Its library alone, ms", "Ratio"], rows)


BENCHMARKS = [large_can_log, other_loggers]
