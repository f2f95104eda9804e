"""One pass over a stream for several readers, since a pipe can be read only once."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Tee(Generic[_T]):
    """An item is held until every branch has passed it.

    `itertools.tee` would hold dozens of chunks more, and a board's link reads in its own thread.
    """

    def __init__(self, items: Iterable[_T]) -> None:
        self._items = iter(items)
        self._queues: list[deque[_T]] = []
        self._lock = threading.Lock()
        self._started = False

    def branch(self) -> Iterator[_T]:
        """All the items. Every branch must be made before any is read."""
        assert not self._started, "this branch would miss the first items"
        self._queues.append(deque())
        return self._read(self._queues[-1])

    def _read(self, queue: deque[_T]) -> Iterator[_T]:
        self._started = True
        while True:
            if not queue:
                with self._lock:
                    if not queue and (item := next(self._items, None)) is not None:
                        for each in self._queues:
                            each.append(item)
            if not queue:
                return
            yield queue.popleft()
