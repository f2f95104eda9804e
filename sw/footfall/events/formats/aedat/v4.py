"""iniVation's AEDAT 4: a header, then packets that each hold one compressed FlatBuffer."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import lz4.frame
import numpy as np
import zstandard
from flatbuffers import number_types
from flatbuffers.table import Table
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError, parsing
from footfall.events.formats.records import MAX_HEADER_BYTES, MAX_PACKET_BYTES, CutHeaderError
from footfall.events.options import ReadOptions
from footfall.events.source import Damage, GreyFrame, Reading, Source

_MAGIC_BYTES = 14
_PACKET = struct.Struct("<iI")
_UINT32 = struct.Struct("<I")
_NONE, _LZ4_HIGH = 0, 2
_FRAME_CHANNELS = {0: 1, 2: 1, 16: 3, 18: 3, 24: 4, 26: 4}
"""By OpenCV's number for the type of a pixel, in which 2 stands for 16 bits."""


@dataclass(frozen=True, kw_only=True)
class Header:
    """`end` is where the index after the packets starts, or -1. The streams are the chosen ones."""

    compression: int
    end: int
    size: Size
    event_stream: int
    frame_stream: int | None

    @classmethod
    def of(cls, data: bytes, options: ReadOptions) -> "Header":
        with parsing("AEDAT 4"):
            table = _root(data, 0)
            about = ElementTree.fromstring(table.String(table.Pos + table.Offset(_slot(2))))
            streams: dict[str | None, dict[int, ElementTree.Element]] = {}
            for node in about.iterfind("node[@name='outInfo']/node"):
                kind = node.findtext("attr[@key='typeIdentifier']")
                streams.setdefault(kind, {})[int(node.attrib["name"])] = node
            cameras, pictures = sorted(streams.get("EVTS", ())), sorted(streams.get("FRME", ()))
            if not cameras:
                raise InputError("it has no stream of events. Record with the events output on.")
            number = int(options.pick_stream([str(number) for number in cameras]))
            sides = (f"node[@name='info']/attr[@key='size{axis}']" for axis in "XY")
            # With several cameras, the frames go with the events that stand in the same place.
            paired = len(pictures) >= len(cameras)
            return cls(
                compression=table.GetSlot(_slot(0), _NONE, number_types.Int32Flags),
                end=table.GetSlot(_slot(1), -1, number_types.Int64Flags),
                size=Size(*(int(streams["EVTS"][number].findtext(side, "")) for side in sides)),
                event_stream=number,
                frame_stream=pictures[cameras.index(number)] if paired else None,
            )

    def events(self, packets: Iterable[bytes], count: int) -> Iterator[Events]:
        """The events of these packets, in blocks of about `count`."""
        out, n = Events.empty(count), 0
        for packet in self._unpacked(packets, b"EVTS"):
            data = np.frombuffer(packet, np.uint8)
            while (end := _append(data, n, out.t, out.x, out.y, out.p)) > len(out):
                yield out[:n]
                out, n = Events.empty(max(count, end - n)), 0
            if end < 0:
                raise ValueError("a packet's events lie outside it")
            n = end
        yield out[:n]

    def grey_frames(self, packets: Iterable[bytes]) -> Iterator[GreyFrame]:
        return map(self._grey_frame, self._unpacked(packets, b"FRME"))

    @staticmethod
    def _grey_frame(packet: bytes) -> GreyFrame:
        table = _root(packet, _UINT32.size)
        kind = table.GetSlot(_slot(5), 0, number_types.Int8Flags)
        width, height = (table.GetSlot(_slot(n), 0, number_types.Int16Flags) for n in (6, 7))
        pixels = table.GetVectorAsNumpy(number_types.Uint8Flags, table.Offset(_slot(10)))
        pixels = (pixels[1::2] if kind & 2 else pixels).reshape(
            height, width, _FRAME_CHANNELS[kind]
        )
        grey = np.rint(pixels[..., :3] @ [0.114, 0.587, 0.299]) if kind >> 3 else pixels[..., 0]
        return table.GetSlot(_slot(0), 0, number_types.Int64Flags), np.array(grey, np.uint8)

    def _unpacked(self, packets: Iterable[bytes], identifier: bytes) -> Iterator[bytes]:
        context, zstd, room = lz4.frame.create_decompression_context(), None, 1 << 18
        for packet in packets:
            if self.compression > _LZ4_HIGH:
                zstd = zstd or zstandard.ZstdDecompressor()
                packet = zstd.stream_reader(packet).read(MAX_PACKET_BYTES)
            elif self.compression != _NONE:
                plain, _, whole = lz4.frame.decompress_chunk(context, packet, room)
                if not whole:
                    lz4.frame.reset_decompression_context(context)
                    plain = lz4.frame.decompress(packet)
                packet = plain
            if packet[8:12] != identifier:
                raise ValueError("a packet is not of its stream's type")
            yield packet


def _root(data: bytes, at: int) -> Table:
    return Table(data, at + _UINT32.unpack_from(data, at)[0])


def _slot(field: int) -> int:
    return 4 + 2 * field


@njit(cache=True, nogil=True)
def _append(
    data: NDArray[np.uint8],
    n: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> int:
    """Add a packet's events from index `n` on, if they fit. Return where they end, or -1.

    They are the vector in the first field of the packet's table. Each has 8 bytes of time, and
    then x, y, polarity and padding.
    """
    table = 4 + _int32(data, 4)
    fields = table - _int32(data, table)
    place = _int32(data, fields + 4) & 0xFFFF
    if _int32(data, fields) & 0xFFFF < 6 or not place:
        return n if 0 < fields < len(data) - 4 else -1
    vector = table + place + _int32(data, table + place)
    count = _int32(data, vector)
    if vector < 0 or count < 0 or vector + 4 + 16 * count > len(data):
        return -1
    if n + count <= len(t):
        halves = data[vector + 4 : vector + 4 + 16 * count].view(np.int64)
        t, x, y, p = t[n:], x[n:], y[n:], p[n:]
        for i in range(count):
            rest = halves[2 * i + 1]
            t[i], x[i], y[i], p[i] = halves[2 * i], rest, rest >> 16, rest >> 32 & 0xFF != 0
    return n + count


@njit(cache=True, nogil=True)
def _int32(data: NDArray[np.uint8], at: int) -> int:
    return int(data[at : at + 4].view(np.int32)[0]) if 0 <= at <= len(data) - 4 else 0


def _checked_length(length: int, limit: int, what: str) -> int:
    if length > limit:
        raise InputError(f"{what} claims an impossible {length:,} bytes. Is it sound AEDAT 4?")
    return length


def open_aedat4(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        stream.seek(_MAGIC_BYTES)
        stated = int.from_bytes(stream.read(_UINT32.size), "little")
        data = stream.read(_checked_length(stated, MAX_HEADER_BYTES, "its header"))
        if len(data) < max(stated, 1):
            raise CutHeaderError
        header, start = Header.of(data, options), stream.tell()

    def packets(wanted: int | None, reading: Reading) -> Iterator[bytes]:
        at, total = start, path.stat().st_size
        with path.open("rb", buffering=0) as stream:
            while at != (total if header.end < 0 else header.end):
                stream.seek(at)
                number, length = _PACKET.unpack(
                    stream.read(_PACKET.size).ljust(_PACKET.size, b"\0")
                )
                at += _PACKET.size + _checked_length(length, MAX_PACKET_BYTES, "a packet")
                if at > total:
                    reading.damage.cut_short = True
                    return
                reading.progress = at / total
                if number == wanted:
                    yield stream.read(length)

    def blocks(reading: Reading) -> Iterator[Events]:
        with parsing("AEDAT 4"):
            yield from header.events(packets(header.event_stream, reading), reading.chunk_events)

    def grey_frames() -> Iterator[GreyFrame]:
        with parsing("AEDAT 4"):
            yield from header.grey_frames(packets(header.frame_stream, Reading()))

    frames = None if header.frame_stream is None else grey_frames
    return Source(format="aedat4", blocks=blocks, size=header.size, grey_frames=frames)


class PacketStream:
    """The header and the packets of a network stream, in pieces of any length."""

    def __init__(self, options: ReadOptions) -> None:
        self.damage = Damage()
        self.header: Header | None = None
        self._options = options
        self._held = bytearray()

    def read_header(self, data: bytes, *, final: bool = False) -> None:
        self._held += data
        if len(self._held) >= _UINT32.size:
            stated = _UINT32.unpack_from(self._held)[0]
            end = _UINT32.size + _checked_length(stated, MAX_HEADER_BYTES, "its header")
            if len(self._held) >= end:
                self.header = Header.of(bytes(self._held[_UINT32.size : end]), self._options)
                del self._held[:end]
        if final and not self.header:
            raise CutHeaderError("it sent no whole header. Is it iniVation's network stream?")

    def feed(self, data: bytes) -> Events:
        assert self.header
        self._held += data
        packets = []
        while len(self._held) >= _PACKET.size:
            number, length = _PACKET.unpack_from(self._held)
            end = _PACKET.size + _checked_length(length, MAX_PACKET_BYTES, "a packet")
            if len(self._held) < end:
                break
            if number == self.header.event_stream:
                packets.append(bytes(self._held[_PACKET.size : end]))
            del self._held[:end]
        with parsing("AEDAT 4"):
            return Events.join(self.header.events(packets, 1 << 12))

    def finish(self) -> Events:
        events = self.feed(b"")
        self.damage.cut_short = bool(self._held)
        return events
