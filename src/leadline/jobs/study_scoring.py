"""A study's cells scored on each fold, sharing what work they can."""

import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np

from leadline.core import cache
from leadline.core.errors import InputError
from leadline.core.execution import parallel_map
from leadline.core.records import Floats
from leadline.core.resolving import as_plain
from leadline.core.settings import TrainSettings
from leadline.jobs.problem import Problem
from leadline.jobs.study_grid import READING
from leadline.jobs.train import task_for
from leadline.learning.splits import Fold
from leadline.learning.tuning import Budget
from leadline.regression.grid import PREPARING, FoldOfGrid, is_shareable
from leadline.regression.validation import Task, fit_and_score


@dataclass(frozen=True)
class _Batch:
    """Cells that share their preparation, on one fold. `key` stands for the data and the fold."""

    key: str
    fold: Fold
    cells: list[TrainSettings]


def score_cells(
    problem: Problem, task: Task, cells: list[TrainSettings], folds_by_seed: dict[int, list[Fold]]
) -> tuple[Floats, list[str | None]]:
    """Per cell, repeat and fold: summed squared and absolute error, rows, sensors and seconds.

    They are NaN where a cell failed, and the list says why.
    """
    data_key = cache.key_of(task.log, task.target, task.truth)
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

    outcomes = np.full((len(cells), len(folds_by_seed), len(folds), 5), np.nan)
    errors: list[str | None] = [None] * len(cells)
    for place, outcome in zip(places, chain.from_iterable(done), strict=True):
        if isinstance(outcome, str):
            errors[place[0]] = outcome
        else:
            outcomes[place] = outcome
    return outcomes, errors


def _run_batch(problem: Problem, batch: _Batch) -> list[tuple[float, ...] | str]:
    ((name, target),) = problem.targets.items()
    shared = FoldOfGrid(problem.inputs, target, batch.fold)
    outcomes = []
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


def _run_cell(
    problem: Problem, name: str, cell: TrainSettings, fold: Fold, shared: FoldOfGrid
) -> tuple[float, ...]:
    task = task_for(problem, name, cell, Budget.parse(cell.budget, 0))
    if is_shareable(cell, task.angle):
        predictions, sensors, seconds = shared.predict(cell)
        errors = predictions - task.truth[fold.test]
    else:
        began = time.perf_counter()
        fit, _, scored = fit_and_score(task, fold)
        assert scored is not None
        errors = scored.results["prediction"] - scored.results["truth"]
        sensors, seconds = len(fit.selection.kept), time.perf_counter() - began
    if not np.isfinite(errors).all():
        raise InputError("its predictions are not numbers.")
    return float(errors @ errors), float(np.abs(errors).sum()), len(errors), sensors, seconds
