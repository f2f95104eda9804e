"""Output files that appear whole or not at all, or that grow with a live source."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from footfall.system.errors import CheckFailedError, IncompleteError, InputError

_SCRATCH = ".footfall-"
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_T = TypeVar("_T")


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output that is a folder or one of the inputs."""
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Give the output a file name.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path}: the output would replace an input. Choose another name.")


@contextmanager
def whole_file(path: Path, *, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield a scratch path with the name of `path`, and move it there if the block succeeds.

    Raises `InputError` if `path` is one of `inputs` or a folder.
    """
    check_output(path, inputs)
    if path.exists() and not path.is_file():
        # A device or a pipe, such as /dev/null, takes the bytes as they come.
        yield path
        return
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=_SCRATCH, dir=target.parent) as folder:
            scratch = Path(folder) / path.name
            yield scratch
            scratch.replace(target)
    except OSError as error:
        # The user knows the output's name, and not that of its scratch file.
        no_room = error.errno in _NO_ROOM and not error.filename
        if no_room or _SCRATCH in str(error.filename):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_stream(
    path: Path, pieces: Iterable[bytes], *, inputs: Iterable[Path] = (), live: bool = False
) -> None:
    """Write a whole file or, from a `live` source, one that grows piece by piece.

    A live file replaces an older one only with its first piece, and never ends inside a piece.
    """
    if not live:
        with whole_file(path, inputs=inputs) as scratch, scratch.open("wb") as file:
            file.writelines(pieces)
        return
    check_output(path, inputs)
    path.parent.mkdir(parents=True, exist_ok=True)
    pieces, size = iter(pieces), 0
    pieces = chain(list(islice(pieces, 1)), pieces)
    with path.open("wb", buffering=0) as growing:
        for piece in pieces:
            try:
                done = 0
                while done < len(piece):
                    done += growing.write(piece[done:])
            except OSError as error:
                if path.is_file():
                    growing.truncate(size)
                raise OSError(error.errno, error.strerror, str(path)) from error
            size += done


@contextmanager
def until_failure(items: Iterable[_T]) -> Iterator[Iterator[_T]]:
    """Yield the items, which just end if a board fails midway or some of many recordings did.

    That error is raised after the block, so a `whole_file` inside it keeps the items so far.
    """
    failures: list[Exception] = []

    def so_far() -> Iterator[_T]:
        begun = False
        try:
            for item in items:
                begun = True
                yield item
        except (IncompleteError, CheckFailedError) as error:
            if not begun:
                raise
            failures.append(error)

    yield so_far()
    if failures:
        raise failures[0]
