"""Rounds a layer's weights so that its sums change least, as in GPTQ (Frantar et al., 2023).

A layer's inputs are much alike, so the weights that are not yet rounded can make up for most of
each error. Rounding each to its nearest level loses several times as much.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from footfall.models.networks.architecture import Block, Numbers

_PATCHES = 256
_DAMPING = 0.003
_SWEEPS = 2


class Rounder:
    """Gathers the second moments of one layer's input patches, with a 1 for the bias."""

    def __init__(self, block: Block, inputs: int) -> None:
        self._block, side = block, inputs * block.kernel**2 + 1
        self._moments = torch.zeros(side, side, dtype=torch.float64)
        self._moments[-1, -1] = 1

    def watch(self, x: Tensor, sums: Tensor) -> None:
        """Take patches of `x` in the next backward pass, most from where the sums matter most."""
        if sums.requires_grad:
            sums.register_hook(partial(self._gather, x.detach()))

    def _gather(self, x: Tensor, gradient: Tensor) -> None:
        block, matter = self._block, gradient.abs().sum(1).float()
        picks = torch.multinomial(matter.flatten() + 1e-20, _PATCHES, replacement=True)
        lane, row, column = (n[:, None, None] for n in torch.unravel_index(picks, matter.shape))
        reach = torch.arange(block.kernel, device=x.device) - block.padding
        rows, columns = row * block.stride + reach[:, None], column * block.stride + reach
        height, width = x.shape[2:]
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        patches = x[lane, :, rows % height, columns % width].float() * inside[..., None]
        patches = functional.pad(patches.permute(0, 3, 1, 2).flatten(1), (0, 1), value=1)
        self._moments += (patches.T @ patches).cpu()

    def rounded(self, numbers: Numbers, shifts: range) -> Numbers:
        """Whole numbers, at the best of these `shifts`."""
        weights, bias = (torch.from_numpy(each).double() for each in numbers[:2])
        real = torch.column_stack([weights.flatten(1), bias]) * 0.5**numbers.shift
        moments, limit = self._moments.clone(), self._block.weight_limit
        moments.diagonal()[:-1] += _DAMPING * moments.diagonal().mean()
        trials = {shift: _whole(real * 2**shift, moments, limit) for shift in shifts}

        def error(shift: int) -> float:
            change = trials[shift] * 0.5**shift - real
            return float((change @ moments * change).sum())

        shift = min(shifts, key=error)
        best = trials[shift].round().float().numpy()
        return Numbers(best[:, :-1].reshape(weights.shape), best[:, -1], shift)


def _whole(real: Tensor, moments: Tensor, limit: int) -> Tensor:
    """Round all columns but the last, the bias, beginning with those of the largest inputs."""
    last = len(moments) - 1
    order = torch.cat([moments.diagonal()[:last].argsort(descending=True), torch.tensor([last])])
    moments, real = moments[order][:, order], real[:, order]
    passed_on, whole = torch.linalg.cholesky(moments.inverse(), upper=True), real.clone()
    for n in range(last):
        level = whole[:, n].round().clamp(-limit, limit)
        whole[:, n:] -= torch.outer((whole[:, n] - level) / passed_on[n, n], passed_on[n, n:])
        whole[:, n] = level
    # Coordinate descent then mends what the later columns could not.
    slope = (whole - real) @ moments
    for n in [*range(last + 1)] * _SWEEPS:
        level = whole[:, n] - slope[:, n] / moments[n, n]
        level = level.round().clamp(-limit, limit) if n < last else level
        slope += torch.outer(level - whole[:, n], moments[n])
        whole[:, n] = level
    return whole[:, order.argsort()]
