"""Muon for the hidden convolutions and Adam for the rest."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor


class Trained(NamedTuple):
    """A parameter and the usual size of its values. A step moves them by about `rate * size`."""

    parameter: Tensor
    size: float
    orthogonal: bool = False


class Optimiser:
    """Muon (Jordan et al., 2024) steps along the orthogonal matrix nearest to the momentum."""

    def __init__(self, trained: Iterable[Trained]) -> None:
        trained = list(trained)
        self._matrices = [each for each in trained if each.orthogonal]
        self._others = [each for each in trained if not each.orthogonal]
        self._shapes = [each.parameter.flatten(1).shape for each in self._matrices]
        # Zeros around a matrix leave its singular vectors alone, so all layers go as one batch.
        largest = [max(sides) for sides in zip((1, 1), *self._shapes, strict=True)]
        self._gradients = trained[0].parameter.new_zeros(len(self._shapes), *largest)
        self._momentum = torch.zeros_like(self._gradients)
        self._sizes = torch.cat([torch.full_like(p, size).flatten() for p, size, _ in self._others])
        self._mean = torch.zeros_like(self._sizes)
        self._square = torch.zeros_like(self._sizes)
        self._weight = self._sizes.new_zeros(())

    @torch.no_grad()
    def step(self, loss: Tensor, rate: float) -> None:
        parameters = [each.parameter for each in self._matrices + self._others]
        gradients = torch.autograd.grad(loss, parameters, materialize_grads=True)
        if self._matrices:
            self._muon(gradients[: len(self._matrices)], rate)
        self._adam(gradients[len(self._matrices) :], rate)

    def _muon(self, gradients: tuple[Tensor, ...], rate: float) -> None:
        for slot, gradient, shape in zip(self._gradients, gradients, self._shapes, strict=True):
            slot[: shape[0], : shape[1]].view_as(gradient).copy_(gradient)
        self._momentum.lerp_(self._gradients, 0.05)
        updates = orthogonalise(self._gradients.lerp(self._momentum, 0.95)) * rate
        for update, each, shape in zip(updates, self._matrices, self._shapes, strict=True):
            change = update[: shape[0], : shape[1]].reshape(each.parameter.shape)
            each.parameter.sub_(change, alpha=each.size * math.sqrt(max(shape)))

    def _adam(self, gradients: tuple[Tensor, ...], rate: float) -> None:
        gradient = torch.cat([each.flatten() for each in gradients])
        self._mean.lerp_(gradient, 0.1)
        self._square.lerp_(gradient * gradient, 0.01)
        self._weight.mul_(0.99).add_(0.01)
        update = self._mean / ((self._square / self._weight).sqrt() + 1e-12) * self._sizes * rate
        changes = update.split([each.numel() for each in gradients])
        for each, change in zip(self._others, changes, strict=True):
            each.parameter.sub_(change.view_as(each.parameter))


def orthogonalise(matrices: Tensor) -> Tensor:
    """Move each matrix's singular values close to 1, by five Newton-Schulz iterations."""
    x = matrices / (torch.linalg.matrix_norm(matrices, keepdim=True) + 1e-20)
    x = x.bfloat16() if has_bfloat16(x) else x
    for _ in range(5):
        gram = x @ x.mT
        factor = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, factor, x, beta=3.4445)
    return x.float()


def has_bfloat16(x: Tensor) -> bool:
    """Whether this tensor's device multiplies 16-bit floats faster than 32-bit ones."""
    if x.is_cuda:
        return torch.cuda.get_device_capability(x.device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported()
