"""The plots and tables of sensor selection, which `train` and `select` share."""

import numpy as np

from leadline.core.errors import listed
from leadline.jobs.train import TargetResult
from leadline.report import figures
from leadline.report.page import Block, Figure, TextTable
from leadline.selection.verdicts import Selection, Verdict


def _ranked(target: TargetResult) -> list[tuple[str, Verdict]]:
    def place(verdict: Verdict) -> tuple[bool, bool, float]:
        return verdict.fate != "kept", verdict.fate == "constant", -(verdict.importance or 0)

    return sorted(target.verdicts.items(), key=lambda item: place(item[1]))


def importance_plot(target: TargetResult) -> Figure | None:
    if not (scored := {name: v for name, v in _ranked(target) if v.importance is not None}):
        return None
    values = {
        name: [v.importance if (v.fate == "kept") == is_kept else None for v in scored.values()]
        for name, is_kept in (("kept", True), ("dropped", False))
        if any((v.fate == "kept") == is_kept for v in scored.values())
    }
    return figures.bars(
        f"Importance of each sensor: {target.validated.fit.selection.measure}",
        list(scored),
        values,
        barmode="overlay",
        colorway=[figures.SEA if name == "kept" else figures.GREY for name in values],
    )


def sensor_table(target: TargetResult) -> TextTable:
    chosen, folds = target.times_chosen(), len(target.validated.fold_fits)
    rows = [
        (
            name,
            "kept" if verdict.fate == "kept" else "dropped",
            verdict.why,
            listed(verdict.stand_ins),
            f"{chosen[name]} of {folds}",
        )
        for name, verdict in _ranked(target)
    ]
    return TextTable(("Sensor", "Decision", "Reason", "Substitutes", "Folds that kept it"), rows)


def trade_off(selection: Selection, is_priced: bool) -> list[Block]:
    if not selection.trade_off:
        return []
    words = (
        "To compare many sets of sensors quickly, a simpler model was cross-validated. Its errors "
        "differ from the final model's. Each set was chosen for its low RMSE, so that figure is "
        "optimistic. The nested RMSE scores each fold with the sensors that the other folds chose."
    )
    return [words, _trade_off_plot(selection, is_priced), _trade_off_table(selection, is_priced)]


def _trade_off_plot(selection: Selection, is_priced: bool) -> Figure:
    sets = selection.trade_off
    prices, errors, nested, spreads = np.array(
        [(own.price, own.own_rmse, own.rmse, own.standard_error) for own in sets]
    ).T
    kept = np.array([set(own.sensors) == set(selection.kept) for own in sets])
    error_bars = {"error_y": {"array": figures.plain(spreads), "thickness": 1}}
    traces = [
        figures.marked_line("nested RMSE", prices, nested, figures.GREY) | error_bars,
        figures.marked_line("RMSE", prices, errors, figures.SEA),
        figures.dots("kept", prices[kept], errors[kept], figures.RUST, size=14),
    ]
    axis = "price of the sensors" if is_priced else "number of sensors"
    return figures.plot(f"Error against the {axis}", traces, axis, "RMSE")


def _trade_off_table(selection: Selection, is_priced: bool) -> TextTable:
    rows = [
        (
            own.price if is_priced else len(own.sensors),
            own.own_rmse,
            own.rmse,
            own.standard_error,
            ", ".join(own.sensors),
        )
        for own in selection.trade_off
    ]
    header = ("Price" if is_priced else "Sensors", "RMSE", "Nested RMSE", "Standard error")
    return TextTable((*header, "Best set"), rows)
