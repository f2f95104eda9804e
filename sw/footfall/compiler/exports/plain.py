"""The integer graph in standard ONNX operators, exact on any processor.

Between layers a narrow tensor is uint8, and holds each value plus a zero point. Sums are float32
wherever that is exact, because ONNX Runtime is faster in floats than in int32.
"""

from dataclasses import replace
from functools import partial, reduce

import numpy as np
import onnx

from footfall.compiler.exports.builder import (
    FLOAT_EXACT,
    Builder,
    exact_in_float,
    output_name,
    window,
)
from footfall.spec.graph import (
    FRAME,
    Convolution,
    Elementwise,
    Graph,
    Layer,
    Levels,
    Pool,
    Shape,
    Term,
    Thresholds,
)

_ONE = np.float32(1)

Type = type[np.number]


def to_onnx(graph: Graph) -> onnx.ModelProto:
    """A model from a uint8 `(1, channels, height, width)` frame to the outputs as int32.

    Each state is an optional int32 input `state_N`, and comes back as the output `new_state_N`.
    """
    export = _Export(graph)
    for layer in graph.layers:
        export.add(layer)
    wanted = {output_name(n): output.source for n, output in enumerate(graph.outputs)}
    wanted |= {f"new_state_{n}": state.update for n, state in enumerate(graph.states)}
    return export.build.model(
        {
            n: (export.get(source, np.int32), graph.tensors[source].shape)
            for n, source in wanted.items()
        },
        np.int32,
    )


class _Export:
    """Keeps each tensor in every type that a layer has asked for."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.build = graph, Builder()
        build, levels = self.build, graph.input_levels
        frame = build.input(FRAME, np.uint8, graph.input_shape)
        if levels.step != 1 or levels.low > 0:
            frame = _stored(build, build.cast(frame, np.int32), levels)
        self._forms: dict[str, dict[Type, str]] = {FRAME: {np.uint8: frame}}
        for n, state in enumerate(graph.states):
            given = build.input(f"state_{n}", np.int32, state.shape, optional=True)
            self._forms[state.name] = {np.int32: given}

    def get(self, name: str, dtype: Type) -> str:
        """The tensor's values, or as uint8 its values plus its zero point."""
        build, forms, zero = self.build, self._forms[name], _zero(self._levels(name))
        if dtype not in forms:
            held, x = next(iter(forms.items()))
            if dtype is np.uint8 and zero:
                x = build.node("Add", x, held(zero))
            x = build.cast(x, dtype)
            forms[dtype] = build.node("Sub", x, dtype(zero)) if held is np.uint8 and zero else x
        return forms[dtype]

    def add(self, layer: Layer) -> None:
        self.build.scope = layer.name
        if isinstance(layer, Pool) and layer.reduce == "sum":
            layer = layer.as_convolution(self.graph.tensors[layer.source].shape.channels)
        if isinstance(layer, Pool):
            dtype, x = self._max_pool(layer)
        elif isinstance(layer, Convolution) and (requantised := self._requantised(layer)):
            dtype, x = np.uint8, requantised
        else:
            dtype = np.float32 if exact_in_float(layer, self.graph) else np.int32
            x = self._sums(layer, dtype)
            if layer.activation:
                dtype, x = np.uint8, _activated(self.build, x, dtype, layer.activation)
        self._forms[layer.name] = {dtype: x}

    def _levels(self, name: str) -> Levels:
        return self.graph.tensors[name].levels

    def _max_pool(self, layer: Pool) -> tuple[Type, str]:
        build, x = self.build, self.get(layer.source, np.uint8)
        if (layer.kernel, layer.stride) != ((1, 1), (1, 1)) or not layer.activation:
            x = build.node("MaxPool", x, **window(layer))
        if layer.activation:
            x = build.node(
                "Sub", build.cast(x, np.float32), np.float32(_zero(self._levels(layer.source)))
            )
            x = _activated(build, x, np.float32, layer.activation)
        return np.uint8, x

    def _sums(self, layer: Convolution | Elementwise, dtype: Type) -> str:
        build, parts = self.build, []
        bias = _column(layer.bias.astype(dtype))
        if isinstance(layer, Convolution):
            parts = [self._term(term, dtype) for term in layer.terms]
            shapes = [shape := self.graph.tensors[layer.name].shape]
        else:
            shape, shapes = layer.shape, [self.graph.tensors[n].shape for n in layer.sources]
            for product in layer.products:
                x, *others = (self._repeated(name, shape, dtype) for name in product.factors)
                if (product.coefficients != 1).any():
                    x = build.node("Mul", x, _column(product.coefficients.astype(dtype)))
                parts.append(reduce(partial(build.node, "Mul"), others, x))
        # Along an axis where every factor has one value, only the bias can give the full shape.
        short = [
            max((one[axis] for one in shapes), default=0) <= 1 < shape[axis] for axis in range(3)
        ]
        if any(short) or not parts:
            parts.append(build.node("Expand", bias, np.array([1, *shape], np.int64)))
        elif bias.any() or len(parts) == 1 == len(layer.sources):
            parts[-1] = build.node("Add", parts[-1], bias)
        return reduce(partial(build.node, "Add"), parts)

    def _repeated(self, name: str, shape: Shape, dtype: Type) -> str:
        """A factor, upsampled along any axis that ONNX does not broadcast."""
        x, source = self.get(name, dtype), self.graph.tensors[name].shape
        for axis, repeats in enumerate(source.repeats(shape)):
            if 1 < source[axis] < shape[axis]:
                x = self.build.node("Gather", x, np.arange(shape[axis]) // repeats, axis=1 + axis)
        return x

    def _term(self, term: Term, dtype: Type) -> str:
        x, inputs = partial(self.get, term.source), self._levels(term.source)
        if dtype is np.float32:
            return self.build.node("Conv", x(dtype), term.weights.astype(dtype), **window(term))
        weights, zero = _byte_weights(term.weights, inputs)
        zeros = np.uint8(_zero(inputs)), zero
        return self.build.node("ConvInteger", x(np.uint8), weights, *zeros, **window(term))

    def _requantised(self, layer: Convolution) -> str | None:
        """The whole layer as one int8 kernel, if its activation is a shift or one threshold."""
        if not (activation := layer.activation) or not (term := self._joined(layer.terms)):
            return None
        build, levels, shift = self.build, activation.levels, activation.shift
        # Sums too large for float32 lie beyond 256 << 16, where the output has saturated anyway.
        if shift is not None and 256 << shift <= FLOAT_EXACT:
            bias, divisor, zero = layer.bias, float(1 << shift), _zero(levels)
        elif levels.count == 2 and levels.low <= 0:
            # One threshold is a clip: the sum just below it becomes 0, and all above it saturate.
            bias, divisor, zero = layer.bias + 1 - activation.steps[:, 0], 1 / levels.step, 0
        else:
            return None
        x, *others = (self.get(name, np.uint8) for name in layer.sources)
        x = build.node("Concat", x, *others, axis=1) if others else x
        inputs = max(map(self._levels, layer.sources), key=lambda one: one.high)
        weights, weight_zero = _byte_weights(term.weights, inputs)
        if not term.depthwise and (missing := -weights.shape[1] % 4):
            # The fast kernel takes input channels in fours, and a frame has only one or two.
            x = build.node("Pad", x, np.array([0, 0, 0, 0, 0, missing, 0, 0], np.int64))
            padding = (0, 0), (0, missing), (0, 0), (0, 0)
            weights = np.pad(weights, padding, constant_values=weight_zero)
        x = build.node(
            "QLinearConv",
            *(x, _ONE, np.uint8(_zero(inputs))),
            *(weights, _ONE, weight_zero),
            *(np.float32(divisor), np.uint8(zero)),
            bias.astype(np.int32),
            **window(term),
        )
        return _clipped(build, x, levels)

    def _joined(self, terms: tuple[Term, ...]) -> Term | None:
        """One term on the sources side by side, in which smaller kernels are filled with zeros."""
        if len(terms) == 1:
            return terms[0]
        widest, blocks = max(terms, key=lambda term: term.kernel), []
        tensors = [self.graph.tensors[term.source] for term in terms]
        if len({(shape[1:], _zero(levels)) for shape, levels in tensors}) > 1:
            return None
        for term in terms:
            before = np.subtract(widest.padding[:2], term.padding[:2])
            after = np.subtract(widest.kernel, term.kernel) - before
            if term.depthwise or term.stride != widest.stride or min(*before, *after) < 0:
                return None
            blocks.append(np.pad(term.weights, ((0, 0), (0, 0), *zip(before, after, strict=True))))
        weights = np.concatenate(blocks, axis=1)
        return replace(widest, weights=weights) if np.ptp(weights) < 256 else None


def _activated(build: Builder, sums: str, dtype: Type, activation: Thresholds) -> str:
    levels, shift = activation.levels, activation.shift
    if dtype is np.float32 and shift is not None:
        x = build.node("QuantizeLinear", sums, np.float32(1 << shift), np.uint8(_zero(levels)))
        return _clipped(build, x, levels)
    return _searched(build, sums if dtype is np.int32 else build.cast(sums, np.int32), activation)


def _clipped(build: Builder, x: str, levels: Levels) -> str:
    ends = [np.uint8(end + _zero(levels)) for end in (levels.low, levels.high)]
    return x if levels.count == 256 else build.node("Clip", x, *ends)


def _column(values: np.ndarray) -> np.ndarray:
    """A value for each channel."""
    return values.reshape(-1, 1, 1)


def _byte_weights(weights: np.ndarray, inputs: Levels) -> tuple[np.ndarray, np.generic]:
    """Weights and their zero point.

    x86 processors without VNNI add pairs of uint8 x int8 products in 16 bits, and saturate. Where
    a pair could, the weights are uint8, for which ONNX Runtime has a slower, exact kernel.
    """
    low, high = int(weights.min()), int(weights.max())
    if max(-low, high) < 128 and 2 * max(-low, high) * (inputs.high + _zero(inputs)) < 1 << 15:
        return weights.astype(np.int8), np.int8(0)
    zero = max(-low, 0)
    return (weights + zero).astype(np.uint8), np.uint8(zero)


def _searched(build: Builder, sums: str, activation: Thresholds) -> str:
    """A search by halving in a flat table, which has a row for each channel."""
    channels, bits = len(activation.steps), activation.levels.bits
    table = np.full((channels, 1 << bits), np.iinfo(np.int32).max, np.int32)
    table[:, : activation.steps.shape[1]] = activation.steps
    half = 1 << (bits - 1)
    reached = build.node("GreaterOrEqual", sums, _column(table[:, half - 1]))
    # After n halvings, `index` is the channel followed by the top n bits of the code.
    rows = _column(np.arange(channels, dtype=np.int32))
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
