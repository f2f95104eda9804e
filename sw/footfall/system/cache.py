"""The cache: all that footfall can make again, each under a digest of what it was made from.

An entry carries checksums. One that is damaged, or a cache that cannot be written, only costs time.
"""

import atexit
import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path

from footfall.system.digests import file_digest

KEEP_S = 30 * 24 * 3600
MAX_BYTES = 4 << 30
"""Of each kind of entry. Beyond that, or after `KEEP_S` unused, the least recently used go."""

_CHECKSUM_BYTES = 32
_MANIFEST = "checksums.json"


def cache_folder(name: str) -> Path:
    """A folder under `FOOTFALL_CACHE`, or else under the user's cache. It exists afterwards."""
    folder = Path(os.environ.get("FOOTFALL_CACHE") or user_cache_path("footfall")).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


class Entry:
    """A file or a folder in the cache.

    `key` is all that it depends on: bytes, or values with an exact `repr`. The code that makes the
    entry belongs among them, as a `source_digest`.
    """

    def __init__(self, kind: str, *key: object) -> None:
        digest = hashlib.sha256()
        for part in key:
            data = part if isinstance(part, bytes) else repr(part).encode(errors="replace")
            digest.update(hashlib.sha256(data).digest())
        self.path = _private_folder(kind) / digest.hexdigest()[:32]

    def data(self, make: Callable[[], bytes]) -> bytes:
        """The file's bytes, which `make` gives if they are not there."""
        if stored := self.open():
            with stored:
                return stored.read()
        made = make()
        with suppress(OSError), self.create() as file:
            file.write(made)
        return made

    def open(self) -> BinaryIO | None:
        """The file, to read, or None unless it is there and whole."""
        try:
            file = self.path.open("rb")
        except OSError:
            return None
        with suppress(OSError):
            if file.read(_CHECKSUM_BYTES) == hashlib.file_digest(file, "sha256").digest():
                file.seek(_CHECKSUM_BYTES)
                os.utime(self.path)
                return file
        file.close()
        return None

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        """A file to write, which becomes the entry if the block succeeds."""
        _prune(self.path.parent)
        scratch = self.path.with_suffix(f".{os.urandom(6).hex()}")
        try:
            with scratch.open("w+b") as file:
                file.seek(_CHECKSUM_BYTES)
                yield file
                file.seek(_CHECKSUM_BYTES)
                checksum = hashlib.file_digest(file, "sha256").digest()
                file.seek(0)
                file.write(checksum)
            scratch.replace(self.path)
        finally:
            scratch.unlink(missing_ok=True)

    def folder(self, make: Callable[[Path], object]) -> Path:
        """The folder, which `make` fills if it is not whole, in one process at a time.

        If `make` fails, what it wrote stays until the next try, so that its logs can be read.
        """
        if self.has_folder():
            return self.path
        from filelock import FileLock

        _prune(self.path.parent)
        with FileLock(self.path.with_suffix(".lock")):
            if not self.has_folder():
                self.remove()
                self.path.mkdir()
                make(self.path)
                (self.path / _MANIFEST).write_text(self._checksums())
        return self.path

    def has_folder(self) -> bool:
        with suppress(OSError, UnicodeError):
            if (self.path / _MANIFEST).read_text() == self._checksums():
                os.utime(self.path)
                return True
        return False

    def remove(self) -> None:
        _remove(self.path)

    def _checksums(self) -> str:
        files = [path for path in sorted(_files(self.path)) if path.name != _MANIFEST]
        return json.dumps({str(path.relative_to(self.path)): file_digest(path) for path in files})


def _private_folder(kind: str) -> Path:
    """Entries hold libraries and pickles, so only a folder of the user's own will do."""
    with suppress(OSError):
        folder = cache_folder(kind)
        folder.chmod(0o700)
        if os.name != "posix" or folder.stat().st_uid == os.geteuid():
            return folder
    return _temporary_folder(kind)


@cache
def _temporary_folder(kind: str) -> Path:
    folder = tempfile.mkdtemp(prefix=f"footfall-{kind}-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


@cache
def _prune(folder: Path) -> None:
    """Once in a process, before its first new entry of this kind."""
    # Another process may be removing entries too.
    with suppress(OSError):
        entries = sorted(((path.stat().st_mtime, path) for path in folder.iterdir()), reverse=True)
        size = 0
        for used, path in entries:
            size += sum(file.stat().st_size for file in _files(path))
            if size > MAX_BYTES or used < time.time() - KEEP_S:
                _remove(path)


def _files(path: Path) -> Iterator[Path]:
    return filter(Path.is_file, path.rglob("*") if path.is_dir() else [path])


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
