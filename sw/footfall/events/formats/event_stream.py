"""Event Stream 2 (`.es`), of a DVS or an ATIS: five bytes an event, with the time as a step."""

import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events, Size
from footfall.events.errors import InputError
from footfall.events.formats.records import CutHeaderError
from footfall.events.options import ReadOptions
from footfall.events.source import Reading, Source

_HEADER = struct.Struct("<12xB2xB2H")
_DVS, _ATIS = 1, 2
_EVENT_BYTES = 5


def open_event_stream(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        head = stream.read(_HEADER.size)
    if len(head) < _HEADER.size:
        raise CutHeaderError
    version, kind, width, height = _HEADER.unpack(head)
    if version != 2 or kind not in (_DVS, _ATIS):
        raise InputError(
            "of Event Stream, only version 2 with DVS or ATIS events can be read. "
            "Convert it with faery."
        )

    def blocks(reading: Reading) -> Iterator[Events]:
        rest, time_us, total = b"", 0, path.stat().st_size
        with path.open("rb") as stream:
            stream.seek(_HEADER.size)
            while block := stream.read(_EVENT_BYTES * reading.chunk_events):
                data = np.frombuffer(rest + block, np.uint8)
                out = Events.empty(len(data) // _EVENT_BYTES)
                used, count, time_us = _decode(data, kind, time_us, out.t, out.x, out.y, out.p)
                rest, reading.progress = data[used:].tobytes(), stream.tell() / total
                # The format counts y from the bottom.
                np.subtract(np.uint16((height - 1) & 0xFFFF), out.y, out=out.y)
                yield out[:count]
        reading.damage.cut_short = bool(rest)

    return Source(format="es", blocks=blocks, size=Size(width, height))


@njit(cache=True, nogil=True)
def _decode(
    data: NDArray[np.uint8],
    kind: int,
    time_us: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> tuple[int, int, int]:
    """An event's first byte is its step and then `kind` bits of flags. The largest step stands for
    a byte of its own, which adds that step as many times as its flags say."""
    at = n = 0
    longest = 0xFF >> kind
    while at < len(data):
        step, flags = np.int64(data[at]) >> kind, np.int64(data[at]) & (1 << kind) - 1
        if step == longest:
            time_us, at = time_us + longest * int(flags), at + 1
            continue
        if at + _EVENT_BYTES > len(data):
            break
        time_us += int(step)
        t[n], p[n] = time_us, flags >> kind - 1
        x[n], y[n] = data[at + 1] + 256 * data[at + 2], data[at + 3] + 256 * data[at + 4]
        # An ATIS also reports its exposure measurements.
        n, at = n + (kind == _DVS or not flags & 1), at + _EVENT_BYTES
    return at, n, time_us
