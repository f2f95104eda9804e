"""What a `Batch` works on: a job, and the items that it takes."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from footfall.system.progress import Progress

if TYPE_CHECKING:
    from footfall.events.datasets import Labelled

Item = TypeVar("Item", Path, "Labelled")
Output = TypeVar("Output")
Job = Callable[[Item, Progress], Iterable[Output]]


def path_of(item: "Path | Labelled") -> Path:
    return item if isinstance(item, Path) else item.path


def is_stored(item: "Path | Labelled") -> bool:
    """Standard input and pipes belong to this process, and cannot be read again."""
    return str(path_of(item)) != "-" and not path_of(item).is_fifo()
