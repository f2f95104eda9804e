"""The planner's arithmetic, and its choices for models that nobody tuned it for."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.compiler.plan.array import Codes
from footfall.compiler.plan.search import plan_for
from footfall.compiler.plan.stages import input_slices, stages_of
from footfall.compiler.plan.stores import Store
from footfall.events.errors import InputError
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from tests.graphs import U4, Chain, random_model


@given(st.integers(1, 8), st.integers(1, 8), st.sampled_from([16, 18]), st.data())
def test_a_packed_product_fits_its_multiplier_and_is_exact(a_bits, w_bits, operand_bits, data):
    codes = Codes(activation_bits=a_bits, weight_bits=w_bits, weight_offset=0, binary=False)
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


@pytest.mark.parametrize(("bits", "lane_bits"), [(3, 1), (4, 2), (3, 2), (2, 4)])
def test_an_inputs_slices_add_up_to_it(bits, lane_bits):
    for code in range(1 << bits):
        lanes = [(code >> start) % (1 << lane_bits) for start in input_slices(bits, lane_bits)]
        assert sum(lanes) == code


@pytest.mark.parametrize(
    ("budget", "width", "depth", "blocks"),
    [(ULX3S_85F, 256, 501, 8), (ULX3S_85F, 256, 513, 15), (ICEBREAKER, 16, 1098, 5)],
)
def test_block_rams_are_counted_by_their_shapes(budget, width, depth, blocks):
    assert Store(budget, width, depth).blocks == blocks


def test_a_smaller_chip_gets_a_smaller_array():
    model = random_model(0, grid=(64, 48))
    budgets = (replace(ULX3S_85F, luts=8000, multipliers=6), ULX3S_85F)
    small, large = (plan_for(model, budget) for budget in budgets)
    assert small.latency_cycles > large.latency_cycles
    assert sum(part.multipliers for part in small.parts.values()) <= 4


def test_a_layer_that_sees_only_padding_is_refused():
    graph = Chain(0, (1, 4, 4), U4).conv(2, 1, padding=1).graph
    with pytest.raises(InputError, match=r"conv0 .* less than its 1x1 kernel"):
        stages_of(graph)
