"""Figures in one look. Users' text passes through `label`, since plotly reads markup."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from leadline.core.log import DATED, Log, Timebase
from leadline.core.records import Array, Floats, Integers, Mask
from leadline.report.page import Figure

SEA, RUST, INK, GREY, MOSS = "#0b6e99", "#d1600f", "#16242f", "#9aa7b1", "#2f8f5b"
_PALETTE = [SEA, RUST, MOSS, "#7d54a8", "#b8960c", "#c23b68", GREY, INK]
_LONGEST_LABEL = 44  # characters
_DIGITS_OF_X = 7  # times need more than values do
_LONG_GAP_SHARE, _LONG_GAP_STEPS = 0.02, 10  # of the axis, and in usual steps
_MOST_CELLS_A_SIDE, _MOST_CELLS_WITH_TEXT = 60, 150  # of a heat map

Trace = dict[str, Any]
Axis = dict[str, Any]


def label(text: object) -> str:
    text = str(text)
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[1 - _LONGEST_LABEL // 2 :]}"
    return escape(text, quote=False)


def plain(values: Array | Sequence[Any], digits: int = 5) -> list[Any]:
    """Values for JSON: numbers rounded to what a plot can show, and text made safe."""
    values = np.asarray(values)
    if values.dtype.kind in "OUS":
        return [label(value) for value in values]
    if values.dtype.kind != "f" or not np.isfinite(values).any():
        return np.where(values == values, values, None).tolist()  # type: ignore[call-overload]
    finite = values[np.isfinite(values)]
    span = np.ptp(finite) or abs(finite[0]) or 1
    rounded = np.round(values.astype(float), digits - 1 - int(np.floor(np.log10(span))))
    return np.where(np.isfinite(values), rounded, None).tolist()  # type: ignore[call-overload]


def peaks(points: int, *series: Floats) -> Integers:
    """About `points` rows that keep the lowest and highest of each stretch, in every series."""
    count = len(series[0])
    if count <= points:
        return np.arange(count)
    size = -(-count * 2 * len(series) // points)
    starts = np.arange(0, count, size)
    chosen = [np.array([0, count - 1])]
    for values in series:
        blocks = np.pad(values, (0, -count % size), "edge").reshape(-1, size)
        chosen.append(starts + np.where(np.isnan(blocks), np.inf, blocks).argmin(axis=1))
        chosen.append(starts + np.where(np.isnan(blocks), -np.inf, blocks).argmax(axis=1))
    return np.unique(np.minimum(np.concatenate(chosen), count - 1))


def titled(title: str) -> Axis:
    return {"title": {"text": label(title)}}


def log_axis(title: str) -> Axis:
    """With ticks at 1, 2 and 5 in each decade."""
    return titled(title) | {"type": "log", "dtick": "D2", "minorloglabels": "complete"}


def time_axis(clock: Floats, timebase: Timebase) -> tuple[Floats, Axis]:
    """Values and settings for an axis of time."""
    if timebase in DATED or timebase == "day":
        clock_only = {"tickformat": "%H:%M"} if timebase == "day" else {}
        return clock * 1000, {"type": "date", **clock_only}
    return clock, titled("row" if timebase == "rows" else "time")


def time_line(log: Log) -> tuple[Floats, Axis]:
    """An axis for a whole log: its clock, or the row's number where runs overlap in time."""
    spans = log.run_spans()
    if (spans[1:, 0] < spans[:-1, 1]).any():
        return time_axis(np.arange(len(log), dtype=float), "rows")
    return time_axis(log.clock, log.files[0].timebase)


def breaks(x: Floats) -> Mask:
    """The points that follow a long gap or a step back, where a line should not be drawn."""
    if len(x) <= 2:
        return np.zeros(len(x), bool)
    steps = np.diff(x, prepend=x[:1])
    long_gap = max(_LONG_GAP_SHARE * np.ptp(x), _LONG_GAP_STEPS * np.median(steps))
    return (steps < 0) | (steps > long_gap)


def _points(name: str, x: Array, y: Array) -> Trace:
    return {"name": label(name), "x": plain(x, _DIGITS_OF_X), "y": plain(y)}


def line(name: str, x: Array, y: Array, colour: str | None = None, **style: Any) -> Trace:
    drawn = {"width": 1.4, **({"color": colour} if colour else {}), **style}
    return _points(name, x, y) | {"mode": "lines", "line": drawn}


def marked_line(name: str, x: Array, y: Array, colour: str | None = None) -> Trace:
    return line(name, x, y, colour) | {"mode": "lines+markers"}


def vertical_line(x: float, dash: str = "dash") -> dict[str, Any]:
    """A shape for a layout, as high as the plot."""
    style = {"color": INK, "width": 1, "dash": dash}
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": style}


def series(name: str, x: Array, y: Floats, colour: str | None = None, points: int = 600) -> Trace:
    rows = peaks(points, y)
    return line(name, x[rows], np.where(breaks(x[rows]), np.nan, y[rows]), colour)


def dots(
    name: str, x: Array, y: Array, colour: str | None = None, most: int = 2000, size: int = 4
) -> Trace:
    rows = slice(None, None, len(x) // most + 1)
    marker = {"size": size, "opacity": 0.6, **({"color": colour} if colour else {})}
    return _points(name, x[rows], y[rows]) | {"mode": "markers", "marker": marker}


def band(name: str, x: Array, low: Floats, high: Floats) -> Trace:
    """The area between two lines, as an outline around each unbroken stretch."""
    parts = np.split(np.arange(len(x)), np.flatnonzero(breaks(x)))
    around = [np.concatenate([x[rows], x[rows[::-1]], [np.nan]]) for rows in parts]
    edges = [np.concatenate([low[rows], high[rows[::-1]], [np.nan]]) for rows in parts]
    outline = line(name, np.concatenate(around), np.concatenate(edges), SEA, width=0)
    return outline | {"fill": "toself", "fillcolor": "rgba(11,110,153,0.18)", "hoverinfo": "skip"}


def plot(
    title: str,
    traces: list[Trace],
    x: str | Axis = "",
    y: str | Axis = "",
    small: bool = False,
    **layout: Any,
) -> Figure:
    def axis(given: str | Axis) -> Axis:
        own = titled(given) if isinstance(given, str) else given
        return {"automargin": True, "gridcolor": "#edf1f4", "zeroline": False, **own}

    look = {
        "height": 250 if small else 330,
        "margin": {"l": 45, "r": 10, "t": 28, "b": 30},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "colorway": _PALETTE,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"}
        | {"font": {"size": 11}},
        "xaxis": axis(x),
        "yaxis": axis(y),
    }
    return Figure(title, traces, look | layout, small)


def categories(names: Sequence[object]) -> Axis:
    """An axis that places names by position, so that two alike once shortened stay apart."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name) for name in names]}
    return ticks | {"ticklabelstandoff": 4}


def bars(
    title: str,
    names: Sequence[object],
    values: Mapping[str, Sequence[float | None]],
    x: str | Axis = "",
    small: bool = False,
    most: int = 30,
    colours: Sequence[str] = (),
    **layout: Any,
) -> Figure:
    """Horizontal bars, the first name on top. `colours` has one for each name."""
    if len(names) > most:
        title, names = f"{title} (the first {most} of {len(names):,})", names[:most]
    traces = [
        {"type": "bar", "orientation": "h", "name": label(name)}
        | {"x": plain(np.array(own[:most], float))}
        | ({"marker": {"color": colours}} if colours else {})
        for name, own in values.items()
    ]
    side_by_side = 1 if layout.get("barmode") == "overlay" else len(values)
    height = 100 + len(names) * (14 + 8 * side_by_side)
    down = categories(names) | {"range": [len(names) - 0.5, -0.5]}
    return plot(title, traces, x, down, small, height=height, **layout)


def percent_bars(
    title: str, names: Sequence[str], values: Sequence[float], whole: Sequence[float], of: str
) -> Figure:
    """Each value in percent of its own `whole`, so that different units can share an axis."""
    percents = [100 * v / w if w else None for v, w in zip(values, whole, strict=True)]
    return bars(title, names, {of: percents}, f"% of the {of}", shapes=[vertical_line(100)])


def levels_map(levels: Floats, low: float, high: float, **placing: Any) -> Trace:
    """Levels in dB, with a row of `levels` for each step along the x axis."""
    rounded = np.where(np.isnan(levels), None, np.nan_to_num(levels).round().astype(int))  # type: ignore[call-overload]
    look = {"colorscale": "Viridis", "colorbar": {"thickness": 10}, "zmin": low, "zmax": high}
    return {"type": "heatmap", "z": rounded.T.tolist(), **look, **placing}


def heat_map(
    title: str,
    rows: Sequence[object],
    columns: Sequence[object],
    values: Floats,
    small: bool = False,
    span: tuple[float, float] | None = (-1, 1),
) -> Figure:
    """The colours cover `span`, or without one the range of the values."""
    most = _MOST_CELLS_A_SIDE
    rows, columns, values = rows[:most], columns[:most], values[:most, :most]
    scale = (
        [[0, RUST], [0.5, "#ffffff"], [1, SEA]]
        if span and span[0] < 0
        else [[0, "#ffffff"], [1, SEA]]
    )
    trace: Trace = {
        "type": "heatmap",
        "z": plain(values, 3),
        "colorscale": scale,
        "colorbar": {"thickness": 10},
    }
    trace |= {"zmin": span[0], "zmax": span[1]} if span else {}
    trace |= (
        {"texttemplate": "%{z:.3~g}"} if values.size <= _MOST_CELLS_WITH_TEXT and not small else {}
    )
    down = categories(rows) | {"autorange": "reversed", "showgrid": False}
    longest = max(len(label(name)) for name in columns)
    height = max(250, 110 + 18 * len(rows) + 4 * min(longest, _LONGEST_LABEL))
    return plot(
        title, [trace], categories(columns) | {"showgrid": False}, down, small, height=height
    )
