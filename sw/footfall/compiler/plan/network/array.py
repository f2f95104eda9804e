"""The multiply-accumulate array: its shape, and how it multiplies.

The array sees only unsigned digits of codes. An activation's code is its index among its levels,
and a weight's is the weight plus the code of zero. What the codes leave out is put back afterwards:
the part that depends on the activations by one shared reference sum, and the rest by the bias.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from math import prod
from typing import Self

import numpy as np

from footfall.compiler.plan.network.stages import Integers, Stage
from footfall.compiler.plan.stores import ceil_div, ceil_log2
from footfall.spec.budgets import Budget

_BITS_OF_OVERHEAD = 2
"""A product costs as if its operands' widths multiplied to this much more."""

_USUAL_BITS = 4
_VECTOR_COST = 8
"""The vector unit has few lanes, so a step of one takes as long as this many products."""

TILE_ROWS = 4
"""This many rows share a copy of the activations, so that no net has to reach the whole array."""


@dataclass(frozen=True, kw_only=True)
class Codes:
    """The widths of a digit. Wider activations or weights take a pass for each digit.

    With `binary`, each weight is -1 (code 0) or 1 (code 1).
    """

    activation_bits: int
    weight_bits: int
    binary: bool = False

    @property
    def top_activation(self) -> int:
        return (1 << self.activation_bits) - 1

    @property
    def top_weight(self) -> int:
        return (1 << self.weight_bits) - 1

    @property
    def top_product(self) -> int:
        return self.top_activation * self.top_weight

    @property
    def recoded_places(self) -> range:
        """In LUTs, the two bits of an activation at each of these choose -1, 0, 1 or 2 weights."""
        return range(0, 0 if self.binary else self.activation_bits - 1, 2)

    @property
    def partial_products(self) -> int:
        """The terms that one product in LUTs has."""
        return 1 if self.binary else ceil_div(self.activation_bits, 2)

    def digits(self, activation_bits: int) -> int:
        return ceil_div(activation_bits, self.activation_bits)

    def weight_digits(self, low: int, high: int) -> tuple[int, int]:
        """How many digits weights in this range have, and the code of zero."""
        if self.binary:
            return 1, 0
        digits = ceil_div(max(high - low, 1).bit_length(), self.weight_bits)
        half = 1 << digits * self.weight_bits - 1
        # A power of two makes the reference sum cheapest.
        return digits, half if -half <= low and high < half else -low

    def field_bits(self, products: int) -> int:
        """The spacing at which a multiplier's operands hold that many codes each."""
        return (products * self.top_product).bit_length()

    def products_per_multiplier(self, operand_bits: int) -> int:
        """`(a + b·2ᵏ)(y + x·2ᵏ)` has `ax + by` as its middle field, and so on for more terms."""
        room = operand_bits - max(self.activation_bits, self.weight_bits)
        return max((n for n in range(1, 5) if (n - 1) * self.field_bits(n) <= room), default=0)


def suitable_codes(stages: Sequence[Stage]) -> list[Codes]:
    """The digits in which the stages take the least logic times time. Then, if they are
    others, those in which the weights take the least memory, and those that take all usual
    activations in one pass."""
    operands = [
        (stage.macs / len(stage.operands), operand.tensor.levels.bits, operand.weights, span)
        for stage in stages
        if stage.dense
        for operand, span in zip(stage.operands, stage.weight_ranges, strict=True)
    ]
    others = [
        (_VECTOR_COST * prod(stage.shape) * operand.weights[0].size, operand.tensor.levels)
        for stage in stages
        if not stage.dense
        for operand in stage.operands
    ]
    widths = {bits for _, bits, _, _ in operands} | {one.bits for _, one in others if one.narrow}
    if not operands:
        return [
            Codes(
                activation_bits=min(_USUAL_BITS, max(s.levels.bits for s in stages)), weight_bits=1
            )
        ]
    binary = all((np.abs(weights) == 1).all() for _, _, weights, _ in operands)
    weight_widths = {
        1 if binary else max(high - low, 1).bit_length() for *_, (low, high) in operands
    }

    def work(codes: Codes) -> float:
        passes = sum(
            n * codes.digits(bits) * codes.weight_digits(*span)[0] for n, bits, _, span in operands
        )
        passes += sum(n * codes.digits(levels.bits) for n, levels in others)
        return passes * (codes.activation_bits * codes.weight_bits + _BITS_OF_OVERHEAD)

    def stored(codes: Codes) -> tuple[int, float]:
        digits = sum(
            weights.size * codes.weight_digits(*span)[0] for _, _, weights, span in operands
        )
        return digits * codes.weight_bits, work(codes)

    options = [
        Codes(activation_bits=a, weight_bits=w, binary=binary)
        for a, w in product(sorted(widths), sorted(weight_widths))
    ]
    best = min(options, key=work)
    whole = max((bits for bits in widths if bits <= _USUAL_BITS), default=best.activation_bits)
    return list(
        dict.fromkeys((best, min(options, key=stored), replace(best, activation_bits=whole)))
    )


@dataclass(frozen=True, kw_only=True)
class Array:
    """Each clock, `inputs` activations meet `outputs` rows of weights.

    The weights stay for `reuse` clocks, and serve as many output positions. Sums leave `lanes` at a
    time, which is also the width of the vector unit. In each row, `multipliers` hard multipliers
    take `packing` inputs each, and LUTs take the rest. All but those two are powers of two. With
    `shares_adders`, the rows of a tile lie side by side on the first adders' carry chains.
    """

    codes: Codes
    inputs: int
    outputs: int
    lanes: int
    reuse: int = 1
    multipliers: int = 0
    packing: int = 1
    shares_adders: bool = False

    @classmethod
    def on(cls, budget: Budget, codes: Codes, *, spare_multipliers: int, **shape: int) -> Self:
        """The array of this shape that makes the best use of a chip."""
        packing = 0 if codes.binary else codes.products_per_multiplier(budget.multiplier_bits)
        wanted = ceil_div(shape["inputs"], packing) if packing else 0
        array = cls(
            codes=codes,
            multipliers=min(wanted, spare_multipliers // shape["outputs"]),
            packing=max(packing, 1),
            **shape,  # type: ignore[arg-type]
        )
        # Each of the ECP5's carry chains spends four LUTs on its ends.
        pays = budget.family == "ecp5" and codes.weight_bits in (3, 4) and array.tile_rows > 1
        return replace(array, shares_adders=pays and array.lut_inputs > 1)

    @property
    def products(self) -> int:
        return self.inputs * self.outputs

    @property
    def word(self) -> int:
        """The values in a word of the map memory. A slot is `lanes` of them."""
        return max(self.inputs, self.lanes)

    @property
    def word_bits(self) -> int:
        return self.word * self.codes.activation_bits

    @property
    def tile_rows(self) -> int:
        return min(TILE_ROWS, self.outputs // self.reuse)

    @property
    def tiles(self) -> int:
        return self.outputs // self.tile_rows

    @property
    def weight_word_bits(self) -> int:
        """What the weight memory gives each clock: the weights of one tile in every `reuse`."""
        return self.products * self.codes.weight_bits // self.reuse

    @property
    def packed_inputs(self) -> int:
        """The first inputs of a word, which go to hard multipliers."""
        return min(self.multipliers * self.packing, self.inputs)

    @property
    def lut_inputs(self) -> int:
        return self.inputs - self.packed_inputs

    @property
    def shared_levels(self) -> int:
        """The levels of adders whose sums fit a field of two weights' width."""
        return self.codes.weight_bits - 1 if self.shares_adders else 2

    @cached_property
    def depth(self) -> int:
        """The clocks from a word to its dot products. Hard products take two of them."""
        levels = self.shared_levels
        terms = ceil_div(self.lut_inputs, 1 << levels) * self.codes.partial_products
        terms += ceil_div(self.multipliers, 1 << levels - 2)
        return max(levels + ceil_log2(terms), ceil_log2(self.inputs))

    def excess(self, codes: Integers) -> Integers:
        """What each word of weights' codes (the last axis) adds, whatever the activations."""
        if self.codes.binary:
            # XNOR negates an activation by inverting its bits, which gives `top - a` for `-a`.
            return (codes == 0).sum(axis=-1) * self.codes.top_activation
        recoding = sum(1 << place for place in self.codes.recoded_places)
        return -recoding * codes[..., self.packed_inputs :].sum(axis=-1, dtype=np.int64)
