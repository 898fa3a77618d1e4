"""A hindcast grid, interpolated to a ship's position and time."""

from typing import Any

import numpy as np

from leadline.core.errors import InputError, missing_extra
from leadline.core.log import DATED, Log, concat
from leadline.core.records import Floats, Mask
from leadline.io.runs.positions import position_columns

_AXES = (("time", "valid_time"), ("latitude", "lat"), ("longitude", "lon"))
_WINDS = (("u10", "v10"), ("eastward_wind", "northward_wind"), ("uwnd", "vwnd"))
_WAVE_HEIGHTS = ("swh", "hs", "vhm0")
_WIDEST_CELL = 3.5  # usual cells; forecasts go from hourly to three-hourly steps
_DEGREES = ("degree", "degrees", "degree true", "degrees true", "deg")


def with_weather(runs: list[Log], path: str) -> list[Log]:
    """Add a channel `hindcast NAME` per variable. Off the grid, values are missing."""
    try:
        import xarray
    except ImportError:
        raise missing_extra("--weather", "weather") from None
    log = concat(runs)
    position = position_columns(log)
    if position is None or any(file.timebase not in DATED for file in log.files):
        raise InputError("--weather needs calendar time, and columns of latitude and longitude.")
    try:
        with xarray.open_dataset(path) as grid:
            fields = _interpolated(grid, log.time, *(log.channels[name] for name in position))
    except (OSError, ValueError) as error:
        raise InputError(f"--weather {path}: {str(error).splitlines()[0]}") from None
    for east, north in _WINDS:
        if east in fields and north in fields:
            u, v = fields.pop(east), fields.pop(north)
            fields |= {
                "wind_speed": np.hypot(u, v),
                "wind_direction": np.degrees(np.arctan2(-u, -v)) % 360,
            }
    named = {
        "wave_height" if name.lower() in _WAVE_HEIGHTS else name: v for name, v in fields.items()
    }
    return [
        run.with_channels(run.channels | {f"hindcast {name}": v[rows] for name, v in named.items()})
        for run, rows in zip(runs, log.run_slices(), strict=True)
    ]


def _interpolated(
    grid: Any, time: Floats, latitude: Floats, longitude: Floats
) -> dict[str, Floats]:
    dimensions = [next((d for d in grid.dims if d.lower() in names), None) for names in _AXES]
    if None in dimensions:
        raise ValueError(
            f"its dimensions must be time, latitude and longitude, not {list(grid.dims)}."
        )
    axes = [grid[name].to_numpy() for name in dimensions]
    axes[0] = axes[0].astype("datetime64[ms]").astype(float) / 1000
    if min(map(len, axes)) < 2:
        raise ValueError("it needs at least two times, two latitudes and two longitudes.")
    # A cut across the grid's own seam, such as 0…10 and 350…359, begins after its widest gap.
    around = np.unique(axes[2] % 360)
    west = around[np.argmax(np.diff(around, prepend=around[-1] - 360))]
    axes[2] = (axes[2] - west) % 360 + west
    places = [np.unique(axis, return_index=True)[1] for axis in axes]
    axes = [axis[place].astype(float) for axis, place in zip(axes, places, strict=True)]
    seam, cell = west + 360 - axes[2][-1], axes[2][1] - west
    if 0 < seam < 1.5 * cell:  # the grid goes round the globe
        axes[2], places[2] = np.append(axes[2], west + 360), np.append(places[2], places[2][0])
    points = np.column_stack([time, latitude, (longitude - west) % 360 + west])
    inside = np.all([_is_covered(*each) for each in zip(points.T, axes, strict=True)], axis=0)
    if not inside.any():
        raise ValueError("its grid covers none of the log's times and positions.")
    variables = {
        n: v.squeeze()
        for n, v in grid.data_vars.items()
        if set(v.squeeze().dims) == set(dimensions)
    }
    if not variables:
        raise ValueError(
            "it has no variable whose only dimensions are time, latitude and longitude."
        )
    fields = {str(name): np.full(len(time), np.nan) for name in variables}
    # A few time steps at once, and only around the ship, so that a large grid is never loaded.
    slab = np.searchsorted(axes[0], time) // 16
    for rows in (np.flatnonzero(inside & (slab == each)) for each in np.unique(slab[inside])):
        near = [
            slice(max(np.searchsorted(axis, p.min()) - 1, 0), np.searchsorted(axis, p.max()) + 2)
            for axis, p in zip(axes, points[rows].T, strict=True)
        ]
        corner = {
            name: place[part] for name, place, part in zip(dimensions, places, near, strict=True)
        }
        near_axes = [axis[part] for axis, part in zip(axes, near, strict=True)]
        for name, variable in variables.items():
            values = variable.isel(corner).transpose(*dimensions).to_numpy().astype(float)
            angle = str(variable.attrs.get("units", "")).lower().replace("_", " ") in _DEGREES
            fields[str(name)][rows] = _at(points[rows], near_axes, values, angle)
    return fields


def _is_covered(points: Floats, axis: Floats) -> Mask:
    """Whether each point lies on the axis, and in no hole of it."""
    cell = np.clip(np.searchsorted(axis, points) - 1, 0, len(axis) - 2)
    is_fine = np.diff(axis)[cell] <= _WIDEST_CELL * np.median(np.diff(axis))
    return (points >= axis[0]) & (points <= axis[-1]) & (is_fine | np.isin(points, axis))


def _at(points: Floats, axes: list[Floats], values: Floats, angle: bool) -> Floats:
    from scipy.interpolate import RegularGridInterpolator

    parts = [np.sin(np.radians(values)), np.cos(np.radians(values))] if angle else [values]
    # Cells on land are empty; the others share their weight.
    stacked = np.nan_to_num(np.stack([~np.isnan(values), *parts], axis=-1))
    weight, *sums = RegularGridInterpolator(axes, stacked)(points).T
    value = np.degrees(np.arctan2(*sums)) % 360 if angle else sums[0] / np.maximum(weight, 1e-12)
    return np.where(weight > 0, value, np.nan)
