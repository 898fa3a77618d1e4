"""`hull`: what fouling costs a ship, and what each docking and cleaning gained."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from leadline.core.errors import InputError, counted, listed
from leadline.core.log import Log, is_missing
from leadline.core.options import refuse, unused
from leadline.core.settings import CleanSettings, HullSettings, ShipSettings
from leadline.io.reader import Reading, read
from leadline.io.sources import Data
from leadline.io.where import rows_meeting
from leadline.jobs.cleaning.clean import sailing_in, without_faults
from leadline.jobs.cleaning.fleet import FleetResult, each_ship
from leadline.jobs.result import Content, Result, rounded
from leadline.performance.columns import says
from leadline.performance.costs import Costs, costs_of
from leadline.performance.curves import SPECIFIC_CONSUMPTION, effects, speed_curves, with_unit
from leadline.performance.events import SHIP_WORDS, Event, read_events
from leadline.performance.indicators import Indicator, indicators
from leadline.performance.regression import Uncertain
from leadline.performance.sailing import date_of
from leadline.performance.speed_loss import SpeedLoss, speed_loss
from leadline.performance.written import with_numbers

TONNES_A_DAY = "t/day"
_EVENTS_NAMED = 3  # in the verdict; the report's table has them all
_NOTABLE_LOG_DRIFT = 1.0  # percent; the verdict mentions a drift of the speed log from here on
_SHARED_TIMES = 0.4  # share of rows at another row's time; two ships' reports give a half


class HullResult(Result):
    """`cautions` are what the user should check."""

    settings: HullSettings
    loss: SpeedLoss
    costs: Costs
    indicators: list[Indicator]
    removed: dict[str, int]
    cautions: list[str]

    @cached_property
    def gains(self) -> dict[Event, Uncertain | None]:
        """For the listed events, or without a list for the likely ones."""
        events = self.loss.listed if self.settings.events else self._found("sudden gain")
        return {event: self.loss.gain(event) for event in events}

    def _found(self, kind: str) -> list[Event]:
        return [event for event in self.loss.fit.steps if event.kind == kind]

    @property
    def daily(self) -> pl.DataFrame:
        """The lines of speed_loss.csv."""
        days, units = self.loss.daily, self.loss.sailing.units
        names = {"hours": "hours", "speed": "speed [kn]", "draft": "draft [m]"}
        names |= {name: with_unit(name, unit) for name, unit in units.items()}
        names |= {"loss": "speed_loss [%]"} | {n: f"{n} [%]" for n in ("trend", "lower", "upper")}
        columns = {spelled: days[name] for name, spelled in names.items() if name in days}
        dates = days["day"].astype(int).astype("datetime64[D]")
        return pl.DataFrame({"date": dates, **columns}).fill_nan(None)

    @cached_property
    def curves(self) -> pl.DataFrame:
        """The lines of curves.csv."""
        return speed_curves(self.loss)

    @cached_property
    def effects(self) -> pl.DataFrame:
        """The lines of effects.csv."""
        return effects(self.loss)

    @property
    def speed_log_error(self) -> tuple[Uncertain, Uncertain] | None:
        """In percent: how high the log reads at the end, and the most that it has drifted."""
        if (log := self.loss.fit.speed_log) is None:
            return None
        errors = 100 * np.expm1(log.draws)
        drifts = errors - errors[:, :1]
        return Uncertain.of(errors[:, -1]), Uncertain.of(drifts[:, np.abs(drifts[0]).argmax()])

    @property
    def payback_days(self) -> float | None:
        """None without both prices, and where a cleaning is not sure to save fuel."""
        price, cost, saving = (
            self.settings.fuel_price,
            self.settings.cleaning_cost,
            self.costs.saving,
        )
        if not (price and saving and saving.lower > 0) or cost is None:
            return None
        return cost / (price * saving.value)

    def warnings(self) -> list[str]:
        unlisted = self._found("sudden gain") if self.settings.events else []
        return self.cautions + [
            f"The ship gained speed around {date_of(event.day)}, where --events lists nothing."
            for event in unlisted
        ]

    def verdict(self) -> list[str]:
        loss, fouling = self.loss, self.loss.since_docking
        said = [
            f"On {date_of(fouling.end)}, the speed loss is {with_interval(loss.today, '%')} "
            f"compared with {loss.baseline.against}. The ranges are 95% confidence intervals.",
            f"Since {date_of(fouling.start)}, fouling has cost "
            f"{with_interval(fouling.per_year, '%')} of the speed a year.",
            self._costs_in_words(),
            self._events_in_words(),
        ]
        if self.settings.cleaning_cost is not None and not loss.cleaned_since:
            days = self.payback_days
            said.append(
                "It is not certain that a cleaning now would save any fuel."
                if days is None
                else f"A cleaning now would pay for itself in about {counted(round(days), 'day')}."
            )
        if (errors := self.speed_log_error) and abs(errors[1].value) >= _NOTABLE_LOG_DRIFT:
            said.append(
                f"The speed log drifted by {with_interval(errors[1], '%')} against the speed over "
                "ground. The figures are corrected for that."
            )
        return said

    def _costs_in_words(self) -> str:
        costs, sailing, price = self.costs, self.loss.sailing, self.settings.fuel_price
        if costs.extra_percent.lower <= 0:
            return (
                f"It is not certain that the hull needs any extra {sailing.effort}. It may need "
                f"up to {max(costs.extra_percent.upper, 0):.0f}% more."
            )
        said = (
            f"The ship needs {costs.extra_percent.value:.0f}% more {sailing.effort} to keep its "
            "usual speed."
        )
        amounts = []
        if costs.extra_power and (unit := sailing.units["power"]):
            amounts.append(f"{rounded(costs.extra_power.value)} {unit}")
        if not (costs.extra_fuel and costs.fuel_lost and costs.fuel_unit == TONNES_A_DAY):
            return said + "".join(f" That is {amount}." for amount in amounts)

        def tonnes(amount: Uncertain) -> str:
            worth = f" (worth {rounded(price * amount.value)})" if price else ""
            return f"{rounded(amount.value)} t of fuel{worth}"

        amounts.append(f"{tonnes(costs.extra_fuel)} for each day at sea")
        said += f" That is {' and '.join(amounts)}."
        if costs.fuel_lost.lower > 0:
            said += f" Fouling since {date_of(costs.cleaned)} has cost {tonnes(costs.fuel_lost)}."
        return said

    def _events_in_words(self) -> str:
        together: dict[float, list[Event]] = {}
        for event in (event for event, gain in self.gains.items() if gain):
            together.setdefault(self.loss.fit.steps[event], []).append(event)
        said = [
            f"The {' and '.join(event.name for event in own)} on {date_of(step)} raised the "
            f"speed by {with_interval(self.gains[own[0]], '%')}."
            for step, own in list(together.items())[-_EVENTS_NAMED:]
        ]
        said += [
            f"The ship suddenly lost speed around {date_of(event.day)}."
            for event in self._found("sudden loss")[-1:]
        ]
        if said:
            return " ".join(said)
        if self.settings.events:
            return "No listed event has enough sailing before and after it to measure its gain."
        return (
            "No sudden gain in speed was found. You can list dockings and cleanings with --events."
        )

    def numbers(self) -> dict[str, Any]:
        loss, costs, rate = self.loss, self.costs, self.loss.since_docking.per_year
        log_error, log_drift = self.speed_log_error or (None, None)
        estimates = {
            "speed_loss": loss.today,
            "extra_percent": costs.extra_percent,
            "extra_power": costs.extra_power,
            "extra_fuel_per_day": costs.extra_fuel,
            "fuel_lost": costs.fuel_lost,
            "fuel_saving_per_day": costs.saving,
            "exponent": Uncertain.of(1 / loss.fit.slopes),
            "speed_log_error": log_error,
            "speed_log_drift": log_drift,
        }
        return {
            "events": self._event_lines(),
            "fouling_per_year": rate.value,
            "fouling_lower": rate.lower,
            "fouling_upper": rate.upper,
            "intervals": [
                {"start": date_of(own.start), "end": date_of(own.end)}
                | _named("fouling_per_year", own.per_year)
                for own in loss.intervals
            ],
            "against": loss.baseline.against,
            **{name: own and own._asdict() for name, own in estimates.items()},
            "last_cleaned": date_of(costs.cleaned),
            "payback_days": self.payback_days,
            "units": loss.sailing.units | {"fuel": costs.fuel_unit},
            "iso_19030": {own.name: own.value for own in self.indicators},
            "days_under_way": len(loss.fit.days),
            "columns": loss.sailing.columns,
            "values_removed": self.removed,
        }

    def _event_lines(self) -> list[dict[str, Any]]:
        return [
            {"date": date_of(event.day), "event": event.name, "kind": event.kind}
            | _named("gain", gain)
            for event, gain in self.gains.items()
        ]

    def files(self) -> dict[str, Content]:
        tables = {"speed_loss.csv": self.daily, "curves.csv": self.curves}
        tables |= {"effects.csv": self.effects, "gains.csv": pl.DataFrame(self._event_lines())}
        return {name: [table] for name, table in tables.items() if table.height}


def _named(name: str, estimate: Uncertain | None) -> dict[str, float | None]:
    return dict(zip((name, "lower", "upper"), estimate or (None,) * 3, strict=True))


def with_interval(estimate: Uncertain | None, unit: str = "") -> str:
    """
    >>> with_interval(Uncertain(2.04, -0.02, 4.1), "%")
    '2.0% (0.0 to 4.1)'
    """
    if estimate is None:
        return "–"
    return f"{estimate.value:z.1f}{unit} ({estimate.lower:z.1f} to {estimate.upper:z.1f})"


def hull(data: Data, settings: HullSettings) -> HullResult:
    refuse(settings, unused(settings))
    reading = read(data, settings, times=1)
    log = reading.log
    _refuse_several_ships(log.take(rows_meeting(log, settings.where)) if settings.where else log)
    return hull_reading(reading, settings)


def hull_reading(reading: Reading, settings: HullSettings, ship: str | None = None) -> HullResult:
    """`ship` is its name in a fleet."""
    events = []
    if settings.events:
        order = settings.date_order or reading.guesses.date_order
        events = read_events(settings.events, order, ship)
    log, roles = (reading.log, []) if reading.archive else with_numbers(reading.log, settings.role)
    reading = replace(reading, log=log)
    shared = {item.name: getattr(settings, item.name) for item in fields(ShipSettings)}
    cleaning = replace(CleanSettings(**shared), role=(*roles, *settings.role))
    cleaned = without_faults(reading, cleaning, ship, is_ship=True)
    loss = speed_loss(sailing := sailing_in(cleaned, reading.units), events, settings)
    costs = costs_of(loss)
    cautions = [*loss.assumed, *(cleaned.not_done if settings.steady == "iso-19030" else ())]
    if late := loss.cleaned_since:
        cautions.append(
            f"The ship has sailed too little since the {late.name} of {date_of(late.day)} to "
            "measure the hull again. The figures are from before it."
        )
    cautions += [
        f"{cleaned.drift_in_words(drift)} If that sensor is wrong, so is the speed loss."
        for drift in cleaned.drifts
        if {drift.sensor, *drift.against} & {*sailing.columns[sailing.effort]}
    ]
    if costs.fuel_unit != TONNES_A_DAY:
        name = sailing.columns.get("fuel", sailing.columns[sailing.effort])[0]
        lacking = f'{name} has no known unit. Give one, as in --rename "{name}=fuel [kg/h]".'
        if settings.fuel_price:
            raise InputError(f"--fuel-price needs the fuel in tonnes, but {lacking}")
        cautions.append(f"The extra fuel cannot be given in tonnes, because {lacking}")
    elif not np.any(sailing.rows.get("fuel", 0) > 0):
        cautions.append(
            f"No fuel column was found, so {SPECIFIC_CONSUMPTION:.0f} g/kWh is assumed."
        )
    resolved = replace(settings, guessed=reading.guesses)
    removed = {name: count for name, count in cleaned.removed.items() if count}
    return HullResult(resolved, reading.account, loss, costs, indicators(loss), removed, cautions)


def _refuse_several_ships(log: Log) -> None:
    for name, values in log.channels.items():
        names_a_ship = says(name, rf"^{SHIP_WORDS}( (name|id|no|number|code))?$")
        if names_a_ship and len(ships := {*values[~is_missing(values)]}) > 1:
            raise InputError(
                f'{name} names several ships: {listed(sorted(ships))}. Give --by "{name}".'
            )
    starts, ends = log.run_spans().T
    overlap = np.maximum(np.minimum(ends[1:], np.maximum.accumulate(ends)[:-1]) - starts[1:], 0)
    is_shared = len(np.unique(log.time)) < (1 - _SHARED_TIMES) * len(log)
    if is_shared or overlap.sum() > _SHARED_TIMES * np.max(ends - starts):
        raise InputError(
            "Many rows have the same time, so the log may hold several ships. Give --by with the "
            "column that names the ship, or --by file. If the time was misread, give --time."
        )


class HullFleetResult(FleetResult):
    settings: HullSettings

    def warnings(self) -> list[str]:
        unlisted = self.ranking.filter(events=0)["ship"].to_list() if self.settings.events else []
        return [f"--events has no line for {listed(unlisted)}."] * bool(len(unlisted))

    def verdict(self) -> list[str]:
        worst = self.ranking.row(0, named=True)
        said = [
            f"Of {counted(self.ranking.height, 'ship')}, {worst['ship']} has lost the most speed: "
            f"{worst['speed_loss']:z.1f}%."
        ]
        for most in self.ranking.filter(saving_rank=1).head(1).iter_rows(named=True):
            said.append(
                f"Cleaning {most['ship']} would save the most fuel: "
                f"{rounded(most['fuel_saving_per_day'])} t a day."
            )
        return said


def hull_fleet(data: Data, settings: HullSettings, page: Callable) -> HullFleetResult:
    """`page` draws one ship's report."""
    account, lines, scratch = each_ship(data, settings, hull_reading, page, _condition)
    saving = pl.col("fuel_saving_per_day").cast(pl.Float64)
    ranking = lines.sort("speed_loss", descending=True, maintain_order=True).with_columns(
        saving, saving_rank=saving.rank("min", descending=True)
    )
    return HullFleetResult(settings, account, ranking, scratch)


def _condition(summary: dict[str, Any]) -> dict[str, Any]:
    saving = summary["fuel_saving_per_day"]
    is_sure = summary["units"]["fuel"] == TONNES_A_DAY and saving and saving["lower"] > 0
    return {
        **_named("speed_loss", Uncertain(**summary["speed_loss"])),
        "fouling_per_year": summary["fouling_per_year"],
        "last_cleaned": summary["last_cleaned"],
        "fuel_saving_per_day": saving["value"] if is_sure else None,
        "events": len(summary["events"]),
        "payback_days": summary["payback_days"],
    }
