"""Recordings that are the same sound, saved twice."""

import numpy as np
import scipy  # it loads its parts on first use

from leadline.core.records import Array, Floats

OPENING = 10  # seconds of a file that its fingerprint is taken from
_PLACES = 256
_ALIKE = 0.8  # sounds that share only one half of the fingerprint come to about 0.5
_AT_ONCE = 1024


def fingerprint(opening: Floats, rate: int) -> Array:
    """Another gain, rate or format leaves it as it is.

    One half stands for the loud parts of the spectrum and one for the faint, so that two sounds
    must share both their tones and their noise.
    """
    ramps = np.interp(np.linspace(0, 1, len(opening)), [0, 0.05, 0.95, 1], [0, 1, 1, 0])
    tapered = (opening - opening.mean()) * np.sin(np.pi / 2 * ramps) ** 2
    spectrum = scipy.fft.rfft(tapered.astype(np.float32), OPENING * rate)
    # Uneven places, since a sound that was padded with silence has neighbours that are alike.
    chosen = spectrum[np.geomspace(len(spectrum) / 100, len(spectrum) / 4, _PLACES).astype(int)]
    folded = spectrum[: len(spectrum) // 2 // _PLACES * _PLACES].reshape(-1, _PLACES).sum(axis=0)
    halves = folded, chosen / (np.abs(chosen) + 1e-30)
    return np.concatenate([own / (np.linalg.norm(own) + 1e-30) for own in halves]) / np.sqrt(2)


def originals(fingerprints: Array) -> np.ndarray:
    """For each, the place of the first that is the same sound, which may be its own."""
    found = []
    for start in range(0, len(fingerprints), _AT_ONCE):
        some = fingerprints[start : start + _AT_ONCE]
        is_same = (some @ fingerprints[: start + len(some)].conj().T).real > _ALIKE
        is_same[np.arange(len(some)), start + np.arange(len(some))] = True
        found.append(is_same.argmax(axis=1))
    return np.concatenate(found)
