"""Vessels passing a seabed array, each logger on its own clock, with a GPS track as the truth."""

from datetime import datetime

import numpy as np
import polars as pl

from leadline.core.records import Floats
from leadline.simulation.noise import wandering

ORIGIN = (57.6, 11.6)
_NODES = np.array([[0.0, 0.0], [40.0, 0.0], [0.0, 40.0]])
_DEPTH, _FARTHEST, _METRES_PER_DEGREE = 20.0, 700.0, 111_195.0
_START = datetime(2024, 5, 6, 8)
_BANDS = {"low": (152.0, 92.0, 1e-4), "high": (138.0, 76.0, 0.012)}  # source dB, sea dB, loss dB/m


def simulate_passes(
    runs: int = 20, rows: int | None = None, seed: int = 0
) -> dict[str, pl.DataFrame]:
    """Three files per pass, and `truth/gps.csv`. `rows`, if given, sets the length of each pass."""
    random, files, tracks = np.random.default_rng(seed), {}, []
    for number in range(runs):
        closest = np.exp(random.uniform(np.log(10), np.log(250)))
        course = random.uniform(0, 2 * np.pi)
        length = 2 * np.sqrt(_FARTHEST**2 - closest**2)
        speed = length / rows if rows else random.uniform(2, 6)
        time = np.arange(0, length / speed)
        ahead = np.array([np.sin(course), np.cos(course)])
        abeam = np.array([np.cos(course), -np.sin(course)])
        place = np.outer(speed * time - length / 2, ahead) + closest * abeam
        began = time + 3600 * number
        loggers = {
            "acoustic": (_acoustic(random, place, speed), 1),
            "fields": (_fields(random, place, ahead), 2),
            "pressure": (_pressure(random, place, ahead, speed), 4),
        }
        for name, (channels, interval) in loggers.items():
            logged = {
                column: _as_logged(random, values[::interval])
                for column, values in channels.items()
            }
            files[f"pass_{number + 1:02}_{name}.csv"] = _table(began[::interval], logged)
        east, north = (place + random.normal(0, 1, place.shape)).T
        track = {
            "latitude": ORIGIN[0] + north / _METRES_PER_DEGREE,
            "longitude": ORIGIN[1] + east / _METRES_PER_DEGREE / np.cos(np.radians(ORIGIN[0])),
            "range": np.hypot(east, north).round(1),
        }
        tracks.append(_table(began, track))
    return files | {"truth/gps.csv": pl.concat(tracks)}


def _table(seconds: Floats, channels: dict[str, Floats]) -> pl.DataFrame:
    time = np.datetime64(_START, "ms") + (1000 * seconds).astype("timedelta64[ms]")
    return pl.DataFrame({"time": time, **channels}, nan_to_null=True)


def _offsets(place: Floats, node: Floats) -> tuple[Floats, Floats]:
    """The vector from the vessel down to a node, and its length."""
    offset = np.column_stack([node - place, np.full(len(place), -_DEPTH)])
    return offset, np.linalg.norm(offset, axis=1)


def _acoustic(random: np.random.Generator, place: Floats, speed: float) -> dict[str, Floats]:
    """Band levels: spreading between spherical and cylindrical, absorption, and sea noise."""
    count, channels = len(place), {}
    loudness = random.normal(0, 4) + 20 * np.log10(speed / 4)
    for band, (source, sea, absorption) in _BANDS.items():
        radiated = source + loudness + random.normal(0, 1.5) + 0.7 * wandering(random, count, 10)
        ambient = sea + random.normal(0, 2)
        for number, node in enumerate(_NODES, 1):
            distance = _offsets(place, node)[1]
            lost = 17 * np.log10(distance) + absorption * distance
            heard = radiated - lost + wandering(random, count, 3)
            noise = ambient + random.normal(0, 1, count)
            power = 10 ** (heard / 10) + 10 ** (noise / 10)
            channels[f"acoustic_{band}_{number} [dB]"] = 10 * np.log10(power)
    # The third hydrophone's high band has a loose connector, and in some passes hears only itself.
    if random.random() < 0.4:
        channels["acoustic_high_3 [dB]"] = 95 + 4 * wandering(random, count, 40)
    return channels


def _fields(random: np.random.Generator, place: Floats, ahead: Floats) -> dict[str, Floats]:
    """A magnetic dipole, and the electric dipole of the hull's corrosion currents."""
    count, size, channels = len(place), np.exp(random.normal(0, 0.5)), {}
    moment = 3e5 * size * np.array([*(random.normal(0.6, 0.2) * ahead), -1])  # A·m²
    current = 150 * size * np.exp(random.normal(0, 0.3)) * np.array([*ahead, 0])  # A·m
    for number, node in enumerate(_NODES, 1):
        offset, distance = _offsets(place, node)
        for name, dipole, constant, noise in (
            (f"magnetic_{number} [nT]", moment, 100, 0.15),
            (f"electric_{number} [µV/m]", current, 4e4, 0.05),
        ):
            field = 3 * offset * (offset @ dipole / distance**2)[:, None] - dipole
            field = constant * field / distance[:, None] ** 3 + random.normal(0, noise, (count, 3))
            channels[name] = np.linalg.norm(field, axis=1)
    # One electrode drifts.
    channels["electric_2 [µV/m]"] += random.normal(0, 30) + np.cumsum(random.normal(0, 2, count))
    return channels


def _pressure(
    random: np.random.Generator, place: Floats, ahead: Floats, speed: float
) -> dict[str, Floats]:
    """The pressure around a moving body, under swell and tide."""
    volume, channels = 800 * np.exp(random.normal(0, 0.5)), {}
    for number, node in enumerate(_NODES, 1):
        offset, distance = _offsets(place, node)
        along = offset[:, :2] @ ahead / distance
        wake = 1025 * speed**2 * volume / (2 * np.pi) * (3 * along**2 - 1) / distance**3
        channels[f"pressure_{number} [Pa]"] = wake + 4 * wandering(random, len(place), 4)
    return channels | {
        "water_temperature [°C]": random.normal(9, 1) + 0.05 * wandering(random, len(place), 60)
    }


def _as_logged(random: np.random.Generator, values: Floats) -> Floats:
    """With a spike now and then, and short gaps."""
    values = values + (random.random(len(values)) < 0.002) * 10 * values.std()
    for start in np.flatnonzero(random.random(len(values)) < 0.003):
        values[start : start + random.integers(1, 8)] = np.nan
    return values.round(3)
