"""The Brevitas network: the arithmetic of the chip, with gradients."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from brevitas import nn as qnn
from numpy.typing import NDArray
from torch import Tensor, nn

from footfall.events.arrays import Size
from footfall.models.learning.optimiser import Trained, has_bfloat16
from footfall.models.networks.architecture import Block, MemoryNumbers, Numbers
from footfall.models.networks.memory import GATE_STEP, Memory
from footfall.models.networks.quantisers import activation, convolution

State = tuple[Tensor, ...]

_SHUT = -3.0
"""How far below zero, in its steps, noise is to leave the gate. It must stay shut for minutes."""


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
        self.frozen = 0
        """So many of the first layers do not learn."""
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

    def forward(self, x: Tensor, *state: Tensor) -> Any:
        with torch.no_grad():
            x, _ = self._through(range(self.frozen), x, ())
        x, state = self._through(range(self.frozen, len(self.blocks)), x, state)
        return (x.float(), state) if state else x.float()

    def _through(self, numbers: range, x: Tensor, state: State) -> tuple[Tensor, State]:
        for number in numbers:
            block, act = self.blocks[number], self.activations[number]
            # 16-bit floats are much faster, and hold nearly all the sums that 4 bits do not clip.
            short = self.training and block.activation_bits in (2, 3, 4) and has_bfloat16(x)
            with torch.autocast(x.device.type, torch.bfloat16, short, cache_enabled=False):
                sums = self.convolutions[number](x if short else x.float())
            if self.memory and block.memory and state:
                y = act(sums + self.memory.read(state[0]))
                x, state = y, self.memory.write(x.float(), y, *state)
            else:
                x = act(sums)
            if block.pool > 1:
                x = nn.functional.max_pool2d(x, block.pool)
        return x, state

    def zero_state(self, grid: Size) -> tuple[Tensor, ...]:
        """The state at the start of a recording, for one lane."""
        width, height = grid
        for block in self.blocks:
            width, height = block.side(width), block.side(height)
            if block.memory:
                return torch.zeros(1, block.channels, height, width), torch.zeros(1, 1, 1, 1)
        return ()

    def aged(self, state: tuple[Tensor, ...], windows: Tensor) -> tuple[Tensor, ...]:
        """Each lane's state after so many `windows` of noise."""
        return (self.memory.aged(state[0], windows), *state[1:]) if self.memory else state

    def penalty(self, still: Tensor) -> Tensor | float:
        """A loss on the latest window for any gate that is not well shut in the `still` lanes."""
        if not (self.memory and still.any()):
            return 0.0
        excess = (self.memory.opening[still] - _SHUT).clamp(min=0)
        return 0.25 * excess.mean((1, 2, 3)).sum() / len(still)

    def numbers(self) -> list[Numbers]:
        return [
            Numbers(_in_steps(layer.weight, 0.5**shift), _in_steps(layer.bias, 0.5**shift), shift)
            for layer, shift in zip(self.convolutions, self.shifts, strict=True)
        ]

    def memory_numbers(self) -> MemoryNumbers | None:
        if not self.memory:
            return None
        (_, recall, step), (_, gate, _) = list(self._parts())[-2:]
        weights, bias = _in_steps(gate.weight, GATE_STEP), _in_steps(gate.bias, GATE_STEP)
        return MemoryNumbers(_in_steps(recall.weight, step), weights, bias)

    def _parts(self) -> Iterator[tuple[Block, qnn.QuantConv2d, float]]:
        """Each convolution that learns, with its block and the step between its weights."""
        steps = [0.5**shift for shift in self.shifts]
        yield from list(zip(self.blocks, self.convolutions, steps, strict=True))[self.frozen :]
        for block, step in zip(self.blocks, steps, strict=True):
            if self.memory and block.memory:
                yield block, self.memory.recall, step
                yield block, self.memory.gate, GATE_STEP

    def trained(self) -> Iterator[Trained]:
        for block, layer, step in self._parts():
            spread = step * max(block.weight_limit * 0.4, 1)
            yield Trained(layer.weight, spread, orthogonal=bool(block.activation_bits))
            unit = self.memory.round_gate.step if self.memory and layer is self.memory.gate else 1
            if layer.bias is not None:
                yield Trained(layer.bias, unit * max(block.activation_limit / 5, 1))

    def schedule(self, done: float) -> float:
        """The share of the learning rate to use when this share of the stage is done."""
        return min(done * 50 + 0.02, 1 - done)

    @torch.no_grad()
    def constrain(self, rate: float, done: float) -> None:
        """Keep weights in range, and towards the end draw each to its nearest level.

        Without that pull, weights between two levels flip at every step however low the rate is.
        """
        pull = rate * max((done - 0.5) * 2, 0) ** 2
        for block, layer, step in self._parts():
            weight = layer.weight
            if block.weight_bits == 1:
                weight.lerp_(weight.sign() * step, pull / 2)
            else:
                limit = (block.weight_limit + 0.49) * step
                weight.clamp_(-limit, limit)
                weight.lerp_((weight / step).round() * step, pull * block.weight_limit * 0.8)


def _in_steps(values: Any, step: float) -> NDArray[np.float32]:
    return values.numpy(force=True) / step
