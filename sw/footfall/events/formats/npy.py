"""Arrays in memory and `.npy` files: structured, or plain with a row for each event."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from footfall.events.columns.layout import column_source
from footfall.events.columns.names import Columns, find_arrays, role_of
from footfall.events.errors import InputError, parsing
from footfall.events.options import ReadOptions
from footfall.events.sensors import DAVIS346
from footfall.events.source import Reading, Source

_MAX_COLUMNS = 64
_MAX_COLUMN_FILES = 32
_MAX_ROW_BYTES = 1 << 12
_LEAST_SHARE = 1e-3
"""A file with less than this share of what its header promises was not merely cut short."""


class Readable(Protocol):
    def read(self, count: int = ..., /) -> bytes: ...

    def readinto(self, buffer: Any, /) -> int: ...


@dataclass(frozen=True)
class ArrayHeader:
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype[Any]

    @classmethod
    def read(cls, stream: Readable) -> "ArrayHeader":
        with parsing("NumPy"):
            old = npy_format.read_magic(stream) == (1, 0)
            read = npy_format.read_array_header_1_0 if old else npy_format.read_array_header_2_0
            header = cls(*read(_Bounded(stream)))
        if header.dtype.hasobject:
            raise InputError(
                "it holds pickled Python objects, which are not safe to load. "
                "Save plain arrays of numbers instead."
            )
        if min(header.shape, default=0) < 0 or not header.dtype.itemsize:
            raise InputError("its header describes no possible array. Save it again.")
        return header

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def size_error(self, held_bytes: int) -> InputError:
        return InputError(
            f"its header promises {self.nbytes:,} bytes of data, but it holds {held_bytes:,}. "
            "Copy or save it again."
        )


@dataclass
class _Bounded:
    """NumPy reads as long a header as the file claims before it checks that length."""

    stream: Readable

    def read(self, count: int = -1) -> bytes:
        if not 0 <= count <= 1 << 16:
            raise InputError(f"its header claims to be {count:,} bytes long. Save it again.")
        return self.stream.read(count)


def read_items(stream: Readable, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    """Up to `count` whole items."""
    buffer = np.empty(count * dtype.itemsize, np.uint8)
    held = stream.readinto(buffer.data)
    return buffer[: held - held % dtype.itemsize].view(dtype)


def load_array(path: Path) -> NDArray[Any]:
    """A whole `.npy` file, whose header is checked against its length first."""
    with path.open("rb") as stream:
        header = ArrayHeader.read(stream)
        if header.nbytes > (held := path.stat().st_size - stream.tell()):
            raise header.size_error(held)
        items = read_items(stream, header.dtype, math.prod(header.shape))
    return items.reshape(header.shape, order="F" if header.by_column else "C")


class Table:
    """How the items of an array with this header make rows and columns of events."""

    def __init__(self, header: ArrayHeader, *, vectors: bool = False) -> None:
        """With `vectors`, a plain array of one dimension is a table too, of one column."""
        shape, self.dtype = header.shape, header.dtype
        self.names = self.dtype.names or ()
        is_vector = len(shape) == 1 or (len(shape) == 2 and 1 in shape and shape != (1, 4))
        records = self.names and self.dtype.itemsize <= _MAX_ROW_BYTES
        if is_vector and (records or (vectors and self.dtype.kind in "biuf")):
            self.rows, self.width, self.by_column = math.prod(shape), 1, False
        elif self.dtype.kind in "biuf" and len(shape) == 2 and 1 <= shape[1] <= _MAX_COLUMNS:
            self.rows, self.width, self.by_column = *shape, header.by_column
        elif self.dtype.kind in "biuf" and len(shape) == 2 and 2 <= shape[0] <= 8:
            self.width, self.rows, self.by_column = *shape, not header.by_column
        else:
            raise InputError(
                f"an array of shape {shape} is not a list of events. Give one with the fields "
                "t, x, y and p, or with four columns."
            )
        self.columns = len(self.names) or self.width
        if {"w", "h"} <= set(self.names):
            raise InputError("it holds labels, not events. Give the recording beside it.")

    def blocks(self, streams: list[Readable], reading: Reading) -> Iterator[Columns]:
        """From one stream, or if `by_column` from one at the start of each column."""
        width = 1 if self.by_column else self.width
        step = reading.chunk_events
        for start in range(0, self.rows, step):
            wanted = min(step, self.rows - start)
            parts = [read_items(stream, self.dtype, wanted * width) for stream in streams]
            count = min(map(len, parts)) // width
            reading.progress = start / self.rows
            if count and self.by_column:
                yield [part[:count] for part in parts]
            elif count:
                items = parts[0][: count * width]
                yield [items[name] for name in self.names] or list(items.reshape(count, -1).T)
            if count < wanted:
                reading.damage.cut_short = True
                return

    def offsets(self) -> list[int]:
        """The byte at which each stream of `blocks` starts."""
        columns = self.width if self.by_column else 1
        return [column * self.rows * self.dtype.itemsize for column in range(columns)]


def open_npy(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as stream:
        header = ArrayHeader.read(stream)
        start = stream.tell()
    if role_of(path.stem)[0] and path.stem in (column_files(path.parent) or ()):
        raise InputError(
            "it is one column of a recording that has a file for each, as in EVIMO2. "
            "Give their folder."
        )
    table = Table(header)
    held = path.stat().st_size - start
    if held < header.nbytes * _LEAST_SHARE or held < table.offsets()[-1]:
        raise header.size_error(held)

    def rows(reading: Reading) -> Iterator[Columns]:
        with ExitStack() as stack:
            streams = [stack.enter_context(path.open("rb")) for _ in table.offsets()]
            for stream, offset in zip(streams, table.offsets(), strict=True):
                stream.seek(start + offset)
            yield from table.blocks(list(streams), reading)

    size = DAVIS346 if is_pedro(path) else None
    return column_source("npy", table.names, rows, options, size=size, size_from="data set")


def column_files(folder: Path) -> list[str] | None:
    """The stems of the files in a folder that has one for each column of a single recording."""
    stems = [path.stem for path in islice(folder.glob("*.npy"), _MAX_COLUMN_FILES)]
    found = find_arrays(stems) if len(stems) < _MAX_COLUMN_FILES else None
    return found and found[0]


def is_pedro(path: Path) -> bool:
    """Whether `path` lies where a sample of the PEDRo data set does."""
    tail = "/".join(path.absolute().parts[-3:])
    return re.fullmatch(r"numpy/(train|val|test)/frame\d{7}\.npy", tail) is not None


def array_columns(array: NDArray[Any]) -> tuple[Sequence[str], Columns]:
    """Of structured arrays such as those of tonic, faery and dv-processing, or of plain ones."""
    table = Table(ArrayHeader(array.shape, False, array.dtype))
    if table.names:
        return table.names, [array.reshape(-1)[name] for name in table.names]
    return (), list(array if table.by_column else array.T)


def open_array(array: NDArray[Any], options: ReadOptions) -> Source:
    return memory_source("array", *array_columns(array), options)


def memory_source(
    format: str, names: Sequence[str], columns: Columns, options: ReadOptions, **details: Any
) -> Source:
    """A source for columns that are in memory."""

    def rows(reading: Reading) -> Iterator[Columns]:
        for start in range(0, len(columns[0]), reading.chunk_events):
            reading.progress = start / len(columns[0])
            yield [column[start : start + reading.chunk_events] for column in columns]

    return column_source(format, names, rows, options, **details)
