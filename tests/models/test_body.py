"""The recipe `body`: its labels, its loss, and its model in every command."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from footfall import api
from footfall.events.arrays import Size
from footfall.events.labels.bodies import OTHER_SIDE
from footfall.models.data.batches import PERSON, Batches
from footfall.models.data.pool import Pool
from footfall.models.data.sources import Source
from footfall.models.learning.branch_losses import body_loss
from footfall.models.recipe import read_recipe
from footfall.scenes.rng import Rng
from footfall.spec.body import CHANNELS, GAIN, HEIGHT, MASK, POINTS, body_output
from tests.models.test_branched import small
from tests.models.test_training import few_points  # noqa: F401


def test_batches_hold_the_bodies_of_whole_people(tmp_path):
    recipe = read_recipe(small("body", tmp_path), api.load_model)
    source = Source(recipe=replace(recipe, training=recipe.training.changed({"views": 2})))
    with Pool.open(tmp_path / "frames", recipe.front_end.frame, 1000) as pool:
        pool.add(source.training(0))
        rows = Batches(pool, recipe.front_end, Rng(0), lanes=100).draw().boxes
    assert rows.dtype == np.float32
    bodies = rows[rows[..., 4] == PERSON][:, 5:]
    known = bodies[~np.isnan(bodies).any(axis=1)]
    assert len(bodies) > len(known) > len(bodies) / 2
    head_down = np.median(known[:, 1]) / GAIN
    assert -0.46 < head_down < -0.35 and 1.3 < np.exp(np.median(known[:, HEIGHT]) / GAIN) < 2
    assert 0.35 < known[:, MASK].mean() < 0.75


def test_the_loss_worked_out():
    targets = torch.zeros(MASK.stop)
    targets[POINTS], targets[MASK] = torch.arange(26) / 4, torch.nan
    rows = torch.cat([torch.tensor([12, 4, 28, 20, PERSON]), targets])[None, None]

    def loss(values, swapped=-20.0):
        # Only the position at the box's centre, cell (20, 12), is right.
        output = torch.full((1, CHANNELS, 4, 6), 9.0)
        output[0, :, 1, 2] = torch.cat([values.nan_to_num(), torch.tensor([swapped])])
        return body_loss(output, rows, 8).item()

    taller, crossed = targets.clone(), targets.clone()
    taller[HEIGHT] = 1
    crossed[POINTS] = targets[POINTS].view(13, 2)[OTHER_SIDE].flatten()
    aside = targets + (torch.arange(MASK.stop) == 4)
    # A mean is over one person more than there are.
    losses = [loss(each) for each in (targets, taller, aside)]
    assert losses == pytest.approx([0, 1 / 5 / 2, 1 / 8 / 2], abs=1e-4)
    losses = [loss(crossed, swapped) for swapped in (20.0, 0.0, -20.0)]
    # Each of 24 values is 3 from its twin's.
    misnamed = 0.75 * 24 * 3 / 8
    assert losses == pytest.approx([0, (np.log(2) + misnamed) / 2, (20 + misnamed) / 2], abs=1e-4)


def test_a_trained_model_gives_bodies_in_every_command(footfall, tmp_path):
    training = {"batch": 4, "fresh": 1, "views": 1, "validation": 10}
    outcome = api.train(small("body", tmp_path), "b.onnx", steps=20, training=training, workers=0)
    assert body_output(outcome.model) == 1
    assert body_output(api.load_model("b.onnx", grid=Size(64, 48))) == 1
    api.simulate("a.npz", size=(96, 72), seconds=0.2, bodies=True)
    chosen = "a.npz", "--model", "b.onnx", "--min-score", "0.001"

    def boxes(*more):
        done = footfall("detect", *chosen, *more)
        assert done.status == 0, done.err
        return json.loads(done.out.splitlines()[-1])["boxes"]

    found = boxes("--backend", "golden", "--video", "a.gif")
    assert found == boxes("--backend", "onnx")
    assert found and all(len(box["keypoints"]) == 13 and "outline" in box for box in found)
    assert boxes("--focal", "1000")[0]["distance_m"] > 5 * found[0]["distance_m"]
    assert "outline_iou" in json.loads(footfall("eval", *chosen, "--json").out)
    assert footfall("report", *chosen, "-o", "a.html").status == 0
    boxes("--kinematics")
    refused = footfall("detect", "a.npz", "--kinematics")
    assert refused.status == 2 and "--model body" in refused.err


def test_the_shipped_model_gives_the_same_bodies_on_golden_and_onnx(tmp_path):
    (path,) = api.simulate(tmp_path / "a.npz", seconds=0.4, seed=3, grey=False, bodies=True)
    golden, onnx = (
        [result.boxes for result in api.detect(path, model="body", backend=backend)]
        for backend in ("golden", "onnx")
    )
    assert golden == onnx
    assert api.evaluate(path, model="body", resamples=0)["unsided_keypoints"] > 0.75
