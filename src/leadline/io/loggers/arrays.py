"""Files of named arrays: TDMS, MATLAB and NetCDF."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import Any

import numpy as np
import polars as pl

from leadline.core.names import folded, words_of
from leadline.core.records import Array
from leadline.io.limits import NotData, check_columns
from leadline.io.loggers.topics import (
    FINEST_DATED,
    MOST_ELEMENTS,
    Decoded,
    FileRequest,
    Topic,
    numbered_names,
)
from leadline.io.parsing.cells import Cells, from_frame
from leadline.io.time.stamps import DAY

_DATENUM_1970, _DATENUMS = 719_529, (720_000, 770_000)  # MATLAB's days, from 1971 to 2108
_TIME_WORDS = {"time", "timestamp", "date", "datenum", "t"}
_TIME_NAMES = ("time", "t", "tout", "timestamp", "timestamps")


def tdms(request: FileRequest) -> Iterator[Decoded | Cells]:
    from nptdms import TdmsFile

    decoded, untimed = Decoded(), {}
    with TdmsFile.open(request.path) as file:
        channels = [own for group in file.groups() for own in group.channels() if len(own)]
        uses = Counter(own.name for own in channels)
        steps = [own.properties.get("wf_increment", np.inf) for own in channels]
        for channel in channels:
            name = (
                channel.name if uses[channel.name] == 1 else f"{channel.group_name}.{channel.name}"
            )
            properties = channel.properties
            decoded.units[name] = properties.get("unit_string", "")
            if "wf_increment" not in properties or channel.dtype.kind not in "biuf":
                untimed[f"{channel.group_name}.{channel.name}"] = channel[:]
                decoded.units[f"{channel.group_name}.{channel.name}"] = decoded.units[name]
            elif request.wanted(name):
                start = np.datetime64(properties.get("wf_start_time", "1904"), "us").astype(float)
                first = max(start / 1e6, 0) * (min(steps) >= FINEST_DATED)
                timing = first + properties.get("wf_start_offset", 0), properties["wf_increment"]
                key = str((*timing, len(channel)))
                if key not in decoded.topics:
                    decoded.topics[key] = Topic(timing[0] + timing[1] * np.arange(len(channel)), {})
                decoded.topics[key].channels[name] = channel[:].astype(float)
    if np.isinf(steps).all():
        yield _from_arrays(untimed, decoded.units)
        return
    decoded.skipped["channels without a rate"].update({n: len(v) for n, v in untimed.items()})
    yield decoded


def matlab(request: FileRequest) -> Iterator[Decoded | Cells]:
    from scipy.io.matlab import loadmat, matfile_version

    with request.path.open("rb") as file:
        if matfile_version(file)[0] < 2:
            arrays = dict(_vectors(loadmat(file, simplify_cells=True), ""))
        else:
            import h5py

            with h5py.File(file) as tree:
                arrays = dict(_vectors(tree, ""))
    for name, values in arrays.items():
        is_time = values.dtype.kind == "f" and _TIME_WORDS & {*words_of(name)}
        if is_time and _DATENUMS[0] < np.nanmin(values) <= np.nanmax(values) < _DATENUMS[1]:
            arrays[name] = np.round((values - _DATENUM_1970) * DAY * 1000).astype("datetime64[ms]")
    yield _from_arrays(arrays, {})


def _vectors(node: Any, path: str) -> Iterator[tuple[str, Array]]:
    """The vectors under a struct, by their paths. A matrix gives one for each of its short side."""
    if isinstance(node, Mapping):
        for name in (name for name in node if not name.startswith(("__", "#"))):
            yield from _vectors(node[name], f"{path}.{name}".lstrip("."))
    elif isinstance(node, list):
        for number, own in enumerate(node):
            yield from _vectors(own, f"{path}[{number}]")
    elif (values := np.squeeze(node)).ndim in (1, 2) and values.size:
        values = values.T if values.shape[0] < values.shape[-1] else values
        is_text = values.ndim == 1 and all(isinstance(own, str) for own in values[:100])
        if is_text or values.dtype.kind in "biuf":
            check_columns(values[0].size if values.ndim > 1 else 1)
            yield from numbered_names(path, values)


def _from_arrays(arrays: dict[str, Array], units: dict[str, str]) -> Decoded | Cells:
    """Structs that each have a time are topics. Otherwise the fullest table is read."""
    tables: dict[tuple[str, int], dict[str, Array]] = defaultdict(dict)
    for name, values in arrays.items():
        tables[name.rpartition(".")[0], len(values)][name] = values
    decoded = Decoded(units=units)
    for key, table in tables.items():
        named = (name for name in table if folded(name.rpartition(".")[2]) in _TIME_NAMES)
        if clock := next((name for name in named if table[name].dtype.kind in "iufM"), None):
            numbers = {
                n: v.astype(float)
                for n, v in table.items()
                if n != clock and v.dtype.kind in "biuf"
            }
            seconds = table[clock]
            if seconds.dtype.kind == "M":
                seconds = seconds.astype("datetime64[us]").astype(float) / 1e6
            decoded.topics |= {str(key): Topic(seconds.astype(float), numbers)} if numbers else {}
    if len(decoded.topics) > 1:
        taken = {
            name for key, table in tables.items() if str(key) in decoded.topics for name in table
        }
        decoded.skipped["arrays without a time"].update(
            {n: len(arrays[n]) for n in arrays if n not in taken}
        )
        return decoded
    sizes = Counter[int]()
    for values in arrays.values():
        sizes[len(values)] += len(values)
    if not sizes:
        raise NotData("it holds no vectors of numbers. Export a table object as CSV.")
    kept = [name for name in arrays if len(arrays[name]) == sizes.most_common(1)[0][0]]
    if decoded.topics and any(arrays[name].dtype.kind in "OU" for name in kept):
        # Beside a numeric time, dates in text would only raise the question of their order.
        kept = [
            n for n in kept if not (arrays[n].dtype.kind in "OU" and _TIME_WORDS & {*words_of(n)})
        ]
    shared = len({name.rpartition(".")[0] for name in kept}) == 1
    names = {name.rpartition(".")[2] if shared else name: name for name in kept}
    columns = [
        pl.Series(new, arrays[old].tolist() if arrays[old].dtype.kind in "OU" else arrays[old])
        for new, old in names.items()
    ]
    cells = from_frame(pl.DataFrame(columns), "")
    cells.header.units.update({new: units[old] for new, old in names.items() if units.get(old)})
    if others := [name for name in arrays if name not in kept]:
        cells.set_aside["arrays of another length, and second clocks"] = others
    return cells


def netcdf(request: FileRequest) -> Iterator[Decoded]:
    import netCDF4

    decoded = Decoded(timebase="utc")
    with netCDF4.Dataset(request.path) as file:
        clocks = {
            n: v for n, v in file.variables.items() if " since " in str(getattr(v, "units", ""))
        }
        by_dimension = {}
        for name in sorted(
            clocks, key=lambda name: folded(name) == "time" or name in file.dimensions
        ):
            if len(along := _dimensions(clocks[name])) == 1:
                by_dimension[along[0]] = clocks[name]
        for dimension, clock in by_dimension.items():
            calendar = getattr(clock, "calendar", "standard")
            counts = np.ma.filled(clock[:].astype(float), np.nan).ravel()
            first = np.floor(np.nanmin(counts))
            ends: Any = netCDF4.num2date([first, first + 1000], clock.units, calendar, False, True)
            start, later = (end.replace(tzinfo=UTC).timestamp() for end in ends)
            decoded.topics[dimension] = Topic(start + (counts - first) * (later - start) / 1000, {})
        for name, variable in file.variables.items():
            along = _dimensions(variable)
            if name in clocks or not along or along[0] not in decoded.topics:
                continue
            seconds, channels = decoded.topics[along[0]]
            numeric = variable.dtype is not str and variable.dtype.kind in "biuf"
            if not numeric or len(along) > 2 or variable.size > MOST_ELEMENTS * len(seconds):
                decoded.skipped["variables that are text or grids"][name] = len(seconds)
                continue
            values = np.ma.filled(variable[:].astype(float), np.nan).squeeze()
            for own, column in numbered_names(name, values):
                if request.wanted(own):
                    channels[own], decoded.units[own] = column, str(getattr(variable, "units", ""))
    if not (request.wanted.patterns or any(topic.channels for topic in decoded.topics.values())):
        raise NotData("it is a NetCDF or HDF5 file with no time series. A grid is for --weather.")
    yield decoded


def _dimensions(variable: Any) -> list[str]:
    return [
        name for name, size in zip(variable.dimensions, variable.shape, strict=True) if size > 1
    ]
