"""`select`: the sensors that matter, and the error with them beside that with all."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from leadline.core.errors import counted, listed
from leadline.core.log import Log
from leadline.core.options import refuse, unused
from leadline.core.records import Floats
from leadline.core.settings import SelectSettings
from leadline.io.sources import Data
from leadline.jobs.problem import Problem, pose, preparation_warnings, refuse_several
from leadline.jobs.result import Content, Failure, Result, rounded
from leadline.jobs.train import TargetResult, budget_of, task_for, train_target
from leadline.learning.splits import evenly
from leadline.preparation.alignment import times_from_event
from leadline.preparation.denoising import Denoise, decomposed, residual_limits
from leadline.preparation.encoding import Encode
from leadline.preparation.outliers import shares_by_threshold
from leadline.regression.fitting import USUAL_TOLERANCE
from leadline.regression.preparing import prepare
from leadline.regression.validation import cross_validated_rmse
from leadline.selection.correlation import METHODS, Correlations, correlation_matrix
from leadline.selection.helpfulness import NO_HELP
from leadline.selection.verdicts import Selection

_MOST_SHOWN, _MOST_NAMED = 24, 8  # sensors in the plots, and in the verdict
_CORRELATED_ROWS, _Z_SCORED_VALUES = 40_000, 4_000_000  # enough for the two digits that are shown
_COSTLY = 0.15  # share of the error with all sensors


@dataclass(frozen=True)
class Walkthrough:
    """One channel of one run: after each step, and in STL's parts with the residual's limits."""

    channel: str
    run: Log
    stages: dict[str, Floats]
    parts: dict[str, Floats]
    limits: dict[str, Floats]


class SelectResult(Result):
    """`shown` has the target and the main sensors, and `since` the time from the event."""

    settings: SelectSettings
    problem: Problem
    chosen: TargetResult
    rmse_with_all: float
    shown: Log
    since: Floats
    correlations: dict[str, Correlations]
    beyond_z: dict[int, float]
    walkthrough: Walkthrough | None

    @property
    def selected(self) -> list[str]:
        """It is empty where no sensor shows that it helps."""
        return self.chosen.selected if self.selection.helps else []

    @property
    def selection(self) -> Selection:
        return self.chosen.validated.fit.selection

    @property
    def rmse(self) -> float:
        """On held-out data, with the selection repeated in each fold."""
        return self.chosen.scores["rmse"]

    @property
    def price(self) -> float | None:
        """The total price of the kept sensors, or None without a list of prices."""
        prices = self.problem.prices
        return sum(prices[name] for name in self.selected) if prices else None

    def warnings(self) -> list[str]:
        found = self.chosen.warnings() + preparation_warnings(self.problem, self.settings)
        if (cost := self.rmse / self.rmse_with_all - 1) > _COSTLY:
            found.append(
                f"With the chosen sensors, the error is {cost:.0%} higher than with all of them."
            )
        return found

    def verdict(self) -> list[str]:
        chosen, verdicts = self.chosen, self.chosen.verdicts
        sensors = counted(len(verdicts), "sensor")
        if not self.selected:
            return [
                Failure(
                    f"None of the {sensors} helps to predict {chosen.name} on held-out data, so "
                    "none is kept."
                )
            ]
        verb = "is" if len(self.selected) == 1 else "are"
        kept = (
            f"{len(self.selected)} of {sensors} {verb} kept: {listed(self.selected, _MOST_NAMED)}."
        )
        if self.price is not None:
            kept += f" The total price is {rounded(self.price)}."
        lines = [
            kept,
            f"With selection, the RMSE on held-out data is {chosen.amount(self.rmse)}. With all "
            f"sensors, it is {chosen.amount(self.rmse_with_all)}.",
        ]
        if unstable := [name for name, verdict in verdicts.items() if verdict.fate == "unstable"]:
            lines.append(f"These sensors were dropped as unstable: {listed(unstable)}.")
        return lines if chosen.learned else [*chosen.verdict(), *lines]

    def numbers(self) -> dict[str, Any]:
        selection = self.selection
        return self.chosen.numbers() | {
            "selected": self.selected,
            "method": self.settings.selector,
            "rmse_with_all": self.rmse_with_all,
            "trade_off": [vars(choice) for choice in selection.trade_off],
            "stability": selection.stability and vars(selection.stability),
            "share_beyond_z": self.beyond_z,
        }

    def files(self) -> dict[str, Content]:
        lines = [
            {
                "count": len(choice.sensors),
                **({"price": choice.price} if self.problem.prices else {}),
                "rmse": choice.rmse,
                "standard_error": choice.standard_error,
                "own_rmse": choice.own_rmse,
                "chosen": set(choice.sensors) == set(self.selected),
                "sensors": "; ".join(choice.sensors),
            }
            for choice in self.selection.trade_off
        ]
        return {"trade_off.csv": [pl.DataFrame(lines)]} if lines else {}


def select(data: Data, settings: SelectSettings) -> SelectResult:
    if settings.method and settings.selector not in ("auto", settings.method):
        refuse(settings, {"selector": "beside --method"})
    settings = replace(settings, selector=settings.method or settings.selector)
    # The report shows STL's parts, whatever the chain.
    refuse(settings, {name: why for name, why in unused(settings).items() if name != "period"})
    refuse_several(settings, "select")
    problem = pose(data, settings)
    ((name, target),) = problem.targets.items()
    fewest = replace(settings, tolerance=settings.tolerance or USUAL_TOLERANCE)
    chosen = train_target(problem, name, fewest, budget_of(problem, fewest))
    if not chosen.validated.fit.selection.helps:
        chosen = replace(chosen, left_out=chosen.left_out | dict.fromkeys(chosen.selected, NO_HELP))
    with_all = chosen.scores["rmse"]
    if settings.selector != "none" or settings.max_sensors:
        every = replace(settings, selector="none", max_sensors=None)
        task = task_for(problem, name, every, budget_of(problem, every))
        with_all = cross_validated_rmse(task, problem.folds(task.truth, every)[0])

    verdicts, log = chosen.validated.fit.selection.verdicts, problem.inputs
    varying = [n for n in log.numeric() if verdicts[n].fate not in ("constant", "absent")]
    order = {"kept": 0, "unstable": 1}
    varying.sort(key=lambda n: (order.get(verdicts[n].fate, 2), -(verdicts[n].importance or 0)))
    shown = log.with_channels({name: target} | log.select(varying[:_MOST_SHOWN]).channels)
    table = shown.take(evenly(np.arange(len(log)), _CORRELATED_ROWS)).matrix()
    names, since = tuple(shown.channels), np.full(len(log), np.nan)
    if settings.align != "none":
        since = times_from_event(log, target, settings.align)
    beyond_z, walkthrough = {}, None
    if varying:
        beyond_z = shares_by_threshold(
            log.select(varying).take(evenly(np.arange(len(log)), _Z_SCORED_VALUES // len(varying)))
        )
        walkthrough = _walk_through(log.select(varying[:_MOST_SHOWN]), target, settings)
    return SelectResult(
        settings=replace(settings, guessed=problem.reading.guesses),
        account=problem.reading.account,
        problem=problem,
        chosen=chosen,
        rmse_with_all=with_all,
        shown=shown,
        since=since,
        correlations={m: replace(correlation_matrix(table, m), names=names) for m in METHODS},
        beyond_z=beyond_z,
        walkthrough=walkthrough,
    )


def _walk_through(log: Log, target: Floats, settings: SelectSettings) -> Walkthrough:
    steps = prepare(log, target, settings).steps
    first = next(iter(log.channels))
    run = next(run for run in log.each_run() if not np.isnan(run.channels[first]).all())
    staged, stages, undenoised = steps[0].run(run), {}, None
    channel = next(iter(staged.channels))
    for step in steps:
        if isinstance(step, Denoise):
            undenoised = staged.channels[channel]
        staged = staged if step is steps[0] else step.run(staged)
        stages["as read" if isinstance(step, Encode) else step.saved_as] = staged.channels[channel]
    parts = decomposed(
        staged.channels[channel] if undenoised is None else undenoised, settings.period
    )
    limits = {method.upper(): residual_limits(parts.residual, method) for method in ("sr", "qr")}
    named = {"trend": parts.trend, "seasonal": parts.seasonal, "residual": parts.residual}
    return Walkthrough(channel, run, stages, named, limits)
