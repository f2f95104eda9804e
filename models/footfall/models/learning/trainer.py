"""A network in training: its two stages, one step of either, and its checkpoint."""

import pickle
from collections import deque
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from footfall.events.errors import InputError
from footfall.models.agreement import tensors_in
from footfall.models.data.batches import Batch, Batches
from footfall.models.data.pool import Pool
from footfall.models.data.sources import SEQUENCE_WINDOWS
from footfall.models.learning.branch_losses import BranchedLoss
from footfall.models.learning.losses import BoxLoss, make_loss
from footfall.models.learning.optimiser import Optimiser
from footfall.models.networks.architecture import recover
from footfall.models.networks.branched import BranchedNetwork
from footfall.models.networks.draft import DraftNetwork, round_layers
from footfall.models.networks.memory import Break, Memory
from footfall.models.networks.own import OwnNetwork
from footfall.models.networks.quantised import QuantisedNetwork
from footfall.models.recipe import Recipe
from footfall.scenes.rng import Rng
from footfall.system.output import whole_file

_RARE_LOGIT = -3.0
_GROUPS = 16
"""The most groups of lanes that take turns. Many steps on the same few scenes would learn those."""


class Point(NamedTuple):
    """A point on the curves. `figure` is that of `Validation`."""

    done: float
    step: int
    loss: float
    figure: float


class Trainer:
    """`done` runs from 0 to 1: first a float draft, then the Brevitas network made from it.

    The draft learns from crops of single windows. A state joins for its last `memory_share`, and
    in its last `rounding_share` the layers are fixed one by one.
    """

    network: Any

    def __init__(self, recipe: Recipe, pool: Pool, device: torch.device) -> None:
        self._recipe, self._pool, self._device = recipe, pool, device
        self._losses: list[float] = []
        self._draft_share = 0 if recipe.start or recipe.own else recipe.training.draft_share
        self._memory_from = self._draft_share * (1 - recipe.training.memory_share)
        self.done, self.steps = 0.0, 0
        self.curve: list[Point] = []
        if recipe.own:
            self._begin(recipe.own)
            return
        if recipe.start:
            _, numbers, memory = recover(recipe.start)
            numbers = [each._replace(weights=_loosened(each.weights)) for each in numbers]
            if memory:
                memory = memory._replace(
                    recall=_loosened(memory.recall), gate=_loosened(memory.gate)
                )
            self._begin(QuantisedNetwork(recipe.blocks, numbers, memory))
            return
        sizes = recipe.front_end.frame.channels, recipe.head_shift
        draft: Any
        if recipe.branches:
            draft = BranchedNetwork(recipe.branches, *sizes)
        else:
            draft = DraftNetwork(recipe.blocks, *sizes)
        for head in draft.heads if recipe.branches else [draft]:
            if len(head.head_bias) > 1:
                head.head_bias.data.view(-1, 5)[:] = torch.tensor([_RARE_LOGIT, 2, 4, 2, 4])
        self._begin(draft)

    def _begin(
        self, network: DraftNetwork | QuantisedNetwork | BranchedNetwork | OwnNetwork
    ) -> None:
        recipe, training, drafting = self._recipe, self._recipe.training, self._is_draft(network)
        self.network = network.to(self._device).train()
        if not recipe.own:
            self.network.to(memory_format=torch.channels_last)
            _skip_bookkeeping(network)
        self._span = (0, self._draft_share) if drafting else (self._draft_share, 1)
        plain = drafting and not self._memory_due()
        if drafting and not plain:
            self.network.remember()
        self._optimiser = Optimiser(network.trained())
        grid = recipe.crop if plain else recipe.front_end.grid
        self._loss = (BranchedLoss if recipe.branches else make_loss)(recipe, grid).to(self._device)
        zero = network.zero_state(grid)
        self._unroll = training.unroll if zero else 1
        lanes = max(training.batch // self._unroll, 1)
        self._state = tuple(each.repeat_interleave(lanes, 0).to(self._device) for each in zero)
        # In a short run, each group is still to play whole sequences.
        groups = min(max(training.steps * self._unroll // (2 * SEQUENCE_WINDOWS), 1), _GROUPS)
        self._waiting = deque([self._state] * (groups - 1))
        self._batches = Batches(
            self._pool,
            recipe.front_end,
            Rng(f"{training.seed} {self.steps}"),
            lanes=lanes,
            sequences=round(lanes * training.sequence_share) if zero else 0,
            groups=groups,
            crop=grid,
            holding=recipe.holds,
            forgetting=recipe.has_memory,
            pause_share=training.pause_share if zero else 0,
            paste_share=training.paste_share,
        )

    def _memory_due(self) -> bool:
        return self._recipe.stateful and self.done >= self._memory_from

    @staticmethod
    def _is_draft(network: torch.nn.Module) -> bool:
        return any(isinstance(part, DraftNetwork) for part in network.modules())

    def advance(self, steps: int, done: float) -> None:
        """Take some steps, which bring the training to `done`."""
        if self.done >= self._span[1] and self.done < 1:
            self._begin(self.quantised())
        elif self._memory_due() and not self._state:
            self._begin(self.network)
        (begin, end), training = self._span, self._recipe.training
        stage_done = min((self.done - begin) / (end - begin), 1)
        peak = training.draft_rate if self._is_draft(self.network) else training.rate
        for _ in range(steps):
            rate = peak * self.network.schedule(stage_done)
            loss = self._unrolled_loss()
            self._optimiser.step(loss, rate)
            self.network.constrain(rate, stage_done)
            self._losses.append(loss.item())
        self.done, self.steps = done, self.steps + steps
        if self._is_draft(self.network) and training.rounding_share:
            share = 1 - (1 - done / self._draft_share) / training.rounding_share
            if round_layers(self.network, share):
                self._optimiser = Optimiser(self.network.trained())

    def _unrolled_loss(self) -> Tensor:
        """Gradients go back through the windows of one step. The state goes on to the next turn."""
        self._waiting.append(tuple(each.detach() for each in self._state))
        self._state = self._waiting.popleft()
        self._batches.next_group()
        batches = [self._batches.draw() for _ in range(self._unroll)]
        boxes = self._tensor(np.concatenate([batch.boxes for batch in batches]))
        outputs = self._outputs(batches)
        gated = Memory | BranchedNetwork
        penalty = sum(each.penalty for each in self.network.modules() if isinstance(each, gated))
        if self._recipe.branches:
            first = self._tensor(np.array([batch.first for batch in batches]))
            return self._loss(outputs, boxes, first) + penalty
        loss = self._loss(outputs, boxes)
        if isinstance(self._loss, BoxLoss):
            choices = chain.from_iterable(batch.choices for batch in batches)
            self._batches.retry(compress(choices, self._loss.mistaken.tolist()))
        return loss + penalty

    def _outputs(self, batches: list[Batch]) -> list[Tensor]:
        """Each of the network's outputs, for one batch after another."""
        frames = self._tensor(np.concatenate([batch.frames for batch in batches]))
        frames = frames.float().permute(0, 3, 1, 2)
        if not self._state:
            return list(tensors_in(self.network(frames)))
        if not self._recipe.own:
            # Only the layers with a state have to take the windows in turn.
            breaks = [Break(*map(self._tensor, (b.first, b.skipped, b.still))) for b in batches]
            output, self._state = self.network(frames, *self._state, breaks=breaks)
            return list(tensors_in(output))
        outputs = []
        for window, batch in zip(frames.chunk(len(batches)), batches, strict=True):
            going_on = self._tensor(~batch.first)
            state = (each * going_on.view(-1, *[1] * (each.dim() - 1)) for each in self._state)
            output, self._state = self.network(window, *state)
            outputs.append(tensors_in(output))
        return [torch.cat(scale) for scale in zip(*outputs, strict=True)]

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._device)

    def take_loss(self) -> float:
        """The mean loss since the last call."""
        losses, self._losses = self._losses, []
        return sum(losses) / max(len(losses), 1)

    def quantised(self) -> QuantisedNetwork | BranchedNetwork:
        """A copy of the network as it stands, in Brevitas and on the CPU."""
        network = self.network
        if isinstance(network, BranchedNetwork):
            return network.quantised()
        memory = network.memory and network.memory.numbers()
        return QuantisedNetwork(self._recipe.blocks, network.numbers(), memory)

    def save(self, path: Path) -> None:
        state = {
            "recipe": self._identity(),
            "progress": (self.done, self.steps),
            "curve": [tuple(point) for point in self.curve],
            "shifts": getattr(self.network, "shifts", None),
            "network": self.network.state_dict(),
        }
        with whole_file(path) as scratch:
            torch.save(state, scratch)

    def load(self, path: Path) -> None:
        """Go on from a checkpoint. The optimiser's momentum is rebuilt within a few steps."""
        try:
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
            identity = state["recipe"]
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError) as error:
            raise InputError(f"{path}: this is not a checkpoint. Delete it to begin.") from error
        if identity != self._identity():
            raise InputError(
                f"{path}: this checkpoint is of another recipe, seed or starting model. "
                "Delete it, or choose another output."
            )
        self.done, self.steps = state["progress"]
        self.curve = [Point(*point) for point in state["curve"]]
        network = self.network
        if state["shifts"] and isinstance(network, BranchedNetwork):
            network = network.quantised(state["shifts"])
        elif state["shifts"]:
            pairs = zip(network.numbers(), state["shifts"], strict=True)
            numbers = [each._replace(shift=shift) for each, shift in pairs]
            network = QuantisedNetwork(self._recipe.blocks, numbers)
        network.load_state_dict(state["network"])
        self._begin(network)

    def _identity(self) -> str:
        recipe = self._recipe
        start = recipe.start.identity if recipe.start else None
        own = recipe.own and [(name, each.shape) for name, each in recipe.own.named_parameters()]
        layers = recipe.branches or recipe.blocks or own
        return repr((recipe.front_end, layers, recipe.training, start))


def _skip_bookkeeping(network: torch.nn.Module) -> None:
    """Have Brevitas pass plain tensors between its quantisers, which is faster."""
    for module in network.modules():
        if hasattr(module, "skip_create_quant_tensor"):
            module.skip_create_quant_tensor = True  # type: ignore[assignment]


def _loosened(weights: np.ndarray) -> np.ndarray:
    """Spread whole weights over the values that round to them, so that small steps move some."""
    noise = torch.rand(weights.shape).numpy() - 0.5
    if (np.abs(weights) == 1).all():
        return weights * (0.55 + 0.9 * noise)
    return weights + 0.8 * noise
