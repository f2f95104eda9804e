"""Files that are a text header and then records of one size: RAW, DAT and AEDAT 2."""

from collections.abc import Iterator
from datetime import datetime
from io import BufferedReader
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError
from footfall.events.source import Reading

MAX_HEADER_BYTES = 1 << 22
MAX_PACKET_BYTES = 1 << 28
"""No recorder writes a longer packet, so such a length is a lie and not a sign of a cut."""

_MAX_LINE_BYTES = 1 << 16
_BINARY = bytes(set(range(32)) - set(b"\t\r\n"))


class CutHeaderError(InputError):
    def __init__(self, message: str = "it is cut short inside its header. Copy it again.") -> None:
        super().__init__(message)


def read_header(stream: BufferedReader, mark: bytes, last: bytes) -> tuple[list[str], bytes]:
    """The text lines that begin with `mark`, up to one that begins with `last`.

    Also returns what was read past them. Many files have no last line, and a record may begin with
    the mark by chance: so a header line must be text, and longer than a record could fake.
    """
    lines: list[str] = []
    total = 0
    while stream.peek(1)[:1] == mark:
        line = stream.readline(_MAX_LINE_BYTES)
        long_enough = len(line) > 4 or stream.peek(1)[:1] == mark
        if line.translate(None, _BINARY) != line or not (line[:4].isascii() and long_enough):
            return lines, line
        if not line.endswith(b"\n"):
            raise CutHeaderError
        total += len(line)
        if total > MAX_HEADER_BYTES:
            raise InputError("its header has no end. Is it a recording?")
        lines.append(line[1:].decode("utf-8", "replace").strip())
        if line.lower().rstrip() == last:
            break
    return lines, b""


def header_date(text: str) -> datetime | None:
    """From "2024-05-06 14:00:00", which AEDAT 3 follows with "(TZ+0200)"."""
    try:
        return datetime.fromisoformat(text.strip().replace(" (TZ", "").removesuffix(")"))
    except ValueError:
        return None


def file_records(
    path: Path, offset: int, dtype: np.dtype[Any], reading: Reading
) -> Iterator[NDArray[Any]]:
    """The records of a file from `offset` on. Each array is overwritten by the next."""
    buffer, total = np.empty(reading.chunk_events * dtype.itemsize, np.uint8), path.stat().st_size
    with path.open("rb") as stream:
        stream.seek(offset)
        while count := stream.readinto(buffer.data):
            reading.progress = stream.tell() / total
            reading.damage.cut_short |= count % dtype.itemsize > 0
            if count >= dtype.itemsize:
                yield buffer[: count - count % dtype.itemsize].view(dtype)
