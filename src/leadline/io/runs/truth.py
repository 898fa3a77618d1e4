"""Targets from a file of their own, such as a GPS track, put on the sensors' clock."""

from collections.abc import Sequence

import numpy as np

from leadline.core.errors import InputError
from leadline.core.log import DATED, Log, Mark
from leadline.core.names import find, path_likeness, require
from leadline.core.records import Floats
from leadline.io.runs.resampling import onto


def with_truth(log: Log, truth: Log, targets: Sequence[str]) -> Log:
    """`log` with the targets added, and without any column that the truth also has."""
    targets = [require(target, truth.numeric(), "--target, in the --truth") for target in targets]
    truth = truth.take(~truth.marked(Mark.REPEATED | Mark.WRONG_TIME))
    tracks = [track.take(np.argsort(track.time, kind="stable")) for track in truth.each_run()]
    found = {target: np.full(len(log), np.nan) for target in targets}
    for rows in log.run_slices():
        run = log.take(rows)
        for track in _tracks_for(run, tracks, len(log.runs)):
            for target, values in found.items():
                moved = onto(target, track.time, track.channels[target], run.time, interpolate=True)
                values[rows] = np.where(np.isnan(values[rows]), moved, values[rows])
    if any(np.isnan(values).all() for values in found.values()):
        raise InputError(
            "The --truth covers none of the logs' time. Check their dates and zones; "
            "--timezone and --clock-offset can bring them together."
        )
    sensors = {
        name: values for name, values in log.channels.items() if not find(name, truth.channels)
    }
    return log.with_channels(sensors | found)


def _tracks_for(run: Log, tracks: list[Log], run_count: int) -> list[Log]:
    """The tracks that may hold a run's truth, the likeliest first."""
    name, file = run.runs[run.run[0]].name, run.files[run.file[0]]

    def likeness(some: list[Log]) -> Floats:
        return path_likeness(name, [track.runs[track.run[0]].name for track in some])

    dated = file.timebase in DATED
    alike = [t for t in tracks if (t.files[t.file[0]].timebase in DATED) == dated]
    if dated:
        start, end = np.nanmin(run.time), np.nanmax(run.time)
        during = [track for track in alike if track.time[0] <= end and track.time[-1] >= start]
        return [during[i] for i in np.argsort(-likeness(during), stable=True)]
    scores = np.sort(likeness(alike))
    if len(alike) < run_count or (len(scores) > 1 and scores[-1] == scores[-2]):
        raise InputError(
            f"{file.name} has no dates. Its --truth must therefore be a separate file "
            "with a similar name and the same clock."
        )
    return [alike[np.argmax(likeness(alike))]]
