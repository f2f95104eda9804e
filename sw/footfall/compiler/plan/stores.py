"""On-chip memories: where each is put, and how many block RAMs that takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from footfall.spec.budgets import Budget

READ_CYCLES = 3
"""Every memory gives its word this many clocks after the address."""

_KBIT_18 = ((36, 512), (18, 1024), (9, 2048), (4, 4096), (2, 8192), (1, 16384))
_BLOCK_SHAPES = {
    "ice40": ((16, 256), (8, 512), (4, 1024), (2, 2048)),
    "ecp5": _KBIT_18,
    "gowin": _KBIT_18,
}
_FAST_MHZ = 50
"""Above this, a block RAM's output has no time to pass a multiplexer before its register."""


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_log2(count: int) -> int:
    """The bits that tell `count` things apart."""
    return (count - 1).bit_length()


@dataclass(frozen=True)
class Store:
    """A memory of `depth` words with one read port, and one write port if it is `writable`."""

    budget: Budget
    width: int
    depth: int
    writable: bool = True

    @property
    def style(self) -> Literal["block", "distributed", "logic"]:
        if not self.writable:
            return "block" if self.depth > 32 else "logic"
        # The iCE40 has no memory in its LUTs, and the ECP5's is not used.
        if self.budget.family != "gowin":
            return "block" if self.depth > 2 and self.depth * self.width > 48 else "logic"
        return "block" if self.depth > 32 else "distributed" if self.depth > 2 else "logic"

    @cached_property
    def _tiling(self) -> tuple[int, int]:
        """The blocks side by side, and the depth of each."""

        def cost(tiling: tuple[int, int]) -> float:
            # Each row of blocks is also one more input of a multiplexer.
            return (tiling[0] + self.width / 64) * ceil_div(self.depth, tiling[1])

        shapes = _BLOCK_SHAPES[self.budget.family]
        return min(((ceil_div(self.width, width), depth) for width, depth in shapes), key=cost)

    @property
    def rows(self) -> int:
        """The rows of blocks that share the addresses."""
        return ceil_div(self.depth, self._tiling[1]) if self.style == "block" else 1

    @property
    def blocks(self) -> int:
        return self._tiling[0] * self.rows if self.style == "block" else 0

    @property
    def bank_depth(self) -> int:
        """The words of a bank, which has an output register of its own."""
        banked = self.rows > 1 and self.budget.clock_mhz > _FAST_MHZ
        return self._tiling[1] if banked else self.depth
