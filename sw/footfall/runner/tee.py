"""One pass over a stream for several readers, since a pipe can be read only once."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

_T = TypeVar("_T")


class Tee(Generic[_T]):
    """An item is held until every branch has passed it.

    `itertools.tee` would hold dozens of chunks more, and a board's link reads in its own thread.
    A waiting item and the next become one if `merge` gives one for them, so that a branch which
    nobody reads during a long silence does not grow.
    """

    def __init__(
        self, items: Iterable[_T], merge: Callable[[_T, _T], _T | None] = lambda *_: None
    ) -> None:
        self._items, self._merge = iter(items), merge
        self._queues: list[deque[_T]] = []
        self._reading, self._queueing = threading.Lock(), threading.Lock()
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
                with self._reading:
                    if not queue and (item := next(self._items, None)) is not None:
                        self._hand_out(item)
            if not queue:
                return
            with self._queueing:
                item = queue.popleft()
            yield item

    def _hand_out(self, item: _T) -> None:
        with self._queueing:
            for queue in self._queues:
                if queue and (both := self._merge(queue[-1], item)) is not None:
                    queue[-1] = both
                else:
                    queue.append(item)
