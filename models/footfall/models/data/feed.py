"""Lots of frames, made by worker processes and taken in order."""

import itertools
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import Self

from footfall.models.data.clips import Clip
from footfall.models.data.sources import LOT_WINDOWS, Lot, Source

_source: Source


class Feed:
    """With no `workers`, lots are made here when they are taken."""

    def __init__(self, source: Source, workers: int) -> None:
        self._source, self.workers = source, workers
        self._queue: deque[Future[Lot]] = deque()
        self._executor = None
        # Making one lot first compiles the simulator once, and not once in each worker.
        self._first = source.validation(0)
        if workers:
            self._executor = ProcessPoolExecutor(workers, initializer=_begin, initargs=(source,))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._executor:
            self._executor.shutdown(cancel_futures=True)

    def validation(self) -> list[Clip]:
        numbers = range(1, -(-self._source.recipe.training.validation // LOT_WINDOWS))
        rest: Iterator[list[Clip]] = map(self._source.validation, numbers)
        if self._executor:
            rest = self._executor.map(_validation, numbers)
        return list(itertools.chain(self._first, *rest))

    def training(self, first: int) -> Iterator[Lot]:
        """The lots from number `first` on. Workers begin on them at once."""
        numbers = itertools.count(first)
        if not (executor := self._executor):
            return map(self._source.training, numbers)
        self._queue += (executor.submit(_training, next(numbers)) for _ in range(8 * self.workers))

        def take(number: int) -> Lot:
            self._queue.append(executor.submit(_training, number))
            return self._queue.popleft().result()

        return map(take, numbers)

    @property
    def ready(self) -> bool:
        """Whether the next lot can be taken without a wait."""
        return bool(self._queue) and self._queue[0].done()


def _begin(source: Source) -> None:
    global _source
    _source = source
    # Ctrl-C reaches every process, and the main one ends the others.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def _training(number: int) -> Lot:
    return _source.training(number)


def _validation(number: int) -> list[Clip]:
    return _source.validation(number)
