"""Dockings, cleanings and polishings: read from a file, or found as sudden changes of speed."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PurePath
from typing import Literal, NamedTuple

import numpy as np

from leadline.core.errors import InputError, listed, without_secrets
from leadline.core.names import folded
from leadline.core.records import Floats
from leadline.core.settings import DateOrder
from leadline.io.side_files import read_side_file
from leadline.io.time.stamps import DAY, parse_stamps
from leadline.performance.columns import says
from leadline.performance.regression import DailySeries, Regression, Term

YEAR = 365.25  # days
SHIP_WORDS = r"\b(ship|vessel|imo)\b"
FEWEST_DAYS_BESIDE = 5  # under way, on either side of an event whose gain is measured
_MOST_EVENTS = 500
# Prior standard deviations, in logarithms of speed: of the level, of a step, of the fouling in a
# year, and of the difference that one interval's fouling makes to that.
_LEVEL_SD, _STEP_SD, _RATE_SD, _OWN_RATE_SD = 0.3, 0.15, 0.2, 0.03
# Standard errors of a step that is worth trying, and of one that is kept. Every day is tried, so
# the second is set where fewer than one simulated ship in twenty gets a false event.
_PROMISING, _SURE = 2.5, 3.9
_LEAST_STEP = 0.015  # a smaller one could be the bend of a curved trend
_NEAREST_DAYS = 20  # under way, between a step that is found and any other
_STEPS_A_YEAR = 2

Kind = Literal["docking", "cleaning", "other", "sudden gain", "sudden loss"]
_KINDS: dict[Kind, str] = {
    "other": r"^(?!.*(clean|uwc)).*(inspect|in lieu)",
    "docking": r"(?<!un)dock|\bdd\b|\bd/d\b|yard|hull.*(paint|coat|blast)|anti-?fouling",
    "cleaning": r"^(?=.*(hull|bottom|under ?water|\buw\b)).*(clean|scrub|groom)|\buwc\b|^cleaning$",
}


class Event(NamedTuple):
    """`day` counts from 1970, and `name` is as the file has it."""

    day: float
    name: str
    kind: Kind


def read_events(path: str, order: DateOrder | None, ship: str | None = None) -> list[Event]:
    """`order` is how the log writes dates. In a fleet, only the lines of one `ship` are taken."""
    table, place = read_side_file(path, "--events"), f"--events {without_secrets(path)}"
    date, event, of_ship = (
        next((name for name in table.columns if says(name, words)), None)
        for words in (
            r"\b(date|day|time)\b",
            r"^(?!.*\b(date|day|time)\b).*\bevents?\b",
            SHIP_WORDS,
        )
    )
    if date is None or event is None:
        raise InputError(
            f"{place} needs the columns date and event. It has {listed(table.columns)}."
        )
    if ship is not None and of_ship is None:
        raise InputError(f"{place} needs a column named ship, to match events to ships.")
    if ship is None and of_ship and table[of_ship].drop_nulls().n_unique() > 1:
        raise InputError(
            f"{place} has the events of several ships. Use --by, or list only one ship's events."
        )
    days = parse_stamps(table[date], None, order).seconds // DAY
    if len(wrong := np.flatnonzero(np.isnan(days))):
        row = int(wrong[0])
        raise InputError(f"{place}: row {row} has {table[date][row] or ''!r}, which is not a date.")
    events = {
        Event(float(day), line[event] or "event", _kind(line[event] or ""))
        for day, line in zip(days, table.iter_rows(named=True), strict=True)
        if ship is None or of_ship is None or _is_named(ship, line[of_ship] or "")
    }
    if len(events) > _MOST_EVENTS:
        raise InputError(f"{place} has more than {_MOST_EVENTS} events for one ship.")
    return sorted(events)


def _kind(name: str) -> Kind:
    return next(
        (
            kind
            for kind, words in _KINDS.items()
            if re.search(words, folded(name.replace("_", " ")))
        ),
        "other",
    )


def _is_named(ship: str, name: str) -> bool:
    return folded(name) in (folded(ship), folded(PurePath(ship).name.split(".")[0]))


def steps_of(events: Sequence[Event], days: Floats) -> dict[Event, float]:
    """The day on which the trend steps for each event that has enough sailing on either side.

    Events with too little sailing between them share a step.
    """
    steps, last, last_place = {}, 0.0, -FEWEST_DAYS_BESIDE
    for event in sorted(events):
        place = int(np.searchsorted(days, event.day))
        if FEWEST_DAYS_BESIDE <= place <= len(days) - FEWEST_DAYS_BESIDE:
            if place - last_place >= FEWEST_DAYS_BESIDE:
                last, last_place = event.day, place
            steps[event] = last
    return steps


def trend_terms(days: Floats, steps: Sequence[float], span: tuple[float, float]) -> list[Term]:
    """A line that starts anew at each step. The steps' own terms come first, in their order.

    Each interval's rate is drawn toward the common one, which steadies that of a short interval.
    """
    return [
        *(Term(1.0 * (days >= step), _STEP_SD) for step in steps),
        Term(np.ones(len(days)), _LEVEL_SD),
        Term((days - span[0]) / YEAR, _RATE_SD),
        *(
            Term((np.clip(days, start, end) - start) / YEAR, _OWN_RATE_SD)
            for start, end in pairwise([span[0], *sorted(steps), span[1]])
        ),
    ]


def sudden_changes(
    series: DailySeries, conditions: Sequence[Term], known: Sequence[float]
) -> list[Event]:
    """Steps beside the `known` ones. They are added freely, and the doubtful ones taken out again.

    One step that is left out inflates the errors, and would hide the others from a single pass.
    """
    days, found = series.days, list[float]()

    def fitted(series: DailySeries, steps: Sequence[float]) -> Regression:
        trend = trend_terms(days, [*steps, *known], (days[0], days[-1]))
        return Regression(series, [*trend, *conditions])

    for _ in range(1 + round(_STEPS_A_YEAR * np.ptp(days) / YEAR)):
        day, score = likeliest_step(fitted(series, found), [*found, *known], _NEAREST_DAYS)
        if score < _PROMISING:
            break
        found.append(day)
    while found:
        fit = fitted(series.broken_at(sorted([*found, *known])), found)
        sizes = fit.mean[: len(found)]
        scores = np.abs(sizes) / np.sqrt(np.diag(fit.covariance)[: len(found)])
        scores[np.abs(sizes) < _LEAST_STEP] = 0
        if scores.min() >= _SURE:
            return sorted(
                Event(day, "likely event", "sudden gain")
                if size > 0
                else Event(day, "sudden loss", "sudden loss")
                for day, size in zip(found, sizes, strict=True)
            )
        del found[int(scores.argmin())]
    return []


def likeliest_step(fit: Regression, others: Sequence[float], nearest: int) -> tuple[float, float]:
    """Its day, midway through any stay in port, and its size in standard errors.

    It is at least `nearest` places of the series from either end and from the `others`.
    """
    days, scores = fit.series.days, np.abs(fit.step_scores())
    for place in (0, len(days), *np.searchsorted(days, others)):
        scores[max(place - nearest, 0) : place + nearest] = 0
    best = int(scores.argmax())
    return float(np.ceil(days[max(best - 1, 0) : best + 1].mean())), float(scores[best])
