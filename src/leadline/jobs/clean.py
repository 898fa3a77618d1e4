"""`clean`: a log's faults found, named and taken out."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from leadline.cleaning.episodes import episodes_of
from leadline.cleaning.fitting import FEWEST_ROWS, fit_cleaning, related_sensors, sample_of
from leadline.cleaning.latent.detector import LatentDetector
from leadline.cleaning.latent.views import LatentView, latent_views
from leadline.cleaning.roles import Roles, recognise
from leadline.core.durations import parse_duration
from leadline.core.errors import InputError, counted, listed, without_secrets
from leadline.core.log import DATED, Log, Mark
from leadline.core.names import words_of
from leadline.core.options import refuse, unused
from leadline.core.records import Floats
from leadline.core.settings import CleanSettings, ReadSettings
from leadline.hull.speed_loss import SpeedLoss, speed_loss
from leadline.io.read_options import candidates
from leadline.io.reader import Reading, read
from leadline.io.sources import Data, find_sources
from leadline.io.time.stamps import parse_stamps
from leadline.io.where import rows_meeting
from leadline.jobs.clean_outputs import Judged, judge
from leadline.jobs.result import Content, Result, figure
from leadline.learning.splits import evenly
from leadline.models.cleaner import Cleaner
from leadline.models.model import trained_on


class CleanResult(Result):
    """`not_done` says which checks did not apply."""

    settings: CleanSettings
    judged: Judged
    model: Cleaner
    roles: Roles
    not_done: list[str]
    views: dict[str, LatentView]
    loss: SpeedLoss | None

    @property
    def flags(self) -> pl.DataFrame:
        """The lines of flags.csv."""
        return pl.concat(self.judged.flags, how="vertical_relaxed")

    @property
    def cleaned(self) -> pl.DataFrame:
        """The lines of cleaned.csv."""
        return pl.concat(self.judged.cleaned, how="vertical_relaxed")

    @cached_property
    def episodes(self) -> pl.DataFrame:
        return episodes_of(self.judged.faulty, self.model.inputs, self.model.interval)

    def verdict(self) -> list[str]:
        count, rows = len(self.judged.faulty), self.judged.rows
        if not count:
            return [f"No fault was found in {counted(rows, 'row')}.", *self._loss_in_words()]
        worst = (+Counter(self.judged.removed)).most_common()
        blamed = listed((f"{counted(values, 'value')} from {name}" for name, values in worst), 3)
        found = f"{count:,} of {counted(rows, 'row')} ({count / rows:.1%}) are faulty"
        taken = f" Removed {blamed}." if worst else ""
        return [
            f"{found}, in {counted(self.episodes.height, 'episode')}.{taken}",
            *self._loss_in_words(),
        ]

    def _loss_in_words(self) -> list[str]:
        if (loss := self.loss) is None:
            return []
        trend = f"{figure(loss.per_year)} ± {figure(loss.per_year_margin)} points a year"
        sure = abs(loss.per_year) > loss.per_year_margin
        return [
            f"At the end of the log the speed loss is {loss.losses[-1]:.1f} ± "
            f"{loss.margins[-1]:.1f}% "
            f"against {loss.against}. "
            + (f"Its trend is {trend}." if sure else "It shows no clear trend.")
        ]

    def warnings(self) -> list[str]:
        return self.not_done

    def numbers(self) -> dict[str, Any]:
        return {
            "method": self.settings.method,
            "rows": self.judged.rows,
            "faulty_rows": len(self.judged.faulty),
            "steady_rows": self.judged.steady_rows,
            "episodes": self.episodes.height,
            "values_removed": self.judged.removed,
            "roles": self.roles,
            "delay_rows": self.model.step.lookahead,
            "speed_loss": self.loss and vars(self.loss),
        }

    def files(self) -> dict[str, Content]:
        cleaned = "cleaned.parquet" if self.settings.parquet else "cleaned.csv"
        judged = self.judged
        return {"flags.csv": judged.flags, cleaned: judged.cleaned, "episodes.csv": [self.episodes]}


def clean(data: Data, settings: CleanSettings) -> CleanResult:
    refuse(settings, unused(settings))
    return clean_reading(read(data, settings, times=1), settings)


def clean_reading(reading: Reading, settings: CleanSettings) -> CleanResult:
    reading.account.protect(find_sources(settings.speed_power) if settings.speed_power else ())
    raw = reading.log
    numeric = set(raw.numeric())
    inputs = tuple(
        n for n in candidates(raw, settings) if n in numeric and not np.isnan(raw.channels[n]).all()
    )
    if not inputs:
        raise InputError("No column of numbers is left to clean. Check --input and --exclude.")
    log = raw.select(inputs)
    sample = sample_of(log.take(rows_meeting(raw, settings.where)) if settings.where else log)
    if empty := [name for name in inputs if np.isnan(sample.channels[name]).all()]:
        inputs = tuple(name for name in inputs if name not in empty)
        log, sample = log.select(inputs), sample.select(inputs)
    roles = recognise(sample, reading.units, settings.role)
    reference, curve = _reference(settings.reference, log), _curve(settings.speed_power)
    cleaning = fit_cleaning(sample, roles, settings)
    model = Cleaner(
        cleaning.chain, method=settings.method, **trained_on(log, settings, reading.guesses)
    )
    judged = judge(reading, model, names_runs=bool(settings.run or settings.group))
    resolved = replace(settings, guessed=reading.guesses)

    related, last = related_sensors(cleaning.sample, roles), cleaning.chain.steps[-1]
    views = {}
    if len(related) > 1 and len(cleaning.sample) >= FEWEST_ROWS:
        used = last if isinstance(last, LatentDetector) else None
        views = latent_views(cleaning.sample, related, roles, settings, used)
    loss = _speed_loss(judged.after.select(roles), roles, reference, curve)
    not_done = list(cleaning.not_done)
    if reading.archive:
        not_done.append(
            f"The input is too large to hold, so a sample of {counted(len(log), 'row')} was "
            "fitted on. Every row was judged."
        )
    if loss is None and (reference or curve):
        not_done.append(
            "Speed loss needs speed, and power or fuel, on eight days under way and in the "
            "reference."
        )
    return CleanResult(resolved, reading.account, judged, model, roles, not_done, views, loss)


def _speed_loss(
    log: Log,
    roles: Roles,
    reference: tuple[float, float] | None,
    curve: tuple[Floats, Floats] | None,
) -> SpeedLoss | None:
    if log.files[0].timebase not in DATED:
        return None
    sound = np.flatnonzero(log.results.get("steady", True) & ~log.marked(Mark.WRONG_TIME))
    return speed_loss(log.take(evenly(sound, 100_000)), roles, reference, curve)


def _reference(spelled: str | None, log: Log) -> tuple[float, float] | None:
    if spelled is None:
        return None
    if "/" not in spelled:
        start = float(np.nanmin(log.time[~log.marked(Mark.WRONG_TIME)]))
        return start, start + parse_duration(spelled, "--reference") - 1
    ends = parse_stamps(pl.Series(spelled.split("/")), "day-first", None).seconds
    if len(ends) != 2 or not ends[0] <= ends[1]:
        raise InputError(
            "--reference takes a duration, such as 90d, or dates: 2024-01-01/2024-03-31."
        )
    return ends[0], ends[1]


def _curve(path: str | None) -> tuple[Floats, Floats] | None:
    if path is None:
        return None
    table = read(path, ReadSettings(time="none")).log
    path = without_secrets(path)
    speeds, powers = (
        [n for n in table.numeric() if w & set(words_of(n))] for w in ({"speed"}, {"power", "fuel"})
    )
    if not speeds or not powers:
        raise InputError(f"--speed-power {path} needs a column named speed and one named power.")
    points = table.matrix([speeds[0], powers[0]])
    points = points[(points > 0).all(axis=1)]
    if len(points) < 2:
        raise InputError(f"--speed-power {path} needs at least two points.")
    points = points[np.argsort(points[:, 1])]
    return points[:, 0], points[:, 1]
