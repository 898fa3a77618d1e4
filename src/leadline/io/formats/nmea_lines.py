"""NMEA sentences that arrive in pieces. A row is whole once the next has begun."""

from dataclasses import replace

from leadline.core.errors import InputError
from leadline.core.settings import ReadSettings
from leadline.io.formats.nmea import read_nmea
from leadline.io.parsing.cells import Cells

_ROWS_KEPT = 6  # to show how rows are made
_STAMPED_ROWS_TO_BEGIN = 4  # before which their rhythm is unknown
_LINES_IN_A_LIVE_ROW = 1000


class NmeaLines:
    """`waiting` has the unfinished row's sentences, after those of a few rows that are done."""

    def __init__(self, settings: ReadSettings, live: bool) -> None:
        self.waiting, self._settings, self._live, self._done = b"", settings, live, 0
        self._talkers: dict[str, list[str]] = {}

    def plain_rows(self, data: bytes) -> None:
        return None

    def take(self, data: bytes, last: bool) -> list[Cells]:
        """The rows that these sentences finish."""
        data = self.waiting + data
        try:
            cells = read_nmea(data, self._settings, self._talkers)
        except InputError:
            if last and not (self._live or self._done):
                raise
            self.waiting = data[-(2**16) :]
            return []
        if last and not self.waiting:
            return [cells]
        assert cells.first_lines is not None
        lines, count, done = data.splitlines(keepends=True), cells.frame.height, self._done
        starts = [*cells.first_lines, len(lines) + 1]
        stamped = not data.lstrip().startswith((b"$", b"!"))
        too_early = stamped and count <= _STAMPED_ROWS_TO_BEGIN
        ready = max(done, count if last else 0 if too_early else count - 1)
        since, upto = starts[min(done, count)], starts[min(ready, count)]
        set_aside = _between(cells.set_aside, since, upto)
        if self._live and len(lines) > upto + 2 * _LINES_IN_A_LIVE_ROW:
            # Else a feed whose clock has stopped would be held, and read again, without end.
            lines = lines[: upto + _LINES_IN_A_LIVE_ROW]
            set_aside["sentences received while the feed's clock has stopped"] = []
        dropped = max(ready - _ROWS_KEPT, 0)
        self.waiting = b"".join(lines[starts[dropped] - 1 :] if dropped else lines)
        self._done = ready - dropped
        return [replace(cells, frame=cells.frame[done:ready], set_aside=set_aside)]


def _between(set_aside: dict[str, list[str]], since: int, upto: int) -> dict[str, list[str]]:
    """The lines set aside in that range, less their numbers, which count only from `waiting`."""
    found: dict[str, list[str]] = {}
    for why, lines in set_aside.items():
        for place, _, text in (line.partition(": ") for line in lines):
            if place.startswith("line ") and since <= int(place.removeprefix("line ")) < upto:
                found.setdefault(why, []).append(text)
    return found
