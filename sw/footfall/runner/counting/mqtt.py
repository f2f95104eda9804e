"""Totals and crossings to an MQTT broker, with Home Assistant's discovery."""

import hashlib
import json
import logging
import os
import re
import socket
import threading
from collections import deque
from collections.abc import Callable, Iterator
from importlib.metadata import version
from typing import Any, NamedTuple, Self
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from footfall.events.errors import InputError
from footfall.runner.counting.counter import Counter, Crossing

MAX_WAITING = 10_000
"""Crossings beyond this many, for a broker that is away, are dropped. The totals include them."""

_KEEPALIVE_S = 15
_BATCH = 20
_GOODBYE_S = 2
_SENSORS: dict[str, dict[str, str]] = {
    "forward": {"state_class": "total_increasing", "unit_of_measurement": "people"},
    "backward": {"state_class": "total_increasing", "unit_of_measurement": "people"},
    "occupancy": {"state_class": "measurement", "unit_of_measurement": "people"},
    "visits": {"state_class": "total_increasing"},
    "mean_dwell_s": {"device_class": "duration", "unit_of_measurement": "s"},
}

_log = logging.getLogger(__name__)


class Broker(NamedTuple):
    host: str
    port: int
    tls: bool
    user: str | None
    password: str | None
    prefix: str

    @classmethod
    def of(cls, url: str) -> Self:
        """From `mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/PREFIX]`."""
        usage = "--mqtt takes mqtt://HOST, or mqtts://USER:PASSWORD@HOST:PORT/PREFIX in full."
        try:
            parts = urlsplit(url if "://" in url else f"mqtt://{url}")
            port, host = parts.port, (parts.hostname or "").encode("idna").decode()
        except ValueError:
            raise InputError(usage) from None
        if parts.scheme not in ("mqtt", "mqtts", "tcp") or not host or parts.query or "#" in url:
            raise InputError(usage)
        prefix = unquote(parts.path).strip("/") or f"footfall/{_level(socket.gethostname())}"
        if re.search(r"^\$|[+#]", prefix) or not prefix.isprintable():
            raise InputError(
                "An MQTT prefix is printable, has no + or #, and does not start with $."
            )
        tls, user = parts.scheme == "mqtts", parts.username and unquote(parts.username)
        password = unquote(parts.password or "") or os.environ.get("FOOTFALL_MQTT_PASSWORD")
        return cls(host, port or (8883 if tls else 1883), tls, user or None, password, prefix)


class Publisher:
    """Mirrors a counter from a thread of its own, so that no broker can hold up the count.

    `problem` says why the broker is out of reach, if it is.
    """

    def __init__(self, broker: Broker, counter: Counter, watching: Callable[[], bool]) -> None:
        self.problem: str | None = None
        self._broker, self._counter, self._watching = broker, counter, watching
        self._crossings: deque[Crossing] = deque(maxlen=MAX_WAITING)
        self._sent: dict[str, str] = {}
        self._wake = threading.Event()
        self._resend = self._closing = False
        self._thread = threading.Thread(target=self._mirror, name="mqtt", daemon=True)
        client = self._client = Client(CallbackAPIVersion.VERSION2)
        if broker.user:
            client.username_pw_set(broker.user, broker.password)
        if broker.tls:
            client.tls_set()
        client.will_set(f"{broker.prefix}/availability", "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect = self._on_connect
        client.on_connect_fail = lambda *_: self._lost("does not answer")
        client.on_disconnect = lambda *_: self._lost("has gone")

    def __enter__(self) -> Self:
        self._counter.listeners.append(self._changed)
        self._client.connect_async(self._broker.host, self._broker.port, _KEEPALIVE_S)
        self._client.loop_start()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing = True
        self._wake.set()
        self._thread.join(_GOODBYE_S)
        if self._thread.is_alive():
            # A clean goodbye cancels the will, so a slow broker must still hear this.
            self._client.publish(f"{self._broker.prefix}/availability", "offline", 1, True)
        elif self.problem:
            _log.warning("%s It lacks the last totals.", self.problem)
        self._client.disconnect()

    def _changed(self, crossings: list[Crossing]) -> None:
        self._crossings += crossings
        self._wake.set()

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason.is_failure:
            self._lost(f"refuses us ({reason}); check the user and the password")
        else:
            self.problem, self._resend = None, True
        self._wake.set()

    def _lost(self, how: str) -> None:
        where = f"{self._broker.host}:{self._broker.port}"
        self.problem = self.problem or f"The MQTT broker at {where} {how}."
        self._wake.set()

    def _mirror(self) -> None:
        while True:
            self._wake.wait()
            self._wake.clear()
            closing = self._closing
            if self._client.is_connected():
                self._send(closing)
            if closing and (self.problem or self._client.is_connected()):
                return

    def _send(self, closing: bool) -> None:
        """What the broker lacks. Waiting for each batch keeps paho's own queue short."""
        if self._resend:
            self._sent, self._resend = dict.fromkeys(self._sent, "unknown"), False
        wanted = dict(self._retained(closing))
        # An empty message takes a removed place off the broker.
        changes = dict.fromkeys(self._sent, "") | wanted
        messages = [(t, text, True) for t, text in changes.items() if self._sent.get(t) != text]
        self._sent = wanted
        while messages or self._crossings:
            while self._crossings and len(messages) < _BATCH:
                text = self._crossings.popleft().to_json()
                messages.append((f"{self._broker.prefix}/crossing", text, False))
            sent = [self._client.publish(t, text, 1, retain) for t, text, retain in messages]
            messages = []
            try:
                while self._client.is_connected() and not sent[-1].is_published():
                    sent[-1].wait_for_publish(1)
            except RuntimeError:
                return
            if not self._client.is_connected():
                return

    def _retained(self, closing: bool) -> Iterator[tuple[str, str]]:
        prefix = self._broker.prefix
        node = _identifier(prefix)
        device = {"identifiers": [node], "name": prefix, "sw_version": version("footfall")}
        for (kind, name), totals in self._counter.totals().items():
            topic = f"{prefix}/{kind}/{_level(name)}"
            for field in totals:
                sensor = f"{kind}_{_identifier(name)}_{field}"
                config = {
                    "name": f"{name} {field.removesuffix('_s').replace('_', ' ')}",
                    "unique_id": f"{node}_{sensor}",
                    "state_topic": topic,
                    "value_template": f"{{{{ value_json.{field} }}}}",
                    "availability_topic": f"{prefix}/availability",
                    "device": device,
                }
                yield (
                    f"homeassistant/sensor/{node}/{sensor}/config",
                    json.dumps(config | _SENSORS[field]),
                )
            yield topic, json.dumps({"name": name} | totals)
        yield f"{prefix}/availability", "online" if self._watching() and not closing else "offline"


def _level(name: str) -> str:
    """A name as one level of a topic, with no wildcard in it."""
    return quote(name, safe="")


def _identifier(name: str) -> str:
    """In the letters that Home Assistant takes, and different for different names."""
    plain = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:32]
    return f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
