"""The default model and selector on the suite of real tasks, and what each part is worth."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from unittest.mock import patch

import numpy as np

from benchmarks.harness import COMMAND, DATA, rmse, table
from leadline.core.execution import workers
from leadline.core.settings import TrainSettings
from leadline.io.reader import read
from leadline.jobs.problem import pose
from leadline.learning.tuning import Budget
from leadline.regression import blending, ensemble
from leadline.regression.candidates import CANDIDATES, HANDICAPS, LINE, fit_candidates
from leadline.regression.fitting import Plan, fit_chain
from leadline.regression.memo import Memo

SUITE = DATA / "estimation"


def _score(scorer):
    """The suite's scorers lie beside the data."""
    path = f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, DATA.parent / "tools" / scorer, SUITE]
    subprocess.run(command, env=os.environ | {"PATH": path}, check=True)


def estimation_suite():
    _score("estimation.py")


def selection_suite():
    _score("selection.py")


def _removals():
    """For each part of the stack, the patches that take it out."""
    names = [LINE, *CANDIDATES]

    def without(*words):
        barred = [any(word in name for word in words) for name in names]
        return [patch.object(blending, "HANDICAPS", HANDICAPS + 1e9 * np.array(barred))]

    def best_alone(errors, *_):
        return np.eye(len(names))[np.argmin((errors**2).sum(axis=0))]

    unguarded = patch.object(blending, "rmse", lambda _: np.inf)
    return {
        "Nothing": [],
        **{name.capitalize(): without(name) for name in names},
        "Every network": without("network"),
        "The weights; the best candidate alone": [
            patch.object(blending, "stacking_weights", best_alone)
        ],
        "Less weight where fits scatter": [patch.object(ensemble, "_DOUBT", 0)],
        "That, and the pull toward the median": [unguarded],
        "The bounds on the target": [
            patch.object(blending, "_bounds", lambda _: (-np.inf, np.inf))
        ],
    }


def _errors_without_each(task):
    settings = TrainSettings(target=(task["target"],), clean=False)
    problem = pose(SUITE / task["name"] / "train", settings)
    test = read(SUITE / task["name"] / "test", TrainSettings()).log
    plan, memo, fitted = Plan.of(problem.inputs, settings, Budget(0)), Memo(), Memo()

    def once(side):
        return fitted.once(side.seed, lambda: fit_candidates(side))

    for patches in _removals().values():
        with ExitStack() as stack:
            for each in (workers(), patch.object(blending, "fit_candidates", once), *patches):
                stack.enter_context(each)
            fit = fit_chain(problem.inputs, problem.targets[task["target"]], plan, memo)
            results = fit.chain.run(test.spelled_as(fit.selection.kept)).results
        yield rmse(results["prediction"], test.channels[task["target"]])


def parts_of_the_stack():
    tasks, stock = (json.loads((SUITE / name).read_text()) for name in ("tasks.json", "stock.json"))
    chosen = [(own := stock[task["name"]])["models"][own["chosen"]]["rmse"] for task in tasks]
    ratios = np.array([list(_errors_without_each(task)) for task in tasks]).T / chosen
    rows = zip(_removals(), np.exp(np.log(ratios).mean(axis=1)), ratios.max(axis=1), strict=True)
    table(["Removed", "RMSE ÷ stock", "Worst task"], rows)


BENCHMARKS = [estimation_suite, parts_of_the_stack, selection_suite]
