"""The network on the host, beside the same network in float and in qonnx's executor."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.core.onnx_exec import execute_onnx
from qonnx.util.cleanup import cleanup_model

from benchmarks.timing import Row, cpu_seconds
from footfall.compiler.exports.builder import Builder, window
from footfall.compiler.lowering import lower
from footfall.golden.network import NetworkModel
from footfall.runner.models import load_model, model_path
from footfall.spec.graph import FRAME, Convolution, Graph, Pool
from footfall.vision.runtime import OnnxNetwork

Network = Callable[[NDArray[np.uint8]], object]


def float_network(graph: Graph) -> Network:
    """The same layers as they would be before quantisation, under ONNX Runtime on one thread.

    Its state is an input and an output, as ours is. It must upsample nothing.
    """
    build, shapes = Builder(), {name: tensor.shape for name, tensor in graph.tensors.items()}
    zeros = {state.name: np.zeros((1, *state.shape), np.float32) for state in graph.states}
    made = {name: build.input(name, np.float32, shapes[name]) for name in (FRAME, *zeros)}
    for layer in graph.layers:
        if isinstance(layer, Convolution):
            parts, biases = [], [(layer.bias / 64).astype(np.float32)]
            for term in layer.terms:
                weights = (term.weights / (np.abs(term.weights[0]).sum() + 1)).astype(np.float32)
                parts.append(
                    build.node("Conv", made[term.source], weights, *biases, **window(term))
                )
                biases = []
        elif isinstance(layer, Pool):
            kind = "MaxPool" if layer.reduce == "max" else "AveragePool"
            parts = [build.node(kind, made[layer.source], **window(layer))]
        else:
            factors = [[made[name] for name in product.factors] for product in layer.products]
            parts = [reduce(partial(build.node, "Mul"), names) for names in factors]
        x = reduce(partial(build.node, "Add"), parts)
        made[layer.name] = build.node("Relu", x) if layer.activation else x
    wanted = [output.source for output in graph.outputs] + [state.update for state in graph.states]
    model = build.model({name: (made[name], shapes[name]) for name in wanted}, np.float32)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda frame: session.run(None, zeros | {FRAME: frame[None].astype(np.float32)})[0][0]


def run() -> Iterator[Row]:
    for name in ("yolo", "nano", "presence"):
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
        given = [frame, *graph.zero_state]
        names = [entry.name for entry in cleaned.graph.input]
        return execute_onnx(
            cleaned, {n: x[None].astype(np.float32) for n, x in zip(names, given, strict=True)}
        )

    peer = seconds(float_network(graph))
    for label, kind in (("ONNX Runtime", OnnxNetwork), ("golden", NetworkModel)):
        ours = seconds(partial(kind(graph).step, state=graph.zero_state))
        yield Row(f"Network, {label}", name, 1, "frames", ours, "the same in float", peer)
    yield Row("Network, golden", name, 1, "frames", ours, "qonnx executor", seconds(execute, 3))
    ours, peer = cpu_seconds(partial(lower, proto, model.front_end.frame)), cpu_seconds(clean)
    yield Row("Lowering, uncached", name, 1, "models", ours, "qonnx clean-up alone", peer)


if __name__ == "__main__":
    for row in run():
        print(row)
