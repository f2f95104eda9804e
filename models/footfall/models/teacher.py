"""A float network that learns from the labels, so that a binary one can learn from it.

Labels hold people whom so coarse a frame does not show. The teacher's scores do not.
"""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from footfall.models.draft import DraftNetwork
from footfall.models.recipe import Recipe

_BITS = 4
_FOCUS = 0.7


def make_teacher(recipe: Recipe) -> DraftNetwork:
    """The recipe's layers, `teacher` times as wide and with nothing binary."""
    *hidden, head = (replace(block, weight_bits=_BITS) for block in recipe.blocks)
    hidden = [
        replace(block, channels=block.channels * recipe.training.teacher, activation_bits=_BITS)
        for block in hidden
    ]
    head_shift = round(math.log2(hidden[-1].channels * head.kernel**2) / 2) + 3
    return DraftNetwork((*hidden, head), recipe.front_end.frame.channels, head_shift)


def imitation_loss(output: Tensor, taught: Tensor) -> Tensor:
    """The largest output decides, so those count most that either network makes large."""
    logits, taught = output.flatten(1), taught.detach().flatten(1)
    weights = (torch.maximum(taught, logits.detach()) * _FOCUS).softmax(1)
    return (cross_entropy(logits, taught.sigmoid(), reduction="none") * weights).sum(1).mean()
