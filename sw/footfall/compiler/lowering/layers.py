"""Convolutions, matrix products and pools, read from their nodes as layers."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from footfall.compiler.lowering.layout import Layout
from footfall.compiler.lowering.nodes import Array, Constant, Node, UnsupportedError
from footfall.compiler.lowering.quantisers import MAX_BITS
from footfall.spec.graph import Levels, Padding, Pool, Shape, Term

MAX_WEIGHTS = 1 << 24


@dataclass(frozen=True)
class Weighted:
    """A node computes `scale * term + bias`, with a scale and bias for each channel."""

    name: str
    term: Term
    scale: Array
    bias: Array

    @classmethod
    def plain(cls, name: str, term: Term, scale: float = 1.0) -> Self:
        return cls(name, term, np.full(len(term.weights), scale), np.zeros(len(term.weights)))

    def on_inputs(self, rows: slice, *, with_bias: bool) -> Self:
        """The part that reads these input channels."""
        term, bias = self.term, self.bias * with_bias
        if not term.depthwise:
            return replace(self, term=replace(term, weights=term.weights[:, rows]), bias=bias)
        term = replace(term, weights=term.weights[rows])
        return replace(self, term=term, scale=self.scale[rows], bias=bias[rows])


def read_convolution(node: Node, shape: Shape) -> Weighted:
    constant = node.constant(1)
    if node.channels_last:
        constant = constant.moved(constant.order.transpose(0, 3, 1, 2))
    return _weighted(node, constant, shape)


def read_fully_connected(node: Node, layout: Layout) -> Weighted:
    constant, options, dims = node.constant(1), node.attributes, layout.order.shape
    if np.prod(dims[:-1]) != 1 or options.get("transA") or constant.values.ndim != 2:
        raise UnsupportedError("it does not take the whole input. Put nn.Flatten() before it.")
    order = constant.order if options.get("transB") else constant.order.T
    order = order[:, np.argsort(layout.order.ravel())]
    return _weighted(node, constant.moved(order.reshape(len(order), *layout.shape)), layout.shape)


def _weighted(node: Node, constant: Constant, shape: Shape) -> Weighted:
    options = node.attributes
    if constant.integers is None or constant.scale is None:
        raise UnsupportedError(
            "its weights are not quantised. Use QuantConv2d or QuantLinear, and export_qonnx."
        )
    outputs = len(constant.integers)
    scale = constant.scale.reshape(outputs, -1).astype(np.float64) * options.get("alpha", 1)
    if (scale != scale[:, :1]).any():
        raise UnsupportedError(
            "its weights' scale differs within an output channel. Scale per tensor or per channel."
        )
    bias = node.values(2).reshape(-1) * options.get("beta", 1) if node.has(2) else 0

    groups = options.get("group", 1)
    if constant.integers.shape[1] * groups != shape.channels:
        raise ValueError(f"its weights do not take {shape.channels} channels")
    depthwise = 1 < groups == outputs == shape.channels
    weights = _spread(constant.integers, 1 if depthwise else groups, options.get("dilations"))
    stride = _stride(node)
    term = Term(
        source="",
        weights=weights,
        weight_levels=Levels(*constant.span),
        stride=stride,
        padding=_padding(node, shape, weights.shape[2:], stride),
        depthwise=depthwise,
    )
    return Weighted(node.name, with_weights(term, weights), scale[:, 0], np.zeros(outputs) + bias)


def with_weights(term: Term, weights: Array) -> Term:
    """`term` with other weights, and levels that hold them."""
    levels = term.weight_levels
    low, high = int(weights.min()), int(weights.max())
    step = 1 if ((weights - levels.low) % levels.step).any() else levels.step
    held = Levels(min(low, levels.low), max(high, levels.high), step)
    if held.bits > MAX_BITS >= levels.bits:
        held = Levels(min(low, 0), max(high, 1))
    if held.bits > MAX_BITS:
        raise UnsupportedError(
            f"its weights need {held.bits} bits, and 1 to {MAX_BITS} are "
            "supported. Lower weight_bit_width, or use a symmetric quantiser with narrow_range."
        )
    return replace(term, weights=weights.astype(np.int16, order="C"), weight_levels=held)


def check_weight_count(count: int) -> None:
    if count > MAX_WEIGHTS:
        raise UnsupportedError(
            f"it makes {count:,} weights, and the limit is {MAX_WEIGHTS:,}. Use a smaller network."
        )


def read_pool(node: Node, shape: Shape) -> Pool:
    options = node.attributes
    reduce: Literal["max", "sum"] = "max" if node.op == "MaxPool" else "sum"
    if set(options.get("dilations", [1])) != {1}:
        raise UnsupportedError("pooling cannot be dilated. Set dilation=1.")
    height, width = options["kernel_shape"]
    stride = _stride(node)
    top, left, bottom, right = given = _padding(node, shape, (height, width), stride)
    # With ceil_mode the last windows hang over the edge.
    rows, columns = node.output_dims[1:3] if node.channels_last else node.output_dims[2:]
    bottom = max(bottom, (rows - 1) * stride[0] + height - top - shape.height)
    right = max(right, (columns - 1) * stride[1] + width - left - shape.width)
    padding = top, left, bottom, right
    uneven = padding != given or (any(padding) and not options.get("count_include_pad"))
    if reduce == "sum" and uneven:
        raise UnsupportedError(
            "its divisor changes at the border. Set count_include_pad=True and ceil_mode=False."
        )
    return Pool(
        name=node.name,
        source="",
        reduce=reduce,
        kernel=(height, width),
        stride=stride,
        padding=padding,
    )


def read_padding(node: Node, layout: Layout) -> Padding:
    """The padding of a Pad node."""
    pads = node.constant(1).values.tolist() if node.has(1) else node.attributes["pads"]
    fill = node.values(2).item() if node.has(2) else node.attributes.get("value", 0)
    is_picture = layout.in_order and layout.order.shape == (1, *layout.shape)
    if layout.channels_last:
        pads, is_picture = [pads[n] for n in (0, 3, 1, 2, 4, 7, 5, 6)], True
    if (
        node.attributes.get("mode", "constant") != "constant"
        or fill
        or node.has(3)
        or min(pads) < 0
        or any(pads[:2] + pads[4:6])
        or not is_picture
    ):
        raise UnsupportedError("only zeros around the picture can pad. Use padding_mode='zeros'.")
    return pads[2], pads[3], pads[6], pads[7]


def _spread(weights: Array, groups: int, dilations: list[int] | None) -> Array:
    """Groups and dilation become zeros in a plain kernel."""
    outputs, inputs, height, width = weights.shape
    dy, dx = dilations or (1, 1)
    size = outputs, inputs * groups, (height - 1) * dy + 1, (width - 1) * dx + 1
    check_weight_count(int(np.prod(size, dtype=np.float64)))
    plain = np.zeros(size, np.int64)
    parts = zip(np.split(plain, groups), np.split(weights, groups), strict=True)
    for group, (target, source) in enumerate(parts):
        target[:, group * inputs : (group + 1) * inputs, ::dy, ::dx] = source
    return plain


def _stride(node: Node) -> tuple[int, int]:
    down, across = node.attributes.get("strides", (1, 1))
    return down, across


def _padding(node: Node, shape: Shape, kernel: tuple[int, ...], stride: tuple[int, int]) -> Padding:
    mode = node.attributes.get("auto_pad", "NOTSET")
    if not mode.startswith("SAME"):
        top, left, bottom, right = node.attributes.get("pads", (0, 0, 0, 0))
        return top, left, bottom, right
    rows, columns = (
        max(k - 1 - (side - 1) % s, 0) for side, k, s in zip(shape[1:], kernel, stride, strict=True)
    )
    top, left = ((total + (mode == "SAME_LOWER")) // 2 for total in (rows, columns))
    return top, left, rows - top, columns - left
