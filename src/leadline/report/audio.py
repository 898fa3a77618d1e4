"""The reports of `audio train` and `audio denoise`."""

import re
from typing import Any

import numpy as np

from leadline.audio.denoising import Denoised
from leadline.audio.levels import decidecades
from leadline.core.errors import counted, listed
from leadline.core.records import Floats
from leadline.jobs.audio.denoise import DenoiseResult
from leadline.jobs.audio.train import AudioTrainResult
from leadline.report import figures
from leadline.report.page import Block, Figure, Headline, Page, Section, TextTable, result_page
from leadline.signal.spectra import spectrogram

_MOST_SPECTRA, _MOST_FEATURES = 24, 20
_RANGE_SHOWN = 80  # dB below a spectrogram's highest level
_IMF_HEIGHT = 0.45  # of the distance between two IMFs in their plot, so that they never touch


def audio_train_page(trained: AudioTrainResult) -> Page:
    classes, scores = trained.model.classes, trained.validation
    low, high = scores["accuracy_interval"]
    headlines = [
        Headline("Accuracy", f"{trained.accuracy:.0%}", f"95% interval {low:.0%} to {high:.0%}"),
        Headline("Baseline", f"{scores['baseline_accuracy']:.0%}", "the most common class"),
        Headline("Segment accuracy", f"{scores['segment_accuracy']:.0%}", "before voting"),
        Headline("Recordings", f"{scores['recordings']:,}"),
    ]
    per_segment: list[Block] = [
        _class_scores(scores["per_segment"]),
        _confusion("Held-out segments", classes, scores["per_segment"]),
    ]
    sections = [
        Section("Scores by class", [_class_scores(scores["per_recording"])]),
        Section("Scores of single segments", per_segment),
        Section("Robustness to distortion", [_robustness(trained)]),
        Section("Other splits and classifiers", _comparisons(trained)),
        Section("What tells the classes apart", [_spectra(trained), _importances(trained)]),
    ]
    title = f"A classifier of {len(classes):,} kinds of sound"
    plot = _confusion("Held-out recordings", classes, scores["per_recording"])
    return result_page(trained, title, headlines, plot, sections, [_method(trained)])


def _method(trained: AudioTrainResult) -> str:
    segments = trained.model.segments
    members = listed(trained.fit.details.get("members", ["a random forest"]))
    voting = "by majority" if trained.model.majority else "weighted by confidence and loudness"
    return (
        f"The recordings were resampled to {segments.rate:,} Hz and cut into segments of "
        f"{segments.length / segments.rate:.3g} s. Each segment is described by "
        f"{counted(len(trained.fit.step.features), 'feature')} and classified by {members}. "
        f"A recording's segments then vote, {voting}."
    )


def _robustness(trained: AudioTrainResult) -> TextTable:
    rows = [(name, f"{share:.0%}") for name, share in trained.robustness.items()]
    caption = (
        "The start of each of up to 40 held-out recordings was distorted. The model was not "
        "retrained."
    )
    return TextTable(("Distortion", "Accuracy"), rows, caption)


def _comparisons(trained: AudioTrainResult) -> list[Block]:
    compared = trained.comparisons.items()
    rows = [(name, f"{scores['accuracy']:.1%}", scores["f1"]) for name, scores in compared]
    caption = "These scores are of single segments."
    caption += " The classifiers are compared on the first fold." * (len(rows) > 1)
    return [
        TextTable(("Method", "Accuracy", "F1"), rows, caption),
        *(
            _confusion(name.capitalize(), trained.model.classes, scores)
            for name, scores in compared
            if name.startswith("random forest")
        ),
    ]


def _spectra(trained: AudioTrainResult) -> Figure:
    centres = decidecades(trained.model.segments.rate).centres
    traces = [figures.line(name, centres, own) for name, own in trained.spectra.items()]
    title = "Median spectrum of each class, with the recordings normalised to one level"
    x = figures.log_axis("Hz")
    return figures.plot(title, traces[:_MOST_SPECTRA], x, "decidecade band level, dB")


def _importances(trained: AudioTrainResult) -> Figure:
    ranked = sorted(trained.fit.importances.items(), key=lambda item: -item[1])[:_MOST_FEATURES]
    names, values = [_in_full(name) for name, _ in ranked], [value for _, value in ranked]
    return figures.bars("The most important features in the trees", names, {"importance": values})


def _in_full(feature: str) -> str:
    """
    >>> _in_full("lines, 40: 1.2e+03 Hz")
    'lines, 40: 1,200 Hz'
    """
    return re.sub(r"[\d.]+e\+\d+", lambda number: f"{float(number[0]):,.0f}", feature)


def _confusion(title: str, classes: tuple[str, ...], scores: dict[str, Any]) -> Figure:
    title += ": true class in rows, predicted class in columns"
    return figures.heat_map(title, classes, classes, scores["confusion"], span=None)


def _class_scores(scores: dict[str, Any]) -> TextTable:
    rows = [
        (name, own["precision"], own["recall"], own["f1"], int(own["count"]))
        for name, own in scores["classes"].items()
    ]
    caption = (
        f"The accuracy is {scores['accuracy']:.1%}, and the weighted F1 is {scores['f1']:.3f}."
    )
    return TextTable(("Class", "Precision", "Recall", "F1", "Count"), rows, caption)


def audio_denoise_page(denoised: DenoiseResult) -> Page:
    before, after, rate = denoised.before, denoised.example.signal, denoised.rate
    time, seconds = np.arange(len(before)) / rate, len(before) / rate
    shares, levels = denoised.removed, {"before": spectrogram(before), "after": spectrogram(after)}
    headlines = [
        Headline("Recordings", f"{len(shares):,}"),
        Headline(
            "Power removed",
            f"{np.median([*shares.values()]):.1%}",
            "median of the recordings" * (len(shares) > 1),
        ),
        Headline("Method", denoised.settings.method),
    ]
    waves = [
        figures.series("before", time, before, figures.GREY),
        figures.series("after", time, after, figures.SEA),
    ]
    removed = figures.series("removed", time, before - after, figures.RUST)
    top = float(levels["before"].max())
    example = [
        *(_spectrogram(name, own, seconds, rate, top) for name, own in levels.items()),
        figures.plot("Waveform", waves, "s", small=True),
        figures.plot("What was removed", [removed], "s", small=True),
    ]
    files = [(name, f"{share:.1%}") for name, share in shares.items()]
    sections = [
        Section("Spectrograms and waveforms", example),
        Section(
            "Modes and wavelets", _modes(denoised.example, time) if denoised.example.snrs else []
        ),
        Section("Each recording", [TextTable(("File", "Power removed"), files)]),
    ]
    plot = _mean_spectra(f"the first {seconds:.3g} s of {next(iter(shares))}", levels, rate)
    return result_page(denoised, "Denoised recordings", headlines, plot, sections)


def _mean_spectra(of: str, levels: dict[str, Floats], rate: int) -> Figure:
    traces = []
    for (name, own), colour in zip(levels.items(), (figures.GREY, figures.SEA), strict=True):
        mean = 10 * np.log10(np.mean(10 ** (own / 10), axis=0))
        traces.append(
            figures.line(name, np.linspace(0, rate / 2, len(mean)), mean, colour, width=2)
        )
    return figures.plot(f"Mean spectrum of {of}", traces, "Hz", "dB")


def _spectrogram(name: str, levels: Floats, seconds: float, rate: int, top: float) -> Figure:
    steps = {"dx": seconds / len(levels), "dy": rate / 2 / levels.shape[1]}
    trace = figures.levels_map(levels, top - _RANGE_SHOWN, top, **steps)
    return figures.plot(f"Spectrogram {name}, in dB", [trace], "s", "Hz", small=True)


def _modes(example: Denoised, time: Floats) -> list[Block]:
    assert example.imfs is not None
    stacked = [
        figures.series(f"IMF {n}", time, _IMF_HEIGHT * imf / np.abs(imf).max() - n, points=400)
        for n, imf in enumerate(example.imfs, 1)
    ]
    names = list(example.snrs[0])
    by_wavelet = [
        figures.line(f"IMF {n}", np.array(names), np.array([*snrs.values()]))
        for n, snrs in enumerate(example.snrs, 1)
    ]
    numbers = np.arange(1, len(example.snrs) + 1)
    best = np.array([max(snrs.values()) for snrs in example.snrs])
    median = figures.line(
        "median", numbers, np.full(len(numbers), example.median_snr), figures.RUST, dash="dash"
    )
    how = [(f"IMF {choice.imf + 1}", choice.shrinkage) for choice in example.choices]
    by_level = [
        figures.line(name, np.array([*s.snr_by_level]), np.array([*s.snr_by_level.values()]))
        for name, s in how
    ]
    rows = [
        (c.imf + 1, c.wavelet, c.shrinkage.level, c.shrinkage.threshold) for c in example.choices
    ]
    return [
        figures.plot(
            "The IMFs, each on its own scale",
            stacked,
            "s",
            {"showticklabels": False},
            height=60 + 32 * len(stacked),
            showlegend=False,
        ),
        figures.plot("SNR by wavelet", by_wavelet, "", "dB"),
        figures.plot(
            "Best SNR of each IMF. Those below the median are filtered",
            [figures.dots("IMFs", numbers, best, size=10), median],
            "IMF",
            "dB",
            True,
        ),
        figures.plot("SNR by level", by_level, "level", "dB", True),
        *(
            figures.plot(f"SURE, {name}", [figures.line(name, *s.sure)], "threshold", "risk", True)
            for name, s in how
        ),
        TextTable(("IMF", "Wavelet", "Level", "Threshold"), rows),
    ]
