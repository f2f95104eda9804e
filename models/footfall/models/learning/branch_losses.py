"""The loss of a branched network: its boxes, and what else its recipe asks of it."""

from collections.abc import Sequence
from typing import cast

from torch import Tensor, nn
from torch.nn import functional

from footfall.events.arrays import Size
from footfall.events.labels.bodies import OTHER_SIDE
from footfall.models.data.batches import PERSON
from footfall.models.learning.losses import make_loss
from footfall.models.networks.branches import Branches
from footfall.models.recipe import Recipe
from footfall.spec.body import GAIN, HEIGHT, MASK, POINTS, SWAPPED

_LEAST_CELLS = 10
_NAMED = 0.75


class BranchedLoss(nn.Module):
    """With a forecast this is the survey's Eq. 11: the same loss again, on the next window."""

    def __init__(self, recipe: Recipe, grid: Size) -> None:
        super().__init__()
        self.boxes, self._scales = make_loss(recipe, grid), len(recipe.output_shapes(grid))
        branches = cast(Branches, recipe.branches)
        self._body_stride = branches.strides[branches.fine] if branches.body else 0

    def forward(self, outputs: Sequence[Tensor], boxes: Tensor, first: Tensor) -> Tensor:
        """`first` says for each window and lane whether a recording begins there.

        The rows of the outputs and of `boxes` are in that order too.
        """
        rows, boxes, extras = boxes, boxes[..., :5], list(outputs[self._scales :])
        loss = self.boxes(outputs[: self._scales], boxes)
        if self._body_stride:
            loss = loss + body_loss(extras.pop(0), rows, self._body_stride)
        follows = ~first[1:].flatten()
        if extras and follows.any():
            made = [each[: len(follows)][follows] for each in extras]
            share = follows.sum() / first.numel()
            loss = loss + share * self.boxes(made, boxes[first.shape[1] :][follows])
        return loss


def body_loss(output: Tensor, rows: Tensor, stride: int) -> Tensor:
    """Of a map of bodies. `rows` are a batch's boxes, each followed by its `body_targets`."""
    low, high = rows[..., :2], rows[..., 2:4]
    places = (low + high) / (stride * rows.new_tensor(output.shape[:1:-1])) - 1
    read = functional.grid_sample(output, places[:, None], "bilinear", "border", False)
    people = (rows[..., 4] == PERSON) & (high[..., 1] - low[..., 1] >= _LEAST_CELLS)
    read, sizes, targets = read[:, :, 0].mT[people], (high - low)[people], rows[people][:, 5:]
    known, targets = ~targets.isnan(), targets.nan_to_num()

    def mean(errors: Tensor, channel: int) -> Tensor:
        return (errors * known[:, channel]).sum() / (known[:, channel].sum() + 1)

    points, wanted = (each[:, POINTS].unflatten(1, (-1, 2)) for each in (read, targets))
    shares = (sizes / sizes.amax(1, keepdim=True))[:, None]
    straight, crossed = (
        # Someone at the frame's edge can have keypoints many boxes away.
        ((points - each.clamp(-2 * GAIN, 2 * GAIN)).abs() * shares).sum((1, 2))
        for each in (wanted, wanted[:, OTHER_SIDE])
    )
    # Events often leave it open which side is which. Held to the names alone, a network would put
    # both legs between the two. So the pose counts in part either way round.
    named = crossed.where(read[:, SWAPPED] > 0, straight)
    pose = _NAMED * named + (1 - _NAMED) * straight.minimum(crossed)
    sides = functional.binary_cross_entropy_with_logits(
        read[:, SWAPPED], (crossed < straight).float(), reduction="none"
    )
    height = (read[:, HEIGHT] - targets[:, HEIGHT]).abs()
    mask = functional.binary_cross_entropy_with_logits(
        read[:, MASK], targets[:, MASK], reduction="none"
    )
    return mean(pose / 8 + sides, 0) + mean(height, HEIGHT) / 5 + 2 * mean(mask.mean(1), MASK.start)
