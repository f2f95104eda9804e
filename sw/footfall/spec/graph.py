"""The integer graph, from which every back end is built: layers that read and make named tensors.

Each layer makes one tensor, which has the layer's name. docs/model-format.md defines the layers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError

FRAME = "frame"
"""The name of the input tensor."""

NARROW_BITS = 8
WIDE_BITS = 24
"""The most bits of a tensor that a layer reads. Only a product's first factor may pass 8."""

SUM_BITS = 30
"""Sums, and the thresholds just beyond them, must fit 32 signed bits."""

COEFFICIENT_BITS = 16
MAX_SHIFT = 22

Padding = tuple[int, int, int, int]
"""Top, left, bottom and right."""

NO_PADDING: Padding = (0, 0, 0, 0)

Values = NDArray[np.int32]
"""A tensor's values, as `(channels, height, width)`."""


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    def padded(self, padding: Padding) -> "Shape":
        top, left, bottom, right = padding
        return Shape(self.channels, top + self.height + bottom, left + self.width + right)

    def under(self, window: "Term | Pool") -> "Shape":
        """The shape of what a term or a pool makes of this input."""
        channels, height, width = self.padded(window.padding)
        return Shape(
            len(window.weights) if isinstance(window, Term) else channels,
            (height - window.kernel[0]) // window.stride[0] + 1,
            (width - window.kernel[1]) // window.stride[1] + 1,
        )

    def repeats(self, target: "Shape") -> "Shape":
        """How many places of `target` each value of this shape fills, along each axis."""
        return Shape(*(-(-wanted // side) for side, wanted in zip(self, target, strict=True)))


@dataclass(frozen=True)
class Levels:
    """The integers `low`, `low + step`, ... `high`. Bipolar values are `Levels(-1, 1, 2)`."""

    low: int
    high: int
    step: int = 1

    @property
    def count(self) -> int:
        return (self.high - self.low) // self.step + 1

    @property
    def bits(self) -> int:
        """The bits of a code, which is a value's index among the levels."""
        return max((self.count - 1).bit_length(), 1)

    @property
    def narrow(self) -> bool:
        """Whether a convolution, a pool or a state can take these: with zero, they fit a byte."""
        return max(self.high, 0) - min(self.low, 0) < 1 << NARROW_BITS

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def values(self) -> NDArray[np.int64]:
        return np.arange(self.low, self.high + 1, self.step)


BIPOLAR = Levels(-1, 1, 2)


class Tensor(NamedTuple):
    shape: Shape
    levels: Levels


@dataclass(frozen=True, kw_only=True, eq=False)
class Thresholds:
    """A channel's output code is the number of its `steps` that its input reaches (`>=`).

    `steps` is `(channels, levels.count - 1)`, and each row ascends.
    """

    steps: NDArray[np.int32]
    levels: Levels

    @classmethod
    def of_shift(cls, shift: int, levels: Levels, channels: int) -> Self:
        """The thresholds of `clip(round_half_even(input / 2**shift), levels.low, levels.high)`."""
        values = np.arange(levels.low + 1, levels.high + 1)
        # A tie reaches an even value, and falls short of an odd one.
        row = (values << shift) - (1 << shift - 1) + (values & 1) if shift else values
        return cls(steps=np.tile(row.astype(np.int32), (channels, 1)), levels=levels)

    @cached_property
    def shift(self) -> int | None:
        """The shift for which these are exactly `of_shift`, if there is one."""
        if self.levels.step == 1:
            for shift in range(MAX_SHIFT + 1):
                if (self.steps == self.of_shift(shift, self.levels, 1).steps).all():
                    return shift
        return None


@dataclass(frozen=True, kw_only=True, eq=False)
class Term:
    """`weights` convolved with the tensor `source`, which is padded with zeros.

    `weights` is `(out channels, in channels, height, width)`, with one in channel if `depthwise`.
    A fully connected layer has a kernel that covers its input.
    """

    source: str
    weights: NDArray[np.int16]
    weight_levels: Levels
    stride: tuple[int, int] = (1, 1)
    padding: Padding = NO_PADDING
    depthwise: bool = False

    @property
    def kernel(self) -> tuple[int, int]:
        return self.weights.shape[2], self.weights.shape[3]


@dataclass(frozen=True, kw_only=True, eq=False)
class Convolution:
    """`activation(bias + the sum of the terms)`; without an activation, the sum itself."""

    name: str
    terms: tuple[Term, ...]
    bias: NDArray[np.int32]
    activation: Thresholds | None = None

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(term.source for term in self.terms)

    def renamed(self, names: Mapping[str, str]) -> Self:
        terms = tuple(replace(term, source=names[term.source]) for term in self.terms)
        return replace(self, name=names[self.name], terms=terms)

    def sums(self, tensors: Mapping[str, Tensor]) -> Tensor:
        """The shape and the range of the values before the activation, over all inputs."""
        ends = np.tile(self.bias.astype(np.int64), (2, 1))
        for term in self.terms:
            weights = term.weights.reshape(len(term.weights), -1).astype(np.int64)
            inputs = _with_padding(tensors[term.source].levels, term.padding)
            ends += np.sort([weights * inputs.low, weights * inputs.high], axis=0).sum(axis=2)
        shape = tensors[self.terms[0].source].shape.under(self.terms[0])
        return Tensor(shape, Levels(int(ends.min()), int(ends.max())))


@dataclass(frozen=True, kw_only=True, eq=False)
class Pool:
    """Each channel's maximum or sum over a kernel, then `activation` if there is one.

    Global pooling is a kernel that covers the input, and an average is a sum with thresholds. A 1x1
    kernel makes a threshold layer. Padding takes no part in the result.
    """

    name: str
    source: str
    reduce: Literal["max", "sum"]
    kernel: tuple[int, int]
    stride: tuple[int, int]
    padding: Padding = NO_PADDING
    activation: Thresholds | None = None

    @property
    def sources(self) -> tuple[str, ...]:
        return (self.source,)

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, name=names[self.name], source=names[self.source])

    def sums(self, tensors: Mapping[str, Tensor]) -> Tensor:
        """The shape and the range of the values before the activation, over all inputs."""
        shape, levels = tensors[self.source]
        if self.reduce == "sum":
            area, inputs = self.kernel[0] * self.kernel[1], _with_padding(levels, self.padding)
            levels = Levels(inputs.low * area, inputs.high * area)
        return Tensor(shape.under(self), levels)

    def as_convolution(self, channels: int) -> Convolution:
        """A sum, or a 1x1 pool, as a depthwise convolution whose weights are all 1."""
        term = Term(
            source=self.source,
            weights=np.ones((channels, 1, *self.kernel), np.int16),
            weight_levels=Levels(-1, 1),
            stride=self.stride,
            padding=self.padding,
            depthwise=True,
        )
        bias = np.zeros(channels, np.int32)
        return Convolution(name=self.name, terms=(term,), bias=bias, activation=self.activation)


@dataclass(frozen=True, kw_only=True, eq=False)
class Product:
    """A coefficient for each channel, times one or two tensors."""

    coefficients: NDArray[np.int16]
    factors: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Elementwise:
    """`activation(bias + the sum of the products)`, value by value.

    Along an axis where a factor is smaller than `shape`, each of its values is repeated, as
    `Shape.repeats` says, and the excess is cut off the end. That is both broadcasting and nearest
    upsampling. A factor has one channel or all.
    """

    name: str
    shape: Shape
    products: tuple[Product, ...]
    bias: NDArray[np.int32]
    activation: Thresholds | None = None

    @property
    def sources(self) -> tuple[str, ...]:
        return tuple(factor for product in self.products for factor in product.factors)

    def renamed(self, names: Mapping[str, str]) -> Self:
        products = tuple(
            replace(product, factors=tuple(names[factor] for factor in product.factors))
            for product in self.products
        )
        return replace(self, name=names[self.name], products=products)

    def sums(self, tensors: Mapping[str, Tensor]) -> Tensor:
        """The shape and the range of the values before the activation, over all inputs."""
        ends = np.tile(self.bias.astype(np.int64), (2, 1))
        for product in self.products:
            corners = [product.coefficients.astype(np.int64)]
            for factor in product.factors:
                levels = tensors[factor].levels
                corners = [corner * end for corner in corners for end in (levels.low, levels.high)]
            ends += np.sort(corners, axis=0)[[0, -1]]
        return Tensor(self.shape, Levels(int(ends.min()), int(ends.max())))


Layer = Convolution | Pool | Elementwise


@dataclass(frozen=True, kw_only=True)
class State:
    """A tensor that stays from one frame to the next. Its values start at zero.

    Layers read the old values all through a frame. Then it takes those of the layer `update`.
    """

    name: str
    shape: Shape
    levels: Levels
    update: str


@dataclass(frozen=True, kw_only=True)
class Output:
    """A layer whose values leave the network.

    The trained network's own output is those integers times `scale`, and times `channel_scales` if
    its channels differ.
    """

    source: str
    scale: float = 1.0
    channel_scales: tuple[float, ...] = ()

    @property
    def scales(self) -> NDArray[np.float64]:
        """What broadcasts against the values."""
        return self.scale * np.reshape(self.channel_scales or 1, (-1, 1, 1))


@dataclass(frozen=True, kw_only=True, eq=False)
class Graph:
    """Layers, each after those that it reads. A frame's value is the code of an input level."""

    input_shape: Shape
    input_levels: Levels
    layers: tuple[Layer, ...]
    outputs: tuple[Output, ...]
    states: tuple[State, ...] = ()

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        """The frame, the states, then what each layer makes."""
        tensors = {FRAME: Tensor(self.input_shape, self.input_levels)}
        tensors |= {state.name: Tensor(state.shape, state.levels) for state in self.states}
        for layer in self.layers:
            tensors[layer.name] = made_by(layer, tensors)
        return tensors

    def sums(self, layer: Layer) -> Levels:
        """The range of a layer's values before its activation, over all inputs."""
        return layer.sums(self.tensors).levels

    @property
    def shapes(self) -> list[Shape]:
        """The input's shape, then that of each layer's output."""
        return [self.input_shape, *(self.tensors[layer.name].shape for layer in self.layers)]

    @property
    def output_shapes(self) -> list[Shape]:
        return [self.tensors[output.source].shape for output in self.outputs]

    @property
    def macs(self) -> list[int]:
        """The multiply-accumulates of each layer."""
        return [
            sum(term.weights.size for term in layer.terms) * shape.height * shape.width
            if isinstance(layer, Convolution)
            else 0
            for layer, shape in zip(self.layers, self.shapes[1:], strict=True)
        ]

    @property
    def zero_state(self) -> tuple[Values, ...]:
        return tuple(np.zeros(state.shape, np.int32) for state in self.states)

    @property
    def first_branch(self) -> Layer | None:
        """The first layer that keeps this from being a chain of convolutions and pools."""
        leaving = {output.source for output in self.outputs} | {s.update for s in self.states}
        before = FRAME
        for layer in self.layers:
            if isinstance(layer, Elementwise) or layer.sources != (before,) or before in leaving:
                return layer
            before = layer.name
        return None

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same graph with new names for these layers and states."""
        new = {name: names.get(name, name) for name in self.tensors}
        return replace(
            self,
            layers=tuple(layer.renamed(new) for layer in self.layers),
            outputs=tuple(replace(output, source=new[output.source]) for output in self.outputs),
            states=tuple(replace(s, name=new[s.name], update=new[s.update]) for s in self.states),
        )

    def pruned(self) -> Self:
        """Without the layers and states that no output depends on."""
        reads = {layer.name: layer.sources for layer in self.layers}
        reads |= {state.name: (state.update,) for state in self.states}
        needed, waiting = set(), [output.source for output in self.outputs]
        while waiting:
            if (name := waiting.pop()) not in needed:
                needed.add(name)
                waiting += reads.get(name, ())
        return replace(
            self,
            layers=tuple(layer for layer in self.layers if layer.name in needed),
            states=tuple(state for state in self.states if state.name in needed),
        )

    def check_frame(self, frame: NDArray[np.uint8]) -> None:
        """Refuse an array that is not a frame of this graph."""
        top = self.input_levels.count - 1
        if frame.dtype != np.uint8 or frame.shape != self.input_shape or frame.max() > top:
            raise InputError(
                f"The network takes a uint8 frame of shape {tuple(self.input_shape)} with values 0 "
                f"to {top}, not {frame.dtype} {frame.shape} with up to {frame.max(initial=0)}."
            )


def made_by(layer: Layer, tensors: Mapping[str, Tensor]) -> Tensor:
    """The tensor that `layer` makes of `tensors`."""
    sums = layer.sums(tensors)
    return sums._replace(levels=layer.activation.levels) if layer.activation else sums


def _with_padding(levels: Levels, padding: Padding) -> Levels:
    return Levels(min(levels.low, 0), max(levels.high, 0)) if any(padding) else levels
