"""Prophesee RAW files and streams: a header of `% key value` lines, then sensor words."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from io import BufferedReader
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.codecs.evt2 import HIGH_BITS, TIME_HIGH, Evt2Decoder
from footfall.events.codecs.sync import ANY_SENSOR, WordAligner
from footfall.events.errors import InputError
from footfall.events.formats.records import header_date, read_header
from footfall.events.options import WORD_FORMATS, ReadOptions
from footfall.events.sensors import GEN1, GENX320, HD, VGA, camera_size
from footfall.events.source import Damage, Reading, Source

TIME_BASE_KEY = "time_base_us"
"""Our own header line: what to add to times that do not fit the words."""

SAMPLE_BYTES = 4096
"""Where a header does not name the encoding, it is told from this many bytes of words."""

_SYSTEMS: dict[int, tuple[Size, str | None]] = {
    **dict.fromkeys((0x08, 0x09, 0x0A, 0x0B, 0x0D, 0x0F), (GEN1, None)),
    **dict.fromkeys((0x15, 0x17, 0x19, 0x1C, 0x1D, 0x21, 0x22, 0x23, 0x29), (VGA, "evt2")),
    **dict.fromkeys((0x97, 0x99, 0xA1, 0xA2), (VGA, "evt2")),
    0x28: (VGA, "evt3"),
    **dict.fromkeys((0x14, 0x34, 0x36), (VGA, None)),
    **dict.fromkeys((0x1A, 0x1F, 0x27, 0x9A), (HD, "evt2")),
    **dict.fromkeys((0x1E, 0x2E, 0x30, 0x31, 0x32), (HD, "evt3")),
    **dict.fromkeys((0x20, 0x35, 0x3A, 0x42), (HD, None)),
    **dict.fromkeys((0x37, 0x3B, 0x40), (GENX320, None)),
}
"""The sensor behind each `system_ID`, and its encoding where OpenEB assumes one."""


class WordDecoder(Protocol):
    @property
    def untimed(self) -> int: ...

    @property
    def time_us(self) -> int | None: ...

    def feed(self, words: NDArray[Any]) -> Events: ...


def word_decoder(word_format: str) -> WordDecoder:
    if word_format.startswith("evt21"):
        from footfall.events.codecs.evt21 import Evt21Decoder

        return Evt21Decoder(legacy=word_format.endswith("legacy"))
    if word_format == "evt3":
        from footfall.events.codecs.evt3 import Evt3Decoder

        return Evt3Decoder()
    if word_format == "evt4":
        from footfall.events.codecs.evt4 import Evt4Decoder

        return Evt4Decoder()
    return Evt2Decoder()


@dataclass(frozen=True, kw_only=True)
class RawHeader:
    word_format: str
    size: Size | None = None
    size_from: str = "file"
    base_us: int = 0
    date: datetime | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, fields: dict[str, str], start: bytes, options: ReadOptions) -> "RawHeader":
        """From the header's `fields` and, for what those leave open, the `start` of the words."""
        base = fields.get(TIME_BASE_KEY, "0")
        if not re.fullmatch(r"-?[0-9]{1,18}", base):
            raise InputError(f"its header's {TIME_BASE_KEY} is not a time. Correct that line.")
        word_format, notes = named_format(fields, options), []
        if not word_format and _named(fields) == "evt21":
            word_format = _order_of_halves(start)
        if not word_format:
            if not (word_format := guess_format(start)):
                raise InputError(
                    "no header says how its words are encoded. If it is a RAW recording, "
                    f"give --word-format {'|'.join(WORD_FORMATS)}."
                )
            notes.append(
                f"no header names its encoding; the words are {word_format}. "
                "Use --word-format if that is wrong."
            )
        size = stated_size(fields)
        return cls(
            word_format=word_format,
            size=size or _camera_size(fields),
            size_from="file" if size else "camera",
            base_us=int(base),
            date=header_date(fields.get("date", "")),
            notes=tuple(notes),
        )

    def source(self, **details: Any) -> Source:
        format = self.word_format.removesuffix("-legacy")
        return Source(
            format=format,
            size=self.size,
            size_from=self.size_from,
            notes=self.notes,
            date=self.date,
            **details,
        )


class RawDecoder:
    """The bytes after a header to events, in pieces of any length, with some bytes lost or not."""

    def __init__(self, header: RawHeader, size: Size | None, damage: Damage) -> None:
        sizes = [each for each in (header.size, size) if each and min(each) > 0] or [ANY_SENSOR]
        self._size = Size(*map(max, zip(*sizes, strict=True)))
        self.aligner = WordAligner(header.word_format, self._size)
        self._decoder = word_decoder(header.word_format)
        self._header, self._damage = header, damage

    @property
    def time_us(self) -> int | None:
        time_us = self._decoder.time_us
        return None if time_us is None else time_us + self._header.base_us

    def decode(self, words: NDArray[Any]) -> Events:
        """The events of words that come from `aligner`."""
        self._refuse_if_invalid(SAMPLE_BYTES)
        events = self._decoder.feed(words)
        if self._header.base_us:
            np.add(events.t, self._header.base_us, out=events.t)
        self._damage.untimed, self._damage.resyncs = self._decoder.untimed, self.aligner.resyncs
        return events

    def finish(self) -> Events:
        events = self.decode(self.aligner.feed(np.empty(0, np.uint8), decide=True))
        self._refuse_if_invalid(64)
        self._damage.cut_short |= self.aligner.held_bytes > 0
        return events

    def _refuse_if_invalid(self, least_words: int) -> None:
        if 5 * self.aligner.bad > 2 * max(self.aligner.words, least_words):
            raise InputError(
                f"many of its words are not {self._header.word_format}, or have coordinates "
                f"outside a {self._size} sensor. Give the true --word-format or --size."
            )


def open_raw(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        fields, rest = read_fields(stream)
        offset = stream.seek(stream.tell() - len(rest))
        header = RawHeader.of(fields, stream.read(SAMPLE_BYTES), options)

    def blocks(reading: Reading) -> Iterator[Events]:
        decoder, total = RawDecoder(header, reading.size, reading.damage), path.stat().st_size
        # An event takes about three of EVT3's short words.
        event_bytes = {2: 6, 4: 4, 8: 8}[decoder.aligner.rules.word_bytes]
        buffer = np.empty(reading.chunk_events * event_bytes, np.uint8)
        with path.open("rb") as stream:
            stream.seek(offset)
            while count := stream.readinto(buffer.data):
                reading.progress = stream.tell() / total
                yield decoder.decode(decoder.aligner.feed(buffer[:count]))
        yield decoder.finish()

    return header.source(blocks=blocks)


def read_fields(stream: BufferedReader) -> tuple[dict[str, str], bytes]:
    """A Prophesee header's values by lower-case key, and the bytes read past it."""
    lines, rest = read_header(stream, b"%", b"% end")
    pairs = (line.lower().partition(" ") for line in lines)
    fields = {key: value.strip() for key, _, value in pairs}
    name, *settings = fields.get("format", "").split(";")
    fields |= {key: value for key, _, value in (item.partition("=") for item in settings)}
    return fields | {"format": name}, rest


def stated_size(fields: dict[str, str]) -> Size | None:
    """The size that a header gives in figures."""
    text = fields.get("geometry")
    if "width" in fields and "height" in fields:
        text = f"{fields['width']}x{fields['height']}"
    if text is None:
        return None
    if not (match := re.fullmatch(r"(-?\d{1,18})\s*x\s*(-?\d{1,18})", text, re.ASCII)):
        return Size(0, 0)
    return Size(int(match[1]), int(match[2]))


def named_format(fields: dict[str, str], options: ReadOptions) -> str | None:
    """The encoding, if the options or the header settle it."""
    if options.word_format:
        return options.word_format
    if (name := _named(fields)) == "evt21":
        order = fields.get("endianness")
        return order and ("evt21-legacy" if order == "legacy" else name)
    if name == "evt":
        return _system(fields)[1]
    if name not in WORD_FORMATS:
        raise InputError(
            f"its words are {name[:20]!r}, and only EVT2, EVT2.1, EVT3 and EVT4 can be read. "
            "Record in one of those."
        )
    return name


def guess_format(start: bytes) -> str | None:
    """The first encoding in which nearly all of these bytes are valid, and are events in order."""
    for word_format in WORD_FORMATS:
        aligner = WordAligner(word_format, Size(1280, 960))
        words = aligner.feed(np.frombuffer(bytearray(start), np.uint8), decide=True)
        if len(words) >= 64 and 100 * aligner.bad <= len(words) and not aligner.resyncs:
            decoder = word_decoder(word_format)
            steps = np.diff(decoder.feed(words).t)
            if 2 * decoder.untimed < len(steps) and steps.any() and steps.min() > -100:
                return word_format
    return None


def _named(fields: dict[str, str]) -> str:
    return (fields["format"] or "evt" + fields.get("evt", "")).removesuffix(".0").replace(".", "")


def _order_of_halves(start: bytes) -> str:
    """Where no header gives EVT2.1's word order, the time words do: their mask is empty."""
    halves = np.frombuffer(start, "<u4", len(start) // 8 * 2).reshape(-1, 2)
    legacy, little = np.sum((halves >> HIGH_BITS == TIME_HIGH) & (halves[:, ::-1] == 0), axis=0)
    if legacy == little and len(halves):
        raise InputError(
            "its header does not give the order of EVT2.1's halves. "
            "Give --word-format evt21 or evt21-legacy."
        )
    return "evt21-legacy" if legacy > little else "evt21"


def _system(fields: dict[str, str]) -> tuple[Size | None, str | None]:
    match = re.fullmatch(r"(0x[0-9a-f]{1,8})|[0-9]{1,9}", fields.get("system_id", ""))
    return _SYSTEMS.get(int(match[0], 16 if match[1] else 10) if match else -1, (None, None))


def _camera_size(fields: dict[str, str]) -> Size | None:
    names = (
        fields.get("sensor_name", ""),
        "gen" + fields.get("sensor_generation", ""),
        "gen" + fields.get("generation", ""),
        fields.get("plugin_name", ""),
    )
    return next(filter(None, map(camera_size, names)), _system(fields)[0])
