"""What a file of boxes says, in any format, before it is set against its recording."""

import struct
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import LABEL, Size
from footfall.events.errors import InputError

MAX_COORDINATE = 1e6

_ROW = struct.Struct("<q4f2If")


@dataclass(frozen=True, kw_only=True, eq=False)
class Annotations:
    """`boxes` and `ignore` are `LABEL` arrays of every class, whose `t` is an index into `stamps`.

    There is a stamp for each picture. By `stamp_kind` it is a `time`, a `frame` number, the number
    in a file's `name`, which may be either, or nothing, since the picture shows a whole `sample`.
    `lists_empty` says that pictures without a box have a stamp too.
    """

    boxes: NDArray[Any]
    ignore: NDArray[Any]
    stamps: NDArray[Any]
    stamp_kind: Literal["time", "frame", "name", "sample"]
    lists_empty: bool
    has_ids: bool = False
    class_names: Mapping[int, str] = field(default_factory=dict)
    rate_hz: float | None = None
    last_frame: int | None = None


@dataclass(frozen=True)
class BoxFile(ABC):
    """The labels or detections of one recording. `path` is a file, or a folder with one a frame."""

    path: Path

    @abstractmethod
    def read(self, sensor: Size) -> Annotations:
        """The boxes in pixels of this sensor."""

    @property
    def files(self) -> list[Path]:
        """Every file that `read` may open."""
        return [self.path]

    def image_size(self) -> Size | None:
        """The size that the file gives its pictures."""
        return None

    def holds_detections(self) -> bool:
        """Whether a detector wrote it, and so it passes for labels only if the user says so."""
        return False

    @property
    def identity(self) -> object:
        """Equal for two that are the same labels, by whatever path they were reached."""
        return self.path.parent.resolve(), self.path.name


class Rows:
    """Gathers boxes at the 36 bytes that each takes in a `LABEL` array."""

    def __init__(self) -> None:
        self._boxes, self._ignore = bytearray(), bytearray()
        self.has_ids = False

    def add(
        self,
        picture: int,
        box: tuple[float, float, float, float],
        class_id: int = 0,
        *,
        track_id: int = -1,
        score: float = 1,
        ignore: bool = False,
    ) -> None:
        """A `track_id` below 0 is none."""
        if not (all(abs(value) < MAX_COORDINATE for value in box) and abs(score) < 1e30):
            raise InputError(f"{box} is not a box's x, y, w and h, with a score. Correct it.")
        self.has_ids |= track_id >= 0
        rows = self._ignore if ignore else self._boxes
        rows += _ROW.pack(picture, *box, class_id % 2**32, max(track_id, 0) % 2**32, score)

    def arrays(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """The boxes and the ignore regions. Nothing can be added afterwards."""
        return np.frombuffer(self._boxes, LABEL), np.frombuffer(self._ignore, LABEL)


def index_by(stamps: NDArray[Any], *arrays: NDArray[Any]) -> None:
    """Turn each `t` into its place among the ascending `stamps`."""
    for boxes in arrays:
        boxes["t"] = stamps.searchsorted(boxes["t"])


def in_time_order(boxes: NDArray[Any]) -> NDArray[Any]:
    t = boxes["t"]
    return boxes if (t[:-1] <= t[1:]).all() else boxes[np.argsort(t, kind="stable")]


def where(boxes: NDArray[Any], keep: NDArray[np.bool_]) -> NDArray[Any]:
    """`boxes[keep]`, with no copy if that is all of them: long recordings have millions."""
    return boxes if keep.all() else boxes[keep]
