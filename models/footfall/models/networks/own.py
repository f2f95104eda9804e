"""The user's own Brevitas module, with what the training loop asks of a network."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.models.agreement import tensors_in
from footfall.models.learning.optimiser import Trained
from footfall.models.save import save_model, zero_state
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import Shape
from footfall.spec.heads import BoxHead, PresenceHead, ScoredHead

_LOGIT_SCALE = 1 / 64
_LEAST_SIZE = 0.3
_HEAD_SIZE = 8
"""The last layers' steps are so many times larger, since their distances must grow to cells."""


class OwnNetwork(nn.Module):
    """Trains `module` in place. Its outputs are logits, and distances in cells.

    The module is compiled once here, so that what the chip cannot run is refused before training.
    """

    head: ScoredHead
    shapes: list[Shape]

    def __init__(self, module: nn.Module, front_end: FrontEnd, state: Sequence[Tensor]) -> None:
        super().__init__()
        self.module, self._zeros = module, tuple(zero_state(state))
        trial = copy.deepcopy(module).cpu().train()
        # Brevitas takes its activations' scales from what they have seen.
        frames = torch.rand(2, *front_end.frame[:3], generator=torch.Generator()).pow(8) * 4
        trial(frames.round(), *(each.repeat_interleave(2, 0) for each in self._zeros))
        with TemporaryDirectory() as folder:
            model = save_model(trial, Path(folder, "trial.onnx"), front_end=front_end, state=state)
        self.shapes, head = list(model.graph.output_shapes), model.head
        if isinstance(head, BoxHead):
            self.head = BoxHead(logit_scale=_LOGIT_SCALE, stride=head.stride, split=head.split)
        elif isinstance(head, PresenceHead):
            self.head = PresenceHead(logit_scale=_LOGIT_SCALE)
        else:
            raise InputError("Training needs a network that gives boxes, or one logit.")

    def forward(self, frames: Tensor, *state: Tensor) -> Any:
        given = tensors_in(self.module(frames.contiguous(), *state))
        count = len(self.shapes)
        # A fully connected layer gives no map.
        outputs = tuple(each[..., None, None] if each.dim() < 3 else each for each in given[:count])
        outputs = tuple(each.reshape(len(frames), -1, *each.shape[-2:]) for each in outputs)
        return (outputs, given[count:]) if state else outputs

    def zero_state(self, grid: Size) -> tuple[Tensor, ...]:
        return self._zeros

    def trained(self) -> Iterator[Trained]:
        last = {shape.channels for shape in self.shapes}
        for parameter in filter(lambda each: each.requires_grad, self.module.parameters()):
            size, matrix = float(parameter.detach().square().mean().sqrt()), parameter.dim() > 1
            if parameter.dim() and len(parameter) in last:
                yield Trained(
                    parameter, max(size, _LEAST_SIZE) * (_HEAD_SIZE / 4 if matrix else _HEAD_SIZE)
                )
            elif matrix and size:
                yield Trained(parameter, size, orthogonal=True)
            else:
                yield Trained(parameter, max(size, _LEAST_SIZE))

    def schedule(self, done: float) -> float:
        return min(done * 50 + 0.02, 1 - done)

    def constrain(self, rate: float, done: float) -> None:
        """The module's own quantisers keep its weights in range."""
