"""Reading and typing a clean 200 MB CSV, beside readers that are told its format."""

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.harness import scratch, table, timed
from leadline.core.settings import ReadSettings
from leadline.io.reader import read


def large_csv():
    rows = 1_300_000
    values = np.random.default_rng(0).normal(50, 10, (rows, 20)).round(3)
    time = (np.datetime64("2024-01-01") + np.arange(rows).astype("m8[s]")).astype("M8[us]")
    frame = pl.DataFrame(values, [f"sensor_{i}" for i in range(20)]).insert_column(
        0, pl.Series("time", time)
    )
    path, results = scratch() / "large.csv", []
    for name, separator, comma, moment in (
        ("commas, ISO time", ",", False, "%Y-%m-%d %H:%M:%S"),
        ("semicolons, decimal commas, day first", ";", True, "%d.%m.%Y %H:%M:%S"),
    ):
        frame.write_csv(path, separator=separator, decimal_comma=comma, datetime_format=moment)
        seconds = [
            timed(reader, 5)[1] for reader in _readers(path, frame.schema, separator, comma, moment)
        ]
        results.append(
            (name, f"{path.stat().st_size / 1e6:.0f} MB", *seconds, seconds[0] / seconds[1])
        )
    table(["File", "Size", "Leadline, s", "polars, s", "pandas, s", "Leadline ÷ polars"], results)


def _readers(path, schema, separator, comma, moment):
    told = {"separator": separator, "decimal_comma": comma, "schema": {**schema, "time": pl.String}}
    time = pl.col("time").str.to_datetime(moment, cache=False)
    decimal = "," if comma else "."
    return (
        lambda: read(path, ReadSettings()),
        lambda: pl.read_csv(path, **told).with_columns(time),
        lambda: pd.read_csv(
            path, sep=separator, decimal=decimal, parse_dates=["time"], date_format=moment
        ),
    )


BENCHMARKS = [large_csv]
