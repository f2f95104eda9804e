"""An ordinary video, as an event sensor would have seen it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import LABEL, MAX_SIDE, Size
from footfall.events.errors import InputError
from footfall.scenes.filming import Take
from footfall.scenes.flow import between, optical_flow
from footfall.scenes.materials.brightness import log_brightness
from footfall.scenes.recordings import check_size, with_noise
from footfall.scenes.sensor import Pixels, Sensor

MAX_STEPS = 16
MAX_FRAME_GAP_US = 10_000_000
_NO_LABELS = np.empty(0, LABEL)


class Video:
    """A video file in front of a sensor of `size`, by default the video's own."""

    def __init__(
        self, path: Path, *, size: Size | None = None, noise_hz: float | None = None, seed: int = 0
    ) -> None:
        self.path, self._seed = path, seed
        self._pixels = with_noise(Pixels(), noise_hz)
        with self._opened() as container:
            frame = next(container.decode(video=0), None)
            if frame is None:
                raise InputError(f"{path}: the video has no frames.")
            self.duration_us = container.duration or 0
            # A phone stores its picture as the sensor lay, with a note of how to turn it.
            self._turns = round(frame.rotation / 90)
            sides = (frame.width, frame.height)[:: -1 if self._turns % 2 else 1]
        shrink = math.ceil(max(sides) / MAX_SIDE)
        self.size = Size(*(size or (side // shrink for side in sides)))
        check_size(self.size)

    def takes(self) -> Iterator[Take]:
        """For each frame but the first, the events that lead up to it. The first is at time 0."""
        frames = self.grey_frames()
        before_us, grey = next(frames)
        before = log_brightness(grey)
        sensor = Sensor(self._pixels, self.size, before, before_us, self._seed)
        sensor.mark()
        for t_us, grey in frames:
            image = log_brightness(grey)
            flow = optical_flow(before, image)
            # About a pixel of motion a step. The very fastest flow is mostly error.
            motion = np.quantile(np.abs(flow[:, ::4, ::4]).max(axis=0), 0.998)
            steps = min(int(motion) + 1, MAX_STEPS, t_us - before_us)
            for step in range(1, steps):
                step_us = before_us + (t_us - before_us) * step // steps
                sensor.expose(between(before, image, flow, step / steps), step_us)
            sensor.expose(image, t_us)
            yield Take(*sensor.read(), self.size, t_us, _NO_LABELS, _NO_LABELS, grey)
            before, before_us = image, t_us
        if before_us == 0:
            raise InputError(f"{self.path}: one picture makes no events. Give a video.")

    def grey_frames(self) -> Iterator[tuple[int, NDArray[np.uint8]]]:
        """Each frame at the sensor's size, with its time in microseconds from the first."""
        width, height = self.size[:: -1 if self._turns % 2 else 1]
        with self._opened() as container:
            period_us = max(round(1e6 / (container.streams.video[0].guessed_rate or 25)), 1)
            t_us, last_stamp = -period_us, None
            for frame in container.decode(video=0):
                stamp = None if frame.pts is None else round(frame.time * 1e6)
                gap_us = 0 if stamp is None or last_stamp is None else stamp - last_stamp
                # Bare streams have no times, and joined ones jump.
                t_us += gap_us if 0 < gap_us <= MAX_FRAME_GAP_US else period_us
                last_stamp = stamp
                grey = frame.reformat(width, height, "gray", interpolation="AREA").to_ndarray()
                yield t_us, np.ascontiguousarray(np.rot90(grey, self._turns), np.uint8)

    @contextmanager
    def _opened(self) -> Iterator[av.container.InputContainer]:
        if not self.path.is_file():
            raise InputError(f"{self.path}: no such file. Check the video's path.")
        try:
            # An absolute path, so that FFmpeg does not take a name with a colon for a protocol.
            with av.open(str(self.path.absolute())) as container:
                if not container.streams.video:
                    raise InputError(f"{self.path}: this file has no video in it. Give a video.")
                yield container
        except av.FFmpegError as error:
            raise InputError(
                f"{self.path}: FFmpeg cannot read this as a video ({error.strerror}). "
                "Check that it plays."
            ) from error
