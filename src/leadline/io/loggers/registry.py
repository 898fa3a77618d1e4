"""The table of loggers' formats, and what all their libraries have in common."""

import importlib
import io
import logging
import math
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from leadline.core.errors import InputError, listed, missing_extra
from leadline.core.resolving import narrowed
from leadline.core.settings import ReadSettings
from leadline.io.limits import NotData
from leadline.io.loggers.topics import SET_BACK, Decoded, FileRequest, TopicMerger, Wanted
from leadline.io.parsing.cells import Cells
from leadline.io.sources import Source

HEAD_BYTES = 2**16


class Logger(NamedTuple):
    """`decoder` names a function of this package, from a `FileRequest` to pieces of the file.

    `signature` is searched for in the file's first bytes. Some libraries go by the `suffix`.
    """

    name: str
    signature: bytes
    decoder: str
    suffix: str = ""


_TEXT = rb"\A(?:\xef\xbb\xbf)?"
# Comments, and then a few lines that may be titles or torn.
_COMMENTS = _TEXT + rb"(?:[#;/][^\n]*\n|\r?\n)*+(?:[^\n]*\n){0,20}?"
LOGGERS = (
    Logger(
        "candump",
        _COMMENTS + rb" *\([\d.: -]+\) +\S+ +(?:[RT]X \S \S +)?[\dA-Fa-f]{3,8}(?:#| +\[)",
        "can.candump",
    ),
    Logger(
        "Vector ASC", _TEXT + rb"(?://.*\n)*(?:date .*\n)?base +(?:hex|dec)", "can.trace", ".asc"
    ),
    Logger("Vector BLF", rb"\ALOGG", "can.trace", ".blf"),
    Logger("PEAK TRC", _TEXT + rb";\$FILEVERSION", "can.trace", ".trc"),
    Logger("ASAM MDF", rb"\A(?:MDF {5}|UnFinMF )", "mdf.decode", ".mf4"),
    Logger("ROS 1 bag", rb"\A#ROSBAG V", "ros.decode", ".bag"),
    Logger("ROS 2 MCAP", rb"\A\x89MCAP", "ros.decode", ".mcap"),
    Logger("ROS 2 bag", rb"(?s)\ASQLite format 3.*CREATE TABLE topics", "ros.decode", ".db3"),
    Logger("PX4 ULog", rb"\AULog\x01", "flight.px4"),
    Logger("ArduPilot", rb"\A(?:\xa3\x95\x80|FMT, ?128, ?89)", "flight.ardupilot"),
    Logger(
        "NMEA 2000",
        _COMMENTS + rb"(?:\d{4}-[\d.:TZ-]+,\d,\d{5,6},\d+,\d+,\d+(?:,[\da-fA-F]{2}){3,}+\r?\n"
        rb"|A\d{6}\.\d+ [\dA-F]{5} [\dA-F]{5}|[\d:.]{12} [RT] [\dA-F]{8} )",
        "nmea_2000.lines",
    ),
    Logger(
        "AIS",
        # With sentences of the ship's own instruments it is NMEA 0183.
        rb"\A(?=(?:.*+\n){0,20}?.*![A-Z]{2}VD[MO],)(?!(?s:.*)\$(?!P|..ALR|..TXT|..VSI)[A-Z0-9]{5},)",
        "ais.decode",
    ),
    Logger("TDMS", rb"\ATDSm", "arrays.tdms"),
    Logger("MATLAB", rb"\AMATLAB \d\.\d MAT-file", "arrays.matlab"),
    Logger("NetCDF", rb"\A(?:CDF[\x01\x02\x05]|\x89HDF\r\n)", "arrays.netcdf"),
    Logger("GPX", _TEXT + rb"\s*(?:<[?!][^>]*>\s*)*+<gpx[\s>]", "gpx.decode"),
    Logger("LabVIEW", _TEXT + rb"LabVIEW Measurement", "instruments.labview"),
    Logger("Sea-Bird", rb"(?s)\A\* ?Sea-Bird.*\n# name 0 =", "instruments.sea_bird"),
    Logger("Racelogic VBO", rb"(?s)\A.{0,200}\[header\].*\[column names\]", "instruments.vbo"),
    Logger(
        "InfluxDB",
        _TEXT + rb'(?:.*+\n){0,20}?(?:"")?[,;\t]"?result"?[,;\t]"?table\b.*_time',
        "influx.decode",
    ),
)
# Formats that are known and not read: the signature, the name, and what to do.
_UNPACK, _EXPORT = "Unpack it first", "Export it as CSV from its own software"
_UNREAD = (
    (
        rb"\A(?:\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!|.{257}ustar)",
        "a packed archive",
        _UNPACK,
    ),
    (rb"\ASQLite format 3", "an SQLite database", "Export a table of it as CSV"),
    (rb"\A(?:ARROW1|\x93NUMPY)", "an Arrow or NumPy file", "Save it as Parquet"),
    (rb"\A.{8}\.FIT", "a Garmin FIT file", "Export it as GPX"),
    (rb"\A\xb5\x62[\x01-\x28]", "a u-blox UBX log", "Log NMEA 0183 instead"),
    (rb"\A(?:\xd4\xc3\xb2\xa1|\xa1\xb2\xc3\xd4|\n\r\r\n)", "a packet capture", _EXPORT),
    (rb"\A\x00[\x04-\x08].{6}[\xfd\xfe]", "a MAVLink telemetry log", "Use the vehicle's own log"),
    (rb'\A"TOB[123]"', "a Campbell TOB file", "Convert it to TOA5"),
    (rb"\A\* ?Sea-Bird", "a raw Sea-Bird file", "Convert it to .cnv"),
    (rb"\AH Product:Blackbox", "a Betaflight Blackbox log", _EXPORT),
    (rb"\AMULTI_STREAM_FILE", "a Dewesoft file", _EXPORT),
    (rb"\AGRIB", "a GRIB forecast", "Convert it to NetCDF, and give that to --weather"),
    (rb"\A *\w*can\d+ +[\dA-F]{3,8} +\[\d", "a candump without times", "Log with candump -l"),
)
_LIBRARY_IN_USE = threading.RLock()


def logger_of(head: bytes) -> Logger | None:
    """The format that a file's first bytes show. One that is known and not read is refused."""
    if found := next((own for own in LOGGERS if re.match(own.signature, head)), None):
        return found
    for signature, name, advice in _UNREAD:
        if re.match(signature, head, re.DOTALL):
            raise NotData(f"it is {name}, which Leadline does not read. {advice}.")
    return None


def logger_cells(
    logger: Logger, source: Source, settings: ReadSettings, piece_bytes: int | None
) -> Iterator[Cells]:
    """A file's cells. If --input names none of its channels, it has them all, to be listed."""
    clock, wanted, waiting = TopicMerger(logger.name, settings), Wanted(settings), list[Decoded]()
    has_rows, latest = False, -math.inf
    options = ("interpolate", *["dbc"] * logger.decoder.startswith(("can", "mdf")))
    with source.local_path(logger.suffix) as path:
        for piece in _pieces(logger, FileRequest(path, settings, wanted, piece_bytes)):
            if isinstance(piece, Cells):
                has_rows = True
                yield replace(piece, format=logger.name)
                continue
            # A slow topic may be logged late, so only the fullest shows that the clock was reset.
            times = max(
                (own.seconds for own in piece.topics.values()), key=len, default=np.empty(0)
            )
            if len(times) and np.fmin.reduce(times) < latest - SET_BACK:
                has_rows = True
                yield replace(clock.cells(waiting), options=options, chosen=wanted.patterns)
                clock, waiting = TopicMerger(logger.name, settings), []
            elif piece_bytes and any(own.topics for own in waiting):
                cells, waiting = clock.cells(waiting, last=False), []
                has_rows |= cells.frame.height > 0
                yield replace(cells, options=options, chosen=wanted.patterns)
            latest = times[-1] if len(times) else latest
            waiting.append(piece)
    cells = clock.cells(waiting)
    if has_rows or cells.frame.height:
        yield replace(cells, options=options, chosen=wanted.patterns)
    elif wanted.patterns:
        everything = replace(settings.guessed, chosen=())
        yield from logger_cells(
            logger,
            source,
            replace(narrowed(settings, ReadSettings), guessed=everything),
            piece_bytes,
        )
    else:
        left = "".join(
            f" It has {why}: {listed(names, 3)}." for why, names in cells.set_aside.items()
        )
        raise InputError(f"it is in the format {logger.name}, and has no numbers to read.{left}")


def _pieces(logger: Logger, request: FileRequest) -> Iterator[Decoded | Cells]:
    module, function = logger.decoder.split(".")
    pieces = getattr(importlib.import_module(f"{__package__}.{module}"), function)(request)
    while True:
        with _library(logger.name):
            piece = next(pieces, None)
        if piece is None:
            return
        yield piece


@contextmanager
def _library(format: str) -> Iterator[None]:
    """These libraries print, warn, raise errors of any kind, and are not safe on threads."""
    with _LIBRARY_IN_USE, warnings.catch_warnings(), redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        level = logging.root.manager.disable
        logging.disable(logging.CRITICAL)
        try:
            with redirect_stderr(io.StringIO()):
                yield
        except InputError, MemoryError:
            raise
        except ModuleNotFoundError:
            raise missing_extra(f"it is in the format {format}, which", "loggers") from None
        except Exception as error:
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
            raise InputError(f"it cannot be read as {format}: {cause}.") from None
        finally:
            logging.disable(level)
