"""A graph as the chain of one-input layers that the planner takes."""

from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from footfall.events.errors import InputError
from footfall.spec import graph as spec
from footfall.spec.graph import Levels, Shape, Thresholds


@dataclass(frozen=True, kw_only=True, eq=False)
class Convolution:
    """`activation(weights * input + bias)`; without an activation, the sum itself.

    `weights` is `(out channels, in channels, height, width)`, with one in channel if `depthwise`.
    Padding is zeros, as (top, left, bottom, right). A fully connected layer is a convolution whose
    kernel covers its input.
    """

    name: str
    weights: NDArray[np.int16]
    weight_levels: Levels
    bias: NDArray[np.int32]
    stride: tuple[int, int] = (1, 1)
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    depthwise: bool = False
    activation: Thresholds | None = None

    @property
    def kernel(self) -> tuple[int, int]:
        return self.weights.shape[2], self.weights.shape[3]


@dataclass(frozen=True, kw_only=True, eq=False)
class Pool:
    """Each channel's maximum or sum over a kernel, then `activation` if there is one.

    Global pooling is a kernel that covers the input, and an average is a sum with thresholds. A 1x1
    kernel makes a threshold layer. Padding takes no part in the result.
    """

    name: str
    reduce: Literal["max", "sum"]
    kernel: tuple[int, int]
    stride: tuple[int, int]
    padding: tuple[int, int, int, int] = (0, 0, 0, 0)
    activation: Thresholds | None = None

    def as_convolution(self, channels: int) -> Convolution:
        """A sum, or a 1x1 pool, as a depthwise convolution whose weights are all 1."""
        return Convolution(
            name=self.name,
            weights=np.ones((channels, 1, *self.kernel), np.int16),
            weight_levels=Levels(-1, 1),
            bias=np.zeros(channels, np.int32),
            stride=self.stride,
            padding=self.padding,
            depthwise=True,
            activation=self.activation,
        )


Layer = Convolution | Pool


def sum_levels(layer: Layer, inputs: Levels) -> Levels:
    """The range of a layer's values before its activation, over all inputs."""
    if isinstance(layer, Pool) and layer.reduce == "max":
        return inputs
    low, high = inputs.low, inputs.high
    if any(layer.padding):
        low, high = min(low, 0), max(high, 0)
    if isinstance(layer, Pool):
        area = layer.kernel[0] * layer.kernel[1]
        return Levels(low * area, high * area)
    weights = layer.weights.reshape(len(layer.weights), -1).astype(np.int64)
    ends = np.stack([weights * low, weights * high])
    return Levels(
        int((ends.min(axis=0).sum(axis=1) + layer.bias).min()),
        int((ends.max(axis=0).sum(axis=1) + layer.bias).max()),
    )


def chain_of(graph: spec.Graph) -> list[Layer]:
    if branch := graph.first_branch:
        raise InputError(f"The engine runs only chains, and layer {branch.name} is no part of one.")
    return [
        _copied(Convolution, layer, layer.terms[0])
        if isinstance(layer, spec.Convolution)
        else _copied(Pool, layer)
        for layer in graph.layers
    ]


def linked(layer: Layer, source: str) -> spec.Convolution | spec.Pool:
    if isinstance(layer, Pool):
        return _copied(spec.Pool, layer, source=source)
    return _copied(spec.Convolution, layer, terms=(_copied(spec.Term, layer, source=source),))


def under(shape: Shape, layer: Layer) -> Shape:
    one = linked(layer, "")
    return shape.under(one if isinstance(one, spec.Pool) else one.terms[0])


def _copied(kind: Any, *parts: Any, **given: Any) -> Any:
    values = {name: value for part in parts for name, value in vars(part).items()} | given
    return kind(**{field.name: values[field.name] for field in fields(kind)})
