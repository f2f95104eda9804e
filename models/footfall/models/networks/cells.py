"""The layers of a branched network: plain, recurrent, spiking, and with attention.

Their convolutions are chains of one block, which are drafts first and then quantised. A layer is
`forward(x, *state) -> (y, new_state)`, and `state_channels` lists the maps of its state. With
`breaks`, `x` holds one window after another. Only what needs the state takes them in turn, since
BatchNorm's statistics of a few lanes are too noisy to learn from.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from footfall.models.networks.architecture import Block
from footfall.models.networks.draft import DraftNetwork
from footfall.models.networks.memory import Break
from footfall.models.networks.quantisers import Unsigned

Step = tuple[Tensor, tuple[Tensor, ...]]

LEAK = 0.5
THRESHOLD = 2.5
RESTING = 4
"""A neuron's input is its block's activation less this, so that it can also be inhibited."""

_QUIET, _BUSY = 0.04, 0.15
"""Shares of the cells under one position of a map that have events."""
_GATE_SHIFT = 8
_RECALL_SHIFT = 7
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


def _linear_from_noise(block: Block, inputs: int, shift: int, usual: float) -> DraftNetwork:
    """Its weights start large enough to survive rounding: a constant map would not compile."""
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

    The forget gate is 1 less the input gate, which is 0 to 15/16, so it can hold `c` exactly.
    Untied, they learn to add up the windows, and a late one then looks unlike a single one.
    """

    def __init__(self, block: Block, inputs: int) -> None:
        super().__init__()
        channels = block.channels
        self.state_channels = (channels, channels)
        self.features = activated(block, inputs)
        self.recall = _linear_from_noise(block, channels, _RECALL_SHIFT, 0.0)
        gates = replace(block, channels=2 * channels, kernel=1, padding=0)
        self.gates = _linear_from_noise(gates, inputs + 2 * channels, _GATE_SHIFT, 0.8)
        self.round_gate = Unsigned(4, _SIXTEENTH)
        self.round_cell, self.round_hidden = Unsigned(8, _SIXTEENTH), Unsigned(4)
        self._openings: list[Tensor] = []
        """The input gate of each of the latest windows, before it is clipped."""

    def forward(self, x: Tensor, *state: Tensor, breaks: Sequence[Break] = ()) -> Step:
        self._openings = []
        return _in_turn(self._step, torch.cat([x, self.features(x)], 1).float(), state, breaks)

    def _step(self, x: Tensor, h: Tensor, c: Tensor) -> Step:
        opening, shown = self.gates(torch.cat([x, h], 1)).chunk(2, 1)
        if self.training:
            self._openings.append(opening)
        taken = self.round_gate(opening)
        candidate = self.round_hidden(x[:, -h.shape[1] :] + self.recall(h))
        c = self.round_cell((1 - taken) * c + taken * candidate)
        h = self.round_hidden(self.round_gate(shown) * c)
        return h, (h, c)

    def gate_loss(self, fired: Tensor) -> Tensor:
        """For input gates that are shut where many cells `fired`, or ajar where few did.

        The loss on boxes alone takes very long to teach that.
        """
        openings = torch.cat(self._openings)
        density = functional.adaptive_avg_pool2d(fired, (openings.shape[2], openings.shape[3]))
        shut, ajar = (
            (excess.clamp(min=0).mean(1, keepdim=True) * where).sum() / (where.sum() + 1)
            for excess, where in (
                (1 - openings, density > _BUSY),
                (openings + 3 * _SIXTEENTH, density < _QUIET),
            )
        )
        return 0.3 * shut + ajar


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
        self.where = _linear_from_noise(where, shallow_channels, _ATTENTION_SHIFT, 1.0)
        self.round_weight, self.round_weighed = Unsigned(4, 1 / 8), Unsigned(4)

    def forward(self, x: Tensor, shallow: Tensor) -> Tensor:
        return self.round_weighed(x * self.round_weight(self.where(shallow)))
