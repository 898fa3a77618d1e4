"""`inspect`: what was understood of each file."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leadline.core.errors import InputError
from leadline.core.log import Log, Mark, concat, is_missing
from leadline.core.records import Floats
from leadline.core.resolving import as_plain
from leadline.core.settings import ReadSettings
from leadline.io.account import Account
from leadline.io.archives import Archive, as_archive
from leadline.io.formats.audio import each_recording, is_audio, open_recording
from leadline.io.notes import Note
from leadline.io.output.lines import spell_time
from leadline.io.parsing.columns import Column
from leadline.io.reader import assemble, read_tables
from leadline.io.runs.series import runs_of
from leadline.io.sources import Data, Source, find_sources
from leadline.io.table import Table

_SPARK = "▁▂▃▄▅▆▇█"
_SPARK_WIDTH = 20
_TIMES_MORE = 2  # than other jobs hold at once
_FULL_SCALE = 0.99


@dataclass(frozen=True)
class Inspection:
    files: list[dict[str, Any]]
    runs: list[dict[str, Any]]
    account: Account

    def as_json(self) -> dict[str, Any]:
        unread = {"skipped": self.account.skipped, "failed": self.account.failed}
        return {"files": self.files, "runs": self.runs} | unread


def inspect(data: Data, settings: ReadSettings) -> Inspection:
    account, sources = Account(), find_sources(data)
    recordings = [source for source in sources if is_audio(source)]
    others, heard = [source for source in sources if not is_audio(source)], []
    if recordings:
        names = [source.name for source in recordings]
        found = each_recording(_recording, recordings, names, account, "Listening")
        heard = [file for file in found if file]
    if archive := as_archive(others, settings, _TIMES_MORE):
        return Inspection(_in_pieces(archive, account) + heard, [], account)
    try:
        tables = read_tables(others, settings, account) if others or not heard else []
    except InputError:
        if not heard or len(account.skipped) + len(account.failed) + len(heard) < len(sources):
            raise
        tables = []
    if not tables:
        return Inspection(heard, [], account)
    log = assemble(tables, settings, account).log
    files = [
        _described(table, settings, [note for note in account.notes if note.file == table.name])
        for table in tables
    ]
    runs = [
        {"name": run.runs[run.run[0]].name, "rows": len(run), "sensors": _count_present(run)}
        for run in log.each_run()
    ]
    return Inspection(files + heard, runs, account)


def _in_pieces(archive: Archive, account: Account) -> list[dict[str, Any]]:
    settings, parts = replace(archive.settings, run=None, group=None), defaultdict(list)
    for table in archive.tables(account, "Reading"):
        parts[table.name].append(_described(table, settings, table.notes))
    return [_joined(parts[path]) for path in archive.paths if path in parts]


def _joined(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """One file's description from those of its pieces."""
    rows, time = sum(part["rows"] for part in parts), parts[0]["time"]
    columns = defaultdict(list)
    for part in parts:
        for column in part["columns"]:
            columns[column["name"]].append((column, part["rows"] - column["missing"]))
    return parts[0] | {
        "rows": rows,
        "time": time and time | {"end": (parts[-1]["time"] or time)["end"]},
        "columns": [_joined_column(pieces, rows) for pieces in columns.values()],
        "notes": [note for part in parts for note in part["notes"]],
    }


def _joined_column(pieces: list[tuple[dict[str, Any], int]], rows: int) -> dict[str, Any]:
    """Each piece's description comes with its number of values."""
    missing = rows - sum(count for _, count in pieces)
    column = next((each for each, _ in pieces if each["kind"] != "empty"), pieces[0][0])
    column = column | {"missing": missing, "missing_share": missing / rows}
    valued = [(each, count) for each, count in pieces if each["mean"] is not None]
    if not valued:
        return column
    return column | {
        "min": min(each["min"] for each, _ in valued),
        "max": max(each["max"] for each, _ in valued),
        "mean": sum(each["mean"] * count for each, count in valued)
        / sum(count for _, count in valued),
        "sparkline": _sparkline(np.array([each["mean"] for each, _ in pieces], float)),
    }


def _recording(source: Source) -> dict[str, Any]:
    """`clipped`, `silent`, `offset` and `level` have a value per channel."""
    recording = open_recording(source)
    sums, count = np.zeros((4, recording.channels)), 0
    for block in recording.blocks():
        silent = (block == 0) & (np.diff(block, axis=0, prepend=1) == 0)
        sums += np.sum([np.abs(block) >= _FULL_SCALE, silent, block, block**2], axis=1)
        count += len(block)
    clipped, silence, offset, power = sums / max(count, 1)
    return {
        "path": source.name,
        "format": f"{recording.format}, {recording.subtype}",
        "sample_rate": recording.rate,
        "channels": recording.channels,
        "frames": count,
        "start": recording.began and recording.began.isoformat(),
        "clipped": clipped.tolist(),
        "silent": silence.tolist(),
        "offset": offset.tolist(),
        "level": (10 * np.log10(np.maximum(power - offset**2, 1e-30))).tolist(),
    }


def _count_present(run: Log) -> int:
    return sum(not is_missing(values).all() for values in run.channels.values())


def _described(table: Table, settings: ReadSettings, notes: list[Note]) -> dict[str, Any]:
    log = concat(runs_of([table.log], settings, []))
    guesses = as_plain(replace(settings, guessed=table.guesses))["guessed"]
    return {
        "path": table.name,
        "format": table.format,
        "rows": len(table.log),
        "runs": len(log.runs),
        "time": _time(log, table),
        "columns": [_column(column) for column in table.columns],
        "guessed": {name: value for name, value in guesses.items() if value and name != "numbers"},
        "notes": [note.as_json() | {"message": str(note)} for note in notes],
    }


def _time(log: Log, table: Table) -> dict[str, Any] | None:
    timebase = log.files[0].timebase
    times = log.time[~log.marked(Mark.WRONG_TIME)]
    if timebase == "rows" or not len(times):
        return None
    return {
        "start": spell_time(float(times.min()), timebase),
        "end": spell_time(float(times.max()), timebase),
        "kind": timebase,
        "columns": table.guesses.time,
        "interval": log.step(),
    }


def _column(column: Column) -> dict[str, Any]:
    missing = is_missing(column.values)
    described: dict[str, Any] = {"name": column.name, "kind": column.kind, "unit": column.unit}
    described |= {"missing": int(missing.sum()), "missing_share": float(missing.mean())}
    described |= {"min": None, "max": None, "mean": None, "sparkline": ""}
    present = column.values[~missing] if missing.any() else column.values
    if column.kind == "text":
        described["labels"] = len(set(present.tolist()))
    elif column.kind != "time" and len(present):
        described |= {"min": float(present.min()), "max": float(present.max())}
        described |= {"mean": float(present.mean()), "sparkline": _sparkline(column.values)}
    return described


def _sparkline(values: Floats) -> str:
    starts = np.unique(np.linspace(0, len(values), _SPARK_WIDTH, endpoint=False).astype(int))
    counts = np.add.reduceat(~np.isnan(values), starts)
    means = np.add.reduceat(np.where(np.isnan(values), 0, values), starts) / np.maximum(counts, 1)
    low, high = means[counts > 0].min(), means[counts > 0].max()
    span = high - low if high - low > 1e-9 * abs(high) else np.inf
    levels = np.clip((means - low) / span * len(_SPARK), 0, len(_SPARK) - 1).astype(int)
    return "".join(
        _SPARK[level] if count else " " for level, count in zip(levels, counts, strict=True)
    )
