"""How bare numbers tell the time: since an epoch, as Excel days, as hhmmss or in a unit."""

import numpy as np
import polars as pl

from leadline.core.durations import SECONDS_IN
from leadline.core.log import usual_step
from leadline.core.names import folded
from leadline.core.records import Floats
from leadline.core.settings import DecimalMark, ReadSettings
from leadline.io.parsing.numbers import as_numbers
from leadline.io.time import stamps

EPOCHS = {"epoch-s": 1.0, "epoch-ms": 1e3, "epoch-us": 1e6, "epoch-ns": 1e9}
_EPOCH_RANGE = (6e8, 4.2e9)  # 1989 to 2103
_LARGEST_TIME = 1e20  # above any date in nanoseconds; larger numbers would overflow
EXCEL_RANGE, EXCEL_1970 = (29_000, 73_000), 25_569


def clock_format(values: Floats) -> str | None:
    """How numbers tell the time of day, if their steps show that they do."""
    values = values[~np.isnan(values)]
    if len(values) < 3:
        return None
    if values.min() >= 0 and values.max() < 1 and _steps_in_days(values):
        return "excel"
    clocks = stamps.unpacked_clocks(values)
    if values.max() < 10_000 or np.isnan(clocks).any():
        return None
    # Read as a plain number, 125959 to 130000 is a leap.
    return "hhmmss" if _count_jumps(stamps.across_midnight(clocks)) < _count_jumps(values) else None


def _count_jumps(values: Floats) -> int:
    steps = np.abs(np.diff(values))
    return int(np.sum(steps > 1.5 * usual_step(steps)))


def _steps_in_days(values: Floats) -> bool:
    """Elapsed seconds step by a round decimal; a minute or an hour, in days, does not."""
    step = usual_step(np.abs(np.diff(values)))
    return step < 1 and abs(step * 1000 - round(step * 1000)) > 1e-3


def numbers_in(column: pl.Series, mark: DecimalMark | None) -> Floats:
    if column.dtype == pl.String:
        column = as_numbers(column.str.strip_chars(), mark)
    return finite_times(column.cast(pl.Float64, strict=False).to_numpy())


def finite_times(values: Floats) -> Floats:
    return np.where(np.abs(values) < _LARGEST_TIME, values, np.nan)


def epoch_format(values: Floats) -> str | None:
    middle = np.nanmedian(values)
    low, high = _EPOCH_RANGE
    return next((name for name, per in EPOCHS.items() if low < middle / per < high), None)


def number_format(name: str, values: Floats, unit: str, settings: ReadSettings) -> str:
    sample = values[:: len(values) // 1000 + 1]
    sample = sample if not np.isnan(sample).all() else values
    middle = np.nanmedian(sample)
    if 1970e10 < middle < 2100e10 or (1970e4 < middle < 2100e4 and "date" in folded(name)):
        return "compact"
    if (epoch := epoch_format(sample)) and SECONDS_IN.get(unit, 0) in (0, 1 / EPOCHS[epoch]):
        return epoch
    if unit in SECONDS_IN:
        return unit
    fallback = settings.guessed.time_format
    if fallback == "hhmmss" or clock_format(values) == "hhmmss":
        return "hhmmss"
    serial = EXCEL_RANGE[0] < middle < EXCEL_RANGE[1]
    if serial and (fallback == "excel" or "date" in folded(name) or _steps_in_days(values)):
        return "excel"
    return "s"
