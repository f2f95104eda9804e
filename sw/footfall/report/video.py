"""A video of recordings with their results drawn on."""

import os
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from footfall.api.packets import read_packets
from footfall.api.recordings import Input, open_input
from footfall.events.arrays import Events, Size
from footfall.events.cursor import EventCursor
from footfall.events.errors import InputError
from footfall.golden.unpacker import unpack
from footfall.report import pictures
from footfall.runner.inputs import Inputs, input_files, input_paths, is_packet_file, names_collide
from footfall.runner.models import ModelLike, load_model
from footfall.runner.options import DEFAULTS, Options
from footfall.runner.stages import NO_STAGES, Stages
from footfall.system.output import until_failure, whole_file
from footfall.vision.results import Result

_CODECS: dict[str, tuple[str, str, dict[str, str]]] = {
    ".mp4": ("libx264", "yuv420p", {"preset": "veryfast"}),
    ".gif": ("gif", "pal8", {}),
}
_MOST_PICTURES_A_SECOND = Fraction(50)


def with_video(
    results: Iterable[Result],
    sources: Inputs,
    output: str | os.PathLike[str],
    *,
    model: ModelLike = None,
    options: Options = DEFAULTS,
    stages: Stages = NO_STAGES,
) -> Iterator[Result]:
    """Pass on the results of `detect(sources)`, and write an `.mp4` or `.gif` with a picture each.

    The sources are read a second time for their events. The video is whole once the results end.
    """
    path, paths = Path(output), input_paths(sources, packets=True)
    if path.suffix.lower() not in _CODECS:
        raise InputError(f"{path}: a video's name ends in .mp4 or .gif.")
    if paths is not None and not (paths and all(source.exists() for source in paths)):
        raise InputError("A video needs recordings in files. Save the stream first.")
    inputs = input_files(paths or [], model=model, options=options, stages=stages)
    whole_paths = names_collide(paths or [])
    by_name: dict[str, Any] = {str(p) if whole_paths else p.name: p for p in paths or []}

    def drawn() -> Iterator[Result]:
        with (
            until_failure(results) as kept,
            whole_file(path, inputs=inputs) as scratch,
            _Writer(scratch, options) as writer,
        ):
            for name, group in groupby(kept, lambda result: result.source):
                picture_of = _pictures(by_name.get(name, sources), model, options)
                for result in group:
                    writer.add(picture_of(result), result)
                    yield result
            if not writer.count:
                raise InputError(f"{path}: not written, since the input holds no event.")

    return drawn()


def _pictures(source: Input, model: ModelLike, options: Options) -> Callable[[Result], Image.Image]:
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


class _Writer:
    """Plays in real time, up to what players can show, at the size of the first picture."""

    def __init__(self, path: Path, options: Options) -> None:
        self._path, self._stride_us = path, options.stride_us
        self._stream: Any = None
        self.count = 0

    def __enter__(self) -> "_Writer":
        # The path is absolute, so FFmpeg cannot take its start for a protocol.
        self._container = av.open(str(self._path.absolute()), "w")
        return self

    def add(self, picture: Image.Image, result: Result) -> None:
        if not self.count:
            stride_us = self._stride_us or result.t_end_us - result.t_start_us
            rate = min(Fraction(10**6, stride_us).limit_denominator(100), _MOST_PICTURES_A_SECOND)
            codec, layout, settings = _CODECS[self._path.suffix.lower()]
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
