"""Latitude and longitude as range and bearing from a point."""

import re

import numpy as np

from leadline.core.errors import InputError
from leadline.core.log import Log
from leadline.core.names import LATITUDE_WORDS, LONGITUDE_WORDS, names_a_coordinate

RANGE, BEARING = "range", "bearing"
_EARTH_RADIUS = 6_371_008.8


def position_columns(log: Log) -> tuple[str, str] | None:
    def named(spellings: set[str]) -> str | None:
        return next((name for name in log.numeric() if names_a_coordinate(name, spellings)), None)

    latitude, longitude = named(LATITUDE_WORDS), named(LONGITUDE_WORDS)
    return (latitude, longitude) if latitude and longitude else None


def with_range_and_bearing(log: Log, origin: str) -> Log:
    """Add the great-circle range in metres and the bearing in degrees, seen from `origin`."""
    given = re.fullmatch(r"\s*([-+]?\d+\.?\d*)\s*[,; ]\s*([-+]?\d+\.?\d*)\s*", origin)
    if not given or abs(float(given[1])) > 90 or abs(float(given[2])) > 360:
        raise InputError(f"--origin takes degrees as LAT,LON, such as 57.7,11.8, not {origin!r}.")
    columns = position_columns(log)
    if columns is None:
        return log
    north, east = np.radians([float(given[1]), float(given[2])])
    latitude, longitude = (np.radians(log.channels[name]) for name in columns)
    across = np.cos(latitude) * np.sin(longitude - east)
    toward = np.cos(latitude) * np.cos(longitude - east)
    along = np.cos(north) * np.sin(latitude) - np.sin(north) * toward
    up = np.sin(north) * np.sin(latitude) + np.cos(north) * toward
    derived = {
        RANGE: _EARTH_RADIUS * np.arctan2(np.hypot(across, along), up),
        BEARING: np.degrees(np.arctan2(across, along)) % 360,
    }
    return log.with_channels(log.channels | derived)
