"""The loss of a branched network: its boxes, and what else its recipe asks of it."""

from collections.abc import Sequence

from torch import Tensor, nn

from footfall.events.arrays import Size
from footfall.models.learning.losses import make_loss
from footfall.models.recipe import Recipe


class BranchedLoss(nn.Module):
    """With a forecast this is the survey's Eq. 11: the same loss again, on the next window."""

    def __init__(self, recipe: Recipe, grid: Size) -> None:
        super().__init__()
        self.boxes, self._scales = make_loss(recipe, grid), len(recipe.output_shapes(grid))

    def forward(self, outputs: Sequence[Tensor], boxes: Tensor, first: Tensor) -> Tensor:
        """`first` says for each window and lane whether a recording begins there.

        The rows of the outputs and of `boxes` are in that order too.
        """
        loss = self.boxes(outputs[: self._scales], boxes)
        follows = ~first[1:].flatten()
        if (forecasts := outputs[self._scales :]) and follows.any():
            made = [each[: len(follows)][follows] for each in forecasts]
            loss = loss + self.boxes(made, boxes[first.shape[1] :][follows])
        return loss
