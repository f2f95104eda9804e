"""Windows that follow the events: so many of them, or a cluster in time. These are host only."""

from collections.abc import Iterator

import numpy as np

from footfall.events.arrays import Events
from footfall.golden.front_end.windower import StrideEvents, Token, WindowEnd, Windowing
from footfall.spec.front_end import MAX_AGE_TICKS, TICK_BITS
from footfall.spec.settings import Settings


class ActivityWindowerModel(Windowing):
    """A window runs from its first event to just after its last.

    It closes at `window_events` events, before a gap of more than `window_gap_us`, or when it has
    lasted `window_us`, whichever comes first. Time that steps back stands still.
    """

    def __init__(self, settings: Settings) -> None:
        self._most_events = settings.window_events or np.iinfo(np.int64).max
        self._gap_us = settings.window_gap_us or settings.window_us
        self._longest_us = settings.window_us
        self._latest_us: int | None = None
        self._start_us = self._first_tick = self._count = 0

    def feed(self, events: Events) -> Iterator[Token]:
        if len(events):
            yield from self._cut(events)
        if events.until_us is not None and self._latest_us is not None:
            gap_ends_us = self._latest_us + self._gap_us + 1
            if events.until_us >= min(gap_ends_us, self._start_us + self._longest_us):
                yield from self.flush()

    def _cut(self, events: Events) -> Iterator[Token]:
        if self._latest_us is None:
            self._start_us = self._latest_us = int(events.t[0])
        t = events.clock(self._latest_us)
        gaps = np.flatnonzero(np.diff(t, prepend=self._latest_us) > self._gap_us)
        first = 0
        while first < len(t):
            if not self._count:
                self._open(int(t[first]))
            next_gaps = gaps[np.searchsorted(gaps, first + (not self._count)) :]
            stop = min(
                int(np.searchsorted(t, self._start_us + self._longest_us)),
                first + self._most_events - self._count,
                *next_gaps[:1].tolist(),
            )
            if stop > first:
                part, self._latest_us = events[first:stop], int(t[stop - 1])
                ticks = (t[first:stop] - self._start_us >> TICK_BITS).astype(np.uint16)
                self._count += stop - first
                yield StrideEvents(self._first_tick, ticks, part.x, part.y, part.p)
            if stop < len(t) or self._count == self._most_events:
                yield from self.flush()
            first = stop

    def flush(self) -> Iterator[WindowEnd]:
        if self._count and self._latest_us is not None:
            self._count = 0
            yield WindowEnd(
                self._start_us, self._latest_us + 1, self._first_tick, self._last_tick + 1
            )

    @property
    def _last_tick(self) -> int:
        return self._first_tick + ((self._latest_us or 0) - self._start_us >> TICK_BITS)

    def _open(self, t_us: int) -> None:
        silence = min(t_us - (self._latest_us or 0) >> TICK_BITS, MAX_AGE_TICKS + 1)
        self._first_tick, self._start_us = self._last_tick + silence, t_us
