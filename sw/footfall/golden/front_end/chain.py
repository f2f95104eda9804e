"""Events to frames: the stages of the front end in a chain."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.golden.front_end.accumulator import AccumulatorModel
from footfall.golden.front_end.activity_windower import ActivityWindowerModel
from footfall.golden.front_end.filters import FilterModel
from footfall.golden.front_end.hot_pixels import HotPixelModel
from footfall.golden.front_end.mapping import MappingModel
from footfall.golden.front_end.windower import (
    Silence,
    StrideEvents,
    Token,
    WindowEnd,
    WindowerModel,
    Windowing,
)
from footfall.spec.front_end import FrontEnd
from footfall.spec.hot_cells import Verdict
from footfall.spec.settings import Settings
from footfall.spec.window import Window


class Filtered(NamedTuple):
    """Events at their `pixels`, those of them that reach the grid, and the verdicts on those."""

    pixels: StrideEvents
    cells: StrideEvents
    verdicts: NDArray[np.uint8]


class FrontEndModel:
    """Windows come out the same however the events are cut into chunks."""

    def __init__(self, front_end: FrontEnd, settings: Settings) -> None:
        self._view = settings.view
        self.windower: Windowing = (
            ActivityWindowerModel(settings) if settings.by_activity else WindowerModel(settings)
        )
        pixels = settings.hot_pixels
        self._mask = HotPixelModel(pixels, settings.view.sensor) if pixels else None
        self._mapping = MappingModel(settings.view, front_end.grid)
        self._filter = FilterModel(settings, front_end.grid)
        self._accumulator = AccumulatorModel(front_end, settings)
        self.events = 0
        self._counts_at_opening = deque([(0, 0)] * settings.overlap)

    @property
    def kept(self) -> int:
        return self._filter.kept

    def feed(self, events: Events) -> Iterator[Window]:
        """The windows that these events, or their `until_us`, end. Take all before feeding more."""
        return self._windows(self.windower.feed(events))

    def flush(self) -> Iterator[Window]:
        return self._windows(self.windower.flush())

    def verdicts(self, events: Events) -> NDArray[np.bool_]:
        """In place of `feed`: which of these events pass the crop, the mask and the filters."""
        x, y, width, height = self._view.roi
        keep = (events.x >= x) & (events.x < x + width) & (events.y >= y) & (events.y < y + height)
        if self._mask:
            keep &= self._mask.keep(events)
        tokens = self.filter(self.windower.feed(events))
        kept = [one.verdicts != Verdict.DROPPED for one in tokens if isinstance(one, Filtered)]
        keep[keep] = np.concatenate([keep[:0], *kept])
        return keep

    def filter(self, tokens: Iterable[Token]) -> Iterator[Filtered | WindowEnd | Silence]:
        """The stages between the windower and the accumulator."""
        for token in tokens:
            if isinstance(token, StrideEvents):
                unmasked = token.where(self._mask.keep(token)) if self._mask else token
                cells = self._mapping.feed(unmasked)
                yield Filtered(token, cells, self._filter.verdicts(cells))
            else:
                self._filter.end_stride()
                yield token

    def _windows(self, tokens: Iterable[Token]) -> Iterator[Window]:
        for token in self.filter(tokens):
            if isinstance(token, Filtered):
                self._accumulator.add(token.cells, token.verdicts)
                self.events += len(token.pixels.x)
            elif isinstance(token, WindowEnd):
                frame = self._accumulator.end_window(token)
                events, kept = self._counts_at_opening.popleft()
                self._counts_at_opening.append((self.events, self.kept))
                if frame is not None:
                    yield Window(
                        t_start_us=token.t_start_us,
                        t_end_us=token.t_end_us,
                        view=self._view,
                        frame=frame,
                        events=self.events - events,
                        kept=self.kept - kept,
                    )


def windows(chunks: Iterable[Events], front_end: FrontEnd, settings: Settings) -> Iterator[Window]:
    """Every window of a recording that holds an event."""
    model = FrontEndModel(front_end, settings)
    for events in chunks:
        yield from model.feed(events)
    yield from model.flush()
