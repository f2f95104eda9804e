"""`count --mqtt` against a real mosquitto."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from footfall.events.errors import InputError
from footfall.runner.counting.mqtt import Broker
from tests.doorway import LINE, counting, raw, until, walk
from tests.runner.counting.test_count import NAME, query

pytestmark = pytest.mark.usefixtures("blocks")


@contextmanager
def listening(broker):
    """Yields each topic's messages."""
    topics, client = {}, Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda *a: topics.setdefault(a[2].topic, []).append(a[2].payload.decode())
    client.on_subscribe = lambda *_: topics.setdefault("", [])
    client.connect("127.0.0.1", broker.port)
    client.subscribe("#")
    client.loop_start()
    until(lambda: topics.pop("", None) == [])
    yield topics
    client.disconnect()
    client.loop_stop()


def last(topics, topic):
    return topics.get(topic, ["{}"])[-1]


def test_a_url_is_read_or_refused():
    assert Broker.of("mqtts://me:a%40b@host/a/b/") == ("host", 8883, True, "me", "a@b", "a/b")
    for url in ("http://host", "mqtt://", "mqtt://host:x", "mqtt://host/a/+", "mqtt://host/$a"):
        with pytest.raises(InputError):
            Broker.of(url)


def test_totals_crossings_availability_and_discovery(broker):
    places = {"lines": {NAME: LINE}, "zones": {"mat": (0, 0, 160, 120)}}
    with listening(broker) as heard:
        with counting(**places, mqtt=f"{broker.url}/shop") as (camera, crossings):
            until(lambda: last(heard, "shop/availability") == "online")
            camera.pass_by(3)
            until(lambda: json.loads(last(heard, "shop/zone/mat")).get("occupancy") == 1)
        until(lambda: last(heard, "shop/availability") == "offline")
    assert heard["shop/crossing"] == [each.to_json() for each in crossings] and len(crossings) == 3

    with listening(broker) as kept:
        until(lambda: len(kept) == 8)
    (topic,) = (topic for topic in kept if topic.startswith("shop/line/"))
    assert topic.count("/") == 2 and not set(topic) & set("+#")
    assert json.loads(last(kept, topic)) == {"name": NAME, "forward": 2, "backward": 1}
    configs = [json.loads(kept[t][0]) for t in kept if t.startswith("homeassistant/sensor/")]
    assert len({config["unique_id"] for config in configs}) == 5
    for config in configs:
        field = config["value_template"].removeprefix("{{ value_json.").removesuffix(" }}")
        assert field in json.loads(last(kept, config["state_topic"]))
        assert config["availability_topic"] in kept


def test_a_frozen_or_lost_broker_delays_nothing_and_catches_up(broker, tmp_path):
    arguments = {
        "lines": {"door": LINE},
        "mqtt": f"{broker.url}/shop",
        "database": tmp_path / "a.db",
    }

    def gaps():
        return query(tmp_path / "a.db", "SELECT what FROM gaps")

    with counting(**arguments) as (camera, crossings):
        with listening(broker) as heard:
            until(lambda: last(heard, "shop/availability") == "online")
        broker.process.send_signal(signal.SIGSTOP)
        camera.pass_by(31)
        until(lambda: len(crossings) >= 30)
        assert not gaps()
        broker.stop()
        camera.pass_by(10)
        until(lambda: len(crossings) >= 40 and gaps())
        broker.start()
        with listening(broker) as heard:
            until(lambda: json.loads(last(heard, "shop/line/door")).get("backward") == 20)
            until(lambda: last(heard, "shop/availability") == "online" and len(heard) >= 4)
    assert gaps() == [("broker",)]


def test_a_refusal_is_noted_without_the_password(broker, caplog):
    broker.stop()
    broker.start(anonymous="false")
    with counting(lines={"door": LINE}, mqtt=broker.url.replace("//", "//me:secret@")):
        until(lambda: "refuses us" in caplog.text)
    assert "secret" not in caplog.text


def test_a_killed_count_goes_offline(broker):
    words = ["count", "-", "--count-line", "80,0,80,120", "--mqtt", f"{broker.url}/shop"]
    command = [sys.executable, "-m", "footfall.cli", *words]
    with listening(broker) as heard, subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(raw(walk(0)))
        process.stdin.flush()
        try:
            until(lambda: last(heard, "shop/availability") == "online")
        finally:
            process.kill()
        until(lambda: last(heard, "shop/availability") == "offline")
