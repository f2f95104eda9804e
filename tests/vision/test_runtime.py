from dataclasses import replace

import numpy as np
import pytest

from footfall.compiler.exports.plain import to_onnx
from footfall.golden.network import NetworkModel
from footfall.spec.graph import Levels, Thresholds
from footfall.vision.runtime import OnnxNetwork
from tests.branching_graphs import branching_graph
from tests.graphs import Chain, random_frames, random_graph, signed, unsigned, yolo_shaped


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FOOTFALL_CACHE", str(tmp_path))


def assert_equal(graph, frames):
    golden, runtime = NetworkModel(graph), OnnxNetwork(graph)
    for ours, theirs in zip(runtime.steps(frames), golden.steps(frames), strict=True):
        for output, expected in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(output, expected, strict=True)


@pytest.mark.parametrize("make", [random_graph, branching_graph])
@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_equal_the_golden_model(make, seed):
    graph = make(seed)
    assert_equal(graph, random_frames(graph, 4, seed))


def test_terms_of_unlike_kernels_are_joined_in_one_int8_kernel():
    net = Chain(0, (2, 6, 7), unsigned(3))
    beside = [net.term(8, 1)]
    graph = net.conv(6, 1).conv(8, 3, padding=1, beside=beside, shift=True).graph
    assert_equal(graph, random_frames(graph, 2))
    assert [node.op_type for node in to_onnx(graph).graph.node].count("QLinearConv") == 1


def test_a_network_of_shifts_runs_in_int8_kernels():
    graph = yolo_shaped().graph
    assert_equal(graph, random_frames(graph, 4))
    assert [node.op_type for node in to_onnx(graph).graph.node].count("QLinearConv") == 11


@pytest.mark.parametrize("shift", [None, 14, 16, 19])
@pytest.mark.parametrize("channels", [32, 128])
def test_the_widest_products_do_not_saturate(shift, channels):
    graph = Chain(0, (channels, 4, 4), unsigned(8)).conv(16, 3, weights=signed(8), out=None).graph
    (layer,) = graph.layers
    layer.terms[0].weights[:2] = np.reshape([127, -128], (2, 1, 1, 1))
    activation = shift and Thresholds.of_shift(shift, Levels(-128, 127), 16)
    graph = replace(graph, layers=(replace(layer, activation=activation),))
    frames = random_frames(graph, 3)
    frames[0] = 255
    assert_equal(graph, frames)
    # This processor may not be one that saturates, so look at the weights' type too.
    assert not any(t.data_type == t.INT8 for t in to_onnx(graph).graph.initializer)
