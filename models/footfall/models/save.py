"""From a Brevitas network to a footfall model file."""

import copy
import os
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch

from footfall.models.agreement import note_disagreement
from footfall.spec.front_end import FrontEnd
from footfall.spec.heads import Head
from footfall.spec.model import Model
from footfall.spec.model_file import write_model
from footfall.spec.wire.code_table import CodeTable


def save_model(
    network: torch.nn.Module,
    path: str | os.PathLike[str],
    *,
    front_end: FrontEnd | None = None,
    head: Head | None = None,
    table: CodeTable | None = None,
    name: str | None = None,
) -> Model:
    """Write a Brevitas chain that takes `front_end`'s frames as floats, and return the model.

    Without a `head`, the output is one logit, or anchors with their distances in cells. Without a
    `table`, packets use one that is fitted to no data. `network` is left as it is.
    """
    front_end = front_end or FrontEnd()
    path, frame = Path(path), front_end.frame
    network = copy.deepcopy(network).cpu().eval()
    with TemporaryDirectory() as folder, warnings.catch_warnings():
        # The exporter warns of optional packages, and the tracer of each condition in Brevitas.
        warnings.simplefilter("ignore")
        from brevitas.export import export_qonnx

        exported = Path(folder) / "network.onnx"
        example = torch.zeros(1, frame.channels, frame.height, frame.width)
        export_qonnx(network, example, str(exported), opset_version=13, dynamo=False)
        proto = onnx.load(exported)
    table = table or CodeTable.plain(frame)
    model = write_model(
        path, proto, name=name or path.stem, front_end=front_end, table=table, head=head
    )
    note_disagreement(network, model.graph)
    return model
