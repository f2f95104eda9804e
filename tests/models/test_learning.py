"""The losses mean what the heads do."""

import torch

from footfall.golden.boxes import find_boxes
from footfall.models.data.batches import IGNORED, PERSON
from footfall.models.data.clips import MAX_BOXES
from footfall.models.learning.losses import make_loss
from footfall.models.networks.architecture import output_shape
from footfall.models.recipe import read_recipe, recipe_path
from footfall.runner.models import load_model
from footfall.spec.view import View


def batch(*boxes):
    rows = torch.zeros(1, MAX_BOXES, 5)
    rows[0, : len(boxes)] = torch.tensor(boxes, dtype=torch.float32).reshape(-1, 5)
    return rows


def fitted_output(name, boxes):
    """The output that the loss likes best."""
    recipe = read_recipe(recipe_path(name), load_model)
    output = torch.zeros(1, *output_shape(recipe.blocks, recipe.front_end.frame)).requires_grad_()
    loss, adam = make_loss(recipe, recipe.front_end.grid), torch.optim.Adam([output])
    for step in range(250):
        adam.param_groups[0]["lr"] = 0.3 * (1 - step / 250)
        adam.zero_grad()
        loss([output], boxes).backward()
        adam.step()
    return recipe, output.detach()[0]


def test_the_box_loss_is_least_where_the_decoder_gives_the_labels():
    # The second lies between two columns of anchors, and the third at the grid's corner.
    people = [(20, 10, 50, 90), (70, 40, 74, 52), (178, 92, 192, 144)]
    recipe, output = fitted_output("yolo", batch(*[(*box, PERSON) for box in people]))
    head, grid = recipe.head, recipe.front_end.grid
    values = (output / head.logit_scale).round().int().numpy()
    found = find_boxes(values, head, grid, View.of(grid), head.min_logit(0.5))
    assert sorted((x, y, x + w, y + h) for x, y, w, h, *_ in found) == people


def test_ignore_regions_teach_nothing():
    _, output = fitted_output("yolo", batch((0, 0, 48, 144, IGNORED)))
    assert (output[::5, :, :3] == 0).all() and (output[::5, :, 3:] < -1).all()
    assert (fitted_output("presence", batch((0, 0, 80, 40, IGNORED)))[1] == 0).all()


def test_presence_fires_only_where_it_sees_a_person():
    _, output = fitted_output("presence", batch((0, 10, 4, 30, PERSON)))
    assert output[0, :, 0].max() > 2 and output[0, :, -1].max() < -2
    assert fitted_output("presence", batch())[1].max() < -2
