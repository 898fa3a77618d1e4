"""EMD and the denoisers beside PyEMD and PyWavelets, and the classifiers."""

import numpy as np
import polars as pl
import pywt
import soundfile

import leadline
from benchmarks.harness import DATA, job, scratch, table, timed
from benchmarks.harness import leadline as command
from leadline.audio import denoise
from leadline.signal import emd
from leadline.signal.wavelets import WAVELETS, trial_threshold
from leadline.simulation.ship_noise import RATE, Vessel

SAMPLES = 1_200_000


def _search(imf):
    """The best of the paper's wavelets, by shrinking with each in turn."""
    threshold = trial_threshold(imf)

    def change(wavelet):
        smooth, *details = pywt.wavedec(imf, wavelet, level=3)
        kept = [pywt.threshold(detail, threshold) for detail in details]
        return np.sum((pywt.waverec([smooth, *kept], wavelet)[: len(imf)] - imf) ** 2)

    return min(WAVELETS, key=change)


def decomposition():
    from PyEMD import EMD

    x = np.sin(np.arange(SAMPLES) * 0.05) + np.random.default_rng(0).normal(size=SAMPLES)
    modes, ours = timed(lambda: emd(x, 12, 10), 10)
    imfs, theirs = timed(lambda: EMD(FIXE=10).emd(x, max_imf=12))
    whole = timed(lambda: denoise(x, "emd-wavelet"), 2)[1]
    # The peer searches the first half of its 12 IMFs. Ours finds them all, and so has more to do.
    plain = theirs + timed(lambda: [_search(imf) for imf in imfs[:6]])[1]
    rows = [("EMD", ours, theirs, theirs / ours), ("Denoiser", whole, plain, plain / whole)]
    table(["Work", "Leadline, s", "Peer, s", "Ratio"], rows)
    middle = slice(SAMPLES // 3, -SAMPLES // 3)
    differences = np.abs(modes.imfs[:, middle] - imfs[:12, middle]).max(axis=1)
    print("Largest difference per IMF, middle third:", *(f"{d:.0e}" for d in differences))


def noise_removed():
    random, time = np.random.default_rng(1), np.arange(200_000)

    def gain(clean, snr, method):
        noise = random.normal(size=len(clean)) * clean.std() * 10 ** (-snr / 20)
        return float(
            10 * np.log10(noise.var() / np.var(denoise(clean + noise, method).signal - clean))
        )

    cases = {
        f"Tone at {share:.0%} of the band, 0 dB": (np.sin(time * np.pi * share), 0)
        for share in (0.01, 0.3, 0.9)
    }
    ship = Vessel.drawn(random).radiated(random, len(time))
    cases |= {f"Ship at {snr} dB": (ship, snr) for snr in (-5, 0, 10)}
    rows = (
        (name, gain(*case, "wiener"), gain(*case, "emd-wavelet")) for name, case in cases.items()
    )
    table(["Simulated sound", "Default, dB", "The paper's, dB"], rows)


def real_recordings():
    ships = pl.read_csv(DATA / "deepship/labels.csv")
    ships = ships.with_columns(path=f"{DATA}/deepship/" + pl.col("path"))
    vessels = ships.unique("vessel", maintain_order=True).select(
        "vessel", pl.col("label").shuffle(0)
    )
    ships.drop("label").join(vessels, "vessel").write_csv(shuffled := scratch() / "labels.csv")
    cases = {
        "ESC-10, official folds": [DATA / "esc10", "--group", "fold"],
        "DeepShip, vessels held out": [DATA / "deepship"],
        "DeepShip, classes shuffled among vessels": [shuffled],
    }
    for name, arguments in cases.items():
        _, summary, cost = job("audio", "train", *arguments)
        scores = {k: v for k, v in summary["validation"].items() if isinstance(v, float | bool)}
        print(f"{name}, {cost.seconds:.0f} s: {scores}", summary["comparisons"])


def simulated_vessels():
    passes, rows = leadline.simulate("audio", scratch(), runs=5, rows=12), []
    sound = np.concatenate([soundfile.read(path)[0] for path in sorted(passes.rglob("*.wav"))])
    soundfile.write(long := scratch() / "long.wav", np.resize(sound, 600 * RATE), RATE)
    for name, options in (("Default", []), ("The paper's", ["--recipe", "emd-wavelet"])):
        out, summary, cost = job("audio", "train", passes, *options)
        seconds = command("predict", out / "model.leadline", long, "--out", out / "p.csv").seconds
        accuracies = (
            summary["validation"][f"{unit}_accuracy"] for unit in ("recording", "segment")
        )
        rows.append((name, *accuracies, cost.seconds, 600 / seconds))
    table(["Chain", "Passes right", "Segments right", "Training, s", "predict, × real time"], rows)


BENCHMARKS = [decomposition, noise_removed, real_recordings, simulated_vessels]
