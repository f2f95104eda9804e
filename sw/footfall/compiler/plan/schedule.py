"""When the array works on what: each stage folded onto it, and the memories that this needs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, product

from footfall.compiler.plan.array import Array
from footfall.compiler.plan.stages import Span, Stage, input_slices
from footfall.compiler.plan.stores import READ_CYCLES, Store, ceil_div, ceil_log2
from footfall.spec.budgets import Budget

WORD_CYCLES = READ_CYCLES + 1
"""From a step's addresses to its word at the array."""

DRAIN_CYCLES = 4
"""From a dot product to its finished sum: accumulate, select twice, take off the reference."""

ROUNDING_CYCLES = 3
SEARCH_CYCLES_PER_BIT = READ_CYCLES + 1
FETCH_CYCLES = READ_CYCLES + 1
"""The idle clocks between two blocks of the program."""


@dataclass(frozen=True, eq=False)
class Fold:
    """A stage on an array. It reads `words` for each tap, and makes each position's channels in
    `groups` of `drains` clusters."""

    stage: Stage
    array: Array
    words: int
    groups: int
    drains: int

    @classmethod
    def of(cls, stage: Stage, array: Array, words: int | None) -> "Fold":
        """`words` is what the stage before wrote for each position, if there is one."""
        if words is None:
            lanes = stage.source.channels
            if stage.mixes:
                slices = input_slices(stage.source_levels.bits, array.codes.activation_bits)
                lanes *= stage.layer.kernel[0] * stage.layer.kernel[1] * len(slices)
            words = ceil_div(lanes, array.inputs)
        slots = ceil_div(stage.target.channels, array.cluster)
        if stage.mixes:
            groups = ceil_div(slots, array.clusters)
            return cls(stage, array, words, groups, ceil_div(slots, groups))
        # A group's channels must lie in one word.
        drains = 1 if stage.pools else min(array.clusters, array.slots_per_word, slots)
        return cls(stage, array, words, ceil_div(slots, drains), drains)

    @property
    def flat(self) -> bool:
        """Whether a whole patch is one tap, which leaves no lane idle on a thin input."""
        return self.stage.streamed and self.stage.mixes

    @property
    def kernel(self) -> tuple[int, int]:
        return (1, 1) if self.flat else self.stage.layer.kernel

    @property
    def steps_per_tap(self) -> int:
        return self.words if self.stage.mixes else 1

    @property
    def slots(self) -> int:
        return self.groups * self.drains

    @property
    def target_words(self) -> int:
        return ceil_div(self.slots, self.array.slots_per_word)

    @property
    def target_pitch(self) -> int:
        """The slots from one output position to the next."""
        return self.slots if self.stage.last else self.target_words * self.array.slots_per_word

    @property
    def positions(self) -> int:
        return self.stage.target.height * self.stage.target.width

    @property
    def weight_words(self) -> int:
        taps = self.kernel[0] * self.kernel[1]
        return 0 if self.stage.pools else self.groups * taps * self.steps_per_tap

    @cached_property
    def blocks(self) -> list[tuple[Span, Span]]:
        """Rectangles of output positions whose kernels have the same taps inside the input."""
        spans = self.stage.spans
        if self.flat:
            return [(spans[0][0]._replace(taps=range(1)), spans[1][0]._replace(taps=range(1)))]
        return list(product(*spans))

    def steps(self, rows: Span, columns: Span) -> int:
        """The words that one group's sums take."""
        return len(rows.taps) * len(columns.taps) * self.steps_per_tap

    def rest(self, rows: Span, columns: Span) -> int:
        """The idle clocks before a group, so that the clusters of the one before can drain."""
        return max(self.drains - self.steps(rows, columns), 0)


@dataclass(frozen=True, eq=False)
class Schedule:
    """A fixed order of work that never waits, except for the frame's cells."""

    stages: list[Stage]
    array: Array
    budget: Budget

    @cached_property
    def folds(self) -> list[Fold]:
        folds: list[Fold] = []
        for stage in self.stages:
            folds.append(Fold.of(stage, self.array, folds[-1].target_words if folds else None))
        return folds

    @cached_property
    def value_bits(self) -> int:
        """Sums are kept modulo 2 to this power, which is exact because the true sums fit."""
        return max(stage.value_bits for stage in self.stages)

    @cached_property
    def code_bits(self) -> int:
        """The width of an activation's result."""
        return max((stage.target_levels.bits for stage in self.stages if not stage.raw), default=1)

    @cached_property
    def search_bits(self) -> int:
        return max((stage.target_levels.bits for stage in self.stages if stage.searches), default=0)

    @property
    def sum_cycles(self) -> int:
        """From a group's last addresses to its first cluster's sums."""
        return WORD_CYCLES + self.array.depth + DRAIN_CYCLES

    @property
    def activation_cycles(self) -> int:
        return max(ROUNDING_CYCLES, self.search_bits * SEARCH_CYCLES_PER_BIT)

    @cached_property
    def least_position_cycles(self) -> int:
        return min(
            fold.groups * max(fold.steps(*block), fold.drains)
            for fold in self.folds
            for block in fold.blocks
        )

    def pause(self, fold: Fold, block: int) -> int:
        """The idle clocks after a block. After a stage's last, all its results are in memory."""
        if block == len(fold.blocks) - 1:
            return self.sum_cycles + fold.drains + self.activation_cycles + 3
        return max(fold.rest(*fold.blocks[block + 1]), FETCH_CYCLES)

    def cycles(self, fold: Fold) -> int:
        """A stage's clocks when it does not wait for the frame."""
        total = 0
        for block, (rows, columns) in enumerate(fold.blocks):
            steps, rest = fold.steps(rows, columns), fold.rest(rows, columns)
            total += rows.count * columns.count * fold.groups * (steps + rest)
            total += self.pause(fold, block) - rest
        return total

    @cached_property
    def _map_words(self) -> list[int]:
        return [fold.positions * fold.target_words for fold in self.folds[:-1]]

    @cached_property
    def maps(self) -> Store:
        """A stage reads from one end of this memory and writes to the other."""
        sizes = self._map_words
        depth = max(a + b for a, b in zip([0, *sizes], [*sizes, 0], strict=True))
        return Store(self.budget, self.array.word_bits, depth)

    @cached_property
    def target_starts(self) -> list[int]:
        """The slot at which each stage's output starts. The last stage's is in `results`."""
        words = [(self.maps.depth - size) * (n % 2) for n, size in enumerate(self._map_words)]
        return [word * self.array.slots_per_word for word in [*words, 0]]

    @cached_property
    def weight_starts(self) -> list[int]:
        return [0, *accumulate(fold.weight_words for fold in self.folds)]

    @cached_property
    def bias_starts(self) -> list[int]:
        """Each block has its own biases, since what they put back depends on the taps."""
        return [0, *accumulate(fold.slots * len(fold.blocks) for fold in self.folds)]

    @cached_property
    def threshold_starts(self) -> list[int]:
        return [0, *accumulate(fold.slots * fold.stage.searches for fold in self.folds)]

    @property
    def weights(self) -> Store:
        """Each cluster has one of these."""
        array = self.array
        width = array.cluster * array.inputs * array.codes.weight_bits
        return Store(self.budget, width, self.weight_starts[-1], writable=False)

    @property
    def biases(self) -> Store:
        width = self.array.cluster * self.value_bits
        return Store(self.budget, width, self.bias_starts[-1], writable=False)

    def thresholds(self, known_bits: int) -> Store:
        """Each row of a cluster has one of these for each bit that it searches for."""
        depth = self.threshold_starts[-1] << known_bits
        return Store(self.budget, self.value_bits, depth, writable=False)

    @property
    def result_bits(self) -> int:
        return self.value_bits if self.stages[-1].raw else self.code_bits

    @property
    def results(self) -> Store:
        last = self.folds[-1]
        width = self.array.cluster * self.result_bits
        return Store(self.budget, width, last.positions * last.slots)

    @property
    def lines(self) -> Store:
        """For each column, the cells of the rows above."""
        first = self.stages[0]
        width = (first.layer.kernel[0] - 1) * first.cell_bits
        return Store(self.budget, width, len(first.walk(1)[0]) if width else 0)

    @property
    def patches(self) -> Store:
        """With room for a row of patches, the array works on through the rows that a stride skips.

        A small chip's first stage is slower than its frame, and gains nothing from that.
        """
        first = self.stages[0]
        depth = 2 if self.budget.single_port else 1 << ceil_log2(max(first.target.width, 16))
        return Store(self.budget, first.patch_bits, depth)
