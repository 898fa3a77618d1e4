"""Which recording is which class: from folder names, a CSV, or Raven selection tables."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

import numpy as np
import polars as pl

from leadline.audio import raven
from leadline.core.errors import InputError
from leadline.core.log import as_text
from leadline.core.names import find, folded, require, words_of
from leadline.core.settings import ReadSettings
from leadline.io.account import Account
from leadline.io.formats.audio import damage_notes, is_audio
from leadline.io.formats.registry import cells_of
from leadline.io.sources import Data, Source, beside, find_sources

_SOURCE_WORDS = ("vessel", "ship", "boat", "mmsi", "imo", "source", "individual", "site", "station")
# Headers as `_plain` spells them, the likeliest first.
_LABELS = ("label", "class", "annotation", "category", "species", "tags", "labels", "classname")
_PATHS = ("path", "file", "filename", "filepath", "beginpath", "beginfile", "recording")
_STARTS = ("start", "starttime", "begintime", "begin", "onset")
_ENDS = ("end", "endtime", "stop", "stoptime")

Texts = list[str | None]


@dataclass(frozen=True)
class Clip:
    """A labelled stretch of a file, in seconds. Clips of one `group` are held out together."""

    path: str
    label: str
    group: str
    start: float = 0.0
    end: float | None = None
    channel: int | None = None

    @property
    def name(self) -> str:
        if self.end is not None:
            return f"{self.path}, {self.start:g} to {self.end:g} s"
        return f"{self.path}, from {self.start:g} s" if self.start else self.path


def labelled_clips(
    data: Data, group: str | None, account: Account
) -> tuple[list[Clip], str | None]:
    """The clips, and the column that groups them if any does."""
    account.protect(sources := find_sources(data))
    recordings = [source.name for source in sources if is_audio(source)]
    tables = [s for s in sources if not is_audio(s) and (s.named or _is_label_file(s.name))]
    if tables:
        found = [_from_table(table, recordings, group) for table in tables]
        clips = [clip for own, _ in found for clip in own]
        group = next((column for _, column in found if column), None)
    elif group and folded(group) not in ("folder", "file"):
        raise InputError(f"--group {group} needs a labels.csv with that column.")
    else:
        clips, group = _from_folders(recordings, group)
    clips = _spelled_alike(clips, recordings)
    account.notes += (note for s in sources if is_audio(s) for note in damage_notes(s))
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
    return clips, group


def _spelled_alike(clips: list[Clip], recordings: list[str]) -> list[Clip]:
    """Each clip once. A file spelled in two ways would be on both sides of a split."""
    paths = {os.path.realpath(path): path for path in recordings}
    labels: dict[str, str] = {}
    alike = []
    for clip in clips:
        path = paths.setdefault(os.path.realpath(clip.path), clip.path)
        label = labels.setdefault(folded(clip.label), clip.label)
        group = path if clip.group == clip.path else clip.group
        alike.append(replace(clip, path=path, label=label, group=group))
    return list(dict.fromkeys(alike))


def _is_label_file(name: str) -> bool:
    name = PurePath(name).name.lower()
    return name == "labels.csv" or name.endswith(".selections.txt")


def _from_folders(recordings: list[str], group: str | None) -> tuple[list[Clip], str | None]:
    """The class is the first folder in which the paths differ; a folder below that is a group."""
    if not recordings:
        return [], None
    folders = {path: Path(path).absolute().parent.parts for path in recordings}
    distinct = set(folders.values())
    # A stray file above the classes' folders must not decide which level holds the classes.
    leaves = distinct - {names[:i] for names in distinct for i in range(len(names))}
    deciding = leaves if len(leaves) > 1 else distinct
    shared = len(Path(os.path.commonpath([Path(*names) for names in deciding])).parts)
    depth = shared if len(deciding) > 1 else shared - 1
    labelled = {path: names[depth:] for path, names in folders.items() if len(names) > depth}
    nested = any(len(names) > 1 for names in labelled.values()) and folded(group or "") != "file"
    return [
        Clip(path, names[0], "/".join(names[:2]) if nested and len(names) > 1 else path)
        for path, names in labelled.items()
    ], "folder" if nested else None


def _plain(header: str) -> str:
    """
    >>> [_plain(header) for header in ("Start (s)", "start_sec", "File Name")]
    ['start', 'start', 'filename']
    """
    words = re.findall(r"[^\W_]+", header.casefold())
    return "".join(word for word in words if word not in ("s", "sec", "secs", "seconds"))


def _source_column(headers: Iterable[str]) -> str | None:
    meanings = {header: set(words_of(header)) - {"name", "id"} for header in headers}
    for word in _SOURCE_WORDS:
        for header, meaning in meanings.items():
            if meaning == {word}:
                return header
    return None


def _from_table(
    table: Source, recordings: list[str], group: str | None
) -> tuple[list[Clip], str | None]:
    try:
        frame = next(cells_of(table, ReadSettings())).frame
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    cells = {column.name: _texts(column) for column in frame}

    by_plain = {_plain(header): own for header, own in reversed(cells.items())}

    def column(*names: str) -> Texts:
        return next((by_plain[name] for name in names if name in by_plain), [None] * frame.height)

    def times(*names: str) -> list[float | None]:
        return [_seconds(cell, table) for cell in column(*names)]

    labels, paths = column(*_LABELS), column(*_PATHS)
    starts, ends = times(*_STARTS), times(*_ENDS)
    channels: list[int | None] = [None] * frame.height
    if "begintime" in by_plain and ("selection" in by_plain or not any(paths)):
        if not frame.height:  # Raven saves a table for a recording with nothing in it too
            return [], None
        paths = raven.recordings_of(table.name, recordings, paths)
        channels = [int(cell) if cell and cell.isdecimal() else None for cell in column("channel")]
        # Where a table runs over many files, its times do too; the offset is within the file.
        for row, offset in enumerate(times("fileoffset")):
            start, end = starts[row], ends[row]
            if offset is not None and start is not None and end is not None:
                starts[row], ends[row] = offset, offset + end - start
        if not any(paths):
            raise InputError(f"{table.name}: no recording of that name lies beside it.")
    if not any(labels) or not any(paths):
        raise InputError(
            f"{table.name} needs the columns path and label; it has {', '.join(cells)}."
        )
    if group is None:
        group = _source_column(cells)
    elif folded(group) == "file" and not find(group, cells):
        group = None
    groups = cells[require(group, cells, "--group")] if group else paths
    clips = []
    for row, (path, label, own) in enumerate(zip(paths, labels, groups, strict=True)):
        if path and label:
            path = beside(table.name, path.replace("\\", "/"))
            source = folded(own) if group and own else path
            clips.append(Clip(path, label, source, starts[row] or 0.0, ends[row], channels[row]))
    return clips, group


def _texts(column: pl.Series) -> Texts:
    if column.dtype.is_float():
        return as_text(np.asarray(column.to_numpy(), float)).tolist()
    return [cell or None for cell in column.cast(pl.String).str.strip_chars()]


def _seconds(cell: str | None, table: Source) -> float | None:
    if not cell:
        return None
    try:
        parts = [float(part) for part in cell.replace(",", ".").split(":")]
    except ValueError:
        parts = [math.nan]
    seconds = sum(part * 60**i for i, part in enumerate(reversed(parts)))
    if not math.isfinite(seconds):
        raise InputError(f"{table.name}: start and end must be seconds, not {cell!r}.")
    return max(seconds, 0.0)
