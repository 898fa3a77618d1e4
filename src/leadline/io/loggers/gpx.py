"""GPX tracks."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC

import numpy as np

from leadline.io.formats.text import as_utf8
from leadline.io.limits import NotData
from leadline.io.loggers.topics import FileRequest, MessageBuffer, timed_cells
from leadline.io.parsing.cells import Cells

_UNITS = {"latitude": "deg", "longitude": "deg", "elevation": "m", "speed": "m/s", "course": "deg"}


def decode(request: FileRequest) -> Iterator[Cells]:
    import gpxpy

    tracks = gpxpy.parse(as_utf8(request.path.read_bytes(), None).decode()).tracks
    buffer = MessageBuffer()
    for point in (own for track in tracks for part in track.segments for own in part.points):
        values = {name: own for name in _UNITS if (own := getattr(point, name)) is not None}
        for element in (own for extension in point.extensions for own in extension.iter()):
            with suppress(TypeError, ValueError):
                values[element.tag.rpartition("}")[2]] = float(element.text)
        time = point.time and point.time.replace(tzinfo=point.time.tzinfo or UTC)
        buffer.add("track", time.timestamp() if time else np.nan, values)
    if not buffer.count:
        raise NotData("it is a GPX file with no track, only waypoints or routes.")
    seconds, channels = buffer.piece().topics["track"]
    if np.isnan(seconds).all():
        yield timed_cells(np.arange(len(seconds), dtype=float), "rows", channels, _UNITS, "GPX")
    else:
        yield timed_cells(seconds, "utc", channels, _UNITS, "GPX")
