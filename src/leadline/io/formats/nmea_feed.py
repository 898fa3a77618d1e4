"""NMEA sentences that arrive in pieces. A row is whole once the next has begun."""

from dataclasses import replace

from leadline.core.errors import InputError
from leadline.core.settings import ReadSettings
from leadline.io.formats.nmea import read_nmea
from leadline.io.parsing.cells import Cells

_ROWS_KEPT = 6  # to show how rows are made
_STAMPED_ROWS_TO_BEGIN = 4  # before which their rhythm is unknown
_LINES_IN_A_LIVE_ROW = 1000


class NmeaFeed:
    """`waiting` has the unfinished row's sentences, after those of a few rows that are done.

    `stalled` says that a `live` feed's clock has stopped, and that sentences were left out.
    """

    def __init__(self, live: bool) -> None:
        self.waiting, self.stalled = b"", False
        self._live, self._done = live, 0

    def take(self, data: bytes, settings: ReadSettings, last: bool) -> Cells | None:
        """The rows that these sentences finish."""
        data, self.stalled = self.waiting + data, False
        try:
            cells = read_nmea(data, settings)
        except InputError:
            self.waiting = data[-(2**16) :]
            return None
        assert cells.first_lines is not None
        lines, count, done = data.splitlines(keepends=True), cells.frame.height, self._done
        starts = [*cells.first_lines, len(lines) + 1]
        stamped = not data.lstrip().startswith((b"$", b"!"))
        too_early = stamped and count <= _STAMPED_ROWS_TO_BEGIN
        ready = max(done, count if last else 0 if too_early else count - 1)
        since, upto = starts[min(done, count)], starts[min(ready, count)]
        if self._live and len(lines) > upto + 2 * _LINES_IN_A_LIVE_ROW:
            # Else a feed whose clock has stopped would be held, and read again, without end.
            lines, self.stalled = lines[: upto + _LINES_IN_A_LIVE_ROW], True
        dropped = max(ready - _ROWS_KEPT, 0)
        self.waiting = b"".join(lines[starts[dropped] - 1 :] if dropped else lines)
        self._done = ready - dropped
        fresh = cells.frame[done:ready]
        return (
            replace(cells, frame=fresh, aside=_between(cells.aside, since, upto))
            if fresh.height
            else None
        )


def _between(aside: dict[str, list[str]], since: int, upto: int) -> dict[str, list[str]]:
    """The lines set aside in that range, less their numbers, which count only from `waiting`."""
    found: dict[str, list[str]] = {}
    for why, lines in aside.items():
        for place, _, text in (line.partition(": ") for line in lines):
            if place.startswith("line ") and since <= int(place.removeprefix("line ")) < upto:
                found.setdefault(why, []).append(text)
    return found
