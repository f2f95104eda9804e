"""Cut a stream of events into strides, and say where windows close."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.simd import STRETCH
from footfall.spec.front_end import MAX_AGE_TICKS, TICK_BITS
from footfall.spec.settings import Settings


@dataclass(frozen=True)
class WindowEnd:
    """The oldest open window ends, after the ticks from `first_tick` up to `next_tick`.

    `emits_frame` is false for a window that began before the first event. After an end that
    is `before_silence`, a whole window passes without an event, or the recording ends.
    """

    t_start_us: int
    t_end_us: int
    first_tick: int
    next_tick: int
    emits_frame: bool = True
    before_silence: bool = False


class Windowing(ABC):
    """Gives the events of one stride at a time, timed in ticks, with window ends between them."""

    @abstractmethod
    def feed(self, events: Events) -> Iterator[Events | WindowEnd]: ...

    @abstractmethod
    def flush(self) -> Iterator[WindowEnd]: ...

    def run(self, chunks: Iterable[Events]) -> Iterator[Events | WindowEnd]:
        """A whole recording, flushed."""
        for events in chunks:
            yield from self.feed(events)
        yield from self.flush()


class WindowerModel(Windowing):
    """Strides are half open and start at the first event. Time that steps back stands still.

    Events leave with their time in ticks of the filters' clock. That clock starts each stride on a
    whole tick, and jumps beyond the filters' reach when a whole window passes without an event.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._start_us: int | None = None
        self._latest_us = 0
        self._tick = 0
        self._with_events = 0
        self._too_early = 0

    def feed(self, events: Events) -> Iterator[Events | WindowEnd]:
        ticks = np.empty_like(events.t)
        stamped = Events(ticks, events.x, events.y, events.p)
        first = 0
        while first < len(events):
            t_us = int(events.t[first])
            if self._start_us is None:
                self._start_us = self._latest_us = t_us
                self._too_early = self._settings.overlap - 1
            yield from self._advance(t_us)
            stride = (self._start_us, self._start_us + self._settings.stride_us)
            stop, self._latest_us = _stamp(
                events.t, first, self._latest_us, *stride, self._tick, ticks
            )
            self._with_events = self._settings.overlap
            yield stamped[first:stop]
            first = stop

    def _advance(self, t_us: int) -> Iterator[WindowEnd]:
        stride_us = self._settings.stride_us
        while self._start_us is not None and t_us >= self._start_us + stride_us:
            if self._with_events:
                end_us = self._start_us + stride_us
                yield self._close(end_us, t_us >= end_us + stride_us)
            else:
                self._start_us += (t_us - self._start_us) // stride_us * stride_us
                self._tick += MAX_AGE_TICKS + 1

    def flush(self) -> Iterator[WindowEnd]:
        """Close each window that holds an event. The next event starts a new series."""
        if self._start_us is None:
            return
        while self._with_events:
            yield self._close(self._start_us + self._settings.stride_us, True)
        self._start_us = None
        self._tick += MAX_AGE_TICKS + 1

    def _close(self, t_end_us: int, next_is_empty: bool) -> WindowEnd:
        emits_frame = not self._too_early
        self._too_early = max(self._too_early - 1, 0)
        self._with_events -= 1
        self._start_us = t_end_us
        self._tick += self._settings.stride_ticks
        first_tick = self._tick - self._settings.overlap * self._settings.stride_ticks
        t_start_us = t_end_us - self._settings.window_us
        before_silence = next_is_empty and not self._with_events
        return WindowEnd(t_start_us, t_end_us, first_tick, self._tick, emits_frame, before_silence)


@numba.njit(cache=True, nogil=True)
def _stamp(
    t: NDArray[np.int64],
    first: int,
    latest_us: int,
    start_us: int,
    end_us: int,
    start_tick: int,
    ticks: NDArray[np.int64],
) -> tuple[int, int]:
    """Fill `ticks` from `first` to the stride's end; give that index and the latest time."""
    latest_us = max(latest_us, start_us)
    for at in range(first, len(t), STRETCH):
        times, out = t[at : at + STRETCH], ticks[at : at + STRETCH]
        # Most stretches are in order and inside the stride, and for those the work vectorises.
        in_order = latest_us <= times[0] and times[-1] < end_us
        for i in range(len(times)):
            out[i] = start_tick + ((times[i] - start_us) >> TICK_BITS)
        for i in range(len(times) - 1):
            in_order &= times[i] <= times[i + 1]
        if in_order:
            latest_us = times[-1]
            continue
        for i in range(len(times)):
            if times[i] >= end_us:
                return at + i, latest_us
            latest_us = max(latest_us, times[i])
            out[i] = start_tick + ((latest_us - start_us) >> TICK_BITS)
    return len(t), latest_us
