"""A bounded sample of an archive to fit on, and the score on all of it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from leadline.core.log import Log, Mark, concat
from leadline.core.records import Floats
from leadline.io.account import Account
from leadline.io.archives import Archive, whole_bytes
from leadline.io.output.lines import input_places
from leadline.io.reader import Reading, assemble
from leadline.io.table import Table
from leadline.io.where import rows_meeting
from leadline.models.runner import Runner
from leadline.regression.validation import Validated

_FEWEST_OF_A_PIECE = 50  # rows


def read_sample(archive: Archive) -> Reading:
    """The first part of every piece: unbroken, as history needs, and from all over the archive."""
    account, share = Account(), whole_bytes() / 2 / archive.size
    tables: dict[str, Table] = {}
    parts: dict[str, list[Log]] = {}
    for table in archive.tables(account, "Sampling"):
        log = table.log
        part = log.take(log.row < log.row.min() + max(share * len(log), _FEWEST_OF_A_PIECE))
        parts.setdefault(table.name, []).append(part)
        described = [replace(each, values=np.empty(0), stray=None) for each in table.columns]
        tables.setdefault(table.name, replace(table, columns=described, log=part))
    sample = [replace(tables[path], log=concat(parts[path])) for path in account.paths]
    # The gaps between its parts are ours, and not to be reported.
    reading = assemble(sample, replace(archive.settings, origin=None), Account())
    return replace(reading, account=account)


def score_on_everything(
    archive: Archive, sample: Log, target: str, validated: Validated
) -> dict[str, Any]:
    rows, sums = 0, np.zeros(4)
    for errors, naive in _held_out_errors(archive, sample, target, validated):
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
    archive: Archive, sample: Log, target: str, validated: Validated
) -> Iterator[tuple[Floats, Floats]]:
    """The model's errors and the baseline's, a chunk at a time.

    Each row goes through the chain of the fold that holds out the sampled row before it.
    """
    held, settings = validated.held_out, archive.settings
    sampled, fold_of = np.sort(input_places(sample, archive.paths)), np.full(len(sample), -1)
    fold_of[np.searchsorted(sampled, input_places(held, archive.paths))] = held.results["fold"]
    baselines = dict(zip(held.results["fold"], held.results["baseline"], strict=True))
    runners = [Runner(fit.chain, sample.step(), settings) for fit in validated.fold_fits]
    for log in archive.logs([target, *sample.channels], Account(), "Scoring"):
        truth = log.channels[target]
        if settings.where:
            truth = np.where(rows_meeting(log, settings.where, may_be_none=True), truth, np.nan)
        before = np.searchsorted(sampled, input_places(log, archive.paths), side="right") - 1
        folds = fold_of[np.maximum(before, 0)]
        for fold in np.unique(folds[folds >= 0]):
            for output in runners[fold].push(log.with_results(truth=truth).take(folds == fold)):
                scored = ~np.isnan(output.results["truth"]) & ~output.marked(Mark.REPEATED)
                results = output.take(scored).results
                yield results["prediction"] - results["truth"], baselines[fold] - results["truth"]
