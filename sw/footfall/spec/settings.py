"""The run-time settings of the front end, which every back end takes."""

from dataclasses import dataclass, replace
from typing import Any, Self

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.encodings import COUNTER_BITS
from footfall.spec.front_end import (
    MAX_AGE_TICKS,
    MAX_OVERLAP,
    MAX_QUIET_EVENTS,
    MAX_WINDOW_US,
    MIN_WINDOW_US,
    TICK_BITS,
    TICK_US,
    FrontEnd,
)
from footfall.spec.hot_cells import MAX_HOT_COUNT, MIN_HOT_COUNT, hot_count_for
from footfall.spec.tracker import Counting
from footfall.spec.view import View

MAX_HOT_PIXELS = 64

Pixels = tuple[tuple[int, int], ...]

_LIMITS = {
    "window_events": (0, 1 << 40),
    "window_gap_us": (0, MAX_WINDOW_US),
    "window_us": (MIN_WINDOW_US, MAX_WINDOW_US),
    "stride_us": (MIN_WINDOW_US, MAX_WINDOW_US),
    "refractory_us": (0, MAX_AGE_TICKS * TICK_US),
    "correlation_us": (0, MAX_AGE_TICKS * TICK_US),
    "neighbours": (0, 8),
    "quiet_events": (0, MAX_QUIET_EVENTS),
    "count_shift": (0, COUNTER_BITS - 1),
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A window of `window_us` ends every `stride_us`, so `overlap` windows are open at once.

    `refractory_us` of 0 and `neighbours` of 0 switch their filters off, and `hot_count` of 0 the
    rule of `spec.hot_cells`. `hot_pixels` are masked; with None, a chip has no mask at all. With
    `window_events` or `window_gap_us`, windows follow the events and `window_us` is their limit.
    `counting` is for a chip that runs the design `counter`.
    """

    view: View
    window_us: int
    stride_us: int
    refractory_us: int
    correlation_us: int
    neighbours: int
    quiet_events: int
    count_shift: int
    hot_count: int = 0
    hot_pixels: Pixels | None = None
    window_events: int = 0
    window_gap_us: int = 0
    counting: Counting | None = None

    def __post_init__(self) -> None:
        for name, (low, high) in _LIMITS.items():
            if not low <= (value := getattr(self, name)) <= high:
                option = name.removesuffix("_us").replace("_", "-")
                unit = " us" if name.endswith("_us") else ""
                raise InputError(f"--{option} takes {low} to {high}{unit}, not {value}{unit}.")
        if self.hot_count and not (
            self.hot_count.bit_count() == 1 and MIN_HOT_COUNT <= self.hot_count <= MAX_HOT_COUNT
        ):
            raise InputError(f"hot_count is a power of two, {MIN_HOT_COUNT} to {MAX_HOT_COUNT}.")
        if self.by_activity and self.stride_us != self.window_us:
            raise InputError("--stride needs windows by time, not --window-events or --window-gap.")
        width, height = self.view.sensor
        pixels = self.hot_pixels or ()
        if len(pixels) > MAX_HOT_PIXELS or any(x >= width or y >= height for x, y in pixels):
            raise InputError(f"A mask holds up to {MAX_HOT_PIXELS} pixels of the sensor.")
        if self.window_us % self.stride_us or self.overlap > MAX_OVERLAP:
            raise InputError(
                f"The window of {self.window_us} us must be 1 to {MAX_OVERLAP} whole strides, "
                f"and the stride is {self.stride_us} us."
            )

    @classmethod
    def of(cls, front_end: FrontEnd, view: View | Size, **overrides: Any) -> Self:
        """The defaults for this view, or whole sensor, under the `overrides` that are not None.

        `neighbours` that are asked for hold in quiet scenes too, unless `quiet_events` is given.
        """
        view = view if isinstance(view, View) else View.of(view)
        pixels = view.pixels_per_cell(front_end.grid)
        given = {name: value for name, value in overrides.items() if value is not None}
        by_activity = given.get("window_events") or given.get("window_gap_us")
        window_us = given.get("window_us", MAX_WINDOW_US if by_activity else front_end.window_us)
        stride_us = front_end.window_us if by_activity else given.get("stride_us", window_us)
        quiet_events = front_end.correlation.quiet_events_for(front_end.grid, max(stride_us, 0))
        defaults = cls(
            view=view,
            window_us=window_us,
            stride_us=window_us,
            refractory_us=front_end.refractory.period_for(pixels) // TICK_US * TICK_US,
            correlation_us=front_end.correlation.period_for(pixels),
            neighbours=front_end.correlation.neighbours,
            quiet_events=0 if "neighbours" in given else quiet_events,
            count_shift=front_end.count_shift_for(pixels),
        )
        settings = replace(defaults, **given)
        if "hot_count" in given or not settings.neighbours:
            return settings
        # A real edge counts more in a longer window, and is more often alone in a shorter period.
        longer = 1 if by_activity else max(window_us / front_end.window_us, 1)
        shorter = max(defaults.correlation_us / max(settings.correlation_us, 1), 1)
        return replace(settings, hot_count=hot_count_for(pixels, longer * shorter))

    @property
    def by_activity(self) -> bool:
        return bool(self.window_events or self.window_gap_us)

    @property
    def overlap(self) -> int:
        return self.window_us // self.stride_us

    @property
    def stride_ticks(self) -> int:
        return _ticks(self.stride_us)

    @property
    def refractory_ticks(self) -> int:
        return _ticks(self.refractory_us)

    @property
    def correlation_ticks(self) -> int:
        return _ticks(self.correlation_us)


def _ticks(duration_us: int) -> int:
    return (duration_us + TICK_US - 1) >> TICK_BITS
