"""Small logs whose truth is known: power = 3 speed + 2 load, give or take 0.5."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

START = datetime(2024, 3, 15)
QUICK = {"model": "ridge", "budget": 0, "clean": False, "selector": "none"}


def trip(seed, rows=150, dated=False):
    random, second = np.random.default_rng(seed), np.arange(rows)
    speed, load = (
        (mean + size * np.sin(second / period + random.uniform(0, 6)) + random.normal(0, 0.4, rows))
        for mean, size, period in ((10, 4, 9), (20, 8, 14))
    )
    power = 3 * speed + 2 * load + random.normal(0, 0.5, rows)
    time = [START + timedelta(seed, int(each)) for each in second] if dated else second
    frame = pl.DataFrame({"time": time, "speed": speed, "load": load, "power": power})
    return frame.with_columns(pl.col(pl.Float64).round(2))


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    content = content.write_csv() if isinstance(content, pl.DataFrame) else content
    Path(path).write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
