"""Pipes and TCP connections. They wait for us, so nothing is lost."""

import contextlib
import os
import selectors
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Protocol

from footfall.events.arrays import Events, Size
from footfall.events.errors import SourceLostError
from footfall.events.live.polling import POLL_S, blocks_of
from footfall.events.live.words import RawStream
from footfall.events.options import ReadOptions
from footfall.events.source import Damage, Source

_READ_BYTES = 1 << 17
_CONNECT_S = 10.0
_KEEPALIVE = {"TCP_KEEPIDLE": 5, "TCP_KEEPALIVE": 5, "TCP_KEEPINTVL": 2, "TCP_KEEPCNT": 3}
"""A peer that vanishes is noticed in 11 s. Systems differ in which of these options they have."""


class _Bytes(Protocol):
    def wait(self, timeout_s: float) -> bool: ...

    def read(self) -> bytes:
        """What is at hand; nothing only at the end."""

    def close(self) -> None: ...


class Pipe:
    """Where a file cannot be polled, as on Windows, reading it just blocks."""

    def __init__(self, file: IO[bytes], *, owned: bool = True) -> None:
        self._file, self._owned = file, owned
        self._selector = selectors.SelectSelector()
        if os.name == "posix":
            with contextlib.suppress(OSError, ValueError):
                self._selector.register(file.fileno(), selectors.EVENT_READ)

    def wait(self, timeout_s: float) -> bool:
        return not self._selector.get_map() or bool(self._selector.select(timeout_s))

    def read(self) -> bytes:
        # A read of more than the file's buffer holds leaves nothing there, unseen by `wait`.
        return bytes(getattr(self._file, "read1", self._file.read)(_READ_BYTES))

    def close(self) -> None:
        if self._owned:
            self._file.close()


class Connection:
    def __init__(self, host: str, port: int) -> None:
        with _as_lost("cannot connect", "Check the address, and that the sender is running."):
            self._socket = socket.create_connection((host, port), _CONNECT_S)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            if hasattr(socket, name):
                self._socket.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._socket, selectors.EVENT_READ)

    def wait(self, timeout_s: float) -> bool:
        return bool(self._selector.select(timeout_s))

    def read(self) -> bytes:
        with _as_lost("the connection is lost", "Check the sender and the network."):
            return self._socket.recv(_READ_BYTES)

    def close(self) -> None:
        self._selector.close()
        self._socket.close()


@contextmanager
def _as_lost(what: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise SourceLostError(f"{what} ({cause}). {remedy}") from error


class _Decoder(Protocol):
    damage: Damage

    @property
    def header(self) -> object: ...

    def read_header(self, data: bytes, *, final: bool = False) -> None: ...

    def feed(self, data: bytes) -> Events: ...

    def finish(self) -> Events: ...


class _StreamFeed:
    """Reads until the decoder has its header, and then as it is asked."""

    def __init__(self, stream: _Bytes, decoder: _Decoder) -> None:
        self.damage, self.close = decoder.damage, stream.close
        self._stream, self._decoder = stream, decoder
        self._ended = self._finished = False
        try:
            while not decoder.header:
                decoder.read_header(self._read(stream.wait(POLL_S)), final=self._ended)
        except BaseException as error:
            stream.close()
            if self._ended and isinstance(stream, Connection) and isinstance(error, Exception):
                raise SourceLostError(f"the peer closed too soon: {error}") from error
            raise
        self._has_rest = True

    def wait(self, timeout_s: float) -> bool:
        return self._has_rest or self._ended or self._stream.wait(timeout_s)

    def take(self, ready: bool) -> Events | None:
        if self._finished:
            return None
        data = self._read(ready and not (self._has_rest or self._ended))
        self._has_rest, self._finished = False, self._ended
        return self._decoder.finish() if self._ended else self._decoder.feed(data)

    def _read(self, ready: bool) -> bytes:
        data = self._stream.read() if ready else b""
        self._ended |= ready and not data
        return data


def open_raw(stream: _Bytes, size: Size | None, options: ReadOptions) -> Source:
    decoder = RawStream(size, options)
    feed = _StreamFeed(stream, decoder)
    assert decoder.header
    return decoder.header.source(blocks=blocks_of(feed), live=True)


def open_dv(stream: _Bytes, options: ReadOptions) -> Source:
    """iniVation's network stream is an AEDAT 4 file without its first line.

    dv-processing's own `NetworkReader` is not used, since it discards packets in silence: those
    past the thousandth in its queue, and those still queued when the peer closes.
    """
    from footfall.events.formats.aedat.v4 import PacketStream

    decoder = PacketStream(options)
    feed = _StreamFeed(stream, decoder)
    assert decoder.header
    return Source(format="aedat4", blocks=blocks_of(feed), size=decoder.header.size, live=True)
