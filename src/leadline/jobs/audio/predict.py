"""`predict` with a model of sound: its labels, timeline and passages written to files."""

from collections.abc import Callable
from typing import Any

from leadline.audio.raven import as_raven_table
from leadline.io.account import Account
from leadline.io.output.guard import Guard
from leadline.io.output.tables import write_csv
from leadline.io.sources import Source
from leadline.models.classifier import NO_LEVELS, AudioClassifier


def write_labels(
    model: AudioClassifier,
    sources: list[Source],
    options: dict[str, Any],
    paths: dict[str, str],
    guard: Guard,
    tell: Callable[[str], None],
) -> Account:
    """`paths` names the file for each table that is wanted."""
    tables, account = model.tables(sources, options, {} if len(paths) > 1 else NO_LEVELS)
    for note in account.notes:
        tell(f"{note.file}: {note}.")
    for table, path in paths.items():
        raven = table == "passages" and path.lower().endswith(".txt")
        lines = tables[table]
        if raven:
            lines = as_raven_table(lines, tables["lengths"], model.segments.rate)
        with guard.file(path) as file:
            write_csv(lines, file, separator="\t" if raven else ",")
    return account
