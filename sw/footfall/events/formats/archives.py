"""A recording that is packed with gzip, bzip2, xz or zstd, or is alone in a zip archive."""

import bz2
import gzip
import lzma
import shutil
import weakref
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp
from typing import IO, Any

import zstandard

from footfall.events.arrays import Events
from footfall.events.errors import InputError, parsing
from footfall.events.source import Reading, Source

_OPENERS: dict[str, Callable[[Path, str], Any]] = {
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
    "zstd": zstandard.open,
}
_MAX_RATIO = 200
"""Recordings pack to a tenth or so. What grows more than this is not one."""

_BLOCK_BYTES = 1 << 20


def zip_members(path: Path) -> list[str]:
    """The files in a zip archive, without those that a file manager adds."""
    try:
        with zipfile.ZipFile(path) as archive:
            names = [info.filename for info in archive.infolist() if not info.is_dir()]
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise InputError(
            "it is cut short or damaged: a .npz or zip file ends with its directory, and this one "
            "does not. Copy it again."
        ) from error
    return [name for name in names if not PurePosixPath(name).name.startswith(".")]


def open_packed(
    path: Path, kind: str, member: str | None, open_plain: Callable[[Path], Source]
) -> Source:
    """Unpack into the temporary folder, where the copy stays for as long as the source does."""
    folder = Path(mkdtemp(prefix="footfall-"))
    try:
        plain = folder / f"unpacked{PurePosixPath(member or path.stem).suffix[:16]}"
        limit = _MAX_RATIO * path.stat().st_size + _BLOCK_BYTES
        with plain.open("wb") as out:
            for block in _unpacked_blocks(path, kind, member):
                if out.tell() > limit or shutil.disk_usage(folder).free < 64 * _BLOCK_BYTES:
                    raise InputError(
                        f"this {kind} file is too large to unpack in {folder.parent}. "
                        "Unpack it yourself, and give the result."
                    )
                out.write(block)
        source = open_plain(plain)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise

    def blocks(reading: Reading) -> Iterator[Events]:
        yield from source.blocks(reading)

    weakref.finalize(blocks, shutil.rmtree, folder, ignore_errors=True)
    return replace(source, blocks=blocks)


def _unpacked_blocks(path: Path, kind: str, member: str | None) -> Iterator[bytes]:
    with parsing(kind), _opened(path, kind, member) as stream:
        yield from iter(lambda: stream.read(_BLOCK_BYTES), b"")


@contextmanager
def _opened(path: Path, kind: str, member: str | None) -> Iterator[IO[bytes]]:
    if member is None:
        with _OPENERS[kind](path, "rb") as stream:
            yield stream
    else:
        with zipfile.ZipFile(path) as archive, archive.open(member) as stream:
            yield stream
