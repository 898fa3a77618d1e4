"""`audio denoise`: each recording written again with less noise, a block at a time."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import soundfile

from leadline.audio.denoising import BLOCK, DenoiseBlocks, Denoised, denoised
from leadline.audio.noise import KnownNoise, quiet_in_file, recorded_noise
from leadline.audio.sound import Sound, sounds
from leadline.core.errors import InputError, counted, listed, without_secrets
from leadline.core.execution import parallel_map
from leadline.core.options import refuse, unused
from leadline.core.records import Floats
from leadline.core.settings import DenoiseSettings
from leadline.io.account import Account
from leadline.io.formats.audio import (
    Recording,
    audio_sources,
    each_recording,
    mono_at,
    open_recording,
    open_sound,
)
from leadline.io.locations import is_url
from leadline.io.sources import Data, Source, find_sources
from leadline.jobs.result import Result

_NEXT_TO_NOTHING = 0.01  # share of the power
_SYSTEM_ERROR = 2  # in libsndfile
_LONGEST_WRITE = 2**14  # samples; libsndfile's Vorbis encoder crashes on long writes


class DenoiseResult(Result):
    """`removed` is each file's share of power taken out. `example` is the first one's start.

    The files wait in `scratch` until they are saved.
    """

    settings: DenoiseSettings
    scratch: tempfile.TemporaryDirectory
    removed: dict[str, float]
    rate: int
    before: Floats
    example: Denoised

    def verdict(self) -> list[str]:
        shares = list(self.removed.values())
        span = " to ".join(dict.fromkeys(f"{end(shares):.1%}" for end in (min, max)))
        lines = [
            f"Denoised {counted(len(shares), 'recording')}, which removed {span} of the power."
        ]
        if untouched := [name for name, share in self.removed.items() if share < _NEXT_TO_NOTHING]:
            lines.append(f"Almost nothing was removed from {listed(untouched, 3)}.")
            if self.settings.method == "wiener" and not self.settings.noise:
                lines[-1] += (
                    " Steady noise was kept, because it cannot be told apart from a ship. To "
                    "remove it, give a recording of the noise alone with --noise."
                )
        return lines

    def numbers(self) -> dict[str, Any]:
        choices = [
            {
                "imf": c.imf + 1,
                "wavelet": c.wavelet,
                "level": c.shrinkage.level,
                "threshold": c.shrinkage.threshold,
            }
            for c in self.example.choices
        ]
        return {"removed": self.removed, "first_block": choices}

    def files(self) -> dict[str, Path]:
        return {name: Path(self.scratch.name, name) for name in self.removed}


def audio_denoise(data: Data, settings: DenoiseSettings) -> DenoiseResult:
    refuse(settings, unused(settings) | {"scheduler": "on denoising, which takes --jobs"})
    account, scratch = Account(), tempfile.TemporaryDirectory(prefix="leadline-")
    noise = _noise_file(settings.noise, account) if settings.noise else None
    sources = audio_sources(data, account)
    paths = [source.name for source in sources]
    names = _output_names(paths)
    # The noise is measured once for each rate, and not once for each file.
    measured = cache(partial(recorded_noise, noise)) if noise else None
    noises_of = partial(_noises, settings.method, measured)
    work = partial(_denoise_file, DenoiseBlocks(settings.method), noises_of, Path(scratch.name))
    shares = each_recording(
        work, list(zip(sources, names, strict=True)), paths, account, "Denoising"
    )
    first = open_recording(sources[paths.index(account.paths[0])])
    opening = first.blocks(0, BLOCK / first.rate)
    before = np.concatenate(list(mono_at(opening, first.rate, first.rate, None)))
    removed = {name: share for name, share in zip(names, shares, strict=True) if share is not None}
    example = denoised(before, settings.method, noises_of(first)[first.heard_channel() - 1])
    return DenoiseResult(settings, account, scratch, removed, first.rate, before, example)


def _noise_file(path: str, account: Account) -> Recording:
    try:
        account.protect(sources := find_sources(path))
        if len(sources) > 1:
            raise InputError("it must be one recording.")
        return open_sound(sources[0])
    except InputError as error:
        raise InputError(f"--noise {without_secrets(path)}: {error}") from None


def _noises(
    method: str, measured: Callable | None, recording: Recording
) -> Sequence[KnownNoise | None]:
    """One for each channel."""
    if measured:
        return measured(recording.rate, recording.channels)
    return quiet_in_file(recording) if method == "wiener" else [None] * recording.channels


def _output_names(paths: list[str]) -> list[str]:
    """Files keep their folders, below the one they all share, so that equal names stay apart.

    >>> _output_names(["s3://bay/a/1.wav", "s3://bay/b/1.wav"])
    ['a/1.wav', 'b/1.wav']
    >>> _output_names(["/sea/1.wav", "s3://bay/../../1.wav"])
    ['sea/1.wav', 's3/bay/1.wav']
    """
    whole = [PurePath(path if is_url(path) else os.path.abspath(path)).parts for path in paths]  # noqa: PTH100
    levels = zip(*(parts[:-1] for parts in whole), strict=False)
    shared = len([*takewhile(lambda folders: len(set(folders)) == 1, levels)])
    # A drive or a scheme becomes a folder. No name may lead out of the folder that it is put in.
    below = ([part.strip("/\\:") for part in parts[shared:]] for parts in whole)
    return ["/".join(part for part in parts if part not in ("", "..")) for parts in below]


def _denoise_file(
    step: DenoiseBlocks, noises_of: Callable, folder: Path, item: tuple[Source, str]
) -> float:
    recording, path = open_sound(item[0]), folder / item[1]
    path.parent.mkdir(parents=True, exist_ok=True)
    subtype = (
        recording.subtype if soundfile.check_format(recording.format, recording.subtype) else None
    )
    try:
        with soundfile.SoundFile(
            path, "w", recording.rate, recording.channels, subtype, format=recording.format
        ) as out:
            if comment := recording.comment():
                with suppress(soundfile.LibsndfileError):  # not every format holds one
                    out.comment = comment
            return _denoise_into(out.write, step, noises_of(recording), recording)
    except (soundfile.LibsndfileError, AssertionError) as error:
        if not isinstance(error, soundfile.LibsndfileError) or error.code == _SYSTEM_ERROR:
            raise OSError("the disk may be full") from None  # soundfile asserts that all is written
        raise InputError(f"it cannot be written in its own format: {error.error_string}") from None


def _denoise_channel(
    step: DenoiseBlocks, channel: tuple[KnownNoise | None, Sound, Any]
) -> tuple[Sound, Any]:
    return step.apply_against(*channel)


def _denoise_into(
    write: Callable[[Floats], None],
    step: DenoiseBlocks,
    noises: Sequence[KnownNoise | None],
    recording: Recording,
) -> float:
    states = [step.start()] * recording.channels
    waiting, power, lost = np.empty((0, recording.channels)), 0.0, 0.0
    for sound in sounds(recording.blocks()):
        samples = sound.samples.reshape(-1, recording.channels)
        channels = [
            (noise, Sound(column, sound.ends_run), state)
            for noise, column, state in zip(noises, samples.T, states, strict=True)
        ]
        done = parallel_map(partial(_denoise_channel, step), channels)
        states = [state for _, state in done]
        clean = np.column_stack([output.samples for output, _ in done])
        before, waiting = np.split(np.vstack([waiting, samples]), [len(clean)])
        power += float(np.sum(before**2))
        lost += float(np.sum((before - clean) ** 2))
        if recording.subtype not in ("FLOAT", "DOUBLE"):
            clean = np.clip(clean, -1, 1)
        for start in range(0, len(clean), _LONGEST_WRITE):
            write(clean[start : start + _LONGEST_WRITE])
    return lost / power if power else 0.0
