"""The layers of a branched network: plain, recurrent, spiking, and with attention.

Their convolutions are chains of one block, which are drafts first and then quantised. A layer is
`forward(x, *state) -> (y, new_state)`, and `state_channels` lists the maps of its state. With
`breaks`, `x` holds one window after another. Only what needs the state takes them in turn, since
BatchNorm's statistics of a few lanes are too noisy to learn from.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from footfall.models.networks.architecture import Block
from footfall.models.networks.draft import DraftNetwork
from footfall.models.networks.memory import Break, ajar
from footfall.models.networks.quantisers import Unsigned

Step = tuple[Tensor, tuple[Tensor, ...]]

LEAK = 0.5
THRESHOLD = 2.5
RESTING = 4
"""A neuron's input is its block's activation less this, so that it can also be inhibited."""

_GATE_SHIFT = 9
_ATTENTION_SHIFT = 7
_SIXTEENTH = 1 / 16


def activated(block: Block, inputs: int, recalled: int = 0) -> DraftNetwork:
    """It also reads `recalled` channels of a state, whose weights start at zero."""
    chain = DraftNetwork((block,), inputs + recalled, 0)
    chain.weights[0].data[:, inputs:] = 0
    return chain


def linear(block: Block, inputs: int, shift: int) -> DraftNetwork:
    return DraftNetwork((replace(block, activation_bits=None),), inputs, shift)


def _in_turn(
    step: Callable[..., Step], x: Tensor, state: tuple[Tensor, ...], breaks: Sequence[Break]
) -> Step:
    if not breaks:
        return step(x, *state)
    outputs = []
    for window, before in zip(x.chunk(len(breaks)), breaks, strict=True):
        y, state = step(window, *(each * ~before.first[:, None, None, None] for each in state))
        outputs.append(y)
    return torch.cat(outputs), state


def _gating(block: Block, inputs: int, shift: int, usual: Tensor | float) -> DraftNetwork:
    """Its weights start large enough to survive rounding: a constant gate would not compile."""
    chain = linear(block, inputs, shift)
    chain.weights[0].data.normal_()
    chain.head_bias.data[:] = usual
    return chain


class Plain(nn.Module):
    state_channels: tuple[int, ...] = ()

    def __init__(self, block: Block, inputs: int) -> None:
        super().__init__()
        self.convolution = activated(block, inputs)

    def forward(self, x: Tensor, breaks: Sequence[Break] = ()) -> Step:
        return self.convolution(x), ()


class Reusing(nn.Module):
    """Reads the features of the window before beside this one's, and computes only this one's."""

    def __init__(self, block: Block, inputs: int) -> None:
        super().__init__()
        self.state_channels = (inputs,)
        self.convolution = activated(block, inputs, inputs)

    def forward(self, x: Tensor, *state: Tensor, breaks: Sequence[Break] = ()) -> Step:
        before, state = _in_turn(lambda now, last: (last, (now,)), x, state, breaks)
        return self.convolution(torch.cat([x, before], 1)), state


class ConvLstm(nn.Module):
    """The survey's Eq. 10. Clipping takes the place of the sigmoids and of tanh.

    The forget gate is 1 less a gate of 0 to 15/16, so that it can hold `c` exactly. The channels
    start as moving averages, from slow to fast.
    """

    def __init__(self, block: Block, inputs: int) -> None:
        super().__init__()
        channels = block.channels
        self.state_channels = (channels, channels)
        self.candidate = activated(block, inputs, channels)
        gates = replace(block, channels=3 * channels)
        paces = torch.linspace(0.1, 0.8, channels)
        usual = torch.cat([paces, paces, torch.full([channels], 0.75)])
        self.gates = _gating(gates, inputs + channels, _GATE_SHIFT, usual)
        self.round_gate = Unsigned(4, _SIXTEENTH)
        self.round_cell, self.round_hidden = Unsigned(8, _SIXTEENTH), Unsigned(4)
        self.penalty: Tensor | float = 0.0
        """A loss on the latest windows, for input and forget gates that let noise change `c`."""

    def forward(self, x: Tensor, *state: Tensor, breaks: Sequence[Break] = ()) -> Step:
        openings: list[Tensor] = []
        y, state = _in_turn(partial(self._step, openings), x, state, breaks)
        if breaks:
            still = torch.cat([each.still for each in breaks])
            self.penalty = ajar(torch.cat(openings)[still, : 2 * y.shape[1]]) / len(x)
        return y, state

    def _step(self, openings: list[Tensor], x: Tensor, h: Tensor, c: Tensor) -> Step:
        both = torch.cat([x, h], 1)
        openings.append(self.gates(both))
        taken, dropped, shown = map(self.round_gate, openings[-1].chunk(3, 1))
        c = self.round_cell((1 - dropped) * c + taken * self.candidate(both))
        h = self.round_hidden(shown * c)
        return h, (h, c)


class Spiking(nn.Module):
    """Leaky integrate-and-fire neurons, whose response to a spike (Eq. 12) halves each window.

    A spike takes the threshold off the potential. Its gradient is that of a sigmoid.
    """

    def __init__(self, block: Block, inputs: int) -> None:
        super().__init__()
        self.state_channels = (block.channels,)
        self.synapses = activated(block, inputs)
        nn.init.constant_(self.synapses.get_parameter("norms.0.bias"), RESTING)
        self.round_potential = Unsigned(6, 0.25)

    def forward(self, x: Tensor, *state: Tensor, breaks: Sequence[Break] = ()) -> Step:
        return _in_turn(self._step, self.synapses(x), state, breaks)

    def _step(self, current: Tensor, potential: Tensor) -> Step:
        charged = LEAK * potential + current - RESTING
        spikes = (charged >= THRESHOLD).float()
        if self.training:
            smooth = torch.sigmoid(charged - THRESHOLD)
            spikes = spikes + (smooth - smooth.detach())
        return spikes, (self.round_potential(charged - THRESHOLD * spikes.detach()),)


class Attention(nn.Module):
    """Weighs each position of a map by 0 to 15/8, as a shallow map of the same size says."""

    def __init__(self, block: Block, shallow_channels: int) -> None:
        super().__init__()
        where = Block(channels=1, weight_bits=block.weight_bits)
        self.where = _gating(where, shallow_channels, _ATTENTION_SHIFT, 1.0)
        self.round_weight, self.round_weighed = Unsigned(4, 1 / 8), Unsigned(4)

    def forward(self, x: Tensor, shallow: Tensor) -> Tensor:
        return self.round_weighed(x * self.round_weight(self.where(shallow)))
