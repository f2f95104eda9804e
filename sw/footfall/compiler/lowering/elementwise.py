"""Operations on single values. Each is monotonic, so any run of them folds into thresholds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from footfall.compiler.lowering.layout import Layout
from footfall.compiler.lowering.nodes import Array, Node, UnsupportedError

_CURVES: dict[str, Callable[[Array], Array]] = {
    "Relu": lambda x: np.maximum(x, 0),
    "Tanh": np.tanh,
    "Sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "Softplus": lambda x: np.logaddexp(x, 0),
}

ELEMENTWISE = {
    *_CURVES,
    *("Add", "Sub", "Mul", "Div", "Neg", "BatchNormalization"),
    *("Clip", "LeakyRelu", "PRelu", "Elu", "HardSigmoid"),
}


class Step(NamedTuple):
    """A function of `(channels, n)` floats of any precision, and the channels where it falls."""

    apply: Callable[[Array], Array]
    falls: Array | bool = False
    linear: bool = False

    def sliced(self, channels: int, rows: slice) -> "Step":
        falls = np.broadcast_to(self.falls, (channels, 1))[rows]
        return Step(on_rows(self.apply, channels, rows), falls, self.linear)


def on_rows(
    function: Callable[[Array], Array], channels: int, rows: slice
) -> Callable[[Array], Array]:
    """A function of `(channels, n)` arrays, for only some of the channels."""

    def restricted(values: Array) -> Array:
        every = np.zeros((channels, values.shape[1]), values.dtype)
        every[rows] = values
        return function(every)[rows]

    return function if rows == slice(0, channels) else restricted


def elementwise_step(node: Node, layout: Layout) -> Step:
    """The node's arithmetic, in the order in which ONNX Runtime does it, for the same rounding."""

    def column(index: int) -> Array:
        return layout.per_channel(node.values(index))

    def number(name: str, default: float) -> np.float32:
        return np.float32(node.attributes.get(name, default))

    match node.op:
        case "Add" | "Sub" | "Mul":
            other = column(1 - node.position)
            if node.op == "Mul":
                return Step(lambda x: x * other, other < 0, linear=True)
            if node.op == "Sub" and node.position:
                return Step(lambda x: other - x, True, linear=True)
            term = other if node.op == "Add" else -other
            return Step(lambda x: x + term, linear=True)
        case "Div":
            divisor = column(1)
            return Step(lambda x: x / divisor, divisor < 0, linear=True)
        case "Neg":
            return Step(np.negative, True, linear=True)
        case "BatchNormalization":
            if node.attributes.get("training_mode"):
                raise UnsupportedError("it is in training mode. Call eval() before the export.")
            along_channels = (-1, *[1] * (0 if node.channels_last else layout.order.ndim - 2))
            gain, bias, mean, variance = (
                layout.per_channel(node.values(n).reshape(along_channels)) for n in range(1, 5)
            )
            gain = 1 / np.sqrt(variance + number("epsilon", 1e-5)) * gain
            return Step(lambda x: x * gain + (bias - mean * gain), gain < 0, linear=True)
        case "Clip":
            low = column(1) if node.has(1) else number("min", -np.inf)
            high = column(2) if node.has(2) else number("max", np.inf)
            return Step(lambda x: np.clip(x, low, high))
        case "HardSigmoid":
            alpha, beta = number("alpha", 0.2), number("beta", 0.5)
            return Step(lambda x: np.clip(alpha * x + beta, 0, 1), bool(alpha < 0))
        case "LeakyRelu" | "PRelu" | "Elu":
            is_elu = node.op == "Elu"
            slope = column(1) if node.op == "PRelu" else number("alpha", 1 if is_elu else 0.01)
            if (slope < 0).any():
                raise UnsupportedError(
                    "a slope is negative, and thresholds need a curve that only rises. "
                    "Clamp the slopes to 0 or more, or use QuantReLU."
                )
            return Step(lambda x: np.where(x < 0, slope * (np.expm1(x) if is_elu else x), x))
    return Step(_CURVES[node.op])
