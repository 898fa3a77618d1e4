"""The report of `clean --by`, and the parts that every fleet's report has."""

import polars as pl

from leadline.io.provenance import REPORT
from leadline.jobs.cleaning.fleet import FleetResult
from leadline.report import figures
from leadline.report.page import Figure, Headline, Link, Page, Section, TextTable, result_page

_FAULT_COLUMNS = {
    "rows": "Rows",
    "faulty_share": "Faulty rows, %",
    "episodes": "Fault episodes",
    "worst_sensor": "Worst sensor",
    "speed_loss_per_year": "Speed loss, % a year",
}


def fleet_page(fleet: FleetResult) -> Page:
    ranking = fleet.ranking.with_columns(pl.col("faulty_share") * 100)
    worst, rows = ranking.row(0, named=True), ranking["rows"].sum()
    percent = (ranking["faulty_share"] * ranking["rows"] / rows).sum()
    headlines = [
        Headline("Ships", f"{ranking.height:,}"),
        Headline("Faulty rows", f"{percent:.1f}%", f"of {rows:,} in the fleet"),
        Headline("Worst ship", f"{worst['faulty_share']:.1f}%", worst["ship"]),
        Headline("Fault episodes", f"{ranking['episodes'].sum():,}"),
    ]
    plot = ranking_plot("Faulty rows by ship", ranking, "faulty_share", "% of rows")
    sections = [ships_section(ranking, _FAULT_COLUMNS)]
    return result_page(fleet, "Sensor faults in the fleet", headlines, plot, sections)


def ranking_plot(title: str, ranking: pl.DataFrame, column: str, unit: str) -> Figure:
    known = ranking.drop_nulls(column).sort(column, descending=True)
    return figures.bars(title, known["ship"].to_list(), {title: known[column].to_list()}, unit)


def ships_section(ranking: pl.DataFrame, columns: dict[str, str]) -> Section:
    shown = {name: title for name, title in columns.items() if ranking[name].count()}
    rows = [
        (Link(ship, f"{folder}/{REPORT}"), *values)
        for ship, folder, *values in ranking.select("ship", "folder", *shown).rows()
    ]
    table = TextTable(("Ship", *shown.values()), rows, "Each name links to that ship's report.")
    return Section("The ships, worst first", [table], is_open=True)
