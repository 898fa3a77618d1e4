"""`predict` on standard input or MQTT, with each line written as soon as it is known."""

import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leadline.core.errors import InputError, without_secrets
from leadline.core.options import refuse
from leadline.core.resolving import resolve
from leadline.core.settings import TEXT_OPTIONS, PredictSettings
from leadline.io.formats.text import whole_lines
from leadline.io.mqtt.broker import Address, address_of, subscription
from leadline.io.mqtt.rows import Fields, RowGatherer, gathered_rows
from leadline.models.audio_stream import AudioStream
from leadline.models.classifier import AudioClassifier
from leadline.models.model import LogModel, Model
from leadline.models.stream import Stream

_SAVE_EVERY = 10.0  # seconds
_BYTES_AT_ONCE = 2**16  # at most, which is what a pipe holds
_BLOCKS_A_SECOND = 5  # of sound, so that an answer is at most a fifth of a second late
_STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_RAW_TYPES = {"int16": "PCM_16", "int24": "PCM_24", "int32": "PCM_32", "float32": "FLOAT"}


def predict_live(
    model: Model,
    source: str,
    options: dict[str, Any],
    output: AbstractContextManager[Callable[[pl.DataFrame], None]],
    tell: Callable[[str], None],
    published: Address | None = None,
) -> None:
    """It ends cleanly when the input ends, the `output` is closed, or on Ctrl-C or SIGTERM.

    Messages at the address `published` are its own output.
    """
    settings = resolve(PredictSettings, options)

    def write(lines: pl.DataFrame) -> None:
        for note in feed.stream.notes:
            tell(note)
        if lines.height:
            add(lines)

    def save() -> None:
        if settings.state:
            feed.stream.save(settings.state)

    with suppress(BrokenPipeError), ExitStack() as opened:
        add, saved_at = opened.enter_context(output), time.monotonic()
        if source == "-":
            feed = _standard_input(model, options, settings.raw)
        else:
            feed = opened.enter_context(_subscribed(model, options, source, published, tell))
        until_stopped = opened.enter_context(_stoppable(feed.pieces))
        save()  # a place that cannot be written to is found at once
        if source != "-":
            tell(f"Listening to {without_secrets(source)}.")
        try:
            for piece in until_stopped:
                write(feed.push(piece))
                if time.monotonic() > saved_at + _SAVE_EVERY:
                    save()
                    saved_at = time.monotonic()
            with suppress(InputError):  # a feed that is stopped before its first row is no fault
                for lines in feed.rest():
                    write(lines)
        finally:
            save()
        # With a state, the rows that wait for later ones come out after the restart.
        if not settings.state:
            write(feed.stream.close())


class LiveInput(NamedTuple):
    """`push` answers one of the `pieces`, and `rest` what is unfinished when they stop."""

    stream: Stream | AudioStream
    pieces: Iterator[Any]
    push: Callable[[Any], pl.DataFrame]
    rest: Callable[[], list[pl.DataFrame]]


def _standard_input(model: Model, options: dict[str, Any], raw: str | None) -> LiveInput:
    if sys.stdin is None:
        raise InputError("Standard input is closed, so there is no feed to read.")
    if isinstance(model, AudioClassifier):
        rate, blocks = _sound(raw)
        sound = model.stream(rate, **options)
        return LiveInput(sound, blocks, sound.push, list)
    assert isinstance(model, LogModel)
    stream, has_ended = model.stream(**options), False

    def push(lines: bytes) -> pl.DataFrame:
        nonlocal has_ended
        return stream.push_lines(lines, last=(has_ended := not lines))

    pieces = chain(whole_lines(sys.stdin.buffer, _BYTES_AT_ONCE), [b""])
    return LiveInput(stream, pieces, push, lambda: [] if has_ended else [push(b"")])


@contextmanager
def _subscribed(
    model: Model,
    options: dict[str, Any],
    url: str,
    published: Address | None,
    tell: Callable[[str], None],
) -> Iterator[LiveInput]:
    if not isinstance(model, LogModel):
        raise InputError("An audio model cannot listen to MQTT. Give it standard input.")
    refuse(resolve(PredictSettings, options), dict.fromkeys(TEXT_OPTIONS, "on MQTT"))
    stream, address = model.stream(**options), address_of(url)
    is_same_broker = published and (published.host, published.port) == (address.host, address.port)
    own_topic = published.topic if published and is_same_broker else None
    if own_topic == address.topic:
        raise InputError(f"{address.name} is both the input and the output. Give two topics.")
    prefix = re.split("[+#]", address.topic)[0]
    gatherer = RowGatherer(model.training, model.settings(options, {}), prefix, tell)

    def push(row: Fields) -> pl.DataFrame:
        """A broker has other clients, and what one of them sends must not end the service."""
        try:
            return stream.push(row)
        except InputError as error:
            stream.notes = [f"A row is left out: {error.args[0]}"]
            return pl.DataFrame()

    with subscription(address, tell, own_topic) as messages:
        rows = gathered_rows(messages, gatherer)
        yield LiveInput(stream, rows, push, lambda: [*map(push, gatherer.close())])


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
    """The rate of standard input, and its samples a block at a time."""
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
    except KeyError, ValueError, soundfile.LibsndfileError:
        raise InputError(
            "Standard input must be WAV, or raw samples described by --raw TYPE,RATE,CHANNELS "
            f"with a type of {', '.join(_RAW_TYPES)}."
        ) from None

    def blocks() -> Iterator[np.ndarray]:
        while len(block := sound.read(sound.samplerate // _BLOCKS_A_SECOND + 1, always_2d=True)):
            yield block

    return sound.samplerate, blocks()
