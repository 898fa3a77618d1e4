"""Recordings, read in blocks through libsndfile."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from leadline.core.errors import InputError
from leadline.core.execution import parallel_map
from leadline.core.records import Floats
from leadline.io.account import Account
from leadline.io.formats.wave_repair import UNKNOWN_LENGTH, Repaired, damage_of
from leadline.io.limits import NotData
from leadline.io.notes import Note
from leadline.io.sources import Data, Source, find_sources

BLOCK = 2**18
MOST_CHANNELS, LOWEST_RATE, HIGHEST_RATE = 256, 100, 2_000_000
_SUFFIXES = {
    *(".wav", ".wave", ".bwf", ".rf64", ".w64", ".flac", ".ogg", ".oga", ".opus", ".mp3"),
    *(".aif", ".aiff", ".aifc", ".au", ".caf"),
}


@dataclass(frozen=True)
class Recording:
    """`began` is the calendar time, where the file's name or header gives it."""

    source: Source
    rate: int
    channels: int
    frames: int
    format: str
    subtype: str
    began: datetime | None

    @property
    def seconds(self) -> float:
        return self.frames / self.rate

    @property
    def serial_number(self) -> str | None:
        """A SoundTrap's, from the file's name."""
        found = re.fullmatch(r"(\d+)\.\d{12}", PurePath(self.source.name).stem)
        return found[1] if found else None

    def comment(self) -> str:
        """Its own, with the time put in as an AudioMoth would if only another header has it."""
        with _opened(self.source) as sound:
            own = str(sound.comment)
        if self.began is None or _began(self.source.name, own, b""):
            return own
        return f"Recorded at {self.began:%H:%M:%S %d/%m/%Y}. {own}".strip()

    def heard_channel(self) -> int:
        """The first to have sound, from 1, as `mono_at` chooses it."""
        blocks = self.blocks() if self.channels > 1 else ()
        return next(filter(None, map(_first_active_channel, blocks)), 1)

    def blocks(
        self, start: float = 0, end: float | None = None, dtype: DTypeLike = float
    ) -> Iterator[Floats]:
        """Samples from `start` to `end` seconds, a column per channel, full scale being 1."""
        first = min(round(start * self.rate), self.frames)
        left = min(self.frames, self.frames if end is None else round(end * self.rate)) - first
        with _opened(self.source) as sound:
            if first:
                sound.seek(first)
            while left > 0:
                block = sound.read(
                    min(left, max(BLOCK // self.channels, 1024)),
                    np.dtype(dtype).name,
                    always_2d=True,
                )
                if not len(block):
                    if left > self.rate / 5:  # compressed formats only estimate their length
                        raise InputError(
                            f"it is cut short, {left / self.rate:.3g} s before its end."
                        )
                    return
                if not np.isfinite(block).all():
                    raise InputError("it holds samples that are not numbers (NaN or infinite).")
                left -= len(block)
                yield block


@contextmanager
def _opened(source: Source) -> Iterator[Any]:
    import soundfile

    try:
        with source.open() as file:
            damage = damage_of(file)
            with soundfile.SoundFile(Repaired(file, damage) if damage else file) as sound:
                yield sound
    except soundfile.LibsndfileError as error:
        raise InputError(f"it cannot be decoded as audio: {error.error_string}") from None


def is_audio(source: Source) -> bool:
    return source.frame is None and source.suffix in _SUFFIXES


def open_recording(source: Source) -> Recording:
    with source.open() as file:
        head = file.read(2**16)
    if not head:
        raise InputError("it is empty.")
    with _opened(source) as sound:
        sizes = re.search(r"(?m)^(?:data|SSND) : (\d+) \(should be (\d+)\)", sound.extra_info)
        sizes = sizes or re.search(r"(?m)^RIF[FX] : (\d+) \(should be (\d+)\)", sound.extra_info)
        if not sound.frames:
            raise InputError("it is empty: it holds no samples.")
        if (
            sizes
            and not head.startswith(b"RIFF")
            and int(sizes[2]) + 64 < int(sizes[1]) < UNKNOWN_LENGTH
        ):
            raise InputError(
                f"it is cut short: {int(sizes[2]):,} of {int(sizes[1]):,} bytes are there."
            )
        if sound.channels > MOST_CHANNELS or sound.samplerate > HIGHEST_RATE:
            raise InputError(
                f"it is past the limit of {MOST_CHANNELS} channels or {HIGHEST_RATE:,} Hz."
            )
        shape = sound.samplerate, sound.channels, sound.frames
        return Recording(
            source, *shape, sound.format, sound.subtype, _began(source.name, sound.comment, head)
        )


def open_sound(source: Source) -> Recording:
    """As `open_recording`, but not for the compass or depth that some recorders save as WAV."""
    if (recording := open_recording(source)).rate < LOWEST_RATE:
        raise NotData(f"it has {recording.rate} samples a second, which is too few for sound.")
    return recording


def _began(name: str, comment: str, head: bytes) -> datetime | None:
    """From an AudioMoth's comment, as UTC; or a broadcast header, or a time in the name."""
    east = re.search(r"Recorded at [^(]*\(UTC([-+]\d\d?)(?::(\d\d))?\)", comment)
    sign = -1 if east and east[1].startswith("-") else 1
    offset = (
        timedelta(hours=int(east[1]), minutes=sign * int(east[2] or 0)) if east else timedelta()
    )
    stem, extension = PurePath(name).stem, head.partition(b"bext")[2][324:342].decode("latin-1")
    for pattern, text, spelling in (
        (r"Recorded at (\d\d:\d\d:\d\d \d\d/\d\d/\d{4})", comment, "%H%M%S%d%m%Y"),
        (r"((?:19|20)\d\d-?\d\d-?\d\d[-_T ]?\d\d[-:_]?\d\d[-:_]?\d\d)", stem, "%Y%m%d%H%M%S"),
        (r"\.(\d{12})$", stem, "%y%m%d%H%M%S"),
        (r"(\d{4}.\d\d.\d{4}.\d\d.\d\d)", extension, "%Y%m%d%H%M%S"),
    ):
        if found := re.search(pattern, text):
            try:
                return datetime.strptime(re.sub(r"\D", "", found[1]), spelling) - offset
            except ValueError:
                continue
    return None


def audio_sources(data: Data, account: Account) -> list[Source]:
    account.protect(sources := find_sources(data))
    found = [
        source for source in sources if is_audio(source) or (source.named and source.frame is None)
    ]
    names = {source.name for source in found}
    account.skipped |= {s.name: "it is not a recording." for s in sources if s.name not in names}
    if not found:
        raise InputError("There is no recording among the inputs.")
    account.notes += (note for source in found for note in damage_notes(source))
    return found


def damage_notes(source: Source) -> list[Note]:
    """A file that cannot be opened has none, since reading it will name the cause."""
    with suppress(InputError), source.open() as file:
        if damage := damage_of(file):
            return [Note(source.name, "damaged", damage.note)]
    return []


def _first_active_channel(block: Floats) -> int | None:
    return int(np.argmax(active)) + 1 if (active := np.ptp(block, axis=0) > 0).any() else None


def mono_at(
    blocks: Iterator[Floats], rate: int, new_rate: int, channel: int | None
) -> Iterator[Floats]:
    """One channel, resampled. By default it is the first to have sound.

    Channels are never mixed, since hydrophones that lie apart would cancel each other's lines.
    """
    import soxr

    stream = soxr.ResampleStream(rate, new_rate, 1, "float64") if rate != new_rate else None
    for block in blocks:
        channel = channel or _first_active_channel(block)
        if channel and channel > block.shape[1]:
            raise InputError(f"it has no channel {channel}.")
        samples = np.ascontiguousarray(block[:, channel - 1 if channel else 0])
        yield stream.resample_chunk(samples) if stream else samples
    if stream:
        yield stream.resample_chunk(np.empty(0), last=True)


def each_recording(
    work: Callable[[Any], Any], items: list, names: list[str], account: Account, label: str
) -> list:
    """`work` on each item. One that fails is accounted for and gives None, unless all do."""
    results = parallel_map(partial(attempt, work), items, label)
    read = dict.fromkeys(account.paths)
    for name, result in zip(names, results, strict=True):
        if isinstance(result, NotData):
            account.skipped[name] = str(result)
        elif isinstance(result, InputError):
            account.failed[name] = str(result)
        else:
            read[name] = None
    account.paths[:] = read
    if not account.paths:
        name, cause = next(iter((account.failed or account.skipped).items()))
        raise InputError(f"{name}: {cause}")
    return [None if isinstance(result, InputError) else result for result in results]


def attempt(work: Callable[[Any], Any], item: Any) -> Any:
    try:
        return work(item)
    except InputError as error:
        return error
