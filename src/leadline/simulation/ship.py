"""A ship's log, with weather, draft, fouling, manoeuvres, port stays and known faults."""

from datetime import datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from leadline.core.records import Floats
from leadline.simulation.noise import lagged, wandering

FOULING = 0.04  # share of speed lost in a year, at equal power
_STEP = 900  # seconds
_YEAR = 365.25 * 86400
_DOCKING = 5 * _YEAR  # when the hull is cleaned
_FAULTY_SENSORS = ("shaft_power [kW]", "fuel [kg/h]", "speed_through_water [kn]", "torque [kNm]")


def simulate_ship(
    runs: int = 1, rows: int = 17_500, seed: int = 0, faults: bool = True
) -> dict[str, pl.DataFrame]:
    """A log per ship, a row every 15 minutes, and under `truth/` what is wrong in each row."""
    random = np.random.default_rng(seed)
    files: dict[str, pl.DataFrame] = {}
    for number in range(1, runs + 1):
        log, truth = voyages(random, rows)
        if faults:
            log, truth = _with_faults(log, truth, random)
        files |= {f"ship_{number}.csv": log, f"truth/ship_{number}.csv": truth}
    return files


def voyages(
    random: np.random.Generator, rows: int, step: int = _STEP
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """A faultless log, and its truth."""
    ordered, draft, heading = _orders(random, rows, 3600 / step)
    shaft = lagged(ordered, 400 / step + 0.01)
    shaft[shaft < 1] = 0
    turning = shaft > 0
    wind = 7 * np.hypot(*(wandering(random, rows, 1e5 / step) for _ in range(2))) * 0.8
    wind_direction = (250 + 70 * wandering(random, rows, 1e5 / step)) % 360
    waves = 0.3 + 0.022 * lagged(wind, 2e4 / step) ** 2
    ahead = wind * np.cos(np.radians(wind_direction - heading))
    loss = FOULING * (np.arange(rows) * step % _DOCKING) / _YEAR
    # Resistance grows with displacement, head wind, waves and fouling, and the propeller feels it.
    load = (
        (draft / 11) ** (2 / 3)
        * (1 + 0.0005 * ahead * np.abs(ahead) + 0.008 * waves**2)
        / (1 - loss) ** 3
    )
    power = 0.03 * shaft**3 * load**0.3
    speed = lagged((power / (3.2 * load)) ** (1 / 3), 300 / step + 0.01)
    current = 0.5 * wandering(random, rows, 2e4 / step) * turning

    def sensed(values: Floats, share: float, least: float, decimals: int) -> Floats:
        noise = np.hypot(share * values, least) * (1 + 0.15 * waves) * random.normal(size=rows)
        return np.round(values + noise * (values != 0), decimals)

    start = datetime(2023, 1, 2)
    log = {
        "time": pl.datetime_range(
            start, start + timedelta(seconds=step * (rows - 1)), f"{step}s", eager=True
        ),
        "shaft_speed [rpm]": sensed(shaft, 0.002, 0.03, 2),
        "shaft_power [kW]": sensed(power, 0.008, 5, 0),
        "torque [kNm]": sensed(power / np.maximum(shaft, 1) * 30 / np.pi, 0.007, 1, 1),
        "fuel [kg/h]": sensed(turning * (90 + 0.17 * power), 0.012, 3, 1),
        "speed_through_water [kn]": sensed(speed * turning, 0.005, 0.03, 2),
        "speed_over_ground [kn]": sensed(np.abs(speed * turning + current), 0.003, 0.02, 2),
        "draft [m]": sensed(draft, 0, 0.03, 2),
        "heading [deg]": sensed(heading, 0, 1, 1) % 360,
        "wind_speed [m/s]": np.abs(sensed(wind, 0.03, 0.2, 1)),
        "wind_direction [deg]": sensed(wind_direction, 0, 4, 0) % 360,
        "wave_height [m]": sensed(waves, 0.02, 0.01, 2),
    }
    truth = {
        "faulty": np.zeros(rows, bool),
        "sensor": "",
        "kind": "",
        "rare": (shaft > 20) & (shaft < 60),
    }
    return pl.DataFrame(log), pl.DataFrame(truth | {"speed_loss": loss})


def _orders(
    random: np.random.Generator, rows: int, per_hour: float
) -> tuple[Floats, Floats, Floats]:
    """Ordered shaft speed, draft and heading: port, manoeuvres out, sea legs, manoeuvres in."""
    parts, filled, draft = [], 0, 11.0

    def leg(hours: float, shaft: float, heading: float, drafts: tuple[float, float]) -> int:
        count = max(1, round(hours * per_hour))
        parts.append([np.full(count, shaft), np.linspace(*drafts, count), np.full(count, heading)])
        return count

    while filled < rows:
        course, loaded = random.uniform(1, 359), random.uniform(8.5, 13)
        manoeuvres = [(random.uniform(0.3, 0.7), shaft) for shaft in (25, 45, 35, 58)]
        at_sea = [
            (
                random.uniform(12, 40),
                random.uniform(40, 58) if random.random() < 0.08 else random.uniform(70, 88),
            )
            for _ in range(random.integers(3, 8))
        ]
        for hours, shaft in (*manoeuvres, *at_sea, *manoeuvres[::-1]):
            filled += leg(hours, shaft, course + random.normal(0, 15), (draft, draft))
        filled += leg(random.uniform(15, 40), 0, course, (draft, loaded))
        draft = loaded
    shaft, drafts, heading = np.hstack(parts)[:, :rows]
    return shaft, drafts, heading


def _with_faults(
    log: pl.DataFrame, truth: pl.DataFrame, random: np.random.Generator
) -> tuple[pl.DataFrame, pl.DataFrame]:
    channels = {name: log[name].to_numpy().copy() for name in log.columns[1:]}
    sensor, kinds = np.full(log.height, "", object), np.full(log.height, "", object)
    shaft = channels["shaft_speed [rpm]"].copy()

    def write(kind: str, names: tuple[str, ...], start: Any, length: Any) -> None:
        rows = slice(start, start + length)
        if (kinds[max(start - 30, 0) : start + length + 30] != "").any() or shaft[rows].min() < 20:
            return
        sensor[rows], kinds[rows] = names[0], kind
        gain = 1 + random.choice([-1, 1]) * random.uniform(0.1, 0.3)
        for values in map(channels.__getitem__, names):
            wrong = {"gain": values[rows] * gain, "spike": values[rows] * 2, "dead": 0}
            values[rows] = np.round(wrong.get(kind, values[start - 1]), 2)

    # As in the paper, power and shaft speed freeze together, and the ship changes speed meanwhile.
    slowings = np.flatnonzero(
        (shaft[:-3] > 68) & (np.abs(shaft[3:] - shaft[:-3]) > 9) & (shaft[3:] > 38)
    )
    for start in random.permutation(slowings[slowings > 0])[:40]:
        if np.sum(kinds == "frozen") < log.height / 200:
            write("frozen", ("shaft_power [kW]", "shaft_speed [rpm]"), start, 40)
    for kind in random.choice(["gain", "gain", "spike", "dead"], log.height // 1000 + 1):
        length = 1 if kind == "spike" else random.integers(5, 25)
        write(str(kind), (random.choice(_FAULTY_SENSORS),), random.integers(1, log.height), length)
    labels = {"sensor": pl.Series(sensor.tolist()), "kind": pl.Series(kinds.tolist())}
    truth = truth.with_columns(**labels, faulty=pl.Series(kinds != ""))
    return log.with_columns(**channels), truth.with_columns(pl.col("rare") & ~pl.col("faulty"))
