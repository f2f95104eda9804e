"""From a QONNX network to the integer graph."""

from collections import Counter
from dataclasses import replace

import numpy as np
import onnx

from footfall.compiler.lowering.chain import Chain
from footfall.compiler.lowering.coefficients import LARGEST
from footfall.compiler.lowering.defaults import assumptions, front_end_for, head_for
from footfall.compiler.lowering.draft import Draft
from footfall.compiler.lowering.layout import Layout
from footfall.compiler.lowering.nodes import Constant, Node, UnsupportedError, naming_node
from footfall.compiler.lowering.operators import RESHAPES, outputs_of
from footfall.compiler.lowering.quantisers import QUANTISERS, quantised_constant
from footfall.compiler.lowering.states import StateFormat
from footfall.compiler.lowering.tidy import tidy
from footfall.compiler.lowering.transfer import Transfer
from footfall.compiler.lowering.values import Value
from footfall.events.errors import InputError
from footfall.spec.front_end import FrameShape
from footfall.spec.graph import (
    FRAME,
    SUM_BITS,
    WIDE_BITS,
    Graph,
    Levels,
    Output,
    Shape,
    State,
    Tensor,
)

__all__ = ["assumptions", "front_end_for", "head_for", "lower"]

MAX_CHANNELS = 4096
MAX_MACS = 1 << 34

_UNLIKE = 16


def lower(proto: onnx.ModelProto, frame: FrameShape, *, raw: bool = False) -> Graph:
    """The integer graph of a network that takes one `frame` as floats, with its values unchanged.

    Any further inputs are states, whose new values are the last outputs. Unless the head is `raw`,
    it takes the place of a maximum over all positions at the network's end.

    Raises `InputError` with the node, the reason and the remedy if the network is not supported.
    """
    with np.errstate(all="ignore"):
        graph = _Lowering(tidy(proto, frame), frame).graph(raw)
    if (macs := sum(graph.macs)) > MAX_MACS:
        raise InputError(
            f"The network takes {macs:,} multiplications a frame, and the limit is {MAX_MACS:,}. "
            "Use a smaller network."
        )
    return graph


class _Lowering:
    def __init__(self, model: onnx.ModelProto, frame: FrameShape) -> None:
        self._model, graph = model, model.graph
        self._types = {
            entry.name: entry.type.tensor_type
            for entry in (*graph.input, *graph.value_info, *graph.output)
        }
        try:
            arrays = {
                tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer
            }
        except (ValueError, TypeError, KeyError) as error:
            raise InputError(f"A tensor is damaged ({error}). Export the network again.") from error
        self._constants = {name: Constant(array) for name, array in arrays.items()}
        self._states = {
            f"state_{n}": StateFormat.of(graph, n, self._node) for n in range(len(graph.input) - 1)
        }
        shape = Shape(*frame[:3])
        self._draft = Draft(
            {FRAME: Tensor(shape, Levels(0, (1 << frame.bits) - 1))}
            | {name: Tensor(one.layout.shape, one.levels) for name, one in self._states.items()}
        )
        channels_last = self._types[graph.input[0].name].shape.dim[1].dim_value != shape.channels
        given = [(FRAME, np.ones(shape.channels), Layout.of(shape, channels_last=channels_last))]
        given += [(name, one.scale, one.layout) for name, one in self._states.items()]
        self._values = {
            entry.name: Value((Chain.of(self._draft, name, Transfer.linear(scale)),), layout)
            for entry, (name, scale, layout) in zip(graph.input, given, strict=True)
        }

    def graph(self, raw: bool) -> Graph:
        graph = self._model.graph
        readers = Counter(name for entry in graph.node for name in entry.input)
        readers.update(entry.name for entry in graph.output)
        for entry in graph.node:
            with naming_node(entry):
                self._take(entry, readers)
        makers = {name: entry for entry in graph.node for name in entry.output}
        count = len(graph.output) - len(self._states)
        outputs: list[Output] = []
        states: list[State] = []
        for entry, name in zip(graph.output, [None] * count + list(self._states), strict=True):
            value = self._values[entry.name]
            with naming_node(
                makers.get(entry.name) or onnx.NodeProto(name=entry.name, op_type="input")
            ):
                if name is None:
                    outputs.append(self._output(value, outputs, drop_max=count == 1 and not raw))
                else:
                    one = self._states[name]
                    update = one.update(value, name, {state.update for state in states})
                    states.append(
                        State(name=name, shape=value.shape, levels=one.levels, update=update)
                    )
        return self._draft.graph(outputs if raw else self._in_like_units(outputs), states)

    def _in_like_units(self, outputs: list[Output]) -> list[Output]:
        """A head's gains share one shift, so a scale far coarser than another is multiplied up."""
        tensors = [self._draft.tensors[output.source] for output in outputs]
        scales = [
            n for n, one in enumerate(tensors) if one.shape.channels == tensors[0].shape.channels
        ]
        finest, alike = min(outputs[n].scale for n in scales), list(outputs)
        for n in scales:
            output, levels = outputs[n], tensors[n].levels
            room = (1 << SUM_BITS - 1) // max(levels.magnitude, 1)
            times = min(int(output.scale / finest), LARGEST, room)
            if times >= _UNLIKE and levels.bits <= WIDE_BITS:
                source = self._draft.add(self._draft.multiple_of(output.source, times))
                alike[n] = replace(output, source=source, scale=output.scale / times)
        return alike

    def _node(self, entry: onnx.NodeProto) -> Node:
        return Node(entry, self._constants, self._types, self._model.opset_import[0])

    def _take(self, entry: onnx.NodeProto, readers: Counter[str]) -> None:
        node = self._node(entry)
        inputs = [
            self._values[name] for name in entry.input if name and name not in self._constants
        ]
        if not inputs:
            self._constants[entry.output[0]] = _parameter(node)
            return
        for name, value in zip(entry.output, outputs_of(node, inputs), strict=False):
            if value.shape.channels > MAX_CHANNELS:
                raise UnsupportedError(
                    f"it has over {MAX_CHANNELS} channels. Use a smaller network."
                )
            self._values[name] = value.for_several_readers() if readers[name] > 1 else value

    def _output(self, value: Value, earlier: list[Output], *, drop_max: bool) -> Output:
        if not (value.layout.in_order or value.layout.channels_last):
            raise UnsupportedError(
                "it reorders an output. Leave each output as (1, channels, height, width)."
            )
        if any(value.padding):
            raise UnsupportedError("padding ends the network. Remove it.")
        piece = value.whole("output")
        chain = piece if isinstance(piece, Chain) else piece.finish()
        source, scales = chain.finish(drop_max=drop_max)
        if source == FRAME:
            raise InputError("The network has no layers. Give it a QuantConv2d or a QuantLinear.")
        if source in self._states or any(source == output.source for output in earlier):
            source = self._draft.add(self._draft.copy_of(source))
        largest = float(scales.max())
        channel_scales = tuple((scales / largest).tolist()) if np.ptp(scales) else ()
        return Output(source=source, scale=largest, channel_scales=channel_scales)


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
