"""Real ships in real sea noise: levels, passages, shaft rates, denoising and strange sound."""

import numpy as np
import polars as pl
import scipy.signal
import soundfile
import soxr

import leadline
from benchmarks.harness import DATA, job, scratch, table, timed
from leadline.audio import denoise
from leadline.audio.levels import hybrid_millidecades

RATE = 32_000
WEATHER = ("wind", "rain")
_FADE = RATE // 10


def _sound(path):
    samples, rate = soundfile.read(path)
    samples = soxr.resample(samples - samples.mean(), rate, RATE)
    return samples / samples.std()


def _ships():
    return [_sound(path) for path in sorted((DATA / "deepship").glob("*/*.wav"))]


def _noises(*kinds):
    paths = sorted((DATA / "sea-noise").iterdir())
    return {path.stem[11:]: _sound(path) for path in paths if any(k in path.name for k in kinds)}


def _looped(samples, seconds, random):
    """Pieces from random places, faded into each other, so that nothing repeats in time."""
    size, looped = 2 * RATE, np.zeros((seconds + 3) * RATE)
    window = np.sqrt(np.minimum(np.minimum(np.arange(size), np.arange(size)[::-1]) / _FADE, 1))
    for start in range(0, seconds * RATE, size - _FADE):
        looped[start : start + size] += (
            window * samples[random.integers(len(samples) - size) :][:size]
        )
    return looped[: seconds * RATE]


def levels():
    path = next((DATA / "soundtrap").glob("*.flac"))
    ours = leadline.audio_survey(path, sensitivity=172.8, millidecade=True).tables[
        "millidecade.csv"
    ]
    theirs = pl.read_csv(DATA / "soundtrap/pypam_hybrid_millidecade.csv").to_numpy()[
        : ours.width - 3
    ]
    apart = np.abs(ours[:, 3:].to_numpy().T - theirs[:, 1:]).max(axis=1)
    for top in (2800, 3600):
        print(f"Largest difference up to {top} Hz: {apart[theirs[:, 0] < top].max():.3f} dB")
    samples, rate = soundfile.read(path)
    minute = samples[5 * rate : 65 * rate]
    hertz, welch = scipy.signal.welch(minute, rate, nperseg=rate, detrend=False)
    welch = 10 * np.log10(hybrid_millidecades(rate).of(welch)) + 172.8
    print(f"From SciPy's Welch, to {hertz[-1]} Hz: {np.abs(ours.row(0)[3:] - welch).max():.3f} dB")
    hour = np.random.default_rng(0).integers(-3000, 3000, 3600 * 48_000, np.int16)
    soundfile.write(path := scratch() / "site_20240101_000000.wav", hour, 48_000)
    cost, seconds = job("audio", "survey", path)[2], timed(lambda: leadline.audio_survey(path))[1]
    print(f"An hour at 48 kHz: {cost}, and {seconds:.1f} s in Python")


def passages():
    """Each ship passes once in each kind of noise. Between them come showers, gusts and calls."""
    random, ships, rows = np.random.default_rng(0), _ships(), []
    showers, time = [*_noises(*WEATHER, "shrimp").values()], np.arange(300 * RATE) / RATE
    call = np.sin(2 * np.pi * (300 * time + 40 * np.sin(2 * time))) * (time % 8 < 3) * (time > 200)
    for name, noise in _noises(*WEATHER, "shrimp").items():
        folder, truth = scratch(), []
        for number, ship in enumerate([*ships, *[None] * len(showers)]):
            closest, width = random.uniform(100, 200), random.uniform(12, 35)
            swell = (
                np.sqrt(10 / (1 + ((time - closest) / width) ** 2))
                * np.sin(np.pi * time / 300) ** 0.3
            )
            if ship is None:
                added = swell * _looped(showers[number - len(ships)], 300, random) + 4 * call
            else:
                added = swell * np.resize(ship, len(time))
                truth.append(300 * number + closest)
            start = f"{number // 12:02}{number % 12 * 5:02}00"
            mixed = 0.005 * (added + _looped(noise, 300, random))
            soundfile.write(folder / f"site_20240101_{start}.wav", mixed.clip(-1, 1), RATE)
        times = leadline.audio_survey(folder).passages["time"].dt.epoch("s").to_numpy() % 86_400
        apart = np.abs(times[:, None] - truth)
        found, false = np.sum(apart.min(axis=0) <= 20), np.sum(apart.min(axis=1) > 20)
        rows.append((name, len(truth), found, false, (len(ships) + len(showers)) / 12))
        for path in folder.iterdir():
            path.unlink()
    table(["Noise", "Ships", "Found within 20 s", "False", "Hours"], rows)


def shaft_rates():
    rows = []
    for path, shaft, blades in pl.read_csv(DATA / "deepship/shaft_rates.csv").rows():
        (heard,) = leadline.audio_survey(DATA / "deepship" / path).summary["recordings"]
        rows.append(
            (path, shaft, blades, *(str(heard[n]) for n in ("shaft_hz", "blades", "blade_hz")))
        )
    table(["Recording", "Label, Hz", "Its blades", "Found, Hz", "Blades", "Blade rate"], rows)


def _oracle(mixed, ship, noise):
    """The fixed Wiener filter that knows both spectra."""
    own, other = (
        scipy.signal.welch(each, nperseg=4096, detrend=False)[1] for each in (ship, noise)
    )
    spectra = (
        scipy.signal.stft(mixed, nperseg=4096, noverlap=3072)[2] * (own / (own + other))[:, None]
    )
    return scipy.signal.istft(spectra, nperseg=4096, noverlap=3072)[1][: len(mixed)]


def real_noise_removed():
    """At 0 dB. The sample is the noise's whole recording, or the half that is not in the mix."""
    rows, ships = [], _ships()
    for name, noise in _noises(*WEATHER, "shrimp").items():
        (other, rest), gains = np.array_split(noise, 2), []
        for ship in (own[: len(rest)] * rest.std() for own in ships[::2]):
            mixed = ship + (added := rest[: len(ship)])
            outputs = [denoise(mixed, noise=sample).signal for sample in (noise, other, None)]
            errors = [np.var(own - ship) for own in (_oracle(mixed, ship, added), *outputs)]
            gains.append(10 * np.log10(added.var() / errors))
        rows.append((name, *np.mean(gains, axis=0)))
    table(["Noise", "The oracle, dB", "Whole as sample", "Other half", "No sample"], rows)
    harm = [10 * np.log10(np.var(denoise(ship).signal - ship) + 1e-10) for ship in ships]
    print(f"Change to the clean ships, dB: median {np.median(harm):.0f}, worst {max(harm):.0f}")


def strange_sound():
    """No class of a model is right for the other sets, so every confident answer is wrong."""
    simulated = leadline.simulate("audio", scratch(), runs=5, rows=10)
    sets = {name: DATA / name for name in ("deepship", "esc10", "sea-noise")} | {
        "simulated": simulated
    }
    rows = []
    for name in ("deepship", "esc10", "simulated"):
        trained = leadline.audio_train(sets[name], **{"group": "fold"} if name == "esc10" else {})
        for other in (other for other in sets if other != name):
            answers = trained.model.predict(sets[other])
            shares = (answers["confidence"] > 0.6).mean(), (answers["label"] == "unknown").mean()
            rows.append((name, trained.accuracy, other, answers.height, *shares))
    table(["Trained on", "Accuracy", "Given", "Recordings", "Over 0.6", "Unknown"], rows)


_RECORDERS = {  # the gain at each share of the band
    "The same": lambda share: 1,
    "Half the band": lambda share: (1 + (share / 0.5) ** 24) ** -0.5,
    "A quarter of the band": lambda share: (1 + (share / 0.25) ** 24) ** -0.5,
    "Without the lowest 2%": lambda share: (1 + (0.02 / share) ** 4) ** -0.5,
    "Rising 3 dB an octave": lambda share: share**0.5,
    "Falling 3 dB an octave": lambda share: (share + 0.002) ** -0.5,
}


def other_recorders():
    """Held-out recordings through another frequency response, at the same sample rate."""

    def simulated():
        paths = sorted(leadline.simulate("audio", scratch(), runs=5).rglob("*.wav"))
        return pl.DataFrame(
            [(str(path), path.parent.name, 1 + place % 5) for place, path in enumerate(paths)],
            ["path", "label", "fold"],
            orient="row",
        )

    clips = pl.read_csv(DATA / "esc10/labels.csv").with_columns(
        path=f"{DATA}/esc10/" + pl.col("path")
    )
    rows = []
    for name, labels in (("ESC-10", clips), ("Simulated vessels", simulated())):
        labels.filter(pl.col("fold") < 5).write_csv(seen := scratch() / "labels.csv")
        model, unseen = leadline.audio_train(seen, group="fold").model, labels.filter(fold=5)
        for recorder, gain in _RECORDERS.items():
            folder = scratch()
            for number, path in enumerate(unseen["path"]):
                samples, rate = soundfile.read(path)
                spectrum = np.fft.rfft(samples)
                heard = np.fft.irfft(spectrum * gain(np.linspace(1e-4, 1, len(spectrum))))
                soundfile.write(folder / f"{number:03}.wav", heard, rate, "FLOAT")
            answers = model.predict(folder)
            is_right = answers["label"] == unseen["label"]
            is_unknown, is_sure = answers["label"] == "unknown", answers["confidence"] > 0.6
            rows.append(
                (name, recorder, is_right.mean(), is_unknown.mean(), (is_sure & ~is_right).mean())
            )
    table(["Set", "Recorder", "Right", "Unknown", "Wrong and over 0.6"], rows)


def a_simulated_site():
    surveys = []
    for seed in range(2):
        site = leadline.simulate("audio", scratch(), site=True, seed=seed)
        ais = "--ais", site / "ais.csv", "--origin", "57.7,11.8"
        surveys.append(job("audio", "survey", site / "recordings", *ais)[0])
    seen, unseen = surveys
    classifier = leadline.audio_train(seen / "labels.csv")
    print(classifier, leadline.score(classifier, unseen / "labels.csv"), sep="\n")
    ranger = leadline.train(seen / "levels.csv", "range", truth=seen / "range.csv")
    print(
        ranger, leadline.score(ranger, unseen / "levels.csv", truth=unseen / "range.csv"), sep="\n"
    )


BENCHMARKS = [
    levels,
    passages,
    shaft_rates,
    real_noise_removed,
    strange_sound,
    other_recorders,
    a_simulated_site,
]
