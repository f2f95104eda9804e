"""A tensor of the network that is a function, value by value, of one integer tensor.

The layer that makes those integers stays open while nodes act on its values one by one. It closes
when another needs them: all up to the last quantiser becomes its thresholds, and the rest must be
a scale.
"""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Self

import numpy as np

from footfall.compiler.lowering.draft import Draft, label
from footfall.compiler.lowering.elementwise import Step, on_rows
from footfall.compiler.lowering.layers import Weighted, with_weights
from footfall.compiler.lowering.merging import UNQUANTISED, summing_inputs, summing_outputs, tiles
from footfall.compiler.lowering.nodes import Array, UnsupportedError
from footfall.compiler.lowering.quantisers import Quantiser, rounding
from footfall.compiler.lowering.transfer import Transfer, find_thresholds
from footfall.spec.graph import (
    SUM_BITS,
    WIDE_BITS,
    Convolution,
    Elementwise,
    Layer,
    Levels,
    Pool,
    Shape,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class Chain:
    """`transfer(level(source))`, max-pooled. `levels` are those that `transfer` takes.

    If `is_open`, `source` is a layer's raw sums. With each of `pools` go the channels in which it
    takes the least of `levels`.
    """

    draft: Draft
    source: str
    is_open: bool
    shape: Shape
    levels: Levels
    transfer: Transfer
    level: Callable[[Array], Array] | None = None
    pools: tuple[tuple[Pool, Array], ...] = ()

    @classmethod
    def of(cls, draft: Draft, source: str, transfer: Transfer) -> Self:
        shape, levels = draft.tensors[source]
        layer = draft.layers.get(source)
        is_open = not (layer is None or layer.activation or _takes_maxima(layer))
        return cls(
            draft=draft,
            source=source,
            is_open=is_open,
            shape=shape,
            levels=levels,
            transfer=transfer,
        )

    def apply(self, step: Step) -> "Chain":
        return replace(self, transfer=self.transfer.then(step))

    def quantise(self, quantiser: Quantiser) -> "Chain":
        earlier, transfer = self.level, self.transfer
        return replace(
            self,
            level=lambda sums: quantiser.level(transfer(earlier(sums) if earlier else sums)),
            levels=quantiser.levels,
            transfer=Transfer.linear(quantiser.scale, quantiser.offset),
            pools=tuple((pool, least ^ transfer.falls) for pool, least in self.pools),
        )

    def sliced(self, rows: slice) -> "Chain":
        source = self.draft.sliced(self.source, rows)
        shape, levels = self.draft.tensors[source]
        return replace(
            self,
            source=source,
            shape=self.shape._replace(channels=shape.channels),
            levels=self.levels if self.level else levels,
            transfer=self.transfer.sliced(rows),
            level=self.level and on_rows(self.level, self.shape.channels, rows),
            pools=tuple((pool, least[rows]) for pool, least in self.pools),
        )

    def for_several_readers(self) -> "Chain":
        """The same values, such that no reader computes them again."""
        if self.level:
            return self.closed
        if self.levels.bits <= WIDE_BITS:
            self.draft.shared.add(self.source)
        return self

    @property
    def can_be_negative(self) -> bool:
        return bool((self.transfer(np.array([[self.levels.low, self.levels.high]])) < 0).any())

    def max_pool(self, pool: Pool) -> "Chain":
        """Pooling waits until after the thresholds, where values are narrow."""
        pools = *self.pools, (pool, self.transfer.falls)
        return replace(self, shape=self.shape.under(pool), pools=pools)

    def sum_pool(self, pool: Pool, divisor: int) -> "Chain":
        before = self._raw_sums
        chain = self.linear(any(pool.padding), raw=isinstance(before, Pool | Convolution))
        layer: Layer = replace(pool, source=chain.source)
        if isinstance(before, Pool | Convolution) and chain.source == self.source:
            layer = summing_outputs(before, pool)
        area, transfer = pool.kernel[0] * pool.kernel[1], chain.transfer
        return self._then(
            layer, Transfer(transfer.scale / divisor, transfer.offset * area / divisor)
        )

    def convolve(self, weighted: Weighted) -> "Chain":
        chain, term, before = self, weighted.term, self._raw_sums
        merges = isinstance(before, Pool) and tiles(before, term)
        if isinstance(before, Pool) and not merges and self.levels.narrow:
            # Sums that cannot merge with the convolution pass as they are.
            chain = replace(self, level=lambda sums: sums)
        chain = chain.linear(any(term.padding), raw=merges)

        # Each input channel's scale and offset, in line with the weights that meet it.
        along = (-1, 1, 1, 1) if term.depthwise else (1, -1, 1, 1)
        scale, offset = chain.transfer.scale.reshape(along), chain.transfer.offset.reshape(along)
        unit = np.abs(scale).max(axis=1, keepdims=True)
        if not np.allclose(np.abs(scale), unit, rtol=1e-9, atol=0) or not unit.all():
            raise UnsupportedError(
                "its input channels have different scales, so its sums are not integers. "
                "Put a quantiser with one scale for the tensor just before it."
            )
        bias = weighted.bias + weighted.scale * (term.weights * offset).sum(axis=(1, 2, 3))
        term = with_weights(term, term.weights * np.sign(scale).astype(np.int64))
        term = replace(term, source=chain.source)
        if isinstance(before, Pool) and chain.source == self.source and merges:
            term = summing_inputs(before, term)
        scale = weighted.scale * unit.reshape(-1)
        whole, rest = split_offset(bias, scale)
        layer = Convolution(name=weighted.name, terms=(term,), bias=whole)
        return self._then(layer, Transfer.linear(scale, rest))

    @property
    def can_be_linear(self) -> bool:
        if self.pools and not (self.level or self.levels.narrow):
            return False
        return bool(self.transfer.flattened(self.levels) or self._whole_steps())

    def linear(self, padded: bool = False, *, raw: bool = False) -> "Chain":
        """The same values as a scale and an offset on a narrow tensor, or with `raw` on sums.

        Zeros can pad them only if they have no offset.
        """
        chain = self if raw and self._raw_sums else self.closed
        transfer = chain.transfer.flattened(chain.levels)
        if transfer and not (padded and transfer.offset.any()):
            return replace(chain, transfer=transfer)
        if steps := chain._whole_steps():
            return chain.quantise(steps).linear(padded)
        if transfer:
            raise UnsupportedError(
                "its input has an offset, so its padding is not an integer. Put a QuantIdentity "
                "just before it."
            )
        raise UnsupportedError(UNQUANTISED)

    def finish(self, *, drop_max: bool) -> tuple[str, Array]:
        """The tensor that holds these values as an output, and the scale of each channel.

        With `drop_max`, the head takes the largest value itself.
        """
        chain = self
        if drop_max and self.level is None and len(self.pools) == 1 and self.shape == (1, 1, 1):
            pool, least = self.pools[0]
            if pool.kernel == pool.stride and (least == self.transfer.falls).all():
                chain = replace(self, pools=())
        chain = chain.closed if chain.level or chain.pools else chain
        transfer = chain.transfer.flattened(chain.levels)
        if transfer is None:
            raise UnsupportedError(
                "the network ends in a curve that is not quantised. Remove it: the head applies "
                "the sigmoid, and clips boxes."
            )
        unit, sign = np.abs(transfer.scale[:, 0]), np.sign(transfer.scale[:, 0]).astype(np.int64)
        if not (np.isfinite(unit) & (unit > 0)).all():
            raise UnsupportedError("an output channel has a scale of 0. Train the network again.")
        if not transfer.offset.any() and (sign > 0).all():
            return chain.source, unit
        layer = self._scaled(chain._open_layer, sign)
        bias = layer.bias + transfer.offset[:, 0] / unit
        if (errors := np.abs(bias - np.rint(bias))).max() > 0.01 and (errors * unit).max() > 1e-4:
            logging.getLogger(__name__).warning(
                "The bias of %r is rounded to a whole step of its output, which moves the "
                "output by at most %.2g. With bias_quant=Int32Bias it would be exact.",
                label(layer.name),
                (errors * unit).max(),
            )
        bias = np.rint(bias.clip(-(2**SUM_BITS), 2**SUM_BITS)).astype(np.int32)
        return self.draft.add(replace(layer, bias=bias)), unit

    @cached_property
    def closed(self) -> "Chain":
        """With the open layer's thresholds made, then the max pools that waited for them."""
        if self.level is None and not self.levels.narrow:
            raise UnsupportedError(UNQUANTISED)
        if self.level is None and not self.pools:
            return replace(self, is_open=False)
        level, levels, transfer = self.level or (lambda x: x), self.levels, self.transfer
        least = self.pools[0][1] if self.pools else np.zeros((self.shape.channels, 1), bool)
        pools = list(takewhile(lambda entry: (entry[1] == least).all(), self.pools))
        later = self.pools[len(pools) :]

        # Where a pool needs the least level, the levels are turned over for it.
        def turned(values: Array) -> Array:
            return np.where(least, levels.low + levels.high - values, values)

        source, factor = self._thresholded(lambda sums: turned(level(sums)))
        for pool, _ in pools:
            source = self.draft.add(replace(pool, source=source))
        if later or (least.any() and levels.low + levels.high):
            again = replace(self, source=source, is_open=False, pools=later)
            return replace(again, level=lambda x: turned(x * factor)).closed
        # Symmetric levels turn back by a sign, which the next layer's weights take.
        scale = transfer.scale * np.where(least, -factor, factor)
        return replace(self.of(self.draft, source, replace(transfer, scale=scale)), is_open=False)

    @property
    def _raw_sums(self) -> Layer | None:
        """The open layer, if nothing has quantised or pooled its sums."""
        untouched = self.is_open and self.level is None and not self.pools
        return self.draft.layers[self.source] if untouched else None

    @property
    def _open_layer(self) -> Layer:
        """The layer to which thresholds or a bias can still be added."""
        if self.is_open and self.source not in self.draft.shared:
            return self.draft.layers[self.source]
        return self.draft.copy_of(self.source)

    def _then(self, layer: Layer, transfer: Transfer) -> "Chain":
        return self.of(self.draft, self.draft.add(layer), transfer)

    def _whole_steps(self) -> Quantiser | None:
        """A quantiser that changes nothing, if a curve such as ReLU keeps to whole steps."""
        scale = np.abs(self.transfer.scale)
        if not (self.levels.narrow and scale.all()):
            return None
        steps = self.transfer(self.levels.values[None], np.float64) / scale
        whole = np.rint(steps)
        levels = Levels(min(int(whole.min()), 0), max(int(whole.max()), 1))
        return (
            rounding(scale, levels)
            if levels.narrow and np.allclose(steps, whole, 0, 1e-4)
            else None
        )

    def _thresholded(self, level: Callable[[Array], Array]) -> tuple[str, int]:
        """A tensor that holds `level(source)` divided by the number that is returned with it."""
        draft, inputs, channels = (
            self.draft,
            self.draft.tensors[self.source].levels,
            self.shape.channels,
        )
        ends = level(np.tile([inputs.low, inputs.high], (channels, 1)))
        if (ends[:, 0] == ends[:, 1]).all():
            raise UnsupportedError(
                "the quantiser before it gives the same value for every frame. Check its scale, "
                "and that the weights before it are not all 0. Brevitas exports any 1-bit "
                "quantiser as a sign, so leave out a ReLU before one."
            )
        if not self.is_open:
            # A quantiser that only multiplies, such as one on the frame, needs no layer.
            factor = int(ends[0, 1] - ends[0, 0]) // (inputs.high - inputs.low)
            values = np.tile(inputs.values, (channels, 1))
            if factor > 0 and (level(values) == factor * values).all():
                return self.source, factor
        sign = np.where(ends[:, 1] < ends[:, 0], -1, 1)
        layer = self._scaled(self._open_layer, sign) if (sign < 0).any() else self._open_layer
        activation = find_thresholds(
            lambda x: level(x * sign[:, None]),
            layer.sums(draft.tensors).levels,
            self.levels,
            channels,
        )
        return draft.add(replace(layer, activation=activation)), 1

    @staticmethod
    def _scaled(layer: Layer, signs: Array) -> Convolution | Elementwise:
        """`layer` with each channel's sums times a sign."""
        layer = layer.as_convolution(len(signs)) if isinstance(layer, Pool) else layer
        bias = (layer.bias * signs).astype(np.int32)
        if isinstance(layer, Convolution):
            along = signs.reshape(-1, 1, 1, 1)
            terms = tuple(with_weights(term, term.weights * along) for term in layer.terms)
            return replace(layer, terms=terms, bias=bias)
        products = tuple(
            replace(product, coefficients=(product.coefficients * signs).astype(np.int16))
            for product in layer.products
        )
        return replace(layer, products=products, bias=bias)


def split_offset(offset: Array, unit: Array) -> tuple[Array, Array]:
    """An offset as a whole number of units for a layer's bias, and what is left of it."""
    whole = np.rint(offset / unit)
    whole[~(np.abs(whole) < 1 << (SUM_BITS - 2))] = 0
    return whole.astype(np.int32), offset - whole * unit


def _takes_maxima(layer: Layer) -> bool:
    return isinstance(layer, Pool) and layer.reduce == "max"
