"""The first stage of training: the same chain with BatchNorm, in floats, to be folded away."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from footfall.events.arrays import Size
from footfall.models.learning.optimiser import Trained, has_bfloat16
from footfall.models.networks.architecture import Block, Numbers
from footfall.models.networks.winograd import conv2d

_JITTER = 0.2


class DraftNetwork(nn.Module):
    """Gives what `QuantisedNetwork` gives, unrounded. Binary weights harden as the stage goes on.

    BatchNorm has a fixed gain, so all channels use the same range and can share one scale later.
    The last block is a head if it has no activation.
    """

    def __init__(self, blocks: tuple[Block, ...], channels: int, head_shift: int) -> None:
        super().__init__()
        self.blocks, self.head_shift = blocks, head_shift
        inputs = [channels, *(block.channels for block in blocks[:-1])]
        self.weights = nn.ParameterList(
            torch.randn(block.channels, count, block.kernel, block.kernel)
            for block, count in zip(blocks, inputs, strict=True)
        )
        self._has_head = blocks[-1].activation_bits is None
        self.weights[-1].data *= 0.1 if self._has_head else 1
        self.norms = nn.ModuleList(
            nn.BatchNorm2d(block.channels, momentum=0.05)
            for block in blocks
            if block.activation_bits
        )
        for block, norm in zip(blocks, self._norms(), strict=False):
            norm.weight.requires_grad_(False).fill_(_gain(block))
        self.head_bias = nn.Parameter(torch.zeros(blocks[-1].channels))
        self.softness = 0.0

    def _norms(self) -> list[nn.BatchNorm2d]:
        return [norm for norm in self.norms if isinstance(norm, nn.BatchNorm2d)]

    def forward(self, x: Tensor) -> Tensor:
        weights = [
            _towards_sign(weight, self.softness) if block.weight_bits == 1 else weight
            for block, weight in zip(self.blocks, self.weights, strict=True)
        ]
        with torch.autocast(x.device.type, torch.bfloat16, has_bfloat16(x), cache_enabled=False):
            for block, weight, norm in zip(self.blocks, weights, self.norms, strict=False):
                x = norm(conv2d(x, weight, None, block.stride, block.padding))
                if block.pool > 1:
                    x = functional.max_pool2d(x, block.pool)
                if block.activation_bits == 1:
                    if self.training:
                        # Blank cells all give one sum. Left alone, thresholds settle exactly on
                        # it, and whole maps then flip from step to step.
                        x = x + torch.empty_like(x[..., :1, :1]).uniform_(-_JITTER, _JITTER)
                    x = _towards_sign(functional.hardtanh(x))
                else:
                    x = functional.hardtanh(x, 0, block.activation_limit)
        if not self._has_head:
            return x.float()
        head, weight = self.blocks[-1], weights[-1] * 0.5**self.head_shift
        return functional.conv2d(x.float(), weight, self.head_bias, head.stride, head.padding)

    def zero_state(self, grid: Size) -> tuple[Tensor, ...]:
        """A draft has no memory."""
        return ()

    def trained(self) -> Iterator[Trained]:
        for block, weight, norm in zip(self.blocks, self.weights, self._norms(), strict=False):
            yield Trained(weight, 1, orthogonal=True)
            yield Trained(norm.bias, _gain(block) / 2)
        if self._has_head:
            yield Trained(self.weights[-1], max(self.blocks[-1].weight_limit * 0.4, 1))
            yield Trained(self.head_bias, 1)

    def schedule(self, done: float) -> float:
        """The share of the learning rate to use when this share of the stage is done."""
        self.softness = min(max(1.2 - done * 2.4, 0), 1)
        return min(done * 50 + 0.02, 1.02 - done)

    @torch.no_grad()
    def constrain(self, rate: float, done: float) -> None:
        """Hold each filter's norm at 1, so that the rate is the relative size of a step."""
        for block, weight in zip(self.blocks, self.weights, strict=True):
            if block.activation_bits:
                weight.mul_(weight.square().mean((1, 2, 3), keepdim=True).rsqrt())
            else:
                weight.clamp_(-block.weight_limit, block.weight_limit)

    @torch.no_grad()
    def numbers(self) -> list[Numbers]:
        """Fold each BatchNorm into its convolution, and choose the shift that rounds best."""
        numbers = []
        for block, weight, norm in zip(self.blocks, self.weights, self._norms(), strict=False):
            assert norm.running_var is not None and norm.running_mean is not None
            gain = (norm.weight / (norm.running_var + norm.eps).sqrt()).numpy(force=True)
            bias = norm.bias.numpy(force=True) - norm.running_mean.numpy(force=True) * gain
            numbers.append(_folded(block, weight.numpy(force=True), gain, bias))
        if not self._has_head:
            return numbers
        head, bias = (p.numpy(force=True).copy() for p in (self.weights[-1], self.head_bias))
        return [*numbers, Numbers(head, bias * 2**self.head_shift, self.head_shift)]


def _gain(block: Block) -> float:
    """An activation's standard deviation, in its own steps."""
    return max(block.activation_limit / 5, 1)


def _towards_sign(x: Tensor, softness: float = 0) -> Tensor:
    """The sign of `x` at a softness of 0 and `x` itself at 1, with the gradient of `x`."""
    value = x.detach()
    return x + (value.sign() - value) * (1 - softness)


def _folded(block: Block, weights: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> Numbers:
    if block.weight_bits == 1:
        # Binary weights cannot take up the gain. A sign ignores it, and keeps its threshold
        # among whole sums if the bias is rounded down.
        shift = max(round(-math.log2(np.median(gain))), 0)
        return Numbers(weights.clip(-1, 1), bias / gain - 0.5, shift)
    weights = weights * gain[:, None, None, None]

    def error(shift: int) -> float:
        levels = np.round(weights * 2**shift).clip(-block.weight_limit, block.weight_limit)
        return float(np.square(levels / 2**shift - weights).sum())

    shift = min(range(1, 13), key=error)
    return Numbers(weights * 2**shift, bias * 2**shift, shift)
