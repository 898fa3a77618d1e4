"""The report of `study`."""

import numpy as np
import polars as pl

from leadline.jobs.study import StudyResult
from leadline.report import figures
from leadline.report.page import Block, Page, Section, TextTable, reading_blocks


def study_page(studied: StudyResult) -> Page:
    scored = studied.results.drop_nulls("rmse")
    varied = [axis for axis, values in studied.axes.items() if len(values) > 1]
    sections = [
        Section("Which choice mattered", _effects(studied, scored, varied)),
        Section("The grid", _grid(studied, scored, varied)),
        Section("What was done to the data", reading_blocks(studied.account)),
    ]
    if not studied.effects:
        del sections[0]
    return Page(
        f"A study of {studied.winner.target[0]}", studied.verdict(), sections, studied.warnings()
    )


def _effects(studied: StudyResult, scored: pl.DataFrame, varied: list[str]) -> list[Block]:
    shares = {"share": [100 * share for share in studied.effects.values()]}
    blocks: list[Block] = [
        figures.bars("Share of the differences in log error", list(studied.effects), shares, "%")
    ]
    for axis in varied:
        each = scored.group_by(axis, maintain_order=True).agg(
            best=pl.min("rmse"), median=pl.median("rmse")
        )
        values = {name: each[name].to_list() for name in ("best", "median")}
        blocks.append(figures.bars(f"RMSE by {axis}", each[axis].to_list(), values, small=True))
    return blocks


def _grid(studied: StudyResult, scored: pl.DataFrame, varied: list[str]) -> list[Block]:
    last = varied[-1] if varied else "error"
    traces = [
        figures.dots(
            "cell" if name is None else str(name),
            part["seconds"].to_numpy(),
            part["rmse"].to_numpy(),
            size=6,
        )
        for (name,), part in scored.group_by(last, maintain_order=True)
    ]
    axes = (
        {"type": "log", "title": {"text": title}}
        for title in ("seconds for a fold, if run alone", "RMSE")
    )
    blocks: list[Block] = [
        f"Every cell is scored on the same folds: {studied.held_out_how}. "
        "To fit the winner, run train with --config winner.toml.",
        figures.plot("Error against time", traces, *axes),  # type: ignore[arg-type]
    ]
    if len(varied) > 1:
        named = scored.with_columns(row=pl.concat_str(varied[:-1], separator=", ")).sort("row")
        grid = named.pivot(last, index="row", values="rmse")
        values = grid.drop("row").to_numpy()
        ceiling = (float(np.nanmin(values)), float(np.nanquantile(values, 0.9)))
        blocks.append(
            figures.heat_map(
                "RMSE; lighter is better",
                grid["row"].to_list(),
                grid.columns[1:],
                values,
                span=ceiling,
            )
        )
    results = studied.results.drop("mse", "error")
    if not results["rmse_spread"].max():
        results = results.drop("rmse_spread", "rmse_worst")
    return [
        *blocks,
        TextTable(results.columns, results.rows(), "The best first. results.csv has them all."),
    ]
