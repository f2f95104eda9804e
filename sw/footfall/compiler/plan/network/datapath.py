"""All stages on one array: the units that they need, how wide those are, and their latencies."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import NamedTuple

from footfall.compiler.plan.network.array import Array
from footfall.compiler.plan.network.folds import DenseFold, Fold, VectorFold, can_slide
from footfall.compiler.plan.network.layout import MAX_POSITIONS, Layout, least_positions
from footfall.compiler.plan.network.patches import Patches
from footfall.compiler.plan.network.stages import MAX_PATCH_BITS, Stage, Stages
from footfall.compiler.plan.stores import READ_CYCLES, ceil_log2, is_fast, round_up
from footfall.spec.budgets import Budget

MAX_SLIDING_TAPS = 5

_WORTHWHILE = 0.85
"""More positions side by side take more weights, so they must cut the time to this share."""


class Latencies(NamedTuple):
    """The clocks from a step leaving the sequencer until it is at each place.

    From `drain` on, they are for the first slot of the sums that the step completes.
    """

    address: int
    word: int
    operand: int
    tile: int
    product: int
    drain: int
    held: int
    sum: int
    code: int
    write: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Datapath:
    """The front end may give up to `most_cells_per_beat`."""

    stages: Stages
    array: Array
    budget: Budget
    most_cells_per_beat: int = 1

    @cached_property
    def folds(self) -> list[Fold]:
        """One for each of `stages.all`."""
        layout = Layout(self.stages.all, self.array)
        return [self._fold(stage, layout) for stage in self.stages.all]

    @cached_property
    def dense(self) -> list[DenseFold]:
        return [fold for fold in self.folds if isinstance(fold, DenseFold)]

    @cached_property
    def vector(self) -> list[VectorFold]:
        return [fold for fold in self.folds if isinstance(fold, VectorFold)]

    @cached_property
    def outputs(self) -> list[Fold]:
        return [fold for fold in self.folds if fold.stage.is_output]

    @cached_property
    def patches(self) -> Patches:
        return next(fold.patches for fold in self.folds if fold.patches)

    def _fold(self, stage: Stage, layout: Layout) -> Fold:
        array, channels = self.array, stage.shape.channels
        target = round_up(channels, array.lanes) if stage.is_output else layout.pitch(stage.shape)
        source = layout.pitch(stage.source_shape) if stage.reads else 0
        shared = {"stage": stage, "array": array, "source_pitch": source, "target_pitch": target}
        if not stage.dense:
            return VectorFold(**shared, patches=self._patches(stage, 1), taps=self.taps)  # type: ignore[arg-type]

        def side_by_side(positions: int) -> DenseFold:
            return DenseFold(**shared, positions=positions, patches=self._patches(stage, positions))  # type: ignore[arg-type]

        def clocks(fold: DenseFold) -> float:
            steps = max(prod(fold.kernel) * len(fold.passes), fold.drains * fold.digits)
            return fold.groups * steps / fold.positions

        stride = stage.windows[1].stride
        best = side_by_side(
            max(
                least_positions(array.lanes, target, 1),
                least_positions(array.inputs, source, stride),
            )
        )
        positions = 2 * best.positions
        while positions <= MAX_POSITIONS and positions * target <= 2 * array.outputs:
            if array.codes.binary or stage.shape.width % positions:
                break
            wider = side_by_side(positions)
            small = not wider.patches or wider.patches.bits <= MAX_PATCH_BITS
            best = wider if small and clocks(wider) < _WORTHWHILE * clocks(best) else best
            positions *= 2
        return best

    def _patches(self, stage: Stage, positions: int) -> Patches | None:
        options = (
            Patches(stage=stage, array=self.array, positions=positions, cells_per_beat=1 << n)
            for n in reversed(range(self.most_cells_per_beat.bit_length()))
        )
        return next(one for one in options if one.takes_beats) if stage.streamed else None

    @cached_property
    def taps(self) -> int:
        """The multipliers in each lane of the vector unit."""
        sliding = (s for s in self.stages.all if can_slide(s, self.array))
        widths = (stage.windows[1].kernel for stage in sliding)
        return max((width for width in widths if width <= MAX_SLIDING_TAPS), default=1)

    @cached_property
    def sum_bits(self) -> int:
        """Sums are kept modulo 2 to this power, which is exact because the true sums fit."""
        return max(stage.sum_bits for stage in self.stages.all)

    @cached_property
    def dense_bits(self) -> int:
        """The same for the array's sums alone."""
        return max((fold.stage.sum_bits for fold in self.dense), default=0)

    @cached_property
    def vector_bits(self) -> int:
        """The width of the vector unit's accumulators. A maximum is a code, and has no sign."""
        stages = [fold.stage for fold in self.vector]
        if all(stage.kind == "max" for stage in stages):
            return self.register_bits
        return self.sum_bits

    @cached_property
    def register_bits(self) -> int:
        """The width of the operand that each lane of the vector unit can hold."""
        loaded = (
            fold.stage.operands[one.operand].tensor.levels.bits
            for fold in self.vector
            for one in fold.passes
            if one.loads
        )
        return max(loaded, default=0)

    @cached_property
    def vector_weight_bits(self) -> int:
        """With a sign, or 0 if all are zero."""
        ends = [int(f(one.weights)) for fold in self.vector for one in fold.passes for f in _ENDS]
        return max((max(end, ~end).bit_length() + 1 for end in ends if end), default=0)

    @cached_property
    def vector_weight_lanes(self) -> int:
        """One, if the lanes always have the same weights."""
        differ = any(len(one.weights) > 1 for fold in self.vector for one in fold.passes)
        return self.array.lanes if differ else 1

    @cached_property
    def dense_shifts(self) -> list[int]:
        return _shifts(self.dense)

    @cached_property
    def vector_shifts(self) -> list[int]:
        return _shifts(self.vector)

    @cached_property
    def clipped_bits(self) -> int:
        """The bits of a code that an activation sets. Those above come straight from the sum."""
        narrow = (
            stage.levels.bits
            for stage in self.stages.all
            if stage.activation or stage.levels.narrow
        )
        return round_up(max(narrow, default=0), self.array.codes.activation_bits)

    @cached_property
    def code_bits(self) -> int:
        widest = max(stage.levels.bits for stage in self.stages.all)
        return max(widest, self.clipped_bits)

    @cached_property
    def search_bits(self) -> int:
        return max((s.levels.bits for s in self.stages.all if not s.rounding), default=0)

    @cached_property
    def result_bits(self) -> int:
        return max(fold.stage.levels.bits for fold in self.outputs)

    @cached_property
    def value_bits(self) -> int:
        """The signed width of the outputs' values."""
        return max(max(f.stage.levels.magnitude, 1).bit_length() + 1 for f in self.outputs)

    @property
    def result_cycles(self) -> int:
        """From the clock in which a value may be read from the results until it leaves."""
        return self.read_cycles + self.fast + 1

    @cached_property
    def weight_starts(self) -> dict[Fold, int]:
        """The array and the vector unit each have a memory of weights."""
        units: tuple[list[Fold], ...] = (list(self.dense), list(self.vector))
        return {
            fold: start
            for folds in units
            for fold, start in _starts(folds, [fold.weight_words for fold in folds]).items()
        }

    @cached_property
    def pass_starts(self) -> dict[Fold, int]:
        return _starts(self.folds, [len(fold.passes) for fold in self.folds])

    @cached_property
    def bias_starts(self) -> dict[Fold, int]:
        return _starts(self.folds, [fold.slots * len(fold.tap_sets) for fold in self.folds])

    @cached_property
    def threshold_starts(self) -> dict[Fold, int]:
        return _starts(self.folds, [fold.threshold_slots for fold in self.folds])

    @cached_property
    def result_starts(self) -> dict[Fold, int]:
        """In values, as are the maps' addresses."""
        return _starts(
            self.outputs, [fold.stage.shape.height * fold.row_values for fold in self.outputs]
        )

    @cached_property
    def fast(self) -> bool:
        """Whether the clock needs the deeper pipeline, for which a small chip has no room."""
        return is_fast(self.budget)

    @property
    def read_cycles(self) -> int:
        return READ_CYCLES if self.fast else 1

    @property
    def vector_depth(self) -> int:
        """The clocks from the vector unit's operands to its products."""
        return self.fast + max(ceil_log2(self.array.codes.activation_bits), 1)

    @cached_property
    def zero_places(self) -> list[int]:
        """The bits that are ever set in a digit of the code of a zero weight."""
        zeros = {one.zero for fold in self.dense for one in fold.passes}
        return [n for n in range(self.array.codes.weight_bits) if any(z >> n & 1 for z in zeros)]

    @property
    def reference_depth(self) -> int:
        """The clocks from a word to its part of the reference sum."""
        if self.array.codes.binary:
            return 0
        return ceil_log2(self.array.inputs) + 1 + ceil_log2(len(self.zero_places) + 1)

    @property
    def rounding_cycles(self) -> int:
        return 3 if self.fast else 1

    @cached_property
    def latencies(self) -> Latencies:
        fast, read, array = self.fast, self.read_cycles, self.array
        address = (read + 1) * fast
        word = address + read
        operand = word + 1 + fast
        tile = operand + fast * min(array.tiles - 1, 2)
        dense = max(tile + array.reuse - 1 + array.depth, operand + self.reference_depth)
        vector = operand + fast + self.vector_depth
        product = max(dense * bool(self.dense), vector * bool(self.vector))
        held = product + 2
        total = held + 2 * fast
        code = total + 1 + max(self.rounding_cycles, self.search_bits * (read + 1))
        drain = total - read - 2 * fast
        return Latencies(
            address, word, operand, tile, product, drain, held, total, code, code + 2 * fast
        )


_ENDS = (lambda weights: weights.min(), lambda weights: weights.max())


def _shifts(folds: list[DenseFold] | list[VectorFold]) -> list[int]:
    """By how much the accumulators are ever shifted between two passes."""
    steps = {a.place - b.place for fold in folds for a, b in pairwise(fold.passes)}
    return sorted(steps - {0})


def _starts(folds: list[Fold], sizes: list[int]) -> dict[Fold, int]:
    return dict(zip(folds, accumulate(sizes, initial=0), strict=False))
