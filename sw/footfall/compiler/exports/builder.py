"""Builds an ONNX graph node by node."""

import copy
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import helper, numpy_helper

from footfall.events.errors import InputError
from footfall.spec.graph import Convolution, Elementwise, Graph, Pool, Shape, Term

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

    def input(self, name: str, dtype: DTypeLike, shape: Shape, *, optional: bool = False) -> str:
        """An optional input is zero where the caller leaves it out."""
        self._graph.input.append(helper.make_tensor_value_info(name, _element(dtype), (1, *shape)))
        if optional:
            self._graph.initializer.append(
                numpy_helper.from_array(np.zeros((1, *shape), dtype), name)
            )
        return name

    def model(self, outputs: Mapping[str, tuple[str, Shape]], dtype: DTypeLike) -> onnx.ModelProto:
        """The model in which each of these nodes' tensors is an output of that name."""
        graph, names = copy.deepcopy(self._graph), dict[str, str]()
        for name, (tensor, shape) in outputs.items():
            if names.setdefault(tensor, name) != name:
                graph.node.append(helper.make_node("Identity", [tensor], [name]))
            graph.output.append(helper.make_tensor_value_info(name, _element(dtype), (1, *shape)))
        for node in graph.node:
            for tensors in (node.input, node.output):
                tensors[:] = [names.get(tensor, tensor) for tensor in tensors]
        domains = sorted({node.domain for node in graph.node} | {""})
        return helper.make_model(
            graph,
            producer_name="footfall",
            ir_version=IR_VERSION,
            opset_imports=[helper.make_opsetid(name, 1 if name else OPSET) for name in domains],
        )


def output_name(index: int) -> str:
    return f"{OUTPUT}_{index}" if index else OUTPUT


def chain_of(graph: Graph, tool: str) -> list[Convolution | Pool]:
    """The layers, for a tool that streams each into the next. Other graphs are refused."""
    other = "Use --to onnx or --to verilog, which take any graph."
    if graph.states:
        reader = next(layer for layer in graph.layers if graph.states[0].name in layer.sources)
        raise InputError(
            f"{tool} keeps nothing from one frame to the next, but the layer {reader.name} reads "
            f"the network's state. Add --no-memory, which holds the state at zero. {other}"
        )
    if layer := graph.first_branch:
        sources = " and ".join(dict.fromkeys(layer.sources)) or "no tensor"
        if isinstance(layer, Elementwise):
            why = f"works value by value on {sources}"
        else:
            why = f"{'joins' if len(layer.sources) > 1 else 'branches off'} {sources}"
        raise InputError(
            f"{tool} takes a chain of convolutions and pools with one output, but the layer "
            f"{layer.name} {why}. {other}"
        )
    return [layer for layer in graph.layers if not isinstance(layer, Elementwise)]


def window(part: Term | Pool) -> dict[str, Any]:
    """The attributes that say where a kernel goes."""
    attributes: dict[str, Any] = {
        "kernel_shape": part.kernel,
        "strides": part.stride,
        "pads": part.padding,
    }
    if isinstance(part, Term):
        attributes |= {"group": len(part.weights) if part.depthwise else 1, "dilations": (1, 1)}
    return attributes


def exact_in_float(layer: Convolution | Elementwise, graph: Graph) -> bool:
    """Whether float32 holds every partial sum, in whatever order they are added."""

    def largest(*names: str) -> int:
        return math.prod(graph.tensors[name].levels.magnitude for name in names)

    if isinstance(layer, Convolution):
        parts = [
            np.abs(term.weights.astype(np.int64)).sum(axis=(1, 2, 3)) * largest(term.source)
            for term in layer.terms
        ]
    else:
        parts = [
            np.abs(p.coefficients.astype(np.int64)) * largest(*p.factors) for p in layer.products
        ]
    return bool(sum(parts, np.abs(layer.bias)).max() < FLOAT_EXACT)


def _element(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
