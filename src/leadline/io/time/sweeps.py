"""Readings that arrive one sensor at a time, gathered into rows by their times."""

import numpy as np

from leadline.core.log import usual_step
from leadline.core.records import Array, Floats, Integers


def sweeps(seconds: Floats, sensors: Integers) -> Integers:
    """The row of each reading, in time order.

    A row ends when a sensor speaks again, or after half the fastest sensor's interval. So
    readings at one moment, or in one burst, share a row.
    """
    order = np.argsort(sensors, kind="stable")
    intervals = np.split(np.diff(seconds[order], prepend=np.nan), starts_of(sensors[order]))
    longest_burst = (
        min((usual_step(each[1:]) for each in intervals if len(each) > 2), default=0) / 2
    )
    rows, row, began = [], -1, -np.inf
    last_row = [-1] * (int(sensors.max()) + 1)
    last_time = [np.nan] * len(last_row)
    for time, sensor in zip(seconds.tolist(), sensors.tolist(), strict=True):
        again = last_row[sensor] == row and time != last_time[sensor]
        if again or not 0 <= time - began <= longest_burst:
            row, began = row + 1, time
        last_row[sensor], last_time[sensor] = row, time
        rows.append(row)
    return np.array(rows)


def starts_of(labels: Array) -> Integers:
    return np.flatnonzero(labels[1:] != labels[:-1]) + 1
