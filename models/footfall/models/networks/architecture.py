"""The shape of a network that footfall trains, and its numbers apart from any framework."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.front_end import FrameShape
from footfall.spec.graph import BIPOLAR, FRAME, Convolution, Elementwise, Levels, Pool, Shape
from footfall.spec.heads import ScoredHead
from footfall.spec.model import Model

GATE_SHIFT = 4
"""A memory's gate opens by a step for each `2**GATE_SHIFT` of its sum."""


@dataclass(frozen=True, kw_only=True)
class Block:
    """A convolution, its activation, then a `pool` x `pool` maximum.

    A width of 1 bit means -1 or +1. Wider weights are signed and symmetric, and wider activations
    are unsigned. The last block has no activation. One block may have a `memory` beside it.
    """

    channels: int
    kernel: int = 3
    stride: int = 1
    padding: int = 1
    pool: int = 1
    weight_bits: int = 4
    activation_bits: int | None = 4
    memory: bool = False

    @property
    def weight_limit(self) -> int:
        return max((1 << (self.weight_bits - 1)) - 1, 1)

    @property
    def activation_limit(self) -> int:
        return (1 << (self.activation_bits or 0)) - 1

    def side(self, side: int) -> int:
        """The length of the output along an axis, for that of the input."""
        return ((side + 2 * self.padding - self.kernel) // self.stride + 1) // self.pool


class Numbers(NamedTuple):
    """A block computes `activation((weights * input + bias) / 2**shift)`.

    While training, the weights and the bias lie between the integers that they round to.
    """

    weights: NDArray[np.float32]
    bias: NDArray[np.float32]
    shift: int


class MemoryNumbers(NamedTuple):
    """The 1x1 weights that add the state to a block's sum, and the gate's 1x1 convolution."""

    recall: NDArray[np.float32]
    gate: NDArray[np.float32]
    gate_bias: NDArray[np.float32]

    @classmethod
    def blank(cls, block: Numbers) -> "MemoryNumbers":
        """A memory that follows the block's output a few windows behind, and adds little yet."""
        outputs, inputs = block.weights.shape[:2]
        rng, shapes = (
            np.random.default_rng(0),
            [(outputs, n, 1, 1) for n in (outputs, inputs + outputs)],
        )
        recall, gate = (0.4 * rng.standard_normal(shape, np.float32) for shape in shapes)
        return cls(recall, gate, np.full(outputs, 4 << GATE_SHIFT, "f4"))


def output_shape(blocks: tuple[Block, ...], frame: FrameShape | Size) -> Shape:
    height, width = frame.height, frame.width
    for block in blocks:
        height, width = block.side(height), block.side(width)
        if min(height, width) < 1:
            raise InputError(f"The layers shrink a {frame.width}x{frame.height} frame to nothing.")
    return Shape(blocks[-1].channels, height, width)


class Field(NamedTuple):
    """Output position n sees the `size` cells that start at `first + n * stride`."""

    first: int
    stride: int
    size: int

    @classmethod
    def of(cls, blocks: tuple[Block, ...]) -> "Field":
        first, stride, size = 0, 1, 1
        for block in blocks:
            first -= block.padding * stride
            size += (block.kernel - 1 + (block.pool - 1) * block.stride) * stride
            stride *= block.stride * block.pool
        return cls(first, stride, size)


def recover(model: Model) -> tuple[tuple[Block, ...], list[Numbers], MemoryNumbers | None]:
    """The blocks and numbers of a model that `footfall train` made, to train it further."""
    graph, head = model.graph, model.head
    blocks: list[Block] = []
    numbers, memory = [], None
    scale, last = graph.outputs[0].scale, FRAME
    plain = isinstance(head, ScoredHead) and not head.gains and head.logit_scale == scale
    plain &= math.log2(scale).is_integer() and graph.input_levels.low == 0
    # A memory's gate is its only other convolution, and the rest of it holds nothing to learn.
    paired = [n for n in graph.layers if isinstance(n, Convolution) and len(n.terms) == 2]
    plain &= len(graph.outputs) == 1 and len(paired) == len(graph.states) and len(paired) in (0, 2)
    for layer in graph.layers:
        if isinstance(layer, Elementwise) or layer in paired[1:]:
            plain &= bool(paired)
            continue
        term = layer if isinstance(layer, Pool) else layer.terms[0]
        side, stride = term.kernel[0], term.stride[0]
        plain &= term.kernel == (side, side) and term.stride == (stride, stride)
        plain, last = plain and term.source == last, layer.name
        if isinstance(layer, Pool):
            plain &= bool(blocks) and blocks[-1].pool == 1 and not any(layer.padding)
            plain &= layer.reduce == "max" and side == stride and not layer.activation
            blocks[-1:] = [replace(block, pool=side) for block in blocks[-1:]]
            continue
        term = layer.terms[0]
        block = Block(
            channels=len(term.weights),
            kernel=side,
            stride=stride,
            padding=term.padding[0],
            weight_bits=term.weight_levels.bits,
            activation_bits=layer.activation.levels.bits if layer.activation else None,
            memory=layer in paired,
        )
        shift, bias = _shift_and_bias(layer, scale)
        plain &= not term.depthwise and len(set(term.padding)) == 1 and shift is not None
        plain &= bool(np.abs(term.weights).max() <= block.weight_limit) and len(layer.terms) <= 2
        blocks.append(block)
        numbers.append(Numbers(term.weights.astype("f4"), bias.astype("f4"), shift or 0))
    if plain and paired:
        recalling, gate = paired
        shift, bias = _shift_and_bias(gate, scale)
        kernels = {term.kernel for term in (recalling.terms[1], *gate.terms)}
        if plain := kernels == {(1, 1)} and shift == GATE_SHIFT:
            weights = np.concatenate([term.weights for term in gate.terms], axis=1).astype("f4")
            memory = MemoryNumbers(
                recalling.terms[1].weights.astype("f4"), weights, bias.astype("f4")
            )
    if not plain or blocks[-1].activation_bits:
        raise InputError(
            f"the model {model.name} has layers or scales that a recipe cannot describe. "
            "Fine-tune it with the code that trained it"
        )
    return tuple(blocks), numbers, memory


def _shift_and_bias(layer: Convolution, scale: float) -> tuple[int | None, NDArray[np.int32]]:
    activation, term = layer.activation, layer.terms[0]
    if activation is None:
        return round(-math.log2(scale)), layer.bias
    if activation.levels == BIPOLAR:
        # A sign has no scale. This one puts the usual spread of the sums where gradients pass.
        shift = round(math.log2(math.sqrt(term.weights[0].size) * term.weight_levels.count / 2))
        return shift, layer.bias - activation.steps[:, 0]
    unsigned = activation.levels == Levels(0, (1 << activation.levels.bits) - 1)
    return activation.shift if unsigned and activation.levels.bits > 1 else None, layer.bias
