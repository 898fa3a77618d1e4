"""Consecutive faulty values as one finding each."""

from dataclasses import replace

import numpy as np
import polars as pl

from leadline.cleaning.detectors.drift import Drift
from leadline.cleaning.faults import FaultKind
from leadline.core.log import Log
from leadline.core.records import Floats, Integers
from leadline.io.output.lines import times_of
from leadline.signal.quantiles import quantiles

_BRIDGED = 3  # sound rows that do not end an episode
KIND_NAMES = np.array([str(kind) for kind in FaultKind], dtype=object)


def fault_lines(
    log: Log,
    rows: Integers,
    sensor: str | None,
    kind: Integers,
    score: Floats,
    measured: Floats,
    expected: Floats,
) -> pl.DataFrame:
    """A line for each of these rows of a log, at which the sensor or the whole row is faulty.

    `place` is the row's place in this log, and `row` that in its file.
    """
    log = replace(log, channels={}, results={}).take(rows)
    numbers = {"clock": log.clock, "score": score, "measured": measured, "expected": expected}
    return pl.DataFrame(
        [
            pl.Series("run", [run.name for run in log.runs]).gather(log.run),
            pl.Series("file", [file.name for file in log.files]).gather(log.file),
            pl.Series("row", log.row, pl.Int64),
            pl.Series("place", rows, pl.Int64),
            times_of(log),
            pl.repeat(sensor, len(log), dtype=pl.String, eager=True).alias("sensor"),
            pl.Series("kind", KIND_NAMES.tolist()).gather(kind),
            *(pl.Series(name, own, pl.Float64, nan_to_null=True) for name, own in numbers.items()),
        ]
    )


def numbered(faults: pl.DataFrame, step: float) -> pl.DataFrame:
    """The lines of `fault_lines`, each with the number of its `episode`, which is one sensor's."""
    own = ("run", "sensor", "file")
    apart = pl.col("clock").diff().abs() > (_BRIDGED + 1.5) * step
    other = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in own)
    ordered = faults.sort(*own, "clock", maintain_order=True)
    return ordered.with_columns(episode=(other | apart).fill_null(True).cum_sum())


def episodes_of(faults: pl.DataFrame) -> pl.DataFrame:
    """A line per `episode`, with its worst value. Its kind is the commonest."""
    measured = pl.col("measured")
    departure = (measured - pl.col("expected")).abs()
    worst = pl.coalesce(departure.arg_max(), measured.abs().arg_max(), 0)
    found = faults.group_by("episode", maintain_order=True).agg(
        pl.col("file").first(),
        start=pl.col("time").first(),
        end=pl.col("time").last(),
        first_row=pl.col("row").min(),
        last_row=pl.col("row").max(),
        rows=pl.len().cast(pl.Int64),
        sensor=pl.col("sensor").first(),
        kind=pl.col("kind").mode().sort().first(),
        measured=measured.get(worst),
        expected=pl.col("expected").get(worst),
        score=pl.col("score").max().round(3),
    )
    # The words must agree with the two values that stand beside them.
    high, low = str(FaultKind.TOO_HIGH), str(FaultKind.TOO_LOW)
    sided = pl.col("kind").is_in([high, low]) & pl.col("expected").is_not_null()
    way = pl.when(measured > pl.col("expected")).then(pl.lit(high)).otherwise(pl.lit(low))
    return found.with_columns(kind=pl.when(sided).then(way).otherwise("kind"))


def drift_episode(log: Log, drift: Drift, stride: float) -> pl.DataFrame:
    """As a line of `episodes_of`, from a log that has one in `stride` of the rows.

    `measured` is the sensor's usual reading toward the end.
    """
    inside = (log.clock >= log.clock[drift.first]) & (log.clock <= log.clock[drift.last])
    values = log.channels[drift.sensor][inside]
    values = values[~np.isnan(values)]
    usual = np.full(2, quantiles(values[len(values) * 3 // 4 :], 0.75))
    ends, kind = np.array([drift.first, drift.last]), np.full(2, FaultKind.DRIFT)
    score, expected = np.full(2, drift.score), usual / (1 + drift.size)
    lines = fault_lines(log, ends, drift.sensor, kind, score, usual, expected)
    # A drift may span files. It is listed under the first, with that file's rows.
    rows = log.row[inside & (log.file == log.file[drift.first])]
    return episodes_of(lines.with_columns(episode=pl.lit(None, pl.UInt32))).with_columns(
        first_row=pl.lit(rows.min(), pl.Int64),
        last_row=pl.lit(rows.max(), pl.Int64),
        rows=pl.lit(round(inside.sum() * stride), pl.Int64),
    )
