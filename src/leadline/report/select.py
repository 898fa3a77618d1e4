"""The report of `select`."""

from itertools import pairwise

import numpy as np

from leadline.jobs.result import rounded
from leadline.jobs.select import SelectResult, Walkthrough
from leadline.preparation.encoding import spelled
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

_RUNS_OVERLAID, _POINTS_A_RUN = 10, 160
_MOST_SENSORS = 60  # in the plot of stability, where the dropped ones come last
_SIGNIFICANT = 0.05


def select_page(selected: SelectResult) -> Page:
    chosen, is_priced = selected.chosen, bool(selected.problem.prices)
    sections = [
        Section("Why each sensor was kept or dropped", [sensor_table(chosen)]),
        Section("The best set of each size", trade_off(selected.selection, is_priced)),
        Section("Stability of the selection", _stability(selected)),
        Section("Each sensor, run by run", _runs_overlaid(selected)),
        Section("Correlations", _correlations(selected)),
        Section("Preparation, step by step", _preparation(selected)),
    ]
    title = f"The sensors that matter for {chosen.name}"
    plot = importance_plot(chosen) or _times_kept(selected)
    return result_page(selected, title, _headlines(selected), plot, sections)


def _headlines(selected: SelectResult) -> list[Headline]:
    chosen = selected.chosen
    price = "" if selected.price is None else f"for a price of {rounded(selected.price)}"
    return [
        Headline("Sensors kept", f"{len(selected.selected):,} of {len(chosen.verdicts):,}", price),
        Headline("RMSE with selection", chosen.amount(selected.rmse), "on held-out data"),
        Headline(
            "RMSE with all sensors", chosen.amount(selected.rmse_with_all), "on held-out data"
        ),
        Headline("Baseline RMSE", chosen.amount(chosen.scores["baseline_rmse"]), chosen.baseline),
    ]


def _times_kept(selected: SelectResult) -> Figure:
    names, counts = zip(*selected.chosen.times_chosen().most_common(), strict=True)
    return figures.bars("How many folds kept each sensor", names, {"folds": counts}, "folds")


def _stability(selected: SelectResult) -> list[Block]:
    blocks: list[Block] = [_times_kept(selected)]
    if (stability := selected.selection.stability) and stability.means:
        names = sorted(stability.means, key=lambda name: -stability.means[name])
        values = {"stability": [stability.means[name] for name in names]}
        if stability.deviations:
            values["standard deviation"] = [stability.deviations[name] for name in names]
        title = f"Stability: {stability.measure}. The dashed line is the threshold"
        cut = figures.vertical_line(stability.cut)
        blocks.insert(0, figures.bars(title, names, values, most=_MOST_SENSORS, shapes=[cut]))
    return blocks


def _runs_overlaid(selected: SelectResult) -> list[Block]:
    blocks: list[Block] = []
    log = selected.shown
    runs = log.run_slices()[:: len(log.runs) // _RUNS_OVERLAID + 1]
    aligned = not np.isnan(selected.since).all()
    times = [
        selected.since[rows] if aligned else log.clock[rows] - log.clock[rows.start]
        for rows in runs
    ]
    axis = "time from the event" if aligned else "time from the start of the run"
    for name, readings in log.channels.items():
        traces = [
            figures.series(
                short_name(log.runs[log.run[rows.start]].name),
                time,
                readings[rows],
                points=_POINTS_A_RUN,
            )
            for rows, time in zip(runs, times, strict=True)
        ]
        role = "kept" if name in selected.selected else "dropped"
        title = f"{name} ({role if name in selected.selection.verdicts else 'the target'})"
        blocks.append(figures.plot(title, traces, axis, small=True, showlegend=False))
    return blocks


def _correlations(selected: SelectResult) -> list[Block]:
    found = selected.correlations
    names = found["pearson"].names
    rows = [
        (
            name,
            *(
                f"{c.values[0, i]:.2f}" + "*" * bool(c.p_values[0, i] < _SIGNIFICANT)
                for c in found.values()
            ),
            float(found["pearson"].effective_rows[0, i]),
        )
        for i, name in enumerate(names)
    ]
    caption = (
        f"A star marks p < {_SIGNIFICANT}. The test allows for autocorrelation by using the "
        "effective sample size."
    )
    return [
        TextTable(
            (
                f"Correlation with {names[0]}",
                *(m.capitalize() for m in found),
                "Effective sample size",
            ),
            rows[1:],
            caption,
        ),
        *(
            figures.heat_map(f"{method.capitalize()} correlation", names, names, c.values)
            for method, c in found.items()
        ),
    ]


def _preparation(selected: SelectResult) -> list[Block]:
    if selected.walkthrough is None:
        return []
    shares = [("Values beyond it, %", *(100 * share for share in selected.beyond_z.values()))]
    return [
        TextTable(("z-score", *map(str, selected.beyond_z)), shares),
        *_steps(selected.walkthrough),
    ]


def _steps(walk: Walkthrough) -> list[Block]:
    time, axis = figures.time_line(walk.run)
    blocks: list[Block] = [
        f"These plots follow {spelled(walk.channel)} in {short_name(walk.run.run_name)} through "
        "each step."
    ]
    for (_, before), (name, after) in pairwise(walk.stages.items()):
        traces = [
            figures.series("before", time, before, figures.GREY),
            figures.series("after", time, after),
        ]
        # A scaler changes the unit, so it gets an axis of its own.
        own_axis = {
            "yaxis2": {"overlaying": "y", "side": "right", "automargin": True, "showgrid": False}
        }
        traces[1] |= {"yaxis": "y2"} if name == "scale" else {}
        blocks.append(figures.plot(f"Step: {name}", traces, axis, small=True, **own_axis))
    for name, values in walk.parts.items():
        limits = [
            figures.line(method, time[[0, -1]], np.full(2, limit), colour, dash="dash")
            | {"showlegend": not end}
            for (method, ends), colour in zip(
                walk.limits.items(), (figures.RUST, figures.MOSS), strict=True
            )
            for end, limit in enumerate(ends)
            if name == "residual"
        ]
        blocks.append(
            figures.plot(
                f"STL: {name}", [figures.series(name, time, values), *limits], axis, small=True
            )
        )
    return blocks
