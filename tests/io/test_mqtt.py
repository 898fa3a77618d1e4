"""`predict` over a real mosquitto on loopback, and the gathering of its messages into rows."""

import json
import os
import queue
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import paho.mqtt.client as mqtt
import polars as pl
import pytest
from trips import QUICK, trip

import leadline
from leadline.io.mqtt.broker import Message, address_of, publisher
from leadline.io.mqtt.rows import RowGatherer

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
PATIENCE = 60


class Broker:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.process = None

    def start(self, settings="allow_anonymous true"):
        Path("broker.conf").write_text(f"user root\nlistener {self.port} 127.0.0.1\n{settings}\n")
        self.process = subprocess.Popen([MOSQUITTO, "-c", "broker.conf"], stderr=subprocess.PIPE)
        assert any(b" running" in line for line in self.process.stderr)

    def stop(self):
        self.process.terminate()
        self.process.communicate()

    def url(self, topic, scheme="mqtt"):
        return f"{scheme}://127.0.0.1:{self.port}/{topic}"

    @contextmanager
    def client(self):
        """Gives a function that publishes, and the estimates that come back."""
        client, heard = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2), queue.Queue()
        client.on_subscribe = lambda *_: heard.put(None)
        client.on_message = lambda _, __, message: heard.put(json.loads(message.payload))
        client.connect("127.0.0.1", self.port)
        client.subscribe("plant/estimate", 1), client.loop_start(), heard.get(timeout=PATIENCE)
        yield lambda topic, value: client.publish(topic, json.dumps(value), 1), heard
        client.disconnect(), client.loop_stop()


@pytest.fixture
def broker(here):
    if not MOSQUITTO:
        pytest.skip("mosquitto is not installed")
    yield (own := Broker())
    own.stop()


@contextmanager
def service(*arguments, **environment):
    words = [sys.executable, "-m", "leadline", "predict", "m", *arguments]
    with subprocess.Popen(
        words, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            until_told(process, "Listening")
            yield process
            process.send_signal(signal.SIGTERM)
            assert process.wait(PATIENCE) == 0
        finally:
            process.kill()


def until_told(process, words):
    assert any(words in line for line in process.stderr)


def test_sensors_one_by_one_give_the_files_answers_across_a_restart(broker, model_folder):
    log = trip(9, 60)
    broker.start()
    out = "--out", broker.url("plant/estimate"), "--rename", "hold/weight=load"
    answers = []
    with service(broker.url("plant/#"), *out) as process:
        for rows in (log[:30], log[30:]):
            with broker.client() as (publish, heard):
                publish("plant/speed", "{torn")
                for row in rows.to_dicts():
                    for topic, name in (
                        ("power", "power"),
                        ("speed", "speed"),
                        ("hold/weight", "load"),
                    ):
                        publish(f"plant/{topic}", {"time": row["time"], "value": row[name]})
                answers += [heard.get(timeout=PATIENCE) for _ in range(rows.height)]
            broker.stop(), broker.start()
            until_told(process, "connected again"), until_told(process, "connected again")
    expected = leadline.predict(model_folder, log)
    for name in ("time", "prediction", "lower", "upper"):
        np.testing.assert_allclose([own[name] for own in answers], expected[name], rtol=1e-6)


def test_tls_and_a_login(broker, model_folder, command, monkeypatch):
    making = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=broker"
    subprocess.run(
        [*making.split(), "-addext", "subjectAltName=IP:127.0.0.1"], check=True, capture_output=True
    )
    subprocess.run(["mosquitto_passwd", "-b", "-c", "logins", "ann", "s3cret"], check=True)
    broker.start("certfile cert\nkeyfile key\npassword_file logins")
    url = broker.url("plant/#", "mqtts")
    assert "certificate verify failed" in command("predict", "m", url, "--out", "-")[2]
    monkeypatch.setenv("LEADLINE_MQTT_CA", "cert")
    status, _, errors = command("predict", "m", url.replace("//", "//ann:wrong@"), "--out", "-")
    assert status == 2 and "refuses: Not authorized" in errors and "wrong" not in errors
    with service(
        url, "--out", "p.csv", LEADLINE_MQTT_USERNAME="ann", LEADLINE_MQTT_PASSWORD="s3cret"
    ):
        pass


@pytest.mark.parametrize(
    ("source", "out", "words"),
    [
        ("mqtt://127.0.0.1", "-", "must name a broker and a topic"),
        ("mqtt://127.0.0.1/a/#/b", "-", "# the last"),
        ("-", "mqtt://127.0.0.1/a/#", "must be one topic"),
        ("m", "mqtt://127.0.0.1/a", "Only a live feed"),
    ],
)
def test_a_wrong_address_is_refused(source, out, words, model_folder, command):
    status, _, errors = command("predict", "m", source, "--out", out)
    assert status == 2 and words in errors


def gathered(model, messages, **options):
    gatherer = RowGatherer(
        model.training, model.settings(options, {}), "plant/", (told := []).append
    )
    rows = [
        row
        for second, (topic, value) in enumerate(messages)
        for row in gatherer.add(
            Message(f"plant/{topic}", json.dumps(value).encode(), 1.7e9 + second / 10)
        )
    ]
    return rows + gatherer.close(), told


LAYOUTS = {
    "rows": lambda row: [("all", row)],
    "lists of rows": lambda row: [("all", [row])],
    "two devices": lambda row: [
        (name, {"ts": row["time"], name: row[name]}) for name in ("speed", "load")
    ],
    "time first": lambda row: list(row.items()),
    "time last": lambda row: list(row.items())[::-1],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_rows(layout, trip_result):
    log = trip(9, 5)
    messages = [message for row in log.to_dicts() for message in LAYOUTS[layout](row)]
    assert gathered(trip_result.model, messages)[0] == log.drop("power").to_dicts()


@pytest.mark.parametrize("dated", [False, True])
def test_bare_values_are_timed_as_they_come_and_a_dead_sensor_holds_nothing_up(dated):
    named = [trip(seed, dated=dated).rename({"speed": "speed [m/s]"}) for seed in range(3)]
    model = leadline.train(named, "power", **QUICK).model
    rows, told = gathered(
        model, [("a/speed", 10), ("load", 20), ("b/speed", 99), ("a/speed", 11), ("a/speed", 12)]
    )
    assert [row["speed [m/s]"] for row in rows] == [10, 11, 12] and "b/speed is left out" in told[0]
    stream = model.stream()
    lines = [stream.push(row) for row in rows]
    assert [own["time"][0].timestamp() for own in lines] == [1.7e9, 1.7e9 + 0.3, 1.7e9 + 0.4]
    assert lines[0]["prediction"][0] == pytest.approx(70, abs=2)


def test_a_lost_message_does_not_shift_later_rows(trip_result):
    model = trip_result.model
    gatherer = RowGatherer(model.training, model.settings({}, {}), "", print)
    messages = [
        Message(name, str(tick).encode(), 1.7e9 + tick * max(model.interval, 1) + delay)
        for tick in range(6)
        for name, delay in (("speed", 0), ("load", 0.01))
        if (tick, name) != (2, "speed")
    ]
    rows = [row for message in messages for row in gatherer.add(message)]
    assert [(row["speed"], row["load"]) for row in rows[3:]] == [(3, 3), (4, 4), (5, 5)]


def test_half_a_character_is_left_out(trip_result):
    rows, told = gathered(trip_result.model, [("speed", "\ud800")])
    assert not rows and "not valid JSON" in told[0]


def test_more_lines_than_may_wait_are_all_published(broker, monkeypatch):
    monkeypatch.setattr("leadline.io.mqtt.broker._MOST_WAITING", 5)
    broker.start()
    with publisher(address_of(broker.url("out")), (told := []).append) as send:
        send(pl.DataFrame({"row": range(300)}))
    assert told == []
