"""The engine against the golden network: each kind of layer, on arrays of many shapes."""

import numpy as np
import pytest

from footfall.compiler.plan import timing
from footfall.compiler.plan.array import Array
from footfall.compiler.plan.schedule import Schedule
from footfall.compiler.plan.stages import codes_of, stages_of
from footfall.cosim.layers import cells_of
from footfall.cosim.testbench.bench import Run, simulate
from footfall.gateware.network.engine import Engine
from footfall.golden.network import NetworkModel
from footfall.spec.budgets import ICEBREAKER, ULX3S_85F
from footfall.spec.graph import BIPOLAR, Levels
from tests.graphs import KINDS, U4, Chain, random_frames, random_graph, signed, unsigned


def schedule_of(graph, inputs, outputs, cluster, multipliers=0, budget=ULX3S_85F):
    stages = stages_of(graph)
    codes = codes_of(stages)
    packing = codes.products_per_multiplier(18)
    array = Array(
        codes=codes,
        inputs=inputs,
        outputs=outputs,
        cluster=cluster,
        multipliers=0 if codes.binary else min(multipliers, -(-inputs // packing)),
        packing=packing,
    )
    return Schedule(stages, array, budget)


def random_schedule(graph, seed):
    rng = np.random.default_rng([seed, 2])
    inputs, outputs = (1 << rng.integers(0, 4, 2)).tolist()
    cluster = min(1 << int(rng.integers(0, 3)), inputs, outputs)
    budget = ICEBREAKER if rng.random() < 0.3 else ULX3S_85F
    return schedule_of(graph, inputs, outputs, cluster, int(rng.integers(0, 4)), budget)


def check(graph, schedule):
    """A frame at full rate takes exactly the planned time; two more go through under pressure."""
    frames = random_frames(graph, 3)
    network, engine = NetworkModel(graph), Engine(schedule)
    layout = engine.o.payload.shape()
    planned = sum(timing.stage_cycles(schedule)) + timing.read_out_cycles(schedule)
    runs, wanted = [], []
    for batch, pressure in (
        (frames[:1], {}),
        (frames[1:], {"idle": 0.3, "stall": 0.5, "burst": 3}),
    ):
        outputs = [network.run(frame).transpose(1, 2, 0).ravel().tolist() for frame in batch]
        wanted.append([(v, n == len(one) - 1) for one in outputs for n, v in enumerate(one)])
        cells = np.concatenate([cells_of(frame, graph.input_levels.bits) for frame in batch])
        expect = {"o": len(wanted[-1])}
        runs.append(Run(inputs={"i": cells}, expect=expect, patience=planned + 200, **pressure))
    traces = simulate(engine, runs)
    for trace, values in zip(traces, wanted, strict=True):
        given = [layout.from_bits(payload) for payload in trace.payloads["o"]]
        assert [(one.value, one.last) for one in given] == values
    taken = traces[0].cycles["o"][-1] - traces[0].cycles["i"][0]
    assert taken <= planned if schedule.budget.single_port else taken == planned


@pytest.mark.parametrize("place", ["alone", "inside"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_layer(kind, place):
    seed = KINDS.index(kind) + 100 * (place == "inside")
    kinds = [kind] if place == "alone" else ["pointwise", kind, "pointwise"]
    graph = random_graph(seed, kinds, max_side=7, max_bits=5 if place == "inside" else 8)
    check(graph, random_schedule(graph, seed))


@pytest.mark.parametrize("seed", range(8))
def test_random_chains(seed):
    graph = random_graph(seed, max_side=8, max_bits=4)
    check(graph, random_schedule(graph, seed))


@pytest.mark.parametrize("input_bits", [1, 3])
def test_a_binary_network_with_padding_and_odd_channels(input_bits):
    binary = {"weights": BIPOLAR, "out": BIPOLAR}
    chain = Chain(1, (1, 6, 7), unsigned(input_bits)).conv(5, 3, padding=1, **binary)
    chain.conv(11, 3, padding=1, **binary).pool("max", 2).dense(3, weights=BIPOLAR, out=None)
    schedule = schedule_of(chain.graph, 8, 4, 2, budget=ICEBREAKER)
    assert schedule.array.codes.binary and schedule.array.codes.activation_bits == 1
    check(chain.graph, schedule)


@pytest.mark.parametrize(("bits", "packing"), [(2, 3), (4, 2), (8, 1)])
def test_products_in_multipliers_and_luts_together(bits, packing):
    levels = {"weights": signed(bits), "out": unsigned(bits), "shift": True}
    chain = Chain(bits, (2, 6, 6), unsigned(2)).conv(8, 3, stride=2, padding=1, **levels)
    chain.conv(7, 3, padding=1, weights=signed(bits), out=None)
    schedule = schedule_of(chain.graph, 8, 8, 2, multipliers=2)
    assert schedule.array.packed_inputs == 2 * packing
    check(chain.graph, schedule)


def test_shifts_round_ties_to_even_at_odd_and_even_limits():
    chain, small = Chain(2, (2, 6, 6), unsigned(2)), {"weights": signed(2), "shift": True}
    for out in (signed(3, narrow=True), Levels(-2, 4), unsigned(3)):
        chain.conv(4, 3, padding=1, out=out, **small)
    assert {layer.activation.shift for layer in chain.graph.layers} <= {1, 2, 3}
    check(chain.graph, schedule_of(chain.graph, 4, 4, 2))


def test_a_padded_signed_frame_is_stored_before_its_first_layer():
    graph = Chain(3, (3, 5, 4), signed(3)).conv(3, 3, padding=1, out=None).graph
    schedule = schedule_of(graph, 4, 2, 1)
    assert schedule.stages[0].index is None
    check(graph, schedule)


def test_maps_that_span_several_banks():
    graph = Chain(4, (1, 33, 33), U4).conv(8, 1, shift=True).pool("sum", 11, out=None).graph
    schedule = schedule_of(graph, 8, 8, 8)
    assert schedule.maps.bank_depth < schedule.maps.depth
    check(graph, schedule)


def test_a_block_with_fewer_taps_waits_for_the_one_before_to_drain():
    graph = Chain(5, (2, 2, 3), U4).conv(2, 1).conv(8, (1, 2), padding=(0, 0, 0, 1)).graph
    schedule = schedule_of(graph, 2, 8, 1)
    assert [schedule.folds[1].steps(*block) for block in schedule.folds[1].blocks] == [2, 1]
    check(graph, schedule)
