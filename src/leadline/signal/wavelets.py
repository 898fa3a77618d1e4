"""Wavelet shrinkage, with the wavelet, level and threshold chosen as in the acoustic paper."""

from dataclasses import dataclass

import numpy as np
import pywt

from leadline.core.records import Floats
from leadline.signal.filter_banks import decompose, recompose

WAVELETS = (
    *pywt.wavelist("db")[:30],
    *(n for f in ("sym", "coif", "bior") for n in pywt.wavelist(f)),
)
LEVELS = (2, 3, 4, 5)
_SEARCH_LEVEL, _FINALISTS = 3, 3
_EXCERPTS, _EXCERPT = 4, 4096
_BORDER = 768  # the reach of the longest filter over three levels


@dataclass(frozen=True)
class Shrinkage:
    """`snr_by_level` is in dB, and `sure` holds thresholds and their risk per coefficient."""

    level: int
    threshold: float
    snr_by_level: dict[int, float]
    sure: Floats


def noise_level(values: Floats) -> float:
    sample = values[:: len(values) // 100_000 * 2 + 1]
    return float(1.4826 * np.median(np.abs(sample - np.median(sample))))


def trial_threshold(signal: Floats) -> float:
    return 0.1 * noise_level(signal) * float(np.sqrt(2 * np.log(len(signal))))


def removed(signal: Floats, wavelet: str, level: int, threshold: float) -> Floats:
    """What soft thresholding of the details takes away: their part within the threshold."""
    smooth, *details = decompose(signal, wavelet, level)
    within = [np.clip(detail, -threshold, threshold) for detail in details]
    return recompose([np.zeros_like(smooth), *within], wavelet)[..., : signal.shape[-1]]


def _mean_loss(
    signal: Floats, wavelet: str, level: int, threshold: float, border: int = 0
) -> float:
    """The mean square of what is removed. An orthogonal wavelet's details tell it unrebuilt."""
    if wavelet.startswith("bior") or signal.shape[-1] < _EXCERPT:
        lost = removed(signal, wavelet, level, threshold)[..., border : -border or None]
        return float(np.mean(lost**2))
    details = decompose(signal, wavelet, level)[:0:-1]
    inner = (d[..., border >> j : -(border >> j) or None] for j, d in enumerate(details, 1))
    return sum(
        float(np.mean(np.minimum(d * d, threshold**2))) / 2**j for j, d in enumerate(inner, 1)
    )


def _snr(power: float, loss: float) -> float:
    return float(10 * np.log10((power + 1e-300) / (loss + 1e-300)))


def snr_by_wavelet(signal: Floats) -> tuple[str, dict[str, float]]:
    """The wavelet whose shrinkage changes the signal least, and each one's SNR in dB.

    On a long signal all are tried on excerpts, and the best few on the whole.
    """
    scale, threshold = float(np.abs(signal).max()) or 1.0, trial_threshold(signal)
    signal, threshold = (signal / scale).astype(np.float32), threshold / scale
    power = float(np.mean(signal**2))

    def snr(part: Floats, wavelet: str, border: int = 0) -> float:
        return _snr(power, _mean_loss(part, wavelet, _SEARCH_LEVEL, threshold, border))

    if len(signal) <= 2 * _EXCERPTS * _EXCERPT:
        snrs = {
            w: _snr(power, float(np.mean(removed(signal, w, _SEARCH_LEVEL, threshold) ** 2)))
            for w in WAVELETS
        }
        return max(snrs, key=snrs.__getitem__), snrs
    starts = np.linspace(0, len(signal) - _EXCERPT, _EXCERPTS + 2).astype(int)[1:-1]
    excerpts = signal[starts[:, None] + np.arange(_EXCERPT)]
    snrs = {wavelet: snr(excerpts, wavelet, _BORDER) for wavelet in WAVELETS}
    exact = {
        wavelet: snr(signal, wavelet)
        for wavelet in sorted(snrs, key=snrs.__getitem__)[-_FINALISTS:]
    }
    return max(exact, key=exact.__getitem__), snrs | exact


def sure_curve(coefficients: Floats, sigma: float) -> tuple[Floats, Floats]:
    """Each size of coefficient as a threshold, with Stein's estimate of the risk of using it."""
    sizes, count = np.append(0, np.sort(np.abs(coefficients))), len(coefficients)
    within = np.arange(count + 1)
    squares = sizes**2
    return sizes, (count - 2 * within) * sigma**2 + np.cumsum(squares) + (count - within) * squares


def shrink(signal: Floats, wavelet: str) -> tuple[Floats, Shrinkage]:
    """The level by SNR, then the soft threshold by SURE."""
    excerpt, trial = signal[: 2**17], trial_threshold(signal)
    power = float(np.mean(excerpt**2))
    snrs = {level: _snr(power, _mean_loss(excerpt, wavelet, level, trial)) for level in LEVELS}
    level = max(snrs, key=snrs.__getitem__)
    smooth, *details = decompose(signal, wavelet, level)
    thresholds, risks = sure_curve(np.concatenate(details), noise_level(details[-1]))
    threshold = float(thresholds[np.argmin(risks)])
    kept = [detail - np.clip(detail, -threshold, threshold) for detail in details]
    shown = np.unique(np.searchsorted(thresholds, np.linspace(0, thresholds[-1], 100)))
    curve = np.array([thresholds[shown], risks[shown] / len(risks)])
    shrunk = recompose([smooth, *kept], wavelet)[: len(signal)]
    return shrunk, Shrinkage(level, threshold, snrs, curve)
