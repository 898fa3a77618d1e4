"""Empirical mode decomposition (Huang and others, 1998)."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import ArrayLike

from leadline.core.compiled import kernel
from leadline.core.errors import InputError
from leadline.core.execution import parallel_map
from leadline.core.records import Floats, Integers

_MOST_SIFTINGS, _SETTLED = 50, 1e-3
_WORTH_TWO_THREADS = 100_000  # samples
_LANES = 8


class Modes(NamedTuple):
    """`imfs` has one per row, the fastest first. With the `residue` they sum to the input."""

    imfs: Floats
    residue: Floats


class _Side(NamedTuple):
    """The upper or lower envelope, with the working space that every sifting reuses."""

    sign: float
    envelope: Floats
    places: Integers
    space: Floats


def emd(x: ArrayLike, max_imfs: int | None = None, siftings: int | None = 10) -> Modes:
    """Split a signal into intrinsic mode functions, until too few extrema are left.

    With `siftings=None` each is sifted until its envelopes' mean holds a thousandth of its energy.
    A plateau is an extremum at its middle, and extrema are mirrored at the ends.

    >>> time = np.arange(2000)
    >>> modes = emd(np.sin(time / 2) + np.sin(time / 40), max_imfs=1)
    >>> bool(np.allclose(modes.residue[100:-100], np.sin(time / 40)[100:-100], atol=0.02))
    True
    """
    residue = np.array(x, float)
    if residue.ndim != 1 or not np.isfinite(residue).all():
        raise InputError("EMD needs one channel of numbers, with none missing.")
    if (max_imfs or 0) < 0 or (siftings is not None and siftings < 1):
        raise InputError("EMD needs at least one sifting, and no negative number of IMFs.")
    count = len(residue)
    most = 2 * count.bit_length() if max_imfs is None else min(max_imfs, 4 * count.bit_length())
    imfs, noise = np.empty((most, count)), 1e-13 * np.abs(residue).max(initial=0)
    knots = count // 2 + 8
    sides = [
        _Side(sign, np.empty(count + _LANES), np.empty(knots, np.int32), np.empty((3, knots)))
        for sign in (1.0, -1.0)
    ]
    for number, imf in enumerate(imfs):
        imf[:] = residue
        if _is_flat(imf, noise) or not _sift(imf, sides, siftings):
            return Modes(imfs[:number], residue)
        residue -= imf
    return Modes(imfs, residue)


def _is_flat(signal: Floats, noise: float) -> bool:
    # A sample settles it at once, for all but the last.
    return bool(np.ptp(signal[:: 1 + len(signal) // 999]) <= noise and np.ptp(signal) <= noise)


def _sift(imf: Floats, sides: list[_Side], siftings: int | None) -> bool:
    """Sift in place. False if there were too few extrema to begin."""
    run = parallel_map if len(imf) >= _WORTH_TWO_THREADS else map
    for done in range(siftings or _MOST_SIFTINGS):
        extrema = list(run(partial(_envelope_of, imf), sides))
        if min(extrema) < 1 or sum(extrema) < 3:
            return done > 0
        change = _subtract_mean(imf, sides[0].envelope, sides[1].envelope)
        if siftings is None and change < _SETTLED:
            break
    return True


def _envelope_of(signal: Floats, side: _Side) -> int:
    return _envelope(signal, *side)


@kernel
def _subtract_mean(signal: Floats, upper: Floats, lower: Floats) -> float:
    """Returns the mean's share of the energy."""
    taken = total = 0.0
    for i in range(len(signal)):
        mean = (upper[i] + lower[i]) / 2
        taken, total = taken + mean * mean, total + signal[i] * signal[i]
        signal[i] -= mean
    return taken / total


@kernel
def _peaks(signal: Floats, sign: float, places: Integers) -> int:
    """Writes the peaks of `sign * signal` into `places`, and returns how many there are."""
    found, level, last = 0, 0, len(signal) - 1
    for start in range(1, last, 64):
        # A bit per sample: the comparisons are vectorised, and only the peaks are visited.
        peaks = np.uint64(0)
        for bit in range(min(64, last - start)):
            i, one = np.uint64(start + bit), np.uint64(1)
            rise, fall = sign * (signal[i] - signal[i - one]), sign * (signal[i] - signal[i + one])
            peaks |= np.uint64((rise > 0) & (fall >= 0)) << np.uint64(bit)
            level |= fall == 0
        while peaks:
            places[np.uint32(found)] = start + np.int64(trailing_zeros(peaks))
            found, peaks = found + 1, peaks & (peaks - np.uint64(1))
    return _plateaus_centred(signal, sign, places[:found]) if level else found


@kernel
def _plateaus_centred(signal: Floats, sign: float, places: Integers) -> int:
    """Moves each place to the middle of its plateau, and drops those that go on rising."""
    kept, last = 0, len(signal) - 1
    for start in places:
        stop = start
        while stop < last and signal[stop + 1] == signal[start]:
            stop += 1
        if stop < last and sign * (signal[start] - signal[stop + 1]) > 0:
            places[kept] = (start + stop) // 2
            kept += 1
    return kept


@kernel
def _envelope(
    signal: Floats, sign: float, envelope: Floats, places: Integers, space: Floats
) -> int:
    """Writes the spline through the peaks of one side, and returns their number."""
    found, last = _peaks(signal, sign, places[3:]) if len(signal) > 2 else 0, len(signal) - 1
    if not found:
        return 0
    first, stop = 3, 3 + found
    near = places[first : first + 2][:found].copy()
    far = places[max(stop - 2, first) : stop][::-1].copy()
    # An end that stands above the nearest peak is a peak too, or the envelope would cut it.
    if sign * signal[0] > sign * signal[near[0]]:
        first -= 1
        places[first] = 0
    if sign * signal[last] > sign * signal[far[0]]:
        places[stop] = last
        stop += 1
    for i in range(len(near)):
        first -= 1
        places[first], places[stop] = -near[i], 2 * last - far[i]
        stop += 1
    knots = places[first:stop]
    heights = space[0]
    for i, knot in enumerate(knots):
        heights[i] = signal[np.uint32(last - abs(last - abs(knot)))]
    _spline(knots, space, envelope, len(signal))
    return found


@kernel
def _spline(knots: Integers, space: Floats, values: Floats, count: int) -> None:
    """A natural cubic spline through `space[0]`, at 0 to `count` and a few places past that."""
    heights, bends, factors = space[0], space[1], space[2]
    bends[0] = bends[len(knots) - 1] = 0
    width = float(knots[1] - knots[0])
    slope, factor, bend = (heights[1] - heights[0]) / width, 0.0, 0.0
    for i in range(1, len(knots) - 1):
        next_width = float(knots[i + 1] - knots[i])
        next_slope = (heights[i + 1] - heights[i]) / next_width
        pivot = 1 / (2 * (width + next_width) - width * factor)
        factor, bend = next_width * pivot, (3 * (next_slope - slope) - width * bend) * pivot
        factors[i], bends[i], width, slope = factor, bend, next_width, next_slope
    for i in range(len(knots) - 3, 0, -1):
        bends[i] -= factors[i] * bends[i + 1]
    for i in range(len(knots) - 1):
        width = float(knots[i + 1] - knots[i])
        a, c, d = heights[i], bends[i], (bends[i + 1] - bends[i]) / (3 * width)
        b = (heights[i + 1] - a) / width - width * (c + d * width)
        # Whole groups are written, and the next piece overwrites the excess: no loop to mispredict.
        for start in range(max(knots[i], 0), min(knots[i + 1], count), _LANES):
            for lane in range(_LANES):
                t = float(start - knots[i]) + lane
                values[np.uint64(start + lane)] = a + t * (b + t * (c + t * d))
