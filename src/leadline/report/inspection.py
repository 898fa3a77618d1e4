"""What `inspect` found, as text."""

from collections.abc import Sequence
from typing import Any

from leadline.core.durations import spell_duration
from leadline.core.errors import counted, listed
from leadline.jobs.inspect import InspectResult

_HEADER = ("column", "kind", "unit", "min", "max", "missing", "")
_MOST_RUNS = 8
_WIDEST_COLUMN = 70  # characters; a longer name pushes only its own line aside


def inspection_text(inspection: InspectResult) -> str:
    parts = [
        _audio_text(file) if "frames" in file else _log_text(file) for file in inspection.files
    ]
    if len(inspection.files) > 1 and inspection.runs:
        runs = listed(
            (f"{run['name']} ({run['rows']:,} rows)" for run in inspection.runs), _MOST_RUNS
        )
        parts.append(f"The files make {counted(len(inspection.runs), 'run')}: {runs}")
    return "\n\n".join(parts)


def _audio_text(file: dict[str, Any]) -> str:
    length = spell_duration(file["frames"] / file["sample_rate"])
    start = f", from {file['start']}" if file["start"] else ""
    rows = [
        (str(number), f"{level:.1f}", f"{clipped:.2%}", f"{silent:.1%}", f"{offset:.2g}")
        for number, (level, clipped, silent, offset) in enumerate(
            zip(*(file[key] for key in ("level", "clipped", "silent", "offset")), strict=True), 1
        )
    ]
    table = _aligned([("channel", "level, dBFS", "clipped", "silent", "offset"), *rows])
    return "\n".join(
        [file["path"], f"  {file['format']}; {file['sample_rate']:,} Hz; {length}{start}", *table]
    )


def _log_text(file: dict[str, Any]) -> str:
    counts = f"{counted(file['rows'], 'row')}, {counted(file['runs'], 'run')}"
    lines = [file["path"], f"  {file['format']}; {counts}", f"  {_time_text(file['time'])}"]
    guesses = {
        k: v
        for k, v in file["guessed"].items()
        if k in ("date_order", "decimal", "time_format", "long")
    }
    if guesses:
        options = (f"--{name.replace('_', '-')} {value}" for name, value in guesses.items())
        lines.append(f"  detected format options: {' '.join(options)}")
    rows = [
        (
            column["name"],
            f"text, {counted(column['labels'], 'label')}" if "labels" in column else column["kind"],
            column["unit"] or "",
            *("" if column[end] is None else f"{column[end]:.6g}" for end in ("min", "max")),
            f"{column['missing_share']:.1%}" if column["missing"] else "",
            column["sparkline"],
        )
        for column in file["columns"]
    ]
    lines += ["", *_aligned([_HEADER, *rows])]
    notes = [
        f"  - {'set aside: ' * (n['topic'] == 'set-aside')}{n['message']}" for n in file["notes"]
    ]
    return "\n".join([*lines, *([""] if notes else []), *notes])


def _time_text(time: dict[str, Any] | None) -> str:
    if time is None:
        return "No time column was found, so each row counts as one second. Name one with --time."
    start, end = (time[key].removeprefix("PT").replace("S", " s") for key in ("start", "end"))
    source = " + ".join(time["columns"])
    return f"time from {source}: {start} to {end}, every {spell_duration(time['interval'])}"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*rows, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
