"""Rerun the figures of docs/benchmarks.md: `python -m benchmarks [NAME...]`."""

import importlib
import sys

from benchmarks.harness import DATA

MODULES = [
    "suites",
    "estimation",
    "questions",
    "reading",
    "loggers",
    "cleaning",
    "hull",
    "selection",
    "forecasting",
    "audio",
    "sea_sound",
    "service",
    "commands",
    "functions",
]


def main(wanted):
    if not DATA.is_dir():
        sys.exit(f"The public data sets are not in {DATA}. Set LEADLINE_DATA to their folder.")
    known = {
        f"{module}.{benchmark.__name__}": benchmark
        for module in MODULES
        for benchmark in importlib.import_module(f"benchmarks.{module}").BENCHMARKS
    }
    chosen = [name for name in known if not wanted or {name, *name.split(".")} & set(wanted)]
    if not chosen:
        sys.exit(f"Choose from: {', '.join(known)}")
    for name in chosen:
        print(f"\n## {name}\n", flush=True)
        known[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
