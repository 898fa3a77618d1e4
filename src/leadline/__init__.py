"""From the sensor logs of ships and vehicles to models whose stated error holds."""

from leadline.api import clean, inspect, load, predict, select, simulate, study, train
from leadline.errors import InputError

__all__ = [
    "InputError",
    "clean",
    "inspect",
    "load",
    "predict",
    "select",
    "simulate",
    "study",
    "train",
]
