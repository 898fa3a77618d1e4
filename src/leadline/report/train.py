"""The report of `train`."""

import numpy as np

from leadline.core.durations import spell_duration
from leadline.core.errors import counted, listed
from leadline.core.log import Log
from leadline.jobs.train import TargetResult, TrainResult
from leadline.preparation.conditions import Conditions
from leadline.preparation.history import History
from leadline.report import figures
from leadline.report.page import (
    Block,
    Figure,
    Headline,
    Page,
    Section,
    TextTable,
    result_page,
    short_name,
)
from leadline.report.sensors import importance_plot, sensor_table, trade_off

_RUNS_DRAWN, _RUNS_RANKED, _MOST_LISTED = 12, 15, 12
_POINTS, _POINTS_IF_SMALL = 2500, 500  # a few for each pixel of a plot's width
_MEASURES = {
    "rmse": "RMSE",
    "baseline_rmse": "Baseline RMSE",
    "line_rmse": "One-sensor RMSE",
    "mse": "MSE",
    "mae": "MAE",
    "mbe": "MBE",
    "max_error": "Max error",
    "mape": "MAPE %",
    "mspe": "MSPE %",
    "rmspe": "RMSPE %",
    "r2": "R²",
    "rows": "Rows",
}


def train_page(trained: TrainResult) -> Page:
    first, *others = targets = trained.targets
    if others:
        headlines = [_rmse_headline(target) for target in targets]
        plot = _against_baselines(targets)
        sections = [
            Section(own.name, [_typical_run(own), *_sections(own, trained)]) for own in targets
        ]
    else:
        headlines, plot, sections = (
            _headlines(first),
            _typical_run(first),
            _sections(first, trained),
        )
    title = f"A model of {listed(target.subject for target in targets)}"
    return result_page(trained, title, headlines, plot, sections, _preparation(trained))


def _headlines(target: TargetResult) -> list[Headline]:
    scores = target.scores
    return [
        Headline("RMSE", target.amount(scores["rmse"]), "on held-out data"),
        Headline("Baseline RMSE", target.amount(scores["baseline_rmse"]), target.baseline),
        Headline("Coverage", f"{scores['coverage']:.0%}", "of the 90% prediction interval"),
        Headline("Sensors used", f"{len(target.selected):,} of {len(target.verdicts):,}"),
    ]


def _rmse_headline(target: TargetResult) -> Headline:
    error, baseline = (target.amount(target.scores[key]) for key in ("rmse", "baseline_rmse"))
    return Headline(f"RMSE of {target.name}", error, f"baseline {baseline}")


def _against_baselines(targets: list[TargetResult]) -> Figure:
    return figures.percent_bars(
        "The RMSE of each target, compared with its baseline",
        [target.name for target in targets],
        [target.scores["rmse"] for target in targets],
        [target.scores["baseline_rmse"] for target in targets],
        "baseline RMSE",
    )


def _sections(target: TargetResult, trained: TrainResult) -> list[Section]:
    selection, is_priced = target.validated.fit.selection, bool(trained.problem.prices)
    sensors: list[Block] = [*filter(None, [importance_plot(target)]), sensor_table(target)]
    return [
        Section("Errors by run", _errors(target)),
        Section("Predictions by run", _predictions(target)),
        Section("Which sensors matter", sensors),
        Section("The best set of each size", trade_off(selection, is_priced)),
        Section("What the model learned", _responses(target)),
    ]


def _worst_first(target: TargetResult) -> list[Log]:
    runs = target.validated.held_out.each_run()
    return sorted(runs, key=lambda run: -target.per_run[run.run_name]["rmse"])


def _typical_run(target: TargetResult) -> Figure:
    runs = _worst_first(target)
    run = runs[(len(runs) - 1) // 2]
    title = "Predictions for held-out data"
    if len(runs) > 1:
        title = f"Predictions for {short_name(run.run_name)}, the held-out run of median error"
    return _run_plot(title, run, target, small=False)


def _predictions(target: TargetResult) -> list[Block]:
    if len(runs := _worst_first(target)) == 1:
        return []
    shown = [runs[n] for n in np.unique(np.linspace(0, len(runs) - 1, _RUNS_DRAWN).astype(int))]
    return [
        f"These {len(shown)} runs go from the largest error to the smallest. Each prediction "
        "comes from a model that was fitted without that row.",
        *(_run_plot(short_name(run.run_name), run, target, small=True) for run in shown),
    ]


def _run_plot(title: str, run: Log, target: TargetResult, small: bool) -> Figure:
    points = _POINTS_IF_SMALL if small else _POINTS
    rows = figures.peaks(points, run.results["truth"], run.results["prediction"])
    time, axis = figures.time_axis(run.clock[rows], run.files[run.file[0]].timebase)
    results = run.take(rows).results
    traces = [
        figures.band("90% interval", time, results["lower"], results["upper"]),
        figures.series("actual", time, results["truth"], figures.INK, len(time)),
        figures.series("predicted", time, results["prediction"], figures.RUST, len(time)),
    ]
    return figures.plot(title, traces, axis, target.name, small)


def _errors(target: TargetResult) -> list[Block]:
    per_run = sorted(target.per_run.items(), key=lambda item: -item[1]["rmse"])
    per_run = [(short_name(name), scores) for name, scores in per_run if len(per_run) > 1]
    measures = {key: name for key, name in _MEASURES.items() if key in target.scores}
    rows = [
        (name, f"{scores['coverage']:.0%}", *(scores.get(key) for key in measures))
        for name, scores in [("All held-out rows", target.scores), *per_run]
    ]
    caption = f"The baseline RMSE comes from {target.baseline}."
    if near_zero := target.scores["rows_near_zero"]:
        caption += (
            f" Percentage errors leave out {counted(near_zero, 'row')} where the actual value is "
            "nearly zero."
        )
    blocks: list[Block] = [f"Cross-validation used {target.held_out_how}."]
    if per_run:
        values = {
            name: [scores[key] for _, scores in per_run]
            for name, key in (("model", "rmse"), ("baseline", "baseline_rmse"))
        }
        blocks.append(
            figures.bars(
                "The runs with the largest errors",
                [name for name, _ in per_run],
                values,
                "RMSE",
                most=_RUNS_RANKED,
                colorway=[figures.SEA, figures.GREY],
            )
        )
    return [*blocks, TextTable(("Run", "Coverage", *measures.values()), rows, caption)]


def _responses(target: TargetResult) -> list[Block]:
    if not target.responses:
        return ["The model has no sensor whose effect can be drawn as a curve."]
    words = (
        "Each curve shows how the prediction changes with one sensor while the others are held "
        "fixed. It is drawn only where there is data. Correlated sensors share their effect."
    )
    curves = (
        figures.plot(sensor, [figures.marked_line(sensor, *curve)], sensor, target.name, small=True)
        for sensor, curve in target.responses.items()
    )
    return [words, *curves]


def _preparation(trained: TrainResult) -> list[Block]:
    log, files = trained.problem.reading.log, counted(len(trained.account.paths), "file")
    rows, runs = counted(len(log), "row"), counted(len(log.runs), "run")
    blocks: list[Block] = [f"The input has {rows} in {runs}, from {files}."]
    if filled := trained.filled():
        gaps = listed((f"{name} ({count:,})" for name, count in filled.items()), _MOST_LISTED)
        blocks.append(f"Missing values were filled in {gaps}.")
    options = ("align", "fill", "outliers", "scale", "denoise")
    used = (f"--{n} {value}" for n in options if (value := getattr(trained.settings, n)) != "none")
    if spelled := " ".join(used):
        blocks.append(f"The data was prepared with {spelled}.")
    return [*blocks, *(" ".join(_fit_in_words(target)) for target in trained.targets)]


def _fit_in_words(target: TargetResult) -> list[str]:
    fit = target.validated.fit
    usable = int(np.sum(~np.isnan(target.task.target)))
    words = [
        f"{target.name} has {counted(usable, 'usable row')}.",
        f"The final model was fitted on {fit.rows_fitted:,} of them, which took "
        f"{spell_duration(target.validated.seconds)}.",
    ]
    if fit.rows_cleaned:
        words.append(
            f"The fit left out {counted(fit.rows_cleaned, 'row')} with sensor faults. The scores "
            "include such rows."
        )
    for step in fit.chain.steps:
        if isinstance(step, Conditions):
            words.append(
                f"The machine switches between {len(step.centres)} operating conditions, which "
                f"are identified from {listed(sorted(step.sensors()))}. Their effect was removed "
                "from the other sensors."
            )
        if isinstance(step, History):
            words.append(_history_in_words(step, target.task.log))
    weights = (f"{name} ({share:.0%})" for name, share in fit.estimator.weights.items())
    return [*words, f"The model is made of {listed(weights, _MOST_LISTED)}."]


def _history_in_words(history: History, log: Log) -> str:
    has_unit = log.files[0].timebase not in ("elapsed", "rows")
    scales = (spell_duration(scale) if has_unit else f"{scale:.3g}" for scale in history.scales)
    unit = "" if has_unit else " units of time"
    since = ", and since the start of the run" if history.opening else ""
    spans = listed(scales, _MOST_LISTED)
    return f"The inputs include each sensor's history over {spans}{unit}{since}."
