"""The level of a hull that has lost no speed: by trial curves, a period, or its own best."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from leadline.core.durations import parse_duration
from leadline.core.errors import InputError, counted
from leadline.core.records import Floats
from leadline.io.time.stamps import DAY, parse_stamps
from leadline.performance.conditions import in_calm
from leadline.performance.hull_fit import HullFit
from leadline.performance.reference import Curve, interpolated
from leadline.performance.sailing import Rows, TooLittleSailing, date_of, taken

_FARTHEST = 0.4  # in logarithms of speed; no hull is this far from its own curve
_BOTH_LOADINGS = 0.6  # share of the gap between the outer curves that the log's drafts must span


class Baseline(NamedTuple):
    """`levels` has one for each draw of the fit. `against` says in words what it is."""

    levels: Floats
    against: str
    assumed: str | None = None


def at_its_cleanest(fit: HullFit) -> Baseline:
    """The surely best of the levels at the start of the log and just after each event."""
    starts = np.unique([fit.days[0], *fit.steps.values()])
    levels = fit.level(starts)
    best = int(np.argmax(levels[0] - levels.std(axis=0)))
    return Baseline(levels[:, best], f"the hull as it was on {date_of(starts[best])}")


def in_period(fit: HullFit, spelled: str) -> Baseline:
    if "/" not in spelled:
        ends = fit.days[0] + np.array([0, (parse_duration(spelled, "--reference") - 1) // DAY])
    else:
        ends = parse_stamps(pl.Series(spelled.split("/")), "day-first", None).seconds // DAY
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise InputError(
            "--reference takes a duration, such as 90d, or dates: 2024-01-01/2024-03-31."
        )
    if not len(days := fit.days[(fit.days >= ends[0]) & (fit.days <= ends[1])]):
        raise TooLittleSailing(f"Speed loss needs a day under way in --reference {spelled}.")
    against = f"a reference period of {counted(len(days), 'day')} under way"
    return Baseline(fit.level(days).mean(axis=1), against)


def by_curves(fit: HullFit, rows: Rows, curves: Sequence[Curve]) -> Baseline:
    """The level at which the ship would sail on its curves, in still air and flat water."""
    rows, assumed, against = in_calm(rows), None, "the speed-power curve"
    if len(curves) > 1 and "draft" in rows and np.isnan(curves[0].draft):
        curves, assumed = _placed(fit, rows, curves)
    if len(curves) > 1 and "draft" in rows and curves[0].draft < curves[1].draft:
        levels = _level(fit, rows, interpolated(curves, rows["effort"], rows["draft"]))
    else:
        of_curves = [_level(fit, _at(rows, c.draft), c.speed_at(rows["effort"])) for c in curves]
        distances = np.abs([own[0] for own in of_curves] - at_its_cleanest(fit).levels[0])
        nearest = int(np.argmin(np.nan_to_num(distances, nan=np.inf)))
        levels = of_curves[nearest]
        if len(curves) > 1:
            assumed = (
                f"The reference is {curves[nearest].name}, because it is closest to the log. To "
                "interpolate between curves, give the draft of each with --curve-draft."
            )
    if not abs(levels[0] - np.median(fit.levels)) < _FARTHEST:
        raise TooLittleSailing(
            "The curves in --speed-power do not cover the speeds and powers in the log. The units "
            "may differ. Add them to the column names in both files, as in speed [m/s]."
        )
    return Baseline(levels, against, assumed)


def _placed(fit: HullFit, rows: Rows, curves: Sequence[Curve]) -> tuple[list[Curve], str | None]:
    """Two curves with no drafts are the log's lightest and deepest, if it is loaded that much."""
    light, deep = map(float, np.nanquantile(rows["draft"], [0.02, 0.98]))
    gaps = np.log(curves[0].speed_at(rows["effort"]) / curves[-1].speed_at(rows["effort"]))
    slowing = fit.mean_effect(_at(rows, light))[0] - fit.mean_effect(_at(rows, deep))[0]
    if len(curves) > 2 or np.isnan(gaps).all() or slowing < _BOTH_LOADINGS * np.nanmean(gaps):
        return list(curves), None
    assumed = (
        f"The two curves are assumed to be for drafts of {light:.1f} and {deep:.1f} m. If that is "
        "wrong, give the draft of each with --curve-draft."
    )
    return [curves[0]._replace(draft=light), curves[1]._replace(draft=deep)], assumed


def _at(rows: Rows, draft: float) -> Rows:
    return rows if np.isnan(draft) else rows | {"draft": np.full(len(rows["effort"]), draft)}


def _level(fit: HullFit, rows: Rows, speeds: Floats) -> Floats:
    if not (known := speeds > 0).any():
        return np.full(len(fit.slopes), np.nan)
    return np.log(speeds[known]).mean() - fit.mean_effect(taken(rows, known))
