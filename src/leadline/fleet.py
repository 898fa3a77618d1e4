"""`clean --by`: each ship cleaned by itself, and one overview of them all."""

import hashlib
import json
import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from leadline.chain import cache
from leadline.errors import InputError, counted
from leadline.execution import parallel_map
from leadline.io.archives import whole_bytes
from leadline.io.reading import Account, NothingRead, Reading, read
from leadline.io.sources import Data, Source, find_sources
from leadline.io.writing import SUMMARY
from leadline.jobs.clean import clean, clean_reading
from leadline.jobs.findings import Findings
from leadline.names import folded
from leadline.report import figures
from leadline.report.clean import clean_page
from leadline.report.page import Page, Section, Table, reading_blocks
from leadline.results import REPORT, Result
from leadline.settings import CleanSettings, as_plain

_SHIPS_AT_ONCE = 16

Ship = list[Source] | Reading


@dataclass(frozen=True)
class Fleet(Findings):
    """`ranking` has a line per ship, the most troubled first. Their folders wait in `scratch`."""

    ranking: pl.DataFrame
    scratch: tempfile.TemporaryDirectory

    def verdict(self) -> list[str]:
        worst = self.ranking.row(0, named=True)
        return [
            f"Of {counted(self.ranking.height, 'ship')}, {worst['ship']} has the most trouble: "
            f"{worst['faulty_share']:.1%} of its rows are faulty."
        ]

    def numbers(self) -> dict[str, Any]:
        return {"ships": self.ranking.to_dicts()}

    def tables(self) -> dict[str, pl.DataFrame]:
        return {"fleet.csv": self.ranking}

    def files(self) -> dict[str, Path]:
        folder = Path(self.scratch.name)
        return {path.relative_to(folder).as_posix(): path for path in sorted(folder.glob("*/*"))}


def clean_fleet(data: Data, settings: CleanSettings) -> Fleet:
    account, scratch, rows = Account(), tempfile.TemporaryDirectory(prefix="leadline-"), []
    ships, work = (
        _ships(data, settings, account),
        partial(_clean_ship, replace(settings, by=None, data=())),
    )
    names = list(ships)
    for start in range(0, len(names), _SHIPS_AT_ONCE):
        batch = names[start : start + _SHIPS_AT_ONCE]
        for name, files in zip(
            batch, parallel_map(work, map(ships.get, batch), "Cleaning ships"), strict=True
        ):
            if isinstance(files, Account):
                account.skipped |= files.skipped
                account.failed |= {path or name: cause for path, cause in files.failed.items()}
                continue
            folder = _new_folder(Path(scratch.name), name)
            for file, content in files.items():
                content.tofile(folder / file)
            summary = json.loads((folder / SUMMARY).read_bytes())
            account.paths += summary["files"]["read"]
            account.skipped |= summary["files"]["skipped"]
            account.failed |= summary["files"]["failed"]
            rows.append({"ship": name, "folder": folder.name, **_trouble(summary)})
    cache.trim()
    if not rows:
        raise InputError(
            "No ship could be cleaned. {}: {}".format(
                *next(iter((account.failed or account.skipped).items()))
            )
        )
    ranking = pl.DataFrame(rows, infer_schema_length=None).sort(
        "faulty_share", descending=True, maintain_order=True
    )
    return Fleet(settings, account, ranking, scratch)


def _ships(data: Data, settings: CleanSettings, account: Account) -> dict[str, Any]:
    by = folded(settings.by or "")
    if by not in ("file", "folder"):
        reading = read(data, replace(settings, group=settings.by))
        account.notes, account.skipped, account.failed = (
            reading.account.notes,
            reading.account.skipped,
            reading.account.failed,
        )
        log, groups = reading.log, reading.log.groups()
        own = (log.take(groups == group) for group in np.unique(groups))
        paths = Account(reading.account.paths)
        return {
            ship.runs[ship.run[0]].group: replace(reading, log=ship, account=paths) for ship in own
        }
    sources = find_sources(data)
    parts = [PurePosixPath(source.name.replace("\\", "/")).parts for source in sources]
    if by == "folder" and len({path[:-1] for path in parts}) == 1:
        return {Path(sources[0].name).absolute().parent.name: sources}
    # A ship's folder is the first in which the paths differ, so it may have folders of its own.
    depth = next(
        (i for i, names in enumerate(zip(*parts, strict=False)) if len(set(names)) > 1), -1
    )
    ships = defaultdict(list)
    for source, path in zip(sources, parts, strict=True):
        ships["/".join(path[depth:]) if by == "file" else path[depth]].append(source)
    return ships


def _clean_ship(settings: CleanSettings, ship: Ship) -> dict[str, np.ndarray] | Account:
    """Its output files' bytes by name; or, if it cannot be cleaned, the account of why."""
    try:
        options = as_plain(replace(settings, jobs=None, scheduler=None))
        paths = filter(None, (settings.weather, settings.speed_power))
        beside = [_digest(source) for path in paths for source in find_sources(path)]
        content = (
            [ship.log, repr((ship.units, ship.guesses, ship.account.paths))]
            if isinstance(ship, Reading)
            else [(s.name, s.named, _digest(s)) for s in ship]
        )
        key = cache.key_of(options, content, beside, whole_bytes())
        if (files := cache.recall(key)) is None:
            cleaned = (
                clean_reading(ship, settings)
                if isinstance(ship, Reading)
                else clean(ship, settings)
            )
            with tempfile.TemporaryDirectory(prefix="leadline-") as folder:
                Result(cleaned, clean_page).save(folder)
                cache.keep(
                    key,
                    files := {
                        path.name: np.fromfile(path, np.uint8) for path in Path(folder).iterdir()
                    },
                )
    except InputError as error:
        return error.account if isinstance(error, NothingRead) else Account(failed={"": str(error)})
    return files


def _digest(source: Source) -> str:
    if source.frame is not None:
        return str(source.frame.columns) + cache.key_of(source.frame.hash_rows().to_numpy())
    with source.open() as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


def _new_folder(parent: Path, name: str) -> Path:
    stem = (
        re.sub(r"[^\w-]+", "_", re.sub(r"(\.[a-z]\w{1,6})+$", "", name)).strip("_")[:80] or "ship"
    )
    taken = {path.name.lower() for path in parent.iterdir()}
    folder = parent / next(
        n
        for i in range(len(taken) + 1)
        if (n := f"{stem}_{i + 1}" if i else stem).lower() not in taken
    )
    folder.mkdir()
    return folder


def _trouble(summary: dict[str, Any]) -> dict[str, Any]:
    removed = summary["values_removed"]
    return {
        "rows": summary["rows"],
        "faulty_share": summary["faulty_rows"] / summary["rows"],
        "episodes": summary["episodes"],
        "worst_sensor": max(removed, key=removed.get) if any(removed.values()) else None,
        "speed_loss_per_year": summary["speed_loss"] and summary["speed_loss"]["per_year"],
    }


def fleet_page(fleet: Fleet) -> Page:
    ranking = fleet.ranking.with_columns(100 * pl.col("faulty_share"))
    header = ("Ship", "Rows", "Faulty, %", "Episodes", "Worst sensor", "Speed loss, % a year")
    bars = figures.bars(
        "Faulty rows", ranking["ship"].to_list(), {"faulty": ranking["faulty_share"].to_list()}, "%"
    )
    links = {
        ship: f"{folder}/{REPORT}" for ship, folder in ranking.select("ship", "folder").iter_rows()
    }
    sections = [
        Section("Ranked by trouble", [bars, Table(header, ranking.drop("folder").rows())]),
        Section("What was done to the data", reading_blocks(fleet.account)),
    ]
    return Page("The fleet's sensors", fleet.verdict(), sections, links=links)
