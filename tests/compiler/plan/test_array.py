"""The array's arithmetic, and the memories' sizes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.compiler.plan.network.array import Codes
from footfall.compiler.plan.stores import Store
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F


@given(st.integers(1, 8), st.integers(1, 8), st.sampled_from([16, 18]), st.data())
def test_a_packed_product_fits_its_multiplier_and_is_exact(a_bits, w_bits, operand_bits, data):
    codes = Codes(activation_bits=a_bits, weight_bits=w_bits)
    count = codes.products_per_multiplier(operand_bits)
    spacing = codes.field_bits(count)
    left, right = (
        [(1 << bits) - 1 - data.draw(st.integers(0, (1 << bits) - 1)) for _ in range(count)]
        for bits in (a_bits, w_bits)
    )
    a, b = (sum(v << n * spacing for n, v in enumerate(side)) for side in (left, right[::-1]))
    assert max(a, b) < 1 << operand_bits
    middle = (a * b >> (count - 1) * spacing) % (1 << spacing)
    assert middle == sum(x * y for x, y in zip(left, right, strict=True))


@given(st.integers(-128, 0), st.integers(0, 255), st.integers(1, 8))
def test_every_weight_has_a_code(low, high, bits):
    digits, zero = Codes(activation_bits=4, weight_bits=bits).weight_digits(low, high)
    assert low + zero >= 0 and high + zero < 1 << digits * bits
    assert digits == 1 or high - low >= 1 << (digits - 1) * bits


@pytest.mark.parametrize(
    ("budget", "width", "depth", "slots", "blocks"),
    [
        (ULX3S_85F, 256, 501, 1, 8),
        (ULX3S_85F, 256, 513, 1, 15),
        (ULX3S_85F, 32, 512, 8, 2),
        (ICEBREAKER, 16, 1098, 16, 5),
    ],
)
def test_block_rams_are_counted_by_their_shapes(budget, width, depth, slots, blocks):
    assert Store(budget, width, depth, slots=slots).blocks == blocks
