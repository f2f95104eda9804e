"""RAW words over UDP. Datagrams carry no numbers, so a loss shows only as a skip in time."""

import contextlib
import socket
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.events.formats.raw import RawDecoder, RawHeader
from footfall.events.live.polling import POLL_S, Backlog, blocks_of
from footfall.events.live.words import RawStream
from footfall.events.options import ReadOptions
from footfall.events.source import Source

_BUFFER_BYTES = 1 << 22
_SO_MEMINFO, _MEMINFO_DROPS = 55, 8
"""How Linux tells the number of datagrams that a socket had no room for."""

_HISTORY_STEPS, _LEAST_STEPS = 256, 16
_JITTER_STEPS = 64
_EVT3_TIME_LOW = 0x6


class SkipDetector:
    """Finds the steps between time words that span two datagrams and dwarf the steps before."""

    def __init__(self) -> None:
        self._recent: dict[int, NDArray[np.int64]] = {}
        self._is_open: dict[int, bool] = {}
        """Whether a datagram has begun since the last time word of each type."""

    def count(self, heads: NDArray[Any], time_types: list[int], starts: NDArray[np.int64]) -> int:
        """How many of the datagrams that start at these words seem to follow a lost one."""
        bits, skips = 8 * heads.itemsize - 4, set()
        for kind in time_types:
            places = np.flatnonzero(heads >> bits == kind)
            recent = self._recent.get(kind, np.empty(0, np.int64))
            times = np.concatenate([recent, heads[places]])
            steps = np.diff(times) % (1 << bits)
            steps[steps > (1 << bits) - _JITTER_STEPS] = 0
            firsts = places.searchsorted([0, *starts] if self._is_open.get(kind) else starts)
            spanning = np.unique(firsts[firsts < len(places)]) + len(recent) - 1
            spanning = spanning[spanning >= _LEAST_STEPS]
            for at in spanning[steps[spanning] > np.maximum(4 * steps[spanning - 1] - 2, 2)]:
                if steps[at] > 4 * steps[max(at - _HISTORY_STEPS, 0) : at].max() - 2:
                    skips.add(int(starts.searchsorted(places[at + 1 - len(recent)], "right")))
            self._recent[kind] = times[-_HISTORY_STEPS:]
            self._is_open[kind] = bool((firsts == len(places)).any())
        return len(skips)


class _Receiver:
    def __init__(self, host: str, port: int, size: Size | None, options: ReadOptions) -> None:
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
            with contextlib.ExitStack() as stack:
                self.socket = stack.enter_context(socket.socket(family, socket.SOCK_DGRAM))
                self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
                self.socket.bind(address)
                stack.pop_all()
        except (OSError, UnicodeError) as error:
            raise InputError(
                f"cannot listen there ({getattr(error, 'strerror', None) or error}). Give an "
                "address of this computer, and a port that is free."
            ) from error
        self.socket.settimeout(5 * POLL_S)
        self.stream = RawStream(size, options, on_words=self._count_skips)
        self._detector = SkipDetector()
        self._lengths: list[int] = []
        self._skips = self._overflows = 0

    def receive(self) -> tuple[bytes, int] | None:
        try:
            data = self.socket.recv(1 << 16)
        except TimeoutError:
            return None
        # A datagram costs memory even if it is tiny.
        return data, len(data) + 128

    def decode(self, datagrams: list[bytes]) -> Events:
        self._lengths = [len(data) for data in datagrams]
        events = self.stream.feed(b"".join(datagrams))
        if sys.platform == "linux":
            with contextlib.suppress(OSError, IndexError):
                counts = self.socket.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, 64)
                self._overflows = memoryview(counts).cast("I")[_MEMINFO_DROPS]
        self.stream.damage.lost_datagrams = max(self._skips, self._overflows)
        return events

    def _count_skips(self, words: NDArray[Any], decoder: RawDecoder) -> None:
        rules = decoder.aligner.rules
        end = words.nbytes + decoder.aligner.held_bytes
        starts = (end - np.cumsum(self._lengths[::-1], dtype=np.int64)[::-1]) // rules.word_bytes
        heads = words.view("<u4")[rules.head_at // 4 :: 2] if rules.word_bytes == 8 else words
        time_types = [rules.time_type, *[_EVT3_TIME_LOW] * (rules.word_bytes == 2)]
        self._skips += self._detector.count(heads, time_types, starts)


def open_udp(host: str, port: int, size: Size | None, options: ReadOptions) -> Source:
    """Returns at once if `size` is given, and else when the first datagrams have told it."""
    receiver = _Receiver(host, port, size, options)
    stream = receiver.stream
    feed = Backlog(receiver.receive, receiver.decode, receiver.socket.close, stream.damage)
    blocks = blocks_of(feed)
    if size:
        return RawHeader(word_format=options.word_format or "raw").source(blocks=blocks, live=True)
    try:
        while not stream.header:
            feed.take(feed.wait(POLL_S))
    except BaseException:
        feed.close()
        raise
    return stream.header.source(blocks=blocks, live=True)
