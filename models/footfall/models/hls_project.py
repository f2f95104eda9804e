"""The integer graph as an hls4ml project: channels last, streaming, with types that lose nothing.

The layers go to hls4ml directly. Its ONNX reader guesses types, and a wrong guess is silent.
"""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from hls4ml.backends import get_backend
from hls4ml.backends.template import FunctionCallTemplate, LayerConfigTemplate
from hls4ml.model import ModelGraph
from hls4ml.model.layers import Layer as HlsLayer
from hls4ml.model.layers import register_layer
from hls4ml.utils.config import create_config

from footfall.compiler.exports.builder import chain_of
from footfall.events.errors import InputError
from footfall.spec.graph import (
    Convolution,
    Graph,
    Levels,
    Pool,
    Shape,
    Tensor,
    Term,
    Thresholds,
)

PROJECT = "footfall"
BACKEND = "Vitis"
PART = "xc7z020clg400-1"

Entry = dict[str, Any]
"""A layer as hls4ml describes it, with its types under "Precision"."""


def write_project(graph: Graph, folder: Path, *, home: Path | None = None) -> None:
    """Write the project into `folder`, from where it may move to `home`.

    Raises `InputError` for a layer that hls4ml cannot stream.
    """
    _register_thresholds()
    entries = list(_entries(graph))
    config = create_config(
        str(folder), PROJECT, BACKEND, part=PART, clock_period=10, io_type="io_stream"
    )
    config["HLSConfig"] = {
        "Model": {"Precision": "fixed<32,32>", "ReuseFactor": 1, "Strategy": "Resource"},
        "LayerName": {
            entry["name"]: {
                key: entry.pop(key) for key in ("Precision", "ReuseFactor") if key in entry
            }
            for entry in entries
        },
    }
    # hls4ml reports its progress on standard output, which is for results.
    with redirect_stdout(io.StringIO()):
        project = ModelGraph.from_layer_list(config, entries)
        project.write()
    settings = project.config.config | {"OutputDir": str(home or folder)}
    (folder / "hls4ml_config.yml").write_text(yaml.dump(settings))


def _entries(graph: Graph) -> Iterator[Entry]:
    shape, levels = graph.input_shape, graph.input_levels
    codes = Levels(0, levels.count - 1)
    yield {
        "class_name": "InputLayer",
        "name": "frame",
        "input_shape": [shape.height, shape.width, shape.channels],
        "Precision": {"result": _fixed(codes)},
    }
    if levels != codes:
        steps = np.tile(np.arange(1, levels.count, dtype=np.int32), (shape.channels, 1))
        yield _thresholds("frame", Thresholds(steps=steps, levels=levels))
    for layer in chain_of(graph, "hls4ml"):
        yield from _layer(layer, graph.tensors[layer.sources[0]], graph.sums(layer))


def _layer(layer: Convolution | Pool, source: Tensor, sums: Levels) -> Iterator[Entry]:
    shape, inputs = source
    if isinstance(layer, Pool) and layer.reduce == "sum":
        layer = layer.as_convolution(shape.channels)
    part = layer if isinstance(layer, Pool) else layer.terms[0]
    if isinstance(part, Term) and part.kernel[0] == 1 and part.stride[0] > 1:
        # hls4ml ignores the vertical stride of a kernel with one row, so add a row of zeros.
        top, left, bottom, right = part.padding
        weights = np.pad(part.weights, ((0, 0), (0, 0), (0, 1), (0, 0)))
        part = replace(part, weights=weights, padding=(top, left, bottom + 1, right))
    padded, output, activation = shape.padded(part.padding), shape.under(part), layer.activation
    if any(part.padding):
        yield {
            "class_name": "ZeroPadding2D",
            "name": f"{layer.name}_padding",
            **_geometry(shape, padded, part.padding),
        }
    entry = {
        "name": f"{layer.name}_sums" if isinstance(layer, Convolution) else f"{layer.name}_max",
        **_geometry(padded, output, (0, 0, 0, 0)),
        "stride_height": part.stride[0],
        "stride_width": part.stride[1],
    }
    if isinstance(layer, Convolution) and isinstance(part, Term):
        # Rounding and saturating on assignment is hls4ml's own kind of activation.
        shifts = activation and activation.shift is not None and _fills_type(activation.levels)
        yield entry | _convolution(part, layer.bias, sums, activation if shifts else None)
        activation = None if shifts else activation
    elif (part.kernel, part.stride) != ((1, 1), (1, 1)) or not activation:
        whole = (output.height, output.width) == (1, 1) and part.kernel == padded[1:]
        if (part.kernel != part.stride and not whole) or (any(part.padding) and inputs.low < 0):
            raise InputError(
                f"hls4ml cannot stream the max pool {layer.name}: its stride must equal its "
                "kernel, and it pads only values that are never negative. Change the pool, or "
                "use another back end or export."
            )
        yield entry | {
            "class_name": "MaxPooling2D",
            **dict(zip(("pool_height", "pool_width"), part.kernel, strict=True)),
            **dict(zip(("stride_height", "stride_width"), part.kernel, strict=True)),
            "Precision": {"accum": _fixed(inputs), "result": _fixed(inputs)},
        }
    if activation:
        yield _thresholds(layer.name, activation)


def _geometry(shape: Shape, output: Shape, padding: tuple[int, int, int, int]) -> Entry:
    return {
        "data_format": "channels_last",
        **dict(zip(("n_chan", "in_height", "in_width"), shape, strict=True)),
        **dict(zip(("n_filt", "out_height", "out_width"), output, strict=True)),
        **dict(zip(("pad_top", "pad_left", "pad_bottom", "pad_right"), padding, strict=True)),
    }


def _convolution(term: Term, bias: np.ndarray, sums: Levels, rounding: Thresholds | None) -> Entry:
    """With `rounding`, its shift is in the weights' binary places."""
    places = rounding.shift or 0 if rounding else 0
    # Partial sums that leave this range wrap, and wrap back.
    accumulator = _fixed(sums, places, signed=True)
    weights = term.weights.transpose((2, 3, 0, 1) if term.depthwise else (2, 3, 1, 0))
    return {
        "class_name": "DepthwiseConv2D" if term.depthwise else "Conv2D",
        "filt_height": term.kernel[0],
        "filt_width": term.kernel[1],
        "depthwise_data" if term.depthwise else "weight_data": weights / 2**places,
        "bias_data": bias / 2**places,
        # One multiplier for each output channel.
        "ReuseFactor": term.weights[0].size,
        "Precision": {
            "weight": _fixed(term.weight_levels, places),
            "bias": _fixed(Levels(int(bias.min()), int(bias.max())), places),
            "accum": accumulator,
            "result": _fixed(rounding.levels, modes=",RND_CONV,SAT") if rounding else _fixed(sums),
        },
    }


def _thresholds(name: str, activation: Thresholds) -> Entry:
    steps = activation.steps
    return {
        "class_name": "Thresholds",
        "name": f"{name}_levels",
        "step_data": steps.astype(np.float64),
        "low": activation.levels.low,
        "stride": activation.levels.step,
        "Precision": {
            "step": _fixed(Levels(int(steps.min()), int(steps.max()))),
            "result": _fixed(activation.levels),
        },
    }


def _fixed(levels: Levels, places: int = 0, *, signed: bool = False, modes: str = "") -> str:
    """The narrowest type for `levels / 2**places`. hls4ml treats some 1-bit types as signs."""
    signed = signed or levels.low < 0
    bits = max(max(levels.high, -levels.low - 1, 0).bit_length() + signed, 2)
    return f"{'' if signed else 'u'}fixed<{bits},{bits - places}{modes}>"


def _fills_type(levels: Levels) -> bool:
    count = 1 << levels.bits
    return count > 2 and levels in (Levels(0, count - 1), Levels(-count // 2, count // 2 - 1))


class ThresholdLayer(HlsLayer):
    def initialize(self) -> None:
        self.add_output_variable(self.get_input_variable().shape)
        self.add_weights_variable(name="step", var_name="t{index}")


class _Config(LayerConfigTemplate):
    def __init__(self) -> None:
        super().__init__(ThresholdLayer)

    def format(self, node: HlsLayer) -> str:
        height, width, channels = node.get_input_variable().shape
        steps = node.get_weights("step")
        numbers = {"n_positions": height * width, "n_chan": channels, "n_steps": steps.shape[1]}
        numbers |= {name: node.get_attr(name) for name in ("low", "stride")}
        members = [f"static const int {name} = {value};" for name, value in numbers.items()]
        members.append(f"typedef {steps.type.name} step_t;")
        return "\n    ".join([f"struct config{node.index} {{", *members]) + "\n};\n"


class _Call(FunctionCallTemplate):
    def __init__(self) -> None:
        super().__init__(ThresholdLayer, include_header=["nnet_utils/nnet_thresholds.h"])

    def format(self, node: HlsLayer) -> str:
        call = "nnet::thresholds<{input_t}, {output_t}, {config}>({input}, {output}, {steps});"
        parameters = self._default_function_params(node)
        return call.format_map(parameters | {"steps": node.get_weights("step").name})


@cache
def _register_thresholds() -> None:
    register_layer("Thresholds", ThresholdLayer)
    backend = get_backend(BACKEND)
    backend.register_template(_Config)
    backend.register_template(_Call)
    backend.register_source(Path(__file__).with_name("nnet_thresholds.h"))
