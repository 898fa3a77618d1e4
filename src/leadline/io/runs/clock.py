"""Putting a run's rows in order of time, without mixing what a faulty clock overlaid."""

from dataclasses import replace

import numpy as np

from leadline.core.durations import spell_duration
from leadline.core.log import DATED, LONG_GAP_STEPS, Log, Mark, Run, is_missing, usual_step
from leadline.core.records import Floats, Integers, Mask
from leadline.io.notes import Note, notes_on

SHUFFLED = 0.2  # share of steps that go back
_HOUR = 3600.0


def oldest_first(log: Log, notes: list[Note]) -> Log:
    signs = np.sign(np.diff(log.time))
    if np.sum(signs < 0) <= 4 * np.sum(signs > 0):
        return log
    notes.append(Note(log.files[0].name, "order", "the newest row comes first"))
    return log.take(slice(None, None, -1))


def in_order(log: Log, notes: list[Note]) -> list[Log]:
    """One series with its `clock` and `marks` set; several, where its time starts anew."""
    steps = np.diff(log.time)
    step = usual_step(steps)
    if len(steps) and steps.min() > 0 and steps.max() <= LONG_GAP_STEPS * step:
        return [log]
    twin = _first_twins(log)
    fresh = np.flatnonzero(twin == np.arange(len(log)))
    clock, marks, part = np.empty(len(log)), log.marks.copy(), np.zeros(len(log), int)
    clock[fresh], found, part[fresh] = _steady_clock(log.take(fresh), notes)
    marks[fresh] |= found
    marks[twin != np.arange(len(log))] |= int(Mark.REPEATED)
    log = replace(log, clock=clock[twin], marks=marks)
    for mark, topic, text in (
        (Mark.REPEATED, "duplicate", "duplicates of earlier rows get an answer but no weight"),
        (Mark.OUT_OF_ORDER, "order", "rows are out of order"),
        (Mark.WRONG_TIME, "wrong-time", "rows with a wrong or missing time stay where they are"),
    ):
        notes.extend(notes_on(log, log.marked(mark), topic, text))
    order = np.lexsort((log.clock, part[twin]))
    pieces = np.split(order, np.flatnonzero(np.diff(part[twin][order])) + 1)
    runs = [log.take(rows) for rows in pieces]
    for run in runs:
        _note_gaps(run, notes)
    if len(runs) == 1:
        return runs
    name = log.runs[0].name
    text = "time starts again, so a new run begins; --run names the column that tells runs apart"
    notes.extend(notes_on(log, np.array([rows[0] for rows in pieces[1:]]), "restart", text))
    own_group = log.runs[0].group == name
    return [
        replace(
            run, runs=(Run(f"{name} #{n}", f"{name} #{n}" if own_group else run.runs[0].group),)
        )
        for n, run in enumerate(runs, 1)
    ]


def _first_twins(log: Log) -> Integers:
    """For each row, the first row with the same time and values; mostly itself."""
    twin = np.arange(len(log))
    order = np.argsort(log.time, kind="stable")
    tied = np.diff(log.time[order]) == 0
    rows = np.sort(order[np.append(tied, False) | np.append(False, tied)])
    if not len(rows):
        return twin
    keys = [log.time[rows]]
    for values in log.channels.values():
        values = values[rows]
        text = values.dtype == object
        keys.append(np.unique(values.astype(str), return_inverse=True)[1] if text else values)
    table = np.nan_to_num(np.column_stack(keys), nan=np.inf)
    whole_rows = np.ascontiguousarray(table).view(f"V{table.shape[1] * 8}").ravel()
    _, first, inverse = np.unique(whole_rows, return_index=True, return_inverse=True)
    twin[rows] = rows[first[inverse]]
    return twin


def _steady_clock(log: Log, notes: list[Note]) -> tuple[Floats, Integers, Integers]:
    """Each row's mended time, its marks, and the number of restarts before it."""
    time, count = log.time, len(log)
    marks = np.zeros(count, np.uint8)
    known = np.flatnonzero(~np.isnan(time))
    if not len(known):
        return np.arange(count, dtype=float), marks | int(Mark.WRONG_TIME), np.zeros(count, int)
    step = usual_step(np.diff(np.sort(time[known])))
    shuffled = len(known) > 10 and np.mean(np.diff(time[known]) < 0) > SHUFFLED
    stray = np.zeros(len(known), bool) if shuffled else _strays(time[known], step)
    trusted = known[~stray]
    offsets, restarts = np.zeros(count), np.zeros(count, int)
    if not shuffled:
        step = usual_step(np.diff(time[trusted]))
        for row, jump, restart in _clock_steps(time[trusted], step, log.files[0].timebase in DATED):
            row = trusted[row]
            restarts[row] = restart
            offsets[row] = 0 if restart or jump > 0 else -jump
            if not restart:
                marks[row] |= int(Mark.CLOCK_STEP)
                notes.extend(notes_on(log, np.array([row]), "clock-step", _step_text(jump, step)))
    part = np.cumsum(restarts)
    clock = time + np.cumsum(offsets)
    late = (np.diff(clock[trusted]) < 0) & (np.diff(part[trusted]) == 0)
    marks[trusted[1:][late]] |= int(Mark.OUT_OF_ORDER)

    untrusted = np.setdiff1d(np.arange(count), trusted, assume_unique=True)
    low, high = time[trusted].min(), time[trusted].max()
    # A first or last row that is off by less than the whole run's length is merely misplaced.
    near = np.abs(time[untrusted] - (low + high) / 2) < 1.5 * (high - low)
    misplaced = (
        near & np.isin(untrusted, (0, count - 1)) & ((time < low) | (time > high))[untrusted]
    )
    marks[untrusted] |= np.where(misplaced, Mark.OUT_OF_ORDER, Mark.WRONG_TIME).astype(np.uint8)
    clock[untrusted] = _stand_ins(clock, trusted, untrusted, step)
    return clock, marks, part


def _stand_ins(clock: Floats, trusted: Integers, untrusted: Integers, step: float) -> Floats:
    """A usual step on from the last trusted row, but never past the next."""
    after = np.searchsorted(trusted, untrusted)
    anchor = trusted[np.maximum(after - 1, 0)]
    ceiling = np.append(clock[trusted], np.inf)[after]
    ceiling = np.where(ceiling >= clock[anchor], ceiling, np.inf)
    return np.minimum(clock[anchor] + step * (untrusted - anchor), ceiling)


def _strays(time: Floats, step: float) -> Mask:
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
    reach = max(np.ptp(time[1:-1][~stray[1:-1]]) if (~stray[1:-1]).any() else 0, 1000 * step)
    stray[0] = not stray[1] and not -1.5 * step <= time[1] - time[0] <= reach
    stray[-1] = not stray[-2] and not -1.5 * step <= time[-1] - time[-2] <= reach
    rest = np.sort(time[~stray])
    if len(rest) < 2:
        return np.zeros(len(time), bool)
    rows = np.flatnonzero(stray)
    place = np.clip(np.searchsorted(rest, time[rows]), 1, len(rest) - 1)
    room = np.minimum(time[rows] - rest[place - 1], rest[place] - time[rows])
    fits = (room > 0.5 * step) & (rest[place] - rest[place - 1] < LONG_GAP_STEPS * step)
    stray[rows[fits]] = False
    return stray


def _clock_steps(time: Floats, step: float, dated: bool) -> list[tuple[int, float, bool]]:
    """Where the clock was set: the row, how far it jumped, and whether it started anew.

    Rows that go back into a stretch already logged mean that the clock stepped. Rows that go
    back to where nothing was logged are only out of order.
    """
    jumps = np.diff(time) - step
    found = [
        (int(row) + 1, float(jumps[row]), False)
        for row in np.flatnonzero(_whole_hours(jumps, step) & (jumps > 0) & dated)
    ]
    backs = np.flatnonzero(np.diff(time) < 0) + 1
    began = 0
    for start, row, stop in zip([0, *backs], backs, [*backs[1:], len(time)], strict=False):
        earlier, later = time[start:row], time[row:stop]
        overlaid = min(np.sum(earlier >= later[0]), np.sum(later <= earlier[-1]))
        shared = earlier[(earlier >= later[0]) & (earlier <= later[-1])]
        hours = dated and _whole_hours(jumps[row - 1], step)
        anew = later[0] <= time[began] + step and len(shared) >= 3 and not hours
        if anew or hours or (overlaid >= 3 and len(shared) >= 3):
            found.append((int(row), float(jumps[row - 1]), anew))
            began = int(row) if anew else began
    return found


def _whole_hours(jump: Floats, step: float) -> Mask:
    hours = np.round(jump / _HOUR)
    close = np.abs(jump - hours * _HOUR) <= np.clip(6 * step, 5, 360)
    return close & (np.abs(hours) >= 1) & (np.abs(hours) <= 24) & (step <= _HOUR / 4)


def _step_text(jump: float, step: float) -> str:
    way = "back" if jump < 0 else "forward"
    if _whole_hours(np.array(jump), step):
        hours = abs(round(jump / _HOUR))
        return f"the clock steps {way} {hours} h, likely a change of ship's time; the rows are kept"
    return f"the clock steps {way} {spell_duration(abs(jump))}; the rows keep their order"


def _note_gaps(run: Log, notes: list[Note]) -> None:
    steps = np.diff(run.clock, prepend=run.clock[0])
    gaps = (steps > LONG_GAP_STEPS * run.step()) & ~run.marked(Mark.CLOCK_STEP)
    if gaps.any():
        text = f"rows follow a gap, the longest of {spell_duration(steps[gaps].max())}"
        notes.extend(notes_on(run, gaps, "gap", text))
    fresh = ~run.marked(Mark.REPEATED)
    shared = (steps == 0)[1:] & fresh[1:]
    filled = [~is_missing(values[:1000]) for values in run.channels.values()]
    if shared.sum() > 0.3 * len(run) and np.mean(filled) > 0.7:
        text = "many rows share their time; if they are different vehicles, name them with --run"
        notes.append(Note(run.files[0].name, "shared-time", text))
