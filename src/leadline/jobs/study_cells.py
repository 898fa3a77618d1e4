"""The cells of a study's grid, which are combinations of settings, and their scores."""

import time
from collections import defaultdict
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

from leadline.core import cache
from leadline.core.errors import InputError, unknown
from leadline.core.execution import parallel_map
from leadline.core.options import refuse, unused
from leadline.core.records import Floats
from leadline.core.resolving import as_plain, narrowed, resolve
from leadline.core.settings import LogSettings, StudySettings, TrainSettings, names_of
from leadline.jobs.problem import Problem
from leadline.jobs.train import task_for
from leadline.learning.splits import Fold
from leadline.learning.tuning import Budget
from leadline.regression.fitting import PREPARING
from leadline.regression.memo import Memo
from leadline.regression.validation import Task, fit_and_score

PAPERS_GRID = {
    "scale": "standard,min-max,robust,max-abs,normaliser",
    "denoise": "none,sr,qr,ts",
    "selector": "none,rfe,hierarchical",
    "model": (
        "linear,ridge,lasso,decision-tree,random-forest,gradient-boosting,xgboost,k-neighbours,svr"
    ),
}
READING = names_of(LogSettings)
FIXED = READING | {"target", "truth", "horizon", "until", "keep", "cost", "recipe"}
_MOST_CELLS = 20_000


def grid_of(settings: StudySettings) -> tuple[dict[str, list[Any]], list[TrainSettings]]:
    """The paper's axes, less those that an option fixes, with those of --grid over them."""
    base, usual = narrowed(settings, TrainSettings), TrainSettings()
    spelled = {
        axis: values
        for axis, values in PAPERS_GRID.items()
        if getattr(base, axis) == getattr(usual, axis)
    }
    if settings.horizon:
        spelled.pop("denoise", None)  # STL would show a forecast its answer
    allowed = [item.name for item in fields(TrainSettings) if item.name not in FIXED]
    named: set[str] = set()
    for entry in settings.grid:
        axis, _, values = entry.partition("=")
        if (axis := axis.strip().replace("-", "_")) not in allowed:
            raise unknown("axis for --grid", axis, allowed)
        if not all(value.strip() for value in values.split(",")):
            raise InputError(f"--grid takes SETTING=A,B, such as model=ridge,svr, not {entry!r}.")
        if axis in named:
            raise InputError(f"--grid names {axis} twice. Give all of its values at once.")
        refuse(base, {axis: "beside a --grid of it"})
        spelled[axis] = values
        named.add(axis)
    axes = {axis: _values_of(axis, values, base) for axis, values in spelled.items()}
    if np.prod([len(values) for values in axes.values()]) > _MOST_CELLS:
        raise InputError(f"The grid has more than the limit of {_MOST_CELLS:,} combinations.")
    cells = [
        replace(base, **dict(zip(axes, cell, strict=True))) for cell in product(*axes.values())
    ]
    reasons = [unused(cell) for cell in cells]
    never = {name: why for name, why in reasons[0].items() if all(name in own for own in reasons)}
    for cell in cells if never else ():
        refuse(cell, never)
    return axes, cells


def _values_of(axis: str, spelled: str, base: TrainSettings) -> list[Any]:
    cells = (resolve(TrainSettings, {axis: v.strip()}, as_plain(base)) for v in spelled.split(","))
    return list(dict.fromkeys(getattr(cell, axis) for cell in cells))


class Scores(NamedTuple):
    """Of one cell on one fold; or arrays by cell, repeat and fold, with NaN where a cell failed."""

    squared_error: Any
    absolute_error: Any
    rows: Any
    sensors: Any
    seconds: Any

    def rmse(self) -> Floats:
        """Over all folds."""
        return np.sqrt(self.squared_error.sum(axis=-1) / self.rows.sum(axis=-1))

    def of(self, cells: Any) -> Scores:
        return Scores(*(values[cells] for values in self))


@dataclass(frozen=True)
class _Batch:
    """Cells that share their preparation, on one fold. `key` stands for the data and the fold."""

    key: str
    fold: Fold
    cells: list[TrainSettings]


def score_cells(
    problem: Problem, task: Task, cells: list[TrainSettings], folds_by_seed: dict[int, list[Fold]]
) -> tuple[Scores, list[str | None]]:
    """The scores, and for each cell that failed the reason."""
    data_key = cache.key_of(task.log, task.target, task.truth, problem.prices)
    sharing = defaultdict(list)
    for number, cell in enumerate(cells):
        sharing[*(getattr(cell, name) for name in PREPARING)].append(number)
    batches, places = [], []
    for repeat, (seed, folds) in enumerate(folds_by_seed.items()):
        for part, fold in enumerate(folds):
            key = cache.key_of(data_key, fold.train, fold.test)
            for numbers in sharing.values():
                batches.append(_Batch(key, fold, [replace(cells[n], seed=seed) for n in numbers]))
                places += [(number, repeat, part) for number in numbers]
    done = parallel_map(partial(_run_batch, problem), batches, "Studying")
    cache.trim()

    outcomes = np.full((len(cells), len(folds_by_seed), len(folds), len(Scores._fields)), np.nan)
    errors: list[str | None] = [None] * len(cells)
    for place, outcome in zip(places, chain.from_iterable(done), strict=True):
        if isinstance(outcome, str):
            errors[place[0]] = outcome
        else:
            outcomes[place] = outcome
    return Scores(*np.moveaxis(outcomes, -1, 0)), errors


def _run_batch(problem: Problem, batch: _Batch) -> list[tuple[float, ...] | str]:
    (name,), shared, outcomes = problem.targets, Memo(), []
    for cell in batch.cells:
        fitting = {name: value for name, value in as_plain(cell).items() if name not in READING}
        key = cache.key_of(batch.key, fitting, cell.seed)
        if (outcome := cache.recall(key)) is None:
            try:
                cache.keep(key, outcome := _run_cell(problem, name, cell, batch.fold, shared))
            except Exception as error:  # whatever a library raises, the other cells go on
                outcome = str(error) if isinstance(error, InputError) else repr(error)
        outcomes.append(outcome)
    return outcomes


def _run_cell(problem: Problem, name: str, cell: TrainSettings, fold: Fold, memo: Memo) -> Scores:
    """Its seconds are those that it would take alone."""
    task = task_for(problem, name, cell, Budget.parse(cell.budget, 0))
    began, memo.seconds_reused = time.perf_counter(), 0
    fit, scored = fit_and_score(task, fold, memo)
    errors = scored.results["prediction"] - scored.results["truth"]
    if not np.isfinite(errors).all():
        raise InputError("its predictions are not numbers.")
    seconds = time.perf_counter() - began + memo.seconds_reused
    return Scores(
        errors @ errors, np.abs(errors).sum(), len(errors), len(fit.selection.kept), seconds
    )
