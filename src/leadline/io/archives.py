"""Input too large to hold at once: its files in order of time, read a piece at a time."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from leadline.core.errors import InputError, needs_columns
from leadline.core.execution import progress
from leadline.core.log import DATED, Log
from leadline.core.names import find, folded
from leadline.core.settings import Guesses, ReadSettings
from leadline.io.account import Account, NothingRead
from leadline.io.kinship import span
from leadline.io.long_format import long_columns
from leadline.io.parsing.numbers import Ambiguous
from leadline.io.pieces import pieces_of, unpacked_size
from leadline.io.reader import attempt_each
from leadline.io.runs.series import label_column
from leadline.io.sources import Source
from leadline.io.table import Table

_PIECES_IN_A_WHOLE, _HEAD_BYTES = 5, 2**16


def whole_bytes() -> float:
    """The most text that is read at once."""
    try:
        return float(os.environ.get("LEADLINE_WHOLE_MB", 128)) * 2**20
    except ValueError:
        raise InputError("LEADLINE_WHOLE_MB must be a number of megabytes.") from None


@dataclass(frozen=True)
class Archive:
    """`paths` are in the order given, and `sources` in order of time."""

    paths: list[str]
    sources: list[Source]
    settings: ReadSettings

    @property
    def size(self) -> int:
        return sum(map(unpacked_size, self.sources))

    def tables(self, account: Account, label: str) -> Iterator[Table]:
        """Every piece. The run's column stays among its channels."""
        size, read = int(whole_bytes() / _PIECES_IN_A_WHOLE), set()
        for source in progress(self.sources, label, len(self.sources)):
            try:
                for table in pieces_of(source, self.settings, size):
                    read.add(source.name)
                    account.notes += table.notes
                    yield table
            except InputError as error:
                if isinstance(error, Ambiguous) or len(self.sources) == 1:
                    raise InputError(f"{source.name}: {error}") from None
                account.pass_over(source, error)
        account.paths += [path for path in self.paths if path in read]
        if not read:
            raise NothingRead(account)

    def logs(
        self, names: Sequence[str], account: Account, label: str, required: bool = False
    ) -> Iterator[Log]:
        """Every piece with just its `label_column` and these, in this spelling.

        A column that a file lacks is empty, or if they are `required` that file fails.
        """
        usable = False
        for table in self.tables(account, label):
            absent = [name for name in names if not find(name, table.log.channels)]
            if required and absent:
                account.failed[table.name] = needs_columns(absent)
                continue
            usable, labels = True, label_column(table.log, self.settings)
            yield table.log.spelled_as([*names, labels] if labels else names)
        if not usable:
            raise NothingRead(account)


@dataclass(frozen=True)
class _Head:
    """What a file's first rows show. `start` is None unless they are dated."""

    start: float | None
    sensors: frozenset[str]
    long: bool
    guesses: Guesses


def as_archive(
    sources: Sequence[Source], settings: ReadSettings, times: float = 1
) -> Archive | None:
    """None for input that is small enough to hold, `times` over, or that must be read whole.

    That is any whose rows are assembled: by merging, resampling, or turning a table; and any
    whose runs are told apart within a column of groups.
    """
    assembled = (settings.merge, settings.interval, settings.transpose, settings.weather)
    if any(assembled) or settings.clock_offset or any(s.frame is not None for s in sources):
        return None
    if sum(map(unpacked_size, sources)) <= times * whole_bytes():
        return None
    attempts, settings = attempt_each(_head_of, sources, settings, "Opening")
    heads = [head for head in attempts if isinstance(head, _Head)]
    if settings.run and any(folded(settings.group or "") in head.sensors for head in heads):
        return None
    if any(head.long for head in heads) or (settings.merge is None and _are_loggers(heads)):
        return None
    # A file whose start is unknown keeps its place behind the one before it.
    known = (head.start if isinstance(head, _Head) else None for head in attempts)
    _, *starts = accumulate(known, lambda before, own: own or before, initial=-math.inf)
    by_time = [sources[index] for index in np.argsort(np.array(starts), stable=True)]
    return Archive([source.name for source in sources], by_time, settings)


def _head_of(source: Source, settings: ReadSettings) -> _Head:
    table = next(pieces_of(source, settings, _HEAD_BYTES))
    log = table.log
    return _Head(
        start=span(log)[0] if log.files[0].timebase in DATED else None,
        sensors=frozenset(map(folded, log.channels)) - {folded(settings.run or "")},
        long=bool(table.guesses.long or long_columns(table, settings)),
        guesses=table.guesses,
    )


def _are_loggers(heads: list[_Head]) -> bool:
    """Whether some dated files share no sensor, and so may be waiting to be merged."""
    kinds = {head.sensors for head in heads if head.start is not None}
    return any(one.isdisjoint(other) for one in kinds for other in kinds)
