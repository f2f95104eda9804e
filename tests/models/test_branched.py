"""The recipes that go beyond a chain: their equations, their training and their model files."""

import logging
import re

import numpy as np
import pytest
import torch

from footfall import api
from footfall.cosim.layers import first_difference
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.golden.network import NetworkModel
from footfall.models.agreement import paired_outputs
from footfall.models.data.batches import PERSON
from footfall.models.learning.activity import measure_activity
from footfall.models.learning.branch_losses import BranchedLoss
from footfall.models.networks.architecture import Block, Numbers
from footfall.models.networks.branched import BranchedNetwork
from footfall.models.networks.cells import Attention, ConvLstm, Spiking
from footfall.models.networks.memory import Break
from footfall.models.networks.quantised import QuantisedNetwork
from footfall.models.recipe import read_recipe, recipe_path
from footfall.models.save import save_model
from footfall.vision.runtime import OnnxNetwork
from tests.engines import memories_of
from tests.models.test_training import few_points, write_bars  # noqa: F401

RECIPES = ["convlstm", "spiking", "attention", "attention-sparse"]
GRID = Size(48, 32)


def small(name, folder):
    """A shipped recipe, on a small grid and with four channels a layer."""
    text = re.sub(r"channels = \d+", "channels = 4", recipe_path(name).read_text())
    network = text[text.index("[network]") :]
    (path := folder / f"{name}.toml").write_text(f"[front_end]\ngrid = {list(GRID)}\n{network}")
    return path


def random_frames(count):
    rng, shape = np.random.default_rng(0), (count, 2, GRID.height, GRID.width)
    frames = rng.integers(8, size=shape, dtype=np.uint8) * (rng.random(shape) < 0.3)
    frames[..., 20:] = 0
    return frames


def untrained(name, folder):
    """Its quantised network with every weight at work, and the model of that."""
    torch.manual_seed(0)
    recipe = read_recipe(small(name, folder), api.load_model)
    draft = BranchedNetwork(recipe.branches, 2, recipe.head_shift)
    for weight in (each for each in draft.parameters() if each.dim() == 4):
        weight.data.normal_(std=2)
    for norm in (each for each in draft.modules() if isinstance(each, torch.nn.BatchNorm2d)):
        norm.momentum = 1.0
    draft(torch.from_numpy(random_frames(8)).float())
    network = draft.quantised().eval()
    details = {"front_end": recipe.front_end, "state": network.zero_state(GRID)}
    return network, save_model(network, folder / f"{name}.onnx", head=recipe.head, **details)


def pointwise(weights, bias, shift=0, bits=4):
    """A 1x1 convolution of these whole numbers."""
    weights = np.array(weights, "f4")[..., None, None]
    block = Block(channels=len(weights), kernel=1, padding=0, activation_bits=bits)
    return QuantisedNetwork((block,), [Numbers(weights, np.array(bias, "f4"), shift)])


def value(number):
    return torch.full((1, 1, 1, 1), float(number))


def test_a_step_of_the_convlstm_worked_out():
    cell = ConvLstm(Block(channels=1), 1)
    cell.features, cell.recall = pointwise([[2]], [0]), pointwise([[4]], [0], 1, None)
    cell.gates = pointwise([[1, 0, 0], [0, 1, 2]], [0, 0], 4, None)
    # With x = 4 and h = 2 the candidate is 8 + 4, the input gate 1/4, and the output gate 3/4.
    y, (h, c) = cell.eval()(value(4), value(2), value(6))
    assert (c.item(), h.item(), y.item()) == (0.75 * 6 + 0.25 * 12, 6, 6)
    assert cell(value(0), value(0), value(6.0625))[1][1].item() == 6.0625


def test_the_loss_on_a_gate_worked_out():
    cell = ConvLstm(Block(channels=1), 1)
    cell.features, cell.recall = pointwise([[0]], [0]), pointwise([[0]], [0], 1, None)
    cell.gates = pointwise([[1, 0, 0], [0, 0, 0]], [0, 0], 4, None)
    cell.train()(value(4), value(0), value(0))
    # The gate is at 1/4, over 16 cells of which all, one or none fired. A mean counts one more.
    losses = [cell.gate_loss((torch.arange(16) < n).float().view(1, 1, 4, 4)) for n in (16, 1, 0)]
    assert torch.stack(losses).tolist() == pytest.approx([0.3 * 0.75 / 2, 0, (0.25 + 3 / 16) / 2])


def test_a_neuron_sums_its_responses_and_fires_worked_out():
    cell, potential, seen = Spiking(Block(channels=1), 1), value(0), []
    cell.synapses = pointwise([[2]], [4])
    for spike in (1, 0, 0, 1, 1, 0):
        fired, (potential,) = cell.eval()(value(spike), potential)
        seen.append((fired.item(), potential.item()))
    # Each input adds 2, which then halves. The fifth window reaches 3.125, and 2.5 comes off.
    assert seen == [(0, 2), (0, 1), (0, 0.5), (0, 2.25), (1, 0.5), (0, 0.25)]


def test_a_spike_has_the_gradient_of_a_sigmoid():
    cell, potential = Spiking(Block(channels=1), 1), value(5).requires_grad_()
    cell.synapses = pointwise([[0]], [4])
    cell.train()(value(0), potential)[0].sum().backward()
    assert potential.grad.item() == 0.25 * 0.5


def test_attention_worked_out():
    attention = Attention(Block(channels=1), 1)
    attention.where = pointwise([[1]], [0], 3, None)
    weighed = [attention.eval()(value(8), value(shallow)).item() for shallow in (0, 4, 8, 40)]
    assert weighed == [0, 4, 8, 15]


def test_the_forecast_is_scored_on_the_next_window_of_the_same_recording(tmp_path):
    recipe = read_recipe(small("convlstm", tmp_path), api.load_model)
    loss, boxes = BranchedLoss(recipe, GRID), torch.zeros(4, 1, 5)
    boxes[:, 0] = torch.tensor([[4 + 8 * n, 4, 14 + 8 * n, 28, PERSON] for n in range(4)])
    torch.manual_seed(0)
    now, ahead = ([torch.randn(4, *shape) for shape in recipe.output_shapes(GRID)] for _ in "ab")
    # Two windows in two lanes, of which the second begins anew.
    first = torch.tensor([[True, True], [False, True]])
    expected = loss.boxes(now, boxes) + loss.boxes([each[:1] for each in ahead], boxes[2:3]) / 4
    assert loss([*now, *ahead], boxes, first) == expected


@pytest.mark.parametrize("name", RECIPES)
def test_pytorch_golden_and_onnx_agree_over_a_sequence(name, tmp_path):
    (network, model), frames = untrained(name, tmp_path), random_frames(5)
    for ours, theirs in paired_outputs(network, model.graph, network.zero_state(GRID), frames):
        assert np.array_equal(ours, theirs) and ours.std(axis=0).any()
    golden = list(NetworkModel(model.graph).steps(frames))
    for ours, theirs in zip(golden, OnnxNetwork(model.graph).steps(frames), strict=True):
        assert all(map(np.array_equal, ours, theirs))
    assert not np.array_equal(golden[-1][0], NetworkModel(model.graph).run(frames[-1]))


@pytest.mark.parametrize("name", RECIPES)
def test_windows_taken_together_give_what_they_give_in_turn(name, tmp_path):
    network, frames = untrained(name, tmp_path)[0], torch.from_numpy(random_frames(4)).float()
    firsts, expected = [True, False, True, False], []
    for frame, first in zip(frames, firsts, strict=True):
        if first:
            state = network.zero_state(GRID)
        (boxes, *_), state = network(frame[None], *state)
        expected.append(boxes)
    breaks = [Break(*torch.tensor([[first], [0], [0]]).bool()) for first in firsts]
    (boxes, *_), last = network(frames, *state, breaks=breaks)
    assert torch.equal(boxes, torch.cat(expected)) and all(map(torch.equal, last, state))


@pytest.mark.parametrize("name", RECIPES)
def test_the_rtl_equals_golden_over_a_sequence(name, tmp_path):
    graph = untrained(name, tmp_path)[1].graph
    assert first_difference(graph, memories_of(graph, 4, 4, 4), random_frames(3)) is None


def test_spikes_are_counted_as_pytorch_makes_them(tmp_path):
    (network, model), frames, counts = untrained("spiking", tmp_path), random_frames(2), []
    for layer in network.layers[:-1]:
        layer.register_forward_hook(lambda _, __, given: counts.append(given[0].sum().item()))
    list(paired_outputs(network, model.graph, network.zero_state(GRID), frames))
    neurons = 4 * (24 * 16 + 12 * 8 + 6 * 4 + 3 * 3 * 2)
    assert measure_activity(model.graph, [frames]) == (sum(counts) / 2, neurons, 0)


def test_a_sparse_network_skips_the_work_where_no_event_was(tmp_path):
    graph, frames = untrained("attention-sparse", tmp_path)[1].graph, random_frames(2)
    skipped = [measure_activity(graph, [each]).skipped for each in (frames | 1, frames, frames * 0)]
    assert skipped[0] == 0 and 0.3 < skipped[1] < 0.6 and skipped[2] > 0.9


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipe_trains_through_an_interruption(name, tmp_path, caplog):
    def interrupt(done):
        if done > 0.6:
            raise KeyboardInterrupt

    write_bars(tmp_path / "data/a.npz", 0)
    write_bars(tmp_path / "val/b.npz", 1)
    training = {"batch": 4, "unroll": 2, "fresh": 1, "views": 1, "validation": 10}
    training |= {"draft_share": 0.4, "simulated_share": 0}
    given = {"data": [tmp_path / "data"], "validation": [tmp_path / "val"], "training": training}
    given |= {"recipe": small(name, tmp_path), "output": tmp_path / "m.onnx", "workers": 0}
    with pytest.raises(KeyboardInterrupt):
        api.train(**given, steps=22, progress=interrupt)
    with caplog.at_level(logging.INFO, "footfall"):
        outcome = api.train(**given, steps=22)
    assert "going on from step 20" in caplog.text and "differs" not in caplog.text
    assert ("spikes a validation window" in caplog.text) == (name == "spiking")
    assert outcome.model.graph.states and np.isfinite([point.loss for point in outcome.curve]).all()


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("layers = [{ channels = 4, cell = 'gru' }]", "lstm or lif"),
        ("layers = [{ channels = 4, cell = 'lstm', stride = 2 }]", "stride of 1"),
        ("layers = [{ channels = 4, attend = true }]", "one shallow layer"),
        ("layers = [{ channels = 4, reuse = true }]", "first layer"),
        ("layers = [{ channels = 4, output = true, pool = 2 }]", "no pool"),
        ("layers = [{ channels = 4 }], forecast = true", "with a state"),
        ("layers = [{ channels = 4 }], sparse = 'no'", "true or false"),
    ],
)
def test_a_bad_recipe_is_refused(tmp_path, network, message):
    (path := tmp_path / "bad.toml").write_text(f"network = {{ {network} }}")
    with pytest.raises(InputError, match=message):
        read_recipe(path, api.load_model)
