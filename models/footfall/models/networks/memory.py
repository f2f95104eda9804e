"""A gated memory beside one layer of a chain, in the chip's own integers.

    y = activation(convolution(x) + recall(h))
    h = h + gate(x, y) * (y - h)

With `h` at zero the layer is a plain one. A shut gate holds `h` exactly, which is how someone who
stands still stays found, so a leak takes a sixteenth of it every `LEAK_PERIOD` windows.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from footfall.events.arrays import Size
from footfall.models.learning.optimiser import Trained
from footfall.models.networks.architecture import GATE_SHIFT, Block, MemoryNumbers
from footfall.models.networks.quantisers import Unsigned, convolution

LEAK_PERIOD = 256
"""The longest that the clock can count in `STATE_BITS`."""
GATE_BITS = 4
STATE_BITS = 8
_SIXTEENTH = 0.5**GATE_BITS
_GATE_STEP = _SIXTEENTH * 0.5**GATE_SHIFT
_SHUT = -3.0
"""How far below zero, in its steps, noise is to leave the gate. It must stay shut for minutes."""


class Break(NamedTuple):
    """For each lane, what comes before one window, as in a `Batch`."""

    first: Tensor
    skipped: Tensor
    still: Tensor


def ajar(openings: Tensor) -> Tensor:
    """A loss on gates that are not well shut, summed over windows that hold only noise."""
    return 0.25 * (openings / _SIXTEENTH - _SHUT).clamp(min=0).mean((1, 2, 3)).sum()


def empty_memory(blocks: tuple[Block, ...], grid: Size) -> tuple[Tensor, ...]:
    """The state of a chain at the start of a recording, for one lane."""
    width, height = grid
    for block in blocks:
        width, height = block.side(width), block.side(height)
        if block.memory:
            return torch.zeros(1, block.channels, height, width), torch.zeros(1, 1, 1, 1)
    return ()


class Memory(nn.Module):
    """Its state is `h`, in sixteenths of an activation's step, and a count of windows."""

    def __init__(self, block: Block, shift: int, numbers: MemoryNumbers) -> None:
        super().__init__()
        self._block, bits = block, block.weight_bits
        # One scale for both lets the chip add this sum to the layer's own.
        self.recall = convolution(numbers.recall, None, bits=bits, step=0.5**shift)
        self.gate = convolution(numbers.gate, numbers.gate_bias, bits=bits, step=_GATE_STEP)
        self.round_gate = Unsigned(GATE_BITS, _SIXTEENTH)
        self.round_state = Unsigned(STATE_BITS, _SIXTEENTH)
        self.round_recalled = Unsigned(block.activation_bits or 0)
        self.round_clock = Unsigned(STATE_BITS)
        self._opening = torch.zeros(())
        """The latest gate before it is clipped."""
        self.penalty: Tensor | float = 0.0
        """A loss on the latest windows, for gates that were not well shut on noise."""

    def forward(
        self,
        x: Tensor,
        sums: Tensor,
        activation: Callable[[Tensor], Tensor],
        state: tuple[Tensor, ...],
        breaks: Sequence[Break] = (),
    ) -> tuple[Tensor, tuple[Tensor, ...]]:
        """The layer's outputs and the new state, from its input and its convolution's `sums`.

        With `breaks`, these hold that many windows of each lane, one after another.
        """
        if not breaks:
            y = activation(sums + self.read(state[0]))
            return y, self.write(x.float(), y, *state)
        (h, clock), outputs, self.penalty = state, [], 0.0
        for x_now, sums_now, (first, skipped, still) in zip(
            x.float().split(len(h)), sums.split(len(h)), breaks, strict=True
        ):
            h, clock = (each * ~first[:, None, None, None] for each in (h, clock))
            y, (h, clock) = self(x_now, sums_now, activation, (self.aged(h, skipped), clock))
            outputs.append(y)
            self.penalty = self.penalty + ajar(self._opening[still]) / len(x)
        return torch.cat(outputs), (h, clock)

    def read(self, h: Tensor) -> Tensor:
        return self.recall(self.round_recalled(self.round_state(h)))

    def write(self, x: Tensor, y: Tensor, h: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        h, clock = self.round_state(h), self.round_clock(clock)
        opening = self.gate(torch.cat([x, y], 1))
        if self.training:
            self._opening = opening
        gate = self.round_gate(opening)
        due = (clock > LEAK_PERIOD - 2).float()
        h = self.round_state(h * (1 - gate - due * _SIXTEENTH) + gate * y)
        return h, self.round_clock((clock + 1) * (1 - due))

    def aged(self, h: Tensor, windows: Tensor) -> Tensor:
        """What is left of each lane's `h` after so many `windows` with the gate shut."""
        leaks = (windows // LEAK_PERIOD)[:, None, None, None]
        for number in range(int(leaks.max())):
            h = torch.where(leaks > number, self.round_state(h * (1 - _SIXTEENTH)), h)
        return h

    def numbers(self) -> MemoryNumbers:
        recall, gate = self.recall, self.gate
        return MemoryNumbers(
            recall.in_steps(recall.weight), gate.in_steps(gate.weight), gate.in_steps(gate.bias)
        )

    def trained(self) -> Iterator[Trained]:
        yield from self.recall.trained(self._block)
        yield from self.gate.trained(self._block, _SIXTEENTH)

    def constrain(self, rate: float, done: float) -> None:
        for layer in (self.recall, self.gate):
            layer.constrain(self._block, rate, done)
