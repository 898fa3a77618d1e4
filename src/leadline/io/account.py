"""What happened to each file of an input."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from leadline.core.errors import InputError, listed
from leadline.io.limits import NotData
from leadline.io.locations import canonical
from leadline.io.notes import Note
from leadline.io.sources import Source

_DATA_SUFFIXES = {
    *(".csv", ".tsv", ".xlsx", ".xls", ".xlsm", ".parquet", ".jsonl", ".ndjson", ".nmea"),
}


@dataclass
class Account:
    """What happened to the files: `skipped` are not data, and `failed` could not be read.

    `inputs` has where each one really is, for the guard on writing. It is never shown.
    """

    inputs: list[str] = field(default_factory=list, repr=False)
    paths: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)

    def protect(self, sources: Iterable[Source]) -> None:
        self.inputs += [canonical(source.location) for source in sources if source.frame is None]

    def unread(self) -> list[str]:
        return [f"Could not read {name}: {cause}" for name, cause in self.failed.items()]

    def pass_over(self, source: Source, error: InputError) -> None:
        is_other = isinstance(error, NotData) and not source.named
        causes = self.skipped if is_other and source.suffix not in _DATA_SUFFIXES else self.failed
        causes[source.name] = str(error)

    def as_json(self) -> dict[str, Any]:
        notes = [note.as_json() for note in self.notes]
        return {"read": self.paths, "skipped": self.skipped, "failed": self.failed, "notes": notes}


class NothingRead(InputError):
    """No file could be read. The `account` says why, for each."""

    def __init__(self, account: Account) -> None:
        causes = account.failed or account.skipped
        super().__init__(listed((f"{name}: {cause}" for name, cause in causes.items()), 1))
        self.account = account

    def __reduce__(self) -> tuple[Any, ...]:
        return NothingRead, (self.account,)
