"""Events to frames: the stages of the front end in a chain."""

from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.golden.front_end.accumulator import AccumulatorModel
from footfall.golden.front_end.activity_windower import ActivityWindowerModel
from footfall.golden.front_end.filters import FilterModel
from footfall.golden.front_end.hot_pixels import HotPixelModel
from footfall.golden.front_end.mapping import MappingModel
from footfall.golden.front_end.windower import WindowEnd, WindowerModel
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import Settings
from footfall.spec.window import Window


class FrontEndModel:
    """Windows come out the same however the events are cut into chunks."""

    def __init__(self, front_end: FrontEnd, settings: Settings) -> None:
        self._view = settings.view
        self._windower = (ActivityWindowerModel if settings.by_activity else WindowerModel)(
            settings
        )
        pixels = settings.hot_pixels
        self._mask = HotPixelModel(pixels, settings.view.sensor) if pixels else None
        self._mapping = MappingModel(settings.view, front_end.grid)
        self._filter = FilterModel(settings, front_end.grid)
        self._accumulator = AccumulatorModel(front_end, settings)
        self.events = self.kept = 0
        self._counts_at_opening = deque([(0, 0)] * settings.overlap)

    def feed(self, events: Events) -> Iterator[Window]:
        """The windows that these events close. Take them all before the next call."""
        return self._run(self._windower.feed(events))

    def flush(self) -> Iterator[Window]:
        return self._run(self._windower.flush())

    def verdicts(self, events: Events) -> NDArray[np.bool_]:
        """In place of `feed`: which of these events would reach the frames."""
        x, y, width, height = self._view.roi
        keep = (events.x >= x) & (events.x < x + width) & (events.y >= y) & (events.y < y + height)
        if self._mask:
            keep &= self._mask.keep(events)
        verdicts = [keep[:0]]
        for step in self._windower.feed(events):
            if isinstance(step, Events):
                verdicts.append(self._filtered(step)[1])
            else:
                self._filter.close(step)
        keep[keep] = np.concatenate(verdicts)
        return keep

    def _filtered(self, events: Events) -> tuple[Events, NDArray[np.bool_]]:
        if self._mask:
            events = events[np.flatnonzero(self._mask.keep(events))]
        cells = self._mapping.feed(events)
        return cells, self._filter.keep(cells)

    def _run(self, steps: Iterable[Events | WindowEnd]) -> Iterator[Window]:
        for step in steps:
            if isinstance(step, Events):
                cells, keep = self._filtered(step)
                self._accumulator.add(cells, keep)
                self.events += len(step)
                self.kept += int(np.count_nonzero(keep))
                continue
            self._filter.close(step)
            frame = self._accumulator.close(step)
            events, kept = self._counts_at_opening.popleft()
            self._counts_at_opening.append((self.events, self.kept))
            if frame is not None:
                yield Window(
                    t_start_us=step.t_start_us,
                    t_end_us=step.t_end_us,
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
