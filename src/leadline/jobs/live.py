"""`predict MODEL -`: standard input through a model, each line written as soon as it is known."""

import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from leadline.core.errors import InputError
from leadline.core.resolving import resolve
from leadline.core.settings import PredictSettings
from leadline.io.formats.text import whole_lines
from leadline.models.audio_stream import AudioStream
from leadline.models.classifier import AudioClassifier
from leadline.models.model import LogModel, Model
from leadline.models.stream import Stream

_SAVE_EVERY = 10.0  # seconds
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_RAW_TYPES = {"int16": "PCM_16", "int24": "PCM_24", "int32": "PCM_32", "float32": "FLOAT"}


def predict_live(
    model: Model,
    options: dict[str, Any],
    output: AbstractContextManager[Callable[[pl.DataFrame], None]],
    tell: Callable[[str], None],
) -> None:
    """It ends cleanly when the input ends, the `output` is closed, or on Ctrl-C or SIGTERM."""
    if sys.stdin is None:
        raise InputError("Standard input is closed, so there is no feed to read.")
    settings = resolve(PredictSettings, options)
    stream: Stream | AudioStream
    if isinstance(model, AudioClassifier):
        rate, pieces = _sound(settings.raw)
        stream = model.stream(rate, **options)
        push: Callable[..., pl.DataFrame] = stream.push
    else:
        assert isinstance(model, LogModel)
        stream, pieces = model.stream(**options), chain(whole_lines(sys.stdin.buffer, 2**16), [b""])
        push = stream.push_lines

    def write(lines: pl.DataFrame) -> None:
        for note in stream.notes:
            tell(note)
        if lines.height:
            add(lines)

    saved_at, ended = time.monotonic(), False
    with suppress(BrokenPipeError), output as add, _stoppable(pieces) as until_stopped:
        if settings.state:
            stream.save(settings.state)  # a place that cannot be written to is found at once
        try:
            for piece in until_stopped:
                write(push(piece, last=(ended := not len(piece))))
                if settings.state and time.monotonic() > saved_at + _SAVE_EVERY:
                    stream.save(settings.state)
                    saved_at = time.monotonic()
            if isinstance(stream, Stream) and not ended:
                with suppress(
                    InputError
                ):  # a feed that is stopped before its first row is no fault
                    write(stream.push_lines(b"", last=True))
        finally:
            if settings.state:
                stream.save(settings.state)
        # With a state, the rows that wait for later ones come out after the restart.
        if not settings.state:
            write(stream.close())


@contextmanager
def _stoppable(pieces: Iterator[Any]) -> Iterator[Iterator[Any]]:
    """The pieces until a signal to stop, which breaks off nothing but the wait for the next one.

    A service's feed is stopped along with it, so the signal may well come during the last save.
    """
    waiting = asked = False

    def stop(*_: Any) -> None:
        nonlocal asked, waiting
        asked = True
        if waiting:
            waiting = False
            raise KeyboardInterrupt

    def until_stopped() -> Iterator[Any]:
        nonlocal waiting
        while True:
            try:
                waiting = True
                piece = None if asked else next(pieces, None)
            except KeyboardInterrupt:
                return
            finally:
                waiting = False
            if piece is None:
                return
            yield piece

    before = {number: signal.signal(number, stop) for number in _STOP_SIGNALS}
    try:
        yield until_stopped()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _sound(raw: str | None) -> tuple[int, Iterator[Any]]:
    """The rate of standard input, and its samples a fifth of a second at a time."""
    import soundfile

    layout: dict[str, Any] = {}
    try:
        if raw:
            kind, rate, channels, *_ = *raw.split(","), "1"
            layout = {
                "format": "RAW",
                "subtype": _RAW_TYPES[kind],
                "samplerate": int(rate),
                "channels": int(channels),
            }
        sound = soundfile.SoundFile(sys.stdin.fileno(), closefd=False, **layout)
    except (KeyError, ValueError, soundfile.LibsndfileError):
        raise InputError(
            "Standard input must be WAV, or raw samples described by --raw TYPE,RATE,CHANNELS "
            f"with a type of {', '.join(_RAW_TYPES)}."
        ) from None

    def blocks() -> Iterator[np.ndarray]:
        while len(block := sound.read(sound.samplerate // 5 + 1, always_2d=True)):
            yield block

    return sound.samplerate, blocks()
