"""A Wiener filter with a noise floor for each frequency, and the suppression of clicks."""

import numpy as np
import scipy  # it loads its parts on first use

from leadline.core.records import Floats, Mask
from leadline.signal.spectra import overlap_added, padded_spectra, power_of, short_time

LONGEST_FRAME = 4096
_LEAST_GAIN = 0.01
# Averages over (frames, bins): for steady lines, gliding ones, bursts and broadband sound.
_NEIGHBOURHOODS = ((65, 1), (9, 3), (1, 65), (65, 65))
_FLAT = 10 ** (1.5 / 10)  # the most that the quietest third of a spectrum varies, if it is noise
# Frames and bins. Real noise comes in gusts, which a shorter average would let through.
_LONG_AVERAGE = (257, 3)
_MOST_CHANGE = 10.0  # in the noise's power since it was recorded
_CLIFF, _CLIFF_WIDTH = 100.0, 1.15  # an anti-alias filter falls this far within this ratio
_CLICK_FRAME, _CLICK_SURROUNDINGS = 128, 2**13  # samples
_CLICKING = 0.2  # share of the high frequencies' energy; a few clicks may be the ship's own
_LOWEST_CLICK_BIN = 5  # about 1 kHz at usual rates; a snap has little under that
_SLOWEST_BEAT, _SURE_BEAT = 12, 2.0  # bins; and e-folds over the highest that chance would give
_CLICK, _AROUND_A_CLICK = 12.0, 4  # times the usual power; and frames after which it is over


def wiener(signal: Floats, noise: Floats | None = None) -> Floats:
    """The signal less its noise, whose `mean_spectrum` may be known.

    If it is not, only a flat floor is taken out. Other steady sound may be the ship, and stays.
    """
    scale = float(np.abs(signal).max())
    if len(signal) < 256 or not scale:
        return signal.copy()
    size = int(np.clip(2 ** round(np.log2(len(signal) / 12)), 64, LONGEST_FRAME))
    spectra = padded_spectra(signal / scale, size)
    power = power_of(spectra)
    usual = power[power.sum(axis=1) > 0].mean(axis=0)
    if noise is None:
        if not (level := _plateau(usual)):
            return signal.copy()
        excess = _excess(power / np.float32(level * _steady_share(signal / scale)))
    else:
        floor = _rebinned(noise, len(usual)) * 0.375 * size / scale**2 + 1e-20
        # Where the sound has the noise's shape over a wide band, it shows how loud that is now.
        level = _plateau(usual / floor, _passband(floor)) or 1
        floor *= np.clip(level, 1 / _MOST_CHANGE, _MOST_CHANGE)
        around = scipy.ndimage.uniform_filter(power, _LONG_AVERAGE)
        excess = np.maximum(around / floor.astype(np.float32) - 1, 0)
    spectra *= np.maximum(excess / (excess + 1), _LEAST_GAIN)
    return scale * overlap_added(spectra, len(signal))


def _rebinned(spectrum: Floats, bins: int) -> Floats:
    smooth = scipy.ndimage.uniform_filter1d(spectrum, max(len(spectrum) // bins, 3))
    return np.interp(np.linspace(0, 1, bins), np.linspace(0, 1, len(smooth)), smooth)


def _passband(spectrum: Floats) -> int:
    """The number of bins under the recorder's or a resampler's cut-off."""
    beyond = np.maximum.accumulate(scipy.ndimage.median_filter(spectrum, 33)[::-1])[::-1]
    bins = np.arange(len(beyond) // 16, len(beyond))
    later = np.minimum((bins * _CLIFF_WIDTH).astype(int), len(beyond) - 1)
    return int(bins[beyond[bins] > _CLIFF * beyond[later]].min(initial=len(beyond)))


def _plateau(spectrum: Floats, bins: int | None = None) -> float | None:
    """The level of the quietest part of the passband, if that is flat."""
    passed = spectrum[: bins or _passband(spectrum)]
    smooth = scipy.ndimage.uniform_filter1d(passed, max(len(spectrum) // 64, 9))
    low, level, high = np.quantile(smooth, [0.05, 0.2, 0.35])
    return float(level) if 0 < high <= _FLAT * low else None


def _excess(power: Floats) -> Floats:
    """The signal's power in each cell. Both it and `power` are in units of the noise's."""
    # Averaged across bins, a line would let the noise around it through.
    base = scipy.ndimage.median_filter(power.mean(axis=0), 65, mode="reflect")
    is_line = scipy.ndimage.uniform_filter(power, _NEIGHBOURHOODS[0]) > 2 * base + 1
    lineless, excess = np.where(is_line, base, power), np.zeros_like(power)
    for frames, bins in _NEIGHBOURHOODS:
        # Overlapping frames and a tapered window make about half the cells independent, each way.
        looks = max(min(frames, len(power)) / 2, 1) * max(bins / 2, 1)
        around = scipy.ndimage.uniform_filter(lineless if bins > 3 else power, (frames, bins))
        np.maximum(
            excess, (around - 1) * (around > 1 + 4.5 / np.sqrt(looks) + 5 / looks), out=excess
        )
    return excess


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


def without_clicks(signal: Floats) -> Floats:
    """Bursts of a few milliseconds, such as a shrimp's snap, brought down to the sound around."""
    hop = _CLICK_FRAME // 4
    if len(signal) < _CLICK_SURROUNDINGS:
        return signal
    sharp = np.diff(signal, prepend=signal[0])[: len(signal) // hop * hop].reshape(-1, hop)
    energy = np.einsum("ij,ij->i", sharp, sharp)
    usual = scipy.ndimage.median_filter(energy, _CLICK_SURROUNDINGS // hop + 1)
    before, after = np.roll(energy, _AROUND_A_CLICK), np.roll(energy, -2 * _AROUND_A_CLICK)
    is_click = (energy > _CLICK * usual) & (energy > 4 * np.maximum(before, after)) & (usual > 0)
    if energy[is_click].sum() <= _CLICKING * energy.sum() or _has_a_beat(is_click):
        return signal
    spectra = padded_spectra(signal, _CLICK_FRAME)
    marks = np.pad(is_click, (2, len(spectra) - len(is_click) - 2))
    touched = scipy.ndimage.maximum_filter1d(marks, 7, origin=1)
    power = power_of(spectra)
    floor = np.median(power[:: len(power) // 2000 + 1], axis=0) / np.log(2)
    gains = np.where(power[touched] > 3 * floor, np.sqrt(floor / (power[touched] + 1e-30)), 1)
    gains[:, :_LOWEST_CLICK_BIN] = 1
    spectra[~touched] = 0
    spectra[touched] *= 1 - gains
    return signal - overlap_added(spectra, len(signal))


def _has_a_beat(is_click: Mask) -> bool:
    """Shrimp snap at random, whereas a propeller's bubbles collapse in time with its blades."""
    onsets = np.diff(is_click * 1.0, prepend=0).clip(0)
    spectrum = power_of(scipy.fft.rfft(onsets - onsets.mean(), 2 * len(onsets)))[_SLOWEST_BEAT:]
    return bool(spectrum.max() > (np.log(len(onsets)) + _SURE_BEAT) * onsets.sum())
