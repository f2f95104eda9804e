"""The integer graph, computed layer by layer. Channels come last here, so that loops vectorise."""

from collections.abc import Mapping

import numpy as np
from numba import njit
from numpy.typing import NDArray

from footfall.golden.dot_products import ByteConvolution, Rounding, run_length
from footfall.spec.graph import (
    FRAME,
    Convolution,
    Elementwise,
    Graph,
    Layer,
    Padding,
    Pool,
    Tensor,
    Term,
    Values,
)
from footfall.spec.network import Network, Tensors

_GROUP = 4
"""Output channels that share one pass over a patch."""

_LANES = 32
"""A patch is filled with zeros to a multiple of this, which leaves the vector loop no tail."""

_ONE = np.ones((1, 1, 1), np.int32)


class NetworkModel(Network):
    """What every back end must compute."""

    def __init__(self, graph: Graph) -> None:
        super().__init__(graph)
        self._layers = {layer.name: _LayerModel(layer, graph.tensors) for layer in graph.layers}

    def step(
        self, frame: NDArray[np.uint8], state: Tensors | None = None
    ) -> tuple[Tensors, Tensors]:
        values = self._tensors(frame, state)
        return (
            tuple(values[output.source].transpose(2, 0, 1).copy() for output in self.graph.outputs),
            tuple(values[one.update].transpose(2, 0, 1) for one in self.graph.states),
        )

    def trace(self, frame: NDArray[np.uint8], state: Tensors | None = None) -> dict[str, Values]:
        """Every tensor by name, as values among its levels and not as codes."""
        return {name: one.transpose(2, 0, 1) for name, one in self._tensors(frame, state).items()}

    def _tensors(self, frame: NDArray[np.uint8], state: Tensors | None) -> dict[str, Values]:
        graph, levels = self.graph, self.graph.input_levels
        graph.check_frame(frame)
        tensors = {FRAME: _frame_values(frame, levels.low, levels.step)}
        for one, values in zip(graph.states, state or graph.zero_state, strict=True):
            tensors[one.name] = np.ascontiguousarray(values.transpose(1, 2, 0), np.int32)
        for name, layer in self._layers.items():
            tensors[name] = layer.run(tensors)
        return tensors


class _LayerModel:
    def __init__(self, layer: Layer, tensors: Mapping[str, Tensor]) -> None:
        self._layer, self._run = layer, self._sums
        channels, height, width = tensors[layer.name].shape
        self._shape, self._thresholds = (height, width, channels), layer.activation
        if isinstance(layer, Convolution):
            if all(run_length(term, tensors[term.source]) for term in layer.terms):
                self._run = ByteConvolution(layer, tensors).run
                self._thresholds = None if Rounding.of(layer.activation) else layer.activation
            else:
                self._weights = [_arranged(term) for term in layer.terms]
        if self._thresholds:
            # A search by halving wants 2**bits - 1 steps, and no sum reaches the filler.
            steps, bits = self._thresholds.steps, self._thresholds.levels.bits
            self._steps = np.full((len(steps), 1 << bits), np.iinfo(np.int32).max, np.int32)
            self._steps[:, : steps.shape[1]] = steps

    def run(self, tensors: Mapping[str, Values]) -> Values:
        output = self._run(tensors)
        if thresholds := self._thresholds:
            levels = thresholds.levels
            if thresholds.shift is not None:
                _shift(output.ravel(), thresholds.shift, levels.low, levels.high)
            else:
                _activate(output.reshape(-1, output.shape[2]), self._steps, levels.low, levels.step)
        return output

    def _sums(self, tensors: Mapping[str, Values]) -> Values:
        layer, output = self._layer, np.empty(self._shape, np.int32)
        if isinstance(layer, Pool):
            is_max = layer.reduce == "max"
            padded = _padded(tensors[layer.source], layer.padding, -(1 << 15) if is_max else 0)
            _pool(padded, *layer.kernel, *layer.stride, is_max, output)
        elif isinstance(layer, Elementwise):
            output[:] = layer.bias
            for product in layer.products:
                first, second, *_ = *(tensors[name] for name in product.factors), _ONE
                _add_product(product.coefficients, first, second, output)
        else:
            output[:] = layer.bias
            for term, weights in zip(layer.terms, self._weights, strict=True):
                padded = _padded(tensors[term.source], term.padding, 0)
                add = _depthwise if term.depthwise else _convolve
                add(padded, weights, *term.kernel, *term.stride, output)
        return output


def _arranged(term: Term) -> NDArray[np.int16]:
    rows = term.weights.transpose(0, 2, 3, 1).reshape(len(term.weights), -1).astype(np.int16)
    if term.depthwise:
        return np.ascontiguousarray(rows.T)
    return np.pad(rows, ((0, -len(rows) % _GROUP), (0, -rows.shape[1] % _LANES)))


def _padded(values: Values, padding: Padding, fill: int) -> NDArray[np.int16]:
    (top, left, bottom, right), (height, width, channels) = padding, values.shape
    padded = np.full((top + height + bottom, left + width + right, channels), fill, np.int16)
    padded[top : top + height, left : left + width] = values
    return padded


@njit(cache=True, nogil=True)
def _add_product(coefficients: NDArray[np.int16], a: Values, b: Values, output: Values) -> None:
    """A smaller factor's values repeat, as `Shape.repeats` says."""
    height, width, channels = output.shape
    a_down, a_across = -(-height // a.shape[0]), -(-width // a.shape[1])
    b_down, b_across = -(-height // b.shape[0]), -(-width // b.shape[1])
    for y in range(height):
        for x in range(width):
            left, right = a[y // a_down, x // a_across], b[y // b_down, x // b_across]
            sums = output[y, x]
            for c in range(channels):
                one = left[c] if len(left) > 1 else left[0]
                other = right[c] if len(right) > 1 else right[0]
                sums[c] += np.int32(np.int32(coefficients[c] * one) * other)


@njit(cache=True, nogil=True)
def _convolve(
    padded: NDArray[np.int16],
    weights: NDArray[np.int16],
    kernel_y: int,
    kernel_x: int,
    stride_y: int,
    stride_x: int,
    output: Values,
) -> None:
    channels = padded.shape[2]
    lines = padded.reshape(len(padded), -1)
    span = kernel_x * channels
    patch = np.zeros(weights.shape[1], np.int16)
    sums = np.empty(len(weights), np.int32)
    for y in range(output.shape[0]):
        for x in range(output.shape[1]):
            start = x * stride_x * channels
            for dy in range(kernel_y):
                source, target = lines[y * stride_y + dy, start:], patch[dy * span :]
                for n in range(span):
                    target[n] = source[n]
            for first in range(0, len(weights), _GROUP):
                w0, w1 = weights[first], weights[first + 1]
                w2, w3 = weights[first + 2], weights[first + 3]
                # The casts keep numba from widening to 64 bits, which would cost the dot products.
                s0 = s1 = s2 = s3 = np.int32(0)
                for n in range(len(patch)):
                    s0 = np.int32(s0 + patch[n] * w0[n])
                    s1 = np.int32(s1 + patch[n] * w1[n])
                    s2 = np.int32(s2 + patch[n] * w2[n])
                    s3 = np.int32(s3 + patch[n] * w3[n])
                sums[first], sums[first + 1], sums[first + 2], sums[first + 3] = s0, s1, s2, s3
            for channel in range(output.shape[2]):
                output[y, x, channel] += sums[channel]


@njit(cache=True, nogil=True)
def _depthwise(
    padded: NDArray[np.int16],
    weights: NDArray[np.int16],
    kernel_y: int,
    kernel_x: int,
    stride_y: int,
    stride_x: int,
    output: Values,
) -> None:
    for y in range(output.shape[0]):
        for x in range(output.shape[1]):
            sums = output[y, x]
            for dy in range(kernel_y):
                for dx in range(kernel_x):
                    cell = padded[y * stride_y + dy, x * stride_x + dx]
                    tap = weights[dy * kernel_x + dx]
                    for channel in range(len(sums)):
                        sums[channel] += cell[channel] * tap[channel]


@njit(cache=True, nogil=True)
def _pool(
    padded: NDArray[np.int16],
    kernel_y: int,
    kernel_x: int,
    stride_y: int,
    stride_x: int,
    is_max: bool,
    output: Values,
) -> None:
    for y in range(output.shape[0]):
        for x in range(output.shape[1]):
            pooled = output[y, x]
            pooled[:] = -(1 << 15) if is_max else 0
            for dy in range(kernel_y):
                for dx in range(kernel_x):
                    cell = padded[y * stride_y + dy, x * stride_x + dx]
                    for channel in range(len(pooled)):
                        so_far, value = pooled[channel], cell[channel]
                        pooled[channel] = max(so_far, value) if is_max else so_far + value


@njit(cache=True, nogil=True)
def _activate(sums: Values, steps: Values, low: int, step: int) -> None:
    """Replace each of `(positions, channels)` sums by its level."""
    for position in range(len(sums)):
        for channel in range(sums.shape[1]):
            value = sums[position, channel]
            code, half = 0, steps.shape[1] >> 1
            while half:
                code += half * (value >= steps[channel, np.uint64(code + half - 1)])
                half >>= 1
            sums[position, channel] = low + step * code


@njit(cache=True, nogil=True)
def _shift(sums: Values, shift: int, low: int, high: int) -> None:
    """What `_activate` does for `Thresholds.of_shift`, with no search."""
    unit = np.float64(0.5**shift)
    for n in range(len(sums)):
        sums[n] = min(max(np.rint(sums[n] * unit), low), high)


@njit(cache=True, nogil=True)
def _frame_values(frame: NDArray[np.uint8], low: int, step: int) -> Values:
    channels, height, width = frame.shape
    values = np.empty((height, width, channels), np.int32)
    for channel in range(channels):
        for y in range(height):
            for x in range(width):
                values[y, x, channel] = low + step * frame[channel, y, x]
    return values
