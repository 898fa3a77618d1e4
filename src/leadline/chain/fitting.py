"""The whole chain for one target, fitted on one training side."""

from dataclasses import dataclass, replace

import numpy as np

from leadline.errors import InputError
from leadline.learning.blending import Blend, Request, fit_estimate
from leadline.learning.metrics import rmse
from leadline.learning.splits import Examples, evenly, examples_of, rows_to_fit
from leadline.learning.tuning import Budget
from leadline.log import Log
from leadline.preparation.conditions import Conditions, fit_conditions
from leadline.preparation.encoding import fit_encode, part_of, sensor_of
from leadline.preparation.envelope import fit_envelope
from leadline.preparation.history import RECENT, History, fit_history
from leadline.preparation.holding import fit_hold
from leadline.records import Floats, Integers
from leadline.selection.default import select_default
from leadline.selection.screening import screen
from leadline.selection.trial import TRIAL_ROWS, Trial
from leadline.selection.verdicts import Selection, Verdict
from leadline.settings import TrainSettings
from leadline.step import Chain, Step

_LATE_STARTS = 0.3


@dataclass(frozen=True)
class Fit:
    chain: Chain
    selection: Selection
    blend: Blend
    rows_fitted: int


def fit_chain(log: Log, target: Floats, settings: TrainSettings, budget: Budget) -> Fit:
    """`log` holds only candidate inputs. `target` is NaN on the rows not to learn from."""
    dropped = screen(log)
    candidates = sorted(name for name in log.channels if name not in dropped)
    if not candidates:
        raise InputError(
            "No input changes in the training data, so there is nothing to learn from."
        )
    _, filled = _filled(log.select(candidates))
    conditions = fit_conditions(filled, target)
    levelled = conditions.run(filled) if conditions else filled
    history = fit_history(levelled)
    rows = rows_to_fit(log, ~np.isnan(target))
    examples = examples_of(
        history.at(levelled, rows), target[rows], log.groups()[rows], settings.seed
    )

    owners = [sensor_of(feature) for feature in history.features]
    keys = conditions.sensors() if conditions else set()
    selection = select_default(Trial(examples, owners, settings.seed), keys, None, settings.seed)
    verdicts = dropped | selection.verdicts
    verdicts |= {key: Verdict("kept", "it tells the operating condition") for key in keys}
    selection = Selection({name: verdicts[name] for name in log.channels}, selection.curve)

    kept = set(selection.kept)
    used = np.isin(owners, ["", *kept])
    features = [name for name, use in zip(history.features, used, strict=True) if use]
    recent = np.array([part_of(feature) in RECENT for feature in features])
    request = Request(features, recent, settings.model, budget, settings.seed)
    examples, history = examples.columns(used), history.only(kept)
    if history.opening:
        examples = _with_late_starts(examples, history, levelled, rows, settings.seed)
    blend = fit_estimate(examples, request)
    steps = _front(log.select(sorted(kept)), conditions, history)
    return Fit(Chain((*steps, blend.estimate)), selection, blend, len(rows))


def _with_late_starts(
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
    whole = ~late[evenly(np.arange(len(rows)), TRIAL_ROWS)]
    unowned = [""] * features.shape[1]
    before, after = (
        rmse(Trial(each, unowned, seed).errors([])[whole]) for each in (examples, mixed)
    )
    return mixed if after <= 1.05 * before else examples


def _filled(log: Log) -> tuple[list[Step], Log]:
    encode = fit_encode(log)
    encoded = encode.run(log)
    hold = fit_hold(encoded)
    return [encode, hold], hold.run(encoded)


def _front(chosen: Log, conditions: Conditions | None, history: History) -> list[Step]:
    """The steps before the estimate, for the chosen sensors alone."""
    steps = [fit_envelope(chosen), *_filled(chosen)[0]]
    sensors = set(chosen.channels)
    return [*steps, *([conditions.only(sensors)] if conditions else []), history]
