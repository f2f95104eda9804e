"""Events in HDF5: a group of columns (DSEC, RVT, MATLAB 7.3), or one table (Metavision, MVSEC)."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np

from footfall.events.arrays import Events
from footfall.events.columns.layout import SAMPLE_ROWS, column_source
from footfall.events.columns.names import Columns, find_arrays, find_named, role_of
from footfall.events.errors import InputError, missing_extra, parsing
from footfall.events.options import ReadOptions
from footfall.events.sensors import size_in_values
from footfall.events.source import Reading, Source

try:
    import h5py
    import hdf5plugin  # noqa: F401  (importing it registers blosc and zstd)
except ImportError:
    raise missing_extra("hdf5", "reading HDF5") from None

_ECF = "36559"
_MAX_CHUNK_BYTES = 1 << 28


class _CutFile(FileIO):
    """A file that claims to go on, so that HDF5 opens it, and fails only a read past the cut."""

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at_end = whence == os.SEEK_END
        return super().seek(offset, whence)

    def tell(self) -> int:
        return 1 << 60 if getattr(self, "_at_end", False) else super().tell()

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer) or 0
        if count < len(buffer):
            raise EOFError("it is cut short")
        return count


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, bool]]:
    """The file, and whether it is cut short."""
    with parsing("HDF5"), _CutFile(path) as stream:
        try:
            file, cut = h5py.File(path, rdcc_nbytes=0, locking=False), False
        except OSError as error:
            if "truncated file" not in str(error):
                raise
            file, cut = h5py.File(stream), True
        with file:
            yield file, cut


def open_hdf5(path: Path, options: ReadOptions) -> Source:
    with _opened(path) as (file, cut):
        found = _find_events(file)
        if not found:
            raise InputError(
                "it has no group with t, x, y and p, and no table named events. "
                "Save the events under those names."
            )
        place = options.pick_stream(list(found))
        (members, names), node = found[place], file[place]
        names_in_file = [f"{place}/{name}" for name in members] or [place]
        arrays = [file[name] for name in names_in_file]
        _check(arrays, cut)
        if members and sum(map(_width, arrays)) != len(names):
            raise InputError("t, x, y and p must each be one column of numbers.")
        value_of = _values([node, node.parent, file])
        size, offset = size_in_values(value_of), value_of("t_offset")
        if _ECF in arrays[0]._filters:
            return Source(format="hdf5", blocks=lambda r: _ecf_blocks(path, place, r), size=size)
        unit = _stated_unit(
            [
                value_of("time_unit"),
                *(
                    each.attrs.get("units") or each.attrs.get("unit")
                    for each in arrays
                    if each.attrs
                ),
            ]
        )
        # DSEC and Metavision count microseconds.
        if offset is not None or "ms_to_idx" in file or place == "CD/events":
            unit = unit or "us"
        offset_us = 0 if offset is None else int(np.ravel(offset)[0])
        sample = next(_slices(arrays, cut, SAMPLE_ROWS, Reading()), None)

    def blocks(reading: Reading) -> Iterator[Columns]:
        with _opened(path) as (file, cut):
            reading.damage.cut_short, rows = cut, 2 * reading.chunk_events
            yield from _slices([file[name] for name in names_in_file], cut, rows, reading)

    options = replace(options, columns=None) if members else options
    details: dict[str, Any] = {"size": size, "unit": unit, "offset_us": offset_us, "sample": sample}
    return column_source("hdf5", names, blocks, options, **details)


def _find_events(file: Any) -> dict[str, tuple[list[str], list[str]]]:
    """Each place that holds events, with its members if it is a group, and its columns' names."""
    found: dict[str, tuple[list[str], list[str]]] = {}
    matrices: dict[str, tuple[list[str], list[str]]] = {}

    def visit(name: str) -> None:
        parent, _, own = name.rpartition("/")
        if own in found.get(parent or "/", [()])[0]:
            return
        if isinstance(node := file[name], h5py.Group):
            # A group of thousands of frames is not one of columns.
            if len(node) <= 64 and (arrays := find_arrays(list(node))):
                found[name] = arrays
        elif isinstance(node, h5py.Dataset):
            if node.ndim == 1 and find_named(node.dtype.names or ()):
                found[name] = [], list(node.dtype.names)
            elif node.ndim == 2 and 4 <= _width(node) <= 8:
                (found if name.lower().endswith("events") else matrices)[name] = [], []

    visit("/")
    file.visit(visit)
    return found or (matrices if len(matrices) == 1 else {})


def _is_transposed(array: Any) -> bool:
    """MATLAB stores a column as a row."""
    return bool(
        array.ndim == 2
        and (array.shape[0] == 1 != array.shape[1] or array.shape[0] <= 8 < array.shape[1])
    )


def _length(array: Any) -> int:
    return int(array.shape[_is_transposed(array)])


def _width(array: Any) -> int:
    return int(array.shape[not _is_transposed(array)]) if array.ndim == 2 else 1


def _check(arrays: list[Any], cut: bool) -> None:
    if any(getattr(array, "ndim", 0) not in (1, 2) for array in arrays):
        raise InputError("t, x, y and p must each be one column of numbers.")
    if len(set(map(_length, arrays))) > 1:
        raise InputError("its t, x, y and p differ in length. Save it again.")
    for array in arrays:
        if array.external or array.is_virtual:
            raise InputError(f"{array.name} is stored in other files. Gather it with h5repack.")
        chunk = int(np.prod(array.chunks or 0, dtype=object))
        if chunk * array.dtype.itemsize > _MAX_CHUNK_BYTES or array.dtype.itemsize > 256:
            raise InputError(f"{array.name} is stored in huge chunks. Rechunk it with h5repack.")
        # HDF5 gives zeros for what was never written, and would go on doing so for ever.
        if chunk and not cut:
            stored = array.id.get_num_chunks() * chunk
        else:
            stored = array.size if chunk else array.id.get_storage_size() // array.dtype.itemsize
        if stored < array.size:
            raise InputError(
                f"{array.name} promises {array.size:,} values, but holds {stored:,}. Save it again."
            )


def _values(homes: list[Any]) -> Callable[[str], Any]:
    """Looks up an attribute or a small array, in the first of `homes` that has one of that name."""
    places: dict[str, Any] = {}
    for home in reversed(homes):
        if isinstance(home, h5py.Group) and len(home) <= 64:
            places |= dict.fromkeys(home, home)
        places |= dict.fromkeys(home.attrs, home.attrs)

    def value_of(name: str) -> Any:
        value = places[name][name] if name in places else None
        if isinstance(value, h5py.HLObject):
            return value[()] if 1 <= (getattr(value, "size", 0) or 0) <= 4 else None
        return value

    return value_of


def _stated_unit(values: list[Any]) -> str | None:
    texts = (np.ravel(value).astype(str) for value in values if value is not None)
    return next(filter(None, (role_of(" ".join(text))[1] for text in texts)), None)


def _slices(arrays: list[Any], cut: bool, rows: int, reading: Reading) -> Iterator[Columns]:
    """Blocks of at least `rows` rows, in whole chunks, so that each is unpacked once."""
    transposed = list(map(_is_transposed, arrays))
    chunk = max(
        a.chunks[turned] if a.chunks else 1 for a, turned in zip(arrays, transposed, strict=True)
    )
    start, step, total = 0, -(-rows // chunk) * chunk, _length(arrays[0])
    while start < total and step:
        span = slice(start, start + step)
        try:
            parts = [
                a[:, span] if turned else a[span].T
                for a, turned in zip(arrays, transposed, strict=True)
            ]
        except (EOFError, OSError):
            if not cut:
                raise
            step //= 2
            continue
        start += step
        reading.progress = min(start / total, 1.0)
        fields = parts[0].dtype.names or ()
        yield [parts[0][name] for name in fields] or [
            row for p in parts for row in np.atleast_2d(p)
        ]


def _ecf_blocks(path: Path, place: str, reading: Reading) -> Iterator[Events]:
    from footfall.events.codecs.ecf import decode_ecf

    with _opened(path) as (file, cut):
        table = file[place]
        total, step = len(table), table.chunks[0]
        reading.damage.cut_short = cut
        for start in range(0, total, step):
            try:
                skipped, block = table.id.read_direct_chunk((start,))
            except (EOFError, OSError):
                if cut:
                    return
                raise
            if skipped:
                plain = np.frombuffer(block, table.dtype)
                events = Events.of(plain["t"], plain["x"], plain["y"], plain["p"] > 0)
            else:
                events = decode_ecf(block)
            if len(events) < min(step, total - start):
                raise InputError("a block holds fewer events than its table says. Copy it again.")
            reading.progress = start / total
            yield events[: total - start]
