"""`--by`: a job on each ship by itself, and one overview of them all."""

import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain, count
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from leadline.core import cache
from leadline.core.errors import InputError, counted
from leadline.core.execution import parallel_map
from leadline.core.names import folded
from leadline.core.options import refuse, unused
from leadline.core.records import Array
from leadline.core.resolving import as_plain
from leadline.core.settings import CleanSettings, ShipSettings
from leadline.io.account import Account, NothingRead
from leadline.io.locations import canonical
from leadline.io.provenance import SUMMARY, checksum
from leadline.io.reader import Reader, Reading, read, whole_bytes
from leadline.io.sources import Data, Source, find_sources
from leadline.jobs.cleaning.clean import clean_reading
from leadline.jobs.result import Content, Result

_SHIPS_AT_ONCE = 16  # whose outputs are held in memory together
_LONGEST_FOLDER_NAME = 80  # characters, which leaves room in Windows' paths of 260

Ship = list[Source] | Reading


class FleetResult(Result):
    """`ranking` has a line per ship, the worst first. Their folders wait in `scratch`."""

    ranking: pl.DataFrame
    scratch: tempfile.TemporaryDirectory

    def numbers(self) -> dict[str, Any]:
        return {"ships": self.ranking.to_dicts()}

    def files(self) -> dict[str, Content]:
        folder = Path(self.scratch.name)
        ships = {path.relative_to(folder).as_posix(): path for path in sorted(folder.glob("*/*"))}
        return {"fleet.csv": [self.ranking], **ships}


class CleanFleetResult(FleetResult):
    def verdict(self) -> list[str]:
        worst = self.ranking.row(0, named=True)
        return [
            f"Of {counted(self.ranking.height, 'ship')}, {worst['ship']} has the most faults: "
            f"{worst['faulty_share']:.1%} of its rows are faulty."
        ]


def clean_fleet(data: Data, settings: CleanSettings, page: Callable) -> CleanFleetResult:
    """`page` draws one ship's report."""
    account, lines, scratch = each_ship(data, settings, clean_reading, page, _fault_counts)
    ranking = lines.sort("faulty_share", descending=True, maintain_order=True)
    return CleanFleetResult(settings, account, ranking, scratch)


def each_ship(
    data: Data, settings: ShipSettings, job: Callable[..., Result], page: Callable, line: Callable
) -> tuple[Account, pl.DataFrame, tempfile.TemporaryDirectory]:
    """Run `job` on each ship's reading, settings and name, and save it in a scratch folder.

    The table has each ship's name, its folder, and what `line` takes from its summary.
    """
    refuse(settings, unused(settings))
    account, scratch, rows = Account(), tempfile.TemporaryDirectory(prefix="leadline-"), []
    ships, taken = list(_ships(data, settings, account).items()), set[str]()
    work = partial(_one_ship, job, page, replace(settings, by=None, data=()))
    for start in range(0, len(ships), _SHIPS_AT_ONCE):
        batch = ships[start : start + _SHIPS_AT_ONCE]
        # A ship that a column names has the column's name before its own.
        bare = [(re.sub(rf"(?i)^{re.escape(settings.by or '')} ", "", n), own) for n, own in batch]
        for (name, _), files in zip(batch, parallel_map(work, bare, "Ships"), strict=True):
            if isinstance(files, Account):
                account.skipped |= files.skipped
                account.failed |= {path or name: cause for path, cause in files.failed.items()}
                continue
            folder = _new_folder(Path(scratch.name), name, taken)
            for file, content in files.items():
                content.tofile(folder / file)
            summary = json.loads((folder / SUMMARY).read_bytes())
            account.paths += summary["files"]["read"]
            account.skipped |= summary["files"]["skipped"]
            account.failed |= summary["files"]["failed"]
            rows.append({"ship": name, "folder": folder.name, **line(summary)})
    cache.trim()
    if not rows:
        raise InputError(f"No ship gave a result. {NothingRead(account)}")
    return account, pl.DataFrame(rows, infer_schema_length=None), scratch


def _ships(data: Data, settings: ShipSettings, account: Account) -> Mapping[str, Ship]:
    by = folded(settings.by or "")
    account.protect(sources := find_sources(data))
    account.inputs += map(canonical, _side_files(settings))
    if by in ("file", "folder"):
        return _by_path(sources, by)
    reading = read(sources, replace(settings, group=settings.by))
    account.notes += reading.account.notes
    account.skipped |= reading.account.skipped
    account.failed |= reading.account.failed
    log, groups, paths = reading.log, reading.log.groups(), Account(paths=reading.account.paths)
    own = (log.take(groups == group) for group in np.unique(groups))
    return {ship.runs[ship.run[0]].group: replace(reading, log=ship, account=paths) for ship in own}


def _by_path(sources: list[Source], by: str) -> dict[str, list[Source]]:
    parts = [PurePosixPath(source.name.replace("\\", "/")).parts for source in sources]
    if by == "folder" and len({path[:-1] for path in parts}) == 1:
        return {Path(sources[0].name).absolute().parent.name: sources}
    # A ship's folder is the first in which the paths differ, so it may have folders of its own.
    levels = enumerate(zip(*parts, strict=False))
    depth = next((level for level, names in levels if len(set(names)) > 1), -1)
    ships = defaultdict(list)
    for source, path in zip(sources, parts, strict=True):
        ships["/".join(path[depth:]) if by == "file" else path[depth]].append(source)
    return ships


def _one_ship(
    job: Callable[..., Result], page: Callable, settings: ShipSettings, named: tuple[str, Ship]
) -> dict[str, Array] | Account:
    """Its output files' bytes by name; or, if the job fails on it, the account of why."""
    name, ship = named
    try:
        if (files := cache.recall(key := _key_of(name, ship, settings))) is not None:
            return files
        reading = ship if isinstance(ship, Reading) else Reader(ship, settings).read()
        result = replace(job(reading, settings, name), page=page)
        with tempfile.TemporaryDirectory(prefix="leadline-") as folder:
            result.save(folder)
            files = {path.name: np.fromfile(path, np.uint8) for path in Path(folder).iterdir()}
    except InputError as error:
        return error.account if isinstance(error, NothingRead) else Account(failed={"": str(error)})
    cache.keep(key, files)
    return files


def _side_files(settings: ShipSettings) -> list[str]:
    return [*filter(None, (settings.weather, *settings.side_files(), *settings.dbc))]


def _key_of(name: str, ship: Ship, settings: ShipSettings) -> str:
    options = as_plain(replace(settings, jobs=None, scheduler=None)) | {"ship": name}
    beside = [_digest(source) for path in _side_files(settings) for source in find_sources(path)]
    if isinstance(ship, Reading):
        return cache.key_of(
            options, beside, ship.log, repr((ship.units, ship.guesses, ship.account.paths))
        )
    content = [(source.name, source.named, _digest(source)) for source in ship]
    return cache.key_of(options, beside, content, whole_bytes())


def _digest(source: Source) -> str:
    if source.frame is not None:
        return str(source.frame.columns) + cache.key_of(source.frame.hash_rows().to_numpy())
    try:
        return checksum(source.location)
    except OSError as error:  # reading it will name the cause
        return str(error)


def _new_folder(parent: Path, name: str, taken: set[str]) -> Path:
    without_suffixes = re.sub(r"(\.[a-z]\w{1,6})+$", "", name)
    stem = re.sub(r"[^\w-]+", "_", without_suffixes).strip("_")[:_LONGEST_FOLDER_NAME] or "ship"
    choices = chain([stem], (f"{stem}_{number}" for number in count(2)))
    folder = parent / next(choice for choice in choices if choice.lower() not in taken)
    folder.mkdir()
    taken.add(folder.name.lower())
    return folder


def _fault_counts(summary: dict[str, Any]) -> dict[str, Any]:
    removed = summary["values_removed"]
    return {
        "rows": summary["rows"],
        "faulty_share": summary["faulty_rows"] / summary["rows"],
        "episodes": summary["episodes"],
        "worst_sensor": max(removed, key=removed.get) if any(removed.values()) else None,
        "speed_loss_per_year": summary["speed_loss"] and summary["speed_loss"]["per_year"],
    }
