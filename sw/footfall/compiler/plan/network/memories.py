"""The engine's memories, for a program on a chip."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.network.datapath import Datapath
from footfall.compiler.plan.network.program import Program, Records
from footfall.compiler.plan.network.tables import weight_bits
from footfall.compiler.plan.stores import LUTS_PER_BLOCK, SPRAM_BITS, Store, ceil_div

BANK_LANES = 8
"""The lanes that share a memory of biases, and copies of their stage's settings."""

WEIGHT_PART_BITS = 288
"""The weight memory is cut into parts this wide, each with its own copy of the address."""


@dataclass(frozen=True, eq=False)
class Memories:
    """`luts_per_block` is as for a `Store`. The array's weights may lie `in_spram`."""

    program: Program
    luts_per_block: float = LUTS_PER_BLOCK
    in_spram: bool = False

    @property
    def datapath(self) -> Datapath:
        return self.program.schedule.datapath

    def _ram(self, width: int, depth: int, *, writable: bool = True, **more: int) -> Store:
        options = {"read_cycles": self.datapath.read_cycles} | more
        budget, price = self.datapath.budget, self.luts_per_block
        return Store(budget, width, depth, writable, **options, luts_per_block=price)

    def _rom(self, width: int, depth: int, **more: int) -> Store:
        return self._ram(width, depth, writable=False, **more)

    def _of_records(self, records: Records, **more: int) -> Store:
        return self._rom(records.columns.shape[1], records.depth, **more)

    @property
    def blocks(self) -> Store:
        return self._of_records(self.program.blocks)

    @property
    def passes(self) -> Store:
        read_cycles = self.datapath.read_cycles * self.datapath.fast
        return self._of_records(self.program.passes, read_cycles=read_cycles)

    @cached_property
    def weight_words(self) -> int:
        return sum(fold.weight_words for fold in self.datapath.dense)

    @property
    def weights(self) -> list[Store]:
        """The parts of the array's weight memory, if that is not in SPRAM."""
        bits = self.datapath.array.weight_word_bits * bool(self.weight_words and not self.in_spram)
        widths = (min(WEIGHT_PART_BITS, bits - n) for n in range(0, bits, WEIGHT_PART_BITS))
        return [self._rom(width, self.weight_words) for width in widths]

    @property
    def sprams(self) -> int:
        return ceil_div(self.datapath.array.weight_word_bits, SPRAM_BITS) * self.in_spram

    @cached_property
    def flash_words(self) -> NDArray[np.uint16]:
        """What a loader must copy into the SPRAMs: each word of weights, from its lowest bits."""
        if not self.in_spram:
            return np.zeros(0, np.uint16)
        bits = weight_bits(self.datapath)
        bits = np.pad(bits, ((0, 0), (0, self.sprams * SPRAM_BITS - bits.shape[1])))
        return np.packbits(bits, bitorder="little").view("<u2")

    @property
    def vector_weights(self) -> Store:
        datapath = self.datapath
        width = datapath.vector_weight_lanes * datapath.taps * datapath.vector_weight_bits
        return self._rom(width, sum(fold.weight_words for fold in datapath.vector) * bool(width))

    @property
    def bank_lanes(self) -> int:
        return min(self.datapath.array.lanes, BANK_LANES)

    @property
    def biases(self) -> Store:
        """Each bank of lanes has one of these."""
        depth = sum(fold.slots * len(fold.tap_sets) for fold in self.datapath.folds)
        return self._rom(self.bank_lanes * self.datapath.sum_bits, depth)

    def thresholds(self, known_bits: int) -> Store:
        """Each lane has one of these for each bit that it searches for."""
        slots = sum(fold.threshold_slots for fold in self.datapath.folds)
        return self._rom(self.datapath.sum_bits, slots << known_bits)

    @property
    def maps(self) -> Store:
        array = self.datapath.array
        words = self.program.schedule.map_words
        return self._ram(array.word_bits, words, slots=array.word // array.lanes)

    @property
    def result_lanes(self) -> int:
        """The lanes that an output uses."""
        datapath = self.datapath
        return min(datapath.array.lanes, max(f.stage.shape.channels for f in datapath.outputs))

    @property
    def results(self) -> Store:
        datapath = self.datapath
        values = sum(fold.stage.shape.height * fold.row_values for fold in datapath.outputs)
        return self._ram(self.result_lanes * datapath.result_bits, values // datapath.array.lanes)

    @property
    def lines(self) -> Store:
        """For each step across, the beats of the rows above."""
        patches = self.datapath.patches
        width = (patches.height - 1) * patches.beat_bits
        return self._ram(width, len(patches.walks[1].ends) * bool(width))

    @property
    def patches(self) -> Store:
        return self._ram(self.datapath.patches.bits, self.program.schedule.patch_depth)
