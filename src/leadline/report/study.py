"""The report of `study`."""

import numpy as np
import polars as pl

from leadline.jobs.result import rounded
from leadline.jobs.study import StudyResult
from leadline.report import figures
from leadline.report.page import Block, Figure, Headline, Page, Section, TextTable, result_page

_BEST_SHOWN = 8
_DARKEST = 0.9  # quantile of the errors; a few very bad combinations must not wash out the rest
_COLUMNS = {
    "rmse": "RMSE",
    "rmse_spread": "Standard deviation",
    "rmse_worst": "Worst repeat",
    "mae": "MAE",
    "r2": "R²",
}


def study_page(studied: StudyResult) -> Page:
    scored = studied.results.drop_nulls("rmse")
    varied = [axis for axis, values in studied.axes.items() if len(values) > 1]
    headlines = [
        Headline("Best RMSE", rounded(studied.rmse), "by nested cross-validation"),
        Headline("Default RMSE", rounded(studied.default_rmse), "with Leadline's defaults"),
        Headline("Baseline RMSE", rounded(studied.baseline_rmse), "with no model"),
        Headline("Combinations", f"{studied.results.height:,}"),
    ]
    sections = [
        Section("Which settings matter", _effects(studied, scored, varied)),
        Section("Error against fitting time", [_against_time(scored, varied)]),
        Section("All combinations", [*_grid(scored, varied), _table(studied)]),
    ]
    folds = (
        f"Every combination is scored on the same folds. Cross-validation used "
        f"{studied.held_out_how}."
    )
    title = f"A comparison of models of {studied.winner.target[0]}"
    return result_page(studied, title, headlines, _best(studied, scored, varied), sections, [folds])


def _best(studied: StudyResult, scored: pl.DataFrame, varied: list[str]) -> Figure:
    best, axes = scored.head(_BEST_SHOWN), varied or list(studied.axes)
    names = [", ".join(str(row[axis]) for axis in axes) for row in best.iter_rows(named=True)]
    errors = [*best["rmse"], studied.default_rmse, studied.baseline_rmse]
    return figures.bars(
        f"The best combinations of {', '.join(axes)}",
        [*names, "Leadline's defaults", "baseline"],
        {"RMSE": errors},
        "RMSE",
        colours=[*[figures.SEA] * len(names), figures.GREY, figures.GREY],
    )


def _effects(studied: StudyResult, scored: pl.DataFrame, varied: list[str]) -> list[Block]:
    if not studied.effects:
        return []
    title = "Share of the variance in log RMSE that each setting explains"
    shares = {"share": [100 * share for share in studied.effects.values()]}
    blocks: list[Block] = [figures.bars(title, list(studied.effects), shares, "%")]
    for axis in varied:
        each = scored.group_by(axis, maintain_order=True).agg(
            best=pl.min("rmse"), median=pl.median("rmse")
        )
        values = {name: each[name].to_list() for name in ("best", "median")}
        blocks.append(figures.bars(f"RMSE by {axis}", each[axis].to_list(), values, small=True))
    return blocks


def _against_time(scored: pl.DataFrame, varied: list[str]) -> Figure:
    groups = scored.group_by(varied[-1], maintain_order=True) if varied else [(("",), scored)]
    traces = [
        figures.dots(str(name), part["seconds"].to_numpy(), part["rmse"].to_numpy(), size=8)
        for (name,), part in groups
    ]
    x, y = figures.log_axis("seconds to fit one fold"), figures.log_axis("RMSE")
    return figures.plot("Each point is one combination", traces, x, y)


def _grid(scored: pl.DataFrame, varied: list[str]) -> list[Figure]:
    if len(varied) < 2:
        return []
    named = scored.with_columns(row=pl.concat_str(varied[:-1], separator=", ")).sort("row")
    grid = named.pivot(varied[-1], index="row", values="rmse")
    values = grid.drop("row").to_numpy()
    span = (float(np.nanmin(values)), float(np.nanquantile(values, _DARKEST)))
    rows, columns = grid["row"].to_list(), grid.columns[1:]
    return [figures.heat_map("RMSE (lighter is better)", rows, columns, values, span=span)]


def _table(studied: StudyResult) -> TextTable:
    results = studied.results.drop("mse", "error")
    if not results["rmse_spread"].max():
        results = results.drop("rmse_spread", "rmse_worst")
    header = [_COLUMNS.get(name, name.capitalize()) for name in results.columns]
    return TextTable(header, results.rows(), "The best comes first. results.csv has them all.")
