"""A bounded digest of a run of any length: totals, a timeline, and clips of pictures."""

import base64
import io
from collections.abc import Callable
from typing import Any

import numpy as np
from PIL import Image

from footfall.events.arrays import Events, Size
from footfall.report.pictures import events_picture, frame_picture
from footfall.spec.window import Window

MAX_POINTS = 600
CLIP_WINDOWS = 25
MAX_PICTURE_SIDE = 640
MAX_PICTURES = 500
MAX_PICTURE_BYTES = 8_000_000

_REMOVED = 9
_CODES = np.repeat(np.arange(_REMOVED + 1, dtype=np.uint8) * 16, 3).tobytes()


class Timeline:
    """The means of some values over runs of windows, which double in length as the run goes on."""

    def __init__(self, *names: str) -> None:
        self._names = names
        self._sums = np.zeros((MAX_POINTS, 1 + len(names)))
        self._seconds: list[float] = []
        self._run = 1
        self.windows = 0

    def add(self, seconds: float, *values: float) -> None:
        if self.windows == MAX_POINTS * self._run:
            halved = self._sums[::2] + self._sums[1::2]
            self._sums = np.vstack([halved, np.zeros_like(halved)])
            self._seconds, self._run = self._seconds[::2], 2 * self._run
        if self.windows % self._run == 0:
            self._seconds.append(seconds)
        self._sums[self.windows // self._run] += (1, *values)
        self.windows += 1

    def to_dict(self) -> dict[str, Any]:
        """For each point, its first `window`, that window's time, and the mean of each value."""
        sums = self._sums[: len(self._seconds)]
        means = (sums[:, 1:] / sums[:, :1]).round(2).T.tolist()
        firsts = list(range(0, self.windows, self._run))
        return {"window": firsts, "seconds": self._seconds} | dict(
            zip(self._names, means, strict=True)
        )


class Clips:
    """Evenly spaced clips of windows. When they grow too many or large, every second one goes."""

    def __init__(self) -> None:
        self.frames: list[dict[str, Any]] = []
        self._spacing, self._bytes = 1, 0

    def offer(self, window: int, describe: Callable[[], dict[str, Any]]) -> None:
        """Call `describe`, which gives a `png` among the rest, only if this window is wanted."""
        if self._wanted(window):
            self.frames.append(describe() | {"window": window})
            self._bytes += len(self.frames[-1]["png"])
        while len(self.frames) > MAX_PICTURES or (
            self._bytes > MAX_PICTURE_BYTES and len(self.frames) > CLIP_WINDOWS
        ):
            self._spacing *= 2
            self.frames = [frame for frame in self.frames if self._wanted(frame["window"])]
            self._bytes = sum(len(frame["png"]) for frame in self.frames)

    def _wanted(self, window: int) -> bool:
        return window // CLIP_WINDOWS % self._spacing == 0


def events_png(kept: Events, removed: Events, sensor: Size) -> str:
    """In base64. A pixel's grey is 16 times: 1 to 4 for OFF, 5 to 8 for ON, 9 for only removed."""
    shrink, size = _shrunk(sensor)
    codes = np.array(
        events_picture(Events(kept.t, kept.x // shrink, kept.y // shrink, kept.p), size)
    )
    places = removed.y // shrink, removed.x // shrink
    codes[places] = np.where(codes[places], codes[places], _REMOVED)
    return _png(Image.frombytes("P", size, codes.tobytes()))


def frame_png(window: Window) -> str:
    """The same for a window of which only the frame is known."""
    _, size = _shrunk(window.view.sensor)
    return _png(frame_picture(window).resize(size, Image.Resampling.NEAREST))


def _shrunk(sensor: Size) -> tuple[int, Size]:
    shrink = -(-max(sensor) // MAX_PICTURE_SIDE)
    return shrink, Size(*(-(-side // shrink) for side in sensor))


def _png(picture: Image.Image) -> str:
    file = io.BytesIO()
    picture.putpalette(_CODES)
    picture.save(file, "PNG", compress_level=4)
    return base64.b64encode(file.getvalue()).decode()
