"""How the front end's timestamps and counts are laid out in a chip's memories."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from footfall.compiler.plan.logic import Logic, Resources
from footfall.compiler.plan.stores import Store, ceil_div
from footfall.spec.budgets import Budget
from footfall.spec.front_end import STAMP_BITS, FrontEnd, state_bits, stored_parts

_SPRAM_BITS, _SPRAM_WORDS = 16, 16_384
_SEGMENT_WORDS = (1024, 2048, 4096)


class Banking(NamedTuple):
    """Cells interleave over `columns` x `rows` banks, so that any such block is one access."""

    columns: int
    rows: int

    @property
    def banks(self) -> int:
        return self.columns * self.rows

    @property
    def corners(self) -> tuple[tuple[int, int], ...]:
        """Where in the 3x3 neighbourhood each of an event's accesses begins. The last one writes.

        A single port cannot read while it writes, so the event's own cell is visited twice.
        """
        if self.columns >= 3:
            return ((0, 0),)
        reads = tuple((x, y) for y in (0, 2, 1) for x in range(4 - self.columns))
        return reads if self.columns == 2 else (*reads, (1, 1))


class Segments(NamedTuple):
    """A deep memory as a `number` of shallow ones, each with an output register of its own."""

    number: int
    words: int


@dataclass(frozen=True, kw_only=True)
class FrontEndPlan:
    """A frame leaves in beats of `cells_per_beat` neighbours, a power of two, along each row.

    Up to `max_overlap` windows are open at once. The filters slow down if that is what it takes to
    leave `spare_sprams` to the rest of the design.
    """

    front_end: FrontEnd
    budget: Budget
    cells_per_beat: int = 1
    max_overlap: int = 1
    spare_sprams: int = 0

    def __post_init__(self) -> None:
        if self.cells_per_beat.bit_count() != 1 or (self.budget.sprams and self.cells_per_beat > 1):
            raise ValueError(f"{self.budget.name} cannot give {self.cells_per_beat} cells a beat.")

    @property
    def deep(self) -> bool:
        """Whether the pipelines have every register that an event per clock needs."""
        return not self.budget.single_port

    @property
    def event_cycles(self) -> int:
        return len(self.banking.corners)

    @property
    def beat_cycles(self) -> int:
        """The most clocks from one beat to the next."""
        return 2 if self.budget.sprams else 1

    @property
    def row_beats(self) -> int:
        return ceil_div(self.front_end.grid.width, self.cells_per_beat)

    @property
    def frame_beats(self) -> int:
        return self.row_beats * self.front_end.grid.height

    @cached_property
    def banking(self) -> Banking:
        """The banks of the filters' timestamps."""
        if self.deep:
            # A power of two spares a division, and fewer banks spare their comparators.
            choices = [Banking(3, 3), Banking(4, 3), Banking(3, 4), Banking(4, 4)]
            return min(choices, key=lambda banking: self._stamps(banking).block_rams)
        sprams = (self._stamps(Banking(2, 1)) + self._counts).sprams
        crowded = self.budget.sprams and sprams + self.spare_sprams > self.budget.sprams
        return Banking(1, 1) if crowded else Banking(2, 1)

    @property
    def stamp_segments(self) -> Segments:
        """Those of each bank."""
        return self._stamp_segments(self.banking)

    @property
    def counts_in_spram(self) -> bool:
        """Two frames of counts take turns there. Elsewhere a frame is copied to a frame buffer."""
        return bool(self.budget.sprams) and self.max_overlap == 1

    @property
    def state_bits(self) -> int:
        """What an open window keeps of each cell."""
        parts = stored_parts(self.front_end.encoding)
        return sum(state_bits(part) * part.channels for part in parts)

    @cached_property
    def count_segments(self) -> Segments:
        """Those of each of a beat's cells. All are copied at once, so short ones are quicker."""
        return self._segments(self.state_bits, self.frame_beats, _SEGMENT_WORDS)

    @property
    def resources(self) -> Resources:
        """The memories, and the logic that grows with them."""
        return self._stamps(self.banking) + self._counts + self._logic.on(self.budget)

    def _segments(self, bits: int, depth: int, choices: tuple[int, ...]) -> Segments:
        """The first choice of words that takes the fewest block RAMs."""
        words = min(choices, key=lambda n: ceil_div(depth, n) * self._blocks(bits, n).block_rams)
        return Segments(ceil_div(depth, words), min(words, depth))

    def _stamp_segments(self, banking: Banking) -> Segments:
        width, height = self.front_end.grid
        depth = max(ceil_div(width, banking.columns) * ceil_div(height, banking.rows), 2)
        if not self.deep:
            return Segments(1, depth)
        return self._segments(STAMP_BITS, depth, _SEGMENT_WORDS[::-1])

    def _stamps(self, banking: Banking) -> Resources:
        count, words = self._stamp_segments(banking)
        memory = _sprams if self.budget.sprams else self._blocks
        return memory(STAMP_BITS, words) * (count * banking.banks)

    @property
    def _counts(self) -> Resources:
        if self.counts_in_spram:
            return _sprams(self.state_bits, 2 * self.frame_beats)
        count, words = self.count_segments
        memories = count * self.cells_per_beat
        frame_buffer = self._blocks(memories * self.front_end.frame.cell_bits, words)
        return self._blocks(self.state_bits, words) * (memories * self.max_overlap) + frame_buffer

    @property
    def _logic(self) -> Logic:
        """As measured on synthesised stages."""
        bank = Logic(gates=85, registers=55 if self.deep else 30)
        stamps = bank + Logic(gates=20, registers=31) * (self.stamp_segments.number - 1)
        if self.counts_in_spram:
            return stamps * self.banking.banks
        bits, overlap = self.state_bits, self.max_overlap
        registers = bits * (2 + 1.25 * overlap) + 2.5 * self.front_end.frame.cell_bits
        counts = Logic(gates=bits * (4 + 2 * overlap), registers=registers * self.deep)
        return stamps * self.banking.banks + counts * (
            self.count_segments.number * self.cells_per_beat
        )

    def _blocks(self, bits: int, depth: int) -> Resources:
        return Resources(block_rams=Store(self.budget, bits, depth).blocks)


def _sprams(bits: int, depth: int) -> Resources:
    return Resources(sprams=ceil_div(bits, _SPRAM_BITS) * ceil_div(depth, _SPRAM_WORDS))
