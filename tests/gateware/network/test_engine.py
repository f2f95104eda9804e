"""The engine against the golden network on chains: each kind of layer, on arrays of many shapes."""

import pytest

from footfall.compiler.plan.network.array import Codes
from footfall.compiler.plan.network.order import Fusion
from footfall.spec.budgets import ICEBREAKER
from footfall.spec.graph import BIPOLAR, FRAME, Levels
from tests.engines import check, memories_of, random_memories
from tests.graphs import KINDS, U4, Chain, random_graph, signed, unsigned

EVERY_ROW = Fusion(least_bits=0, band_rows=1)


@pytest.mark.parametrize("place", ["alone", "inside"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_layer(kind, place):
    seed = KINDS.index(kind) + 100 * (place == "inside")
    kinds = [kind] if place == "alone" else ["pointwise", kind, "pointwise"]
    graph = random_graph(seed, kinds, max_side=6, max_bits=5 if place == "inside" else 8)
    check(graph, random_memories(graph, seed))


@pytest.mark.parametrize("input_bits", [1, 3])
def test_a_binary_network_with_padding_and_odd_channels(input_bits):
    binary = {"weights": BIPOLAR, "out": BIPOLAR}
    chain = Chain(1, (1, 6, 6), unsigned(input_bits)).conv(5, 3, padding=1, **binary)
    chain.conv(11, 3, padding=1, **binary).pool("max", 2).conv(3, 1, **binary)
    graph = chain.dense(3, weights=BIPOLAR, out=None).graph
    memories = memories_of(graph, 8, 4, 2, reuse=2, budget=ICEBREAKER, in_spram=input_bits > 1)
    assert memories.datapath.array.codes == Codes(activation_bits=1, weight_bits=1, binary=True)
    check(graph, memories)


@pytest.mark.parametrize(("bits", "packing"), [(2, 3), (4, 2), (8, 1)])
def test_products_in_multipliers_and_luts_together(bits, packing):
    levels = {"weights": signed(bits), "out": unsigned(bits), "shift": True}
    chain = Chain(bits, (2, 6, 6), unsigned(2)).conv(16, 3, stride=2, padding=1, **levels)
    chain.conv(7, 3, padding=1, weights=signed(bits), out=None)
    memories = memories_of(chain.graph, 16, 8, 2, multipliers=2, reuse=1 + (bits == 4))
    array = memories.datapath.array
    assert (array.packed_inputs, array.shares_adders) == (2 * packing, bits == 4)
    check(chain.graph, memories)


def test_wide_layers_take_passes_and_leave_the_array_narrow():
    chain = Chain(6, (2, 5, 4), unsigned(3)).conv(4, 1, out=unsigned(7), shift=True)
    chain.conv(4, 3, padding=1, weights=Levels(-3, 100)).conv(4, 3, weights=signed(2), out=None)
    memories = memories_of(chain.graph, 4, 4, 4, codes=Codes(activation_bits=4, weight_bits=2))
    assert [len(fold.passes) for fold in memories.datapath.folds] == [2, 8, 1]
    check(chain.graph, memories)


def test_thin_layers_are_made_several_positions_at_a_time():
    chain = Chain(7, (2, 4, 32), unsigned(3)).conv(4, 3, stride=(1, 2), padding=1, shift=True)
    chain.conv(2, 1, shift=True).conv(7, 3, stride=2, padding=1, shift=True).conv(3, 1, out=None)
    memories = memories_of(chain.graph, 8, 8, 8, reuse=2, cells_per_beat=4, fusion=EVERY_ROW)
    assert [fold.positions for fold in memories.datapath.folds] == [2, 4, 2, 1]
    assert memories.datapath.patches.cells_per_beat == 4
    check(chain.graph, memories)


def test_depthwise_kernels_slide():
    chain = Chain(8, (1, 7, 9), U4).conv(5, 1, shift=True)
    for kernel, stride, padding in ((3, 1, 1), (3, 2, 1), ((1, 2), 1, 0)):
        chain.conv(0, kernel, stride=stride, padding=padding, depthwise=True, shift=True)
    memories = memories_of(chain.graph, 2, 4, 4, fusion=Fusion(0))
    assert all(fold.slides for fold in memories.datapath.vector)
    check(chain.graph, memories)


def test_fused_layers_hold_only_a_few_rows():
    chain = Chain(9, (1, 24, 4), U4)
    for stride in (1, 1, 2):
        chain.conv(4, 3, stride=stride, padding=1, shift=True)
    memories = memories_of(chain.graph, 4, 4, 4, reuse=4, fusion=EVERY_ROW)
    assert all(buffer.ring for buffer in memories.program.schedule.buffers.values())
    assert memories.maps.depth <= 2 * 24 * 4 / 3
    check(chain.graph, memories)


def test_shifts_round_ties_to_even_at_odd_and_even_limits():
    small = {"weights": signed(2), "shift": True}
    for outs in ((signed(3, narrow=True), Levels(-2, 4), unsigned(3)), (unsigned(3), signed(2))):
        chain = Chain(2, (2, 5, 5), unsigned(2))
        for out in outs:
            chain.conv(4, 3, padding=1, out=out, **small)
        assert {layer.activation.shift for layer in chain.graph.layers} <= {1, 2, 3, 4}
        check(chain.graph, memories_of(chain.graph, 4, 4, 2))


def test_a_padded_signed_frame_is_stored_before_its_first_layer():
    graph = Chain(3, (3, 5, 4), signed(3)).conv(3, 3, padding=1, out=None).graph
    memories = memories_of(graph, 4, 2, 1)
    assert memories.datapath.folds[0].stage.target == FRAME
    check(graph, memories)


def test_maps_that_span_several_banks():
    graph = Chain(4, (1, 33, 33), U4).conv(8, 1, shift=True).pool("sum", 33, out=None).graph
    memories = memories_of(graph, 8, 8, 8)
    assert memories.maps.bank_depth < memories.maps.depth
    check(graph, memories)


def test_a_block_with_fewer_taps_waits_for_the_one_before_to_drain():
    graph = Chain(5, (2, 2, 3), U4).conv(2, 1).conv(8, (1, 2), padding=(0, 0, 0, 1)).graph
    memories = memories_of(graph, 2, 8, 1)
    assert [entry.block.steps for entry in memories.program.schedule.entries[1:]] == [2, 1]
    check(graph, memories)
