"""`footfall train`, on networks small enough to train in seconds."""

import logging
from functools import partial
from itertools import chain

import numpy as np
import pytest
import torch

from footfall import api
from footfall.api.evaluation import evaluate
from footfall.api.training import train
from footfall.cli.main import main
from footfall.events.arrays import LABEL, Events, Size
from footfall.events.datasets import find_labelled
from footfall.events.errors import InputError
from footfall.events.writers import write_events
from footfall.models.agreement import tensors_in
from footfall.models.data.recorded import labelled_runs
from footfall.models.networks.architecture import recover
from footfall.runner.models import load_model
from footfall.scenes.rng import Rng
from footfall.spec.front_end import FrontEnd
from tests.compiler.branching_networks import GRID, Gru, Pyramid

TINY = """
task = "{task}"
front_end = {{ grid = [48, 32] }}
[network]
weight_bits = {bits}
activation_bits = {bits}
layers = [{{ channels = 16, stride = 2 }}, {{ channels = 16, stride = 2 }}, {{ channels = 16 }}]
[training]
steps = 30
batch = 8
fresh = 2
validation = 25
"""


@pytest.fixture(autouse=True)
def few_points(monkeypatch):
    monkeypatch.setattr("footfall.models.learning.run.POINTS", 2)


def recipe_file(folder, task="boxes", bits=4, more=""):
    (path := folder / "recipe.toml").write_text(TINY.format(task=task, bits=bits) + more)
    return path


def write_bars(path, seed, windows=12):
    """A recording of an upright bar that jumps about, labelled as a person."""
    rng, chunks, boxes = np.random.default_rng(seed), [], []
    for end in range(40_000, 40_000 * (windows + 1), 40_000):
        x, y, t = rng.integers(80), rng.integers(30), np.linspace(end - 40_000, end - 1, 1500)
        xs, ys = rng.integers(x, x + 16, 1500), rng.integers(y, y + 32, 1500)
        chunks.append(Events.of(t, xs, ys, rng.integers(2, size=1500)))
        boxes.append((end, x, y, 16, 32, 0, 0, 1))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_events(path, chunks, Size(96, 64))
    np.save(path.with_name(f"{path.stem}_bbox.npy"), np.array(boxes, LABEL))
    return chunks


@pytest.mark.parametrize(("task", "bits"), [("boxes", 4), ("presence", 1)])
def test_the_seed_decides_the_model_and_the_workers_do_not(tmp_path, task, bits):
    recipe = recipe_file(tmp_path, task, bits)
    first, again, other = (
        train(recipe, tmp_path / "m.onnx", seed=seed, workers=workers).model.identity
        for seed, workers in [(1, 0), (1, 1), (2, 0)]
    )
    assert first == again != other == load_model(tmp_path / "m.onnx").identity
    assert {path.name for path in tmp_path.iterdir()} == {"recipe.toml", "m.onnx", "m_curves.png"}


@pytest.mark.parametrize("share", [0.2, 0.9], ids=["quantised", "draft"])
def test_an_interrupted_run_goes_on(tmp_path, share):
    recipe, output = recipe_file(tmp_path, more=f"draft_share = {share}"), tmp_path / "m.onnx"

    def interrupt(done):
        if done > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(recipe, output, workers=0, progress=interrupt)
    assert not output.exists()
    with pytest.raises(InputError, match="another recipe, seed"):
        train(recipe, output, workers=0, seed=5)
    reported = []
    outcome = train(recipe, output, workers=0, progress=reported.append)
    assert reported == [1]
    assert [point.step for point in outcome.curve] == [20, 30]


def test_a_timed_run_ends(tmp_path):
    outcome = train(recipe_file(tmp_path), tmp_path / "m.onnx", minutes=0.01, workers=0)
    assert outcome.curve[-1].done == 1


def test_fine_tuning_learns_the_training_split(tmp_path, caplog):
    for seed, name in enumerate(["train/a", "train/b", "train/c", "val/d", "test/e"]):
        write_bars(tmp_path / "data" / f"{name}.npz", seed)
    train(recipe_file(tmp_path), tmp_path / "base.onnx", workers=0)
    (tuning := tmp_path / "tune.toml").write_text(
        'start = "base.onnx"\n[training]\nbatch = 16\nfresh = 2\nrate = 0.03\n'
        "simulated_share = 0\nvalidation = 25"
    )
    logger = logging.getLogger("footfall.api.training")
    logger.addHandler(caplog.handler)
    with caplog.at_level(logging.INFO, logger.name):
        before, after = (
            train(tuning, tmp_path / "m.onnx", data=[tmp_path / "data"], steps=steps, workers=0)
            for steps in (1, 150)
        )
    logger.removeHandler(caplog.handler)
    assert "learning from 3 recordings, and validating on 1 more" in caplog.text
    assert before.curve[-1].figure < 0.5 < 0.8 < after.curve[-1].figure
    assert after.model.frame_identity == load_model(tmp_path / "base.onnx").frame_identity


def test_fine_tuning_starts_from_the_shipped_weights(tmp_path, data):
    (tuning := tmp_path / "tune.toml").write_text("training = { batch = 2, validation = 4 }")
    pedro = [data / "formats" / "pedro"]
    model = train(tuning, tmp_path / "m.onnx", start="yolo", data=pedro, steps=1, workers=0).model
    for tuned, shipped in zip(recover(model)[1], recover(load_model("yolo"))[1], strict=True):
        assert np.array_equal(tuned.weights, shipped.weights)


def test_labelled_windows_hold_their_own_events(tmp_path):
    chunks = write_bars(tmp_path / "a.npz", 0)
    runs = labelled_runs(find_labelled([tmp_path])[0], 40_000, 100, Rng(0), length=5)
    assert [len(run) for run in runs] == [5, 5, 2]
    for number, (moment, chunk) in enumerate(zip(chain(*runs), chunks, strict=True)):
        assert moment.events == Events(chunk.t - 40_000 * number, chunk.x, chunk.y, chunk.p)
        assert moment.boxes["x"].tolist() == [chunk.x.min()]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("steps = 30", "step = 30", "'step'"),
        ("steps = 30", "steps = 0", "steps takes a whole number from 1"),
        ("steps = 30", "steps = ", "line 9"),
        ("fresh = 2", "rate = 7.0", "rate takes 0 to 1"),
        ('"boxes"', '"cars"', "task takes boxes or presence"),
        ("channels = 16 }", "channels = 16, kernel = 99 }", "kernel takes 1 to 8"),
        ("channels = 16 }", "channels = 16, kernel = 8, pool = 8, padding = 0 }", "to nothing"),
        ("channels = 16 }", "channels = 16, kernel = 5, padding = 0 }", "pad the convolutions"),
        ("weight_bits = 4", "weight_bits = 1", "needs binary activations"),
        ("weight_bits = 4", "split = 3", "Change split"),
        ("[network]", 'start = "yolo"\n[network]', "brings its own"),
    ],
)
def test_a_bad_recipe_is_refused_with_its_cause(tmp_path, capsys, old, new, cause):
    recipe = recipe_file(tmp_path)
    recipe.write_text(recipe.read_text().replace(old, new))
    with pytest.raises(SystemExit, match="2"):
        main(["train", str(recipe), "-o", str(tmp_path / "m.onnx")])
    message = capsys.readouterr().err
    assert str(recipe) in message and cause in message


def test_inputs_and_foreign_checkpoints_are_not_overwritten(tmp_path):
    recipe = recipe_file(tmp_path)
    with pytest.raises(InputError, match="replace an input"):
        train(recipe, recipe)
    (tmp_path / "m.onnx.checkpoint").write_text("notes")
    with pytest.raises(InputError, match="not a checkpoint"):
        train(recipe, tmp_path / "m.onnx", workers=0)


def test_a_memory_is_trained_saved_and_trained_further(tmp_path):
    recipe = recipe_file(tmp_path, more="unroll = 2\ndraft_share = 0.3\nrate = 0.05")
    recipe.write_text(
        recipe.read_text().replace("channels = 16 }", "channels = 16, memory = true }")
    )
    first = train(recipe, tmp_path / "m.onnx", workers=0).model
    small = {"batch": 2, "validation": 1, "rate": 0}
    again = train("finetune", tmp_path / "n.onnx", start=first, steps=1, training=small, workers=0)
    before, after = recover(first)[2], recover(again.model)[2]
    assert all(map(np.array_equal, before, after))


def test_fixed_layers_reach_the_model_and_the_memory_learns(tmp_path, monkeypatch):
    more = (
        "unroll = 2\ndraft_share = 1\nmemory_share = 0.8\nrounding_share = 0.7\ndraft_rate = 0.05"
    )
    recipe, output = recipe_file(tmp_path, more=more), tmp_path / "m.onnx"
    recipe.write_text(
        recipe.read_text().replace("channels = 16 }", "channels = 16, memory = true }")
    )
    run = partial(train, recipe, output, steps=60, workers=0)
    monkeypatch.setattr("footfall.models.learning.run.POINTS", 6)

    def interrupt(done):
        if done > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(progress=interrupt)
    saved = torch.load(tmp_path / "m.onnx.checkpoint")["network"]
    _, numbers, memory = recover(run().model)
    same = [np.array_equal(saved[f"weights.{n}"], new.weights) for n, new in enumerate(numbers)]
    assert same == (saved["rounded_at"] > 0).tolist() and same[0] and same[-1] and not same[-2]
    assert len(set(memory.gate_bias)) > 1


@pytest.mark.parametrize("kind", [Pyramid, Gru])
def test_a_module_of_your_own_learns_what_its_model_then_finds(tmp_path, kind):
    for seed, name in enumerate(["train/a", "train/b", "train/c", "val/d"]):
        write_bars(tmp_path / "data" / f"{name}.npz", seed)
    torch.manual_seed(0)
    network, output = kind(), tmp_path / "m.onnx"
    settings = {"batch": 16, "unroll": 2, "fresh": 2, "simulated_share": 0, "validation": 25}
    shape = {"front_end": FrontEnd(grid=GRID), "state": network.zero_state()}
    outcome = train(
        network, output, data=[tmp_path / "data"], steps=120, training=settings, workers=0, **shape
    )
    assert min(evaluate(tmp_path / "data", model=output)["ap50"], outcome.curve[-1].figure) > 0.5
    recording, anything = tmp_path / "data" / "val" / "d.npz", api.Options(min_score=0.01)
    frame = torch.tensor(next(api.frames(recording, model=output)).frame[None]).float()
    given = tensors_in(network.eval()(frame, *network.zero_state()))
    logits = [each[0, 0].max().detach() for each in given[: len(outcome.model.graph.outputs)]]
    best = next(api.detect(recording, model=output, options=anything)).boxes[0]
    assert best.score == pytest.approx(max(logits).sigmoid().item(), abs=0.02)


def test_a_module_that_cannot_be_compiled_is_refused_before_training(tmp_path):
    with pytest.raises(InputError):
        train(torch.nn.Conv2d(2, 5, 3), tmp_path / "m.onnx", steps=10**9)
    with pytest.raises(InputError, match="no 'rates'"):
        train(recipe_file(tmp_path), tmp_path / "m.onnx", training={"rates": 1})
