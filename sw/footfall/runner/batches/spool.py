"""The outputs of one item, kept in the cache until its batch is done."""

import pickle
import zlib
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from footfall.events.datasets import Labelled
from footfall.runner.batches.jobs import path_of
from footfall.system.digests import file_digest, file_stamp

PIECE_OUTPUTS = 256


def pack(outputs: Iterable[Any]) -> bytes:
    """Outputs as compressed pieces, a few hundred to each. Packed outputs can be joined."""
    stream, pieces = iter(outputs), []
    while piece := list(islice(stream, PIECE_OUTPUTS)):
        pieces.append(pickle.dumps(zlib.compress(pickle.dumps(piece), 1)))
    return b"".join(pieces)


def unpack(file: BinaryIO) -> Iterator[Any]:
    """The outputs in a cache entry, which this then closes."""
    with file:
        while True:
            try:
                piece = pickle.load(file)
            except EOFError:
                return
            yield from pickle.loads(zlib.decompress(piece))


def input_stamp(item: Path | Labelled) -> tuple[int, list[object]]:
    """The bytes that an item reads, and a value that changes if they do.

    Labels are small and edited by hand, so they go by their content, and a recording by its stamp.
    """
    size, stamps = 0, list[object]()
    for path in item.files if isinstance(item, Labelled) else [item]:
        for file in filter(Path.is_file, sorted(path.iterdir()) if path.is_dir() else [path]):
            size += file.stat().st_size
            stamp = file_stamp(file)
            stamps.append(stamp if path == path_of(item) else (stamp[0], _content(file, stamp)))
    return size, stamps


@lru_cache(maxsize=8)
def _content(path: Path, _stamp: object) -> str:
    """One COCO file may serve thousands of recordings."""
    return file_digest(path)
