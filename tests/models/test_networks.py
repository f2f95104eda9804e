"""Brevitas, the QONNX executor, ONNX Runtime and the golden model give the same integers."""

import numpy as np
import onnx
import pytest
import torch

from footfall.events.errors import InputError
from footfall.events.open import find_recordings, open_recording
from footfall.golden.front_end.chain import windows
from footfall.golden.network import NetworkModel
from footfall.models.learning.optimiser import Optimiser, Trained, orthogonalise
from footfall.models.learning.validation import integers
from footfall.models.networks.architecture import Block, Field, MemoryNumbers, Numbers, recover
from footfall.models.networks.draft import DraftNetwork, round_layers
from footfall.models.networks.memory import LEAK_PERIOD, Memory
from footfall.models.networks.quantised import QuantisedNetwork
from footfall.models.networks.quantisers import Unsigned
from footfall.models.networks.rounding import Rounder
from footfall.models.networks.winograd import conv2d
from footfall.models.recipe import Recipe, Training, read_recipe, recipe_path
from footfall.models.save import save_model
from footfall.runner.models import SHIPPED, load_model, model_path
from footfall.scenes.samples import sample
from footfall.spec.graph import BIPOLAR, Convolution, Levels
from footfall.spec.settings import Settings
from footfall.vision.runtime import OnnxNetwork
from tests.compiler.qonnx_chains import execute

CHAINS = [name for name in SHIPPED if name != "body"]


def first_frame(chunks, size, front_end):
    return next(windows(chunks, front_end, Settings.of(front_end, size))).frame


def assert_all_agree(network, path, frames):
    """Over these frames as one sequence."""
    model = load_model(path)
    recipe = Recipe(front_end=model.front_end, head=model.head, training=Training())
    golden = np.array(list(NetworkModel(model.graph).steps(frames)))
    assert len(np.unique(golden)) > 3
    assert np.array_equal(integers(network, recipe, frames[None]), golden)
    assert np.array_equal(list(OnnxNetwork(model.graph).steps(frames)), golden)
    if not model.graph.states:
        executed = np.concatenate(execute(onnx.load(path), frames))
        assert np.array_equal(executed / model.graph.outputs[0].scale, golden[:, 0])


def random_draft(name):
    """A draft whose BatchNorm has seen some frames, and those frames."""
    recipe = read_recipe(recipe_path(name), load_model)
    shape = recipe.front_end.frame
    torch.manual_seed(0)
    frames = torch.randint(1 << shape.bits, (4, *shape[:3])) * (torch.rand(4, *shape[:3]) < 0.3)
    draft = DraftNetwork(recipe.blocks, shape.channels, recipe.head_shift)
    draft.weights[-1].data *= 20
    for norm in draft.norms:
        norm.momentum = 1.0
        norm.bias.data.normal_(0, 0.3)
    draft(frames.float())
    return recipe, draft, frames.byte().numpy()


@pytest.mark.parametrize("name", CHAINS)
def test_shipped_models_agree_on_simulated_frames(name):
    model = load_model(name)
    takes = [sample(seed) for seed in range(3)]
    frames = np.stack([first_frame([t.events], t.size, model.front_end) for t in takes])
    assert_all_agree(QuantisedNetwork(*recover(model)), model_path(name), frames)


@pytest.mark.parametrize("name", CHAINS)
def test_shipped_models_agree_on_real_frames(name, data):
    model = load_model(name)
    sets = ("pedro", "walkers", "robe", "street", "empty")
    paths = [path for each in sets for path in find_recordings([data / "real" / each])[:5]]
    recordings = map(open_recording, paths)
    frames = np.stack([first_frame(r.chunks(), r.size, model.front_end) for r in recordings])
    assert_all_agree(QuantisedNetwork(*recover(model)), model_path(name), frames)


@pytest.mark.parametrize("name", CHAINS)
def test_weights_between_levels_are_saved_as_brevitas_rounds_them(name, tmp_path):
    recipe, draft, frames = random_draft(name)
    network = QuantisedNetwork(recipe.blocks, draft.numbers())
    save_model(
        network,
        tmp_path / "m.onnx",
        front_end=recipe.front_end,
        head=recipe.head,
        state=network.zero_state(recipe.front_end.grid),
    )
    assert_all_agree(network, tmp_path / "m.onnx", frames)


@pytest.mark.parametrize("name", CHAINS)
def test_shipped_models_are_those_of_their_recipes(name):
    recipe, model = read_recipe(recipe_path(name), load_model), load_model(name)
    assert (recover(model)[0], model.front_end) == (recipe.blocks, recipe.front_end)
    layers = [layer for layer in model.graph.layers if isinstance(layer, Convolution)]
    weights, activations = (BIPOLAR,) * 2 if name == "presence" else (Levels(-7, 7), Levels(0, 15))
    assert {term.weight_levels for layer in layers for term in layer.terms} == {weights}
    assert {layer.activation.levels for layer in layers if layer.activation} == {activations}


@pytest.mark.parametrize("bits", [1, 8])
def test_folding_batchnorm_keeps_the_function(bits, monkeypatch):
    monkeypatch.setattr("footfall.models.networks.draft.has_bfloat16", lambda _: False)
    torch.manual_seed(1)
    hidden = Block(channels=8, padding=0, pool=2, weight_bits=bits, activation_bits=bits)
    head = Block(channels=1, kernel=1, padding=0, weight_bits=bits, activation_bits=None)
    draft = DraftNetwork((hidden, hidden, head), 2, 3)
    draft.weights[-1].data = torch.randint(2, (1, 8, 1, 1)) * 2.0 - 1
    frames = torch.randint(4, (16, 2, 30, 30)).float()
    for norm in draft.norms:
        norm.momentum = 1.0
        norm.bias.data.normal_(0, 0.5)
    draft(frames)
    expected, folded = (
        draft.eval()(frames),
        QuantisedNetwork(draft.blocks, draft.numbers()).eval()(frames),
    )
    assert (folded - expected).abs().max() <= (1e-5 if bits == 1 else 0.15 * expected.std())


@pytest.mark.parametrize(("short_floats", "error"), [(False, 0), (True, 0.1)])
def test_training_sees_the_sums_of_the_chip(short_floats, error, monkeypatch):
    monkeypatch.setattr("footfall.models.networks.quantised.has_bfloat16", lambda _: short_floats)
    model, take = load_model("nano"), sample(1)
    network = QuantisedNetwork(*recover(model))
    frame = torch.from_numpy(first_frame([take.events], take.size, model.front_end))[None].float()
    exact = network.eval()(frame)
    assert (network.train()(frame) - exact).abs().mean() <= error * exact.std()


@pytest.mark.parametrize("stride", [1, 2])
def test_rounding_for_the_inputs_beats_rounding_to_the_nearest(stride):
    torch.manual_seed(0)
    block = Block(channels=8, stride=stride)
    x = torch.conv2d(torch.randn(64, 3, 12, 12), torch.randn(16, 3, 3, 3), padding=1).relu()
    weights, rounder = torch.randn(8, 16, 3, 3, requires_grad=True), Rounder(block, 16)
    for _ in range(8):
        rounder.watch(x, sums := torch.conv2d(x, weights, None, stride, 1))
        sums.sum().backward()
    found = rounder.rounded(Numbers(weights.detach().numpy(), np.zeros(8, "f4"), 0), range(4))
    assert found.shift in (1, 2) and set(found.weights.flat) <= set(range(-7, 8))
    ours = torch.conv2d(
        x, *(torch.from_numpy(each) / 2**found.shift for each in found[:2]), stride, 1
    )
    nearest = torch.conv2d(x, (weights * 2).round().clamp(-7, 7) / 2, None, stride, 1)
    assert (ours - sums).square().mean() < 0.6 * (nearest - sums).square().mean()


def test_a_draft_whose_layers_are_all_fixed_gives_the_integers_of_its_model(monkeypatch):
    monkeypatch.setattr("footfall.models.networks.draft.has_bfloat16", lambda _: False)
    recipe, draft, frames = random_draft("yolo")
    assert round_layers(draft, 1) and not round_layers(draft, 1)
    draft.remember()
    frame = torch.from_numpy(frames[:1]).float()
    outputs = []
    for network in draft, QuantisedNetwork(recipe.blocks, draft.numbers(), draft.memory.numbers()):
        with torch.no_grad():
            _, state = network.eval()(frame, *network.zero_state(recipe.front_end.grid))
            outputs.append(network(frame, *state)[0])
    assert outputs[0].std() > 0.1 and torch.equal(*outputs)


def test_the_field_is_what_an_output_depends_on():
    blocks = (Block(channels=1, kernel=5, stride=2, padding=3), Block(channels=1, pool=2))
    x = cells = torch.ones(1, 1, 60, 60, requires_grad=True)
    for block in blocks:
        kernel = torch.ones(1, 1, block.kernel, block.kernel)
        x = torch.conv2d(x, kernel, None, block.stride, block.padding)
        x = torch.nn.functional.avg_pool2d(x, block.pool)
    x[0, 0, 5, 5].backward()
    first, stride, size = Field.of(blocks)
    seen = cells.grad[0, 0].sum(0).nonzero().flatten().tolist()
    assert seen == list(range(first + 5 * stride, first + 5 * stride + size))


def test_a_model_with_float_scales_is_not_fine_tuned(tmp_path):
    from brevitas.nn import QuantConv2d

    model = save_model(QuantConv2d(2, 1, 3, bias=False), tmp_path / "foreign.onnx")
    with pytest.raises(InputError, match="cannot describe"):
        recover(model)


def test_orthogonalising_ignores_padding():
    torch.manual_seed(0)
    matrix = torch.randn(1, 6, 20)
    padded = orthogonalise(torch.nn.functional.pad(matrix, (0, 9, 0, 4)))
    assert torch.allclose(padded[:, :6, :20], orthogonalise(matrix), atol=0.05)
    assert (torch.linalg.svdvals(padded[0, :6]) - 1).abs().max() < 0.35


def test_the_optimiser_finds_a_minimum():
    torch.manual_seed(0)
    parameters = [torch.zeros(shape, requires_grad=True) for shape in [(4, 2, 3, 3), (6, 5), (7,)]]
    targets = [torch.randn_like(parameter) for parameter in parameters]
    optimiser = Optimiser(Trained(p, 1, orthogonal=p.dim() > 1) for p in parameters)
    for step in range(300):
        loss = sum((p - t).square().mean() for p, t in zip(parameters, targets, strict=True))
        optimiser.step(loss, 0.05 * (1 - step / 300))
    assert loss < 1e-3


@pytest.mark.parametrize("size", [(1, 1), (4, 8), (9, 13)])
def test_winograd_gives_the_direct_sums_and_gradients(size):
    torch.manual_seed(0)
    shapes = [(3, 32, *size), (40, 32, 3, 3), (40,)]
    inputs = [torch.randn(shape, requires_grad=True) for shape in shapes]
    direct, fast = (each(*inputs, 1, 1) for each in (torch.conv2d, conv2d))
    gradient = torch.randn_like(direct)
    torch.testing.assert_close(
        *([y, *torch.autograd.grad(y, inputs, gradient)] for y in (fast, direct)), atol=2e-3, rtol=0
    )


@pytest.mark.parametrize(("bits", "step"), [(4, 1.0), (8, 1 / 16)])
def test_training_rounds_as_brevitas_does(bits, step):
    x, rounding = torch.arange(-8, 4 << bits + 1) * step / 4, Unsigned(bits, step)
    assert torch.equal(rounding.train()(x), rounding.eval()(x))


def test_a_shut_gate_holds_the_memory_but_for_its_leak():
    block = Block(channels=2, memory=True)
    numbers = MemoryNumbers.blank(Numbers(np.zeros((2, 2, 3, 3), "f4"), np.zeros(2, "f4"), 4))
    numbers.gate_bias[:] = -100
    memory = Memory(block, 4, numbers).eval()
    start, x = torch.tensor([15.0, 4.0]).view(1, 2, 1, 1), torch.ones(1, 2, 1, 1)
    h, clock, held = start, torch.zeros(1, 1, 1, 1), []
    with torch.no_grad():
        for _ in range(2 * LEAK_PERIOD):
            h, clock = memory.write(x, x, h, clock)
            held.append((h.flatten() * 16).tolist())
    assert held == [[240, 64]] * (LEAK_PERIOD - 1) + [[225, 60]] * LEAK_PERIOD + [[211, 56]]
    assert torch.equal(memory.aged(start, torch.tensor([2 * LEAK_PERIOD])), h)
