"""Undoing the wraps of a time counter of any width."""

import numpy as np
from numba import njit
from numpy.typing import NDArray


def jump_memory() -> NDArray[np.int64]:
    """Where the last jump came from and went to, for `unwrap`."""
    return np.full(2, -(1 << 62), np.int64)


@njit(cache=True, nogil=True)
def unwrap(now: int, count: int, bits: int, near: int, jump: NDArray[np.int64]) -> int:
    """The full time at which a counter of `bits` bits, last seen at `now`, reads `count`.

    A fall by half the range or more is a wrap, as in Prophesee's SDK, with two exceptions. A step
    back by up to `near` stays one, even across a wrap. A jump straight back to where the last jump
    began shows that that one was a wild value, and must not leave a false wrap behind.
    """
    span = 1 << bits
    ahead = (count - now) & (span - 1)
    if ahead <= near:
        return now + ahead
    if span - ahead <= near and now + ahead >= span:
        return now + ahead - span
    resumed = (count - jump[0] + near) & (span - 1)
    if abs(now - jump[1]) <= near and resumed <= 2 * near:
        then = jump[0] + resumed - near
        jump[1] = -(1 << 62)
        return then
    fall = (now & (span - 1)) - count
    jump[0] = now
    jump[1] = now - fall + (span if fall >= span // 2 else 0)
    return jump[1]


class MicrosecondCounter:
    """The 32-bit timestamps of DAT and AEDAT 2, unwrapped across pieces of any length."""

    def __init__(self) -> None:
        self._now: int | None = None
        self._jump = jump_memory()

    def unwrap(self, counts: NDArray[np.int64]) -> None:
        """Turn the counter's readings into times, in place."""
        if len(counts):
            now = int(counts[0]) if self._now is None else self._now
            _unwrap_all(counts, now, self._jump)
            self._now = int(counts[-1])


@njit(cache=True, nogil=True)
def _unwrap_all(counts: NDArray[np.int64], now: int, jump: NDArray[np.int64]) -> None:
    near, base = 1 << 20, now >> 32 << 32
    longest = np.uint64(base + counts[0] - now)
    later = counts[1:]
    for i in range(len(later)):
        longest = max(longest, np.uint64(later[i] - counts[i]))
    if longest > near:
        for i in range(len(counts)):
            now = counts[i] = unwrap(now, counts[i], 32, near, jump)
    elif base:
        counts += base
