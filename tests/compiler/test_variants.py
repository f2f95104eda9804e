"""Models on other grids and without their memory."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footfall.compiler.regrid import resized
from footfall.compiler.rules import broken_rules
from footfall.compiler.stateless import without_states
from footfall.compiler.variants import coarser_grids, on_grid, without_memory
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.golden.network import NetworkModel
from footfall.models.agreement import paired_outputs
from footfall.spec.graph import Levels
from footfall.spec.heads import RawHead
from footfall.vision.runtime import OnnxNetwork
from tests.branching_graphs import OPERATORS, branching_graph
from tests.compiler import branching_networks as networks
from tests.graphs import U4, Chain, random_frames, random_model, unsigned

REMEMBERING = ["gated", "recurrent", "spiking", "counter", "delay"]


def assert_folds(graph):
    folded = without_states(graph)
    assert not folded.states and not list(broken_rules(folded))
    for frame in random_frames(graph, 2):
        expected, _ = NetworkModel(graph).step(frame)
        for network in (NetworkModel(folded), OnnxNetwork(folded)):
            for output, wanted in zip(network.step(frame)[0], expected, strict=True):
                np.testing.assert_array_equal(output, wanted)
    return folded


@given(st.integers(0, 9999), st.sampled_from(REMEMBERING), st.sampled_from(OPERATORS))
def test_without_memory_each_frame_is_a_first_one(seed, first, second):
    assert_folds(branching_graph(seed, [first, second]))


@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize("reader", ["conv", "sum", "max"])
def test_a_constant_that_is_not_zero_folds_too(reader, padding):
    net = Chain(0, (2, 6, 6), U4)
    h = net.state((2, 6, 6), U4)
    net.elementwise("frame", h).update(h)
    constant = net.at(h).conv(2, 1).x
    assert NetworkModel(net.graph).run(np.zeros((2, 6, 6), np.uint8)).any()
    net.at(constant)
    net.conv(2, 3, padding=padding) if reader == "conv" else net.pool(
        reader, 3, stride=1, padding=padding, out=U4
    )
    side = net.x
    assert_folds(net.elementwise((side, net.at("frame").conv(2, 3, padding=padding).x)).graph)


def test_a_leaky_layer_folds_to_a_chain():
    net = Chain(0, (2, 6, 6), U4)
    v = net.state((3, 6, 6), Levels(0, 255))
    net.elementwise(net.conv(3, 1, out=None).x, v, out=Levels(0, 255), even=True).update(v)
    assert (net.graph.layers[-1].products[0].coefficients > 0).all()
    assert assert_folds(net.conv(2, 1, out=None).graph).first_branch is None


@pytest.mark.parametrize(
    ("make", "grid"),
    [
        ("pyramid", (48, 16)),
        ("attention", (21, 38)),
        ("gru", (44, 30)),
        (networks.OddPyramid, (50, 37)),
    ],
)
def test_on_another_grid_a_model_is_its_network_on_that_grid(make, grid, tmp_path):
    network, model = networks.saved(make, tmp_path)
    moved = on_grid(model, grid)
    assert moved.front_end.grid == grid and moved.identity != model.identity
    frames, state = random_frames(moved.graph, 12), network.zero_state(grid=grid)
    for ours, theirs in paired_outputs(network, moved.graph, state, frames):
        # An average's thresholds are scaled from whole sums, so one can move by a few.
        assert np.mean(np.abs(ours - theirs) > 0.51) < (0.3 if make == "attention" else 0.01)
        assert np.abs(ours - theirs).mean() < 0.05 * theirs.std()


def test_a_global_average_stays_an_average():
    graph = Chain(0, (2, 4, 6), U4).pool("sum", out=unsigned(6)).graph
    (frame,) = random_frames(graph, 1)
    larger = NetworkModel(resized(graph, Size(18, 8))).run(np.tile(frame, (1, 2, 3)))
    np.testing.assert_array_equal(larger, NetworkModel(graph).run(frame))


def test_a_state_of_one_value_stays_one_value():
    model = random_model(0)
    graph = branching_graph(3, ["counter", "gated"])
    model = replace(model, graph=graph, head=RawHead())
    shapes = [state.shape[1:] for state in on_grid(model, (20, 12)).graph.states]
    assert shapes == [(1, 1), (12, 20)]
    assert without_memory(model).identity != model.identity


def test_what_is_not_fully_convolutional_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"32x24 cells.*24x16.*conv3 is fully connected"):
        on_grid(random_model(0, "presence"), (32, 24))
    assert not list(coarser_grids(random_model(0, "presence")))
    with pytest.raises(InputError, match="4 to"):
        on_grid(random_model(0), (2, 24))


def test_coarser_grids_keep_the_shape():
    assert list(coarser_grids(random_model(0, grid=(40, 24)))) == [
        (32, 16),
        (24, 16),
        (16, 8),
        (8, 8),
    ]
