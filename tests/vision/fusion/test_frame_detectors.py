import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.view import View
from footfall.vision.fusion.frame_detectors import OnnxDetector
from footfall.vision.results import Detection

# Centre, size, person, another class: a person, a duplicate, a car and a faint one.
ANCHORS = np.zeros((1200, 6), np.float32)
ANCHORS[:4] = [
    [20, 30, 8, 16, 0.75, 0],
    [21, 30, 8, 16, 0.5, 0],
    [50, 30, 8, 8, 0, 0.9],
    [40, 30, 8, 8, 0.01, 0],
]
LAYOUTS = {
    "v8": ANCHORS.T,
    "v5": np.insert(ANCHORS, 4, 1, axis=1),
    "decoded": np.array([[16, 22, 24, 38, 0.75, 0], [46, 26, 54, 34, 0.9, 2]], np.float32),
}


def detector(folder, output, shape=(1, 3, 64, 64)):
    """A graph that gives `output` times the brightest value of its input."""
    nodes = [
        helper.make_node("ReduceMax", ["images"], ["peak"], keepdims=0),
        helper.make_node("Mul", ["rows", "peak"], ["out"]),
    ]
    ends = [("images", shape), ("out", (1, *output.shape))]
    source, sink = (helper.make_tensor_value_info(name, TensorProto.FLOAT, s) for name, s in ends)
    graph = helper.make_graph(
        nodes, "g", [source], [sink], [numpy_helper.from_array(output[None], "rows")]
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    onnx.save(model, folder / "yolo.onnx")
    return OnnxDetector(folder / "yolo.onnx", 0.05)


WHITE, VIEW = np.full((50, 100), 255, np.uint8), View.of(Size(256, 128))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_person_in_sensor_pixels(tmp_path, layout):
    # The picture fills rows 16 to 48 of the input, at a quarter of the sensor's size.
    assert detector(tmp_path, LAYOUTS[layout])(WHITE, VIEW) == [Detection(64, 24, 32, 64, 0.75)]


def test_other_graphs_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"yolo\.onnx: its output has the shape \(1, 3\)"):
        detector(tmp_path, np.zeros(3, np.float32))(WHITE, VIEW)
    with pytest.raises(InputError, match="one float input"):
        detector(tmp_path, ANCHORS.T, shape=(1, 64, 64, 3))
    (tmp_path / "text.onnx").write_text("no graph")
    with pytest.raises(InputError, match="cannot load"):
        OnnxDetector(tmp_path / "text.onnx", 0.05)
