"""Grey frames beside the events: align them, and make a network's input from them."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from footfall.events.arrays import Size
from footfall.events.source import GreyFrame
from footfall.spec.view import SCALE_FRACTION_BITS, View
from footfall.spec.window import Window

Picture = NDArray[np.uint8]


class Aligner:
    """Finds the frame nearest to each of a rising series of times, holding two frames at most."""

    def __init__(self, frames: Iterable[GreyFrame], tolerance_us: int) -> None:
        self._frames = iter(frames)
        self._tolerance_us = tolerance_us
        self._before: GreyFrame | None = None
        self._after = next(self._frames, None)
        self.asked = self.aligned = 0

    def nearest(self, t_us: int) -> GreyFrame | None:
        """The frame nearest to `t_us`, the earlier on a tie, if it is within the tolerance."""
        while self._after and self._after[0] <= t_us:
            self._before, self._after = self._after, next(self._frames, None)
        near = [
            frame
            for frame in (self._before, self._after)
            if frame and abs(frame[0] - t_us) <= self._tolerance_us
        ]
        self.asked += 1
        self.aligned += bool(near)
        return min(near, key=lambda frame: abs(frame[0] - t_us), default=None)

    def note_gaps(self, source: str) -> None:
        if self.aligned < 0.9 * self.asked:
            logging.getLogger(__name__).warning(
                f"{source}: {self.asked - self.aligned} of {self.asked} windows have no grey frame "
                f"within {self._tolerance_us / 1000:g} ms, and use their events alone. "
                "See --frame-tolerance and --frame-offset."
            )


def on_grid(picture: Picture, view: View, grid: Size, zoom: int = 1) -> NDArray[np.float32]:
    """A picture of the whole sensor, of any size, as `view` sees it: `zoom` values a cell."""
    x, y, width, height = view.roi
    sx, sy = picture.shape[1] / view.sensor.width, picture.shape[0] / view.sensor.height
    cells = [
        max(round(side * scale * zoom / (1 << SCALE_FRACTION_BITS)), 1)
        for side, scale in zip((width, height), view.scale(grid), strict=True)
    ]
    right, bottom = (
        min((x + width) * sx, picture.shape[1]),
        min((y + height) * sy, picture.shape[0]),
    )
    resized = Image.fromarray(picture.astype(np.float32)).resize(
        (cells[0], cells[1]), Image.Resampling.BILINEAR, (x * sx, y * sy, right, bottom)
    )
    seen = np.asarray(resized)[:: -1 if view.mirror_y else 1, :: -1 if view.mirror_x else 1]
    seen = (seen.T if view.transpose else seen)[: grid.height * zoom, : grid.width * zoom]
    spare = (0, grid.height * zoom - seen.shape[0]), (0, grid.width * zoom - seen.shape[1])
    return np.pad(seen, spare, "edge")


def grey_channel(picture: Picture, view: View, grid: Size, bits: int) -> Picture:
    """The picture on the grid, standardised: the levels span two deviations about its mean."""
    seen = on_grid(picture, view, grid)
    levels = 1 << bits
    standard = (seen - seen.mean()) / max(float(seen.std()), 1.0)
    return np.clip(np.floor((standard + 2) * levels / 4), 0, levels - 1).astype(np.uint8)


def with_grey(windows: Iterable[Window], aligner: Aligner, bits: int) -> Iterator[Window]:
    """Fill each frame's last channel from its grey frame. Without one it stays 0."""
    for window in windows:
        frame = window.frame
        if aligned := aligner.nearest(window.t_end_us):
            frame = frame.copy()
            frame[-1] = grey_channel(aligned[1], window.view, Size(*frame.shape[:0:-1]), bits)
        yield replace(window, frame=frame)
