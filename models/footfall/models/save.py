"""From a Brevitas network to a footfall model file."""

import copy
import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch

from footfall.events.errors import InputError
from footfall.models.agreement import note_disagreement, tensors_in
from footfall.spec.front_end import FrontEnd
from footfall.spec.model import Model
from footfall.spec.model_file import HeadLike, write_model
from footfall.spec.wire.code_table import CodeTable


def save_model(
    network: torch.nn.Module,
    path: str | os.PathLike[str],
    *,
    front_end: FrontEnd | None = None,
    classes: Sequence[str] | None = None,
    state: Sequence[torch.Tensor] | torch.Tensor = (),
    head: HeadLike = None,
    table: CodeTable | None = None,
    name: str | None = None,
) -> Model:
    """Write a Brevitas network that takes `front_end`'s frames as floats, and return the model.

    It gives one map, or a tuple with one for each scale. With `state`, which holds zero tensors,
    it is `forward(frame, *state) -> (outputs, new_state)`.

    Without a `head`, the output is one logit, or anchors with a logit for each of `classes` and
    four distances in cells. `head="raw"` gives the integers as they are. Without a `table`,
    packets use one that is fitted to no data. `network` is left as it is.
    """
    front_end = front_end or FrontEnd()
    path, frame, zeros = Path(path), front_end.frame, zero_state(state)
    network = copy.deepcopy(network).cpu().eval()
    model = write_model(
        path,
        _exported(network, torch.zeros(1, frame.channels, frame.height, frame.width), zeros),
        name=name or path.stem,
        front_end=front_end,
        table=table or CodeTable.plain(frame),
        head=head,
        classes=classes,
    )
    note_disagreement(network, model.graph, zeros)
    return model


def zero_state(state: Sequence[torch.Tensor] | torch.Tensor) -> list[torch.Tensor]:
    """New tensors, with a batch axis. The exporter would take one that is given twice for one."""
    given = [state] if isinstance(state, torch.Tensor) else list(state)
    if not all(isinstance(one, torch.Tensor) and not one.any() for one in given):
        raise InputError(
            "A state starts at zero. Give `state` a torch.zeros of each of its shapes, such as "
            "state=(torch.zeros(1, 16, 14, 18),)."
        )
    return [torch.zeros((1, *one.shape) if one.dim() % 2 else one.shape) for one in given]


def _exported(
    network: torch.nn.Module, frame: torch.Tensor, state: list[torch.Tensor]
) -> onnx.ModelProto:
    with torch.no_grad():
        count = len(tensors_in(network(frame, *state))) - len(state)
    if count < 1:
        raise InputError("A network with a state must return (outputs, new_state).")
    names = [f"state_{n}" for n in range(len(state))]
    with (
        TemporaryDirectory() as folder,
        # The exporter warns of optional packages, and the tracer of each condition in Brevitas.
        warnings.catch_warnings(action="ignore"),
        network.register_forward_hook(lambda _module, _inputs, given: tensors_in(given)),
    ):
        from brevitas.export import export_qonnx

        export_qonnx(
            network,
            (frame, *state),
            str(exported := Path(folder) / "network.onnx"),
            input_names=["frame", *names],
            output_names=[f"output_{n}" for n in range(count)] + [f"new_{name}" for name in names],
            opset_version=13,
            dynamo=False,
        )
        return onnx.load(exported)
