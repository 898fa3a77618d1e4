"""Consecutive faulty rows as one finding each."""

import numpy as np
import polars as pl

from leadline.cleaning.faults import FaultKind
from leadline.core.log import Log, stretches
from leadline.io.output.lines import times_of

_BRIDGED = 3  # sound rows that do not end an episode
KIND_NAMES = np.array([str(kind) for kind in FaultKind], dtype=object)


def episodes_of(faulty: Log, sensors: tuple[str, ...], step: float) -> pl.DataFrame:
    """`faulty` holds only faulty rows. An episode is one sensor's, and its kind the commonest."""
    # By sensor, so that another's fault in the middle of an episode does not cut it in two.
    order = np.argsort(faulty.results["suspect"], kind="stable")
    faulty = faulty.take(order)
    results = faulty.results
    apart = np.abs(np.diff(faulty.clock, prepend=-np.inf)) > (_BRIDGED + 1.5) * step
    other = np.diff([faulty.run, faulty.file, results["suspect"]], prepend=-2).any(axis=0)
    episode = np.cumsum(apart | other)
    kinds = [np.bincount(results["kind"][rows]).argmax() for rows in stretches(episode)]
    rows = pl.DataFrame(
        [
            pl.Series("episode", episode),
            pl.Series("place", order),
            pl.Series("file", [file.name for file in faulty.files]).gather(faulty.file),
            pl.Series("row", faulty.row),
            times_of(faulty),
            pl.Series("sensor", [*sensors, None], pl.String).gather(results["suspect"]),
            *(
                pl.Series(n, results[n], nan_to_null=True)
                for n in ("measured", "expected", "score")
            ),
        ]
    )
    found = rows.group_by("episode", maintain_order=True).agg(
        pl.col("place", "file").first(),
        start=pl.col("time").first(),
        end=pl.col("time").last(),
        first_row=pl.col("row").min(),
        last_row=pl.col("row").max(),
        rows=pl.len(),
        sensor=pl.col("sensor").first(),
        measured=pl.col("measured").median(),
        expected=pl.col("expected").median(),
        score=pl.col("score").max(),
    )
    kind = pl.Series("kind", KIND_NAMES[kinds].tolist(), pl.String)
    found = found.insert_column(found.get_column_index("measured"), kind)
    # The words must agree with the two medians that stand beside them.
    high, low = str(FaultKind.TOO_HIGH), str(FaultKind.TOO_LOW)
    way = pl.when(pl.col("measured") > pl.col("expected")).then(pl.lit(high)).otherwise(pl.lit(low))
    found = found.with_columns(
        kind=pl.when(pl.col("kind").is_in([high, low])).then(way).otherwise("kind")
    )
    return found.sort("place").drop("episode", "place")
