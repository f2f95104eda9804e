"""A recipe's network with several scales, cells or attention, in either stage of training."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from footfall.events.arrays import Size
from footfall.models.learning.optimiser import Trained
from footfall.models.networks.branches import Branches
from footfall.models.networks.cells import (
    Attention,
    ConvLstm,
    Plain,
    Reusing,
    Spiking,
    activated,
    linear,
)
from footfall.models.networks.draft import DraftNetwork
from footfall.models.networks.memory import Break
from footfall.models.networks.quantised import QuantisedNetwork
from footfall.spec.body import CHANNELS

_CELLS = {"lstm": ConvLstm, "lif": Spiking}


class BranchedNetwork(nn.Module):
    """Gives a map of boxes for each scale, and then any map of bodies.

    It starts as a draft, whose state is zero until `remember`. While it trains with a state, its
    forecasts of the next window's boxes follow the other outputs.
    """

    def __init__(self, branches: Branches, channels: int, head_shift: int) -> None:
        super().__init__()
        self.branches, self._channels, self._head_shift = branches, channels, head_shift
        self._remembering = False
        self.penalty: Tensor | float = 0.0
        """The loss on its gates in the latest windows."""
        self.layers, self.attention, shallow = nn.ModuleList(), nn.ModuleDict(), 0
        for number, layer in enumerate(branches.layers):
            kind = _CELLS[layer.cell] if layer.cell else Reusing if layer.reuse else Plain
            self.layers.append(kind(layer.block, channels))
            channels = layer.block.channels
            shallow = channels if layer.shallow else shallow
            if layer.attend:
                self.attention[str(number)] = Attention(layer.block, shallow)
        widths = [branches.layers[number].block.channels for number in branches.outputs]
        self.heads, self.forecasts = (
            nn.ModuleList(linear(branches.head, width, head_shift) for width in widths * wanted)
            for wanted in (True, branches.forecast)
        )
        self.body = nn.Sequential()
        channels += branches.layers[branches.fine].block.channels
        for block in branches.body:
            self.body.append(activated(block, channels))
            channels = block.channels
        if branches.body:
            self.body.append(
                linear(replace(branches.head, channels=CHANNELS), channels, head_shift)
            )

    def forward(self, x: Tensor, *state: Tensor, breaks: Sequence[Break] = ()) -> Any:
        branches = self.branches
        zeros = () if state else self._zeros(Size(x.shape[3], x.shape[2]))
        old = list(state) or [each.to(x).expand(len(x), -1, -1, -1) for each in zeros]
        frames, active = x, _fired(x) if branches.sparse else None
        shallow, maps, new = None, [], list[Tensor]()
        for number, (layer, module) in enumerate(zip(branches.layers, self.layers, strict=True)):
            count = len(self._state_channels(number))
            x, kept = module(x, *old[len(new) : len(new) + count], breaks=breaks)
            new += kept
            if layer.block.stride > 1:
                active, shallow = _halved(active), _halved(shallow)
            if layer.attend:
                x = self.attention[str(number)](x, shallow)
            if active is not None:
                x = x * active
            shallow = x if layer.shallow else shallow
            maps.append(x)
        if self.training and (cells := [c for c in self.layers if isinstance(c, ConvLstm)]):
            fired = _fired(frames)
            if breaks:
                fired[torch.cat([each.still for each in breaks])] = 0
            self.penalty = sum(cell.gate_loss(fired) for cell in cells)
        scales = [maps[number] for number in branches.outputs]
        outputs = [head(scale) for head, scale in zip(self.heads, scales, strict=True)]
        if branches.body:
            fine = maps[branches.fine]
            deep = functional.interpolate(x, size=fine.shape[2:]) if fine is not x else x
            outputs.append(self.body(torch.cat([fine, deep], 1)))
        if self.training and state:
            outputs += [head(scale) for head, scale in zip(self.forecasts, scales, strict=False)]
        return (tuple(outputs), tuple(new)) if state else tuple(outputs)

    def _state_channels(self, number: int) -> Any:
        return self.layers[number].state_channels

    def _zeros(self, grid: Size) -> tuple[Tensor, ...]:
        zeros = []
        for number, stride in enumerate(self.branches.strides):
            # What is reused is the layer's input.
            layer = self.branches.layers[number]
            stride //= layer.block.stride if layer.reuse else 1
            rows, columns = -(-grid.height // stride), -(-grid.width // stride)
            zeros += [torch.zeros(1, n, rows, columns) for n in self._state_channels(number)]
        return tuple(zeros)

    def zero_state(self, grid: Size) -> tuple[Tensor, ...]:
        """The state at the start of a recording, for one lane."""
        return self._zeros(grid) if self.shifts or self._remembering else ()

    def remember(self) -> None:
        """A forecast starts as the guess that nobody moves."""
        self._remembering = True
        for forecast, head in zip(self.forecasts, self.heads, strict=False):
            forecast.load_state_dict(head.state_dict())

    def _chains(self) -> dict[str, DraftNetwork | QuantisedNetwork]:
        chains = DraftNetwork | QuantisedNetwork
        return {name: each for name, each in self.named_modules() if isinstance(each, chains)}

    @property
    def shifts(self) -> list[int]:
        """That of each convolution, once it is quantised."""
        chains = self._chains().values()
        return [chain.shifts[0] for chain in chains if isinstance(chain, QuantisedNetwork)]

    def quantised(self, shifts: Sequence[int] = ()) -> Self:
        """A copy in Brevitas and on the CPU. `shifts` are those of a checkpoint to load into it."""
        copy, chains = type(self)(self.branches, self._channels, self._head_shift), self._chains()
        if not (self.shifts or self._remembering):
            self.remember()
        for number, (name, chain) in enumerate(chains.items()):
            (numbers,) = chain.numbers()
            numbers = numbers._replace(shift=shifts[number]) if shifts else numbers
            copy.set_submodule(name, QuantisedNetwork(chain.blocks, [numbers]))
        return copy

    def trained(self) -> Iterator[Trained]:
        for chain in self._chains().values():
            yield from chain.trained()

    def schedule(self, done: float) -> float:
        return max(chain.schedule(done) for chain in self._chains().values())

    def constrain(self, rate: float, done: float) -> None:
        for chain in self._chains().values():
            chain.constrain(rate, done)


def _fired(frames: Tensor) -> Tensor:
    return (frames.sum(1, keepdim=True) > 0).float()


def _halved(x: Tensor | None) -> Tensor | None:
    """The largest value that a 3x3 kernel of stride 2 sees."""
    return None if x is None else functional.max_pool2d(x, 3, 2, 1)
