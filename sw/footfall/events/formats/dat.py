"""Prophesee DAT files: a header, a type and a size byte, then 8 bytes an event."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.wraps import MicrosecondCounter
from footfall.events.columns.layout import bad_polarity
from footfall.events.errors import InputError
from footfall.events.formats.raw import read_fields, stated_size
from footfall.events.formats.records import CutHeaderError, file_records, header_date
from footfall.events.options import ReadOptions
from footfall.events.source import Reading, Source

_RECORD = np.dtype("<u8")
_PIXEL_TYPES = (0, 12)
_FIELD_BITS = {"0": (9, 8, 1), "1": (9, 8, 1), "2": (14, 14, 4)}
"""The bits of x, y and polarity in each version."""


def open_dat(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        fields, rest = read_fields(stream)
        stream.seek(stream.tell() - len(rest))
        kind = stream.read(2)
        offset = stream.tell()
    if len(kind) < 2:
        raise CutHeaderError
    if kind[0] not in _PIXEL_TYPES or kind[1] != _RECORD.itemsize:
        raise InputError(
            f"its records are of type {kind[0]} and {kind[1]} bytes, and not pixel events. "
            "Give the recording's _td.dat or _cd.dat file."
        )
    version = fields.get("version") or _version_of(
        next(file_records(path, offset, _RECORD, Reading()), None)
    )
    if version not in _FIELD_BITS:
        raise InputError("only versions 0 to 2 of DAT can be read. Export it again as RAW.")

    def blocks(reading: Reading) -> Iterator[Events]:
        counter = MicrosecondCounter()
        for records in file_records(path, offset, _RECORD, reading):
            events = Events.empty(len(records))
            _decode(records, *_FIELD_BITS[version], events.t, events.x, events.y, events.p)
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


def _version_of(records: NDArray[np.uint64] | None) -> str:
    """A header with no version is of the first, but other programs leave it out of the second."""
    return "2" if records is None or 10 * np.count_nonzero(records >> 50) > len(records) else "1"


@njit(cache=True, nogil=True)
def _decode(
    records: NDArray[np.uint64],
    x_bits: int,
    y_bits: int,
    p_bits: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> None:
    for i in range(len(records)):
        record = np.int64(records[i])
        t[i] = record & 0xFFFFFFFF
        x[i] = record >> 32 & (1 << x_bits) - 1
        y[i] = record >> (32 + x_bits & 63) & (1 << y_bits) - 1
        p[i] = record >> (32 + x_bits + y_bits & 63) & (1 << p_bits) - 1
