"""jAER's AEDAT 2.0: big-endian pairs of an address and a time, from a DVS or a DAVIS."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.wraps import MicrosecondCounter
from footfall.events.errors import InputError
from footfall.events.formats.records import file_records, read_header
from footfall.events.options import ReadOptions
from footfall.events.sensors import DVS128, VGA, camera_size
from footfall.events.source import Reading, Source

_RECORD = np.dtype("<u8")
_CAMERAS = "DVS128", "DAVIS", "DVS640"
_DVS128, _DAVIS, _DVS640 = range(3)


def open_aedat2(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        lines, rest = read_header(stream, b"#", b"#end of ascii header")
        offset = stream.tell() - len(rest)
    if lines[:1] != ["!AER-DAT2.0"]:
        raise InputError("only AEDAT 2.0, 3.1 and 4.0 can be read. Convert it with DV or jAER.")
    chip = next((line.rpartition(".")[2] for line in lines if line.startswith("AEChip:")), "")
    if chip and re.search("multi|stereo|cochlea|explorer|xplorer", chip, re.IGNORECASE):
        raise InputError(
            f"its chip is {chip[:50]}, and only one DVS128, DVS640 or DAVIS can be read from "
            "AEDAT 2. Export one camera's events as .npz or a table."
        )
    sample = next(file_records(path, offset, _RECORD, Reading(4096)), np.empty(0, _RECORD))
    size = camera_size(chip)
    is_dvs = "davis" not in chip.lower() and size in (DVS128, VGA)
    named = (_DVS128 if size == DVS128 else _DVS640) if is_dvs else _DAVIS
    layout, notes = _layout_of(sample.view(">u4")[::2], named if size else None), []
    if not size or layout != named:
        size = {_DVS128: DVS128, _DVS640: VGA}.get(layout)
        camera = _CAMERAS[layout]
        notes.append(f"its header does not name its chip; the addresses are those of a {camera}.")

    def blocks(reading: Reading) -> Iterator[Events]:
        counter = MicrosecondCounter()
        for records in file_records(path, offset, _RECORD, reading):
            out = Events.empty(len(records))
            events = out[: _decode(records, layout, out.t, out.x, out.y, out.p)]
            counter.unwrap(events.t)
            # jAER mirrors x and counts y from the bottom. What lies outside stays outside.
            if sensor := size or reading.size:
                np.subtract(np.uint16(sensor.width - 1), events.x, out=events.x)
                np.subtract(np.uint16(sensor.height - 1), events.y, out=events.y)
            yield events

    return Source(format="aedat2", blocks=blocks, size=size, size_from="camera", notes=tuple(notes))


def _layout_of(addresses: NDArray[np.uint32], named: int | None) -> int:
    """A DVS128's addresses fit 16 bits, a DVS640's fit 21, and a DAVIS keeps its row above those.

    v2e writes a DVS640's addresses under any header.
    """

    def mostly(flags: NDArray[np.bool_]) -> bool:
        return bool(2 * np.count_nonzero(flags) > len(flags))

    if mostly((addresses >> 16 > 0) & (addresses >> 21 == 0) & (addresses & 0x3FF > 0)):
        return _DVS640
    if named is not None:
        return named
    return _DAVIS if mostly(addresses >> 16 > 0) else _DVS128


@njit(cache=True, nogil=True)
def _decode(
    records: NDArray[np.uint64],
    layout: int,
    t: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: NDArray[np.uint8],
) -> int:
    n = np.uint64(0)
    for i in range(len(records)):
        record = np.int64(records[i])
        record = (record & 0x00FF00FF00FF00FF) << 8 | record >> 8 & 0x00FF00FF00FF00FF
        record = (record & 0x0000FFFF0000FFFF) << 16 | record >> 16 & 0x0000FFFF0000FFFF
        address = record & 0xFFFFFFFF
        t[n] = record >> 32 & 0xFFFFFFFF
        if layout == _DAVIS:
            # Bit 31 marks grey-frame and IMU samples, and bit 10 a trigger.
            x[n], y[n], p[n] = address >> 12 & 0x3FF, address >> 22 & 0x1FF, address >> 11 & 1
            n += np.uint64(address & 0x80000400 == 0)
        elif layout == _DVS640:
            x[n], y[n], p[n] = address >> 1 & 0x3FF, address >> 11 & 0x3FF, address & 1
            n += np.uint64(address < 1 << 21)
        else:
            x[n], y[n], p[n] = address >> 1 & 0x7F, address >> 8 & 0x7F, ~address & 1
            n += np.uint64(address < 0x8000)
    return int(n)
