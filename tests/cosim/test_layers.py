"""The search for the first layer and position that differ."""

from dataclasses import replace

import numpy as np
import pytest

from footfall.compiler.plan.network.order import Fusion
from footfall.cosim.layers import first_difference
from tests.engines import memories_of
from tests.graphs import U4, Chain, random_frames, unsigned


def recurrent():
    """Its slots take two pieces of the probe."""
    chain = Chain(1, (2, 6, 6), U4).conv(4, 3, padding=1, shift=True)
    x, state = chain.x, chain.state((6, 6, 6), unsigned(8))
    recalled = chain.at(state).term(6, 1)
    chain.at(x).conv(6, 3, padding=1, beside=[recalled], out=unsigned(8), shift=True).update(state)
    graph = chain.conv(2, 1, out=None).graph
    return graph, memories_of(graph, 2, 16, 16, reuse=2, fusion=Fusion(0))


def test_a_sound_engine_has_no_difference():
    graph, memories = recurrent()
    assert first_difference(graph, memories, random_frames(graph, 3)) is None


@pytest.mark.parametrize(("index", "channel"), [(1, 5), (2, 1)])
def test_a_wrong_bias_is_traced_to_its_layer_and_channel(index, channel):
    graph, memories = recurrent()
    layers = list(graph.layers)
    wrong = layers[index].bias + 2**20 * (np.arange(len(layers[index].bias)) == channel)
    layers[index] = replace(layers[index], bias=wrong.astype(np.int32))
    found = first_difference(
        replace(graph, layers=tuple(layers)), memories, random_frames(graph, 2)
    )
    assert (found.frame, found.name, found.channel) == (0, f"conv{index}", channel)
    assert found.rtl != found.golden
