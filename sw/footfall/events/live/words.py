"""A live RAW stream's bytes to events, with the time that its words have reached."""

import time
from collections.abc import Callable
from dataclasses import replace
from io import BufferedReader, BytesIO
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.events.formats.raw import (
    SAMPLE_BYTES,
    RawDecoder,
    RawHeader,
    named_format,
    read_fields,
)
from footfall.events.formats.records import CutHeaderError
from footfall.events.options import ReadOptions
from footfall.events.source import Damage

_SILENCE_S, _DOUBT_S = 0.02, 0.1
"""A doubtful word waits for those that follow it through this much silence, and so long in all."""

_SAMPLE_S = 1.0
"""After this much silence, an encoding that no header names is told from the words so far."""


class RawStream:
    """Takes the header, if there is one, and then the words, in pieces of any length.

    `on_words` is shown each piece's whole words, and the decoder that they are for.
    """

    def __init__(
        self,
        size: Size | None,
        options: ReadOptions,
        header: RawHeader | None = None,
        on_words: Callable[[NDArray[Any], RawDecoder], None] | None = None,
    ) -> None:
        self.damage = Damage()
        self.header = header
        self._size, self._options, self._on_words = size, options, on_words
        self._decoder: RawDecoder | None = None
        self._start = b""
        self._heard_at_s = self._sure_at_s = time.monotonic()

    def read_header(self, data: bytes, *, final: bool = False) -> None:
        """Keep the first bytes, and set `header` if they settle it."""
        silent_s = self._silence(data)
        self._start += data
        if final and not self._start:
            raise InputError("the stream is empty. Send a RAW recording through it.")
        stream: BufferedReader = BufferedReader(BytesIO(self._start))
        try:
            fields, rest = read_fields(stream)
        except CutHeaderError:
            if final:
                raise
            return
        words = rest + stream.read()
        if not final:
            # A few bytes may yet turn out to be the start of another line.
            if "end" not in fields and len(words) < 8 and words[:1] in (b"", b"%"):
                return
            enough = len(words) >= SAMPLE_BYTES or (words and silent_s >= _SAMPLE_S)
            if not (enough or named_format(fields, self._options)):
                return
        self.header = RawHeader.of(fields, words[:SAMPLE_BYTES], self._options)
        self._start = words

    def feed(self, data: bytes) -> Events:
        """Call it with no bytes too, while the source is silent."""
        silent_s = self._silence(data)
        if not self.header:
            self.read_header(data)
            data = b""
        if not self.header:
            return Events.empty(0)
        data, self._start = self._start + data, b""
        decoder = self._decoder = self._decoder or RawDecoder(self.header, self._size, self.damage)
        aligner = decoder.aligner
        was_sure = aligner.held_bytes < aligner.rules.word_bytes
        if was_sure and not data:
            return Events.empty(0)
        words = aligner.feed(np.frombuffer(bytearray(data), np.uint8))
        waited = silent_s >= _SILENCE_S or time.monotonic() - self._sure_at_s >= _DOUBT_S
        if waited and not (was_sure or len(words)):
            words = aligner.feed(np.empty(0, np.uint8), decide=True)
        if was_sure or len(words):
            self._sure_at_s = time.monotonic()
        if self._on_words:
            self._on_words(words, decoder)
        events = decoder.decode(words)
        return replace(events, until_us=decoder.time_us) if len(words) else events

    def finish(self) -> Events:
        """The last events, at the stream's end."""
        events = self.feed(b"")
        return Events.join([events, self._decoder.finish()]) if self._decoder else events

    def _silence(self, data: bytes) -> float:
        now_s = time.monotonic()
        self._heard_at_s = now_s if data else self._heard_at_s
        return now_s - self._heard_at_s
