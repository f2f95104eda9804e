"""One pass over a recording for several readers, since a pipe can be read only once."""

import threading
from collections import deque
from collections.abc import Iterator
from typing import Any

from footfall.events.arrays import Events
from footfall.events.recording import Recording


class _Branch(Recording):
    def __init__(self, trunk: Recording, chunks: Iterator[Events]) -> None:
        self._trunk, self._chunks = trunk, chunks

    def __getattr__(self, name: str) -> Any:
        return getattr(self._trunk, name)

    def chunks(self, chunk_events: int = 0) -> Iterator[Events]:
        return self._chunks


def branch(recording: Recording, count: int) -> list[Recording]:
    """Recordings that can each be read once. A chunk is held until all have passed it.

    `itertools.tee` would hold dozens of chunks more, and a board's link reads in its own thread.
    """
    source, lock = recording.chunks(), threading.Lock()
    queues: list[deque[Events]] = [deque() for _ in range(count)]

    def read(queue: deque[Events]) -> Iterator[Events]:
        while True:
            if not queue:
                with lock:
                    if not queue and (events := next(source, None)) is not None:
                        for each in queues:
                            each.append(events)
            if not queue:
                return
            yield queue.popleft()

    return [_Branch(recording, read(queue)) for queue in queues]
