"""Which recording is which class: from folder names, a CSV, or Raven selection tables."""

import math
import os
import re
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, takewhile
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
import polars as pl

from leadline.audio import raven
from leadline.audio.survey.series import deployments
from leadline.audio.survey.traffic import BACKGROUND
from leadline.core.errors import InputError, counted, without_secrets
from leadline.core.log import as_text
from leadline.core.names import find, folded, require, words_of
from leadline.core.settings import ReadSettings
from leadline.io.account import Account
from leadline.io.formats.audio import Recording, attempt, damage_notes, is_audio, open_sound
from leadline.io.locations import identity, is_url
from leadline.io.notes import Note
from leadline.io.parsing.numbers import Ambiguous, as_numbers, decimal_mark_of
from leadline.io.side_files import whole_table
from leadline.io.sources import Data, Source, beside, find_sources
from leadline.io.time.stamps import parse_stamps, share_of_dates

_SETTING_WORDS = {"site", "station", "location", "recorder", "hydrophone", "device", "deployment"}
_SOURCE_WORDS = (
    *("group", "vessel", "ship", "boat", "mmsi", "imo", "source", "individual", "site", "station"),
)
# Headers as `_normalised` spells them, the likeliest first.
_LABELS = ("label", "class", "annotation", "category", "species", "tags", "labels", "classname")
_PATHS = ("path", "file", "filename", "filepath", "beginpath", "beginfile", "recording")
_STARTS = ("start", "starttime", "begintime", "begin", "onset")
_ENDS = ("end", "endtime", "stop", "stoptime")

_SHIP = re.compile(
    "ship|vessel|boat|cargo|container|bulk|tanker|tug|ferry|passenger|cruise|trawler|fishing|yacht",
    re.IGNORECASE,
)
_UNNAMED = "ship"  # the label of selections that have none
_MARGIN, _SHORTEST_BACKGROUND = 1.0, 3.0  # seconds; a mark's edge is seldom exact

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
    settings: tuple[tuple[str, str | None], ...] = ()  # such as its site and recorder, by column
    # Where the file really is. Unlike the path, this may hold a URL's signature.
    address: str = field(default="", repr=False, compare=False)

    @property
    def name(self) -> str:
        if self.end is not None:
            return f"{self.path}, {self.start:g} to {self.end:g} s"
        return f"{self.path}, from {self.start:g} s" if self.start else self.path


class LabelTable(NamedTuple):
    """`unmarked` are the recordings that it says have nothing in them."""

    clips: list[Clip]
    group_column: str | None = None
    is_raven: bool = False
    unmarked: Sequence[str] = ()


def labelled_clips(
    data: Data, group: str | None, account: Account
) -> tuple[list[Clip], str | None]:
    """The clips, and the column that groups them if any does."""
    account.protect(sources := find_sources(data))
    recordings = [source.name for source in sources if is_audio(source)]
    tables = [s for s in sources if not is_audio(s) and (s.named or _is_label_file(s.name))]
    found = [_from_table(table, recordings, group, account) for table in tables]
    if tables:
        clips = [clip for own in found for clip in own.clips]
        group = next((own.group_column for own in found if own.group_column), None)
    elif group and folded(group) not in ("folder", "file"):
        raise InputError(f"--group {group} needs a labels.csv with that column.")
    else:
        clips, group = _from_folders(recordings, group)
    clips = _spelled_alike(clips, [source for source in sources if is_audio(source)])
    labels = {clip.label for clip in clips}
    only_ships = all(own.is_raven for own in found) and all(map(_SHIP.search, labels))
    if clips and all(clip.end for clip in clips) and (len(labels) == 1 or only_ships):
        unmarked = [Clip(path, BACKGROUND, path) for own in found for path in own.unmarked]
        clips = _with_background(clips) + _spelled_alike(unmarked, [*filter(is_audio, sources)])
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


def _spelled_alike(clips: list[Clip], recordings: list[Source]) -> list[Clip]:
    """Each clip once. A file spelled in two ways would be on both sides of a split."""
    files = {_file_key(own.name): (own.name, own.address) for own in recordings}
    labels: dict[str, str] = {}
    alike = []
    for clip in clips:
        name = without_secrets(clip.path)
        path, address = files.setdefault(_file_key(name), (name, clip.path))
        label = labels.setdefault(folded(clip.label), clip.label)
        group = path if clip.group == clip.path else clip.group
        alike.append(replace(clip, path=path, label=label, group=group, address=address))
    return list(dict.fromkeys(alike))


def _file_key(name: str) -> Hashable:
    """Equal for all spellings of a file, in any letter case where the file system allows that."""
    return os.path.normpath(name) if is_url(name) else identity(name)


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
    shared = len([*takewhile(lambda level: len(set(level)) == 1, zip(*deciding, strict=False))])
    depth = shared if len(deciding) > 1 else shared - 1
    labelled = {path: names[depth:] for path, names in folders.items() if len(names) > depth}
    nested = any(len(names) > 1 for names in labelled.values()) and folded(group or "") != "file"
    return [
        Clip(path, names[0], "/".join(names[:2]) if nested and len(names) > 1 else path)
        for path, names in labelled.items()
    ], "folder" if nested else None


def _normalised(header: str) -> str:
    """
    >>> [_normalised(header) for header in ("Start (s)", "start_sec", "File Name")]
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
    table: Source, recordings: list[str], group: str | None, account: Account
) -> LabelTable:
    try:
        frame = whole_table(table, ReadSettings())
    except InputError as error:
        raise InputError(f"{table.name}: {error}") from None
    cells = {column.name: _texts(column) for column in frame}

    by_plain = {_normalised(header): own for header, own in reversed(cells.items())}

    def column(*names: str) -> Texts:
        return next((by_plain[name] for name in names if name in by_plain), [None] * frame.height)

    labels, paths = column(*_LABELS), column(*_PATHS)
    starts, ends = column(*_STARTS), column(*_ENDS)
    channels: list[int | None] = [None] * frame.height
    is_raven = "begintime" in by_plain and ("selection" in by_plain or not any(paths))
    if is_raven and not _are_dates(starts):
        if not frame.height:  # Raven saves a table for a recording with nothing in it too
            return LabelTable([], None, True, raven.recording_of(table.name, recordings))
        labels = labels if any(labels) else [_UNNAMED] * frame.height
        channels = [int(cell) if cell and cell.isdecimal() else None for cell in column("channel")]
        times = _seconds(table, starts, ends, column("fileoffset"))
        places = raven.places_of(table.name, recordings, paths, *times)
    elif not any(labels) or not (any(paths) or _are_dates(starts)):
        raise InputError(
            f"{table.name} needs the columns path and label; it has {', '.join(cells)}."
        )
    else:
        paths = [path and beside(table.name, path.replace("\\", "/")) for path in paths]
        if _are_dates(starts):
            places = _dated_places(table, recordings, paths, starts, ends)
            if unmatched := places.count([]):
                text = f"{counted(unmatched, 'line')} matched the time of no recording"
                account.notes.append(Note(table.name, "unheard", text))
        else:
            spans = zip(paths, *_seconds(table, starts, ends), strict=True)
            places = [[(path, start or 0.0, end)] if path else [] for path, start, end in spans]
    if unlabelled := [row for row, own in enumerate(places) if own and not labels[row]]:
        text = "rows without a label are left out"
        account.notes.append(Note(table.name, "set-aside", text, rows=np.array(unlabelled)))
    if group is None:
        group = _source_column(cells)
    elif folded(group) == "file" and not find(group, cells):
        group = None
    groups = cells[require(group, cells, "--group")] if group else [None] * frame.height
    of_setting = [name for name in cells if _SETTING_WORDS & {*words_of(name)}]
    clips = []
    for row, (label, own) in enumerate(zip(labels, groups, strict=True)):
        settings = tuple((name, cells[name][row]) for name in of_setting)
        for path, start, end in places[row] if label else ():
            source = folded(own) if own else places[row][0][0]
            clips.append(Clip(path, label or "", source, start, end, channels[row], settings))
    return LabelTable(clips, group, is_raven)


def _are_dates(cells: Texts) -> bool:
    return share_of_dates(pl.Series(cells, dtype=pl.String)) > 0.5


def _dated_places(
    table: Source, recordings: list[str], paths: Texts, starts: Texts, ends: Texts
) -> list[list[raven.Place]]:
    """A line that names no file is of every recording that was made at that time."""
    named = [*dict.fromkeys(filter(None, paths))]
    files = raven.opened(named or recordings or raven.recordings_beside(table.name, []))
    if not (dated := deployments(own for own in files if own.began)):
        raise InputError(
            f"{table.name} has calendar times, but no recording has one in its name or header."
        )
    first, last = (
        parse_stamps(pl.Series(own, dtype=pl.String), None, None).seconds for own in (starts, ends)
    )
    if len(wrong := np.flatnonzero(~(first < last))):
        raise InputError(
            f"{table.name}: row {wrong[0]} needs a start and a later end, as dates with times."
        )
    return [
        [
            (own.source.name, start, end)
            for deployment in dated
            for own, start, end in deployment.parts(*span)
            if path in (None, own.source.name)
        ]
        for path, span in zip(paths, zip(first.tolist(), last.tolist(), strict=True), strict=True)
    ]


def _with_background(clips: list[Clip]) -> list[Clip]:
    """The time that no clip marks, in the files that have one."""
    unmarked = []
    for path, address in {clip.path: clip.address for clip in clips}.items():
        if not isinstance(
            recording := attempt(open_sound, Source(path, address=address)), Recording
        ):
            continue
        own = sorted((clip for clip in clips if clip.path == path), key=lambda clip: clip.start)
        ends = accumulate((clip.end or recording.seconds for clip in own), max, initial=-_MARGIN)
        starts = [*(clip.start for clip in own), recording.seconds + _MARGIN]
        unmarked += [
            replace(own[0], label=BACKGROUND, start=end + _MARGIN, end=start - _MARGIN)
            for end, start in zip(ends, starts, strict=True)
            if start - end >= 2 * _MARGIN + _SHORTEST_BACKGROUND
        ]
    return clips + unmarked


def _texts(column: pl.Series) -> Texts:
    if column.dtype.is_float():
        return as_text(np.asarray(column.to_numpy(), float)).tolist()
    return [cell or None for cell in column.cast(pl.String).str.strip_chars()]


def _seconds(table: Source, *columns: Texts) -> list[list[float | None]]:
    """Columns of seconds or of `h:mm:ss`. They share one decimal mark."""
    cells = [*dict.fromkeys(cell for own in columns for cell in own if cell)]
    parts = pl.Series(cells, dtype=pl.String).str.strip_suffix("s").str.split(":")
    texts = parts.explode(empty_as_null=False).str.strip_chars()
    has_decimal_comma = any(":" in cell and "," in cell for cell in cells)
    try:
        mark = "comma" if has_decimal_comma else decimal_mark_of([texts])
        numbers = iter(as_numbers(texts, mark).fill_null(math.nan))
    except Ambiguous:
        raise InputError(
            f"{table.name}: the comma in its times could be a decimal mark or group thousands. "
            "Write them like 1200.5."
        ) from None
    seconds: dict[str | None, float | None] = {None: None}
    for cell, count in zip(cells, parts.list.len(), strict=True):
        total = sum(next(numbers) * 60**place for place in reversed(range(count)))
        if not math.isfinite(total):
            raise InputError(f"{table.name}: start and end must be seconds, not {cell!r}.")
        seconds[cell] = max(total, 0.0)
    return [[seconds[cell] for cell in own] for own in columns]
