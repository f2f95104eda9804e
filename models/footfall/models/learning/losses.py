"""What the networks learn from."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy
from torch.nn.functional import softplus

from footfall.events.arrays import Size
from footfall.models.data.batches import IGNORED, PERSON, VACATED
from footfall.models.recipe import Recipe
from footfall.spec.heads import BoxHead

_ANCHORS_TALL = 6
_RARITY = 1.5
_LEAST_HEIGHT = 7
_FALSE_LOGIT = -0.85
"""A box on nothing that scores 0.3 or more is a hard negative."""
_NEGATIVE_WEIGHT, _VACATED_WEIGHT = 0.5, 4.0
"""A box that a memory leaves behind someone stays for minutes, so it costs more than another."""
_SHARING = 0.7
"""A person with n anchors gives each a weight of n**-0.7, so small people count almost fully."""


def make_loss(recipe: Recipe, grid: Size) -> nn.Module:
    """A function of the network's outputs and a batch's boxes, for frames of this `grid`."""
    if isinstance(recipe.head, BoxHead):
        return BoxLoss(recipe, recipe.head, grid)
    return PresenceLoss(recipe, grid)


class BoxLoss(nn.Module):
    """Quality focal loss (Li et al., 2020) on scores, so a score estimates its box's IoU, and GIoU.

    The anchors around a person's centre answer for that person; there is always at least one.
    Of several scales, the one whose anchors are nearest to a sixth of their height apart does.
    """

    anchors: Tensor
    spacing: Tensor
    corner: Tensor
    mistaken: Tensor
    """Which frames of the latest batch had a box where there is nobody."""

    def __init__(self, recipe: Recipe, head: BoxHead, grid: Size) -> None:
        super().__init__()
        self._cells, anchors, spacing = recipe.distance_cells, [], []
        for (_, rows, columns), stride in zip(
            recipe.output_shapes(grid), head.strides, strict=False
        ):
            sides = (rows, columns, head.split, head.split)
            row, column, down, across = torch.meshgrid(*map(torch.arange, sides), indexing="ij")
            index = torch.stack([column * head.split + across, row * head.split + down], -1)
            anchors.append((index.reshape(-1, 2) + 0.5) * stride / head.split)
            spacing.append(torch.full((row.numel(),), stride / head.split))
        self.register_buffer("anchors", torch.cat(anchors))
        self.register_buffer("spacing", torch.cat(spacing))
        self.register_buffer("corner", torch.tensor(grid).float())

    def forward(self, outputs: Sequence[Tensor], boxes: Tensor) -> Tensor:
        output = torch.cat(
            [each.permute(0, 2, 3, 1).reshape(len(each), -1, 5) for each in outputs], 1
        )
        logits, distances = output[..., 0], output[..., 1:] * self._cells
        low, high = self.anchors - distances[..., :2], self.anchors + distances[..., 2:]
        target, weight, negative, clear = self._assign(boxes)
        self.mistaken = ((logits > _FALSE_LOGIT) & clear).any(1)
        target_low, target_high = target[..., :2], target[..., 2:]
        # The decoder clips boxes to the grid, so passing an edge that the person touches is free.
        low = torch.where(target_low <= 0, low.clamp(min=0), low)
        high = torch.where(target_high >= self.corner, high.minimum(self.corner), high)

        shared = _area(high.minimum(target_high) - low.maximum(target_low))
        union = _area(high - low) + _area(target_high - target_low) - shared + 1e-3
        hull = _area(high.maximum(target_high) - low.minimum(target_low)) + 1e-3
        iou = shared / union
        # GIoU has no gradient for a box that is inside out, and the plain distance has.
        error = (low - target_low).abs() + (high - target_high).abs()
        distance = (error / (target_high - target_low + self.spacing[:, None])).mean(-1)
        placing = (2 - iou - union / hull + distance / 2) * weight

        quality = iou.detach() * (weight > 0)
        focus = (logits.sigmoid() - quality).square()
        scoring = cross_entropy(logits, quality, reduction="none") * focus
        scoring = scoring * torch.where(weight > 0, weight, negative)
        return (scoring.sum() * 2 + placing.sum()) / (weight.sum() + 1)

    def _assign(self, boxes: Tensor) -> tuple[Tensor, ...]:
        """Each anchor's box, its weights as a positive and as a negative, and whether it lies
        outside every box."""
        left, top, right, bottom, kind = boxes[..., None].unbind(2)
        across = (self.anchors[:, 0] - (left + right) / 2).abs()
        down = (self.anchors[:, 1] - (top + bottom) / 2).abs()
        width, height, least = right - left, bottom - top, self.spacing * 0.65
        reach = torch.maximum(
            across / (width * 0.3).clamp(min=least), down / (height * 0.2).clamp(min=least)
        )
        misfit = (height.clamp(min=1) / (self.spacing * _ANCHORS_TALL)).log().abs()
        suited = misfit == misfit.amin(2, keepdim=True)
        nearest, owner = torch.where((kind == PERSON) & suited, reach, 2).min(1)
        positive = (nearest < 1).float()
        shares = torch.zeros_like(boxes[..., 0]).scatter_add_(1, owner, positive).gather(1, owner)
        target = boxes[..., :4].gather(1, owner[..., None].expand(-1, -1, 4))
        inside = (across < (width / 2).clamp(min=least)) & (down < (height / 2).clamp(min=least))
        ignored = (inside & (kind == IGNORED) | (reach < 1) & (kind == PERSON)).any(1)
        clear = ~(inside & (kind != 0) & (kind != VACATED)).any(1)
        vacated = clear & (inside & (kind == VACATED)).any(1)
        negative = torch.where(vacated, _VACATED_WEIGHT, _NEGATIVE_WEIGHT) * ~ignored
        return target, positive * shares.clamp(min=1) ** -_SHARING, negative, clear


def _area(sides: Tensor) -> Tensor:
    width, height = sides.clamp(min=0).unbind(-1)
    return width * height


class PresenceLoss(nn.Module):
    """Outputs learn to fire on a person's centre, and the best of them to decide for the frame.

    The first part teaches much from each frame. The second is what the chip is judged by.
    """

    centres: Tensor

    def __init__(self, recipe: Recipe, grid: Size) -> None:
        super().__init__()
        (_, rows, columns), field = recipe.output_shapes(grid)[0], recipe.field
        self._stride, self._reach, self._grid = field.stride, field.size / 3, grid
        index = torch.cartesian_prod(torch.arange(rows), torch.arange(columns)).flip(1)
        self.register_buffer("centres", index * field.stride + field.first + field.size / 2)

    def forward(self, outputs: Sequence[Tensor], boxes: Tensor) -> Tensor:
        logits, centres = outputs[0].flatten(1), self.centres
        low, high, kind = boxes[:, :, None, :2], boxes[:, :, None, 2:4], boxes[..., 4:]
        # The outermost outputs answer for the people between them and the border.
        offset = (((low + high) / 2).clamp(centres[0], centres[-1]) - centres).abs()
        central = (offset <= ((high - low) * 0.2).clamp(min=self._stride * 0.6)).all(-1)
        near = (offset <= ((high - low + self._stride) / 2).clamp(min=self._reach)).all(-1)
        # So coarse a frame cannot show the smallest people, or tell someone who is seen from above
        # from any other patch, and trying costs false alarms.
        width, height = (high - low).unbind(-1)
        tall = height / self._grid.height
        upright = (width / self._grid.width < 0.65 * tall) | (tall > 0.7)
        person = (kind == PERSON) & (height >= _LEAST_HEIGHT) & upright
        shares = (central & person) / central.sum(2, keepdim=True).clamp(min=1)
        clear = ~(near & (kind != 0)).any(1)
        # Shifted, the two classes weigh the same at a logit that one output in many would reach.
        dense = _mean(softplus(-logits - _RARITY), shares.sum(1))
        dense = dense + _mean(softplus(logits + _RARITY), clear)

        whole = logits.new_zeros(())
        for chosen, sign in (((near & person).any(1), -1), (clear, 1)):
            # A soft maximum lets the runners-up learn too.
            best = (logits * torch.where(chosen, logits.detach() * 2, -1e4).softmax(1)).sum(1)
            whole = whole + _mean(softplus(sign * best), chosen.any(1))
        return (dense + whole) / 4


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum() / (weights.sum() + 1e-3)
