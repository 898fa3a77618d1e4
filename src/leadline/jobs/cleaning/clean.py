"""`clean`: a log's faults found, named and taken out."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from leadline.cleaning.decisions import REJECT, Decision, read_decisions, with_decisions
from leadline.cleaning.detectors.drift import Drift, find_drifts
from leadline.cleaning.episodes import drift_episode, episodes_of, numbered
from leadline.cleaning.fitting import fit_cleaning, sample_of
from leadline.cleaning.latent.detector import LatentDetector
from leadline.cleaning.latent.views import LatentView, latent_views
from leadline.cleaning.limits import leniency_of
from leadline.cleaning.roles import Roles, given_roles, recognise
from leadline.cleaning.sensors import SensorKinds
from leadline.core.errors import InputError, counted, listed
from leadline.core.log import DATED, Log, Mark
from leadline.core.options import refuse, unused
from leadline.core.settings import CleanSettings
from leadline.io.output.lines import spell_time
from leadline.io.read_options import candidates
from leadline.io.reader import Reading, read
from leadline.io.sources import Data, find_sources
from leadline.io.time.stamps import DAY
from leadline.io.where import rows_meeting
from leadline.jobs.cleaning.outputs import Judged, judge
from leadline.jobs.result import Content, Result
from leadline.models.cleaner import Cleaner
from leadline.models.model import trained_on
from leadline.performance.columns import ShipColumns
from leadline.performance.sailing import Sailing, TooLittleSailing, sailing_of
from leadline.performance.speed_loss import SpeedLoss, speed_loss

_FEW_UNCHECKED = 0.01  # share of the rows, below which the verdict leaves them out
_MOST_NAMED = 3  # sensors, in the verdict
_SPEED_LOSS_EXPECTED = 28 * DAY  # nobody looks for speed loss in a shorter log


class CleanResult(Result):
    """`not_done` says which checks did not apply."""

    settings: CleanSettings
    judged: Judged
    model: Cleaner
    roles: Roles
    not_done: list[str]
    views: dict[str, LatentView]
    loss: SpeedLoss | None
    drifts: list[Drift]
    decisions: list[Decision]

    @property
    def flags(self) -> pl.DataFrame:
        """The lines of flags.csv."""
        return pl.concat(self.judged.flags, how="vertical_relaxed")

    @property
    def cleaned(self) -> pl.DataFrame:
        """The lines of cleaned.csv."""
        return pl.concat(self.judged.cleaned, how="vertical_relaxed")

    @property
    def repaired(self) -> pl.DataFrame:
        """The lines of repaired.csv."""
        if not self.settings.repaired:
            raise InputError("No repaired log was made. Clean with repaired=True.")
        return pl.concat(self.judged.repaired, how="vertical_relaxed")

    @cached_property
    def faults(self) -> pl.DataFrame:
        """A line for each faulty value, with the number of its `episode`."""
        return numbered(self.judged.faults, self.model.interval)

    @cached_property
    def episodes(self) -> pl.DataFrame:
        """The lines of episodes.csv. Rejected ones stay, so that it can be used again."""
        stride = self.judged.tally["rows"] / len(self.judged.after)
        drifts = [drift_episode(self.judged.after, drift, stride) for drift in self.drifts]
        found = pl.concat([episodes_of(self.faults), *drifts], how="vertical_relaxed")
        lines = with_decisions(found.drop("episode"), self.decisions, self.judged.decided)
        order = {path: place for place, path in enumerate(self.account.paths)}
        place = pl.col("file").replace_strict(order, default=len(order), return_dtype=pl.Int64)
        return lines.sort(place, "first_row", maintain_order=True)

    @cached_property
    def removed(self) -> dict[str, int]:
        """How many values were taken out of each sensor."""
        counts = dict(self.judged.faults["sensor"].value_counts().rows())
        return {name: counts.get(name, 0) for name in self.model.inputs}

    def verdict(self) -> list[str]:
        count, rows = self.judged.tally["faulty"], self.judged.tally["rows"]
        said = [f"No fault was found in {counted(rows, 'row')}."]
        if count:
            worst = (+Counter(self.removed)).most_common()
            found = f"{count:,} of {counted(rows, 'row')} ({count / rows:.1%}) are faulty"
            said = [f"{found}, in {counted(self.faults['episode'].n_unique(), 'episode')}."]
            if worst:
                total = counted(sum(self.removed.values()), "value")
                sensors = listed((f"{name} ({values:,})" for name, values in worst), _MOST_NAMED)
                said[0] += f" Removed {total} from {sensors}."
        if (unjudged := self.judged.tally["unjudged"]) >= _FEW_UNCHECKED * rows:
            why = "outside --where, or " if self.settings.where else ""
            said.append(
                f"{counted(unjudged, 'row')} ({unjudged / rows:.0%}) were kept without being "
                f"checked. They are {why}unlike the rows that the model was fitted on."
            )
        rejected = {own.sensor for own in self.decisions if own.is_drift and own.word == REJECT}
        drifts = [self.drift_in_words(own) for own in self.drifts if own.sensor not in rejected]
        return [*said, *drifts, *self._loss_in_words()]

    def drift_in_words(self, drift: Drift) -> str:
        log = self.judged.after
        start = spell_time(log.clock[drift.first], log.files[0].timebase)
        since = start[:10] if log.files[0].timebase in DATED else f"row {log.row[drift.first]}"
        return (
            f"{drift.sensor} has drifted by {drift.size:+.1%} against {listed(drift.against)} "
            f"since about {since}. Its values were kept."
        )

    def _loss_in_words(self) -> list[str]:
        if (loss := self.loss) is None:
            return []
        rate, today = loss.since_docking.per_year, loss.today
        words = [
            f"At the end of the log, the speed loss is {today.value:.1f} ± {today.margin:.1f}% "
            f"compared with {loss.baseline.against}."
        ]
        if rate.lower * rate.upper > 0:
            words.append(
                f"It changes by {rate.value:+.1f} ± {rate.margin:.1f} percentage points a year."
            )
        else:
            words.append("It has no clear trend.")
        if loss.sailing.rows.keys().isdisjoint(("draft", "load")):
            words.append("It is not corrected for draft.")
        return [" ".join([*words, "The hull command tells more."])]

    def warnings(self) -> list[str]:
        return self.not_done

    def numbers(self) -> dict[str, Any]:
        tally, log = self.judged.tally, self.judged.after
        return {
            "method": self.settings.method,
            "rows": tally["rows"],
            "faulty_rows": tally["faulty"],
            "unjudged_rows": tally["unjudged"],
            "steady_rows": tally.get("steady"),
            "episodes": self.episodes.height,
            "values_removed": self.removed,
            "drifts": [
                {
                    "sensor": drift.sensor,
                    "against": drift.against,
                    "start": spell_time(log.clock[drift.first], log.files[0].timebase),
                    "percent": 100 * drift.size,
                }
                for drift in self.drifts
            ],
            "roles": self.roles,
            "delay_rows": self.model.step.lookahead,
            "speed_loss": self.loss and self.loss.in_periods(),
        }

    def files(self) -> dict[str, Content]:
        suffix, judged = "parquet" if self.settings.parquet else "csv", self.judged
        files: dict[str, Content] = {"flags.csv": judged.flags, f"cleaned.{suffix}": judged.cleaned}
        files |= {f"repaired.{suffix}": judged.repaired} if self.settings.repaired else {}
        return files | {"episodes.csv": [self.episodes]}


def clean(data: Data, settings: CleanSettings) -> CleanResult:
    refuse(settings, unused(settings))
    return clean_reading(read(data, settings, times=1), settings)


def clean_reading(
    reading: Reading, settings: CleanSettings, ship: str | None = None
) -> CleanResult:
    """`ship` is its name in a fleet."""
    cleaned = without_faults(reading, settings, ship)
    is_asked = settings.reference or settings.speed_power
    if not (is_asked or cleaned.roles):
        return cleaned
    try:
        loss = speed_loss(sailing_in(cleaned, reading.units), [], settings)
    except TooLittleSailing as error:
        is_long = np.ptp(cleaned.judged.after.clock) > _SPEED_LOSS_EXPECTED
        said = [error.args[0]] if is_asked or is_long else []
        return replace(cleaned, not_done=[*cleaned.not_done, *said])
    assumptions = filter(None, [loss.baseline.assumed])
    return replace(cleaned, loss=loss, not_done=[*cleaned.not_done, *assumptions])


def sailing_in(cleaned: CleanResult, units: dict[str, str]) -> Sailing:
    """From the valid values in the rows that --where chose."""
    log, roles = cleaned.judged.after, cleaned.roles
    if log.files[0].timebase not in DATED:
        raise TooLittleSailing("Speed loss needs dates, and the log has none. Give --time COL.")
    is_wrong = log.marked(Mark.WRONG_TIME | Mark.REPEATED | Mark.SHIFTED) | np.isnan(log.time)
    log = log.select(roles).take(log.results["inside"] & ~is_wrong)
    columns = ShipColumns(
        log, roles, units, given_roles(cleaned.judged.after, cleaned.settings.role)
    )
    return sailing_of(columns, log.results.get("steady", np.ones(len(log), bool)))


def without_faults(
    reading: Reading, settings: CleanSettings, ship: str | None, is_ship: bool = False
) -> CleanResult:
    """A `ship` of a fleet shares its side files with others, whose dates may be the same."""
    for side_file in settings.side_files():
        reading.account.protect(find_sources(side_file))
    raw, of_fleet = reading.log, ship is not None
    numeric = set(raw.numeric())
    inputs = tuple(name for name in candidates(raw, settings) if name in numeric)
    sample = sample_of(raw.take(rows_meeting(raw, settings.where)) if settings.where else raw)
    if not (inputs := tuple(n for n in inputs if not np.isnan(sample.channels[n]).all())):
        raise InputError(
            "No column of numbers is left to clean. Check --input, --exclude and --where."
        )
    log, sample = raw.select(inputs), sample.select(inputs)
    roles = recognise(sample, reading.units, settings.role, is_ship)
    decisions = []
    if settings.decisions:
        decisions = read_decisions(settings.decisions, raw, reading.account.paths, not of_fleet)
    cleaning = fit_cleaning(sample, roles, settings)
    model = Cleaner(
        cleaning.chain, method=settings.method, **trained_on(log, settings, reading.guesses)
    )
    judged = judge(reading, model, cleaning, settings, decisions)
    resolved = replace(settings, guessed=reading.guesses)

    views = {}
    if isinstance(used := cleaning.chain.steps[-1], LatentDetector):
        views = latent_views(cleaning.sample, list(used.variables.names), roles, settings, used)
    drifts = _drifts(judged.after, cleaning.sensors, settings)
    not_done = list(cleaning.not_done)
    if (unmet := sum(own.is_empty() for own in judged.decided)) and not of_fleet:
        not_done.append(f"{counted(unmet, 'line')} of --decisions matched no row that was checked.")
    if reading.archive:
        not_done.append(
            f"The input is too large for memory, so the model was fitted on a sample of "
            f"{counted(len(log), 'row')}. Every row was checked."
        )
    return CleanResult(
        resolved, reading.account, judged, model, roles, not_done, views, None, drifts, decisions
    )


def _drifts(log: Log, sensors: SensorKinds, settings: CleanSettings) -> list[Drift]:
    """None where runs overlap in time, since those are of several machines."""
    spans = log.run_spans()
    if settings.method != "auto" or (spans[1:, 0] < spans[:-1, 1]).any():
        return []
    inside = log.results["inside"][:, None]
    chosen = (
        log.with_matrix(sensors.levels, np.where(inside, log.matrix(sensors.levels), np.nan))
        if settings.where
        else log
    )
    return find_drifts(chosen, sensors, leniency_of(settings.confidence))
