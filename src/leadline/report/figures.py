"""Figures in one look. Users' text passes through `label`, since plotly reads markup."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from leadline.log import DATED, Timebase
from leadline.records import Array, Floats, Integers
from leadline.report.page import Figure

SEA, RUST, INK, GREY, MOSS = "#0b6e99", "#d1600f", "#16242f", "#9aa7b1", "#2f8f5b"
_PALETTE = [SEA, RUST, MOSS, "#7d54a8", "#b8960c", "#c23b68", GREY, INK]
_LONGEST_LABEL = 44

Trace = dict[str, Any]


def label(text: object) -> str:
    text = str(text)
    if len(text) > _LONGEST_LABEL:
        text = f"…{text[1 - _LONGEST_LABEL :]}"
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


def time_axis(clock: Floats, timebase: Timebase) -> tuple[Floats, dict[str, Any]]:
    """Values and settings for an axis of time."""
    if timebase in DATED or timebase == "day":
        clock_only = {"tickformat": "%H:%M"} if timebase == "day" else {}
        return clock * 1000, {"type": "date", **clock_only}
    return clock, {"title": {"text": "row" if timebase == "rows" else "time"}}


def line(name: str, x: Array, y: Array, colour: str | None = None, **style: Any) -> Trace:
    drawn = {"width": 1.4, **({"color": colour} if colour else {}), **style}
    return {"name": label(name), "x": plain(x, 7), "y": plain(y), "mode": "lines", "line": drawn}


def series(name: str, x: Array, y: Floats, colour: str | None = None, points: int = 600) -> Trace:
    rows = peaks(points, y)
    return line(name, x[rows], y[rows], colour)


def dots(
    name: str, x: Array, y: Array, colour: str | None = None, most: int = 2000, size: int = 4
) -> Trace:
    rows = slice(None, None, len(x) // most + 1)
    marker = {"size": size, "opacity": 0.6, **({"color": colour} if colour else {})}
    return {
        "name": label(name),
        "x": plain(x[rows], 7),
        "y": plain(y[rows]),
        "mode": "markers",
        "marker": marker,
    }


def band(name: str, x: Array, low: Floats, high: Floats) -> list[Trace]:
    edge = line(name, x, low, SEA, width=0) | {"showlegend": False, "hoverinfo": "skip"}
    filled = {"fill": "tonexty", "fillcolor": "rgba(11,110,153,0.18)", "showlegend": True}
    return [edge, edge | filled | {"y": plain(high)}]


def plot(
    title: str,
    traces: list[Trace],
    x: str | dict[str, Any] = "",
    y: str | dict[str, Any] = "",
    small: bool = False,
    **layout: Any,
) -> Figure:
    def axis(given: str | dict[str, Any]) -> dict[str, Any]:
        own = {"title": {"text": label(given)}} if isinstance(given, str) else given
        return {"automargin": True, "gridcolor": "#edf1f4", "zeroline": False, **own}

    look = {
        "height": 250 if small else 330,
        "margin": {"l": 45, "r": 10, "t": 28, "b": 30},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "colorway": _PALETTE,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "xaxis": axis(x),
        "yaxis": axis(y),
    }
    return Figure(title, traces, look | layout, small)


def _categories(names: Sequence[object]) -> dict[str, Any]:
    """An axis that places names by position, so that two alike once shortened stay apart."""
    return {"tickvals": list(range(len(names))), "ticktext": [label(name) for name in names]}


def bars(
    title: str,
    names: Sequence[object],
    values: Mapping[str, Sequence[float | None]],
    x: str = "",
    small: bool = False,
    most: int = 30,
    **layout: Any,
) -> Figure:
    """Horizontal bars, the first name on top."""
    names = names[:most]
    traces = [
        {
            "type": "bar",
            "orientation": "h",
            "name": label(name),
            "x": plain(np.array(own[:most], float)),
        }
        for name, own in values.items()
    ]
    height = 90 + len(names) * (12 + 8 * len(values))
    return plot(
        title,
        traces,
        x,
        _categories(names) | {"autorange": "reversed"},
        small,
        height=height,
        **layout,
    )
