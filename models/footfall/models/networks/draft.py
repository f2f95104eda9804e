"""The first stage of training: the same chain with BatchNorm, in floats, to be folded away."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from footfall.events.arrays import Size
from footfall.models.learning.optimiser import Trained, has_bfloat16
from footfall.models.networks.architecture import Block, MemoryNumbers, Numbers
from footfall.models.networks.memory import Break, Memory, empty_memory
from footfall.models.networks.quantisers import Rounded
from footfall.models.networks.rounding import Rounder
from footfall.models.networks.winograd import conv2d

_JITTER = 0.2


class DraftNetwork(nn.Module):
    """Gives what `QuantisedNetwork` gives, unrounded. Binary weights harden as the stage goes on.

    BatchNorm has a fixed gain, so all channels use the same range and can share one scale later.
    The last block is a head if it has no activation. A memory takes part after `remember`.
    """

    rounded_at: Tensor
    """The shift of each layer that is fixed, or else 0. Its parameters are then the chip's."""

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
        self.softness, self._remembering = 0.0, False
        self.register_buffer("rounded_at", torch.zeros(len(blocks), dtype=torch.int64))
        self._rounders: dict[int, Rounder] = {}
        self.memory: Memory | None = None
        for number, block in enumerate(blocks):
            if block.memory:
                numbers = self._numbers(number)
                self.memory = Memory(block, numbers.shift, MemoryNumbers.blank(numbers))

    def _norms(self) -> list[nn.BatchNorm2d]:
        return [norm for norm in self.norms if isinstance(norm, nn.BatchNorm2d)]

    def forward(self, x: Tensor, *state: Tensor, breaks: Sequence[Break] = ()) -> Any:
        shifts = self.rounded_at.tolist()
        for number, (block, norm) in enumerate(zip(self.blocks, self._norms(), strict=False)):
            shift, given = shifts[number], x
            with torch.autocast(x.device.type, torch.bfloat16, has_bfloat16(x), False):
                if shift:
                    weight, bias = (
                        p.detach() / 2**shift for p in (self.weights[number], norm.bias)
                    )
                    x = conv2d(x, weight, bias, block.stride, block.padding, 0.5**shift)
                else:
                    x = norm(self._sums(number, x))
            activation = partial(self._activated, block, bool(shift))
            if self.memory and block.memory and state:
                x, state = self.memory(given, x, activation, state, breaks)
            else:
                x = activation(x)
        if self._has_head:
            x = self._sums(len(self.norms), x.float()) * 0.5**self.head_shift
            x = x + self.head_bias[:, None, None]
        return (x, state) if state else x

    def _sums(self, number: int, x: Tensor) -> Tensor:
        block, weight = self.blocks[number], self.weights[number]
        weight = _towards_sign(weight, self.softness) if block.weight_bits == 1 else weight
        sums = conv2d(x, weight, None, block.stride, block.padding)
        if number in self._rounders:
            self._rounders[number].watch(x, sums)
        return sums

    def _activated(self, block: Block, fixed: bool, x: Tensor) -> Tensor:
        if block.pool > 1:
            x = functional.max_pool2d(x, block.pool)
        if fixed:
            return Rounded.apply(x, block.activation_limit, 1)
        if block.activation_bits != 1:
            return functional.hardtanh(x, 0, block.activation_limit)
        if self.training:
            # Blank cells all give one sum. Left alone, thresholds settle exactly on it, and whole
            # maps then flip from step to step.
            x = x + torch.empty_like(x[..., :1, :1]).uniform_(-_JITTER, _JITTER)
        return _towards_sign(functional.hardtanh(x))

    def remember(self) -> None:
        self._remembering = True

    def zero_state(self, grid: Size) -> tuple[Tensor, ...]:
        return empty_memory(self.blocks, grid) if self._remembering else ()

    def _loose(self) -> list[int]:
        return [number for number, shift in enumerate(self.rounded_at.tolist()) if not shift]

    def _loose_memory(self) -> bool:
        return self._remembering and any(self.blocks[number].memory for number in self._loose())

    def trained(self) -> Iterator[Trained]:
        for number in self._loose():
            block, weight = self.blocks[number], self.weights[number]
            if block.activation_bits:
                yield Trained(weight, 1, orthogonal=True)
                yield Trained(self._norms()[number].bias, _gain(block) / 2)
            else:
                yield Trained(weight, max(block.weight_limit * 0.4, 1))
        if self._has_head:
            yield Trained(self.head_bias, 1)
        if self.memory and self._loose_memory():
            yield from self.memory.trained()

    def schedule(self, done: float) -> float:
        """The share of the learning rate to use when this share of the stage is done."""
        self.softness = min(max(1.2 - done * 2.4, 0), 1)
        return min(done * 50 + 0.02, 1.02 - done)

    @torch.no_grad()
    def constrain(self, rate: float, done: float) -> None:
        """Hold each filter's norm at 1, so that the rate is the relative size of a step."""
        for number in self._loose():
            block, weight = self.blocks[number], self.weights[number]
            if block.activation_bits:
                weight.mul_(weight.square().mean((1, 2, 3), keepdim=True).rsqrt())
            else:
                weight.clamp_(-block.weight_limit, block.weight_limit)
        if self.memory and self._loose_memory():
            self.memory.constrain(rate, done)

    def watch(self, number: int) -> None:
        """Gather what `fix` needs to round this layer well."""
        if number not in self._rounders:
            self._rounders[number] = Rounder(self.blocks[number], self.weights[number].shape[1])

    @torch.no_grad()
    def fix(self, number: int) -> None:
        """Round a layer for good. It then runs as on the chip, and the others adapt to it."""
        self.watch(number)
        block, numbers = self.blocks[number], self._numbers(number)
        reach = bool(block.activation_bits) and not block.memory
        shifts = range(max(numbers.shift - reach, 1), numbers.shift + reach + 1)
        weights, bias, shift = self._rounders.pop(number).rounded(numbers, shifts)
        self.weights[number].copy_(torch.from_numpy(weights))
        if block.activation_bits:
            self._norms()[number].bias.copy_(torch.from_numpy(bias))
        else:
            self.head_bias.copy_(torch.from_numpy(bias * 0.5**shift))
        self.rounded_at[number] = shift

    def numbers(self) -> list[Numbers]:
        """With each BatchNorm folded into its convolution, at the shift that rounds best."""
        return [self._numbers(number) for number in range(len(self.blocks))]

    @torch.no_grad()
    def _numbers(self, number: int) -> Numbers:
        block, weights = self.blocks[number], self.weights[number].numpy(force=True).copy()
        if not block.activation_bits:
            bias = self.head_bias.numpy(force=True) * 2**self.head_shift
            return Numbers(weights, bias, self.head_shift)
        norm = self._norms()[number]
        if shift := int(self.rounded_at[number]):
            return Numbers(weights, norm.bias.numpy(force=True).copy(), shift)
        assert norm.running_var is not None and norm.running_mean is not None
        gain = (norm.weight / (norm.running_var + norm.eps).sqrt()).numpy(force=True)
        bias = norm.bias.numpy(force=True) - norm.running_mean.numpy(force=True) * gain
        return _folded(block, weights, gain, bias)


def round_layers(network: nn.Module, share: float) -> bool:
    """Have this `share` of the layers in a network's drafts fixed. Says whether any is new.

    Heads go first, since they have the fewest weights to make up for each other's errors.
    """
    layers = [
        (chain, number)
        for heads in (True, False)
        for chain in network.modules()
        if isinstance(chain, DraftNetwork)
        for number, block in enumerate(chain.blocks)
        if heads != bool(block.activation_bits)
        and 1 not in (block.weight_bits, block.activation_bits)
    ]
    count = math.floor(share * len(layers) + 1e-6)
    due = [(chain, n) for chain, n in layers[: max(count, 0)] if not chain.rounded_at[n]]
    for chain, number in due:
        chain.fix(number)
    for chain, number in layers[count : count + 1] if count >= 0 else ():
        chain.watch(number)
    return bool(due)


def _gain(block: Block) -> float:
    """An activation's standard deviation, in its own steps."""
    return max(block.activation_limit / 4, 1)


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
    if block.memory:
        # The memory shares this scale and is there from the start, so it goes by the layer's size.
        shift = max(round(math.log2(math.sqrt(weights[0].size) * block.weight_limit / 4)), 1)
    return Numbers(weights * 2**shift, bias * 2**shift, shift)
