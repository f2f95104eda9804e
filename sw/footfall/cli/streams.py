"""Standard streams that are closed, full, or no longer read."""

import os
import sys
from typing import Any, TextIO, cast


def guard_standard_streams() -> None:
    """Hold the numbers of closed streams, lest a file take one and get our notes or results.

    Notes that cannot be written are dropped. Results that cannot be written are an error.
    """
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            os.dup2(os.open(os.devnull, os.O_WRONLY if name == "stderr" else os.O_RDONLY), number)
            setattr(sys, name, os.fdopen(number, "w" if number else "r", closefd=False))
    if not isinstance(sys.stdout, _Guarded):
        sys.stdout = cast(TextIO, _Guarded(sys.stdout, "standard output"))
        sys.stderr = cast(TextIO, _Guarded(sys.stderr, None))


class ReaderGoneError(Exception):
    """As after `footfall detect | head`. Typer would turn a `BrokenPipeError` into status 1."""


class _Guarded:
    """After a failure it discards all, so that Python's last flush has nothing to complain of."""

    def __init__(self, stream: TextIO, name: str | None) -> None:
        self._stream, self._name = stream, name

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        try:
            self._stream.write(text)
        except OSError as error:
            self._fail(error)
        return len(text)

    def flush(self) -> None:
        try:
            self._stream.flush()
        except OSError as error:
            self._fail(error)

    def _fail(self, error: OSError) -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())
        if self._name and isinstance(error, BrokenPipeError):
            raise ReaderGoneError from None
        if self._name:
            raise OSError(error.errno, error.strerror, self._name) from None
