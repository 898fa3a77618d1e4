"""The reports of `score`, for logs and for recordings."""

import numpy as np

from leadline.core.errors import counted
from leadline.core.records import Array, Floats
from leadline.jobs.audio.score import AudioScoreResult
from leadline.jobs.result import rounded
from leadline.jobs.score import ScoreResult, TargetScore, shares_in_words
from leadline.learning.metrics import rmse
from leadline.report import figures
from leadline.report.page import (
    Figure,
    Headline,
    Page,
    Section,
    TextTable,
    result_page,
)

_TITLE = "Is the model still accurate?"
_PERIODS = 40  # few enough that each averages over many rows


def score_page(result: ScoreResult) -> Page:
    first, *others = targets = result.targets
    if not others:
        errors, sections = _details(first)
        return result_page(result, _TITLE, _headlines(first), errors, sections)
    headlines = [
        Headline(
            f"RMSE of {own.name}",
            rounded(own.overall["rmse"]),
            f"stated {rounded(own.stated_rmse)}",
        )
        for own in targets
    ]
    plot = figures.percent_bars(
        "The RMSE of each target, compared with what training stated",
        [own.name for own in targets],
        [own.overall["rmse"] for own in targets],
        [own.stated_rmse for own in targets],
        "stated RMSE",
    )
    sections = [
        Section(own.name, [errors, *parts])
        for own, (errors, parts) in zip(targets, map(_details, targets), strict=True)
    ]
    return result_page(result, _TITLE, headlines, plot, sections)


def _headlines(target: TargetScore) -> list[Headline]:
    scores = target.overall
    return [
        Headline("RMSE now", rounded(scores["rmse"]), f"on {counted(len(target.runs), 'run')}"),
        Headline("Stated RMSE", rounded(target.stated_rmse), "when it was trained"),
        Headline("Bias", rounded(scores["bias"]), "predicted minus actual"),
        Headline("Coverage", f"{scores['coverage']:.0%}", "of the 90% prediction interval"),
    ]


def _details(target: TargetScore) -> tuple[Figure, list[Section]]:
    """The plot of the error over time, and the sections that follow it."""
    time, axis, results = _in_time_order(target)
    truth, prediction = results["truth"], results["prediction"]
    periods = np.array_split(np.arange(len(time)), min(_PERIODS, len(time)))
    middles = np.array([time[rows[len(rows) // 2]] for rows in periods])
    errors = [prediction[rows] - truth[rows] for rows in periods]
    stated = np.full(len(periods), target.stated_rmse)
    measures = [
        figures.line("RMSE", middles, np.array([*map(rmse, errors)]), figures.RUST, width=2),
        figures.line("bias", middles, np.array([own.mean() for own in errors]), figures.SEA),
        figures.line("stated RMSE", middles, stated, figures.GREY, dash="dash"),
    ]
    values = [
        figures.series("actual", time, truth, figures.INK),
        figures.series("predicted", time, prediction, figures.RUST),
    ]
    predictions = figures.plot("Actual and predicted values", values, axis, target.name)
    return figures.plot("The error over time", measures, axis, target.name), [
        Section("Predictions", [predictions]),
        Section("Errors by run", [_runs(target)]),
        Section("Sensor ranges", [_sensors(target)]),
    ]


def _in_time_order(target: TargetScore) -> tuple[Floats, figures.Axis, dict[str, Array]]:
    time, axis = figures.time_line(target.log)
    order = np.argsort(time, stable=True)
    time = time[order]
    if np.sum(np.diff(time)[figures.breaks(time)[1:]]) > np.ptp(time) / 2:
        # The pauses between runs would take up the plot, so the rows are laid end to end.
        time, axis = figures.time_axis(np.arange(len(time), dtype=float), "rows")
    return time, axis, target.log.take(order).results


def _runs(target: TargetScore) -> TextTable:
    header = ("Run", "Rows", "RMSE", "Bias", "Coverage", "Stated RMSE holds")
    rows = [
        (
            name,
            *(run[key] for key in ("rows", "rmse", "bias")),
            f"{run['coverage']:.0%}",
            "yes" if run["holds"] else "no",
            *(shares_in_words(run[key]) for key in ("outside", "missing")),
        )
        for name, run in sorted(target.runs.items(), key=lambda each: -each[1]["rmse"])
    ]
    caption = "The worst run comes first. Bias is the mean of predicted minus actual."
    return TextTable((*header, "Outside the training range", "Missing"), rows, caption)


def _sensors(target: TargetScore) -> TextTable:
    header = ("Sensor", "Lowest in training", "Highest in training", "Lowest now", "Highest now")
    rows = [
        (name, *ends, *(float(end.reduce(target.log.channels[name])) for end in (np.fmin, np.fmax)))
        for name, ends in target.ranges.items()
    ]
    return TextTable(header, rows)


def audio_score_page(result: AudioScoreResult) -> Page:
    lines, classes = result.lines, result.per_class()
    mistakes = lines.filter(~lines["right"]).sort("confidence", descending=True)
    headlines = [
        Headline(
            "Accuracy now", f"{result.accuracy:.0%}", f"of {counted(lines.height, 'recording')}"
        ),
        Headline("Mistakes", f"{mistakes.height:,}"),
    ]
    if result.stated:
        stated = Headline("Stated accuracy", f"{result.stated[0]:.0%}", "when it was trained")
        headlines.insert(1, stated)
    percents = {"accuracy": (100 * classes["accuracy"]).to_list()}
    axis = figures.titled("% correct") | {"range": [0, 100]}
    plot = figures.bars("Accuracy by class", classes["label"].to_list(), percents, axis)
    header = ("Recording", "Label", "Prediction", "Confidence")
    rows = mistakes.select("file", "label", "answer", "confidence").rows()
    sections = [Section("Mistakes", [TextTable(header, rows)] if rows else [])]
    return result_page(result, _TITLE, headlines, plot, sections)
