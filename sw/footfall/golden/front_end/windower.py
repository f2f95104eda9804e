"""Cut a stream of events into strides, and say where windows end."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events
from footfall.events.codecs.simd import STRETCH
from footfall.spec.front_end import MAX_AGE_TICKS, TICK_BITS
from footfall.spec.settings import Settings


class StrideEvents(NamedTuple):
    """Events of one stride. Their `ticks` count from `start_tick`, and never step back."""

    start_tick: int
    ticks: NDArray[np.uint16]
    x: NDArray[np.uint16]
    y: NDArray[np.uint16]
    p: NDArray[np.uint8]

    def where(self, chosen: NDArray[Any]) -> Self:
        places = np.flatnonzero(chosen)
        ticks, x, y, p = self.ticks[places], self.x[places], self.y[places], self.p[places]
        return type(self)(self.start_tick, ticks, x, y, p)


@dataclass(frozen=True)
class WindowEnd:
    """The oldest open window ends, after the ticks from `first_tick` up to `next_tick`.

    `emits_frame` is false for a window that began before the first event.
    """

    t_start_us: int
    t_end_us: int
    first_tick: int
    next_tick: int
    emits_frame: bool = True


@dataclass(frozen=True)
class Silence:
    """A whole window has passed without an event, or the recording has ended.

    The filters' clock jumps to `next_tick`, which leaves every stamp older than `MAX_AGE_TICKS`.
    """

    next_tick: int


Token = StrideEvents | WindowEnd | Silence


class Windowing(ABC):
    """Gives the events of one stride at a time, with window ends between them.

    A chunk's `until_us` ends the windows that time has passed, and changes nothing else.
    """

    @abstractmethod
    def feed(self, events: Events) -> Iterator[Token]: ...

    @abstractmethod
    def flush(self) -> Iterator[Token]: ...

    def run(self, chunks: Iterable[Events]) -> Iterator[Token]:
        """A whole recording, flushed."""
        for events in chunks:
            yield from self.feed(events)
        yield from self.flush()


class WindowerModel(Windowing):
    """Strides are half open and start at the first event. Time that steps back stands still.

    The filters' clock starts each stride on a whole tick.
    """

    def __init__(self, settings: Settings) -> None:
        self._stride_us, self._stride_ticks = settings.stride_us, settings.stride_ticks
        self._overlap = settings.overlap
        self._start_us: int | None = None
        self._start_tick = self._latest_tick = 0
        self._windows_with_events = self._windows_too_early = 0
        self._silent = True

    def feed(self, events: Events) -> Iterator[Token]:
        t, first = events.t, 0
        ticks = np.empty(len(t), np.uint16)
        while first < len(t):
            if self._start_us is None:
                self._start_us, self._windows_too_early = int(t[first]), self._overlap - 1
            yield from self._advance(int(t[first]))
            stop = _to_ticks(t, first, self._start_us, self._stride_us, self._latest_tick, ticks)
            self._latest_tick = int(ticks[stop - 1])
            self._windows_with_events, self._silent = self._overlap, False
            part = slice(first, stop)
            yield StrideEvents(
                self._start_tick, ticks[part], events.x[part], events.y[part], events.p[part]
            )
            first = stop
        if events.until_us is not None:
            yield from self._advance(events.until_us)

    def flush(self) -> Iterator[Token]:
        """End each window that holds an event. The next event starts a new series."""
        if self._start_us is not None:
            yield from self._advance(self._start_us + (self._overlap + 1) * self._stride_us)
        self._start_us = None

    def _advance(self, t_us: int) -> Iterator[Token]:
        while self._start_us is not None and t_us >= self._start_us + self._stride_us:
            if self._windows_with_events:
                self._start_us += self._stride_us
                yield self._end_window(self._start_us)
                continue
            self._start_us += (t_us - self._start_us) // self._stride_us * self._stride_us
            if not self._silent:
                self._silent = True
                self._start_tick += MAX_AGE_TICKS + 1
                yield Silence(self._start_tick)

    def _end_window(self, t_end_us: int) -> WindowEnd:
        emits_frame = not self._windows_too_early
        self._windows_too_early = max(self._windows_too_early - 1, 0)
        self._windows_with_events -= 1
        self._start_tick, self._latest_tick = self._start_tick + self._stride_ticks, 0
        first_tick = self._start_tick - self._overlap * self._stride_ticks
        t_start_us = t_end_us - self._overlap * self._stride_us
        return WindowEnd(t_start_us, t_end_us, first_tick, self._start_tick, emits_frame)


@numba.njit(cache=True, nogil=True)
def _to_ticks(
    t: NDArray[np.int64],
    first: int,
    start_us: int,
    stride_us: int,
    latest: int,
    ticks: NDArray[np.uint16],
) -> int:
    """Fill `ticks` from `first` up to the stride's end, from `latest` on, and give that index."""
    for at in range(first, len(t), STRETCH):
        times, out = t[at : at + STRETCH], ticks[at : at + STRETCH]
        # Most stretches are inside the stride and in order, and for those the work vectorises.
        outside, back = 0, np.uint16(0)
        for i in range(len(times)):
            phase = times[i] - start_us
            outside |= phase | stride_us - 1 - phase
            out[i] = phase >> TICK_BITS
        later = out[1:]
        for i in range(len(later)):
            back = np.uint16(back | np.uint16(later[i] - out[i]))
        if outside >= 0 and np.int16(back) >= 0 and out[0] >= latest:
            latest = out[-1]
            continue
        for i in range(len(times)):
            if times[i] - start_us >= stride_us:
                return at + i
            out[i] = latest = max(latest, times[i] - start_us >> TICK_BITS)
    return len(t)
