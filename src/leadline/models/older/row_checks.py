"""The checks on each row alone that cleaners of releases up to 0.3 hold."""

import numpy as np

from leadline.cleaning.faults import SURE, FaultKind, suspecting
from leadline.core.log import Log, Mark
from leadline.core.step import RowStep


class RowChecks(RowStep, saved_as="row-checks"):
    """What reading found wrong with a row, and values outside their `possible` range."""

    sensors: tuple[str, ...]
    possible: dict[str, tuple[float, float]]

    def transform(self, chunk: Log) -> Log:
        for mark, kind in (
            (Mark.SHIFTED, FaultKind.SHIFTED_COLUMNS),
            (Mark.WRONG_TIME, FaultKind.WRONG_TIME),
        ):
            chunk = suspecting(chunk, SURE * chunk.marked(mark), kind)
        channels = dict(chunk.channels)
        for name, (low, high) in self.possible.items():
            values = channels[name]
            if (wrong := (values < low) | (values > high)).any():
                number = self.sensors.index(name)
                chunk = suspecting(chunk, SURE * wrong, FaultKind.IMPOSSIBLE_VALUE, number)
                channels[name] = np.where(wrong, np.nan, values)
        return chunk.with_channels(channels)
