"""From a QONNX network to the integer graph."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import onnx

from footfall.compiler.lowering import layers
from footfall.compiler.lowering.chain import Chain
from footfall.compiler.lowering.elementwise import ELEMENTWISE, elementwise_step
from footfall.compiler.lowering.heads import head_for
from footfall.compiler.lowering.nodes import Constant, Node, UnsupportedError, blaming
from footfall.compiler.lowering.quantisers import (
    QUANTISERS,
    activation_quantiser,
    quantised_constant,
)
from footfall.compiler.lowering.tidy import RESHAPES, tidy
from footfall.compiler.plan.chain import Layer, linked
from footfall.events.errors import InputError
from footfall.spec.front_end import FrameShape
from footfall.spec.graph import FRAME, Graph, Levels, Output, Shape

__all__ = ["head_for", "lower"]

MAX_CHANNELS = 4096
MAX_MACS = 1 << 34


def lower(proto: onnx.ModelProto, frame: FrameShape) -> Graph:
    """The integer graph of a network that takes one `frame` as floats, with its values unchanged.

    Raises `InputError` with the node, the reason and the remedy if the network is not supported.
    """
    graph = tidy(proto, frame).graph
    shapes = {
        entry.name: tuple(dim.dim_value for dim in entry.type.tensor_type.shape.dim)
        for entry in (*graph.input, *graph.value_info, *graph.output)
    }
    try:
        constants = {t.name: Constant(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
    except (ValueError, TypeError, KeyError) as error:
        raise InputError(f"A tensor is damaged ({error}). Export the network again.") from error

    shape, levels = Shape(*frame[:3]), Levels(0, (1 << frame.bits) - 1)
    chain = Chain(shape, levels)
    scales = np.ones(1)
    with np.errstate(all="ignore"):
        for entry in graph.node:
            with blaming(entry):
                node = Node(entry, constants, shapes)
                if all(name in constants for name in entry.input if name):
                    constants[entry.output[0]] = _parameter(node)
                    continue
                _feed(chain, node)
                if entry.output[0] == graph.output[0].name:
                    scales = chain.finish()
    named = list(_renamed(chain.layers))
    if not named:
        raise InputError("The network has no layers. Give it a QuantConv2d or a QuantLinear.")
    channel_scales = tuple((scales / scales.max()).tolist()) if np.ptp(scales) else ()
    lowered = Graph(
        input_shape=shape,
        input_levels=levels,
        layers=tuple(map(linked, named, [FRAME, *(layer.name for layer in named)])),
        outputs=(
            Output(source=named[-1].name, scale=float(scales.max()), channel_scales=channel_scales),
        ),
    )
    if (macs := sum(lowered.macs)) > MAX_MACS:
        raise InputError(
            f"The network takes {macs:,} multiplications a frame, and the limit is {MAX_MACS:,}. "
            "Use a smaller network."
        )
    return lowered


def _parameter(node: Node) -> Constant:
    """A quantised parameter, or one on its way to the layer that uses it."""
    if node.op in QUANTISERS:
        return quantised_constant(node)
    constant = node.constant(0)
    if node.op == "Transpose":
        return constant.moved(constant.order.transpose(node.attributes.get("perm")))
    if node.op in RESHAPES:
        return constant.moved(constant.order.reshape(node.output_dims))
    raise UnsupportedError("it changes a parameter after its quantiser. Quantise last.")


def _feed(chain: Chain, node: Node) -> None:
    shape = chain.shape
    if node.op in ELEMENTWISE:
        chain.apply(elementwise_step(node, shape.channels))
    elif node.op in QUANTISERS:
        chain.quantise(activation_quantiser(node, shape.channels))
    elif node.op in layers.WEIGHTED:
        chain.convolve(layers.read_weighted(node, shape))
    elif node.op in layers.MAX_POOLS:
        chain.max_pool(layers.read_pool(node, shape))
    elif node.op in layers.SUM_POOLS:
        pool = layers.read_pool(node, shape)
        chain.sum_pool(pool, 1 if node.op == "ReduceSum" else math.prod(pool.kernel))
    elif node.op == "Pad":
        chain.pad(layers.read_padding(node, shape))
    elif node.op == "Cast" and node.attributes["to"] != onnx.TensorProto.FLOAT:
        raise UnsupportedError("it leaves float32. Keep the network in float32.")
    elif (
        node.op == "Gather"
        and not node.values(1).size == node.dims[node.attributes.get("axis", 0)] == 1
    ):
        raise UnsupportedError("it picks out part of a tensor. Compute only that part.")
    if min(chain.shape) < 1 or math.prod(chain.shape) != math.prod(node.output_dims):
        raise ValueError(f"its output has shape {node.output_dims}, not {tuple(chain.shape)}")
    if chain.shape.channels > MAX_CHANNELS:
        raise UnsupportedError(f"it has over {MAX_CHANNELS} channels. Use a smaller network.")


def _renamed(chain: list[Layer]) -> Iterator[Layer]:
    """Layers' names reach HDL and C++, so they become distinct identifiers."""
    seen: Counter[str] = Counter([FRAME])
    for layer in chain:
        # Protobuf gives a name that is not UTF-8 as bytes.
        name = "_".join(re.findall("[A-Za-z0-9]+", str(layer.name)))[-48:]
        name = name if name[:1].isalpha() else f"layer_{name}".replace("__", "_").rstrip("_")
        unique = name
        while seen[unique]:
            seen[name] += 1
            unique = f"{name}_{seen[name]}"
        seen[unique] += 1
        yield replace(layer, name=unique)
