"""What a sonar operator looks at: band levels, narrowband lines, and the envelope's rhythm.

Each segment is brought to unit power first, so that gain tells nothing.
"""

from functools import lru_cache

import numpy as np
import scipy  # it loads its parts on first use, which spares the models of logs

from leadline.core.records import Floats
from leadline.signal.spectra import power_of, short_time

_BANDS, _WIDE, _LINE_BANDS = 36, 12, 16
_USABLE = 0.9  # of the band up to half the rate; resamplers and recorders differ above it
_FLOOR = 1e-6


@lru_cache(maxsize=64)
def _bank(
    bins: int, top: float, low: float, high: float, count: int
) -> tuple[Floats, tuple[float, ...]]:
    """Triangles that average `bins` from 0 to `top` Hz, and their centres.

    They are evenly spaced in log(f + 4·low).
    """
    edges = np.geomspace(5 * low, high + 4 * low, count + 2) - 4 * low
    hertz, least = np.linspace(0, top, bins)[:, None], top / max(bins - 1, 1)
    rising = 1 + (hertz - edges[1:-1]) / np.maximum(np.diff(edges)[:-1], least)
    falling = 1 - (hertz - edges[1:-1]) / np.maximum(np.diff(edges)[1:], least)
    weights = np.maximum(np.minimum(rising, falling), 0)
    return (weights / np.maximum(weights.sum(axis=0), 1e-9)).astype(np.float32), tuple(edges[1:-1])


def _each(name: str, centres: tuple[float, ...], values: Floats) -> dict[str, Floats]:
    return {
        f"{name}, {i + 1}: {at:.3g} Hz": column
        for i, (at, column) in enumerate(zip(centres, values.T, strict=True))
    }


def _size(samples: float, most: int) -> int:
    return int(max(16, min(2 ** round(np.log2(max(samples, 1))), 2 ** int(np.log2(most)))))


def sonar_features(segments: Floats, rate: int) -> dict[str, Floats]:
    """A value per row of `segments` for each feature."""
    centred = np.empty(segments.shape, np.float32)
    np.subtract(segments, segments.mean(axis=1, keepdims=True), out=centred, casting="same_kind")
    power = np.einsum("ij,ij->i", centred, centred, dtype=float) / segments.shape[1]
    segments = centred / (np.sqrt(power)[:, None] + 1e-30).astype(np.float32)
    size = _size(0.03 * rate, segments.shape[1] // 8)
    power = power_of(short_time(segments, size, size // 2)) / (0.375 * size)
    return {
        **_levels(power, rate),
        **_rhythm(power, rate, 2 * rate / size),
        **_timbre(power, rate),
        **_lines(segments, rate),
        **_demon(segments, rate),
    }


def _levels(power: Floats, rate: int) -> dict[str, Floats]:
    top = rate / 2
    bank, centres = _bank(power.shape[2], top, top / 400, _USABLE * top, _BANDS)
    bands = power @ bank
    levels = np.log(bands + _FLOOR)
    loud = bands.mean(axis=2, keepdims=True) ** 0.5
    weights = loud / (loud.sum(axis=1, keepdims=True) + 1e-20)
    shape = scipy.fft.dct(levels, norm="ortho")[..., 1:14]
    usual = np.sum(weights * shape, axis=1)
    variety = np.sqrt(np.sum(weights * (shape - usual[:, None]) ** 2, axis=1))
    wide = np.log(bands.reshape(*bands.shape[:2], _WIDE, -1).mean(axis=3) + _FLOOR)
    middles = centres[1 :: _BANDS // _WIDE]
    low, median, high = np.quantile(wide, [0.1, 0.5, 0.95], axis=1)
    steps = np.diff(wide, axis=1)
    onsets = np.cbrt(np.mean(steps * steps * steps, axis=1)) / (steps.std(axis=1) + 0.05)
    return {
        **_each("band level", centres, np.log(bands.mean(axis=1) + _FLOOR)),
        **{f"spectrum shape, {i}": column for i, column in enumerate(usual.T, 1)},
        **{f"change of shape, {i}": np.log(column + 0.01) for i, column in enumerate(variety.T, 1)},
        **_each("peaks over the median", middles, np.log(high - median + 0.1)),
        **_each("dips under the median", middles, np.log(median - low + 0.1)),
        **_each("flicker", middles, np.log(np.sum(weights[:, 1:] * np.abs(steps), axis=1) + 0.02)),
        **_each("sharp onsets", middles, onsets),
    }


def _rhythm(power: Floats, rate: int, frame_rate: float) -> dict[str, Floats]:
    """The slow modulation of four broad bands, and the shape of the whole envelope."""
    broad, _ = _bank(power.shape[2], rate / 2, rate / 200, _USABLE * rate / 2, 4)
    envelopes = np.sqrt(power @ broad)
    envelopes /= envelopes.mean(axis=1, keepdims=True) + 1e-9
    spectra = power_of(scipy.fft.rfft(envelopes - 1, axis=1)).swapaxes(1, 2) / power.shape[1]
    bank, centres = _bank(spectra.shape[2], frame_rate / 2, frame_rate / 400, frame_rate / 2, 8)
    features: dict[str, Floats] = {}
    for band, own in enumerate(np.log(spectra @ bank + 1e-5).swapaxes(0, 1), 1):
        features |= _each(f"modulation of band {band}", centres, own)
    whole = np.sqrt(power.mean(axis=2))
    relative = whole / (whole.max(axis=1, keepdims=True) + 1e-9)
    for share in (0.03, 0.1, 0.3, 0.6):
        above = relative > share
        features[f"time above {share:.0%} of the peak"] = above.mean(axis=1)
        crossings = np.diff(above, axis=1).sum(axis=1)
        features[f"bursts above {share:.0%} of the peak"] = np.log1p(crossings)
    return features


def _timbre(power: Floats, rate: int) -> dict[str, Floats]:
    """How tonal the louder moments are, and at what pitch."""
    loud = np.sqrt(power.mean(axis=2))
    weights = loud / (loud.sum(axis=1, keepdims=True) + 1e-20)
    logs = np.log(power[..., : int(_USABLE * power.shape[2])] + _FLOOR)
    detail = logs - scipy.ndimage.uniform_filter1d(logs, 15)
    bands = np.array_split(detail, [logs.shape[2] // share for share in (16, 6, 2)], axis=2)
    parts = {f"tonality, {n}": band.std(axis=2) for n, band in enumerate(bands, 1) if band.size}
    low = detail[..., : max(detail.shape[2] // 3, 4)]
    combs = np.abs(scipy.fft.rfft(low, 2 * low.shape[2]))[..., 2:] / np.sqrt(low.shape[2])
    parts |= {"harmonicity": combs.max(axis=2), "pitch": np.log(combs.argmax(axis=2) + 2.0)}
    parts["strongest frequency"] = np.log(power.argmax(axis=2) + 1.0)
    features = {}
    for name, values in parts.items():
        features[name] = mean = np.sum(weights * values, axis=1)
        variance = np.sum(weights * (values - mean[:, None]) ** 2, axis=1)
        features[f"{name}, spread"] = np.sqrt(variance)
    for lag in (2, 6):
        lag = min(lag, low.shape[1] - 1)
        likeness = np.mean(low[:, lag:] * low[:, :-lag], axis=2)
        features[f"steadiness of detail, {lag}"] = np.sum(weights[:, lag:] * likeness, axis=1)
    return features


def _prominence(spectrum: Floats, width: int) -> Floats:
    """Log power over its surroundings, which are averaged again without the lines."""
    logs = np.log(spectrum + 1e-12)
    return logs - scipy.ndimage.uniform_filter1d(
        np.minimum(logs, scipy.ndimage.uniform_filter1d(logs, width) + 0.5), width
    )


def _comb(peaks: Floats, fundamentals: Floats, teeth: int) -> Floats:
    """For each fundamental, in bins, the mean height at its harmonics."""
    places = np.round(fundamentals[:, None] * np.arange(1, teeth + 1)).astype(int)
    return peaks[:, np.minimum(places, peaks.shape[1] - 1)].mean(axis=2)


def _lines(segments: Floats, rate: int) -> dict[str, Floats]:
    """LOFAR: the narrowband lines of engines and machinery."""
    size = _size(0.7 * rate, segments.shape[1] // 2)
    spectrum = power_of(short_time(segments, size, size // 2)).mean(axis=1) / size + _FLOOR
    lines, top = np.maximum(_prominence(spectrum, 41), 0), rate / 2
    bank, centres = _bank(lines.shape[1], top, top / 1000, top / 2, 3 * _LINE_BANDS)
    coarse, middles = _bank(lines.shape[1], top, top / 1000, _USABLE * top, _LINE_BANDS)
    fundamentals = np.geomspace(4, max(lines.shape[1] / 24, 5), 400)
    combs = _comb(lines, fundamentals, 8)
    return {
        **_each("lines", centres, np.log(lines**3 @ bank + 0.05)),
        **_each("fine level", middles[:6], np.log(spectrum @ coarse)[:, :6]),
        "strongest line": lines.max(axis=1),
        "strongest line's frequency": np.log(lines.argmax(axis=1) + 1.0),
        "harmonic series": combs.max(axis=1),
        "harmonic series' fundamental": np.log(fundamentals[combs.argmax(axis=1)]),
    }


def _demon(segments: Floats, rate: int) -> dict[str, Floats]:
    """DEMON: cavitation swells with each blade, which gives its envelope lines.

    A segment is too short to tell which of them is the shaft's. The survey does that.
    """
    hop = int(np.clip(round(rate / 250), 1, segments.shape[1] // 64))
    hiss = np.diff(segments, axis=1)[:, : (segments.shape[1] - 1) // hop * hop]
    envelope = np.sqrt(np.mean(hiss.reshape(len(hiss), -1, hop) ** 2, axis=2))
    envelope = envelope / (envelope.mean(axis=1, keepdims=True) + 1e-9) - 1
    size = envelope.shape[1]
    spectrum = power_of(scipy.fft.rfft(envelope * np.hanning(size), 2 * size)) / size
    top, peaks = rate / hop / 2, np.maximum(_prominence(spectrum + 1e-6, 61), 0)
    bank, centres = _bank(peaks.shape[1], top, top / 200, top / 2, 20)
    coarse, middles = _bank(peaks.shape[1], top, top / 20, top, 4)
    spacings = np.geomspace(5, max(peaks.shape[1] / 8, 6), 200)
    combs, strongest = _comb(peaks, spacings, 6), peaks[:, 5:].argmax(axis=1) + 5.0
    spacing = spacings[combs.argmax(axis=1)]
    return {
        **_each("envelope lines", centres, np.log(peaks**3 @ bank + 0.3)),
        **_each("fast modulation", middles, np.log(spectrum @ coarse + 1e-6)),
        "strongest envelope line": peaks[:, 5:].max(axis=1),
        "strongest envelope line's frequency": np.log(strongest),
        "envelope harmonics": combs.max(axis=1),
        "envelope harmonics' spacing": np.log(spacing),
        "strongest envelope harmonic": np.log(strongest / spacing),
        "impulsiveness": np.log(np.mean((segments * segments) ** 2, axis=1) + 1),
    }
