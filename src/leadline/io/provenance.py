"""Which files Leadline wrote, and whether they are still as it left them.

A folder of results lists its files and their checksums in its summary. A file that stands alone
has nowhere to say so, and its checksum is kept in the cache.
"""

import hashlib
import json
import os
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from leadline.core.errors import without_secrets
from leadline.core.execution import cache_folder
from leadline.io.locations import canonical, is_url, open_file, size_of

SUMMARY, REPORT, SETTINGS, MODEL = "summary.json", "report.html", "settings.toml", "model.leadline"
UNSIGNED = "0" * 64  # stands for the summary's own checksum while that is worked out
_ANSWERS = re.compile(rb"file,row,time,(.*prediction.*,.*lower.*,.*upper|faulty,score,)")
LONGEST_HEADER = 2**16  # bytes


class Manifest(NamedTuple):
    """The `files` of a folder of results. Those in `data` are meant to be read by later jobs."""

    files: Collection[str] = ()
    data: Collection[str] = ()
    sha256: Mapping[str, str] = {}


def manifest_of(folder: str) -> Manifest:
    """An empty one where the folder has no summary of ours."""
    if size_of(summary := f"{folder}/{SUMMARY}"):
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
            with open_file(summary) as file:
                ours = json.load(file)["leadline"]
            return Manifest(set(ours["files"]), set(ours["data"]), dict(ours.get("sha256", {})))
    return Manifest()


def checksum(location: str) -> str:
    with open_file(location) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def has_checksum(location: str, expected: str | None) -> bool:
    if not expected or not location.endswith(SUMMARY):
        return bool(expected) and checksum(location) == expected
    with open_file(location) as file:
        unsigned = file.read().replace(expected.encode(), UNSIGNED.encode())
    return hashlib.sha256(unsigned).hexdigest() == expected


def _entry(location: str) -> Path | None:
    folder, name = cache_folder("written"), os.fsencode(without_secrets(canonical(location)))
    return folder and folder / hashlib.sha256(name).hexdigest()


def remember(location: str, sha256: str, is_data: bool = False) -> None:
    """Without a cache nothing is remembered, and the file will count as the user's."""
    if entry := _entry(location):
        with suppress(OSError):
            entry.write_text(sha256 + " data" * is_data, "ascii")


def remembered_as(location: str) -> Literal["data", "result"] | None:
    """None unless Leadline wrote this file, and nobody has edited it since."""
    with suppress(OSError):
        if entry := _entry(location):
            sha256, _, is_data = entry.read_text("ascii").partition(" ")
            if has_checksum(location, sha256):
                return "data" if is_data else "result"
    return None


def holds_answers(location: str) -> bool:
    """Whether a local file starts as predictions and flags do."""
    with suppress(OSError):
        if not is_url(location):
            with open_file(location) as file:
                return bool(_ANSWERS.match(file.readline(LONGEST_HEADER)))
    return False


def without_results(locations: Sequence[str]) -> list[str]:
    """The files that were found in a folder, less Leadline's own results."""
    listed_files, found = set(), set(locations)
    for folder in {os.path.dirname(location) or "." for location in locations}:  # noqa: PTH120
        if f"{folder}/{SUMMARY}" in found or not is_url(folder):
            manifest = manifest_of(folder)
            results = (name for name in manifest.files if name not in manifest.data)
            listed_files |= {os.path.normpath(f"{folder}/{name}") for name in results}
    unlisted = [each for each in locations if os.path.normpath(each) not in listed_files]
    others = [each for each in unlisted if remembered_as(each) != "result"] or unlisted
    return [each for each in others if not holds_answers(each)]
