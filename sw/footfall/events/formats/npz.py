"""Named NumPy arrays, in a `.npz` file or as `.npy` files in a folder, streamed side by side."""

import math
import zipfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from io import BufferedIOBase
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import MAX_SIDE, Size
from footfall.events.columns.layout import column_source
from footfall.events.columns.names import Columns, find_arrays
from footfall.events.errors import InputError, parsing
from footfall.events.formats.npy import ArrayHeader, Table, read_items
from footfall.events.options import ReadOptions
from footfall.events.sensors import size_in_values
from footfall.events.source import GreyFrame, Reading, Source

_TABLE_NAMES = ("events", "event_data", "arr_0")
_OWN_START = ["width", "height", "t"]
"""No other program writes these arrays first, so a file that starts so is in microseconds."""


class _Arrays:
    """`lengths` has each array's bytes, and `opener` gives a function that opens one by name."""

    def __init__(self, lengths: dict[str, int], opener: Callable[[], Any]) -> None:
        self.lengths, self._opener = lengths, opener

    @contextmanager
    def opened(self) -> Iterator[Callable[[str], tuple[ArrayHeader, BufferedIOBase]]]:
        with parsing(".npz"), ExitStack() as stack:
            open_member = stack.enter_context(self._opener())

            def open_array(name: str) -> tuple[ArrayHeader, BufferedIOBase]:
                stream = stack.enter_context(open_member(f"{name}.npy"))
                header = ArrayHeader.read(stream)
                if header.nbytes > (held := self.lengths[name] - stream.tell()):
                    raise header.size_error(held)
                return header, stream

            try:
                yield open_array
            except zipfile.BadZipFile as error:
                raise InputError(
                    f"an array fails its checksum ({error}). Copy it again."
                ) from error

    def size(self) -> Size | None:
        with self.opened() as open_array:

            def first_values(name: str) -> NDArray[Any] | None:
                if name not in self.lengths:
                    return None
                header, stream = open_array(name)
                return read_items(stream, header.dtype, min(math.prod(header.shape), 2))

            return size_in_values(first_values)

    def columns(self, names: list[str], reading: Reading, count: int = 0) -> Iterator[Columns]:
        """The columns of all these arrays, of which there must be `count` if that is given."""
        with self.opened() as open_array:
            tables, blocks = [], []
            for name in names:
                header, stream = open_array(name)
                tables.append(table := Table(header, vectors=True))
                streams = [stream]
                for offset in table.offsets()[1:]:
                    streams.append(open_array(name)[1])
                    streams[-1].seek(offset, 1)
                blocks.append(table.blocks(list(streams), reading))
            even = len({table.rows for table in tables}) == 1
            if not even or count not in (0, sum(table.columns for table in tables)):
                raise InputError(f"{', '.join(names)} must be arrays of numbers, of one length.")
            for parts in zip(*blocks, strict=True):
                yield [column for part in parts for column in part]

    def grey_frames(self) -> Iterator[GreyFrame]:
        with self.opened() as open_array:
            header, stream = open_array("grey")
            shape = header.shape[1:]
            plain = header.dtype == np.uint8 and not header.by_column
            if not plain or len(shape) != 2 or max(shape) > MAX_SIDE:
                raise InputError("its grey must be uint8 (frames, height, width).")
            for times, *_ in self.columns(["grey_t"], Reading()):
                for t in times.tolist():
                    pixels = read_items(stream, header.dtype, shape[0] * shape[1])
                    if len(pixels) < shape[0] * shape[1]:
                        return
                    yield int(t), pixels.reshape(shape)

    def signal(self, other: str) -> NDArray[np.bool_]:
        parts = [columns[-1] != 0 for columns in self.columns([other, "signal"], Reading())]
        return np.concatenate([np.empty(0, np.bool_), *parts])


def open_npz(path: Path, options: ReadOptions) -> Source:
    @contextmanager
    def opener() -> Iterator[Callable[[str], IO[bytes]]]:
        with zipfile.ZipFile(path) as archive:
            yield archive.open

    with zipfile.ZipFile(path) as archive:
        members = [info for info in archive.infolist() if info.filename.endswith(".npy")]
    lengths = {info.filename.removesuffix(".npy"): info.file_size for info in members}
    return _source("npz", _Arrays(lengths, opener), options)


def open_array_folder(folder: Path, options: ReadOptions) -> Source:
    """A `.npy` file for each column, as in EVIMO2 and in the folders that E2VID's tools make."""

    @contextmanager
    def opener() -> Iterator[Callable[[str], IO[bytes]]]:
        yield lambda name: (folder / name).open("rb")

    lengths = {path.stem: path.stat().st_size for path in sorted(folder.glob("*.npy"))}
    return _source("npy", _Arrays(lengths, opener), options)


def _source(format: str, arrays: _Arrays, options: ReadOptions) -> Source:
    keys = list(arrays.lengths)
    details: dict[str, Any] = {"size": arrays.size()}
    if {"grey", "grey_t"} <= set(keys):
        details["grey_frames"] = arrays.grey_frames
    if found := find_arrays(keys):
        chosen, names = found
        options = replace(options, columns=None)
        details["likely_us"] = {"t", "width", "height"} <= set(keys)
        details["unit"] = "us" if keys[:3] == _OWN_START else None
        if "signal" in keys:
            details["signal"] = partial(arrays.signal, chosen[0])
    else:
        tables = [key for key in keys if key in _TABLE_NAMES]
        if not tables and len(keys) != 1:
            raise InputError(
                f"it holds the arrays {', '.join(keys)[:100] or '(none)'}, and not t, x, y and p. "
                "Save the events under those names."
            )
        chosen = (tables or keys)[:1]
        with arrays.opened() as open_array:
            names = list(open_array(chosen[0])[0].dtype.names or ())
    rows = partial(arrays.columns, chosen, count=len(names))
    return column_source(format, names, rows, options, **details)
