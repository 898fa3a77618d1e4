"""The score on all of an archive, of chains that were fitted on a sample of it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from leadline.core.log import Log, Mark
from leadline.core.records import Floats
from leadline.io.output.lines import input_places
from leadline.io.reader import Reader
from leadline.io.where import rows_meeting
from leadline.models.runner import States, advance
from leadline.regression.validation import Validated


def score_on_everything(
    archive: Reader, sample: Log, target: str, validated: Validated, where: str | None
) -> dict[str, Any]:
    rows, sums = 0, np.zeros(4)
    for errors, naive in _held_out_errors(archive, sample, target, validated, where):
        rows += len(errors)
        sums += errors @ errors, np.abs(errors).sum(), errors.sum(), naive @ naive
    mse, mae, mbe, baseline_mse = (sums / rows).tolist()
    return {
        "rows": rows,
        "mse": mse,
        "rmse": mse**0.5,
        "mae": mae,
        "mbe": mbe,
        "baseline_rmse": baseline_mse**0.5,
    }


def _held_out_errors(
    archive: Reader, sample: Log, target: str, validated: Validated, where: str | None
) -> Iterator[tuple[Floats, Floats]]:
    """The model's errors and the baseline's, a chunk at a time.

    Each row goes through the chain of the fold that holds out the sampled row before it.
    """
    held, paths = validated.held_out, archive.account.paths
    sampled, fold_of = np.sort(input_places(sample, paths)), np.full(len(sample), -1)
    fold_of[np.searchsorted(sampled, input_places(held, paths))] = held.results["fold"]
    baselines = dict(zip(held.results["fold"], held.results["baseline"], strict=True))
    states: dict[int, States] = defaultdict(dict)
    for chunk in (chunk for batch in archive.batches() for chunk in batch if len(chunk)):
        log = chunk.spelled_as([*chunk.channels, target, *sample.channels])
        truth = log.channels[target]
        if where:
            truth = np.where(rows_meeting(log, where, may_be_none=True), truth, np.nan)
        before = np.searchsorted(sampled, input_places(log, paths), side="right") - 1
        folds = fold_of[np.maximum(before, 0)]
        for fold in np.unique(folds[folds >= 0]):
            rows = log.select(sample.channels).with_results(truth=truth).take(folds == fold)
            for output in advance(validated.fold_fits[fold].chain, states[fold], [rows]):
                scored = ~np.isnan(output.results["truth"]) & ~output.marked(Mark.REPEATED)
                results = output.take(scored).results
                yield results["prediction"] - results["truth"], baselines[fold] - results["truth"]
