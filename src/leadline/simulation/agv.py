"""Telemetry of an automated guided vehicle that fetches loads and sometimes charges."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl

from leadline.core.records import Floats
from leadline.simulation.noise import lagged, wandering

_STATIONS = np.array([[0, 0], [34, 0], [34, 18], [12, 26], [-8, 18], [20, 10]], float)
_MASS, _ROLLING, _EFFICIENCY, _IDLE_POWER = 250.0, 0.03, 0.6, 140.0
_CELLS, _CAPACITY_WH, _CHARGE_POWER = 14, 600.0, 900.0


def simulate_agv(runs: int = 12, rows: int = 1800, seed: int = 0) -> dict[str, pl.DataFrame]:
    """A table per shift, by file name, with a row a second."""
    random = np.random.default_rng(seed)
    return {
        f"shift_{run + 1:02}.csv": _shift(
            random, rows, datetime(2024, 3, 4, 6) + timedelta(days=run)
        )
        for run in range(runs)
    }


def simulate_discharge(rows: int = 6000, seed: int = 0) -> pl.DataFrame:
    """One shift on a full battery that is never recharged."""
    return _shift(np.random.default_rng(seed), rows, datetime(2024, 3, 4, 6), recharges=False)


def _resting_voltage(charge: Floats) -> Floats:
    return _CELLS * (3.35 + 0.75 * charge - 0.25 * np.exp(-12 * charge))


def _shift(
    random: np.random.Generator, rows: int, start: datetime, recharges: bool = True
) -> pl.DataFrame:
    x, y, load, charging = _errands(random, rows)
    charging &= recharges
    east, north = (lagged(np.diff(axis, prepend=axis[0]), 2) for axis in (x, y))
    speed = np.hypot(east, north)
    heading = np.arctan2(east, north)
    turning = np.diff(np.unwrap(heading), prepend=heading[0]) * speed
    force = (_MASS + load) * (_ROLLING * 9.81 + np.maximum(np.diff(speed, prepend=0), 0))
    power = _IDLE_POWER + force * speed / _EFFICIENCY + 8 * wandering(random, rows, 20)
    drawn = power - _CHARGE_POWER * charging
    charge = np.clip(random.uniform(0.45, 0.95) - np.cumsum(drawn) / 3600 / _CAPACITY_WH, 0.02, 1)
    if not recharges:
        # As the voltage falls, each watt-hour takes more of the charge.
        levels = np.linspace(1, 0, 200)
        energy = np.cumsum(volts := _resting_voltage(levels)) / volts.sum() * _CAPACITY_WH
        charge = np.interp(np.cumsum(drawn) / 3600, energy - energy[0], levels)
    ambient = random.uniform(12, 28)
    temperature = ambient + lagged(np.append(0, np.abs(drawn[1:])) / 60, 600)
    resting = _resting_voltage(charge)
    current = drawn / resting
    resistance = 0.06 * np.exp((20 - temperature) / 30)
    voltage = resting - resistance * (current + lagged(current, 40))

    def sensed(values: Floats, noise: float, decimals: int) -> Floats:
        return np.round(values + noise * random.normal(size=rows), decimals)

    measured_speed = sensed(speed, 0.01, 2)
    return pl.DataFrame(
        {
            "time": pl.datetime_range(start, start + timedelta(seconds=rows - 1), "1s", eager=True),
            "state_of_charge [%]": np.round(100 * charge, 1),
            "cell_voltage [V]": sensed(voltage / _CELLS, 0.004, 3),
            "current [A]": sensed(current, 0.1, 2),
            "power [W]": sensed(power, 5, 0),
            "cumulative_energy [Wh]": np.round(np.cumsum(power) / 3600, 1),
            "battery_temperature [°C]": sensed(temperature, 0.1, 1),
            "speed [m/s]": measured_speed,
            "speed_copy [m/s]": measured_speed,
            "left_wheel [m/s]": sensed(speed + 0.25 * turning, 0.01, 2),
            "right_wheel [m/s]": sensed(speed - 0.25 * turning, 0.01, 2),
            "x [m]": sensed(x, 0.02, 2),
            "y [m]": sensed(y, 0.02, 2),
            "heading [deg]": sensed(np.degrees(heading), 0.3, 1) % 360,
            "load [kg]": sensed(load, 1, 0),
            "mode": np.where(charging, "charging", np.where(speed > 0.05, "driving", "waiting")),
            "charging": charging,
            "wifi [dBm]": sensed(-60 + 5 * wandering(random, rows, 30), 1, 0),
            "emergency_stop": np.zeros(rows, bool),
            "firmware": np.full(rows, 7),
        }
    )


def _errands(random: np.random.Generator, rows: int) -> tuple[Floats, Floats, Floats, np.ndarray]:
    """Position, load and whether it charges, each second. Station 0 has the charger."""
    legs, here, filled = [], 0, 0
    while filled < rows:
        there = int(here + random.integers(1, len(_STATIONS))) % len(_STATIONS)
        seconds = int(np.linalg.norm(_STATIONS[there] - _STATIONS[here]) / random.uniform(0.6, 1.2))
        charges = there == 0 and random.random() < 0.4
        wait = random.integers(60, 180) if charges else random.integers(5, 40)
        share = np.minimum(np.arange(seconds + wait) / seconds, 1)[:, None]
        place = _STATIONS[here] + share * (_STATIONS[there] - _STATIONS[here])
        load = np.full(len(share), random.choice([0.0, 120.0, 250.0, 400.0]))
        legs.append(np.column_stack([place, load, charges & (share == 1)]))
        here, filled = there, filled + len(share)
    x, y, load, charging = np.vstack(legs)[:rows].T
    return x, y, load, charging > 0
