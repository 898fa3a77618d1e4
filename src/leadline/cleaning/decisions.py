"""The user's last word on episodes: episodes.csv, given back with its column `decision` filled."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leadline.cleaning.faults import NOBODY, SURE, FaultKind
from leadline.core.errors import InputError, without_secrets
from leadline.core.log import DATED, Log, Mark
from leadline.core.names import folded, require
from leadline.core.records import Floats, Mask
from leadline.core.settings import DateOrder
from leadline.io.parsing.header import distinct_names
from leadline.io.side_files import read_side_file
from leadline.io.time.stamps import parse_stamps

ACCEPT, REJECT = "accept", "reject"
_SPELLINGS = {
    **dict.fromkeys((ACCEPT, "accepted", "yes", "y", "true", "1"), ACCEPT),
    **dict.fromkeys((REJECT, "rejected", "no", "n", "false", "0"), REJECT),
}
_NEEDED = ("file", "first_row", "last_row", "sensor", "decision")
_ORDERS: tuple[DateOrder, ...] = ("day-first", "month-first")
_ROUNDING = 60  # seconds; a spreadsheet drops those of a time that it saves again


class Decision(NamedTuple):
    """On one sensor, or on whole rows. `start` and `end` are NaN where the line has no dates."""

    file: str
    first_row: int
    last_row: int
    start: float
    end: float
    sensor: str | None
    kind: str | None
    word: str
    by_time: bool = False

    @property
    def is_drift(self) -> bool:
        return folded(self.kind or "") == str(FaultKind.DRIFT)

    def rows_in(self, log: Log) -> Mask:
        is_file = np.array([file.name == self.file for file in log.files])[log.file]
        if self.by_time:
            within = (log.time >= self.start - 1e-6) & (log.time <= self.end + 1e-6)
            return within & (is_file | (not self.file))
        # A newer log under the same name has other times in these rows.
        other_time = (log.time < self.start - _ROUNDING) | (log.time > self.end + _ROUNDING)
        other_time &= ~log.marked(Mark.WRONG_TIME)
        return is_file & (log.row >= self.first_row) & (log.row <= self.last_row) & ~other_time


def read_decisions(path: str, log: Log, paths: Sequence[str], by_time: bool) -> list[Decision]:
    """The lines that have a decision. `paths` are the input's files, and `log` has its columns.

    With `by_time`, a line whose file is not among them goes by its dates.
    """
    table = read_side_file(path, "--decisions")
    table.columns = distinct_names([folded(name).replace(" ", "_") for name in table.columns])
    if lacking := [name for name in _NEEDED if name not in table.columns]:
        raise InputError(
            f"--decisions: {without_secrets(path)} has no column {lacking[0]!r}. Use an "
            "episodes.csv from `clean`, and write accept or reject in its decision column."
        )
    times = {name: _seconds(table, name, log) for name in ("start", "end")}
    decisions, sensors = [], log.numeric()
    for number, line in enumerate(table.iter_rows(named=True)):
        if not (word := folded(line["decision"] or "")):
            continue
        where = f"--decisions: row {number} of {without_secrets(path)}"
        if word not in _SPELLINGS:
            raise InputError(
                f"{where} says {line['decision']!r}. Write accept or reject, or leave it empty."
            )
        span = times["start"][number], times["end"][number]
        file, rows = _same_file(line["file"] or "", paths), _rows_of(line)
        if rows is None and np.isnan(span).any():
            raise InputError(f"{where} needs a first_row and a last_row, or a start and an end.")
        sensor = line["sensor"] and require(line["sensor"], sensors, where)
        word, timed = _SPELLINGS[word], rows is None or (by_time and file is None)
        decisions.append(
            Decision(file or "", *(rows or (0, -1)), *span, sensor, line.get("kind"), word, timed)
        )
    return decisions


def _rows_of(line: dict[str, Any]) -> tuple[int, int] | None:
    try:
        return int(float(line["first_row"])), int(float(line["last_row"]))
    except TypeError, ValueError, OverflowError:
        return None


def _seconds(table: pl.DataFrame, column: str, log: Log) -> Floats:
    if column not in table.columns or log.files[0].timebase not in DATED:
        return np.full(table.height, np.nan)
    readings = [parse_stamps(table[column], order, None).seconds for order in _ORDERS]
    # A spreadsheet may have respelled the dates. The order that falls within the log is meant.
    first, last = np.nanmin(log.time) - _ROUNDING, np.nanmax(log.time) + _ROUNDING
    return max(readings, key=lambda own: np.count_nonzero((own >= first) & (own <= last)))


def _same_file(name: str, paths: Sequence[str]) -> str | None:
    """The input that a line means, though the command was run from another folder."""
    own = PurePath(name).parts[::-1]

    def ends_alike(path: str) -> bool:
        return all(
            a == b
            for a, b in zip(own, PurePath(path).parts[::-1], strict=False)
            if ".." not in (a, b)
        )

    alike = [name] if name in paths else [path for path in paths if own and ends_alike(path)]
    return alike[0] if len(alike) == 1 else None


def overruled(raw: Log, judged: Log, decisions: Sequence[Decision]) -> Log:
    """The judged log, with rejected values back as in `raw`, and accepted ones blank."""
    names, results = list(judged.channels), judged.results
    kinds, scores = results["kinds"].copy(), results["scores"].copy()
    of_row = np.where(results["suspect"] == NOBODY, results["kind"], 0) * (results["score"] > 1)
    touched = np.zeros(len(judged), bool)
    for decision in decisions:
        if decision.is_drift or not (rows := decision.rows_in(judged)).any():
            continue
        touched |= rows
        if decision.word == REJECT:
            of_row[rows & (decision.sensor is None or of_row == FaultKind.LOGGER_FROZEN)] = 0
        whole_row = (
            names
            if decision.sensor is None and not of_row[rows].any() and decision.word == ACCEPT
            else ()
        )
        for own in (
            names.index(name) for name in names if name == decision.sensor or name in whole_row
        ):
            if decision.word == REJECT:
                kinds[rows, own] = scores[rows, own] = 0
                continue
            # The sound rows inside an episode that was found stay sound.
            found = np.flatnonzero(rows & (results["kinds"][:, own] > 0))
            added = rows & (kinds[:, own] == 0) & ~np.isnan(raw.channels[names[own]])
            added[slice(found[0], found[-1]) if len(found) else slice(0)] = False
            kinds[added, own], scores[added, own] = FaultKind.ACCEPTED, SURE
    worst = scores.argmax(axis=1)
    at = np.arange(len(judged)), worst
    now = {
        "score": np.where(of_row, SURE, scores[at]),
        "kind": np.where(of_row, of_row, kinds[at]),
        "suspect": np.where(of_row | (kinds[at] == 0), NOBODY, worst),
    }
    now = {key: np.where(touched, own, results[key]) for key, own in now.items()}
    channels = {n: np.where(kinds[:, i], np.nan, raw.channels[n]) for i, n in enumerate(names)}
    return judged.with_channels(channels).with_results(kinds=kinds, scores=scores, **now)


def with_decisions(
    episodes: pl.DataFrame, decisions: Sequence[Decision], met: Sequence[pl.DataFrame]
) -> pl.DataFrame:
    """The lines of episodes.csv with the user's word on each, and a line for each rejection.

    `met` has, for each decision, the `file`, `row` and `time` of the rows that it applied to.
    """
    lines = [episodes.with_columns(decision=pl.lit(None, pl.String))]
    for decision, rows in zip(decisions, met, strict=True):
        own = pl.col("sensor").eq_missing(decision.sensor) | (decision.sensor is None)
        own &= (pl.col("kind") == str(FaultKind.DRIFT)) == decision.is_drift
        spans = rows.group_by("file", maintain_order=True).agg(
            start=pl.col("time").first(),
            end=pl.col("time").last(),
            first_row=pl.min("row"),
            last_row=pl.max("row"),
            rows=pl.len(),
        )
        if decision.word == REJECT and not decision.is_drift:
            sensor = pl.lit(decision.sensor, pl.String)
            lines.append(
                spans.with_columns(
                    sensor=sensor, kind=pl.lit(decision.kind, pl.String), decision=pl.lit(REJECT)
                )
            )
            continue
        overlaps = [
            (pl.col("file") == file) & (pl.col("first_row") <= last) & (pl.col("last_row") >= first)
            for file, first, last in spans.select("file", "first_row", "last_row").iter_rows()
        ]
        own &= pl.any_horizontal(pl.lit(decision.is_drift), *overlaps)
        lines[0] = lines[0].with_columns(
            decision=pl.when(own).then(pl.lit(decision.word)).otherwise("decision")
        )
    return pl.concat(lines, how="diagonal_relaxed")
