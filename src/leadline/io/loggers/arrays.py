"""Files of named arrays: TDMS, MATLAB and NetCDF."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from datetime import UTC
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from leadline.core.names import folded, words_of
from leadline.core.records import Array, Floats
from leadline.io.limits import NotData
from leadline.io.loggers.stored import (
    StoredTopic,
    Vector,
    blocks,
    columns_of,
    piece_share,
    vector_pieces,
)
from leadline.io.loggers.topics import (
    FINEST_DATED,
    MOST_ELEMENTS,
    PIECE_MESSAGES,
    Decoded,
    FileRequest,
)
from leadline.io.parsing.cells import Cells, from_frame
from leadline.io.time.stamps import DAY

_DATENUM_1970, _DATENUMS = 719_529, (720_000, 770_000)  # MATLAB's days, from 1971 to 2108
_TIME_WORDS = {"time", "timestamp", "date", "datenum", "t"}
_TIME_NAMES = ("time", "t", "tout", "timestamp", "timestamps")


def tdms(request: FileRequest) -> Iterator[Decoded | Cells]:
    from nptdms import TdmsFile

    notes, untimed = Decoded(), {}
    topics: dict[str, StoredTopic] = {}
    with TdmsFile.open(request.path) as file:
        channels = [own for group in file.groups() for own in group.channels() if len(own)]
        uses = Counter(own.name for own in channels)
        steps = [own.properties.get("wf_increment", np.inf) for own in channels]
        for channel in channels:
            path, properties = f"{channel.group_name}.{channel.name}", channel.properties
            name = channel.name if uses[channel.name] == 1 else path
            notes.units[name] = notes.units[path] = properties.get("unit_string", "")
            vector = Vector(len(channel), channel.dtype.kind, channel.__getitem__)
            if "wf_increment" not in properties or vector.kind not in "biuf":
                untimed[path] = vector
            elif request.wanted(name):
                start = np.datetime64(properties.get("wf_start_time", "1904"), "us").astype(float)
                first = max(start / 1e6, 0) * (min(steps) >= FINEST_DATED)
                timing = first + properties.get("wf_start_offset", 0), properties["wf_increment"]
                seconds = Vector(len(channel), "f", partial(_even_times, *timing))
                topics.setdefault(str((*timing, len(channel))), StoredTopic(seconds, {})).channels[
                    name
                ] = vector
        if np.isinf(steps).all():
            yield from _from_vectors(untimed, notes.units, request.piece_bytes)
        else:
            notes.skipped["channels without a sample rate"].update(
                {n: v.length for n, v in untimed.items()}
            )
            yield from vector_pieces(notes, topics, request.piece_bytes)


def _even_times(first: float, step: float, rows: slice) -> Floats:
    return first + step * np.arange(rows.start, rows.stop)


def matlab(request: FileRequest) -> Iterator[Decoded | Cells]:
    from scipy.io.matlab import loadmat, matfile_version

    with request.path.open("rb") as file, ExitStack() as opened:
        if matfile_version(file)[0] < 2:
            # Before version 7.3 a variable is one compressed block, which cannot be read in part.
            tree = loadmat(file, simplify_cells=True)
        else:
            import h5py

            tree = opened.enter_context(h5py.File(file))
        vectors = {name: _with_dates(name, own) for name, own in _vectors(tree, "")}
        yield from _from_vectors(vectors, {}, request.piece_bytes)


def _with_dates(name: str, vector: Vector) -> Vector:
    if vector.kind != "f" or not _TIME_WORDS & {*words_of(name)}:
        return vector
    first = vector.read(slice(0, PIECE_MESSAGES))
    if not _DATENUMS[0] < np.nanmin(first) <= np.nanmax(first) < _DATENUMS[1]:
        return vector
    return vector.mapped(
        lambda days: np.round((days - _DATENUM_1970) * DAY * 1000).astype("datetime64[ms]"), "M"
    )


def _vectors(node: Any, path: str) -> Iterator[tuple[str, Vector]]:
    """The vectors under a struct, by their paths. A matrix gives one for each of its short side."""
    if isinstance(node, Mapping):
        for name in (name for name in node if not name.startswith(("__", "#"))):
            yield from _vectors(node[name], f"{path}.{name}".lstrip("."))
    elif isinstance(node, list):
        for number, own in enumerate(node):
            yield from _vectors(own, f"{path}[{number}]")
    elif _is_vector_or_matrix(node):
        matrix = _along(node, int(np.argmax(node.shape)))
        width = node.size // matrix.length
        is_text = width == 1 and all(
            isinstance(own, str) for own in matrix.read(slice(100)).ravel()
        )
        if is_text or matrix.kind in "biuf":
            yield from columns_of(path, matrix, width).items()


def _is_vector_or_matrix(node: Any) -> bool:
    is_dense = hasattr(node, "__array__") and 0 not in node.shape
    return is_dense and sum(size > 1 for size in node.shape) in (1, 2)


def _along(array: Any, axis: int) -> Vector:
    """An array of any library, with one of its axes as the rows."""
    before = (slice(None),) * axis
    return Vector(
        array.shape[axis], array.dtype.kind, lambda rows: np.moveaxis(array[*before, rows], axis, 0)
    )


def _from_vectors(
    vectors: dict[str, Vector], units: dict[str, str], piece_bytes: int | None
) -> Iterator[Decoded | Cells]:
    """Structs that each have a time are topics. Otherwise the fullest table is read."""
    tables: dict[tuple[str, int], dict[str, Vector]] = defaultdict(dict)
    for name, vector in vectors.items():
        tables[name.rpartition(".")[0], vector.length][name] = vector
    topics, taken = {}, set[str]()
    for key, table in tables.items():
        named = (name for name in table if folded(name.rpartition(".")[2]) in _TIME_NAMES)
        clock = next((name for name in named if table[name].kind in "iufM"), None)
        numbers = {n: v for n, v in table.items() if n != clock and v.kind in "biuf"}
        if clock and numbers:
            topics[str(key)] = StoredTopic(table[clock].mapped(_in_seconds), numbers)
            taken.update(table)
    if len(topics) < 2:
        return _fullest_table(vectors, units, bool(topics), piece_bytes)
    notes = Decoded(units=units)
    notes.skipped["arrays without a time"].update(
        {name: own.length for name, own in vectors.items() if name not in taken}
    )
    return vector_pieces(notes, topics, piece_bytes)


def _in_seconds(times: Array) -> Array:
    return times.astype("datetime64[us]").astype(float) / 1e6 if times.dtype.kind == "M" else times


def _fullest_table(
    vectors: dict[str, Vector], units: dict[str, str], has_time: bool, piece_bytes: int | None
) -> Iterator[Cells]:
    sizes = Counter[int]()
    for vector in vectors.values():
        sizes[vector.length] += vector.length
    if not sizes:
        raise NotData("it holds no vectors of numbers. Export a table object as CSV.")
    length = sizes.most_common(1)[0][0]
    kept = [name for name in vectors if vectors[name].length == length]
    if has_time:
        # Beside a numeric time, dates in text would only raise the question of their order.
        kept = [n for n in kept if not (vectors[n].kind in "OU" and _TIME_WORDS & {*words_of(n)})]
    shared = len({name.rpartition(".")[0] for name in kept}) == 1
    names = {name.rpartition(".")[2] if shared else name: name for name in kept}
    others = [name for name in vectors if name not in kept]
    for rows in blocks(length, piece_share(piece_bytes, length, len(kept))):
        arrays = {new: vectors[old].read(rows) for new, old in names.items()}
        columns = [
            pl.Series(n, v.tolist() if v.dtype.kind in "OU" else v) for n, v in arrays.items()
        ]
        cells = from_frame(pl.DataFrame(columns), "")
        cells.header.units.update({new: units[old] for new, old in names.items() if units.get(old)})
        if others and not rows.start:
            cells.set_aside["arrays of another length, and further time columns"] = others
        yield cells


def netcdf(request: FileRequest) -> Iterator[Decoded]:
    import netCDF4

    notes = Decoded(timebase="utc")
    topics: dict[str, StoredTopic] = {}
    with netCDF4.Dataset(request.path) as file:
        clocks = {
            n: v for n, v in file.variables.items() if " since " in str(getattr(v, "units", ""))
        }
        for name in sorted(
            clocks, key=lambda name: folded(name) == "time" or name in file.dimensions
        ):
            if len(along := _dimensions(clocks[name])) == 1:
                clock = _numbers(clocks[name], along[0]).mapped(partial(_seconds_of, clocks[name]))
                topics[along[0]] = StoredTopic(clock, {})
        for name, variable in file.variables.items():
            along = _dimensions(variable)
            if name in clocks or not along or along[0] not in topics:
                continue
            seconds, channels = topics[along[0]]
            numeric = variable.dtype is not str and variable.dtype.kind in "biuf"
            if not numeric or len(along) > 2 or variable.size > MOST_ELEMENTS * seconds.length:
                notes.skipped["variables that are text or grids"][name] = seconds.length
                continue
            matrix, unit = _numbers(variable, along[0]), str(getattr(variable, "units", ""))
            for own, column in columns_of(name, matrix, variable.size // seconds.length).items():
                if request.wanted(own):
                    channels[own], notes.units[own] = column, unit
        if not (request.wanted.patterns or any(channels for _, channels in topics.values())):
            raise NotData(
                "it is a NetCDF or HDF5 file with no time series. Give weather grids to --weather."
            )
        yield from vector_pieces(notes, topics, request.piece_bytes)


def _numbers(variable: Any, dimension: str) -> Vector:
    vector = _along(variable, variable.dimensions.index(dimension))
    return vector.mapped(lambda values: np.ma.filled(values.astype(float), np.nan))


def _seconds_of(clock: Any, counts: Floats) -> Floats:
    """The library gives two dates, and the rest are in proportion."""
    import netCDF4

    if np.isnan(counts := counts.ravel()).all():
        return counts
    first, calendar = np.floor(np.nanmin(counts)), getattr(clock, "calendar", "standard")
    ends: Any = netCDF4.num2date([first, first + 1000], clock.units, calendar, False, True)
    start, later = (end.replace(tzinfo=UTC).timestamp() for end in ends)
    return start + (counts - first) * (later - start) / 1000


def _dimensions(variable: Any) -> list[str]:
    return [
        name for name, size in zip(variable.dimensions, variable.shape, strict=True) if size > 1
    ]
