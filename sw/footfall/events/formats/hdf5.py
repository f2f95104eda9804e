"""Events in HDF5: a group of columns (DSEC, RVT), or one table (Metavision, MVSEC)."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np

from footfall.events.arrays import Events, Size
from footfall.events.columns import Columns, column_source, find_named
from footfall.events.errors import InputError, missing_extra, parsing
from footfall.events.options import ReadOptions
from footfall.events.sensors import size_in_text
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
            file, cut = h5py.File(path, rdcc_nbytes=1 << 24, locking=False), False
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
        members, node = found[place], file[place]
        arrays = [node[name] for name in members] or [node]
        _check(arrays, cut)
        names = members or node.dtype.names or ()
        homes = [node, node.parent, file]
        size = _size(homes)
        offset_us = _number(homes, "t_offset") or 0
        if _ECF in arrays[0]._filters:
            return Source(format="hdf5", blocks=lambda r: _ecf_blocks(path, place, r), size=size)

    def rows(reading: Reading) -> Iterator[Columns]:
        with _opened(path) as (file, cut):
            arrays = [file[place][name] for name in members] or [file[place]]
            reading.damage.cut_short = cut
            for parts in _slices(arrays, cut, reading):
                table = parts[0]
                yield parts if members else [table[name] for name in names] or list(table.T)

    named = replace(options, columns=None) if members else options
    source = column_source("hdf5", names, rows, named, size=size)

    def blocks(reading: Reading) -> Iterator[Events]:
        return (replace(events, t=events.t + offset_us) for events in source.blocks(reading))

    return replace(source, blocks=blocks) if offset_us else source


def _find_events(file: Any) -> dict[str, list[str]]:
    """Each place that holds events, with its members' names if it is a group."""
    found: dict[str, list[str]] = {}

    def visit(name: str, node: Any) -> None:
        if isinstance(node, h5py.Group):
            # A group of thousands of frames is not one of columns.
            keys = list(node) if len(node) <= 64 else []
            if named := find_named(keys):
                found[name] = [keys[place] for place in named[0]]
        elif isinstance(node, h5py.Dataset):
            plain = name.endswith("events") and node.ndim == 2 and 4 <= node.shape[1] <= 8
            if plain or (node.ndim == 1 and find_named(node.dtype.names or ())):
                found[name] = []

    visit("/", file)
    file.visititems(visit)
    return found


def _check(arrays: list[Any], cut: bool) -> None:
    if len({array.shape for array in arrays}) > 1 or not arrays[0].shape:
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


def _number(homes: list[Any], name: str) -> int | None:
    for home in homes:
        if name in home.attrs:
            return int(np.ravel(home.attrs[name])[0])
        if isinstance(home, h5py.Group) and getattr(home.get(name), "size", 0) == 1:
            return int(np.ravel(home[name][()])[0])
    return None


def _size(homes: list[Any]) -> Size | None:
    width, height = _number(homes, "width"), _number(homes, "height")
    if width is not None and height is not None:
        return Size(width, height)
    geometry = next((home.attrs["geometry"] for home in homes if "geometry" in home.attrs), None)
    return None if geometry is None else size_in_text(f"geometry {geometry!s}")


def _slices(arrays: list[Any], cut: bool, reading: Reading) -> Iterator[list[Any]]:
    start, step, total = 0, reading.chunk_events, len(arrays[0])
    while start < total and step:
        try:
            parts = [array[start : start + step] for array in arrays]
        except (EOFError, OSError):
            if not cut:
                raise
            step //= 2
            continue
        start += step
        reading.progress = min(start / total, 1.0)
        yield parts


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
