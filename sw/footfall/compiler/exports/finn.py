"""The integer graph as QONNX within FINN's rules.

- The input's type is annotated, because FINN takes no unsigned quantiser there.
- Activations are MultiThreshold nodes. FINN would make them from Quant nodes, but with ties
  rounded up and not to even.
- FINN pads a bipolar tensor with -1, so one that is padded is declared INT2.
- Binary weights are a 1-bit Quant, because FINN skips a graph whose only quantisers are
  BipolarQuant.
"""

import numpy as np
import onnx
from qonnx.core.datatype import DataType
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.infer_datatypes import InferDataTypes
from qonnx.transformation.infer_shapes import InferShapes

from footfall.compiler.exports.builder import OUTPUT, Builder, chain_of, exact_in_float, window
from footfall.events.errors import InputError
from footfall.spec.graph import BIPOLAR, FRAME, Convolution, Graph, Levels, Pool, Term, Thresholds

DOMAIN = "qonnx.custom_op.general"

_ONE, _ZERO = np.float32(1), np.float32(0)


def to_qonnx(graph: Graph) -> onnx.ModelProto:
    """A model from a `(1, channels, height, width)` frame to the last integers, both as floats."""
    build = Builder()
    layers, levels = chain_of(graph, "FINN"), graph.input_levels
    x = build.input(FRAME, np.float32, graph.input_shape)
    if levels != Levels(0, levels.count - 1):
        steps = np.arange(1, levels.count, dtype=np.int32)[None]
        x = _thresholds(build, x, Thresholds(steps=steps, levels=levels), layers)
    for index, layer in enumerate(layers):
        build.scope = layer.name
        if isinstance(layer, Pool) and layer.reduce == "sum":
            layer = layer.as_convolution(graph.shapes[index].channels)
        if isinstance(layer, Convolution):
            if not exact_in_float(layer, graph):
                raise InputError(
                    f"The sums of {layer.name} can pass 24 bits, which QONNX's floats cannot hold. "
                    "Use fewer bits, or export --to onnx."
                )
            (term,), bias = layer.terms, [layer.bias.astype(np.float32)] if layer.bias.any() else []
            x = build.node("Conv", x, _weights(build, term), *bias, **window(term))
        elif (layer.kernel, layer.stride) != ((1, 1), (1, 1)) or not layer.activation:
            x = build.node("MaxPool", x, **window(layer))
        if layer.activation:
            x = _thresholds(build, x, layer.activation, layers[index + 1 :])
    model = ModelWrapper(build.model({OUTPUT: (x, graph.shapes[-1])}, np.float32))
    model.set_tensor_datatype(FRAME, DataType[_type_name(Levels(0, levels.count - 1))])
    return model.transform(InferShapes()).transform(InferDataTypes()).model


def _weights(build: Builder, term: Term) -> str:
    weights, levels = term.weights.astype(np.float32), term.weight_levels
    bits = 1 if levels == BIPOLAR else _signed_bits(levels)
    return build.node(
        "Quant",
        *(weights, _ONE, _ZERO, np.float32(bits)),
        domain=DOMAIN,
        signed=1,
        narrow=int(levels.low > -(1 << bits - 1)),
        rounding_mode="ROUND",
    )


def _thresholds(
    build: Builder, x: str, activation: Thresholds, after: list[Convolution | Pool]
) -> str:
    steps, levels = activation.steps, activation.levels
    if levels != BIPOLAR or _is_padded(after):
        steps, levels = steps.repeat(levels.step, axis=1), Levels(levels.low, levels.high)
    return build.node(
        "MultiThreshold",
        x,
        steps.astype(np.float32),
        domain=DOMAIN,
        out_dtype=_type_name(levels),
        out_scale=float(levels.step),
        out_bias=float(levels.low),
        data_layout="NCHW",
    )


def _is_padded(layers: list[Convolution | Pool]) -> bool:
    """Whether the input of `layers` is padded before its levels change."""
    for layer in layers:
        if any((layer if isinstance(layer, Pool) else layer.terms[0]).padding):
            return True
        if layer.activation:
            break
    return False


def _signed_bits(levels: Levels) -> int:
    return max((-levels.low - 1).bit_length(), levels.high.bit_length(), 1) + 1


def _type_name(levels: Levels) -> str:
    if levels == BIPOLAR:
        return "BIPOLAR"
    if levels.low < 0:
        return f"INT{_signed_bits(levels)}"
    return "BINARY" if levels.high == 1 else f"UINT{levels.high.bit_length()}"
