"""The messages of a bag that is cut short. rosbags needs the index, which is at the end."""

import bz2
import struct
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import IO, NamedTuple

import lz4.frame
from rosbags.rosbag2.storage_mcap import zstd

from footfall.events.errors import InputError
from footfall.events.formats.records import MAX_PACKET_BYTES

_BAG_MAGIC_BYTES, _MCAP_MAGIC = 13, b"\x89MCAP0\r\n"
_DECOMPRESSORS = {
    b"bz2": bz2.BZ2Decompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"zstd": zstd.ZstdDecompressor,
}


class Record(NamedTuple):
    """A message on a topic, or with no `data` the news that there is such a topic."""

    topic: str
    kind: str
    data: bytes | None = None


def is_cut(path: Path) -> bool:
    with path.open("rb") as stream:
        if stream.read(len(_MCAP_MAGIC)) == _MCAP_MAGIC:
            stream.seek(max(path.stat().st_size - len(_MCAP_MAGIC), 1))
            return stream.read() != _MCAP_MAGIC
        stream.seek(0)
        if not stream.read(_BAG_MAGIC_BYTES).startswith(b"#ROSBAG"):
            return False
        header = _fields(_sized(stream))
        index = int.from_bytes(header[b"index_pos"], "little")
        stream.seek(min(index, path.stat().st_size))
        entries = sum(
            struct.unpack("<I", header[key])[0] for key in (b"conn_count", b"chunk_count")
        )
        for _ in range(2 * entries):
            length = stream.read(4)
            if len(length) < 4:
                return True
            stream.seek(int.from_bytes(length, "little"), 1)
        return not 0 < index <= stream.tell() <= path.stat().st_size


def salvage(stream: IO[bytes]) -> Iterator[Record]:
    """The records in the order of the file. The last message may be incomplete."""
    if stream.read(len(_MCAP_MAGIC)) == _MCAP_MAGIC:
        return _mcap_records(stream, {}, {}, nested=False)
    stream.seek(_BAG_MAGIC_BYTES)
    return _bag_records(stream, {}, nested=False)


def _read(stream: IO[bytes], length: int) -> bytes:
    if length > MAX_PACKET_BYTES:
        raise InputError(f"a record claims an impossible {length:,} bytes. Copy the file again.")
    return stream.read(length)


def _sized(stream: IO[bytes], length_bytes: int = 4) -> bytes:
    length = stream.read(length_bytes)
    return _read(stream, int.from_bytes(length, "little")) if len(length) == length_bytes else b""


def _fields(header: bytes) -> dict[bytes, bytes]:
    stream = BytesIO(header)
    return dict(field.partition(b"=")[::2] for field in iter(lambda: _sized(stream), b""))


def _unpacked(compression: bytes, data: bytes) -> IO[bytes]:
    if compression in (b"", b"none"):
        return BytesIO(data)
    return BytesIO(_DECOMPRESSORS[compression]().decompress(data, MAX_PACKET_BYTES))


def _bag_records(stream: IO[bytes], topics: dict[bytes, Record], nested: bool) -> Iterator[Record]:
    while header := _fields(_sized(stream)):
        data, operation = _sized(stream), header.get(b"op")
        if operation == b"\x05" and not nested and b"compression" in header:
            # The recorder writes a chunk's length last, so one that it never closed has none.
            data = data or stream.read(MAX_PACKET_BYTES)
            if data:
                yield from _bag_records(_unpacked(header[b"compression"], data), topics, True)
        elif operation == b"\x07" and b"md5sum" in (about := _fields(data)) and b"type" in about:
            kind = about[b"type"].decode().replace("/", "/msg/")
            yield topics.setdefault(header[b"conn"], Record(header[b"topic"].decode(), kind))
        elif operation == b"\x02" and data and header[b"conn"] in topics:
            yield topics[header[b"conn"]]._replace(data=data)


def _mcap_records(
    stream: IO[bytes], kinds: dict[bytes, str], topics: dict[bytes, Record], nested: bool
) -> Iterator[Record]:
    while operation := stream.read(1):
        body = BytesIO(_sized(stream, 8))
        if operation == b"\x03":
            key = body.read(2)
            kinds.setdefault(key, _sized(body).decode())
        elif operation == b"\x04":
            key, kind = body.read(2), kinds.get(body.read(2), "")
            topic = _sized(body).decode()
            if body.read(1):
                yield topics.setdefault(key, Record(topic, kind))
        elif operation == b"\x05" and (key := body.read(22)[:2]) in topics:
            yield topics[key]._replace(data=body.read())
        elif operation == b"\x06" and not nested:
            body.seek(28)
            compression = _sized(body)
            if data := _sized(body, 8):
                yield from _mcap_records(_unpacked(compression, data), kinds, topics, True)
