"""Prophesee DAT files: a header, a type and a size byte, then 8 bytes an event."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.wraps import MicrosecondCounter
from footfall.events.columns import bad_polarity
from footfall.events.errors import InputError
from footfall.events.formats.raw import read_fields, stated_size
from footfall.events.formats.records import file_records, header_date
from footfall.events.options import ReadOptions
from footfall.events.source import Reading, Source

_RECORD = np.dtype("<u8")
_PIXEL_TYPES = (0, 12)


def open_dat(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        fields, rest = read_fields(stream)
        stream.seek(stream.tell() - len(rest))
        kind = stream.read(2)
        offset = stream.tell()
    if len(kind) < 2:
        raise InputError("it is cut short inside its header. Copy it again.")
    if kind[0] not in _PIXEL_TYPES or kind[1] != _RECORD.itemsize:
        raise InputError(
            f"its records are of type {kind[0]} and {kind[1]} bytes, and not pixel events. "
            "Give the recording's _td.dat or _cd.dat file."
        )
    if fields.get("version", "2") != "2":
        raise InputError("only version 2 of DAT can be read. Export it again with a newer tool.")

    def blocks(reading: Reading) -> Iterator[Events]:
        counter = MicrosecondCounter()
        for records in file_records(path, offset, _RECORD, reading):
            events = Events.empty(len(records))
            _decode(records, events.t, events.x, events.y, events.p)
            if (polarity := events.p.max()) > 1:
                raise bad_polarity(polarity)
            counter.unwrap(events.t)
            yield events

    return Source(
        format="dat",
        blocks=blocks,
        size=stated_size(fields),
        date=header_date(fields.get("date", "")),
    )


@njit(cache=True, nogil=True)
def _decode(
    records: NDArray[np.uint64],
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> None:
    for i in range(len(records)):
        record = np.int64(records[i])
        t[i] = record & 0xFFFFFFFF
        x[i] = record >> 32 & 0x3FFF
        y[i] = record >> 46 & 0x3FFF
        p[i] = record >> 60 & 0xF
