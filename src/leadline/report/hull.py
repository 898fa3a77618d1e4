"""The reports of `hull`, for one ship and for a fleet."""

import numpy as np
import polars as pl

from leadline.core.errors import counted, listed
from leadline.io.time.stamps import DAY
from leadline.jobs.hull import HullFleetResult, HullResult, with_interval
from leadline.jobs.result import rounded
from leadline.performance.regression import Uncertain
from leadline.performance.sailing import date_of
from leadline.performance.speed_loss import SpeedLoss
from leadline.report import figures
from leadline.report.fleet import ranking_plot, ships_section
from leadline.report.page import (
    Block,
    Figure,
    Headline,
    Page,
    Section,
    TextTable,
    files_in_a_title,
    result_page,
)

_SHOWN = (0.005, 0.995)  # quantiles of the days; a misreported one must not flatten the plot
_HIGH = 0.9  # quantile of the days' power or fuel; a day with twice that was misreported
_DRAFT_COLOURS = (figures.MOSS, figures.SEA, figures.INK)
_FLEET_COLUMNS = {
    "speed_loss": "Speed loss, %",
    "lower": "At least",
    "upper": "At most",
    "fouling_per_year": "Fouling, % a year",
    "last_cleaned": "Last clean",
    "fuel_saving_per_day": "Fuel saved by cleaning, t a day",
    "payback_days": "Payback, days",
}


def hull_page(result: HullResult) -> Page:
    sections = [
        Section("Dockings, cleanings and fouling rates", _events(result)),
        Section("Speed curves", _curves(result)),
        Section("Effects of the sailing conditions", _effects(result)),
        Section("ISO 19030 indicators", [_indicators(result)]),
        Section("Accuracy of the speed log", _speed_log(result.loss)),
    ]
    title = f"Hull performance from {files_in_a_title(result.account.paths)}"
    plot = loss_over_time(result.loss)
    return result_page(result, title, _headlines(result), plot, sections, _used(result))


def _headlines(result: HullResult) -> list[Headline]:
    def percent(name: str, estimate: Uncertain) -> Headline:
        interval = f"95% interval {estimate.lower:z.1f} to {estimate.upper:z.1f}"
        return Headline(name, f"{estimate.value:z.1f}%", interval)

    loss = result.loss
    headlines = [
        percent("Speed loss", loss.today),
        percent("Speed lost a year", loss.since_docking.per_year),
        percent(f"Extra {loss.sailing.effort}", result.costs.extra_percent),
    ]
    if (days := result.payback_days) is not None:
        headlines.append(Headline("Payback", counted(round(days), "day"), "of a cleaning now"))
    return headlines


def loss_over_time(loss: SpeedLoss) -> Figure:
    days = loss.daily
    time, axis = figures.time_axis(days["day"] * DAY, "calendar")
    traces = [
        figures.dots("daily value", time, days["loss"], figures.GREY),
        figures.band("95% interval", time, days["lower"], days["upper"]),
        figures.line("trend", time, days["trend"], figures.RUST, width=2.2),
    ]
    names: dict[float, list[str]] = {}
    for event, step in loss.fit.steps.items():
        names.setdefault(step * DAY * 1000, []).append(event.name)
    at_the_top = {"textposition": "end", "textangle": 0, "yanchor": "top", "xanchor": "left"}
    marks = [
        figures.vertical_line(at, "dot")
        | {"label": {"text": figures.label(", ".join(own)), **at_the_top}}
        for at, own in names.items()
    ]
    low, high = np.quantile([*days["loss"], *days["lower"], *days["upper"]], _SHOWN)
    shown = figures.titled("% of speed lost") | {"range": [min(low, 0) - 1, high + 1]}
    title = f"Speed loss at equal {loss.sailing.effort}, against {loss.baseline.against}"
    return figures.plot(title, traces, axis, shown, shapes=marks, height=400)


def _events(result: HullResult) -> list[Block]:
    rates = [
        (date_of(own.start), date_of(own.end), with_interval(own.per_year))
        for own in result.loss.intervals
    ]
    blocks: list[Block] = [TextTable(("From", "To", "Fouling, % of speed a year"), rates)]
    if gains := [(date_of(e.day), e.name, with_interval(gain)) for e, gain in result.gains.items()]:
        caption = (
            "The ranges are 95% confidence intervals. Events that are less than five sailing days "
            "apart share one gain."
        )
        blocks.insert(0, TextTable(("Date", "Event", "Gain, % of speed"), gains, caption))
    return blocks


def _curves(result: HullResult) -> list[Block]:
    curves = result.curves
    blocks: list[Block] = [
        "The curves are for calm weather. Solid lines show the hull today. Dotted lines show "
        f"{result.loss.baseline.against}. Each grey point is one day, in its actual weather."
    ]
    for name in (name for name in curves.columns if name.startswith(("power", "fuel"))):
        quantity, days, traces = name.split()[0], result.loss.daily, []
        if quantity in days:
            usual = days[quantity] < 2 * np.nanquantile(days[quantity], _HIGH)
            points = days["speed"][usual], days[quantity][usual]
            traces.append(figures.dots("days", *points, figures.GREY, most=800))
        by_draft = curves.partition_by("draft [m]")
        for own, colour in zip(by_draft, _DRAFT_COLOURS, strict=False):
            label = "today" if (draft := own["draft [m]"][0]) is None else f"{draft:g} m draft"
            for hull, dash in (("today", "solid"), ("reference", "dot")):
                x, y = own.filter(hull=hull).select("speed [kn]", name).to_numpy().T
                line = figures.line(label, x, y, colour, dash=dash, width=2)
                traces.append(line | {"showlegend": hull == "today"})
        blocks.append(figures.plot(f"Speed and {quantity}", traces, "speed [kn]", name, height=380))
    return blocks


def _effects(result: HullResult) -> list[Block]:
    blocks: list[Block] = []
    for own in result.effects.partition_by("condition") if result.effects.height else ():
        name, (values, change, lower, upper) = own["condition"][0], own[:, 1:].to_numpy().T
        traces = [
            figures.band("95% interval", values, lower, upper),
            figures.line("effect", values, change, figures.SEA),
        ]
        title = f"The effect of {name.split(' [')[0]}"
        blocks.append(figures.plot(title, traces, name, "% of speed", small=True, showlegend=False))
    return blocks


def _indicators(result: HullResult) -> TextTable:
    rows = [
        (own.name.capitalize(), f"Needs {own.needs}" if own.value is None else f"{own.value:+.1f}")
        for own in result.indicators
    ]
    caption = (
        "Each indicator compares the mean speed loss of two periods, in calm weather only. A "
        "negative value means that the ship got slower."
    )
    return TextTable(("Indicator", "Change, % of speed"), rows, caption)


def _speed_log(loss: SpeedLoss) -> list[Block]:
    if (log := loss.fit.speed_log) is None:
        return []
    time, axis = figures.time_axis(loss.fit.days * DAY, "calendar")
    measured = figures.time_axis(log.measured.days * DAY, "calendar")[0]
    traces = [
        figures.dots(
            "weekly value, with currents",
            measured,
            100 * np.expm1(log.measured.values),
            figures.GREY,
        ),
        figures.line("correction", time, 100 * np.expm1(log.draws[0]), figures.RUST, width=2.2),
    ]
    return [figures.plot("The speed log against the speed over ground", traces, axis, "% too high")]


def _used(result: HullResult) -> list[Block]:
    columns = [(role, ", ".join(names)) for role, names in result.loss.sailing.columns.items()]
    removed = listed(f"{count:,} from {name}" for name, count in result.removed.items())
    return [
        TextTable(("Role", "Columns"), columns, "To change a role, give --role COL=ROLE."),
        f"Removed faulty values: {removed}." if removed else "No faulty value was found.",
    ]


def hull_fleet_page(fleet: HullFleetResult) -> Page:
    ranking, worst = fleet.ranking, fleet.ranking.row(0, named=True)
    headlines = [
        Headline("Ships", f"{ranking.height:,}"),
        Headline("Median speed loss", f"{ranking.select(pl.median('speed_loss')).item():z.1f}%"),
        Headline("Largest speed loss", f"{worst['speed_loss']:z.1f}%", worst["ship"]),
    ]
    sections = [ships_section(ranking, _FLEET_COLUMNS)]
    for most in ranking.filter(saving_rank=1).head(1).iter_rows(named=True):
        saving = f"{rounded(most['fuel_saving_per_day'])} t a day"
        headlines.append(Headline("Largest fuel saving", saving, f"by cleaning {most['ship']}"))
        savings = ranking_plot(
            "Fuel saved by cleaning now", ranking, "fuel_saving_per_day", "t a day"
        )
        sections.append(Section("Fuel savings", [savings]))
    plot = ranking_plot("Speed loss by ship", ranking, "speed_loss", "% of speed lost")
    return result_page(fleet, "Hull performance of the fleet", headlines, plot, sections)
