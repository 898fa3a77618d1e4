"""Start-up, live rows, archives and clusters, on simulated data."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl
import soundfile

import leadline
from benchmarks.cleaning import ship_year
from benchmarks.harness import COMMAND, job, process, scratch, table, timed
from benchmarks.harness import leadline as command

FROZEN = Path(__file__).parents[1] / "tests/frozen"


def start_up():
    log, out = FROZEN / "blend.input.csv", scratch() / "p.csv"
    cases = {
        "`leadline --help`": [COMMAND, "--help"],
        "`import leadline`": [sys.executable, "-c", "import leadline"],
        "`inspect`, a small file": [COMMAND, "inspect", log],
    }
    for name, model in (("the blend", "blend"), ("a network", "forecast")):
        files = (FROZEN / f"{model}.{suffix}" for suffix in ("leadline", "input.csv"))
        cases[f"`predict`, {name}"] = [COMMAND, "predict", *files, "--out", out, "--force"]
    rows = ((name, min(process(*case).seconds for _ in range(3))) for name, case in cases.items())
    table(["Command", "Seconds"], rows)


def demo():
    print(f"With nothing compiled: {command('demo', '--out', scratch(), cold=True).seconds:.0f} s")


def _resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") >> 20


def live():
    shifts = leadline.simulate("agv", scratch(), runs=6)
    out = job("train", shifts, "--target", "state_of_charge [%]")[0]
    model, shift = leadline.load(out / "model.leadline"), pl.read_csv(shifts / "shift_01.csv")
    start = np.datetime64("2024-01-01", "us")
    feed = shift[np.arange(1_000_000) % shift.height].with_columns(
        time=start + np.arange(1_000_000).astype("m8[s]")
    )
    header, *lines = feed.head(1500).write_csv().encode().splitlines(keepends=True)
    for name, push, rows in (
        ("Dicts", model.stream().push, feed.head(1500).to_dicts()),
        ("CSV lines", model.stream().push_lines, [header, *lines]),
    ):
        seconds = [timed(lambda push=push, row=row: push(row))[1] for row in rows][20:]
        print(f"{name}: median and 99th percentile, ms:", 1e3 * np.quantile(seconds, [0.5, 0.99]))
    stream, memory = model.stream(), []
    for block in feed.iter_slices(1000):
        stream.push(block)
        memory.append(_resident_megabytes())
    print(f"Memory after 100,000 and 1,000,000 rows, in blocks: {memory[99]} and {memory[-1]} MB")
    feed.write_csv(out / "feed.csv")
    cost = command("predict", out / "model.leadline", out / "feed.csv", "--out", out / "p.csv")
    print(f"A file, start-up included: {feed.height / cost.seconds:,.0f} rows a second")


def archive():
    year, folder = pl.read_csv(ship_year(500_000), try_parse_dates=True), scratch()
    for number in range(10):
        later = pl.col("time") + timedelta(minutes=number * year.height)
        year.with_columns(later).write_csv(folder / f"{number}.csv")
    costs = [job("clean", data)[2] for data in (folder / "0.csv", folder)]
    table(
        ["Rows", "Seconds", "GB"],
        (
            (f"{n:,}", c.seconds, c.gigabytes)
            for n, c in zip((500_000, 5_000_000), costs, strict=True)
        ),
    )


def an_hour_of_sound():
    random, path = np.random.default_rng(0), scratch() / "hour.wav"
    minute = 0.1 * np.sin(np.arange(60 * 48_000) * 0.1) + random.normal(0, 0.05, 60 * 48_000)
    with soundfile.SoundFile(path, "w", 48_000, 1) as file:
        for _ in range(60):
            file.write(minute)
    print("audio denoise:", job("audio", "denoise", path)[2])
    print(
        "predict:",
        command("predict", FROZEN / "listener.leadline", path, "--out", path.with_suffix(".csv")),
    )


def _fleet():
    return ["clean", leadline.simulate("ship", scratch(), runs=16, rows=35_000), "--by", "file"]


def two_workers():
    """Each worker is held to one core, and has compiled and imported before the clock starts."""
    from distributed import Client, LocalCluster

    fleet, results = _fleet(), []
    for count in (1, 2):
        options = {"n_workers": count, "threads_per_worker": 1, "dashboard_address": None}
        with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
            for core, pid in enumerate(client.run(os.getpid).values()):
                os.sched_setaffinity(pid, {core})
            client.run(lambda: leadline.clean(FROZEN / "cleaner.input.csv").html() and None)
            client.run(lambda folder: os.environ.update(LEADLINE_CACHE=folder), str(scratch()))
            out, _, cost = job(*fleet, "--scheduler", cluster.scheduler_address)
        results.append((count, cost.seconds, (out / "fleet.csv").read_bytes()))
    table(
        ["Workers", "Seconds", "Same results"],
        ((n, s, text == results[0][2]) for n, s, text in results),
    )


def resume():
    fleet, out = _fleet(), scratch()
    whole, _, cost = job(*fleet)
    again = {
        "args": [COMMAND, *fleet, "--out", out],
        "env": os.environ | {"LEADLINE_CACHE": str(scratch())},
    }
    with suppress(subprocess.TimeoutExpired):
        subprocess.run(**again, timeout=0.7 * cost.seconds, capture_output=True)
    began = time.perf_counter()
    subprocess.run(**again, check=True, capture_output=True)
    seconds = time.perf_counter() - began
    same = all(
        p.read_bytes() == (out / p.relative_to(whole)).read_bytes() for p in whole.rglob("*.csv")
    )
    print(f"{cost.seconds:.1f} s whole; {seconds:.1f} s after a kill at 70%; same output: {same}")


BENCHMARKS = [start_up, demo, live, archive, an_hour_of_sound, two_workers, resume]
