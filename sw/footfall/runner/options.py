"""The run-time options that every back end takes."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, cast

from footfall.events.arrays import Size
from footfall.events.options import ReadOptions
from footfall.events.recording import Recording
from footfall.runner.models import ModelKeywords
from footfall.spec.encodings import Encoding
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Pixels, Settings
from footfall.spec.view import Flip, Region, View


@dataclass(frozen=True, kw_only=True)
class Options:
    """How a recording is read and seen. An option left as None follows from the model.

    `size` is the sensor's, for a file that does not give it. The view is cropped to `roi`
    (x, y, width, height), turned clockwise by `rotate` degrees, then flipped. `denoise=False`
    switches off both filters. `columns`, `time_unit`, `stream` and `word_format` settle what a file
    leaves open: see `footfall.events.options.ReadOptions`.

    `hot_pixels` masks those of each recording's first second, and `hot_pixels_from` those of
    another. `window_events` and `window_gap_us` end a window at so many events, or at a pause.

    `grid`, `memory`, `head`, `encoding` and `classes` are those of `load_model`.
    """

    size: tuple[int, int] | None = None
    columns: str | None = None
    time_unit: str | None = None
    stream: str | None = None
    word_format: str | None = None
    roi: tuple[int, int, int, int] | None = None
    rotate: int = 0
    flip: Flip = "none"
    window_us: int | None = None
    stride_us: int | None = None
    denoise: bool = True
    refractory_us: int | None = None
    correlation_us: int | None = None
    neighbours: int | None = None
    count_shift: int | None = None
    hot_pixels: bool = False
    hot_pixels_from: str | os.PathLike[str] | None = None
    window_events: int | None = None
    window_gap_us: int | None = None
    min_score: float | None = None
    grid: tuple[int, int] | None = None
    memory: bool = True
    head: Literal["raw"] | None = None
    encoding: Encoding | str | None = None
    classes: Sequence[str] | None = None

    @property
    def of_model(self) -> ModelKeywords:
        return cast(
            ModelKeywords, {name: getattr(self, name) for name in ModelKeywords.__annotations__}
        )

    @property
    def of_stream(self) -> "Options":
        """Those that are not about the model."""
        defaults: dict[str, Any] = dict(DEFAULTS.of_model)
        return replace(self, **defaults)

    @property
    def sensor(self) -> Size | None:
        return Size(*self.size) if self.size else None

    @property
    def reading(self) -> ReadOptions:
        return ReadOptions(
            columns=self.columns,
            time_unit=self.time_unit,
            stream=self.stream,
            word_format=self.word_format,
        )

    @property
    def masks(self) -> bool:
        return bool(self.hot_pixels or self.hot_pixels_from)

    def view(self, sensor: Size) -> View:
        roi = Region(*self.roi) if self.roi else None
        return View.of(Size(*sensor), roi=roi, rotate=self.rotate, flip=self.flip)

    def unmasked(self, front_end: FrontEnd, sensor: Size) -> Settings:
        """The settings but for the hot pixels, which take a pass over a recording to find."""
        return Settings.of(
            front_end,
            self.view(sensor),
            window_us=self.window_us,
            stride_us=self.stride_us,
            refractory_us=self.refractory_us if self.denoise else 0,
            correlation_us=self.correlation_us,
            neighbours=self.neighbours if self.denoise else 0,
            count_shift=self.count_shift,
            window_events=self.window_events,
            window_gap_us=self.window_gap_us,
        )

    def settings(self, front_end: FrontEnd, sensor: Size | Recording) -> Settings:
        """The settings for a recording, or for a sensor of this size."""
        recording = sensor if isinstance(sensor, Recording) else None
        size = sensor.size if isinstance(sensor, Recording) else Size(*sensor)
        settings = self.unmasked(front_end, size)
        if not self.masks:
            return settings
        return replace(settings, hot_pixels=self._hot_pixels(recording, size))

    def _hot_pixels(self, recording: Recording | None, size: Size) -> Pixels:
        from footfall.events.open import open_recording
        from footfall.golden.front_end.hot_pixels import find_hot_pixels

        if self.hot_pixels_from:
            recording = open_recording(self.hot_pixels_from, size=size, options=self.reading)
        return find_hot_pixels(recording.chunks(), size) if recording else ()


DEFAULTS = Options()
