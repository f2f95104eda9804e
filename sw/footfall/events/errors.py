"""The errors that a user can cause and cure."""

from collections.abc import Iterator
from contextlib import contextmanager

from footfall.system.errors import CheckFailedError, IncompleteError, InputError

__all__ = [
    "CheckFailedError",
    "IncompleteError",
    "InputError",
    "SourceLostError",
    "missing_extra",
    "naming",
    "parsing",
]


class SourceLostError(InputError):
    """A camera or a peer is not there, or has gone. Opening it again later may work."""


def missing_extra(extra: str, purpose: str) -> InputError:
    """The error for a feature whose optional packages are not installed."""
    return InputError(
        f"{purpose} needs footfall's '{extra}' extra. "
        f'In the footfall checkout, run: pip install ".[{extra}]"'
    )


@contextmanager
def naming(name: object) -> Iterator[None]:
    """Put a file's name before any `InputError` or failure to read inside the block."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{name}: {error}") from error.__cause__
    except FileNotFoundError as error:
        raise InputError(f"{name}: no such file. Check the path.") from error
    except OSError as error:
        raise InputError(f"{name}: cannot read it ({error.strerror or error}).") from error


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turn whatever a container's library raises on a damaged file into an `InputError`."""
    try:
        yield
    except (InputError, KeyboardInterrupt, GeneratorExit, SystemExit):
        raise
    except BaseException as error:  # a panic in a Rust library is no Exception
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise InputError(
            f"this is not a sound {kind} file ({cause}). Copy or export it again."
        ) from error
