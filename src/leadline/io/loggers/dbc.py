"""CAN frames to signals. cantools reads the DBC, and whole columns are decoded at once."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from leadline.core.errors import InputError, without_secrets
from leadline.core.records import Floats, Integers, Mask
from leadline.io.formats.text import as_utf8
from leadline.io.loggers.topics import Decoded, Topic, Wanted
from leadline.io.sources import find_sources

LONGEST_FRAME = 64  # bytes, in CAN FD
_EXTENDED = 1 << 29  # set in the key of a frame with a long identifier
_FIRST_RESERVED = 0xFB  # J1939: a top byte from this on says error or not available


class Frames(NamedTuple):
    """`data` has a row of bytes per frame. `others` counts what was no frame of data."""

    seconds: Floats
    ids: Integers
    extended: Mask
    buses: pl.Series
    data: Integers
    lengths: Integers
    others: int = 0


def parameter_group(ids: Any) -> Any:
    """The PGN in a long identifier. That of a message to one address leaves the address out."""
    group = ids >> 8 & 0x3FFFF
    return group - (group & 0xFF) * (group >> 8 & 0xFF < 0xF0)


class Database:
    """The messages of some DBC files. The first sender of a message gives its plain names."""

    def __init__(self, paths: Sequence[str], wanted: Wanted) -> None:
        self._messages = [message for path in paths for message in _messages_in(path)]
        self._by_key = {m.frame_id | _EXTENDED * m.is_extended_frame: m for m in self._messages}
        j1939 = (message for message in self._messages if message.protocol == "j1939")
        self._by_group = {parameter_group(message.frame_id): message for message in j1939}
        self._uses = Counter(own.name for m in self._by_key.values() for own in m.signals)
        self._wanted, self._first_senders = wanted, dict[str, tuple[str, int]]()

    def _message(self, key: int) -> Any:
        by_group = self._by_group.get(parameter_group(key)) if key & _EXTENDED else None
        return self._by_key.get(key, by_group)

    def decoded(self, frames: Frames) -> Decoded:
        decoded = Decoded()
        if frames.others:
            decoded.skipped["entries that are not data frames"]["lines or frames"] = frames.others
        keys = frames.ids & (_EXTENDED - 1) | _EXTENDED * frames.extended.astype(np.int64)
        table = pl.DataFrame({"bus": frames.buses, "key": keys}).with_row_index()
        senders = table.group_by("bus", "key", maintain_order=True).all()
        for bus, key, places in zip(*senders, strict=True):
            if (message := self._message(key)) is None:
                unknown = decoded.skipped["identifiers that are not in the DBC"]
                unknown[f"0x{key & ~_EXTENDED:X}"] += len(places)
                continue
            first_bus, first_key = self._first_senders.setdefault(message.name, (bus, key))
            suffix = f"_{bus}" * (bus != first_bus)
            suffix += f"_from_{key & 0xFF}" * (key & 0xFF != first_key & 0xFF)
            names = {own.name: self._name(message, own) + suffix for own in message.signals}
            if not (chosen := [own for own in message.signals if self._wanted(names[own.name])]):
                continue
            rows = places.to_numpy()
            data, lengths = frames.data.take(rows, axis=0), frames.lengths[rows]
            seconds = frames.seconds[rows]
            for own in chosen:
                sent = _is_sent(message, own, data, lengths)
                part = own.multiplexer_signal, own.multiplexer_ids
                topic = decoded.topics.setdefault(f"{bus} {key} {part}", Topic(seconds[sent], {}))
                topic.channels[names[own.name]] = _values(message, own, data[sent], lengths[sent])
            decoded.units |= {names[own.name]: own.unit for own in chosen if own.unit}
        return decoded

    def _name(self, message: Any, signal: Any) -> str:
        return signal.name if self._uses[signal.name] == 1 else f"{message.name}.{signal.name}"


def _messages_in(path: str) -> list[Any]:
    import cantools

    try:
        text = as_utf8(find_sources(path)[0].read_bytes(), None).decode(errors="replace")
        database: Any = cantools.database.load_string(text, "dbc", strict=False)
    except (InputError, cantools.database.UnsupportedDatabaseFormatError) as error:
        cause = str(error).removeprefix(f"{without_secrets(path)}: ").splitlines()[0][:200]
        raise InputError(f"--dbc {without_secrets(path)} cannot be read: {cause}") from None
    return database.messages


def _is_sent(message: Any, signal: Any, data: Integers, lengths: Integers) -> Mask | slice:
    """The frames that hold a signal. One that is multiplexed is only in some."""
    if not signal.multiplexer_signal:
        return slice(None)
    sent = np.ones(len(data), bool)
    while signal.multiplexer_signal:
        selector = message.get_signal_by_name(signal.multiplexer_signal)
        sent &= np.isin(_raw(selector, data, lengths)[0], signal.multiplexer_ids or ())
        signal = selector
    return sent


def _values(message: Any, signal: Any, data: Integers, lengths: Integers) -> Floats:
    """NaN where the frame is too short, or says that there is no value."""
    raw, present = _raw(signal, data, lengths)
    bits = signal.length
    if signal.is_float:
        values = raw.astype(f"u{bits // 8}").view(f"f{bits // 8}").astype(float)
    elif signal.is_signed:
        values = ((raw << np.uint64(64 - bits)).view(np.int64) >> (64 - bits)).astype(float)
    else:
        values = raw.astype(float)
    values = values * signal.scale + signal.offset
    if message.protocol == "j1939" and bits >= 8 and not (signal.is_float or signal.is_signed):
        reserved = raw >> np.uint64(bits - 8) >= _FIRST_RESERVED
        present &= ~(reserved & (values > (signal.maximum or -np.inf)))
    return np.where(present, values, np.nan)


def _raw(signal: Any, data: Integers, lengths: Integers) -> tuple[Integers, Mask]:
    """A signal's bits as a whole number, and whether each frame is long enough to hold them."""
    little, bits = signal.byte_order == "little_endian", signal.length
    first, place = divmod(signal.start, 8)
    lead = place if little else 7 - place  # bits of the first byte that come before the signal
    count = (lead + bits + 7) // 8
    raw = np.zeros(len(data), np.uint64)
    for number in range(min(count, data.shape[1] - first)):
        shift = 8 * number - lead if little else lead + bits - 8 * (number + 1)
        byte = data[:, first + number].astype(np.uint64)
        raw |= byte << np.uint64(shift) if shift >= 0 else byte >> np.uint64(-shift)
    return raw & np.uint64(2**bits - 1), lengths >= first + count
