"""Gathers a network's nodes into layers.

The last layer stays open while nodes act on its values one by one. It closes when another needs
its integers: all up to the last quantiser becomes its thresholds, and the rest must be a scale.
"""

import logging
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import TypeVar

import numpy as np

from footfall.compiler.lowering.elementwise import Array, Step
from footfall.compiler.lowering.layers import Padding, Weighted, with_weights
from footfall.compiler.lowering.merging import UNQUANTISED, summing_inputs, summing_outputs, tiles
from footfall.compiler.lowering.nodes import UnsupportedError
from footfall.compiler.lowering.quantisers import MAX_BITS, Quantiser
from footfall.compiler.lowering.transfer import Transfer, find_thresholds
from footfall.compiler.plan.chain import Convolution, Layer, Pool, sum_levels, under
from footfall.spec.graph import Levels, Shape

SUM_BITS = 30
"""Sums, and the thresholds just beyond them, must fit 32 signed bits."""

_NO_PADDING = (0, 0, 0, 0)

_AnyLayer = TypeVar("_AnyLayer", Convolution, Pool)


class Chain:
    """The network's present tensor is `transfer(level(open layer's sums))`, max-pooled."""

    def __init__(self, shape: Shape, levels: Levels) -> None:
        self.layers: list[Layer] = []
        self.shape = shape
        self._inputs = levels
        self._padding: Padding = _NO_PADDING
        self._begin(None, Transfer.linear(np.ones(shape.channels)))

    def _begin(self, layer: Layer | None, transfer: Transfer) -> None:
        self._open = layer
        self._level: Callable[[Array], Array] | None = None
        self._levels = sum_levels(layer, self._inputs) if layer else self._inputs
        self._transfer = transfer
        # With each max pool, the channels in which it takes the least of `_levels`.
        self._pools: list[tuple[Pool, Array]] = []
        if max(-self._levels.low, self._levels.high) >> SUM_BITS:
            raise UnsupportedError(f"its sums pass {SUM_BITS} bits. Use fewer bits or inputs.")

    def apply(self, step: Step) -> None:
        self._keep_padding(step.apply)
        self._transfer = self._transfer.then(step)

    def quantise(self, quantiser: Quantiser) -> None:
        self._keep_padding(lambda x: quantiser.level(x) * quantiser.scale + quantiser.offset)
        earlier, transfer = self._level, self._transfer
        self._level = lambda sums: quantiser.level(transfer(earlier(sums) if earlier else sums))
        self._pools = [(pool, least ^ transfer.falls) for pool, least in self._pools]
        self._levels = quantiser.levels
        self._transfer = Transfer.linear(quantiser.scale, quantiser.offset)

    def pad(self, padding: Padding) -> None:
        self._padding = _added(self._padding, padding)
        self.shape = self.shape.padded(padding)

    def max_pool(self, pool: Pool) -> None:
        """Pooling waits until after the thresholds, where values are narrow."""
        self.shape = under(self.shape, pool)
        ends = np.array([[self._levels.low, self._levels.high]])
        if any(self._padding) and (self._transfer(ends) < 0).any():
            raise UnsupportedError(
                "zeros pad values that can be negative. Use MaxPool2d's padding."
            )
        padding = _added(pool.padding, self._padding)
        if (np.array(padding) >= pool.kernel * 2).any():
            raise UnsupportedError("its padding is as large as its kernel. Pad less.")
        self._pools.append((replace(pool, padding=padding), self._transfer.falls))
        self._padding = _NO_PADDING

    def sum_pool(self, pool: Pool, divisor: int) -> None:
        before = self._raw_sums
        if not before:
            self._close()
        transfer = self._line()
        self.shape = under(self.shape, pool)
        pool = self._padded(pool, transfer)
        area = pool.kernel[0] * pool.kernel[1]
        self._begin(
            summing_outputs(before, pool) if before else pool,
            Transfer(transfer.scale / divisor, transfer.offset * area / divisor),
        )

    def convolve(self, weighted: Weighted) -> None:
        layer, before = weighted.layer, self._raw_sums
        if isinstance(before, Pool) and (any(self._padding) or not tiles(before, layer)):
            # Sums that cannot merge with the convolution pass as they are, if they are narrow.
            self._level = (lambda sums: sums) if self._levels.bits <= MAX_BITS else None
            before = None
        if not isinstance(before, Pool):
            self._close()
        transfer = self._line()
        self.shape = under(self.shape, layer)
        layer = self._padded(layer, transfer)

        # Each input channel's scale and offset, in line with the weights that meet it.
        along = (-1, 1, 1, 1) if layer.depthwise else (1, -1, 1, 1)
        scale, offset = transfer.scale.reshape(along), transfer.offset.reshape(along)
        unit = np.abs(scale).max(axis=1, keepdims=True)
        if not np.allclose(np.abs(scale), unit, rtol=1e-9, atol=0) or not unit.all():
            raise UnsupportedError(
                "its input channels have different scales, so its sums are not integers. "
                "Put a quantiser with one scale for the tensor just before it."
            )
        bias = weighted.bias + weighted.scale * (layer.weights * offset).sum(axis=(1, 2, 3))
        layer = with_weights(layer, layer.weights * np.sign(scale).astype(np.int64))
        if isinstance(before, Pool):
            layer = summing_inputs(before, layer)
        scale = weighted.scale * unit.reshape(-1)
        whole = np.rint(bias / scale)
        whole[~(np.abs(whole) < 1 << (SUM_BITS - 2))] = 0
        layer = replace(layer, bias=whole.astype(np.int32))
        self._begin(layer, Transfer.linear(scale, bias - whole * scale))

    def finish(self) -> Array:
        """Close the last layer. Returns the scale of each channel's integers."""
        if any(self._padding):
            raise UnsupportedError("padding ends the network. Remove it.")
        if self._level is None and len(self._pools) == 1 and self.shape == (1, 1, 1):
            pool, least = self._pools[0]
            # A presence head takes the largest value itself.
            if pool.kernel == pool.stride and (least == self._transfer.falls).all():
                self._pools.clear()
        if self._level is not None or self._pools:
            self._close()
        transfer = self._transfer.flattened(self._levels)
        if transfer is None:
            raise UnsupportedError(
                "the network ends in a curve that is not quantised. Remove it: the head applies "
                "the sigmoid, and clips boxes."
            )
        unit, sign = np.abs(transfer.scale[:, 0]), np.sign(transfer.scale[:, 0]).astype(np.int64)
        if not (np.isfinite(unit) & (unit > 0)).all():
            raise UnsupportedError("an output channel has a scale of 0. Train the network again.")
        layer = self._open
        if transfer.offset.any() or (sign < 0).any():
            layer = self._scaled(layer, sign)
            bias = layer.bias + transfer.offset[:, 0] / unit
            if (errors := np.abs(bias - np.rint(bias))).max() > 0.01:
                logging.getLogger(__name__).warning(
                    "The bias of %r is rounded to a whole step of its output, which moves the "
                    "output by at most %.2g. With bias_quant=Int32Bias it would be exact.",
                    layer.name,
                    (errors * unit).max(),
                )
            layer = replace(layer, bias=np.rint(bias.clip(-(2**30), 2**30)).astype(np.int32))
            self._begin(layer, transfer)
        if layer:
            self.layers.append(layer)
        return unit

    @property
    def _raw_sums(self) -> Layer | None:
        """The open layer, if nothing has quantised or pooled its sums."""
        return self._open if self._level is None and not self._pools else None

    def _close(self) -> None:
        """Add the open layer with its thresholds, then the max pools that waited for them."""
        if self._open and self._level is None:
            raise UnsupportedError(UNQUANTISED)
        level, levels, transfer = self._level or (lambda x: x), self._levels, self._transfer
        least = self._pools[0][1] if self._pools else np.zeros((self.shape.channels, 1), bool)
        pools = list(takewhile(lambda entry: (entry[1] == least).all(), self._pools))
        later = self._pools[len(pools) :]

        # Where a pool needs the least level, the levels are turned over for it.
        def turned(values: Array) -> Array:
            return np.where(least, levels.low + levels.high - values, values)

        factor = self._add_thresholds(lambda sums: turned(level(sums)), levels)
        self.layers += [pool for pool, _ in pools]
        if later or (least.any() and levels.low + levels.high):
            self._begin(None, transfer)
            self._level, self._levels, self._pools = lambda x: turned(x * factor), levels, later
            self._close()
        else:
            # Symmetric levels turn back by a sign, which the next layer's weights take.
            scale = transfer.scale * np.where(least, -factor, factor)
            self._begin(None, replace(transfer, scale=scale))

    def _add_thresholds(self, level: Callable[[Array], Array], levels: Levels) -> int:
        """Returns how many of `levels` one step of the new integers is worth."""
        layer, inputs, channels = self._open, self._inputs, self.shape.channels
        sums = sum_levels(layer, inputs) if layer else inputs
        ends = level(np.tile([sums.low, sums.high], (channels, 1)))
        if (ends[:, 0] == ends[:, 1]).all():
            raise UnsupportedError(
                "the quantiser before it gives the same value for every frame. Check its scale, "
                "and that the weights before it are not all 0. Brevitas exports any 1-bit "
                "quantiser as a sign, so leave out a ReLU before one."
            )
        if layer is None:
            # A quantiser that only multiplies, such as one on the frame, needs no layer.
            values = np.arange(inputs.low, inputs.high + 1, inputs.step)
            factor = int(ends[0, 1] - ends[0, 0]) // (inputs.high - inputs.low)
            if factor > 0 and (level(np.tile(values, (channels, 1))) == factor * values).all():
                return factor
        sign = np.where(ends[:, 1] < ends[:, 0], -1, 1)
        layer = self._scaled(layer, sign) if (sign < 0).any() else layer or _threshold_layer()
        activation = find_thresholds(
            lambda x: level(x * sign[:, None]), sum_levels(layer, inputs), levels, channels
        )
        self.layers.append(replace(layer, activation=activation))
        self._inputs = levels
        return 1

    def _scaled(self, layer: Layer | None, factors: Array) -> Convolution:
        """`layer`, or one that does nothing, with each channel's sums times a sign."""
        if not isinstance(layer, Convolution):
            layer = (layer or _threshold_layer()).as_convolution(len(factors))
        layer = with_weights(layer, layer.weights * factors.reshape(-1, 1, 1, 1))
        return replace(layer, bias=(layer.bias * factors).astype(np.int32))

    def _line(self) -> Transfer:
        transfer = self._transfer.flattened(self._levels)
        if transfer is None:
            raise UnsupportedError(UNQUANTISED)
        return transfer

    def _padded(self, layer: _AnyLayer, transfer: Transfer) -> _AnyLayer:
        padding, self._padding = _added(layer.padding, self._padding), _NO_PADDING
        if any(padding) and transfer.offset.any():
            raise UnsupportedError(
                "its input has an offset, so its padding is not an integer. Put a QuantIdentity "
                "just before it."
            )
        return replace(layer, padding=padding)

    def _keep_padding(self, function: Callable[[Array], Array]) -> None:
        if any(self._padding) and function(np.zeros((self.shape.channels, 1), np.float32)).any():
            raise UnsupportedError("it changes the zeros that pad its input. Pad after it.")


def _threshold_layer() -> Pool:
    return Pool(name="thresholds", reduce="max", kernel=(1, 1), stride=(1, 1))


def _added(a: Padding, b: Padding) -> Padding:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]
