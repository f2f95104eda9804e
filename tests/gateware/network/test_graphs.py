"""The engine against the golden network on graphs with branches, states and several outputs."""

import pytest

from footfall.compiler.plan.network.array import Codes
from footfall.compiler.plan.network.order import Fusion
from footfall.spec.budgets import ICEBREAKER
from footfall.spec.graph import BIPOLAR, FRAME
from tests.branching_graphs import OPERATORS, branching_graph
from tests.engines import check, memories_of, random_memories
from tests.graphs import U4, Chain, signed, unsigned

SMALL = {"max_bits": 4, "max_channels": 4, "max_side": 4}


@pytest.mark.parametrize("operator", [name for name in OPERATORS if name != "plain"])
def test_each_operator(operator):
    seed = OPERATORS.index(operator)
    graph = branching_graph(seed, [operator], **SMALL | {"max_side": 5})
    check(graph, random_memories(graph, seed, smallest=1))


def test_upsampling_by_two_and_by_more_than_there_is():
    chain = Chain(0, (1, 2, 3), U4).conv(3, 1, shift=True)
    graph = chain.elementwise(chain.x, shape=(3, 7, 5), shift=True).graph
    check(graph, memories_of(graph, 2, 2, 2, fusion=Fusion(0)))


def test_signed_and_bipolar_factors():
    chain = Chain(1, (2, 3, 3), U4)
    a, b = (chain.at(FRAME).conv(3, 1, out=out).x for out in (signed(3), BIPOLAR))
    graph = chain.elementwise((a, b), b, (b, b), out=None).graph
    check(graph, memories_of(graph, 2, 2, 2, budget=ICEBREAKER))


def test_factors_and_maxima_of_several_digits():
    chain = Chain(2, (2, 4, 4), U4)
    a, b = (chain.at(FRAME).conv(3, 1, out=unsigned(bits), shift=True).x for bits in (5, 6))
    largest = chain.at(b).pool("max", 3, stride=1, padding=1).x
    graph = chain.elementwise((a, largest), out=None).graph
    check(graph, memories_of(graph, 2, 2, 2, codes=Codes(activation_bits=2, weight_bits=4)))


@pytest.mark.parametrize("seed", range(6))
def test_random_graphs(seed):
    graph = branching_graph(seed, **SMALL | {"max_bits": 8 if seed % 3 else 4})
    check(graph, random_memories(graph, seed, smallest=1))


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(100, 160))
def test_many_larger_random_graphs(seed):
    graph = branching_graph(seed, max_channels=12, max_side=12)
    check(graph, random_memories(graph, seed), simulator="verilator")
