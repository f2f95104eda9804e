"""A video of recordings with their results drawn on."""

from fractions import Fraction
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from numba import njit

from footfall.events.arrays import Size
from footfall.report.overlay import PALETTE, canvas_for, overlaid
from footfall.report.pictures import Picture
from footfall.runner.options import Options
from footfall.runner.stages import Stages
from footfall.vision.results import Result

CODECS: dict[str, tuple[str, str, dict[str, str]]] = {
    # One window's events say little of the next one's, so each picture is coded alone.
    ".mp4": ("libx264", "yuv420p", {"preset": "ultrafast", "crf": "28", "g": "1"}),
    ".gif": ("gif", "pal8", {}),
}
_MOST_PICTURES_A_SECOND = Fraction(50)
_BT601 = [[65.481, 128.553, 24.966], [-37.797, -74.203, 112.0], [112.0, -93.786, -18.214]]
_YUV = (_BT601 @ PALETTE.T / 255 + np.array([[16.5], [128.5], [128.5]])).astype(np.uint8)
_OPAQUE = np.insert(PALETTE, 0, 255, axis=1)


class VideoWriter:
    """Plays in real time, up to what players can show, at the size of the first picture."""

    def __init__(self, path: Path, options: Options, stages: Stages) -> None:
        self._path, self._stride_us, self._lines = path, options.stride_us, stages.named_lines
        self._stream: Any = None
        self.count = 0

    def __enter__(self) -> Self:
        # The path is absolute, so FFmpeg cannot take its start for a protocol.
        self._container = av.open(str(self._path.absolute()), "w")
        return self

    def add(self, picture: Picture, result: Result) -> None:
        if not self.count:
            stride_us = self._stride_us or result.t_end_us - result.t_start_us
            rate = min(Fraction(10**6, stride_us).limit_denominator(100), _MOST_PICTURES_A_SECOND)
            codec, layout, settings = CODECS[self._path.suffix.lower()]
            self._stream = self._container.add_stream(codec, rate, settings)
            self._stream.width, self._stream.height = canvas_for(Size(*picture.shape[::-1]))
            self._stream.pix_fmt = layout
        stream = self._stream
        page = overlaid(picture, result, Size(stream.width, stream.height), self._lines)
        planes: Any = (page, _OPAQUE) if stream.pix_fmt == "pal8" else _yuv420(page, _YUV)
        self._container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, stream.pix_fmt)))
        self.count += 1

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self.count:
                self._container.mux(self._stream.encode())


@njit(cache=True, nogil=True)
def _yuv420(page: Picture, table: Picture) -> Picture:
    """FFmpeg's own way from a palette goes through RGB, and takes longer than the encoder."""
    height, width = page.shape
    flat, area = page.reshape(-1), height * width
    planes = np.empty(area * 3 // 2, np.uint8)
    for n in range(area):
        planes[n] = table[0, flat[n]]
    at = area
    for y in range(0, height, 2):
        for x in range(0, width, 2):
            code = max(page[y, x], page[y, x + 1], page[y + 1, x], page[y + 1, x + 1])
            planes[at], planes[at + area // 4] = table[1, code], table[2, code]
            at += 1
    return planes.reshape(height * 3 // 2, width)
