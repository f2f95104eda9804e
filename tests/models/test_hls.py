from dataclasses import replace

import numpy as np
import pytest

from footfall import api
from footfall.events.errors import CheckFailedError, InputError
from footfall.golden.network import NetworkModel
from footfall.models.hls import HlsNetwork
from footfall.spec.graph import BIPOLAR
from tests.graphs import Chain, random_frames, signed, unsigned


def every_layer():
    chain = Chain(0, (2, 22, 26), signed(3)).conv(5, 3, stride=2, padding=1, shift=True)
    chain.conv(0, 3, padding=1, depthwise=True, out=signed(3), shift=True)
    chain.conv(4, (1, 3), out=BIPOLAR).conv(6, (2, 1), weights=BIPOLAR, padding=1, out=unsigned(5))
    chain.pool("max", 2, padding=(1, 0, 0, 1)).pool("sum", 2, stride=1, out=signed(5, narrow=True))
    return chain.conv(4, 1, stride=2, out=unsigned(1)).dense(3, out=None).graph


def test_every_layer_type_is_exact_and_a_fault_is_caught(tmp_path, monkeypatch):
    monkeypatch.setenv("FOOTFALL_CACHE", str(tmp_path))
    graph = every_layer()
    network, frames = HlsNetwork(graph), random_frames(graph, 8)
    outputs = [network.run(frame) for frame in frames]
    np.testing.assert_array_equal(outputs, [NetworkModel(graph).run(frame) for frame in frames])
    assert len({output.tobytes() for output in outputs}) > 4

    monkeypatch.setenv("PATH", "")
    network = HlsNetwork(graph)
    np.testing.assert_array_equal(network.run(frames[0]), outputs[0])
    with pytest.raises(InputError, match=r"needs g\+\+"):
        HlsNetwork(replace(graph, layers=graph.layers[:1]))
    graph.layers[-1].bias[1] += 1
    network._golden = NetworkModel(graph)
    with pytest.raises(CheckFailedError, match=r"\(1, 0, 0\)"):
        network.run(frames[0])


def test_yolo_without_its_memory_is_exact():
    graph = api.load_model("yolo", memory=False).graph
    frame = random_frames(graph, 4)[3]
    np.testing.assert_array_equal(HlsNetwork(graph).run(frame), NetworkModel(graph).run(frame))


def test_overlapping_pools_are_refused():
    graph = Chain(0, (2, 8, 8), unsigned(3)).pool("max", 3, stride=2).graph
    with pytest.raises(InputError, match="pool0: its stride must equal"):
        HlsNetwork(graph)
