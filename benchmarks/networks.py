"""The network on the host, beside the same network in float and in qonnx's executor."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model

from benchmarks.timing import Row, cpu_seconds
from footfall.compiler.exports.builder import OUTPUT, Builder, window
from footfall.compiler.lowering import lower
from footfall.golden.network import NetworkModel
from footfall.runner.models import SHIPPED, load_model, model_path
from footfall.spec.graph import FRAME, Convolution, Graph
from footfall.vision.runtime import OnnxNetwork

Network = Callable[[NDArray[np.uint8]], object]


def float_network(graph: Graph) -> Network:
    """The same layers as they would be before quantisation, under ONNX Runtime on one thread."""
    build = Builder()
    x = build.input(FRAME, np.float32, graph.input_shape)
    for layer in graph.layers:
        if isinstance(layer, Convolution):
            (term,) = layer.terms
            scale = np.float32(np.abs(term.weights[0]).sum() + 1)
            parameters = [(part / scale).astype(np.float32) for part in (term.weights, layer.bias)]
            x = build.node("Conv", x, *parameters, **window(term))
        else:
            x = build.node(
                "MaxPool" if layer.reduce == "max" else "AveragePool", x, **window(layer)
            )
        x = build.node("Relu", x) if layer.activation else x
    model = build.model({OUTPUT: (x, graph.shapes[-1])}, np.float32)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda frame: session.run(None, {FRAME: frame[None].astype(np.float32)})[0][0]


def run() -> Iterator[Row]:
    for name in SHIPPED:
        yield from _rows(name)


def _rows(name: str) -> Iterator[Row]:
    model, proto = load_model(name), onnx.load(model_path(name))
    graph, rng = model.graph, np.random.default_rng(0)
    size = (200, *graph.input_shape)
    frames = rng.integers(0, graph.input_levels.count, size, np.uint8) * (rng.random(size) < 0.2)

    def seconds(network: Network, count: int = len(frames)) -> float:
        """For one frame."""
        return cpu_seconds(lambda: [network(frame) for frame in frames[:count]]) / count

    def clean() -> ModelWrapper:
        with warnings.catch_warnings(action="ignore"):
            return cleanup_model(ModelWrapper(proto, make_deepcopy=True))

    cleaned = clean()

    def execute(frame: NDArray[np.uint8]) -> object:
        return execute_onnx(cleaned, {cleaned.graph.input[0].name: frame[None].astype(np.float32)})

    ours, peer = seconds(OnnxNetwork(graph).run), seconds(float_network(graph))
    yield Row("Network, ONNX Runtime", name, 1, "frames", ours, "the same in float", peer)
    ours, peer = seconds(NetworkModel(graph).run, 50), seconds(execute, 3)
    yield Row("Network, golden", name, 1, "frames", ours, "qonnx executor", peer)
    ours, peer = cpu_seconds(partial(lower, proto, model.front_end.frame)), cpu_seconds(clean)
    yield Row("Lowering, uncached", name, 1, "models", ours, "qonnx clean-up alone", peer)


if __name__ == "__main__":
    for row in run():
        print(row)
