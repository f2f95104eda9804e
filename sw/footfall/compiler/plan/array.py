"""The multiply-accumulate array: its shape, and how it multiplies.

The array sees only unsigned codes. An activation's code is its index among its levels, and a
weight's is the weight plus `Codes.weight_offset`. What the codes leave out is put back afterwards:
the part that depends on the activations by one shared reference sum, and the rest by the bias.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.plan.stores import ceil_div, ceil_log2


@dataclass(frozen=True, kw_only=True)
class Codes:
    """The widths that all layers share. With `binary`, each weight is -1 (code 0) or 1 (code 1)."""

    activation_bits: int
    weight_bits: int
    weight_offset: int
    binary: bool

    @property
    def top_activation(self) -> int:
        return (1 << self.activation_bits) - 1

    @property
    def top_product(self) -> int:
        return self.top_activation * ((1 << self.weight_bits) - 1)

    @property
    def digit_offset(self) -> int:
        """In LUTs, each two bits of a weight's code choose -1, 0, 1 or 2 times the activation."""
        return sum(4**digit for digit in range(self.weight_bits // 2))

    def field_bits(self, products: int) -> int:
        """The spacing at which a multiplier's operands hold that many codes each."""
        return (products * self.top_product).bit_length()

    def products_per_multiplier(self, operand_bits: int) -> int:
        """`(a + b·2ᵏ)(y + x·2ᵏ)` has `ax + by` as its middle field, and so on for more terms."""
        room = operand_bits - max(self.activation_bits, self.weight_bits)
        return max((n for n in range(1, 5) if (n - 1) * self.field_bits(n) <= room), default=0)

    def of_weights(self, weights: NDArray[np.int64]) -> NDArray[np.int64]:
        return (weights + 1) >> 1 if self.binary else weights + self.weight_offset


@dataclass(frozen=True, kw_only=True)
class Array:
    """Each clock, a word of `inputs` activations meets `outputs` rows of weights.

    The rows form clusters of `cluster`, each a clock behind the last, so the sums leave a cluster
    at a time. In each row, `multipliers` hard multipliers take `packing` inputs each, and LUTs take
    the rest. `inputs`, `outputs` and `cluster` are powers of two.
    """

    codes: Codes
    inputs: int
    outputs: int
    cluster: int
    multipliers: int = 0
    packing: int = 1

    @property
    def clusters(self) -> int:
        return self.outputs // self.cluster

    @property
    def slots_per_word(self) -> int:
        """A slot is a cluster's worth of channels, and is the unit of addresses."""
        return self.inputs // self.cluster

    @property
    def word_bits(self) -> int:
        return self.inputs * self.codes.activation_bits

    @property
    def packed_inputs(self) -> int:
        """The first inputs of a word, which go to hard multipliers."""
        return min(self.multipliers * self.packing, self.inputs)

    @property
    def lut_terms(self) -> int:
        """The partial products that a row makes in LUTs."""
        return (self.inputs - self.packed_inputs) * ceil_div(self.codes.weight_bits, 2)

    @cached_property
    def depth(self) -> int:
        """The clocks from a word to its dot products. Hard products join after two of them."""
        tree = 2 + ceil_log2(ceil_div(self.lut_terms, 4) + self.multipliers)
        return max(tree, ceil_log2(self.inputs))

    def excess(self, weights: NDArray[np.int64]) -> NDArray[np.int64]:
        """What each word of weights (the last axis) adds to a sum, whatever the activations.

        LUTs negate an activation by inverting its bits, which gives `top - a` in place of `-a`.
        """
        codes = self.codes.of_weights(weights[..., self.packed_inputs :])
        negations = (codes == 0) * int(self.codes.binary)
        for digit in range(self.codes.weight_bits // 2):
            negations += ((codes >> 2 * digit) & 3 == 0) * 4**digit
        return negations.sum(axis=-1) * self.codes.top_activation
