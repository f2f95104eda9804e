import pytest
import torch
from brevitas import nn as qnn

from footfall import api
from footfall.events.arrays import Size
from footfall.models.agreement import note_disagreement
from footfall.spec.front_end import FrontEnd
from tests.compiler import user_networks


@pytest.mark.parametrize("name", ["darknet", "GlobalMax"])
def test_a_note_says_when_the_model_is_not_the_network(name, tmp_path, caplog):
    network, _ = user_networks.exported(getattr(user_networks, name), tmp_path / "raw.onnx")
    model = api.save_model(network, tmp_path / "mine.onnx", front_end=FrontEnd(grid=Size(24, 16)))
    assert "differs from the PyTorch network" not in caplog.text
    first = next(layer for layer in network.modules() if isinstance(layer, qnn.QuantConv2d))
    with torch.no_grad():
        first.weight.neg_()
    note_disagreement(network, model.graph)
    assert "differs from the PyTorch network" in caplog.text
