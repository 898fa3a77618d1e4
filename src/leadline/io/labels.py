"""Which recording is which class: from folder names, a CSV, or Raven selection tables."""

from dataclasses import dataclass
from pathlib import PurePath

import numpy as np
import polars as pl

from leadline.errors import InputError
from leadline.io.audio import is_audio
from leadline.io.formats import read_cells
from leadline.io.reading import Account
from leadline.io.sources import Data, Source, beside, find_sources
from leadline.log import as_text
from leadline.names import find, folded, require, words_of
from leadline.settings import ReadSettings

_SOURCE_WORDS = ("vessel", "ship", "boat", "mmsi", "imo", "source", "individual", "site", "station")
_LABELS = ("label", "class", "annotation", "category", "species", "tags")
_PATHS = ("path", "file", "filename", "begin path", "begin file")


@dataclass(frozen=True)
class Clip:
    """A labelled stretch of a file, in seconds. Clips of one `group` are held out together."""

    path: str
    label: str
    group: str
    start: float = 0.0
    end: float | None = None


def labelled_clips(
    data: Data, group: str | None, account: Account
) -> tuple[list[Clip], str | None]:
    """The clips, and the column that groups them if any does."""
    sources = find_sources(data)
    recordings = [source.name for source in sources if is_audio(source)]
    tables = [s for s in sources if not is_audio(s) and (s.named or _is_label_file(s.name))]
    if tables:
        found = [_from_table(table, recordings, group) for table in tables]
        clips, group = [clip for own, _ in found for clip in own], found[0][1]
    elif group and folded(group) not in ("folder", "file"):
        raise InputError(f"--group {group} needs a labels.csv with that column.")
    else:
        clips, group = _from_folders(recordings, group)
    used = {*(clip.path for clip in clips), *(table.name for table in tables)}
    account.skipped |= {
        s.name: "it has no label." if is_audio(s) else "it is not a recording."
        for s in sources
        if s.name not in used
    }
    if not clips:
        raise InputError(
            "No labelled recording was found. Use a folder per class, or a CSV of path,label."
        )
    spelling: dict[str, str] = {}
    return [
        Clip(c.path, spelling.setdefault(folded(c.label), c.label), c.group, c.start, c.end)
        for c in dict.fromkeys(clips)
    ], group


def _is_label_file(name: str) -> bool:
    name = PurePath(name).name.lower()
    return name == "labels.csv" or name.endswith(".selections.txt")


def _from_folders(recordings: list[str], group: str | None) -> tuple[list[Clip], str | None]:
    """The class is the first folder in which the paths differ; a folder below that is a group."""
    folders = [PurePath(path).parts[:-1] or (".",) for path in recordings]
    depth = next(
        (i for i, names in enumerate(zip(*folders, strict=False)) if len(set(names)) > 1), -1
    )
    nested = 0 <= depth < min(map(len, folders), default=0) - 1 and folded(group or "") != "file"
    return [
        Clip(path, names[depth], "/".join(names[depth : depth + 2]) if nested else path)
        for path, names in zip(recordings, folders, strict=True)
    ], "folder" if nested else None


def _from_table(
    table: Source, recordings: list[str], group: str | None
) -> tuple[list[Clip], str | None]:
    try:
        frame = read_cells(table, ReadSettings()).frame
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    cells = {column.name: _texts(column) for column in frame}

    def column(*names: str) -> list[str | None]:
        return next(
            (cells[found] for name in names if (found := find(name, cells))), [None] * frame.height
        )

    labels, paths = column(*_LABELS), column(*_PATHS)
    starts, ends = column("start", "begin time (s)"), column("end", "end time (s)")
    if find("begin time (s)", cells):
        starts, ends, paths = _raven(
            table.name, recordings, starts, ends, paths, column("file offset (s)")
        )
    if not any(labels) or not any(paths):
        raise InputError(
            f"{table.name} needs the columns path and label; it has {', '.join(cells)}."
        )
    if group is None:
        plain = (
            n
            for word in _SOURCE_WORDS
            for n in cells
            if set(words_of(n)) - {"name", "id"} == {word}
        )
        group = next(plain, None)
    elif folded(group) == "file" and not find(group, cells):
        group = None
    groups = cells[require(group, cells, "--group")] if group else paths
    clips = []
    for path, label, own, start, end in zip(paths, labels, groups, starts, ends, strict=True):
        if path and label:
            path = beside(table.name, path.replace("\\", "/"))
            span = _seconds(start, table) or 0.0, _seconds(end, table)
            clips.append(Clip(path, label, folded(own) if group and own else path, *span))
    return clips, group


def _texts(column: pl.Series) -> list[str | None]:
    if column.dtype.is_float():
        return as_text(np.asarray(column.to_numpy(), float)).tolist()
    return [cell or None for cell in column.cast(pl.String).str.strip_chars()]


def _raven(
    table: str, recordings: list[str], starts: list, ends: list, paths: list, offsets: list
) -> tuple[list, list, list]:
    """A table names its recording in a column, or by its own name. Times may run over many
    files.
    """
    stem = PurePath(table).name.lower().split(".table.")[0].removesuffix(".selections.txt")
    near = recordings or [
        source.name for source in find_sources(beside(table, ".")) if is_audio(source)
    ]
    by_name = {PurePath(path).name.lower(): path for path in near}
    own = next((name for name in by_name if stem in (name, PurePath(name).stem)), "")
    names = [(path or own).replace("\\", "/").rpartition("/")[2] for path in paths]
    if any(offsets):
        lengths = (
            float(end) - float(start) if start and end else 0
            for start, end in zip(starts, ends, strict=True)
        )
        starts, ends = (
            offsets,
            [str(float(at or 0) + length) for at, length in zip(offsets, lengths, strict=True)],
        )
    return starts, ends, [PurePath(by_name.get(name.lower(), name)).name or None for name in names]


def _seconds(cell: str | None, table: Source) -> float | None:
    try:
        parts = cell and [float(part) for part in cell.replace(",", ".").split(":")]
    except ValueError:
        raise InputError(f"{table.name}: start and end must be seconds, not {cell!r}.") from None
    return max(sum(part * 60**i for i, part in enumerate(parts[::-1])), 0) if parts else None
