"""Brevitas networks with branches and states, saved as the manual says, against PyTorch."""

import numpy as np
import onnx
import pytest
import torch
from brevitas import nn as qnn
from brevitas.export import export_qonnx
from torch import nn

from footfall import api
from footfall.compiler.rules import broken_rules
from footfall.events.errors import InputError
from footfall.golden.network import NetworkModel
from footfall.models.agreement import paired_outputs
from footfall.spec.front_end import FrontEnd
from tests.compiler import branching_networks as networks
from tests.graphs import random_frames


@pytest.mark.parametrize("make", [*networks.SEVEN, *networks.OTHERS])
def test_brevitas_networks_agree_with_pytorch_over_fifty_windows(make, tmp_path, caplog):
    network, model = networks.saved(make, tmp_path)
    graph, frames = model.graph, random_frames(model.graph, 50)
    assert not list(broken_rules(graph)) and "differs from the PyTorch" not in caplog.text
    pairs = paired_outputs(network, graph, network.zero_state(), frames)
    golden = zip(*NetworkModel(graph).steps(frames), strict=True)
    for (ours, theirs), expected in zip(pairs, golden, strict=True):
        np.testing.assert_array_equal(ours, expected)
        # Half a step is the last bias's rounding. The rest are sums that float32 rounded across
        # a threshold, which depends on the processor.
        assert np.mean(np.abs(ours - theirs) > 0.51 + 1e-4 * theirs.std()) < 0.01
        assert ours.std(axis=0).mean() > 1


class UnlikeScales(networks.Pyramid):
    """One output is a sum at unlike scales, so its integers are far finer than the other's."""

    def __init__(self):
        super().__init__()
        self.fine = networks.head(20)

    def forward(self, x):
        shallow = self.stem(x)
        deep = self.down(shallow)
        both = torch.cat([nn.functional.interpolate(deep, scale_factor=2), shallow], 1)
        return self.fine(both), self.coarse(deep)


@pytest.mark.parametrize("make", [UnlikeScales, "pyramid", "classes"])
def test_the_heads_gains_give_the_networks_own_logits_and_distances(make, tmp_path):
    _, model = networks.saved(make, tmp_path)
    head, graph = model.head, model.graph
    units = np.tile(
        [*[head.logit_scale] * len(head.classes), *[0.5**head.fraction_bits] * 4], len(head.strides)
    )
    wanted = np.concatenate([np.resize(one.scales, head.anchor_channels) for one in graph.outputs])
    np.testing.assert_allclose(head.gains * units / 2**head.gain_shift, wanted, rtol=2e-3)


class Remembering(networks.Network):
    states = 1

    def __init__(self, update):
        super().__init__()
        self.update, self.kept, self.head = update, qnn.QuantIdentity(), networks.head(8)

    def forward(self, x, h):
        x = self.stem(x)
        return self.head(self.kept(x + h)), self.update(self, x, h)


def save_remembering(folder, update, state=None):
    network = Remembering(update)
    state = network.zero_state() if state is None else state
    return api.save_model(
        network, folder / "m.onnx", front_end=FrontEnd(grid=networks.GRID), state=state
    )


@pytest.mark.parametrize(
    ("update", "state", "message"),
    [
        (lambda net, x, h: 0.9 * h + x, None, "state_0 is not quantised.*QuantIdentity"),
        (lambda net, x, h: net.kept(x) * 2, None, "not quantised"),
        (lambda net, x, h: x, torch.zeros(1, 8, 1, 1), r"shape \(1, 8, 6, 8\).*\(1, 8, 1, 1\)"),
        (lambda net, x, h: x, torch.ones(1, 8, 6, 8), "starts at zero"),
        (lambda net, x, h: (), None, r"must return \(outputs, new_state\)"),
    ],
)
def test_a_state_that_cannot_stay_on_the_chip_is_refused(update, state, message, tmp_path):
    with pytest.raises(InputError, match=message):
        save_remembering(tmp_path, update, state)
    assert not list(tmp_path.iterdir())


def test_a_state_needs_no_batch_axis_and_a_plain_file_keeps_it(tmp_path):
    model = save_remembering(tmp_path, lambda net, x, h: x, torch.zeros(8, 6, 8))
    assert [state.shape for state in model.graph.states] == [(8, 6, 8)]
    proto = onnx.load(tmp_path / "m.onnx")
    del proto.metadata_props[:]
    onnx.save(proto, tmp_path / "plain.onnx")
    assert api.load_model(tmp_path / "plain.onnx").identity == model.identity


class Vectors(nn.Module):
    """Fully connected layers on states without positions: a peak that decays, and a delay line."""

    classes = None

    def __init__(self):
        super().__init__()
        self.stem, self.pooled = networks.stem(), qnn.QuantIdentity(bit_width=6)
        self.kept, self.last = qnn.QuantIdentity(bit_width=7), qnn.QuantLinear(24, 1)

    def zero_state(self, batch=1, grid=None):
        return (torch.zeros(batch, 8),) * 3

    def forward(self, x, peak, before, earlier):
        x = self.pooled(self.stem(x).mean((2, 3)))
        peak = self.kept(torch.maximum(0.83 * peak, x))
        return self.last(torch.cat([peak, before, earlier], 1)), (peak, x, before)


def test_states_can_be_vectors_and_pass_to_each_other(tmp_path):
    network, model = networks.saved(Vectors, tmp_path)
    graph = model.graph
    assert [state.shape for state in graph.states] == [(8, 1, 1)] * 3
    assert not list(broken_rules(graph))
    ((ours, theirs),) = paired_outputs(
        network, graph, network.zero_state(), random_frames(graph, 20)
    )
    assert np.abs(ours - theirs).mean() < 0.01 * theirs.std()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["pyramid", "convlstm"])
def test_a_file_straight_from_brevitas_is_the_same_model(name, tmp_path):
    network, model = networks.saved(name, tmp_path)
    inputs = torch.zeros(1, *model.graph.input_shape), *map(torch.clone, network.zero_state())
    export_qonnx(
        network, inputs, export_path=str(tmp_path / "plain.onnx"), dynamo=name == "convlstm"
    )
    plain, frames = api.load_model(tmp_path / "plain.onnx"), random_frames(model.graph, 5)
    assert plain.head == model.head
    for a, b in zip(
        *(NetworkModel(one.graph).steps(frames) for one in (plain, model)), strict=True
    ):
        np.testing.assert_array_equal(a[-1], b[-1])
