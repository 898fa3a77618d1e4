"""What the benchmarks share: the data, the installed command, a stopwatch and tables."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

DATA = Path(os.environ.get("LEADLINE_DATA", Path(__file__).parents[2] / "shared" / "data"))
COMMAND = Path(sys.executable).with_name("leadline")
_SCRATCH = tempfile.TemporaryDirectory(prefix="leadline-benchmarks-")

# A child's peak memory starts from its parent's, so a small process stands between.
_LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


@dataclass
class Cost:
    seconds: float
    gigabytes: float


def scratch():
    return Path(tempfile.mkdtemp(dir=_SCRATCH.name))


def process(*arguments, cold=False):
    """Run a program. A cold run starts with nothing compiled."""
    caches = {"LEADLINE_CACHE": str(scratch())}
    caches |= {"NUMBA_CACHE_DIR": str(scratch())} if cold else {}
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *map(str, arguments)],
        env=os.environ | caches,
        stdout=subprocess.PIPE,
        check=True,
    )
    seconds, kilobytes = map(float, done.stdout.split())
    return Cost(seconds, kilobytes / 2**20)


def leadline(*arguments, cold=False):
    return process(COMMAND, *arguments, cold=cold)


def job(*arguments, cold=False):
    """Run a command that writes a folder; give the folder, its summary and the cost."""
    out = scratch()
    cost = leadline(*arguments, "--out", out, cold=cold)
    return out, json.loads((out / "summary.json").read_text()), cost


def predictions(folder, *inputs):
    out = scratch() / "predictions.csv"
    leadline("predict", folder / "model.leadline", *inputs, "--out", out)
    return pl.read_csv(out, infer_schema_length=None)


def repeated(option, values):
    return [part for value in values for part in (option, value)]


def timed(function, repeats=1):
    """The function's result, and its least time."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        times.append(time.perf_counter() - began)
    return result, min(times)


def rmse(prediction, truth):
    return float(np.sqrt(np.nanmean((np.asarray(prediction) - np.asarray(truth)) ** 2)))


def table(header, rows):
    def cell(value):
        if isinstance(value, float):
            return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return str(value)

    for row in (header, ["---"] * len(header)):
        print("| " + " | ".join(row) + " |")
    for row in rows:
        print("| " + " | ".join(map(cell, row)) + " |", flush=True)
    print()
