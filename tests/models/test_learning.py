"""Labels stay on their people through views and augmentation, and losses mean what heads do."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from footfall.events.arrays import LABEL, Events, Size
from footfall.golden.boxes import find_boxes
from footfall.models.architecture import output_shape
from footfall.models.losses import make_loss
from footfall.models.pool import Pool
from footfall.models.recipe import read_recipe, recipe_path
from footfall.models.samples import (
    IGNORED,
    MAX_BOXES,
    PERSON,
    Moment,
    Samples,
    plain_sample,
    varied_sample,
)
from footfall.runner.models import load_model
from footfall.scenes.rng import Rng
from footfall.spec.front_end import FrontEnd
from footfall.spec.view import View

FRONT_END = FrontEnd()
CPU = torch.device("cpu")


def labels(*boxes):
    return np.array([(40_000, *box, 0, 0, 1) for box in boxes], LABEL)


def rectangle(x, y, w, h):
    """A window in which only this box fires, far above any noise."""
    rng, count = np.random.default_rng(0), 60 * w * h
    t = np.sort(rng.integers(40_000, size=count))
    events = Events.of(t, rng.integers(x, x + w, count), rng.integers(y, y + h, count), t % 2)
    return Moment(events, Size(346, 260), 40_000, labels((x, y, w, h)), labels())


def assert_box_is_on_the_bright_cells(frame, box, least):
    rows, columns = np.nonzero(frame.max(axis=0) >= least)
    if box[4] == PERSON:
        found = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert np.abs(found - box[:4]).max() <= 1.5


def batch(*boxes):
    rows = torch.zeros(1, MAX_BOXES, 5)
    rows[0, : len(boxes)] = torch.tensor(boxes, dtype=torch.float32).reshape(-1, 5)
    return rows


@given(st.integers(0, 300), st.integers(0, 200), st.integers(0, 10**6))
def test_views_keep_boxes_on_their_events(x, y, seed):
    frames, boxes = varied_sample(rectangle(x, y, 20, 50), FRONT_END, Rng(seed), crop=True)
    assert_box_is_on_the_bright_cells(frames[0], boxes[0, 0], 4)
    assert boxes[0, 0, 4] or frames.max() < 5


def test_people_beyond_the_limit_become_one_ignore_region():
    crowd = labels(*[(10 * n, n, 8, 50) for n in range(30)])
    boxes = plain_sample(rectangle(0, 0, 5, 5)._replace(boxes=crowd), FRONT_END).boxes[0]
    assert boxes[:, 4].tolist() == [PERSON] * (MAX_BOXES - 1) + [IGNORED]
    assert boxes[-1, [0, 2]] == pytest.approx(np.array([150, 298]) * 144 / 346)


def test_the_pool_moves_boxes_with_their_frames():
    torch.manual_seed(0)
    pool = Pool(FRONT_END, 10, CPU)
    pool.add(Samples.join(plain_sample(rectangle(x, 9, 24, 70), FRONT_END) for x in (0, 100)))
    frames, boxes = (each.numpy() for each in pool.draw(200))
    for frame, rows in zip(frames, boxes, strict=True):
        assert_box_is_on_the_bright_cells(frame, rows[0], 1)
    assert set(boxes[:, 0, 4]) == {PERSON, IGNORED}
    assert boxes[:, 0, 0].min() == 0 and boxes[:, 0, 2].max() == 144


def test_the_pool_keeps_the_latest_frames():
    pool = Pool(FRONT_END, 3, CPU)
    for value in range(1, 6):
        pool.add(Samples(np.full((1, 2, 112, 144), value, np.uint8), batch().numpy()))
    assert set(pool.draw(100)[0].amax((1, 2, 3)).tolist()) == {3, 4, 5}


def fitted_output(name, boxes):
    """The output that the loss likes best."""
    recipe = read_recipe(recipe_path(name), load_model)
    output = torch.zeros(1, *output_shape(recipe.blocks, recipe.front_end.frame)).requires_grad_()
    loss, adam = make_loss(recipe), torch.optim.Adam([output])
    for step in range(250):
        adam.param_groups[0]["lr"] = 0.3 * (1 - step / 250)
        adam.zero_grad()
        loss(output, boxes).backward()
        adam.step()
    return recipe, output.detach()[0]


def test_the_box_loss_is_least_where_the_decoder_gives_the_labels():
    # The second lies between two columns of anchors, and the third at the grid's corner.
    people = [(20, 10, 50, 90), (70, 40, 74, 52), (130, 60, 144, 112)]
    recipe, output = fitted_output("yolo", batch(*[(*box, PERSON) for box in people]))
    head, grid = recipe.head, recipe.front_end.grid
    values = (output / head.logit_scale).round().int().numpy()
    found = find_boxes(values, head, grid, View.of(grid), head.min_logit(0.5))
    assert sorted((x, y, x + w, y + h) for x, y, w, h, _ in found) == people


def test_ignore_regions_teach_nothing():
    _, output = fitted_output("yolo", batch((0, 0, 48, 112, IGNORED)))
    assert (output[::5, :, :3] == 0).all() and (output[::5, :, 3:] < -1).all()
    assert (fitted_output("presence", batch((0, 0, 80, 40, IGNORED)))[1] == 0).all()


def test_presence_fires_only_where_it_sees_a_person():
    _, output = fitted_output("presence", batch((0, 10, 4, 30, PERSON)))
    assert output[0, :, 0].max() > 2 and output[0, :, -1].max() < -2
    assert fitted_output("presence", batch())[1].max() < -2
