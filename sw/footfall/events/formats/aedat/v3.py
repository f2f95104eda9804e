"""cAER's AEDAT 3.1: a text header, then packets that each hold one type of record."""

import os
import re
import struct
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path

import numpy as np

from footfall.events.arrays import Events
from footfall.events.codecs.libcaer import POLARITY_EVENT, polarity_events
from footfall.events.errors import InputError
from footfall.events.formats.records import MAX_PACKET_BYTES, header_date, read_header
from footfall.events.options import ReadOptions
from footfall.events.sensors import camera_size
from footfall.events.source import Reading, Source

_PACKET = struct.Struct("<2h6i")
_POLARITY = 1


def open_aedat3(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        lines, rest = read_header(stream, b"#", b"#!end-header")
        offset = stream.tell() - len(rest)
    compressed = any(line.startswith("Format:") and not line.endswith("RAW") for line in lines)
    if lines[:1] != ["!AER-DAT3.1"] or compressed:
        raise InputError("of AEDAT 3, only uncompressed 3.1 can be read. Convert it with DV.")
    named = filter(None, (re.fullmatch(r"(-?)Source ([0-9]{1,5}): (.*)", line) for line in lines))
    matches = list(named)
    cameras = {match[2]: match[3] for match in matches if not match[1]}
    number = int(options.pick_stream(list(cameras))) if len(cameras) > 1 else None
    # A file that was logged again names its first source behind a minus sign.
    names = [cameras[str(number)]] if number is not None else [match[3] for match in matches]

    def blocks(reading: Reading) -> Iterator[Events]:
        with path.open("rb") as stream:
            stream.seek(offset)
            for overflow, data in _gathered(_polarity_packets(stream, number, reading), reading):
                records = np.frombuffer(data, POLARITY_EVENT)
                yield polarity_events(records, overflow << 31, only_valid=True)

    size = next(filter(None, map(camera_size, names)), None)
    dates = (header_date(line.removeprefix("Start-Time:")) for line in lines)
    date = next(filter(None, dates), None)
    return Source(format="aedat3", blocks=blocks, size=size, size_from="camera", date=date)


def _polarity_packets(
    stream: BufferedReader, source: int | None, reading: Reading
) -> Iterator[tuple[int, bytes]]:
    total = os.fstat(stream.fileno()).st_size
    while head := stream.read(_PACKET.size):
        if len(head) < _PACKET.size:
            reading.damage.cut_short = True
            return
        kind, origin, item_bytes, _, overflow, capacity, count, _ = _PACKET.unpack(head)
        length = item_bytes * capacity
        sound = item_bytes == 8 if kind == _POLARITY else item_bytes > 0
        if not (sound and 0 <= count <= capacity and length <= MAX_PACKET_BYTES):
            raise InputError(
                f"the packet at byte {stream.tell() - len(head):,} has an impossible length. "
                "Copy the file again."
            )
        end = stream.tell() + length
        reading.progress = min(end / total, 1.0)
        if kind == _POLARITY and source in (None, origin):
            data = stream.read(min(count * item_bytes, total - stream.tell()))
            yield overflow, data[: len(data) - len(data) % item_bytes]
        reading.damage.cut_short |= end > total
        stream.seek(end)


def _gathered(
    packets: Iterator[tuple[int, bytes]], reading: Reading
) -> Iterator[tuple[int, bytes]]:
    """Join small packets that share their time's high bits, to decode many events a call."""
    held, held_overflow = bytearray(), 0
    for overflow, data in packets:
        if overflow != held_overflow or len(held) >= 2 * reading.chunk_events:
            yield held_overflow, bytes(held)
            held, held_overflow = bytearray(), overflow
        held += data
    yield held_overflow, bytes(held)
