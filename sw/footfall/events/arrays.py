"""Events, sensor sizes and labelled boxes, as arrays."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_SIDE = 2048
"""The longest side of a sensor, in pixels: an EVT2 word has 11 bits a coordinate."""

LABEL = np.dtype(
    [
        ("t", "<i8"),
        ("x", "<f4"),
        ("y", "<f4"),
        ("w", "<f4"),
        ("h", "<f4"),
        ("class_id", "<u4"),
        ("track_id", "<u4"),
        ("class_confidence", "<f4"),
    ]
)
"""A labelled box in Prophesee's layout. It labels the window that ends at `t`."""


class Size(NamedTuple):
    """The width and height of a sensor in pixels, or of a grid in cells."""

    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"


@dataclass(frozen=True, slots=True, eq=False)
class Events:
    """Events in stream order: time in microseconds, origin top left, `p` 1 for ON.

    A live source's chunk, even an empty one, may say in `until_us` how far the sensor's clock has
    got: every event before that time has now come. A slice or a join does not say.
    """

    t: NDArray[np.int64]
    x: NDArray[np.uint16]
    y: NDArray[np.uint16]
    p: NDArray[np.uint8]
    until_us: int | None = None

    @classmethod
    def of(cls, t: ArrayLike, x: ArrayLike, y: ArrayLike, p: ArrayLike) -> Events:
        """Cast four columns, whose values are known to be in range, to the event types."""
        return cls(
            np.ascontiguousarray(t, np.int64),
            np.ascontiguousarray(x, np.uint16),
            np.ascontiguousarray(y, np.uint16),
            np.ascontiguousarray(p, np.uint8),
        )

    @classmethod
    def empty(cls, count: int) -> Events:
        """Room for `count` events, for a decoder to fill."""
        return cls(
            np.empty(count, np.int64),
            np.empty(count, np.uint16),
            np.empty(count, np.uint16),
            np.empty(count, np.uint8),
        )

    @classmethod
    def join(cls, chunks: Iterable[Events]) -> Events:
        """All the events of `chunks` as one."""
        parts = [cls.of([], [], [], []), *chunks]
        t, x, y, p = (np.concatenate([getattr(part, name) for part in parts]) for name in "txyp")
        return cls(t, x, y, p)

    def clock(self, latest_us: int) -> NDArray[np.int64]:
        """The times as the front end takes them after `latest_us`: a step back stands still."""
        t = self.t
        if not len(t) or (t[0] >= latest_us and (t[:-1] <= t[1:]).all()):
            return t
        return np.maximum.accumulate(np.maximum(t, latest_us))

    def __len__(self) -> int:
        return len(self.t)

    def __getitem__(self, index: slice | NDArray[Any]) -> Events:
        return Events(self.t[index], self.x[index], self.y[index], self.p[index])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Events) and all(
            np.array_equal(getattr(self, name), getattr(other, name)) for name in "txyp"
        )


Batch = Events | NDArray[Any]
"""Events in memory: ours, a structured array of another library, or four plain columns."""
