"""Leaving rows with sensor faults out of the fit, where a quick held-out trial allows it."""

from dataclasses import replace

import numpy as np

from leadline.cleaning.fitting import fit_cleaning, sample_of
from leadline.cleaning.roles import recognise
from leadline.core.log import Log, is_missing
from leadline.core.records import Floats, Mask
from leadline.core.settings import CleanSettings, TrainSettings
from leadline.learning.ridge import ridge
from leadline.learning.splits import Examples, evenly
from leadline.learning.standard import Standard
from leadline.learning.subsets import with_bends
from leadline.preparation.encoding import label_keys
from leadline.regression.candidates import MEANS
from leadline.regression.preparing import Described
from leadline.selection.correlation import pearson

_TRIAL_ROWS = 4000
_MOST_SENSORS = 30  # that follow the target best; the cleaner's time grows with their cube
_WORTHWHILE = 0.98  # of the held-out error with all rows
_MOST_STATES = 10  # values of a sensor that tells a mode; one with more measures something
_TARGET = "\0target"
_MOST_JUDGED = 100_000  # rows


def without_faults(
    described: Described,
    log: Log,
    used: list[str],
    target: Floats | None,
    settings: TrainSettings,
) -> Examples:
    """Leave out the rows in which `clean` finds a fault, in the inputs or the target.

    The cleaner looks ahead, so it only chooses what to fit on, and is no part of the model.
    """
    examples, rows = described.examples, described.rows
    inputs, few = log.select(used), evenly(np.arange(len(rows)), _TRIAL_ROWS)
    strengths = _strengths(log.take(rows[few]), examples.target[few])
    own = log.select([name for name in strengths if name in used][:_MOST_SENSORS]).channels
    # Of two sensors that disagree, a third that follows the target tells which is wrong.
    more = [name for name, strength in strengths.items() if name not in own and strength > 0.6][:3]
    own = dict(sorted(own.items()))
    own |= {} if target is None else {_TARGET: target}
    log = log.with_channels(own | log.select(more).channels)
    judged = np.arange(len(log)) if len(log) <= _MOST_JUDGED else rows
    # Whole runs are judged end to end: a pass per run would cost more than the fit.
    log = replace(log.take(judged), run=np.zeros(len(judged), np.int32))
    sample = sample_of(log, stretches=16)
    sample = sample.select(
        name for name, values in sample.channels.items() if not np.isnan(values).all()
    )
    if not sample.channels:
        return examples
    cleaning = fit_cleaning(sample, recognise(sample, {}), CleanSettings(seed=settings.seed))
    after = cleaning.chain.run(log.select(sample.channels)).channels
    places = np.searchsorted(judged, rows)
    removed = {
        name: (np.isnan(after[name]) & ~np.isnan(log.channels[name]))[places]
        for name in own
        if name in after
    }
    sound = ~np.any([np.zeros(len(rows), bool), *removed.values()], axis=0)
    if not sound.all():
        sound |= _in_flagged_states(inputs.take(rows), ~sound, removed)
    if sound.all() or sound.mean() < 0.5:
        return examples
    if settings.clean is None and not _helps(described, sound):
        return examples
    return examples.refolded(sound)


def _in_flagged_states(inputs: Log, flagged: Mask, removed: dict[str, Mask]) -> Mask:
    """The rows of each mode or switch position that is mostly flagged.

    The machine then works in another way, which the model has to learn, and no sensor is at fault.
    A value that was itself `removed` is no state.
    """
    rows = np.zeros(len(flagged), bool)
    for name, values in inputs.channels.items():
        keys = label_keys(values).astype(str) if values.dtype == object else values
        states, state = np.unique(keys, return_inverse=True)
        if len(states) <= _MOST_STATES:
            is_mostly_flagged = np.bincount(state, flagged) > np.bincount(state) / 2
            rows |= is_mostly_flagged[state] & ~(is_missing(values) | removed.get(name, False))
    return rows


def _helps(described: Described, sound: Mask) -> bool:
    rows = evenly(np.arange(len(sound)), _TRIAL_ROWS)
    examples = described.examples.take(rows).columns(np.isin(described.parts, MEANS))
    features = Standard.fit(examples.features)(examples.features)
    features = with_bends(features, np.arange(described.parts.count("now")))
    # By absolute error, lest the faults' own errors, which no model can mend, drown the rest.
    with_all, without = (
        np.abs(ridge(features, examples, trusted=trusted).held_out - examples.target).mean()
        for trusted in (None, sound[rows])
    )
    return bool(without <= _WORTHWHILE * with_all)


def _strengths(sample: Log, target: Floats) -> dict[str, float]:
    """Each numeric channel's correlation with the target, less its sign, the strongest first."""
    names = sample.numeric()
    found = [
        abs(np.nan_to_num(pearson(np.c_[sample.channels[name], target])[0, 1])) for name in names
    ]
    return dict(sorted(zip(names, found, strict=True), key=lambda pair: -pair[1]))
