"""The report of `clean`."""

from typing import Any

import numpy as np
import polars as pl

from leadline.cleaning.decisions import REJECT
from leadline.cleaning.episodes import episodes_of
from leadline.cleaning.roles import SPEEDS, column_for
from leadline.core.errors import counted, listed
from leadline.core.records import Mask
from leadline.jobs.cleaning.clean import CleanResult
from leadline.jobs.result import rounded
from leadline.report import figures
from leadline.report.hull import loss_over_time
from leadline.report.latent import latent_blocks
from leadline.report.page import (
    MOST_ROWS,
    Block,
    Figure,
    Headline,
    Page,
    Section,
    TextTable,
    files_in_a_title,
    result_page,
    short_name,
)

_MOST_TIMELINES, _MOST_IN_OVERVIEW, _MOST_EPISODES_PLOTTED = 24, 12, 6
_MARKS_A_SENSOR = 400  # in the overview, where closer ones would cover each other
_CONTEXT = 30  # the fewest rows shown on either side of an episode
_TO_THE_SECOND = len("2024-01-01 00:00:00")


def clean_page(cleaned: CleanResult) -> Page:
    speed, power = column_for(cleaned.roles, *SPEEDS), column_for(cleaned.roles, "power", "fuel")
    worst_first = sorted(cleaned.removed, key=lambda name: -cleaned.removed[name])
    timelines = [_timeline(cleaned, name) for name in worst_first[:_MOST_TIMELINES]]
    sections = [
        Section("The worst faults", [*_drifts(cleaned), *_worst(cleaned)]),
        Section("All fault episodes", _episodes(cleaned)),
        Section("Each sensor over time", timelines),
    ]
    if speed and power:
        sections.append(Section("Speed and power", _speed_and_power(cleaned, speed, power)))
    if cleaned.views:
        sections.append(Section("Latent variables", latent_blocks(cleaned.views, speed, power)))
    title = f"Sensor faults in {files_in_a_title(cleaned.account.paths)}"
    plot = _overview(cleaned, worst_first[:_MOST_IN_OVERVIEW])
    return result_page(cleaned, title, _headlines(cleaned), plot, sections, _recognised(cleaned))


def _headlines(cleaned: CleanResult) -> list[Headline]:
    faulty, rows = cleaned.judged.tally["faulty"], cleaned.judged.tally["rows"]
    counts = cleaned.removed.values()
    return [
        Headline("Faulty rows", f"{faulty / rows:.1%}", f"{faulty:,} of {rows:,}"),
        Headline("Fault episodes", f"{cleaned.faults['episode'].n_unique():,}"),
        Headline("Values removed", f"{sum(counts):,}"),
        Headline("Sensors with faults", f"{np.count_nonzero([*counts]):,} of {len(counts):,}"),
    ]


def _is_removed(cleaned: CleanResult, sensor: str) -> Mask:
    judged = cleaned.judged
    return np.isnan(judged.after.channels[sensor]) & ~np.isnan(judged.before.channels[sensor])


def _overview(cleaned: CleanResult, sensors: list[str]) -> Figure:
    """A line for each sensor, with a mark wherever a value of it was removed."""
    time, axis = figures.time_line(cleaned.judged.before)
    first, last = np.nanmin(time), np.nanmax(time)
    step, traces = (last - first) / _MARKS_A_SENSOR or 1, []
    marker = {"symbol": "line-ns-open", "size": 14, "color": figures.RUST, "line": {"width": 3}}
    for place, name in enumerate(sensors):
        when = time[_is_removed(cleaned, name)]
        when = when[np.unique((when - first) // step, return_index=True)[1]]
        marks = figures.dots(name, when, np.full(len(when), place))
        traces.append(marks | {"marker": marker, "hoverinfo": "x"})
    across = axis | {"range": [float(first - 2 * step), float(last + 2 * step)]}
    down = figures.categories(sensors) | {"range": [len(sensors) - 0.5, -0.5]}
    title = "When faulty values were removed"
    if len(sensors) < len(cleaned.removed):
        title += f", in the {len(sensors)} sensors with the most"
    height = 90 + 22 * len(sensors)
    return figures.plot(title, traces, across, down, height=height, showlegend=False)


def _drifts(cleaned: CleanResult) -> list[Block]:
    blocks: list[Block] = []
    for drift in cleaned.drifts:
        time, axis = figures.time_axis(drift.times, cleaned.judged.after.files[0].timebase)
        trace = figures.dots(
            "median of a period", time, 100 * (drift.ratios - 1), figures.RUST, size=7
        )
        title = f"Drift of {drift.sensor} against {listed(drift.against)}"
        blocks.append(figures.plot(title, [trace], axis, "% too high", small=True))
    return blocks


def _worst(cleaned: CleanResult) -> list[Block]:
    """The longest episodes with the highest scores, taking the sensors in turn."""
    faults, raw = cleaned.faults.drop_nulls("sensor"), cleaned.judged.before
    episodes = episodes_of(faults).sort(pl.col("rows").sqrt() * pl.col("score"), descending=True)
    turn = pl.int_range(pl.len()).over("sensor")
    blocks: list[Block] = []
    worst = (
        episodes.sort(turn, maintain_order=True).head(_MOST_EPISODES_PLOTTED).drop("start", "end")
    )
    for episode in worst.iter_rows(named=True):
        own = faults.filter(episode=episode["episode"])
        clock, expected = own["clock"].to_numpy(), own["expected"].to_numpy()
        context = max(_CONTEXT * cleaned.model.interval, np.ptp(clock) / 2)
        in_run = np.array([run.name == own["run"][0] for run in raw.runs])[raw.run]
        rows = in_run & (raw.clock >= clock[0] - context) & (raw.clock <= clock[-1] + context)
        time, axis = figures.time_axis(raw.clock[rows], raw.files[0].timebase)
        during = figures.time_axis(clock, raw.files[0].timebase)[0]
        traces = [
            figures.series("measured", time, raw.channels[episode["sensor"]][rows], figures.SEA),
            figures.dots(
                "removed", during, own["measured"].to_numpy(), figures.RUST, most=200, size=6
            ),
            figures.dots("expected", during, expected, figures.MOSS, most=200, size=6),
        ]
        blocks.append(figures.plot(_in_words(episode), traces, axis, small=True))
    return blocks


def _episodes(cleaned: CleanResult) -> list[Block]:
    if cleaned.episodes.is_empty():
        return []
    standing = cleaned.episodes.filter(pl.col("decision").ne_missing(REJECT))
    longest = standing.sort("rows", "score", descending=True, maintain_order=True).head(MOST_ROWS)
    # As text, times need no time-zone database.
    longest = longest.with_columns(pl.col("start", "end").cast(pl.String))
    rows = [
        (
            _in_words(e),
            str(e["start"])[:_TO_THE_SECOND],
            e["rows"],
            f"{short_name(e['file'])}, row {e['first_row']}",
        )
        for e in longest.iter_rows(named=True)
    ]
    return [
        TextTable(
            ("Fault", "Start", "Rows", "Where"),
            rows,
            "The longest comes first. episodes.csv has them all.",
        )
    ]


def _in_words(episode: dict[str, Any]) -> str:
    if episode["sensor"] is None:
        return episode["kind"].capitalize()
    words = f"{episode['sensor']}: {episode['kind']}, reading {rounded(episode['measured'])}"
    expected = episode["expected"]
    return words if expected is None else f"{words} (expected {rounded(expected)})"


def _speed_and_power(cleaned: CleanResult, speed: str, power: str) -> list[Block]:
    raw, after = cleaned.judged.before.channels, cleaned.judged.after
    steady = after.results.get("steady", np.ones(len(after), bool))
    kept = ~np.isnan(after.channels[speed] + after.channels[power])
    removed = ~kept & ~np.isnan(raw[speed] + raw[power])
    good = "valid and steady" if "steady" in after.results else "valid"
    before = [
        figures.dots(name, raw[speed][rows], raw[power][rows], colour, most)
        for name, rows, colour, most in (
            (good, kept & steady, figures.SEA, 2500),
            ("unsteady", kept & ~steady, figures.GREY, 600),
            ("faulty", removed, figures.RUST, 800),
        )
    ]
    blocks: list[Block] = [
        figures.plot("Before cleaning", before, speed, power, small=True),
        figures.plot(f"After cleaning: the {good} rows", before[:1], speed, power, small=True),
    ]
    if (loss := cleaned.loss) is not None:
        blocks.append(loss_over_time(loss))
    return blocks


def _timeline(cleaned: CleanResult, sensor: str) -> Figure:
    raw, removed = cleaned.judged.before, _is_removed(cleaned, sensor)
    time, axis = figures.time_line(raw)
    traces = [
        figures.series("kept", time, cleaned.judged.after.channels[sensor], figures.SEA),
        figures.dots(
            "removed", time[removed], raw.channels[sensor][removed], figures.RUST, most=400
        ),
    ]
    title = f"{sensor}: {counted(cleaned.removed[sensor], 'value')} removed"
    return figures.plot(title, traces, axis, small=True)


def _recognised(cleaned: CleanResult) -> list[Block]:
    roles: Block = (
        "No column was recognised as a ship's speed, power or draft, so the checks that use a "
        "ship's physics were skipped. You can name such columns with --role."
    )
    if cleaned.roles:
        roles = TextTable(
            ("Column", "Role"),
            list(cleaned.roles.items()),
            "To change a role, give --role COL=ROLE.",
        )
    steady = cleaned.judged.after.results.get("steady")
    words = [] if steady is None else [f"{steady.mean():.1%} of the rows are steady."]
    return [roles, *words]
