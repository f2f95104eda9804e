"""A stream's events, window by window."""

from collections import deque
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Events


class EventCursor:
    """Gives a stream's events window by window, and forgets those that have passed."""

    def __init__(self, chunks: Iterable[Events]) -> None:
        self._chunks = iter(chunks)
        self._held: deque[tuple[NDArray[np.int64], Events]] = deque()
        self._latest_us = self._until_us = np.iinfo(np.int64).min

    def between(self, t_start_us: int, t_end_us: int) -> list[Events]:
        """The pieces of a window that starts no earlier than the last one asked for."""
        while self._until_us < t_end_us and (events := next(self._chunks, None)) is not None:
            if len(events):
                clock = events.clock(self._latest_us)
                self._latest_us = clock[-1]
                if self._latest_us >= t_start_us:
                    self._held.append((clock, events))
            self._until_us = max(self._until_us, self._latest_us, events.until_us or self._until_us)
        while self._held and self._held[0][0][-1] < t_start_us:
            self._held.popleft()
        span = t_start_us, t_end_us
        return [events[slice(*clock.searchsorted(span))] for clock, events in self._held]
