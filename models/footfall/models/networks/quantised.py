"""The Brevitas network: the arithmetic of the chip, with gradients."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from footfall.events.arrays import Size
from footfall.models.learning.optimiser import Trained, has_bfloat16
from footfall.models.networks.architecture import Block, MemoryNumbers, Numbers
from footfall.models.networks.memory import Break, Memory, empty_memory
from footfall.models.networks.quantisers import activation, convolution


class QuantisedNetwork(nn.Module):
    """Takes frames as floats and gives the head's integers over `2**shift`.

    Activations have a scale of 1 and weights one of `2**-shift`. If a block has a memory, this is
    `forward(frame, *state) -> (output, new_state)`, or with no state a plain chain.
    """

    def __init__(
        self, blocks: tuple[Block, ...], numbers: list[Numbers], memory: MemoryNumbers | None = None
    ) -> None:
        super().__init__()
        self.blocks = blocks
        self.shifts = [shift for _, _, shift in numbers]
        self.convolutions = nn.ModuleList(
            convolution(
                weights,
                bias,
                bits=block.weight_bits,
                step=0.5**shift,
                stride=block.stride,
                padding=block.padding,
            )
            for block, (weights, bias, shift) in zip(blocks, numbers, strict=True)
        )
        self.activations = nn.ModuleList(
            activation(block.activation_bits) if block.activation_bits else nn.Identity()
            for block in blocks
        )
        self.memory: Memory | None = None
        for block, values in zip(blocks, numbers, strict=True):
            if block.memory:
                memory = memory or MemoryNumbers.blank(values)
                self.memory = Memory(block, values.shift, memory)

    def forward(self, x: Tensor, *state: Tensor, breaks: Sequence[Break] = ()) -> Any:
        for (block, layer), act in zip(self._layers(), self.activations, strict=True):
            # 16-bit floats are much faster, and hold nearly all the sums that 4 bits do not clip.
            short = self.training and block.activation_bits in (2, 3, 4) and has_bfloat16(x)
            with torch.autocast(x.device.type, torch.bfloat16, short, cache_enabled=False):
                sums = layer(x if short else x.float())
            if self.memory and block.memory and state:
                x, state = self.memory(x, sums, act, state, breaks)
            else:
                x = act(sums)
            if block.pool > 1:
                x = nn.functional.max_pool2d(x, block.pool)
        return (x, state) if state else x

    def _layers(self) -> Iterator[tuple[Block, Any]]:
        return zip(self.blocks, self.convolutions, strict=True)

    def zero_state(self, grid: Size) -> tuple[Tensor, ...]:
        return empty_memory(self.blocks, grid)

    def numbers(self) -> list[Numbers]:
        return [
            Numbers(layer.in_steps(layer.weight), layer.in_steps(layer.bias), shift)
            for (_, layer), shift in zip(self._layers(), self.shifts, strict=True)
        ]

    def trained(self) -> Iterator[Trained]:
        for block, layer in self._layers():
            yield from layer.trained(block)
        if self.memory:
            yield from self.memory.trained()

    def schedule(self, done: float) -> float:
        """The share of the learning rate to use when this share of the stage is done."""
        return min(done * 50 + 0.02, 1 - done)

    def constrain(self, rate: float, done: float) -> None:
        for block, layer in self._layers():
            layer.constrain(block, rate, done)
        if self.memory:
            self.memory.constrain(rate, done)
