"""QONNX's quantisers, as functions from floats to integer levels. qonnx does their arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from qonnx.custom_op.general.intquant import int_quant, max_int, min_int
from qonnx.custom_op.general.trunc import trunc_v2

from footfall.compiler.lowering.elementwise import on_rows
from footfall.compiler.lowering.layout import Layout
from footfall.compiler.lowering.nodes import Array, Constant, Node, UnsupportedError
from footfall.spec.graph import BIPOLAR, Levels

QUANTISERS = {"Quant", "IntQuant", "BipolarQuant", "Trunc", "MultiThreshold"}
COMPARISONS = {"Greater", "GreaterOrEqual", "Less", "LessOrEqual"}

MAX_BITS = 8


@dataclass(frozen=True)
class Quantiser:
    """The node's output is `level(input) * scale + offset`, and `level` never falls."""

    level: Callable[[Array], Array]
    levels: Levels
    scale: Array
    offset: float = 0.0

    def sliced(self, rows: slice) -> Self:
        return replace(
            self, level=on_rows(self.level, len(self.scale), rows), scale=self.scale[rows]
        )


def comparison(limit: Array, *, or_equal: bool) -> Quantiser:
    """1 for a value above its channel's limit, or else 0."""
    compare = np.greater_equal if or_equal else np.greater
    return Quantiser(lambda x: compare(x, limit).astype(int), Levels(0, 1), np.ones_like(limit))


def rounding(scale: Array, levels: Levels) -> Quantiser:
    """To the nearest multiple of `scale`."""
    return Quantiser(lambda x: np.rint(x / scale).clip(levels.low, levels.high), levels, scale)


def activation_quantiser(node: Node, layout: Layout) -> Quantiser:
    """The quantiser of a `(channels, n)` array."""
    if node.op == "MultiThreshold":
        return _multi_threshold(node, layout.shape.channels)
    quantiser = _quantiser(node, layout.per_channel)
    levels = quantiser.levels
    if not 2 <= levels.count <= 1 << MAX_BITS:
        raise UnsupportedError(
            f"it gives {levels.bits}-bit activations with {levels.count} levels, and 2 to "
            f"{1 << MAX_BITS} are supported. Set its bit_width to 1 to {MAX_BITS}."
        )
    if not levels.low <= 0 <= levels.high:
        raise UnsupportedError("its zero point is outside its range. Use a symmetric quantiser.")
    return quantiser


def quantised_constant(node: Node) -> Constant:
    """The output of a quantiser on weights or biases."""
    values = node.values(0)
    quantiser = _quantiser(node, lambda parameter: parameter, one_zero=False)
    integers = quantiser.level(values)
    scale = np.broadcast_to(quantiser.scale, integers.shape)
    levels = quantiser.levels
    return Constant(
        integers.astype(np.float32) * scale,
        integers.astype(np.int64),
        scale,
        (levels.low, levels.high, levels.step),
    )


def _quantiser(node: Node, arrange: Callable[[Array], Array], one_zero: bool = True) -> Quantiser:
    scale = arrange(node.values(1))
    if not (np.isfinite(scale) & (scale > 0)).all():
        raise UnsupportedError(
            "its scale is not a positive number. Calibrate it again; for 1-bit weights, use "
            "SignedBinaryWeightPerTensorConst."
        )
    if node.op == "BipolarQuant":
        return Quantiser(lambda x: np.where(x >= 0, 1, -1), BIPOLAR, scale)

    truncates = node.op == "Trunc"
    if truncates and not node.has(5):
        raise UnsupportedError("this is Trunc's first version. Export with Brevitas 0.13 or later.")
    zero, bits = node.values(2), node.values(5 if truncates else 3)
    if bits.size != 1 or bits.item() not in range(1, 33):
        raise UnsupportedError("its bit width is not one whole number. Give it a fixed bit_width.")
    signed = node.attributes.get("signed", 1)
    narrow = node.attributes.get("narrow", int(not truncates))
    rounding = node.attributes.get("rounding_mode", "FLOOR" if truncates else "ROUND")
    bipolar = bits.item() == 1 and signed and not truncates
    if (
        (zero != np.round(zero)).any()
        or (one_zero and np.ptp(zero))
        or ((truncates or bipolar) and zero.any())
    ):
        raise UnsupportedError(
            "its zero point is not one whole number that it can use. Use a symmetric quantiser."
        )
    zero, bits = zero.reshape(-1)[:1] if one_zero else zero, bits.reshape(())
    levels = Levels(
        min_int(signed, narrow, int(bits)) - int(zero.max()),
        max_int(signed, narrow, int(bits)) - int(zero.min()),
    )
    unit = arrange(node.values(4)) if truncates else scale

    def level(x: Array) -> Array:
        if truncates:
            return np.rint(trunc_v2(x, scale, zero, 0, narrow, signed, unit, bits, rounding) / unit)
        return int_quant(x / scale, np.float32(1), zero, bits, signed, narrow, rounding)

    return Quantiser(level, BIPOLAR if bipolar else levels, unit)


def _multi_threshold(node: Node, channels: int) -> Quantiser:
    steps = np.sort(node.values(1), axis=1)
    steps = np.broadcast_to(steps, (channels, steps.shape[1]))
    count = steps.shape[1]
    if not 1 <= count < 1 << MAX_BITS or node.attributes.get("data_layout", "")[1:2] not in "C":
        raise UnsupportedError(
            "it must have 1 to 255 thresholds, and channels first. Use the network as it was "
            "before FINN's transformations."
        )
    scale, offset = node.attributes.get("out_scale", 1.0), node.attributes.get("out_bias", 0.0)
    levels = Levels(0, count)
    if (count, scale, offset) == (1, 2, -1) or (scale == 1 and offset in range(-count, 1)):
        levels = Levels(int(offset), int(offset + scale * count), int(scale))
        scale, offset = 1.0, 0.0

    def level(x: Array) -> Array:
        codes = [np.searchsorted(row, v, side="right") for row, v in zip(steps, x, strict=True)]
        return levels.low + levels.step * np.array(codes)

    return Quantiser(level, levels, np.full((channels, 1), scale, np.float32), offset)
