"""How a long call says how far it has come."""

from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

Progress = Callable[[float], None]
"""Takes the fraction done."""

_T = TypeVar("_T")


class _HasProgress(Protocol):
    @property
    def progress(self) -> float: ...


def ignore_progress(_fraction: float) -> None:
    pass


def part_of(progress: Progress | None, number: int, parts: int) -> Progress:
    """What reports on one of several equal parts, counted from 0."""
    return (lambda done: progress((number + done) / parts)) if progress else ignore_progress


def reporting(
    items: Iterable[_T], recording: _HasProgress, progress: Progress | None
) -> Iterator[_T]:
    """The items, with a report after each of how far the recording has been read."""
    for item in items:
        yield item
        if progress:
            progress(recording.progress)
    if progress:
        progress(recording.progress)
