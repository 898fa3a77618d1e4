"""The acoustic paper's tests of robustness."""

from collections.abc import Callable

import numpy as np

from leadline.core.records import Floats

Random = np.random.Generator


def _noisy(samples: Floats, rate: int, random: Random) -> Floats:
    return samples + random.normal(0, samples.std() / np.sqrt(10), len(samples))


def _scaled(factor: float) -> Callable[[Floats, int, Random], Floats]:
    def scale(samples: Floats, rate: int, random: Random) -> Floats:
        import soxr

        return np.resize(soxr.resample(samples, rate * factor, rate), len(samples))

    return scale


def _turned(samples: Floats, rate: int, random: Random) -> Floats:
    turn = np.exp(1j * random.uniform(0, 2 * np.pi))
    return np.fft.irfft(np.fft.rfft(samples) * turn, len(samples))


def _swelling(samples: Floats, rate: int, random: Random) -> Floats:
    turns = random.uniform(0.1, 2) * np.arange(len(samples)) / rate
    return samples * (1 + 0.3 * np.sin(2 * np.pi * turns))


DISTORTIONS: dict[str, Callable[[Floats, int, Random], Floats]] = {
    "none": lambda samples, rate, random: samples,
    "white noise at 10 dB SNR": _noisy,
    "frequencies 5% up": _scaled(1.05),
    "frequencies 5% down": _scaled(0.95),
    "phase shift": _turned,
    "30% amplitude modulation": _swelling,
}
