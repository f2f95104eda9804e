"""Keeps numba's own cache of compiled kernels from going stale.

numba compiles a kernel again when its file changes, but not when a constant or a kernel that it
takes from another file does. After an upgrade, that would give the old results in silence.
"""

from functools import partial
from typing import Any

from numba.core.caching import CacheImpl

from footfall.system.digests import source_digest

FOLLOWED: list[str] = []

_NEVER_COMPILED = ("footfall.system", "footfall.events.errors")
_USUAL: list[Any] = list(CacheImpl._locator_classes)


def follow_imports(package: str) -> None:
    """Make the kernels that this package or module will define depend on all that they import."""
    FOLLOWED.append(f"{package}.")


class _Locator:
    @staticmethod
    def from_function(function: Any, file: str) -> Any:
        if not f"{function.__module__}.".startswith(tuple(FOLLOWED)):
            return None
        locator = next(filter(None, (each.from_function(function, file) for each in _USUAL)), None)
        if locator:
            stamp = partial(source_digest, function.__module__, excluding=_NEVER_COMPILED)
            locator.get_source_stamp = stamp
        return locator


CacheImpl._locator_classes = [_Locator, *_USUAL]  # type: ignore[list-item]
