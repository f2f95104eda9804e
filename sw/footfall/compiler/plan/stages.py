"""A graph's layers as the engine sees them, before the array's shape is chosen."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.array import Codes
from footfall.compiler.plan.chain import Convolution, Layer, Pool, chain_of, sum_levels
from footfall.compiler.plan.stores import ceil_div
from footfall.events.errors import InputError
from footfall.spec.graph import Graph, Levels, Shape

MAX_PATCH_BITS = 256
MIN_LINE_CELLS = 4
"""A line buffer's word must be written back before the next line reads it."""

MAX_COPIES = 7
"""An input wider than the other activations takes several lanes, up to this many."""


class Span(NamedTuple):
    """`count` outputs from `first` along one axis, whose kernels have the same `taps` inside."""

    first: int
    count: int  # type: ignore[assignment]
    taps: range


@dataclass(frozen=True, kw_only=True, eq=False)
class Rounding:
    """`code = clip((sum + offset) >> shift, 0, top)`.

    If `tie_parity` is set, an exact quotient of that parity is one less: rounding to even.
    """

    offset: NDArray[np.int64] | int
    shift: int
    top: int
    tie_parity: int | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage:
    """A layer between its input and output. `index` is its place in the graph, if it has one.

    The first stage is `streamed`: it works on patches from a line buffer as the frame arrives.
    """

    layer: Layer
    index: int | None
    source: Shape
    target: Shape
    source_levels: Levels
    target_levels: Levels
    streamed: bool
    last: bool

    @property
    def pools(self) -> bool:
        return isinstance(self.layer, Pool)

    @property
    def mixes(self) -> bool:
        """Whether an output channel depends on all input channels."""
        return isinstance(self.layer, Convolution) and not self.layer.depthwise

    @property
    def raw(self) -> bool:
        """Whether the sums are the result."""
        return self.last and self.layer.activation is None

    @cached_property
    def sums(self) -> Levels:
        return sum_levels(self.layer, self.source_levels)

    @cached_property
    def steps(self) -> NDArray[np.int64]:
        """The activation's thresholds, drawn in to the range of the sums."""
        assert self.layer.activation
        return np.clip(self.layer.activation.steps, self.sums.low, self.sums.high + 1).astype(int)

    @cached_property
    def rounding(self) -> Rounding | None:
        """The activation as an offset and a shift, where it is one."""
        activation, levels = self.layer.activation, self.target_levels
        top = levels.count - 1
        if self.raw:
            return None
        if activation is None:
            return Rounding(offset=-levels.low, shift=levels.step.bit_length() - 1, top=top)
        if top == 1:
            return Rounding(offset=1 - self.steps[:, 0], shift=0, top=top)
        if (shift := activation.shift) is None:
            return None
        offset = (1 << shift >> 1) - (levels.low << shift)
        parity = (levels.low + 1) % 2 if shift else None
        return Rounding(offset=offset, shift=shift, top=top, tie_parity=parity)

    @property
    def searches(self) -> bool:
        """Whether the activation needs a table of thresholds."""
        return not self.raw and self.rounding is None

    @cached_property
    def value_bits(self) -> int:
        """The signed width of a sum with its offset."""
        offset = self.rounding.offset if self.rounding else 0
        low, high = self.sums.low + int(np.min(offset)), self.sums.high + int(np.max(offset))
        # A channel that only fills a word starts from the least value, and must stay below zero.
        return max(-low, high + 1, self.sums.high - self.sums.low + 1).bit_length() + 1

    @cached_property
    def spans(self) -> tuple[list[Span], list[Span]]:
        """The rows' and the columns' spans. Taps in the padding are skipped, except in patches."""
        rows, columns = (self._spans(axis) for axis in (0, 1))
        return rows, columns

    def _spans(self, axis: int) -> list[Span]:
        layer, outputs = self.layer, self.target[1 + axis]
        if self.streamed:
            return [Span(0, outputs, range(layer.kernel[axis]))]

        def taps(output: int) -> range:
            start = output * layer.stride[axis] - layer.padding[axis]
            return range(max(-start, 0), min(self.source[1 + axis] - start, layer.kernel[axis]))

        runs = [(inside, list(run)) for inside, run in groupby(range(outputs), taps)]
        return [Span(run[0], len(run), inside) for inside, run in runs]

    def walk(self, axis: int) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Along an axis of the padded frame: which places hold a cell, and which end a patch."""
        kernel, stride = self.layer.kernel[axis], self.layer.stride[axis]
        before, cells = self.layer.padding[axis], self.source[1 + axis]
        places = np.arange(max(before + cells, (self.target[1 + axis] - 1) * stride + kernel))
        ends = (places >= kernel - 1) & ((places - kernel + 1) % stride == 0)
        return (places >= before) & (places < before + cells), ends

    @property
    def cell_bits(self) -> int:
        return self.source.channels * self.source_levels.bits

    @property
    def patch_bits(self) -> int:
        return self.layer.kernel[0] * self.layer.kernel[1] * self.cell_bits


def stages_of(graph: Graph) -> list[Stage]:
    """A stage for each layer, after one that stores the frame if patches do not suit the first."""
    shapes, levels = graph.shapes, [tensor.levels for tensor in graph.tensors.values()]
    stages = [
        Stage(
            layer=layer,
            index=index,
            source=shapes[index],
            target=shapes[index + 1],
            source_levels=levels[index],
            target_levels=levels[index + 1],
            streamed=index == 0,
            last=index == len(graph.layers) - 1,
        )
        for index, layer in enumerate(chain_of(graph))
    ]
    for stage in stages:
        _check(stage)
    first = stages[0]
    if _can_stream(first):
        return stages
    store = replace(
        first,
        layer=Pool(name="frame", reduce="max", kernel=(1, 1), stride=(1, 1)),
        index=None,
        target=first.source,
        target_levels=first.source_levels,
        last=False,
    )
    return [store, replace(first, streamed=False), *stages[1:]]


def _check(stage: Stage) -> None:
    layer = stage.layer
    if any(pad >= side for pad, side in zip(layer.padding, layer.kernel * 2, strict=True)):
        raise InputError(
            f"Layer {layer.name} has outputs that see only padding. "
            f"For the chip, pad it by less than its {layer.kernel[0]}x{layer.kernel[1]} kernel."
        )


def _can_stream(stage: Stage) -> bool:
    layer = stage.layer
    # Patches are padded with code 0.
    is_max = isinstance(layer, Pool) and layer.reduce == "max"
    neutral = is_max or stage.source_levels.low == 0 or not any(layer.padding)
    long_enough = layer.kernel[0] == 1 or stage.source.width >= MIN_LINE_CELLS
    small = layer.kernel == (1, 1) or stage.patch_bits <= MAX_PATCH_BITS
    return neutral and long_enough and small


def input_slices(input_bits: int, activation_bits: int) -> list[int]:
    """The lowest bit of each lane that an input takes. A slice worth 2ⁿ comes 2ⁿ times."""
    starts = range(0, ceil_div(input_bits, activation_bits) * activation_bits, activation_bits)
    return [start for start in starts for _ in range(1 << start)]


def codes_of(stages: list[Stage]) -> Codes:
    """The narrowest codes that serve every stage."""
    first, *rest = stages
    bits = max((stage.source_levels.bits for stage in rest), default=1)
    input_bits = first.source_levels.bits
    if not first.mixes or len(input_slices(input_bits, bits)) > MAX_COPIES:
        bits = max(bits, input_bits)
    layers = [stage.layer for stage in stages if isinstance(stage.layer, Convolution)]
    # A depthwise layer is a row of weights that is zero but for one.
    if all(not layer.depthwise and (np.abs(layer.weights) == 1).all() for layer in layers):
        return Codes(activation_bits=bits, weight_bits=1, weight_offset=0, binary=True)
    low = min(0, *(int(layer.weights.min()) for layer in layers))
    high = max(1, *(int(layer.weights.max()) for layer in layers))
    return Codes(
        activation_bits=bits,
        weight_bits=(high - low).bit_length(),
        weight_offset=-low,
        binary=False,
    )
