"""Short-time spectra, and a Wiener filter on them."""

import numpy as np
import scipy  # it loads its parts on first use, which spares the models of logs
from numpy.lib.stride_tricks import sliding_window_view

from leadline.core.records import Array, Floats

_LEAST_GAIN = 0.03
# Averages over (frames, bins): for steady lines, gliding ones, clicks and broadband sound.
_NEIGHBOURHOODS = ((65, 1), (9, 3), (1, 65), (65, 65))


def hann(size: int) -> Floats:
    return (np.sin(np.pi * np.arange(size) / size) ** 2).astype(np.float32)


def short_time(signal: Floats, size: int, hop: int) -> Array:
    """Complex spectra of whole frames along the last axis, frames before bins."""
    return scipy.fft.rfft(sliding_window_view(signal, size, axis=-1)[..., ::hop, :] * hann(size))


def power_of(spectra: Array) -> Floats:
    return spectra.real**2 + spectra.imag**2


def spectrogram(signal: Floats, bins: int = 128, frames: int = 120) -> Floats:
    """Levels in dB, averaged down to at most so many frames."""
    power = power_of(
        short_time(np.pad(signal, (0, max(2 * bins - len(signal), 0))), 2 * bins, bins)
    )
    parts = np.array_split(power, min(frames, len(power)))
    return 10 * np.log10(np.array([part.mean(axis=0) for part in parts]) / bins + 1e-20)


def wiener(signal: Floats) -> tuple[Floats, float]:
    """The signal less its noise floor, and that floor's variance.

    The floor is taken as flat, at the level of the quietest fifth of the spectrum. Whatever stands
    above it stays, since steady broadband sound may be the ship.
    """
    if len(signal) < 256:
        return signal.copy(), 0.0
    size = int(np.clip(2 ** round(np.log2(len(signal) / 12)), 64, 4096))
    hop, spare = size // 4, -len(signal) % (size // 4)
    scale = float(np.abs(signal).max()) or 1.0
    spectra = short_time(
        np.pad(signal / scale, (size, size + spare), "reflect").astype(np.float32), size, hop
    )
    power = power_of(spectra)
    heard = power[power.sum(axis=1) > 0]
    floor = (
        float(np.quantile(scipy.ndimage.uniform_filter(heard.mean(axis=0), 9), 0.2))
        if len(heard)
        else 0.0
    )
    if not floor:
        return signal.copy(), 0.0
    floor *= _steady_share(signal / scale)
    # Averaged across bins, a line would let the noise around it through.
    base = scipy.ndimage.median_filter(heard.mean(axis=0), 65, mode="reflect")
    lineless = np.where(
        scipy.ndimage.uniform_filter(power, _NEIGHBOURHOODS[0]) > 2 * base + floor, base, power
    )
    excess = np.zeros_like(power)
    for frames, bins in _NEIGHBOURHOODS:
        # Overlapping frames and a tapered window make about half the cells independent, each way.
        looks = max(min(frames, len(power)) / 2, 1) * max(bins / 2, 1)
        around = scipy.ndimage.uniform_filter(lineless if bins > 3 else power, (frames, bins))
        sure = around > floor * (1 + 4.5 / np.sqrt(looks) + 5 / looks)
        np.maximum(excess, (around - floor) * sure, out=excess)
    spectra *= np.maximum(excess / (excess + floor), _LEAST_GAIN)
    quarters = (scipy.fft.irfft(spectra) * hann(size) / 1.5).reshape(len(spectra), 4, hop)
    joined = np.zeros((len(spectra) + 3, hop))
    for quarter in range(4):
        joined[quarter : quarter + len(spectra)] += quarters[:, quarter]
    return scale * joined.ravel()[size : size + len(signal)], floor * scale**2 / (0.375 * size)


def _steady_share(signal: Floats) -> float:
    """Noise is steady. As far as the quiet bins swell and fade together, they hold sound."""
    power = power_of(short_time(signal[: 2**18].astype(np.float32), 128, 128))
    usual = power.mean(axis=0)
    quiet = power[:, usual <= np.quantile(usual, 0.4)]
    if len(quiet) < 32 or not quiet.any():
        return 1.0
    lower, upper = (
        half.mean(axis=1) / (half.mean() or 1) - 1 for half in np.array_split(quiet, 2, axis=1)
    )
    shared = np.mean(lower * upper) - 3 * np.std(lower * upper) / np.sqrt(len(quiet))
    return float(max(1 - 2 * np.sqrt(max(shared, 0)), 0.01))
