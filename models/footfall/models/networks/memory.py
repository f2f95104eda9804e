"""A gated memory beside one layer of a chain, in the chip's own integers.

    y = activation(convolution(x) + recall(h))
    h = h + gate(x, y) * (y - h)

With `h` at zero the layer is a plain one. A shut gate holds `h` exactly, which is how someone who
stands still stays found, so a leak takes a sixteenth of it every `LEAK_PERIOD` windows.
"""

import torch
from torch import Tensor, nn

from footfall.models.networks.architecture import GATE_SHIFT, Block, MemoryNumbers
from footfall.models.networks.quantisers import Unsigned, convolution

LEAK_PERIOD = 200
GATE_BITS = 4
STATE_BITS = 8
_SIXTEENTH = 0.5**GATE_BITS
GATE_STEP = _SIXTEENTH * 0.5**GATE_SHIFT


class Memory(nn.Module):
    """Its state is `h`, in sixteenths of an activation's step, and a count of windows."""

    def __init__(self, block: Block, shift: int, numbers: MemoryNumbers) -> None:
        super().__init__()
        bits = block.weight_bits
        # One scale for both lets the chip add this sum to the layer's own.
        self.recall = convolution(numbers.recall, None, bits=bits, step=0.5**shift)
        self.gate = convolution(numbers.gate, numbers.gate_bias, bits=bits, step=GATE_STEP)
        self.round_gate = Unsigned(GATE_BITS, _SIXTEENTH)
        self.round_state = Unsigned(STATE_BITS, _SIXTEENTH)
        self.round_recalled = Unsigned(block.activation_bits or 0)
        self.round_clock = Unsigned(STATE_BITS)
        self.opening = torch.zeros(())
        """The latest gate before it is clipped, in sixteenths."""

    def read(self, h: Tensor) -> Tensor:
        return self.recall(self.round_recalled(self.round_state(h)))

    def write(self, x: Tensor, y: Tensor, h: Tensor, clock: Tensor) -> tuple[Tensor, Tensor]:
        h, clock = self.round_state(h), self.round_clock(clock)
        opening = self.gate(torch.cat([x, y], 1))
        if self.training:
            self.opening = opening / _SIXTEENTH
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
