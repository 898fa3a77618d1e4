"""Two changes to the examples, each made only where a quick held-out trial allows it."""

from dataclasses import replace

import numpy as np

from leadline.cleaning.fitting import fit_cleaning, sample_of
from leadline.cleaning.roles import recognise
from leadline.core.log import Log
from leadline.core.records import Floats, Integers
from leadline.core.settings import CleanSettings, TrainSettings
from leadline.learning.metrics import rmse
from leadline.learning.splits import Examples, evenly
from leadline.preparation.history import History
from leadline.selection.correlation import pearson
from leadline.selection.quick_model import QUICK_ROWS, QuickModel

_LATE_STARTS = 0.3
_TARGET = "\0target"
_MOST_JUDGED = 100_000  # rows


def _quick_errors(examples: Examples, seed: int, trusted: np.ndarray | None = None) -> Floats:
    return QuickModel(examples, [""] * examples.features.shape[1], seed).errors([], trusted)


def with_late_starts(
    examples: Examples, history: History, log: Log, rows: Integers, seed: int
) -> Examples:
    """Describe some rows as if their log had begun in mid-run, as logs and streams do.

    Where the true start matters, as it does to an engine's age, this costs accuracy on whole
    runs, and the examples stay as they are.
    """
    random = np.random.default_rng(seed)
    begins = np.zeros(len(log), int)
    for run in log.run_slices():
        begins[[run.start, random.integers(run.start, run.stop)]] = 1
    late = random.random(len(rows)) < _LATE_STARTS
    features = examples.features.copy()
    features[late] = history.at(replace(log, run=np.cumsum(begins)), rows[late])
    mixed = replace(examples, features=features)
    whole = ~late[evenly(np.arange(len(rows)), QUICK_ROWS)]
    before, after = (rmse(_quick_errors(each, seed)[whole]) for each in (examples, mixed))
    return mixed if after <= 1.05 * before else examples


def without_faults(
    examples: Examples,
    log: Log,
    used: list[str],
    target: Floats | None,
    rows: Integers,
    settings: TrainSettings,
) -> Examples:
    """Leave out the rows in which `clean` finds a fault, in the inputs or the target.

    The cleaner looks ahead, so it only chooses what to fit on, and is no part of the model.
    """
    own = log.select(name for name in log.numeric() if name in used).channels
    own |= {} if target is None else {_TARGET: target}
    log = log.with_channels(own | _corroborating(log, own, examples.target, rows))
    judged = np.arange(len(log)) if len(log) <= _MOST_JUDGED else rows
    # Whole runs are judged end to end: a pass per run would cost more than the fit.
    log = replace(log.take(judged), run=np.zeros(len(judged), np.int32))
    sample = sample_of(log, stretches=12)
    sample = sample.select(
        name for name, values in sample.channels.items() if not np.isnan(values).all()
    )
    if not sample.channels:
        return examples
    cleaning = fit_cleaning(sample, recognise(sample, {}), CleanSettings(seed=settings.seed))
    after = cleaning.chain.run(log.select(sample.channels)).channels
    removed = [
        np.isnan(after[name]) & ~np.isnan(log.channels[name]) for name in own if name in after
    ]
    sound = ~np.any([np.zeros(len(log), bool), *removed], axis=0)[np.searchsorted(judged, rows)]
    if sound.all() or sound.mean() < 0.5:
        return examples
    if settings.clean is None:
        trusted = sound[evenly(np.arange(len(rows)), QUICK_ROWS)]
        # By absolute error, lest the faults' own errors, which no model can mend, drown the rest.
        with_all = np.abs(_quick_errors(examples, settings.seed)).mean()
        without = np.abs(_quick_errors(examples, settings.seed, trusted)).mean()
        if without > 0.98 * with_all:
            return examples
    return examples.take(sound)


def _corroborating(
    log: Log, own: dict[str, Floats], target: Floats, rows: Integers
) -> dict[str, Floats]:
    """More sensors that follow the target. Of two that disagree, a third tells which is wrong."""
    others = [name for name in log.numeric() if name not in own]
    table = np.column_stack([log.take(rows).matrix(others), target])
    strength = np.abs(np.nan_to_num(pearson(table)[-1, :-1]))
    return log.select(others[i] for i in np.argsort(-strength)[:3] if strength[i] > 0.6).channels
