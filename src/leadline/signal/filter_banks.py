"""The discrete wavelet transform of PyWavelets' `wavedec` and `waverec`, many times as fast.

Each step of either mixes two series into two others through a 2 × 2 filter, so one kernel does
both.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pywt

from leadline.core.compiled import kernel
from leadline.core.records import Floats

_BLOCK = 1024  # values that stay in cache while every tap passes over them


@cache
def _taps(wavelet: str, dtype: np.dtype) -> tuple[Floats, Floats]:
    """The taps that split and those that join, each as steps × outputs × inputs."""
    bank = np.array(pywt.Wavelet(wavelet).filter_bank, dtype)[:, ::-1].reshape(4, -1, 2)
    return bank[:2].transpose(1, 0, 2).copy(), bank[2:, :, ::-1].transpose(1, 2, 0).copy()


def decompose(signal: Floats, wavelet: str, level: int) -> list[Floats]:
    """The smooth part, then the details from coarse to fine, along the last axis.

    >>> decompose(np.array([1.0, 1.0, 3.0, 3.0]), "db1", 2)[:2]
    [array([4.]), array([-2.])]
    """
    signal = signal.astype(np.result_type(signal, np.float32), copy=False)
    taps = _taps(wavelet, signal.dtype)[0]
    smooth, bands = np.atleast_2d(signal), list[Floats]()
    for _ in range(level):
        smooth, detail = _mixed(
            *_phases(np.require(smooth, requirements=["C", "W"]), len(taps)), taps
        )
        bands.insert(0, detail)
    return [band.reshape(*signal.shape[:-1], -1) for band in (smooth, *bands)]


def recompose(bands: Sequence[Floats], wavelet: str) -> Floats:
    """The reverse of `decompose`. A signal of odd length comes back one longer."""
    smooth, *details = (np.atleast_2d(band) for band in bands)
    taps = _taps(wavelet, smooth.dtype)[1]
    for detail in details:
        even, odd = _mixed(np.ascontiguousarray(smooth[:, : detail.shape[1]]), detail, taps)
        smooth = np.stack([even, odd], axis=2).reshape(len(even), -1)
    return smooth.reshape(*bands[0].shape[:-1], -1)


@kernel
def _phases(rows: Floats, steps: int) -> tuple[Floats, Floats]:
    """The even and odd samples of each row, mirrored at its ends as far as the taps reach."""
    count, reach = rows.shape[1], steps - 1
    shape = len(rows), (count + 1) // 2 + 2 * reach
    even, odd = np.empty(shape, rows.dtype), np.empty(shape, rows.dtype)
    for row in range(len(rows)):
        for i in range(shape[1]):
            place = 2 * (i - reach)
            even[row, i] = rows[row, _mirrored(place, count)]
            odd[row, i] = rows[row, _mirrored(place + 1, count)]
    return even, odd


@kernel
def _mirrored(place: int, count: int) -> int:
    if 0 <= place < count:
        return place
    place %= 2 * count
    return min(place, 2 * count - 1 - place)


@kernel
def _mixed(first: Floats, second: Floats, taps: Floats) -> tuple[Floats, Floats]:
    shape = len(first), first.shape[1] - len(taps) + 1
    one, other = np.zeros(shape, first.dtype), np.zeros(shape, first.dtype)
    for row in range(shape[0]):
        for start in range(0, shape[1], _BLOCK):
            ones, others = one[row, start : start + _BLOCK], other[row, start : start + _BLOCK]
            for step in range(len(taps)):
                (a, b), (c, d) = taps[step, 0], taps[step, 1]
                x, y = first[row, start + step :], second[row, start + step :]
                for i in range(len(ones)):
                    ones[i] += a * x[i] + b * y[i]
                    others[i] += c * x[i] + d * y[i]
    return one, other
