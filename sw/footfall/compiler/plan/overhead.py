"""What the rest of a design costs: the front end, the framing, and the board's shell.

Most of their logic does not depend on the model, and is as measured on routed designs.
`FrontEndPlan` adds what follows from the grid.
"""

from dataclasses import dataclass

from footfall.compiler.plan.front_end import FrontEndPlan
from footfall.compiler.plan.logic import Logic, Resources
from footfall.compiler.plan.stores import Store
from footfall.spec.budgets import Budget
from footfall.spec.front_end import FrontEnd
from footfall.spec.settings import MAX_HOT_PIXELS
from footfall.spec.wire.code_table import CONTEXTS, Symbols
from footfall.spec.wire.script_rom import INSTRUCTION_BITS

_PIXEL_BITS, _QUEUED_BITS = 22, 30

_FRONT_END = {
    "ecp5": Resources(luts=2900, flip_flops=2650, multipliers=2),
    "ice40": Resources(luts=2550, flip_flops=1070, multipliers=2),
    "gowin": Resources(luts=2050, flip_flops=1210, multipliers=2),
}
_HUFFMAN = {
    "ecp5": Resources(luts=600, flip_flops=400),
    "ice40": Resources(luts=550, flip_flops=280),
    "gowin": Resources(luts=500, flip_flops=280),
}
SENSOR_PORT = Resources(luts=480, flip_flops=260)
_WEIGHT_LOADER = Resources(luts=85, flip_flops=60)
_SCRIPT_PLAYER = Resources(luts=170, flip_flops=70)


def script_resources(budget: Budget, words: int) -> Resources:
    """A sensor's script of that many words, and its player."""
    return _SCRIPT_PLAYER + Resources(block_rams=Store(budget, INSTRUCTION_BITS, words).blocks)


@dataclass(frozen=True, kw_only=True)
class FixedOverhead:
    """`max_overlap` windows are open at once. `queue_words` is 0 if there is no sensor port.

    The engine takes `cells_per_beat`, and has weights in `weight_sprams`.
    """

    front_end: FrontEnd
    budget: Budget
    buffer_bytes: int = 0
    queue_words: int = 0
    script_words: int = 0
    max_overlap: int = 1
    masks_pixels: bool = False
    cells_per_beat: int = 1
    weight_sprams: int = 0

    @property
    def front_end_plan(self) -> FrontEndPlan:
        return FrontEndPlan(
            front_end=self.front_end,
            budget=self.budget,
            cells_per_beat=self.cells_per_beat,
            max_overlap=self.max_overlap,
            spare_sprams=self.weight_sprams,
        )

    @property
    def parts(self) -> dict[str, Resources]:
        """The front end's includes the packets' framing and the link's logic."""
        parts = {
            "front end": _FRONT_END[self.budget.family] + self.front_end_plan.resources,
            "link buffer": self._blocks(8, self.buffer_bytes),
        }
        if self.weight_sprams:
            parts["weight loader"] = _WEIGHT_LOADER
        if self.queue_words:
            parts["sensor port"] = SENSOR_PORT + self._blocks(_QUEUED_BITS, self.queue_words)
        if self.script_words:
            parts["sensor script"] = script_resources(self.budget, self.script_words)
        if self.masks_pixels:
            slot = Logic(gates=_PIXEL_BITS * 0.75 + 2, delays=_PIXEL_BITS + 1)
            parts["hot-pixel mask"] = (slot * MAX_HOT_PIXELS).on(self.budget)
        return parts

    @property
    def packets(self) -> Resources:
        """The Huffman encoder, its codes, and the table of their lengths that it sends."""
        entries = CONTEXTS * Symbols.of(self.front_end.frame).tokens
        # Synthesis makes a short table of lengths from LUTs.
        lengths = self._blocks(4, entries) * (entries > 512)
        return _HUFFMAN[self.budget.family] + self._blocks(16, entries) + lengths

    def _blocks(self, bits: int, depth: int) -> Resources:
        return Resources(block_rams=Store(self.budget, bits, depth).blocks)
