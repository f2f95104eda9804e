"""On-chip memories: where each is put, and how many block RAMs that takes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from footfall.spec.budgets import Budget

READ_CYCLES = 3
"""The clocks from an address to its word, with a register before and after the block RAM."""

LUTS_PER_BLOCK = 40
"""How many LUTs a block RAM is worth, where neither is short."""

SPRAM_BITS, SPRAM_WORDS = 16, 16_384

_KBIT_18 = ((36, 512), (18, 1024), (9, 2048), (4, 4096), (2, 8192), (1, 16384))
_BLOCK_SHAPES = {
    "ice40": ((16, 256), (8, 512), (4, 1024), (2, 2048)),
    "ecp5": _KBIT_18,
    "gowin": _KBIT_18,
}
_FAST_MHZ = 50
_DEEPEST_IN_LOGIC = {"ice40": 128, "ecp5": 128, "gowin": 512}
"""A deeper memory in LUTs would miss the clock. Gowin's have wide multiplexers between them."""


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def ceil_log2(count: int) -> int:
    """The bits that tell `count` things apart."""
    return (count - 1).bit_length()


def round_up(count: int, unit: int) -> int:
    return ceil_div(count, unit) * unit


def block_bits(budget: Budget) -> int:
    width, depth = _BLOCK_SHAPES[budget.family][0]
    return width * depth


def is_fast(budget: Budget) -> bool:
    """Whether a block RAM's output has no time to pass a multiplexer before its register."""
    return budget.clock_mhz > _FAST_MHZ


@dataclass(frozen=True)
class Store:
    """A memory of `depth` words with one read port, and one write port if it is `writable`.

    A word has `slots` that are written singly. A read takes `READ_CYCLES`, one clock, or for a
    table in logic none. The memory is made of logic if that costs under `luts_per_block`.
    """

    budget: Budget
    width: int
    depth: int
    writable: bool = True
    slots: int = 1
    read_cycles: int = READ_CYCLES
    luts_per_block: float = LUTS_PER_BLOCK

    @cached_property
    def style(self) -> Literal["block", "distributed", "logic"]:
        cheap = self.luts_in_logic <= self.luts_per_block * self._tiling[0]
        shallow = self.depth <= _DEEPEST_IN_LOGIC[self.budget.family]
        if self.read_cycles and not (shallow and cheap):
            return "block"
        return "distributed" if self._has_lut_ram else "logic"

    @property
    def _has_lut_ram(self) -> bool:
        # The iCE40 has no memory in its LUTs, and the placer does not know the ECP5's.
        return self.writable and self.budget.family == "gowin" and self.depth > 2

    @property
    def luts_in_logic(self) -> float:
        """What the words and their multiplexer cost outside block RAM."""
        rows = ceil_div(self.depth, 16)
        if self._has_lut_ram:
            return self.width * (2.25 * rows - 0.75)
        if self.writable:
            return self.width * self.depth * 1.5
        # A short table has few different columns.
        return min(self.width, 2 ** min(self.depth, 16) / 2) * (1.6 * rows - 0.6)

    @cached_property
    def _tiling(self) -> tuple[int, int]:
        """The blocks side by side, and the depth of each."""

        def side_by_side(width: int) -> int:
            # Each slot needs write enables of its own. The iCE40 has them only at its full width.
            grain = 1 if width == 16 else min(width, 9)
            return ceil_div(round_up(self.width // self.slots, grain) * self.slots, width)

        def cost(tiling: tuple[int, int]) -> float:
            # Each row of blocks is also one more input of a multiplexer.
            return (tiling[0] + self.width / 64) * ceil_div(self.depth, tiling[1])

        shapes = _BLOCK_SHAPES[self.budget.family]
        return min(((side_by_side(width), depth) for width, depth in shapes), key=cost)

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
        return self._tiling[1] if self.rows > 1 and is_fast(self.budget) else self.depth
