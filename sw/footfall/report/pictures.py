"""Pictures of windows, a code for each pixel: 0, 1 to 4 for OFF, 5 to 8 for ON, 9 for removed."""

import base64
import io
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
from numba import njit
from numpy.typing import NDArray
from PIL import Image

from footfall.events.arrays import MAX_SIDE, Events, Size
from footfall.events.cursor import EventCursor
from footfall.golden.unpacker import unpack
from footfall.runner.inputs import Input, is_packet_file, open_input
from footfall.runner.options import Options
from footfall.runner.packet_files import read_packets
from footfall.runner.run import EventRun, PacketRun, Run
from footfall.spec.window import Window
from footfall.spec.wire.packets import Packet
from footfall.vision.results import Result

SHADES = 4
REMOVED = 2 * SHADES + 1
MAX_PAGE_SIDE = 640

Picture = NDArray[np.uint8]
Painter = Callable[[], Picture]
"""Draws one window when it is called. Most windows of a report or a live page never are."""

_GREYS = np.repeat(np.arange(REMOVED + 1, dtype=np.uint8) * 16, 3).tobytes()


def painter(run: Run, max_side: int = MAX_PAGE_SIDE) -> Callable[[Result], Painter]:
    """What gives a painter for each of a run's results. It must be given them all, in order."""
    if isinstance(run, PacketRun):
        return _frame_painter(run.packets(), run.name, max_side)
    assert isinstance(run, EventRun)
    return event_painter(EventCursor(run.chunks()), run.recording.size, max_side)


def file_painter(source: Input, options: Options) -> Callable[[Result], Painter]:
    """The same at full size, from a second pass over a stored source."""
    if is_packet_file(source):
        return _frame_painter(read_packets(Path(str(source))), str(source), MAX_SIDE)
    recording = open_input(source, options)
    return event_painter(EventCursor(recording.chunks()), recording.size, MAX_SIDE)


def _frame_painter(
    packets: Iterable[Packet], name: str, max_side: int
) -> Callable[[Result], Painter]:
    windows = unpack(packets, name, None, blank_results=True)
    return lambda _: partial(frame_picture, next(windows), max_side)


def event_painter(
    cursor: EventCursor, sensor: Size, max_side: int = MAX_PAGE_SIDE
) -> Callable[[Result], Painter]:
    return lambda result: partial(
        events_picture, cursor.between(result.t_start_us, result.t_end_us), sensor, max_side
    )


def events_picture(pieces: list[Events], sensor: Size, max_side: int) -> Picture:
    """Each pixel takes the colour of the polarity that fired more, and brightens with the count.

    A polarity of 2 or 3 marks an event that the front end removed.
    """
    shrink, size = _shrunk(sensor, max_side)
    counts, cell_of = np.zeros((*size[::-1], 3), np.uint8), np.arange(max(sensor)) // shrink
    for events in pieces:
        _count(counts, cell_of, events.x, events.y, events.p)
    return _shaded(counts)


def frame_picture(window: Window, max_side: int) -> Picture:
    """A frame's first and last channels, turned back and laid over its region of the sensor."""
    view, off, on = window.view, window.frame[0], window.frame[-1]
    counts = np.stack([off, on, np.zeros_like(on)], axis=-1)
    counts = counts.swapaxes(0, 1) if view.transpose else counts
    counts = counts[:: -1 if view.mirror_y else 1, :: -1 if view.mirror_x else 1]
    cells, picture = Image.fromarray(_shaded(counts.copy())), Image.new("L", view.sensor)
    picture.paste(cells.resize(view.roi[2:], Image.Resampling.NEAREST), view.roi[:2])
    return np.asarray(picture.resize(_shrunk(view.sensor, max_side)[1], Image.Resampling.NEAREST))


def to_png(picture: Picture) -> str:
    """In base64. A pixel's grey is 16 times its code, and the page gives it its colour."""
    image, file = Image.frombytes("P", picture.shape[::-1], picture.tobytes()), io.BytesIO()
    image.putpalette(_GREYS)
    image.save(file, "PNG", compress_level=4)
    return base64.b64encode(file.getvalue()).decode()


def _shrunk(sensor: Size, max_side: int) -> tuple[int, Size]:
    shrink = -(-max(sensor) // max_side)
    return shrink, Size(*(-(-side // shrink) for side in sensor))


@njit(cache=True, nogil=True)
def _count(
    counts: Picture,
    cell_of: NDArray[np.int64],
    x: NDArray[np.uint16],
    y: NDArray[np.uint16],
    p: Picture,
) -> None:
    for n in range(len(p)):
        row, column, kind = cell_of[y[n]], cell_of[x[n]], min(int(p[n]), 2)
        counts[row, column, kind] += counts[row, column, kind] < 255


@njit(cache=True, nogil=True)
def _shaded(counts: Picture) -> Picture:
    flat = counts.reshape(-1)
    picture = np.empty(len(flat) // 3, np.uint8)
    for n in range(len(picture)):
        off, on, removed = flat[3 * n], flat[3 * n + 1], flat[3 * n + 2]
        shade = min(np.int32(off) + np.int32(on), SHADES)
        picture[n] = shade + SHADES * (on >= off) if shade else REMOVED * (removed > 0)
    return picture.reshape(counts.shape[:2])
