"""Builds an ONNX chain node by node."""

import copy
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from footfall.spec.graph import Convolution, Layer, Levels, Shape

INPUT = "frame"
OUTPUT = "output"

OPSET = 13
IR_VERSION = 8
"""Old enough for any edge run time."""

FLOAT_EXACT = 1 << 24
"""float32 holds every integer up to this."""


class Builder:
    """Tensors are named after `scope`, which is the layer being built."""

    def __init__(self) -> None:
        self.scope = "input"
        self._graph = onnx.GraphProto(name="footfall")

    def node(self, op: str, *inputs: str | np.ndarray | np.generic, **attributes: Any) -> str:
        """Add a node, whose inputs are tensors' names or constants. Returns its output's name."""
        name = f"{self.scope}_{op}_{len(self._graph.node)}"
        names = []
        for index, value in enumerate(inputs):
            names.append(value if isinstance(value, str) else f"{name}_in{index}")
            if not isinstance(value, str):
                self._graph.initializer.append(numpy_helper.from_array(np.array(value), names[-1]))
        self._graph.node.append(helper.make_node(op, names, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def cast(self, tensor: str, dtype: DTypeLike) -> str:
        return self.node("Cast", tensor, to=_element(dtype))

    def model(
        self, inputs: tuple[DTypeLike, Shape], outputs: tuple[DTypeLike, Shape]
    ) -> onnx.ModelProto:
        """The model, whose output is the last node's."""
        graph = copy.deepcopy(self._graph)
        graph.node[-1].output[0] = OUTPUT
        for entries, name, (dtype, shape) in (
            (graph.input, INPUT, inputs),
            (graph.output, OUTPUT, outputs),
        ):
            entries.append(helper.make_tensor_value_info(name, _element(dtype), (1, *shape)))
        domains = sorted({node.domain for node in graph.node} | {""})
        return helper.make_model(
            graph,
            producer_name="footfall",
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(name, 1 if name else OPSET) for name in domains],
        )


def window(layer: Layer) -> dict[str, Any]:
    """The attributes that say where a layer's kernel goes."""
    attributes: dict[str, Any] = {
        "kernel_shape": layer.kernel,
        "strides": layer.stride,
        "pads": layer.padding,
    }
    if isinstance(layer, Convolution):
        attributes |= {"group": len(layer.weights) if layer.depthwise else 1, "dilations": (1, 1)}
    return attributes


def exact_in_float(layer: Convolution, inputs: Levels) -> bool:
    """Whether float32 holds every partial sum, in whatever order they are added."""
    weights = np.abs(layer.weights.astype(np.int64)).sum(axis=(1, 2, 3))
    return bool((weights * max(-inputs.low, inputs.high) + np.abs(layer.bias)).max() < FLOAT_EXACT)


def _element(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
