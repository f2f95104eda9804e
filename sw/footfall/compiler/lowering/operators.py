"""What each ONNX operator makes of the values that it takes."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import onnx

from footfall.compiler.lowering import layers
from footfall.compiler.lowering.chain import Chain
from footfall.compiler.lowering.elementwise import ELEMENTWISE, Step, elementwise_step
from footfall.compiler.lowering.layout import Layout
from footfall.compiler.lowering.nodes import Node, UnsupportedError
from footfall.compiler.lowering.quantisers import (
    COMPARISONS,
    QUANTISERS,
    activation_quantiser,
    comparison,
)
from footfall.compiler.lowering.sums import Piece, Sum
from footfall.compiler.lowering.values import Value
from footfall.spec.graph import Convolution, Levels, Pool, Term, Thresholds

RESHAPES = {"Flatten", "Reshape", "Squeeze", "Unsqueeze", "Identity", "Dropout"}
"""Nodes that keep their input's values, in order."""

_PICKS = {"Slice", "Split", "Gather", "Expand", "Tile", "Resize", "Upsample"}
_NOT = Step(lambda x: 1 - x, falls=True, linear=True)
_NEGATED = Step(np.negative, falls=True, linear=True)

_PAIRS: dict[str, Callable[[Sum, Sum], Sum]] = {
    "Add": Sum.plus,
    "Mul": Sum.times,
    "And": Sum.times,
    "Or": lambda a, b: a.plus(b).plus(a.times(b).scaled(-1)),
    **dict.fromkeys(["Sub", *COMPARISONS], lambda a, b: a.plus(b.scaled(-1))),
}


def outputs_of(node: Node, inputs: list[Value]) -> list[Value]:
    """`inputs` are those that depend on the frame or a state."""
    if node.op in _PICKS:
        return _picked(node, *inputs)
    if len(inputs) > 1 and node.op not in {*_PAIRS, "Concat", "Where", "Max", "Min"}:
        raise UnsupportedError(
            "it takes two tensors that depend on the frame. Only adding, subtracting, multiplying, "
            "comparing and concatenating can. Use static weights and scales, in eval mode."
        )
    value = OPERATORS[node.op](node, *inputs)
    if min(value.shape) < 1 or value.layout.order.size != math.prod(node.output_dims):
        raise ValueError(f"its output has shape {node.output_dims}, not {tuple(value.shape)}")
    return [replace(value, layout=value.layout.reshaped(node.output_dims))]


def _elementwise(node: Node, value: Value, other: Value | None = None) -> Value:
    if other:
        return value.combined(other, _PAIRS[node.op], node.name)
    value = _broadcast(node, value)
    return value.apply(elementwise_step(node, value.layout))


def _broadcast(node: Node, value: Value) -> Value:
    """`value` repeated to the node's output, where a constant has more channels than it."""
    if value.layout.order.size == math.prod(node.output_dims):
        return value
    order = np.broadcast_to(value.layout.order, node.output_dims)
    return value.gathered(order, node.name, channels_last=value.layout.channels_last)


def _compare(node: Node, value: Value, other: Value | None = None) -> Value:
    limit = np.zeros(1, np.float32) if other else node.values(1 - node.position)
    value = value.combined(other, _PAIRS[node.op], node.name) if other else _broadcast(node, value)
    limit = value.layout.per_channel(limit)
    if node.op.startswith("Less") != bool(node.position):
        value, limit = value.apply(_NEGATED), -limit
    return value.quantise(comparison(limit, or_equal=node.op.endswith("OrEqual")))


def _where(node: Node, *values: Value) -> Value:
    if node.position:
        raise UnsupportedError("its condition is a constant. Multiply by one for each channel.")
    condition, given = values[0].for_several_readers(), list(values[1:])
    branches = []
    for index, mask in ((1, condition), (2, condition.apply(_NOT))):
        if node.is_constant(index):
            column = mask.layout.per_channel(node.values(index))
            branches.append(mask.apply(Step(column.__mul__, falls=column < 0, linear=True)))
        else:
            branches.append(mask.combined(given.pop(0), Sum.times, node.name))
    return branches[0].combined(branches[1], Sum.plus, node.name)


def _extreme(node: Node, value: Value, other: Value | None = None) -> Value:
    """The larger of `a` and `b` is `a + (b - a) * (b > a)`."""
    if node.has(2):
        raise UnsupportedError("it takes over two inputs. Compare them in pairs.")
    if not other:
        value, choose = _broadcast(node, value), np.maximum if node.op == "Max" else np.minimum
        limit = value.layout.per_channel(node.values(1 - node.position))
        return value.apply(Step(lambda x: choose(x, limit)))
    gap = other.combined(value, _PAIRS["Sub"], node.name).for_several_readers()
    zeros = np.zeros((gap.shape.channels, 1), np.float32)
    wins = (gap if node.op == "Max" else gap.apply(_NEGATED)).quantise(
        comparison(zeros, or_equal=False)
    )
    return value.combined(gap.combined(wins, Sum.times, node.name), Sum.plus, node.name)


def _of_magnitudes(node: Node, value: Value) -> Value:
    """`abs(x)` and `x == 0`, with which masks are written, where `x` is never negative."""
    is_abs = node.op == "Abs"
    if value.can_be_negative or (not is_abs and node.values(1 - node.position).any()):
        raise UnsupportedError(
            "it falls and rises again, which thresholds cannot do. Compare with > or <."
        )
    zeros = np.zeros((value.shape.channels, 1), np.float32)
    return value if is_abs else value.apply(_NEGATED).quantise(comparison(zeros, or_equal=True))


def _cast(node: Node, value: Value) -> Value:
    if node.attributes["to"] != onnx.TensorProto.FLOAT and not node.takes_truths:
        raise UnsupportedError("it leaves float32. Keep the network in float32.")
    return value


def _picture(node: Node, value: Value) -> Value:
    """`value` as the picture that a convolution or a pool sees in it."""
    if value.layout.order.ndim != 4:
        raise UnsupportedError(
            f"its input has shape {value.layout.order.shape}, not {(1, *value.shape)}. Use 2-D "
            "layers, before any Flatten or reshape."
        )
    return value.gathered(value.layout.order, node.name, channels_last=node.channels_last)


def _convolution(node: Node, value: Value) -> Value:
    value = _picture(node, value)
    return Value.of(value.convolved(layers.read_convolution(node, value.shape)), node.channels_last)


def _fully_connected(node: Node, value: Value) -> Value:
    return Value.of(value.convolved(layers.read_fully_connected(node, value.layout)))


def _pool(node: Node, value: Value) -> Value:
    value = _picture(node, value)
    pool = layers.read_pool(node, value.shape)
    return Value.of(_pooled(node, value, pool), node.channels_last)


def _pooled(node: Node, value: Value, pool: Pool) -> list[Piece]:
    if pool.reduce == "max":
        return value.max_pooled(pool)
    return value.sum_pooled(pool, 1 if node.op == "ReduceSum" else math.prod(pool.kernel))


def _reduction(node: Node, value: Value) -> Value:
    rank = value.layout.order.ndim
    given = node.constant(1).values.tolist() if node.has(1) else node.attributes.get("axes")
    axes = {axis % rank for axis in given or range(2 if "Global" in node.op else 0, rank)}
    (channels, height, width), layout = value.layout.reduced(axes)
    is_max, kernel = "Max" in node.op, (height, width)
    if channels > 1 and is_max:
        value = Value.of([_largest_channel(value.whole(node.name), node.name)])
    elif channels > 1:
        ones = np.ones((1, channels, 1, 1), np.int16)
        term = Term(source="", weights=ones, weight_levels=Levels(0, 1))
        scale = 1 if node.op == "ReduceSum" else 1 / channels
        value = Value.of(value.convolved(layers.Weighted.plain(node.name, term, scale)))
    if channels > 1 and kernel == (1, 1):
        return Value(value.pieces, layout)
    pool = Pool(
        name=node.name, source="", reduce="max" if is_max else "sum", kernel=kernel, stride=kernel
    )
    return Value(tuple(_pooled(node, value, pool)), layout)


def _largest_channel(piece: Piece, name: str) -> Chain:
    """Halves meet in rounds, in each of which the larger of `a` and `b` is `a + relu(b - a)`."""
    chain = (piece if isinstance(piece, Chain) else piece.chain).linear()
    draft, source, levels, transfer = chain.draft, chain.source, chain.levels, chain.transfer
    if np.ptp(transfer.scale) or np.ptp(transfer.offset) or (transfer.scale < 0).any():
        raise UnsupportedError("its channels have different scales. Put a QuantIdentity before it.")

    def clipped(out: Levels, *terms: Term) -> str:
        count = len(terms[0].weights)
        activation, bias = Thresholds.of_shift(0, out, count), np.zeros(count, np.int32)
        return draft.add(Convolution(name=name, terms=terms, bias=bias, activation=activation))

    while (channels := draft.tensors[source].shape.channels) > 1:
        half, every = (channels + 1) // 2, np.eye(channels, dtype=int)
        a, b = every[:half], every[-half:]
        excess = clipped(Levels(0, levels.high - levels.low), draft.mixing(source, b - a))
        terms = draft.mixing(source, a), draft.mixing(excess, every[:half, :half])
        source = clipped(Levels(levels.low, levels.high), *terms)
    return Chain.of(draft, source, transfer.sliced(slice(0, 1)))


def _pad(node: Node, value: Value) -> Value:
    channels_last = value.layout.channels_last
    padding = layers.read_padding(node, value.layout)
    layout = Layout.of(value.shape.padded(padding), channels_last=channels_last)
    return Value(value.pieces, layout, value.padded_by(padding))


def _concat(node: Node, *values: Value) -> Value:
    if any(map(node.is_constant, range(len(values) + 1))) or len({v.shape[1:] for v in values}) > 1:
        raise UnsupportedError(
            "it joins a constant, or maps of different sizes. Join maps of one size along their "
            "channels, and return several scales as a tuple."
        )
    firsts = np.cumsum([0, *(value.layout.order.size for value in values)])
    orders = [value.layout.order + first for value, first in zip(values, firsts, strict=False)]
    joined = Value.of([piece for value in values for piece in value.unpadded().pieces])
    return replace(
        joined, layout=Layout(joined.shape, np.concatenate(orders, node.attributes["axis"]))
    )


def _transpose(node: Node, value: Value) -> Value:
    order = value.layout.order.transpose(node.attributes.get("perm"))
    return replace(value, layout=Layout(value.shape, order))


def _picked(node: Node, value: Value, *others: Value) -> list[Value]:
    """Whatever such a node does to values, it does to their indices."""
    if others or node.position or node.attributes.get("mode", "nearest") != "nearest":
        raise UnsupportedError(
            "it interpolates, or picks by indices that depend on the frame. Use mode='nearest' "
            "and constant indices."
        )
    channels_last = value.layout.channels_last
    return [
        value.gathered(order.astype(np.int32), node.name, channels_last=channels_last)
        for order in node.run(value.layout.order.astype(np.float32))
    ]


OPERATORS: dict[str, Callable[..., Value]] = {
    **dict.fromkeys([*ELEMENTWISE, "And", "Or"], _elementwise),
    **dict.fromkeys(COMPARISONS, _compare),
    **dict.fromkeys(
        QUANTISERS, lambda node, value: value.quantise(activation_quantiser(node, value.layout))
    ),
    **dict.fromkeys(RESHAPES, lambda _, value: value),
    **dict.fromkeys(["Gemm", "MatMul"], _fully_connected),
    **dict.fromkeys(["MaxPool", "AveragePool"], _pool),
    **dict.fromkeys(["GlobalMaxPool", "GlobalAveragePool"], _reduction),
    **dict.fromkeys(["ReduceMax", "ReduceMean", "ReduceSum"], _reduction),
    **dict.fromkeys(["Max", "Min"], _extreme),
    **dict.fromkeys(["Abs", "Equal"], _of_magnitudes),
    "Not": lambda _, value: value.apply(_NOT),
    "Where": _where,
    "Cast": _cast,
    "Conv": _convolution,
    "Pad": _pad,
    "Concat": _concat,
    "Transpose": _transpose,
}

SUPPORTED = {*OPERATORS, *_PICKS}
