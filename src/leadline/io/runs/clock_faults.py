"""What is wrong with the times of some rows: duplicates, wrong times, steps and restarts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from leadline.core.durations import spell_duration
from leadline.core.log import DATED, LONG_GAP_STEPS, Log, Mark, is_missing, stretches, usual_step
from leadline.core.records import Floats, Integers, Mask
from leadline.io.notes import Note, notes_on
from leadline.io.time.stamps import HOUR

SHUFFLED = 0.2  # share of steps that go back
_CONFIRMING_ROWS = 3  # rows that must overlay earlier ones to show that the clock was set back
_NEARBY = 256  # rows; most late ones belong among these, which spares a search of all the rest
_LONGEST_EXCURSION = 1000  # rows; fewer than wait for the next piece of an archive
_FEW = 10  # rows, too few to show a rate
_WORDS = {
    Mark.REPEATED: (
        "duplicate",
        "duplicates of earlier rows are kept in the output, but are not used for fitting",
    ),
    Mark.OUT_OF_ORDER: ("order", "rows are out of order"),
    Mark.WRONG_TIME: (
        "wrong-time",
        "rows with a wrong or missing time keep their place in the file",
    ),
}


class _Reset(NamedTuple):
    """The clock was set, and from `row` on is off by `jump`; or it started anew."""

    row: int
    jump: float
    restart: bool = False


class Repair(NamedTuple):
    """For each row: its `clock`, its `marks`, the restarts before it, and its time's `offset`.

    `began` has the first time of each `part`. `regular` says that there was nothing to repair.
    """

    clock: Floats
    marks: Integers
    part: Integers
    offset: Floats
    began: list[float]
    step: float
    resets: Sequence[_Reset] = ()
    regular: bool = False

    def notes(self, log: Log, rows: Integers) -> list[Note]:
        """On these rows, which are in order."""
        notes: list[Note] = []
        for mark, (topic, text) in _WORDS.items():
            notes += notes_on(log, rows[self.marks[rows] & mark > 0], topic, text)
        chosen = np.zeros(len(log), bool)
        chosen[rows] = True
        for row, jump, restart in (reset for reset in self.resets if chosen[reset.row]):
            topic, text = "clock-step", _step_text(jump, self.step)
            if restart:
                topic, text = "restart", "time starts again, so a new run begins"
            notes += notes_on(log, np.array([row]), topic, text)
        clock, stepped = self.clock[rows], self.marks[rows] & Mark.CLOCK_STEP > 0
        steps = np.diff(clock, prepend=self.clock[np.maximum(rows[:1] - 1, 0)])
        gaps = (steps > LONG_GAP_STEPS * self.step) & ~stepped
        notes += notes_on(
            log,
            rows[gaps],
            "gap",
            "there are gaps of more than ten sampling intervals before these rows",
        )
        shared = np.sum((steps == 0) & (self.marks[rows] & Mark.REPEATED == 0)) - 1
        filled = [~is_missing(values[:1000]) for values in log.channels.values()]
        if shared > 0.3 * len(rows) and np.mean(filled) > 0.7:
            text = "many rows share their time. If they come from several vehicles, use --run"
            notes.append(Note(log.files[0].name, "shared-time", text))
        return notes


def repaired(
    log: Log, time: Floats, known: int, began: float, interval: float | None, final: bool
) -> Repair:
    """The first `known` rows are in order already, and `time` has them repaired. Their run
    `began` at that time.

    Unless the rows are `final`, more may follow.
    """
    count, steps = len(time), np.diff(time)
    marks, part, offset = np.zeros(count, np.uint8), np.zeros(count, np.int32), np.zeros(count)
    step = _step_of(steps, interval)
    if count and ((steps > 0) & (steps <= LONG_GAP_STEPS * step)).all() and time[0] == time[0]:
        return Repair(time, marks, part, offset, [began if known else time[0]], step, regular=True)
    first_copy, dated = _first_copies(log, part), log.files[0].timebase in DATED
    fresh = np.flatnonzero((first_copy == np.arange(count)) & ~np.isnan(time))
    if not len(fresh):
        wrong = marks | int(Mark.WRONG_TIME)
        return Repair(np.arange(count) * step, wrong, part, offset, [began], step)
    shuffled = len(fresh) > _FEW and np.mean(np.diff(time[fresh]) < 0) > SHUFFLED
    step = _step_of(np.diff(np.sort(time[fresh]) if shuffled else time[fresh]), interval)

    def trusted_of(rows: Integers, start: float) -> Integers:
        if shuffled:
            return rows
        is_end = final and rows[-1] >= fresh[-1]
        return rows[~_outlying_times(time[rows], step, start, dated, is_end) | (rows < known)]

    trusted = trusted_of(fresh, began if known else time[fresh[0]])
    starts = [began if known else float(time[trusted[:_CONFIRMING_ROWS]].min())]
    resets = [] if shuffled else _resets(time, trusted, known, starts, step, dated)
    epoch = part.copy()
    for row, jump, restart in resets:
        part[row], epoch[row] = restart, jump < 0
        marks[row] = 0 if restart else Mark.CLOCK_STEP
    part, epoch = np.cumsum(part, dtype=part.dtype), np.cumsum(epoch, dtype=part.dtype)
    if epoch[-1]:
        # A row that happens to equal one of an earlier run is no duplicate.
        first_copy = _first_copies(log, part)
        rest = np.flatnonzero((first_copy == np.arange(count)) & ~np.isnan(time))
        each = [trusted_of(rest[rows], starts[-1]) for rows in stretches(epoch[rest])]
        trusted = np.union1d(np.concatenate(each), [reset.row for reset in resets])
        added = [0.0]
        for _, jump, restart in (reset for reset in resets if reset.jump < 0):
            added.append(0.0 if restart else added[-1] - jump)
        offset = np.array(added)[epoch]
    clock = time + offset
    late = (np.diff(clock[trusted]) < 0) & (np.diff(part[trusted]) == 0)
    marks[trusted[1:][late]] |= int(Mark.OUT_OF_ORDER)

    original = np.flatnonzero(first_copy == np.arange(count))
    untrusted = np.setdiff1d(original, trusted, assume_unique=True)
    low, high = time[trusted].min(), time[trusted].max()
    # A first or last row that is off by less than the whole run's length is merely misplaced.
    near = np.abs(time[untrusted] - (low + high) / 2) < 1.5 * (high - low)
    beyond = np.isin(untrusted, (0, count - 1)) & ((time < low) | (time > high))[untrusted]
    marks[untrusted] |= np.where(near & beyond, Mark.OUT_OF_ORDER, Mark.WRONG_TIME).astype(np.uint8)
    for rows in stretches(part[original]) if len(untrusted) else ():
        own = original[rows]
        clock[own] = _with_estimated_times(clock[own], np.isin(own, untrusted), step)
    marks[first_copy != np.arange(count)] |= int(Mark.REPEATED)
    return Repair(clock[first_copy], marks, part, offset, starts, step, resets)


def _step_of(steps: Floats, interval: float | None) -> float:
    """The model's interval if the rows allow it, since that is the same however they are cut."""
    step = usual_step(steps)
    return (
        interval if interval and (not (steps > 0).any() or 0.8 < step / interval < 1.25) else step
    )


def _first_copies(log: Log, part: Integers) -> Integers:
    """For each row, the first row with the same time, `part` and values; mostly itself."""
    first_copy = np.arange(len(log))
    order = np.argsort(log.time, kind="stable")
    tied = np.diff(log.time[order]) == 0
    rows = np.sort(order[np.append(tied, False) | np.append(False, tied)])
    if not len(rows):
        return first_copy
    keys = [log.time[rows], part[rows]]
    for values in log.channels.values():
        values = values[rows]
        text = values.dtype == object
        keys.append(np.unique(values.astype(str), return_inverse=True)[1] if text else values)
    table = np.nan_to_num(np.column_stack(keys), nan=np.inf)
    whole_rows = np.ascontiguousarray(table).view(f"V{table.shape[1] * 8}").ravel()
    _, first, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
    first_copy[rows] = rows[first[inverse]]
    return first_copy


def _with_estimated_times(clock: Floats, wrong: Mask, step: float) -> Floats:
    """In place of a wrong time, a usual step on from the rows before, but never past the next."""
    trusted, untrusted = np.flatnonzero(~wrong), np.flatnonzero(wrong)
    after = np.searchsorted(trusted, untrusted)
    before = np.maximum(after - 1, 0)
    latest = np.maximum.accumulate(clock[trusted])[before]
    ceiling = np.append(clock[trusted], np.inf)[after]
    ceiling = np.where(ceiling >= latest, ceiling, np.inf)
    clock[untrusted] = np.minimum(latest + step * (untrusted - trusted[before]), ceiling)
    return clock


def _outlying_times(time: Floats, step: float, began: float, dated: bool, final: bool) -> Mask:
    """Rows whose time is far from both neighbours' and fills no hole elsewhere."""
    stray = np.zeros(len(time), bool)
    if len(time) < 4:
        return stray
    before, here, after = time[:-2], time[1:-1], time[2:]
    outside = np.maximum(before - here, here - after)
    stray[1:-1] = (after >= before) & (outside > 1.5 * step)
    # Beside a stray row a sound one can look stray too; of two, blame the farther.
    distance = np.pad(np.where(stray[1:-1], np.abs(here - (before + after) / 2), 0), 2)
    stray &= (distance[1:-1] >= distance[:-2]) & (distance[1:-1] >= distance[2:])
    stray |= _excursions(time, step, dated)
    reach = max(np.ptp(time[1:-1][~stray[1:-1]]) if (~stray[1:-1]).any() else 0, 1000 * step)
    stray[0] = not stray[1] and not -1.5 * step <= time[1] - time[0] <= reach
    # While more rows may follow, a leap ahead is likelier a pause than a wrong time.
    off = not -1.5 * step <= time[-1] - time[-2] <= (reach if final else np.inf)
    restarts = (began - step if dated else min(began, 0)) <= time[-1] <= began + step
    stray[-1] = off and not stray[-2] and not restarts
    rest = np.sort(time[~stray])
    if len(rest) < 2:
        return np.zeros(len(time), bool)
    rows = np.flatnonzero(stray)
    place = np.clip(np.searchsorted(rest, time[rows]), 1, len(rest) - 1)
    room = np.minimum(time[rows] - rest[place - 1], rest[place] - time[rows])
    fits = (room > 0.5 * step) & (rest[place] - rest[place - 1] < LONG_GAP_STEPS * step)
    stray[rows[fits]] = False
    return stray


def _excursions(time: Floats, step: float, dated: bool) -> Mask:
    """Stretches of wrong times, after which the clock is back where it would have been."""
    steps, inside = np.diff(time), np.zeros(len(time), bool)
    jumps = np.flatnonzero(np.abs(steps) > LONG_GAP_STEPS * step)
    away, back = jumps[:-1], jumps[1:]
    expected, elapsed = (back - away + 1) * step, time[back + 1] - time[away]
    found = np.abs(elapsed - expected) <= 0.25 * expected
    found &= (steps[away] * steps[back] < 0) & (back - away <= _LONGEST_EXCURSION)
    found &= ~(_whole_hours(steps[away] - step, step) & dated)
    returned = -1
    for first, last in zip(away[found].tolist(), back[found].tolist(), strict=True):
        if first > returned:  # or else these are the right times between two excursions
            inside[first + 1 : last + 1], returned = True, last
    return inside


def _resets(
    time: Floats, trusted: Integers, known: int, starts: list[float], step: float, dated: bool
) -> list[_Reset]:
    """Where the clock was set. The time at which each new run begins is added to `starts`.

    Rows that go back onto times already logged mean that the clock was set. Rows that go back to
    where nothing was logged are only late.
    """
    times = time[trusted]
    jumps = np.diff(times) - step
    forward = np.flatnonzero(_whole_hours(jumps, step) & (jumps > 0) & dated)
    found = [_Reset(int(trusted[row + 1]), float(jumps[row])) for row in forward]
    ahead = np.append(times, times[-1] + step * np.arange(1, _CONFIRMING_ROWS))
    following = np.lib.stride_tricks.sliding_window_view(ahead, _CONFIRMING_ROWS)[1:]
    backs = np.flatnonzero((times[1:] < times[:-1]) & (following.max(axis=1) <= times[:-1])) + 1
    first = since = 0  # where the run began, and where its clock was last set
    frontier = time[known - 1] if known else -np.inf
    for at, stop in zip(backs.tolist(), [*backs[1:].tolist(), len(times)], strict=False):
        earlier, later = times[max(since, at - _NEARBY) : at], times[at:stop]
        later = later[np.maximum.accumulate(later) <= earlier.max()]
        lowest, needed = later[:_CONFIRMING_ROWS].min(), min(_CONFIRMING_ROWS, len(times) - at)
        logged = np.sort(earlier if earlier[0] < lowest else times[first:at])
        overlaid = np.searchsorted(logged, [later - step / 2, later + step / 2])
        hours = dated and bool(_whole_hours(jumps[at - 1], step))
        before_all = not dated and len(later) > _FEW and later.max() < starts[-1]
        too_late = len(later) >= needed and lowest < frontier
        if hours or before_all or too_late or np.sum(overlaid[1] > overlaid[0]) >= needed:
            # Rows that were taken for duplicates may be the first of a new run.
            row = int(trusted[at])
            while row - 1 > trusted[at - 1] and 0 < time[row] - time[row - 1] < 2 * step:
                row -= 1
            restart = bool(min(lowest, time[row]) <= starts[-1] + step) and not hours
            row, lowest = (row, min(lowest, time[row])) if restart else (int(trusted[at]), lowest)
            jump = float(lowest - earlier[-_FEW:].max() - step)
            found.append(_Reset(row, jump, restart))
            frontier = -np.inf if restart else frontier + jump
            starts += [float(lowest)] * restart
            first, since = at if restart else first, at
    return sorted(found)


def _whole_hours(jump: Floats, step: float) -> Mask:
    hours = np.round(jump / HOUR)
    close = np.abs(jump - hours * HOUR) <= np.clip(6 * step, 5, 360)
    return close & (np.abs(hours) >= 1) & (np.abs(hours) <= 24) & (step <= HOUR / 4)


def _step_text(jump: float, step: float) -> str:
    way = "back" if jump < 0 else "forward"
    if _whole_hours(np.array(jump), step):
        hours = abs(round(jump / HOUR))
        return f"the clock steps {way} {hours} h, probably a change of ship's time"
    return f"the clock steps {way} {spell_duration(abs(jump))}, and the rows keep their order"
