from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper

from footfall import api
from footfall.cli.main import main
from footfall.compiler.exports.finn import to_qonnx
from footfall.events.errors import InputError
from footfall.golden.network import NetworkModel
from footfall.runner.models import SHIPPED
from footfall.spec.graph import BIPOLAR
from footfall.spec.heads import RawHead
from tests.branching_graphs import branching_graph
from tests.compiler.qonnx_chains import execute
from tests.graphs import Chain, random_frames, random_graph, random_model, signed, unsigned


@pytest.mark.parametrize("name", [name for name in SHIPPED if name != "body"])
def test_exports_give_the_values_of_a_first_window(name, tmp_path):
    model, chain = api.load_model(name), api.Options(memory=False)
    plain = api.export("onnx", tmp_path / "plain.onnx", model=name)
    finn = api.export("qonnx", tmp_path / "finn.onnx", model=name, options=chain)
    onnx.checker.check_model(plain, full_check=True)
    frames = random_frames(model.graph, 4)[2:]
    expected = [NetworkModel(model.graph).run(frame)[None] for frame in frames]
    session = onnxruntime.InferenceSession(plain)
    np.testing.assert_array_equal(
        [session.run(None, {"frame": x[None]})[0] for x in frames], expected
    )
    np.testing.assert_array_equal(execute(onnx.load(finn), frames), expected)
    np.testing.assert_array_equal(
        NetworkModel(api.load_model(finn).graph).run(frames[0]), expected[0][0]
    )


@pytest.mark.parametrize("seed", range(25))
def test_qonnx_of_random_graphs(seed):
    graph = random_graph(seed)
    frames = random_frames(graph, 2, seed)
    for frame, output in zip(frames, execute(to_qonnx(graph), frames), strict=True):
        np.testing.assert_array_equal(output[0], NetworkModel(graph).run(frame))


def test_qonnx_keeps_finns_rules():
    chain = Chain(0, (2, 9, 9), unsigned(3)).conv(4, 3, out=BIPOLAR).pool("max", 2)
    chain.conv(4, 3, padding=1, weights=BIPOLAR, out=BIPOLAR).conv(1, 3, out=None)
    model = ModelWrapper(to_qonnx(chain.graph))
    assert model.find_consumer("frame").op_type == "Conv"
    types = [model.get_tensor_datatype(n.input[0]) for n in model.get_nodes_by_op_type("Conv")]
    assert types == [DataType["UINT3"], DataType["INT2"], DataType["BIPOLAR"]]


def test_qonnx_refuses_sums_that_floats_would_round():
    graph = Chain(0, (256, 3, 3), unsigned(8)).dense(1, weights=signed(8), out=None).graph
    with pytest.raises(InputError, match="24 bits"):
        to_qonnx(graph)


def test_an_export_replaces_nothing_of_value(tmp_path):
    mine = api.export("qonnx", tmp_path / "mine.onnx", model=random_model(0))
    before = mine.read_bytes()
    for to, output in [("onnx", mine), ("hls", mine), ("hls", tmp_path), ("onnx", tmp_path)]:
        with pytest.raises(SystemExit) as stop:
            main(["export", "--to", to, "--model", str(mine), "-o", str(output)])
        assert stop.value.code == 2
    assert (list(tmp_path.iterdir()), mine.read_bytes()) == ([mine], before)
    with pytest.raises(InputError, match="--to takes"):
        api.export("tflite", tmp_path / "other")


@pytest.mark.parametrize("exists", [False, True])
def test_the_hls_project_is_whole_and_knows_its_folder(exists, tmp_path, capfd):
    folder = tmp_path / "my project"
    if exists:
        folder.mkdir()
    api.export("hls", folder, model=random_model(0))
    assert "nnet::conv_2d_cl" in (folder / "firmware" / "footfall.cpp").read_text()
    assert f"OutputDir: {folder}" in " ".join((folder / "hls4ml_config.yml").read_text().split())
    assert list(tmp_path.iterdir()) == [folder]
    assert not capfd.readouterr().out


def test_verilog_takes_the_design_and_its_reset_values(tmp_path):
    model = api.export("qonnx", tmp_path / "mine.onnx", model=random_model(0))
    output = tmp_path / "core.v"
    arguments = ["export", "--model", str(model), "-o", str(output), "--size", "346x260"]
    with pytest.raises(SystemExit) as stop:
        main([*arguments, "--to", "verilog", "--design", "frontend", "--words", "evt3"])
    assert stop.value.code == 0
    for part in ("module footfall_frontend(", "takes evt3 words", "roi_width = 346"):
        assert part in output.read_text()
    with pytest.raises(SystemExit) as stop:
        main([*arguments, "--to", "onnx"])
    assert stop.value.code == 2


def test_the_plain_export_takes_its_state_or_does_without(tmp_path):
    graph = branching_graph(1, ["gated", "counter"])
    model = replace(random_model(0), graph=graph, head=RawHead())
    path = api.export("onnx", tmp_path / "plain.onnx", model=model)
    onnx.checker.check_model(path, full_check=True)
    session, state = onnxruntime.InferenceSession(path), {}
    assert [entry.name for entry in session.get_inputs()] == ["frame"]
    frames = random_frames(graph, 4)
    for frame, expected in zip(frames, NetworkModel(graph).steps(frames), strict=True):
        (alone,) = session.run(["output"], {"frame": frame[None]})
        np.testing.assert_array_equal(alone[0], NetworkModel(graph).run(frame))
        output, *new = session.run(
            ["output", "new_state_0", "new_state_1"], state | {"frame": frame[None]}
        )
        np.testing.assert_array_equal(output[0], expected[0])
        state = dict(zip(["state_0", "state_1"], new, strict=True))
    assert (alone != output).any()


@pytest.mark.parametrize(("to", "tool"), [("qonnx", "FINN"), ("hls", "hls4ml")])
@pytest.mark.parametrize(
    ("operator", "message"),
    [
        ("recurrent", "keeps nothing .* layer conv1 reads the network's state. Add --no-memory"),
        ("product", "takes a chain .* layer mix2 works value by value on conv0 and conv1"),
        ("concat", "takes a chain .* layer conv. (joins|branches off) conv0"),
    ],
)
def test_a_tool_that_takes_only_chains_is_told_of(to, tool, operator, message, tmp_path):
    model = replace(random_model(0), graph=branching_graph(1, [operator]), head=RawHead())
    with pytest.raises(InputError, match=f"{tool} {message}"):
        api.export(to, tmp_path / "out", model=model)
    assert not list(tmp_path.iterdir())


def test_binary_weights_are_a_quant_that_finn_does_not_skip():
    model = ModelWrapper(to_qonnx(random_model(0, "presence").graph))
    assert not model.get_nodes_by_op_type("BipolarQuant")
    for node in model.get_nodes_by_op_type("Quant"):
        options = {entry.name: entry.i for entry in node.attribute}
        assert (model.get_initializer(node.input[3]), options["signed"], options["narrow"]) == (
            1,
            1,
            0,
        )
