"""A stream's state as the first two releases saved it."""

from typing import Any

import numpy as np

from leadline.core.log import Log, Run
from leadline.core.names import folded
from leadline.core.records import Record
from leadline.core.settings import ReadSettings
from leadline.io.runs.clock import Clock


class RunState(Record, saved_as="run-state"):
    """`anchor` is the time and clock of the last trusted row. A `suspect` jumped from it."""

    state: Any
    last: Log
    began: float
    anchor: tuple[float, float]
    suspect: tuple[float, float] | None = None
    before_last: Any = None


def upgraded(settings: ReadSettings, rows: int, runs: dict[str, RunState]) -> dict[str, Any]:
    """The fields of today's `StreamState`."""
    key, column = ("run", settings.run) if settings.run else ("group", settings.group)
    labelled = [name for name in runs if folded(name).startswith(folded(f"{column} "))]
    by_name = {name if settings.run else f"{name}, -": runs[name] for name in labelled}
    by_name = by_name or dict(zip(["-"], runs.values(), strict=False))
    return {
        "rows": rows,
        "latest": [np.nan, *(run.anchor[0] for run in runs.values())][-1],
        "clocks": {
            name: Clock(Run(name, name), run.last, None, run.anchor[1] - run.anchor[0], run.began)
            for name, run in by_name.items()
        },
        "counts": {f"-\n{name}": int(run.anchor[0]) + 1 for name, run in by_name.items()},
        "above": {"-": {key: labelled[-1][len(f"{column} ") :]}} if labelled else {},
        "states": {name: run.state for name, run in by_name.items()},
        "answered": np.empty((0, 2), int),
    }
