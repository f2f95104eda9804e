"""The sizes and the worst-case time of box decoding and NMS on the chip."""

from dataclasses import dataclass
from typing import NamedTuple

from footfall.compiler.plan.stores import LUTS_PER_BLOCK, READ_CYCLES, Store, ceil_div, ceil_log2
from footfall.events.arrays import Size
from footfall.spec.budgets import Budget
from footfall.spec.graph import Shape
from footfall.spec.heads import LOGIT_BITS, BoxHead

BOX_WORDS = 5
"""Of 16 bits each, in a payload. With several classes, a byte follows."""

DECODE_CYCLES = 4
OVERLAP_CYCLES = 6
WORD_CYCLES, SCALING_CYCLES = 3, 7
"""The clocks from one word of a box to the next, and those that each takes to become pixels."""


class Scale(NamedTuple):
    """An output's positions, and the distance between its anchors."""

    rows: int
    columns: int
    spacing: int


@dataclass(frozen=True, kw_only=True)
class BoxPlan:
    """For `outputs` whose values have `value_bits`. NMS tests `lanes` candidates a clock.

    Lengths are in cells, with the head's binary places.
    """

    head: BoxHead
    grid: Size
    outputs: tuple[Shape, ...]
    value_bits: int
    budget: Budget
    lanes: int = 1
    luts_per_block: float = LUTS_PER_BLOCK

    @property
    def width(self) -> int:
        return self.grid.width << self.head.fraction_bits

    @property
    def height(self) -> int:
        return self.grid.height << self.head.fraction_bits

    @property
    def scales(self) -> list[Scale]:
        head = self.head
        return [
            Scale(shape.height, shape.width, (stride << head.fraction_bits) // head.split)
            for shape, stride in zip(self.outputs, head.strides, strict=True)
        ]

    @property
    def edge_bits(self) -> int:
        return max(self.width, self.height).bit_length()

    @property
    def logit_bits(self) -> int:
        return min(self.value_bits, LOGIT_BITS)

    @property
    def class_bits(self) -> int:
        return ceil_log2(len(self.head.classes))

    @property
    def anchors(self) -> int:
        return sum(scale.rows * scale.columns for scale in self.scales) * self.head.split**2

    @property
    def most_boxes(self) -> int:
        return min(self.head.max_boxes, self.anchors)

    @property
    def box_bytes(self) -> int:
        return 2 * BOX_WORDS + bool(self.class_bits)

    @property
    def box_words(self) -> int:
        return ceil_div(self.box_bytes, 2)

    @property
    def candidates(self) -> Store:
        """Each lane has one of these: boxes, and whether each is still in the running."""
        bits = 4 * self.edge_bits + self.logit_bits + self.class_bits + 1
        depth = ceil_div(self.anchors, self.lanes)
        return Store(self.budget, bits, depth, luts_per_block=self.luts_per_block)

    @property
    def payload(self) -> Store:
        depth = 1 + self.box_bytes * self.most_boxes
        return Store(self.budget, 8, depth, luts_per_block=self.luts_per_block)

    @property
    def choice_cycles(self) -> int:
        """The clocks that it takes to pick one lane's box from a row of candidates."""
        return 1 + (self.lanes > 4)

    @property
    def scale_cycles(self) -> int:
        """The clocks that a kept box takes to reach the payload."""
        return self.box_words * WORD_CYCLES + SCALING_CYCLES - 1

    @property
    def search_cycles(self) -> int:
        """From a pass's first address until its best survivor is known."""
        return self.candidates.depth + READ_CYCLES + OVERLAP_CYCLES + ceil_log2(self.lanes)

    @property
    def pass_cycles(self) -> int:
        """Each pass keeps one box, which is scaled during the next."""
        return max(self.search_cycles + self.choice_cycles, self.scale_cycles + 1)

    @property
    def cycles(self) -> int:
        """From the last value to the last byte, if there are as many boxes as the head keeps."""
        finding = DECODE_CYCLES + 1 + self.most_boxes * self.pass_cycles + READ_CYCLES
        return finding + self.scale_cycles + 1 + READ_CYCLES + self.payload.depth
