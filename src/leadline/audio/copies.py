"""Recordings that are the same sound, saved twice."""

import numpy as np
import scipy  # it loads its parts on first use

from leadline.core.records import Array, Floats, Integers

OPENING = 30  # seconds of a file that its fingerprints are taken from
_FROM_THE_START, _AFTER_A_PEAK = 10, 1  # seconds
_PEAKS = 4  # so that one is likely to be left when the start is trimmed
_PLACES = 256
_ALIKE = 0.8  # sounds that share only one half of the fingerprint come to about 0.5
_AT_ONCE = 256


def fingerprints(opening: Floats, rate: int) -> Array:
    """One from the start, and one after each of the highest peaks, which trimming does not move.

    The peak itself is left out, since it may be a ping that many recordings have.
    """
    size = _AFTER_A_PEAK * rate
    found = [_fingerprint(opening, _FROM_THE_START * rate)]
    heights = np.abs(opening - opening.mean())[: max(len(opening) - 3 * size // 2, 1)]
    for _ in range(_PEAKS):
        peak = int(heights.argmax())
        is_usable = heights[peak] > 0 and len(heights) > 1
        found.append(_fingerprint(opening[peak + size :], size) if is_usable else 0 * found[0])
        heights[max(peak - size // 4, 0) : peak + size // 4] = 0
    return np.array(found, np.complex64)


def _fingerprint(samples: Floats, size: int) -> Array:
    """Of the first `size` samples. Another gain, rate or format leaves it as it is.

    One half stands for the loud parts of the spectrum and one for the faint, so that two sounds
    must share both their tones and their noise.
    """
    samples = samples[:size]
    ramps = np.interp(np.linspace(0, 1, len(samples)), [0, 0.05, 0.95, 1], [0, 1, 1, 0])
    tapered = (samples - samples.mean()) * ramps * ramps * (3 - 2 * ramps)
    spectrum = scipy.fft.rfft(tapered.astype(np.float32), size)
    # Uneven places, since a sound that was padded with silence has neighbours that are alike.
    chosen = spectrum[np.geomspace(len(spectrum) / 100, len(spectrum) / 4, _PLACES).astype(int)]
    folded = spectrum[: len(spectrum) // 2 // _PLACES * _PLACES].reshape(-1, _PLACES).sum(axis=0)
    halves = folded, chosen / (np.abs(chosen) + 1e-30)
    return np.concatenate([own / (np.linalg.norm(own) + 1e-30) for own in halves]) / np.sqrt(2)


def originals(of_each: Array, seconds: Floats) -> Integers:
    """For each recording, the longest original that shares a fingerprint with it, or itself."""
    (count, each), order = of_each.shape[:2], np.argsort(-seconds.round(1), stable=True)
    flat, found = of_each[order].view(np.float32).reshape(count * each, -1), np.arange(count)
    for start in range(0, count, _AT_ONCE):
        stop = min(start + _AT_ONCE, count)
        likeness = flat[start * each : stop * each] @ flat[: stop * each].T
        is_same = (likeness > _ALIKE).reshape(stop - start, each, stop, each).any(axis=(1, 3))
        for own in range(start, stop):
            earlier = np.flatnonzero(is_same[own - start, :own])
            found[own] = next((other for other in earlier if found[other] == other), own)
    return order[found][np.argsort(order)]
