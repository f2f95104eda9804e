"""The sizes and the worst-case time of box decoding and NMS on the chip."""

from dataclasses import dataclass

from footfall.compiler.plan.stores import READ_CYCLES, Store
from footfall.events.arrays import Size
from footfall.spec.budgets import Budget
from footfall.spec.heads import LOGIT_BITS, BoxHead

FIELDS = 5
"""An anchor has five values, and a box has five words."""

DECODE_CYCLES = 4
OVERLAP_CYCLES = 6
FIELD_CYCLES = 9
"""Scaling one word of a box to pixels, and storing its two bytes."""


@dataclass(frozen=True, kw_only=True)
class BoxPlan:
    """For an output of `rows` by `columns`. Lengths are in cells, with the head's binary places."""

    head: BoxHead
    grid: Size
    rows: int
    columns: int
    budget: Budget

    @property
    def width(self) -> int:
        return self.grid.width << self.head.fraction_bits

    @property
    def height(self) -> int:
        return self.grid.height << self.head.fraction_bits

    @property
    def spacing(self) -> int:
        return (self.head.strides[0] << self.head.fraction_bits) // self.head.split

    @property
    def edge_bits(self) -> int:
        return max(self.width, self.height).bit_length()

    @property
    def anchors(self) -> int:
        return self.rows * self.columns * self.head.split**2

    @property
    def most_boxes(self) -> int:
        return min(self.head.max_boxes, self.anchors)

    @property
    def candidates(self) -> Store:
        return Store(self.budget, 4 * self.edge_bits + LOGIT_BITS, self.anchors)

    @property
    def payload(self) -> Store:
        return Store(self.budget, 8, 1 + 2 * FIELDS * self.most_boxes)

    @property
    def cycles(self) -> int:
        """From the last value to the last byte, if every anchor is a box and none overlaps."""
        decide, scale = OVERLAP_CYCLES + 3, FIELDS * FIELD_CYCLES + 1
        passes = [self.anchors - kept + READ_CYCLES + decide for kept in range(self.most_boxes - 1)]
        finding = DECODE_CYCLES + decide + sum(max(cycles, scale) for cycles in passes)
        return finding + scale + READ_CYCLES + self.payload.depth
