"""A network in training: its two stages, one step of either, and its checkpoint."""

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from footfall.events.errors import InputError
from footfall.models.architecture import Numbers, recover
from footfall.models.draft import DraftNetwork
from footfall.models.losses import make_loss
from footfall.models.network import QuantisedNetwork
from footfall.models.optimiser import Optimiser
from footfall.models.pool import Pool
from footfall.models.recipe import Recipe
from footfall.system.output import whole_file

_RARE_LOGIT = -3.0


class Point(NamedTuple):
    """A point on the curves. `figure` is that of `Validation`."""

    done: float
    step: int
    loss: float
    figure: float


class Trainer:
    """`done` runs from 0 to 1: first a float draft, then the Brevitas network made from it."""

    network: DraftNetwork | QuantisedNetwork

    def __init__(self, recipe: Recipe, pool: Pool, device: torch.device) -> None:
        self._recipe, self._pool, self._device = recipe, pool, device
        self._loss = make_loss(recipe).to(device)
        self._stage_done = torch.zeros((), device=device)
        self._losses = torch.zeros(2, device=device)
        self._draft_share = 0 if recipe.start else recipe.training.draft_share
        self.done, self.steps, self.batches = 0.0, 0, 0
        self.curve: list[Point] = []
        if recipe.start:
            self._begin(QuantisedNetwork(recipe.blocks, _loosened(recover(recipe.start)[1])))
            return
        draft = DraftNetwork(recipe.blocks, recipe.front_end.frame.channels, recipe.head_shift)
        if len(draft.head_bias) > 1:
            draft.head_bias.data.view(-1, 5)[:] = torch.tensor([_RARE_LOGIT, 2, 4, 2, 4])
        self._begin(draft)

    def _begin(self, network: DraftNetwork | QuantisedNetwork) -> None:
        self.network = network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        if isinstance(network, QuantisedNetwork):
            network.skip_bookkeeping()
        self._optimiser = Optimiser(network.trained())
        self._replay: Callable[[], None] | None = None

    def advance(self, steps: int, done: float) -> None:
        """Take some steps, which bring the training to `done`."""
        share = self._draft_share
        if isinstance(self.network, DraftNetwork) and self.done >= share:
            self._begin(self.quantised())
        drafting = isinstance(self.network, DraftNetwork)
        begin, length = (0, share) if drafting else (share, 1 - share)
        self._stage_done.fill_(min((self.done - begin) / length, 1))
        if not self._replay:
            self._replay = _recorded(self._step) if self._device.type == "cuda" else self._step
        for _ in range(steps):
            self._replay()
        if self._device.type == "cuda":
            torch.cuda.current_stream().synchronize()
        self.done, self.steps = done, self.steps + steps

    def _step(self) -> None:
        training, network = self._recipe.training, self.network
        peak = training.draft_rate if isinstance(network, DraftNetwork) else training.rate
        rate = peak * network.schedule(self._stage_done)
        frames, boxes = self._pool.draw(training.batch)
        loss = self._loss(network(frames), boxes)
        self._optimiser.step(loss, rate)
        network.constrain(rate, self._stage_done)
        self._losses[0] += loss.detach()
        self._losses[1] += 1

    def take_loss(self) -> float:
        """The mean loss since the last call."""
        total, count = self._losses.tolist()
        self._losses.zero_()
        return float(total / max(count, 1))

    def quantised(self) -> QuantisedNetwork:
        """A copy of the network as it stands, in Brevitas and on the CPU."""
        return QuantisedNetwork(self._recipe.blocks, self.network.numbers())

    def save(self, path: Path) -> None:
        state = {
            "recipe": self._identity(),
            "progress": (self.done, self.steps, self.batches),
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
        if state["shifts"]:
            pairs = zip(self.network.numbers(), state["shifts"], strict=True)
            numbers = [each._replace(shift=shift) for each, shift in pairs]
            self._begin(QuantisedNetwork(self._recipe.blocks, numbers))
        self.network.load_state_dict(state["network"])
        self.done, self.steps, self.batches = state["progress"]
        self.curve = [Point(*point) for point in state["curve"]]

    def _identity(self) -> str:
        recipe = self._recipe
        start = recipe.start.identity if recipe.start else None
        return repr((recipe.front_end, recipe.blocks, recipe.training, start))


def _loosened(numbers: list[Numbers]) -> list[Numbers]:
    """Spread whole weights over the values that round to them, so that small steps move some."""

    def loosen(weights: np.ndarray) -> np.ndarray:
        noise: Tensor = torch.rand(weights.shape) - 0.5
        if (np.abs(weights) == 1).all():
            return weights * (0.55 + 0.9 * noise.numpy())
        return weights + 0.8 * noise.numpy()

    return [each._replace(weights=loosen(each.weights)) for each in numbers]


def _recorded(step: Callable[[], None]) -> Callable[[], None]:
    """A step as a CUDA graph: its two thousand kernels are far quicker to run than to launch."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    # Brevitas makes a few constants as it goes, and a graph cannot copy them from the CPU.
    with torch.cuda.graph(graph, stream=stream), torch.device("cuda"):
        step()
    return graph.replay
