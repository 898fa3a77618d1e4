"""A bounded sample of an archive to fit on, and the score on all of it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from leadline.chain.runner import Runner
from leadline.chain.validation import Validated
from leadline.io.archives import megabytes_of, pieces, whole_megabytes
from leadline.io.conditions import rows_meeting
from leadline.io.reading import Account, Reading, assemble
from leadline.io.sources import Source
from leadline.log import Log, Mark, concat
from leadline.names import find
from leadline.settings import ReadSettings


def read_sample(sources: list[Source], settings: ReadSettings) -> Reading:
    """The first part of every piece: unbroken, as history needs, and from all over the archive."""
    account, share = Account(), min(whole_megabytes() / 2 / megabytes_of(sources), 1)
    by_file: dict[str, Any] = {}
    for log, table in pieces(sources, settings, account, "Sampling"):
        columns = [
            replace(column, values=column.values[:0].copy(), stray=None) for column in table.columns
        ]
        _, parts = by_file.setdefault(
            table.name, (replace(table, columns=columns, log=log.take(np.arange(1))), [])
        )
        parts.append(log.take(np.arange(min(max(round(share * len(log)), 50), len(log)))))
    tables = [replace(table, log=concat(parts)) for table, parts in by_file.values()]
    # The gaps between its parts are ours, and not to be reported.
    return replace(assemble(tables, replace(settings, origin=None), Account()), account=account)


def spelled_pieces(
    sources: list[Source], settings: ReadSettings, names: list[str], account: Account, label: str
) -> Iterator[Log]:
    """Each piece with these columns in this spelling, and empty where a file lacks them."""
    for log, _ in pieces(sources, settings, account, label):
        found = {name: find(name, log.channels) for name in names}
        yield log.with_channels(
            {n: log.channels[own] if own else np.full(len(log), np.nan) for n, own in found.items()}
        )


def score_on_everything(
    sources: list[Source], settings: ReadSettings, sample: Log, name: str, validated: Validated
) -> dict[str, Any]:
    """Each row goes through the chain of the fold that holds out the sampled row before it."""
    held = validated.held_out
    paths = [source.name for source in sources]

    def places(log: Log) -> np.ndarray:
        return (np.array([paths.index(file.name) for file in log.files])[log.file] << 40) + log.row

    order = np.argsort(places(sample))
    sampled, fold_of = places(sample)[order], np.full(len(sample), -1)
    fold_of[np.searchsorted(sampled, places(held))] = held.results["fold"]
    baselines = [
        held.results["baseline"][held.results["fold"] == k][0]
        for k in range(len(validated.fold_fits))
    ]
    runners = [Runner(fit.chain, sample.step(), settings.run) for fit in validated.fold_fits]
    names = [
        name,
        *sample.channels,
        *([settings.run] if settings.run not in (None, "file") else []),
    ]
    sums = np.zeros(5)
    for log in spelled_pieces(sources, settings, names, Account(), "Scoring"):
        truth = log.channels[name]
        if settings.where:
            truth = np.where(rows_meeting(log, settings.where, may_be_none=True), truth, np.nan)
        fold = fold_of[np.maximum(np.searchsorted(sampled, places(log), side="right") - 1, 0)]
        for k in np.unique(fold[fold >= 0]):
            for output in runners[k].push(log.with_results(truth=truth).take(fold == k)):
                results = output.take(
                    ~np.isnan(output.results["truth"]) & ~output.marked(Mark.REPEATED)
                ).results
                errors, naive = (
                    results["prediction"] - results["truth"],
                    baselines[k] - results["truth"],
                )
                sums += (
                    len(errors),
                    errors @ errors,
                    np.abs(errors).sum(),
                    errors.sum(),
                    naive @ naive,
                )
    rows, squares, sizes, bias, naive_squares = (sums / [1, *[sums[0]] * 4]).tolist()
    return {
        "rows": int(rows),
        "mse": squares,
        "rmse": squares**0.5,
        "mae": sizes,
        "mbe": bias,
        "baseline_rmse": naive_squares**0.5,
    }
