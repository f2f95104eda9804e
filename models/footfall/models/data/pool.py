"""Training frames, compressed on disk. Making a frame costs more than learning from it once."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from footfall.events.errors import InputError
from footfall.models.data.clips import MAX_BOXES
from footfall.models.data.sources import Lot
from footfall.spec.front_end import FrameShape

Kind = Literal["single", "sequence", "noise"]
Row = tuple[bytes, NDArray[np.float32]]
"""A frame's cells, for `Pool.unpack`, and its boxes."""

_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS frames (number INTEGER PRIMARY KEY, cells BLOB, boxes BLOB);
CREATE TABLE IF NOT EXISTS clips (first INTEGER PRIMARY KEY, length INTEGER, kind TEXT, lot INT);
"""


class Span(NamedTuple):
    """The numbers of a clip's frames."""

    first: int
    length: int


class Pool:
    """The latest lots, of about `capacity` frames in all. It outlives an interrupted run."""

    def __init__(self, database: sqlite3.Connection, shape: FrameShape, capacity: int) -> None:
        self._database, self._capacity = database, capacity
        self.shape = shape.height, shape.width, shape.channels
        database.executescript(_SCHEMA)
        self.spans: dict[Kind, list[Span]] = {"single": [], "sequence": [], "noise": []}
        self.added = self.lots = self._oldest = 0
        for first, length, kind, lot in database.execute("SELECT * FROM clips ORDER BY first"):
            self.spans[kind].append(Span(first, length))
            self.added, self.lots = first + length, lot + 1

    @classmethod
    @contextmanager
    def open(cls, path: Path, shape: FrameShape, capacity: int) -> Iterator[Self]:
        try:
            with closing(sqlite3.connect(path)) as database:
                yield cls(database, shape, capacity)
        except sqlite3.Error as error:
            raise InputError(
                f"{path}: training cannot keep its frames here ({error}). Make room on the disk, "
                "or delete this file."
            ) from error

    def add(self, lot: Lot) -> None:
        with self._database as database:
            for clip in lot.clips + lot.noise:
                kind: Kind = "single" if len(clip.frames) == 1 else "sequence"
                kind = "noise" if any(clip is each for each in lot.noise) else kind
                span = Span(self.added, len(clip.frames))
                database.execute("INSERT INTO clips VALUES (?, ?, ?, ?)", (*span, kind, self.lots))
                for frame, boxes in zip(clip.frames.transpose(0, 2, 3, 1), clip.boxes, strict=True):
                    cells = zlib_ng.compress(frame.tobytes(), 2)
                    row = self.added, cells, _packed(boxes)
                    database.execute("INSERT INTO frames VALUES (?, ?, ?)", row)
                    self.added += 1
                self.spans[kind].append(span)
            self.lots += 1
            if self.added - self._oldest > 1.1 * self._capacity:
                self._forget_before(self.added - self._capacity)

    def _forget_before(self, number: int) -> None:
        """Each kind keeps its newest clip, whatever its age."""
        self._oldest = min(number, *(spans[-1].first for spans in self.spans.values() if spans))
        for spans in self.spans.values():
            spans[:] = [span for span in spans if span.first >= self._oldest]
        self._database.execute("DELETE FROM clips WHERE first < ?", (self._oldest,))
        self._database.execute("DELETE FROM frames WHERE number < ?", (self._oldest,))

    def read(self, span: Span) -> list[Row]:
        query = "SELECT cells, boxes FROM frames WHERE number >= ? AND number < ? ORDER BY number"
        rows = self._database.execute(query, (span.first, span.first + span.length))
        return [(cells, _unpacked(boxes)) for cells, boxes in rows]

    def unpack(self, cells: bytes) -> NDArray[np.uint8]:
        """A frame, as `(height, width, channels)`."""
        return np.frombuffer(zlib_ng.decompress(cells), np.uint8).reshape(self.shape)


def _packed(rows: NDArray[np.float32]) -> bytes:
    """The boxes, and then any bodies, which uncompressed would outweigh the frame."""
    bodies = rows[:, 5:].tobytes()
    return rows[:, :5].tobytes() + (bodies and zlib_ng.compress(bodies, 2))


def _unpacked(data: bytes) -> NDArray[np.float32]:
    boxes = np.frombuffer(data, np.float32, MAX_BOXES * 5).reshape(MAX_BOXES, 5)
    if len(data) == boxes.nbytes:
        return boxes
    bodies = np.frombuffer(zlib_ng.decompress(data[boxes.nbytes :]), np.float32)
    return np.hstack([boxes, bodies.reshape(MAX_BOXES, -1)])
