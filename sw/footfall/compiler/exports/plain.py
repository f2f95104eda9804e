"""The integer graph in standard ONNX operators, exact on any processor.

Between layers a tensor is uint8, and holds each value plus a zero point.
"""

from dataclasses import replace

import numpy as np
import onnx

from footfall.compiler.exports.builder import FLOAT_EXACT, INPUT, Builder, exact_in_float, window
from footfall.spec.graph import Convolution, Graph, Layer, Levels, Pool, Thresholds

_ONE = np.float32(1)


def to_onnx(graph: Graph) -> onnx.ModelProto:
    """A model from a uint8 `(1, channels, height, width)` frame to the last layer's int32s."""
    build = Builder()
    x, levels = INPUT, graph.input_levels
    if levels.step != 1 or levels.low > 0:
        x = _stored(build, build.cast(x, np.int32), levels)
    for layer, shape, levels in zip(graph.layers, graph.shapes, graph.levels, strict=False):
        build.scope = layer.name
        x = _layer(build, x, layer, shape.channels, levels)
    if not _gives_sums(graph.layers[-1]):
        _values(build, x, graph.levels[-1], np.int32)
    return build.model((np.uint8, graph.input_shape), (np.int32, graph.shapes[-1]))


def _layer(build: Builder, x: str, layer: Layer, channels: int, inputs: Levels) -> str:
    if isinstance(layer, Pool) and layer.reduce == "max":
        if (layer.kernel, layer.stride) != ((1, 1), (1, 1)) or not layer.activation:
            x = build.node("MaxPool", x, **window(layer))
        if not layer.activation:
            return x
        return _thresholds(build, _values(build, x, inputs, np.int32), layer.activation)
    if isinstance(layer, Pool):
        layer = layer.as_convolution(channels)
    activation = layer.activation
    if not activation:
        return _sums(build, x, layer, inputs)
    levels, shift = activation.levels, activation.shift
    # Sums too large for float32 lie beyond 256 << 16, where the output has saturated anyway.
    if shift is not None and 256 << shift <= FLOAT_EXACT:
        return _requantised(build, x, layer, inputs, 1 << shift, _zero(levels), levels)
    if levels.count == 2 and levels.low <= 0:
        # One threshold is a clip: the sum just below it becomes 0, and all above it saturate.
        layer = replace(layer, bias=layer.bias + 1 - activation.steps[:, 0])
        return _requantised(build, x, layer, inputs, 1 / levels.step, 0, levels)
    return _thresholds(build, _sums(build, x, layer, inputs), activation)


def _requantised(
    build: Builder,
    x: str,
    layer: Convolution,
    inputs: Levels,
    divisor: float,
    zero: int,
    levels: Levels,
) -> str:
    """One int8 kernel gives `round_half_even(sum / divisor) + zero`."""
    weights, weight_zero = _byte_weights(layer, inputs)
    if not layer.depthwise and (missing := -weights.shape[1] % 4):
        # The fast kernel takes input channels in fours, and a frame has only one or two.
        x = build.node("Pad", x, np.array([0, 0, 0, 0, 0, missing, 0, 0], np.int64))
        padding = (0, 0), (0, missing), (0, 0), (0, 0)
        weights = np.pad(weights, padding, constant_values=weight_zero)
    x = build.node(
        "QLinearConv",
        *(x, _ONE, np.uint8(_zero(inputs))),
        *(weights, _ONE, weight_zero),
        *(np.float32(divisor), np.uint8(zero)),
        layer.bias.astype(np.int32),
        **window(layer),
    )
    ends = [np.uint8(end + _zero(levels)) for end in (levels.low, levels.high)]
    return x if levels.count == 256 else build.node("Clip", x, *ends)


def _sums(build: Builder, x: str, layer: Convolution, inputs: Levels) -> str:
    bias = layer.bias.astype(np.int32)
    if exact_in_float(layer, inputs):
        # ONNX Runtime's float convolution is faster than its ConvInteger.
        parameters = layer.weights.astype(np.float32), bias.astype(np.float32)
        x = build.node("Conv", _values(build, x, inputs, np.float32), *parameters, **window(layer))
        return build.cast(x, np.int32)
    weights, zero = _byte_weights(layer, inputs)
    x = build.node("ConvInteger", x, weights, np.uint8(_zero(inputs)), zero, **window(layer))
    return build.node("Add", x, bias.reshape(-1, 1, 1))


def _byte_weights(layer: Convolution, inputs: Levels) -> tuple[np.ndarray, np.generic]:
    """Weights and their zero point.

    x86 processors without VNNI add pairs of uint8 x int8 products in 16 bits, and saturate. Where
    a pair could, the weights are uint8, for which ONNX Runtime has a slower, exact kernel.
    """
    low, high = int(layer.weights.min()), int(layer.weights.max())
    if max(-low, high) < 128 and 2 * max(-low, high) * (inputs.high + _zero(inputs)) < 1 << 15:
        return layer.weights.astype(np.int8), np.int8(0)
    zero = max(-low, 0)
    return (layer.weights + zero).astype(np.uint8), np.uint8(zero)


def _thresholds(build: Builder, sums: str, activation: Thresholds) -> str:
    """A search by halving in a flat table, which has a row for each channel."""
    channels, bits = len(activation.steps), activation.levels.bits
    table = np.full((channels, 1 << bits), np.iinfo(np.int32).max, np.int32)
    table[:, : activation.steps.shape[1]] = activation.steps
    half = 1 << (bits - 1)
    reached = build.node("GreaterOrEqual", sums, table[:, half - 1].reshape(-1, 1, 1))
    # After n halvings, `index` is the channel followed by the top n bits of the code.
    rows = np.arange(channels, dtype=np.int32).reshape(-1, 1, 1)
    index = build.cast(reached, np.int32)
    if bits > 1:
        index = build.node("Add", index, rows * 2)
        while half := half >> 1:
            steps = build.node("Gather", table[:, half - 1 :: 2 * half].reshape(-1), index)
            reached = build.cast(build.node("GreaterOrEqual", sums, steps), np.int32)
            index = build.node("Add", build.node("Add", index, index), reached)
        index = build.node("Sub", index, rows << bits)
    return _stored(build, index, activation.levels)


def _zero(levels: Levels) -> int:
    return max(-levels.low, 0)


def _stored(build: Builder, codes: str, levels: Levels) -> str:
    if levels.step != 1:
        codes = build.node("Mul", codes, np.int32(levels.step))
    if levels.low > 0:
        codes = build.node("Add", codes, np.int32(levels.low))
    return build.cast(codes, np.uint8)


def _values(build: Builder, x: str, levels: Levels, dtype: type[np.number]) -> str:
    x = build.cast(x, dtype)
    return build.node("Sub", x, dtype(_zero(levels))) if _zero(levels) else x


def _gives_sums(layer: Layer) -> bool:
    return not layer.activation and (isinstance(layer, Convolution) or layer.reduce == "sum")
