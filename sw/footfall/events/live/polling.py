"""Waiting for a live source, and falling behind one that cannot wait."""

import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Generic, Protocol, TypeVar

from footfall.events.arrays import Events
from footfall.events.source import Damage, Reading

POLL_S = 0.01
"""The longest that a reader blocks. Data ends the wait at once."""

MAX_BACKLOG_BYTES = 1 << 24
MAX_LAG_S = 2.0
WARM_UP_S = 30.0
"""Until then only the size of the backlog counts, since a first run compiles as it goes."""

_BATCH_BYTES = 1 << 17
_T = TypeVar("_T")


class Feed(Protocol):
    """An opened live source. It keeps its own `damage`, since it may decode before it is read."""

    damage: Damage

    def wait(self, timeout_s: float) -> bool:
        """Whether there is something to take."""

    def take(self, ready: bool) -> Events | None:
        """The events of what has come, if it is `ready`, or None once the source has ended."""

    def close(self) -> None: ...


def blocks_of(feed: Feed) -> Callable[[Reading], Iterator[Events]]:
    """A source's `blocks`. The feed is closed when they end, or when nobody is left to ask."""

    def blocks(reading: Reading) -> Iterator[Events]:
        counted = Damage()
        try:
            while not reading.stopped:
                began_s = time.monotonic()
                ready = feed.wait(POLL_S if reading.idle else 0.0)
                reading.waited_s += (time.monotonic() - began_s) * reading.idle
                events = feed.take(ready)
                reading.idle = not (ready and feed.wait(0.0))
                if feed.damage != counted:
                    _carry_over(feed.damage, counted, reading.damage)
                if events is None:
                    return
                yield events
        finally:
            feed.close()

    weakref.finalize(blocks, feed.close)
    return blocks


def _carry_over(source: Damage, counted: Damage, total: Damage) -> None:
    for name in (item.name for item in fields(Damage)):
        if (count := getattr(source, name)) != getattr(counted, name):
            setattr(counted, name, count)
            setattr(total, name, count)


class Backlog(Generic[_T]):
    """The feed of a source that cannot wait. A thread takes its packets as they come.

    `receive` gives a packet and its bytes, or None after a short wait. `decode` turns packets into
    events. Once the backlog is too large or too old, all of it is dropped as one stretch. It is
    still decoded, so that the drop is counted exactly and the decoder's clock runs on.
    """

    def __init__(
        self,
        receive: Callable[[], tuple[_T, int] | None],
        decode: Callable[[list[_T]], Events],
        release: Callable[[], object],
        damage: Damage,
    ) -> None:
        self.damage = damage
        self._receive, self._decode, self._release = receive, decode, release
        self._packets: deque[tuple[_T, int, float]] = deque()
        self._received_bytes = self._taken_bytes = 0
        self._decoding, self._arrived = threading.Lock(), threading.Event()
        self._closed = False
        self._error: Exception | None = None
        self._dropped_until_us: int | None = None
        self._thread = threading.Thread(target=self._run, name="footfall-receiver", daemon=True)
        self._thread.start()

    def wait(self, timeout_s: float) -> bool:
        self._arrived.clear()
        return bool(self._packets or self._error) or self._arrived.wait(timeout_s)

    def take(self, ready: bool) -> Events:
        with self._decoding:
            if self._error and not self._packets:
                raise self._error
            self._dropped_until_us = None
            return self._decode(self._pop(_BATCH_BYTES))

    def close(self) -> None:
        self._closed = True
        if self._thread is not threading.current_thread():
            self._thread.join()

    def _pop(self, most_bytes: int) -> list[_T]:
        packets, limit = [], self._taken_bytes + most_bytes
        while self._packets and self._taken_bytes < limit:
            packet, size, _ = self._packets.popleft()
            packets.append(packet)
            self._taken_bytes += size
        return packets

    def _run(self) -> None:
        warm_at_s = time.monotonic() + WARM_UP_S
        try:
            while not self._closed:
                if received := self._receive():
                    now_s = time.monotonic()
                    self._packets.append((*received, now_s))
                    self._received_bytes += received[1]
                    self._arrived.set()
                    if self._is_behind(now_s, warm_at_s):
                        self._drop()
        except Exception as error:
            self._error = error
            self._arrived.set()
        finally:
            self._release()

    def _is_behind(self, now_s: float, warm_at_s: float) -> bool:
        try:
            lags = now_s > warm_at_s and now_s - self._packets[0][2] > MAX_LAG_S
        except IndexError:
            return False
        return lags or self._received_bytes - self._taken_bytes > MAX_BACKLOG_BYTES

    def _drop(self) -> None:
        with self._decoding:
            while packets := self._pop(_BATCH_BYTES):
                if len(events := self._decode(packets)):
                    since_us = self._dropped_until_us
                    self.damage.overruns += since_us is None
                    self._dropped_until_us = int(events.t[-1])
                    first_us = int(events.t[0]) if since_us is None else since_us
                    self.damage.dropped_us += max(self._dropped_until_us - first_us, 0)
                    self.damage.dropped_events += len(events)
