"""A video of recordings with their results drawn on."""

from collections.abc import Callable
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from footfall.events.arrays import Events, Size
from footfall.events.cursor import EventCursor
from footfall.golden.unpacker import unpack
from footfall.report import pictures
from footfall.runner.inputs import Input, is_packet_file, open_input
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import Options
from footfall.runner.packet_files import read_packets
from footfall.vision.results import Result

CODECS: dict[str, tuple[str, str, dict[str, str]]] = {
    ".mp4": ("libx264", "yuv420p", {"preset": "veryfast"}),
    ".gif": ("gif", "pal8", {}),
}
_MOST_PICTURES_A_SECOND = Fraction(50)


def painter(source: Input, model: ModelLike, options: Options) -> Callable[[Result], Image.Image]:
    """A function that draws the window of each of one source's results, which come in order."""
    if is_packet_file(source):
        packets, loaded = read_packets(Path(str(source))), load_model(model) if model else None
        windows = unpack(packets, str(source), loaded, blank_results=True)
        return lambda result: pictures.frame_picture(next(windows))
    recording = open_input(source, options)
    cursor = EventCursor(recording.chunks())
    return lambda result: pictures.events_picture(
        Events.join(cursor.between(result.t_start_us, result.t_end_us)), recording.size
    )


class VideoWriter:
    """Plays in real time, up to what players can show, at the size of the first picture."""

    def __init__(self, path: Path, options: Options) -> None:
        self._path, self._stride_us = path, options.stride_us
        self._stream: Any = None
        self.count = 0

    def __enter__(self) -> "VideoWriter":
        # The path is absolute, so FFmpeg cannot take its start for a protocol.
        self._container = av.open(str(self._path.absolute()), "w")
        return self

    def add(self, picture: Image.Image, result: Result) -> None:
        if not self.count:
            stride_us = self._stride_us or result.t_end_us - result.t_start_us
            rate = min(Fraction(10**6, stride_us).limit_denominator(100), _MOST_PICTURES_A_SECOND)
            codec, layout, settings = CODECS[self._path.suffix.lower()]
            self._stream = self._container.add_stream(codec, rate, settings)
            self._stream.width, self._stream.height = pictures.canvas_for(Size(*picture.size))
            self._stream.pix_fmt = layout
        canvas = Size(self._stream.width, self._stream.height)
        caption = f"{result.source}  {result.t_end_us / 1e6:.2f} s"
        page = pictures.with_result(picture, result, canvas, caption)
        opaque = np.insert(pictures.PALETTE, 0, 255, axis=1)
        frame = av.VideoFrame.from_ndarray((np.asarray(page), opaque), format="pal8")  # type: ignore
        self._container.mux(self._stream.encode(frame))
        self.count += 1

    def __exit__(self, *_: object) -> None:
        with self._container:
            if self.count:
                self._container.mux(self._stream.encode())
