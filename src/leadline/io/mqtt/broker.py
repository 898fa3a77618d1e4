"""A connection to a broker that mends itself. The library's thread does the networking."""

import os
import re
import ssl
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import Full, Queue
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import polars as pl

from leadline.core.errors import InputError, counted, missing_extra, without_secrets
from leadline.io.output.tables import json_lines

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_AT_LEAST_ONCE = 1
_TIMEOUT = 10.0  # seconds, for the broker's first answer and for the last lines to leave
_RETRY_SECONDS = (0.1, 2.0)  # messages that a restarted broker gets before we are back are lost
_SESSION_SECONDS = 3600  # for which the broker keeps our messages while we are cut off
_MOST_WAITING = 50_000  # messages in either direction; MQTT can number 65,535
_FILTER = re.compile(r"(?:(?:\+|[^/+#]*)/)*(?:[+#]|[^/+#]*)")

Tell = Callable[[str], None]


class Message(NamedTuple):
    """`arrived` is in seconds since 1970."""

    topic: str
    payload: bytes
    arrived: float


class Address(NamedTuple):
    """`name` is the URL without its password."""

    name: str
    host: str
    port: int
    topic: str
    has_tls: bool
    username: str | None
    password: str | None


def is_mqtt(location: object) -> bool:
    return (
        isinstance(location, str)
        and location.partition("://")[0].lower() in _PORTS
        and "://" in location
    )


def address_of(url: str) -> Address:
    """
    >>> address_of("mqtts://host/plant/#")[1:5]
    ('host', 8883, 'plant/#', True)
    """
    name = without_secrets(url)
    with suppress(ValueError):
        parts = urlsplit(url, allow_fragments=False)
        if parts.hostname and parts.path[1:] and not parts.query:
            given = {"USERNAME": parts.username, "PASSWORD": parts.password}
            login = (unquote(own) if own else _setting(key) for key, own in given.items())
            port, topic = parts.port or _PORTS[parts.scheme], unquote(parts.path[1:])
            return Address(name, parts.hostname, port, topic, parts.scheme == "mqtts", *login)
    raise InputError(f"{name} must name a broker and a topic, as in mqtt://host:1883/plant/#.")


def _setting(name: str) -> str | None:
    return os.environ.get(f"LEADLINE_MQTT_{name}") or None


def _client(address: Address) -> Any:
    try:
        from paho.mqtt import client as mqtt
    except ImportError:
        raise missing_extra("MQTT", "mqtt") from None
    name = f"leadline{uuid.uuid4().hex[:15]}"  # every broker takes 23 characters
    client: Any = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, protocol=mqtt.MQTTv5)
    client.username_pw_set(address.username, address.password)
    client.reconnect_delay_set(*_RETRY_SECONDS)
    client.max_queued_messages_set(_MOST_WAITING)
    if address.has_tls:
        context = ssl.create_default_context(cafile=_setting("CA"))
        if certificate := _setting("CERT"):
            context.load_cert_chain(certificate, _setting("KEY"))
        client.tls_set_context(context)
    return client


@contextmanager
def _connected(
    address: Address, tell: Tell, take: Callable[[Message], None] | None = None
) -> Iterator[Any]:
    """With a function to `take` its messages, the client subscribes to the address's topic."""
    answered, refusals = threading.Event(), list[str]()

    def on_answer(code: Any) -> None:
        if code.is_failure:
            refusals.append(str(code))
        if answered.is_set():
            tell(f"{address.name}: {code if code.is_failure else 'connected again'}.")
        answered.set()

    def on_connect(client: Any, _: Any, __: Any, code: Any, ___: Any) -> None:
        if take and not code.is_failure:
            client.subscribe(address.topic, options=_subscribe_options())
        else:
            on_answer(code)

    try:
        client = _client(address)
        client.on_connect = on_connect
        client.on_subscribe = lambda _, __, ___, codes, ____: on_answer(codes[0])
        if take:
            client.on_message = lambda _, __, own: take(
                Message(own.topic, own.payload, time.time())
            )
        client.connect(address.host, address.port, properties=_session("CONNECT", _SESSION_SECONDS))
    except (OSError, UnicodeError) as error:
        raise InputError(f"There is no connection to {address.name}: {error}.") from None
    client.loop_start()
    try:
        if not answered.wait(_TIMEOUT):
            raise InputError(f"{address.name} does not answer in MQTT 5. For TLS, write mqtts://.")
        if refusals:
            raise InputError(
                f"{address.name} refuses: {refusals[0]}. Give a login in LEADLINE_MQTT_USERNAME "
                "and LEADLINE_MQTT_PASSWORD."
            )
        client.on_disconnect = lambda *_: tell(f"{address.name}: the connection is lost. Retrying.")
        yield client
    finally:
        client.on_disconnect = None
        client.disconnect(properties=_session("DISCONNECT", 0))
        client.loop_stop()


def _subscribe_options() -> Any:
    """A retained message is not sent again on reconnecting, when it would pass for a new one."""
    from paho.mqtt.subscribeoptions import SubscribeOptions

    return SubscribeOptions(_AT_LEAST_ONCE, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)


def _session(packet: str, seconds: int) -> Any:
    from paho.mqtt.packettypes import PacketTypes
    from paho.mqtt.properties import Properties

    properties = Properties(getattr(PacketTypes, packet))
    properties.SessionExpiryInterval = seconds
    return properties


@contextmanager
def subscription(address: Address, tell: Tell, ignored: str | None) -> Iterator[Queue[Message]]:
    """The messages of every topic that the address matches, but for the `ignored` one."""
    if not _FILTER.fullmatch(address.topic):
        raise InputError(f"{address.name}: + must be a whole level of the topic, and # the last.")
    messages, is_behind = Queue[Message](_MOST_WAITING), False

    def take(message: Message) -> None:
        nonlocal is_behind
        if message.topic == ignored:
            return
        try:
            messages.put_nowait(message)
            is_behind &= messages.qsize() > _MOST_WAITING / 2
        except Full:
            if not is_behind:
                tell("Messages arrive faster than they can be processed, so some are left out.")
            is_behind = True

    with _connected(address, tell, take):
        yield messages


@contextmanager
def publisher(address: Address, tell: Tell) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Gives a function that sends each line as a JSON object. While cut off, the lines wait."""
    if {"+", "#"} & {*address.topic}:
        raise InputError(f"--out {address.name} must be one topic, without + or #.")
    unconfirmed, confirmed = 0, threading.Condition()

    def count(change: int) -> None:
        nonlocal unconfirmed
        with confirmed:
            unconfirmed += change
            confirmed.notify()

    def wait_until(most: int) -> None:
        """For no more than `most` lines to wait, as long as the broker keeps taking some."""
        with confirmed:
            while unconfirmed > most:
                if not confirmed.wait(_TIMEOUT):
                    lines = counted(unconfirmed, "line")
                    raise InputError(f"{address.name} has not acknowledged the last {lines}.")

    def send(lines: pl.DataFrame) -> None:
        for line in json_lines(lines):
            wait_until(_MOST_WAITING - 1)
            count(1)
            client.publish(address.topic, line, _AT_LEAST_ONCE)

    def on_publish(_: Any, __: Any, ___: Any, code: Any, ____: Any) -> None:
        if code.is_failure:
            tell(f"{address.name} refuses a line: {code}.")
        count(-1)

    with _connected(address, tell) as client:
        client.on_publish = on_publish
        yield send
        wait_until(0)
