"""Prophesee RAW files and streams: a header of `% key value` lines, then sensor words."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.codecs.evt2 import HIGH_BITS, TIME_HIGH, Evt2Decoder
from footfall.events.errors import InputError
from footfall.events.formats.records import file_records, read_header, stream_records
from footfall.events.options import WORD_FORMATS, ReadOptions
from footfall.events.sensors import GEN1, HD, VGA, camera_size
from footfall.events.source import Reading, Source

TIME_BASE_KEY = "time_base_us"
"""Our own header line: what to add to times that do not fit the words."""

_SYSTEMS = {
    **dict.fromkeys((0x08, 0x09, 0x0A, 0x0B, 0x0D, 0x0F), GEN1),
    **dict.fromkeys((0x14, 0x15, 0x17, 0x19, 0x1C, 0x21, 0x22, 0x23, 0x28, 0x29, 0x34, 0x36), VGA),
    **dict.fromkeys((0x1A, 0x1E, 0x1F, 0x20, 0x27, 0x30, 0x31, 0x32, 0x35, 0x3A), HD),
    0x40: Size(320, 320),
}
"""The sensor behind each `system_ID`, as OpenEB numbers them."""


class WordDecoder(Protocol):
    word: np.dtype[Any]

    @property
    def untimed(self) -> int: ...

    def feed(self, words: NDArray[Any]) -> Events: ...


def word_decoder(word_format: str) -> WordDecoder:
    if word_format.startswith("evt21"):
        from footfall.events.codecs.evt21 import Evt21Decoder

        return Evt21Decoder(legacy=word_format.endswith("legacy"))
    if word_format == "evt3":
        from footfall.events.codecs.evt3 import Evt3Decoder

        return Evt3Decoder()
    return Evt2Decoder()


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


def open_raw(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        fields, rest = read_fields(stream)
        offset = stream.tell() - len(rest)
        start = rest + stream.read(4096)
    return _source(fields, start, options, lambda word, r: file_records(path, offset, word, r))


def open_raw_stream(stream: BufferedReader, options: ReadOptions) -> Source:
    if not stream.peek(1):
        raise InputError("the stream is empty. Pipe a RAW recording into it.")
    fields, rest = read_fields(stream)
    start = rest + stream.peek(1)
    source = _source(fields, start, options, lambda word, r: stream_records(stream, word, r, rest))
    return replace(source, read_once=True)


def _source(
    fields: dict[str, str],
    start: bytes,
    options: ReadOptions,
    records: Callable[[np.dtype[Any], Reading], Iterator[NDArray[Any]]],
) -> Source:
    word_format = options.word_format or _word_format(fields, start)
    base = fields.get(TIME_BASE_KEY, "0")
    if not re.fullmatch(r"-?[0-9]{1,18}", base):
        raise InputError(f"its header's {TIME_BASE_KEY} is not a time. Correct that line.")
    base_us = int(base)

    def blocks(reading: Reading) -> Iterator[Events]:
        decoder = word_decoder(word_format)
        for words in records(decoder.word, reading):
            events = decoder.feed(words)
            if base_us:
                np.add(events.t, base_us, out=events.t)
            reading.damage.untimed = decoder.untimed
            yield events

    size = stated_size(fields)
    return Source(
        format=word_format.removesuffix("-legacy"),
        blocks=blocks,
        size=size or _camera_size(fields),
        size_from="file" if size else "camera",
    )


def _word_format(fields: dict[str, str], start: bytes) -> str:
    named = fields["format"] or "evt" + fields.get("evt", "")
    name = named.removesuffix(".0").replace(".", "")
    if name == "evt21":
        order = fields.get("endianness") or _order_of_halves(start)
        return "evt21-legacy" if order == "legacy" else name
    if name in WORD_FORMATS:
        return name
    if name != "evt":
        raise InputError(
            f"its words are {named[:20]!r}, and only EVT2, EVT2.1 and EVT3 can be read. "
            "Record in one of those."
        )
    raise InputError(
        "no header says how its words are encoded. If it is a RAW recording, "
        f"give --word-format {'|'.join(WORD_FORMATS)}."
    )


def _order_of_halves(start: bytes) -> str:
    """Where no header gives EVT2.1's word order, the time words do: their mask is empty."""
    halves = np.frombuffer(start, "<u4", len(start) // 8 * 2).reshape(-1, 2)
    legacy, little = np.sum((halves >> HIGH_BITS == TIME_HIGH) & (halves[:, ::-1] == 0), axis=0)
    if legacy == little and len(halves):
        raise InputError(
            "its header does not give the order of EVT2.1's halves. "
            "Give --word-format evt21 or evt21-legacy."
        )
    return "legacy" if legacy > little else "little"


def _camera_size(fields: dict[str, str]) -> Size | None:
    names = (
        fields.get("sensor_name", ""),
        "gen" + fields.get("sensor_generation", ""),
        "gen" + fields.get("generation", ""),
        fields.get("plugin_name", ""),
    )
    system = fields.get("system_id", "")
    by_system = _SYSTEMS.get(int(system)) if re.fullmatch(r"[0-9]{1,9}", system) else None
    return next(filter(None, map(camera_size, names)), by_system)
