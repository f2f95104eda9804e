"""Checks that a QONNX model has only known nodes, then has qonnx fold its constants."""

import math
import warnings

import onnx
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.change_batchsize import ChangeBatchSize
from qonnx.transformation.fold_constants import FoldConstantsFiltered
from qonnx.transformation.infer_shapes import InferShapes

from footfall.compiler.lowering.nodes import CHANNELS_LAST_DOMAIN, UnsupportedError, naming_node
from footfall.compiler.lowering.operators import SUPPORTED
from footfall.compiler.lowering.quantisers import QUANTISERS
from footfall.events.errors import InputError
from footfall.spec.front_end import FrameShape
from footfall.spec.graph import Shape

MAX_NODES = 2048
MAX_TENSOR = 1 << 24
_MAX_ROUNDS = 64

QONNX_DOMAIN = "qonnx.custom_op.general"
_QONNX_DOMAINS = {QONNX_DOMAIN, "onnx.brevitas", "finn.custom_op.general"}

_CHANNELS_LAST = {"Conv", "MaxPool", "BatchNormalization"}

_REMEDIES = {
    "ConvTranspose DepthToSpace": "Use interpolate with mode='nearest', then a convolution.",
    "SpaceToDepth": "Use a convolution with a stride.",
    "Softmax LogSoftmax ArgMax": "End with raw logits: the head turns them into scores.",
    "HardSwish Gelu Mish Erf": "Thresholds need a curve that only rises. Use QuantReLU.",
    "InstanceNormalization LayerNormalization GroupNormalization": "Use BatchNorm2d.",
    "QuantizeLinear DequantizeLinear QLinearConv ConvInteger": "Export with export_qonnx.",
    "LSTM GRU RNN QuantLSTMCell Loop Scan If": (
        "Write one step with convolutions, and give save_model its state."
    ),
    "Round Floor Ceil Sign": "Use QuantIdentity.",
    "FloatQuant": "Use an integer quantiser.",
}
_USUAL_REMEDY = "Use the layers and operators that docs/your-network.md lists."


def input_shape(proto: onnx.ModelProto) -> Shape:
    """That of the network's frames, whose channels are the shorter of its outer axes."""
    dims = _dims(_inputs(proto.graph)[0])
    if len(dims) != 4 or min(dims[1:]) < 1:
        raise InputError(
            f"The network's input has shape {dims}. Export it with one frame, as "
            "(1, channels, height, width)."
        )
    return Shape(*dims[1:]) if dims[1] <= dims[3] else Shape(dims[3], dims[1], dims[2])


def tidy(proto: onnx.ModelProto, frame: FrameShape) -> onnx.ModelProto:
    """A copy for one frame, with every shape known and no constant left to compute.

    Its inputs are the frame and the states, and its last outputs are their new values in turn.
    """
    _check_container(proto)
    model = onnx.ModelProto()
    model.CopyFrom(proto)
    graph = model.graph
    inputs = _inputs(graph)
    del graph.input[:]
    graph.input.extend(inputs)
    outputs = _outputs(graph, _check_nodes(graph))
    del graph.output[:]
    graph.output.extend(outputs)
    batch = _check_input(graph.input[0], frame)
    if batch != 1 and len(inputs) > 1:
        raise InputError("A network with a state must be exported with a batch of 1.")

    # qonnx runs the nodes that it folds under the first opset in the list.
    model.opset_import.sort(key=lambda opset: opset.domain != "")
    try:
        with warnings.catch_warnings(action="ignore"):
            wrapper = ModelWrapper(model)
            _check_annotation(wrapper, frame)
            if batch != 1:
                wrapper, _ = ChangeBatchSize(1).apply(wrapper)
            return _folded(wrapper).model
    except InputError:
        raise
    except Exception as error:
        # qonnx reports with bare exceptions and assertions.
        raise InputError(
            f"The network is malformed ({str(error)[:300]}). Export it again with export_qonnx."
        ) from error


def _folded(model: ModelWrapper) -> ModelWrapper:
    """Each round folds the nodes whose outputs are known to be of a sane size."""
    for node in model.get_nodes_by_op_type("Constant"):
        model.graph.initializer.append(node.attribute[0].t)
        model.graph.initializer[-1].name = node.output[0]
        model.graph.node.remove(node)
    model, _ = InferShapes().apply(model)
    for _ in range(_MAX_ROUNDS):
        sized = _check_sizes(model)
        folding = FoldConstantsFiltered(
            lambda _, node, sized=sized: node.op_type not in QUANTISERS and node.output[0] in sized
        )
        model, changed = folding.apply(model)
        if not changed:
            return model
    raise ValueError("its constants depend on each other too deeply")


def _check_container(proto: onnx.ModelProto) -> None:
    graph = proto.graph
    nodes = sum(node.op_type != "Constant" for node in graph.node)
    if (
        max(nodes, len(graph.node) // 4, len(graph.initializer) // 4, len(graph.value_info) // 8)
        > MAX_NODES
    ):
        raise InputError(f"The network has over {MAX_NODES} nodes. Use a smaller network.")
    held = [entry.t for node in graph.node for entry in node.attribute]
    for tensor in (*graph.initializer, *held):
        if tensor.data_location == onnx.TensorProto.EXTERNAL or tensor.external_data:
            raise InputError(
                f"The tensor {tensor.name[:120]!r} is kept in another file, but a model is one "
                "file. Load the network with onnx.load, and save it without external data."
            )


def _inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in graph.initializer}
    if inputs := [entry for entry in graph.input if entry.name not in constants]:
        return inputs
    raise InputError("The network has no input. It must take a frame.")


def _outputs(graph: onnx.GraphProto, passing: set[str]) -> list[onnx.ValueInfoProto]:
    # A QuantTensor is exported with its scale and bit width as further, constant outputs.
    outputs = [entry for entry in graph.output if entry.name in passing]
    # The exporter drops a state that nothing reads, so names say more than places do.
    named = {entry.name: entry for entry in outputs if str(entry.name).startswith("new_state_")}
    wanted = [f"new_{entry.name}" for entry in graph.input[1:]]
    if named and set(wanted) <= set(named):
        outputs = [one for one in outputs if one.name not in named] + [named[n] for n in wanted]
    if len(outputs) <= len(wanted):
        raise InputError(
            f"The network has {len(graph.input)} input(s), and {len(outputs)} output(s) that "
            "depend on them. It must take a frame and then each state, and give its outputs and "
            "then each state's new value."
        )
    return outputs


def _check_nodes(graph: onnx.GraphProto) -> set[str]:
    """Returns the tensors that depend on an input. The nodes that make them are supported."""
    passing = {entry.name for entry in graph.input}
    for node in graph.node:
        with naming_node(node):
            custom = node.op_type in QUANTISERS and node.domain in _QONNX_DOMAINS
            node.domain = QONNX_DOMAIN if custom else node.domain.removeprefix("ai.onnx")
            custom |= node.domain == CHANNELS_LAST_DOMAIN and node.op_type in _CHANNELS_LAST
            taken = node.op_type != "Shape" and not passing.isdisjoint(node.input)
            nested = any(entry.HasField("g") or entry.graphs for entry in node.attribute)
            if (taken and node.op_type not in SUPPORTED) or nested or (node.domain and not custom):
                remedies = (text for ops, text in _REMEDIES.items() if node.op_type in ops.split())
                raise UnsupportedError(
                    f"this operation is not supported. {next(remedies, _USUAL_REMEDY)}"
                )
            if taken:
                passing.update(node.output)
    return passing


def _dims(entry: onnx.ValueInfoProto) -> tuple[int, ...]:
    return tuple(dim.dim_value for dim in entry.type.tensor_type.shape.dim)


def _check_input(entry: onnx.ValueInfoProto, frame: FrameShape) -> int:
    """Returns the batch size, which is 0 if it is open."""
    dims, (channels, height, width, _) = _dims(entry), frame
    is_float = entry.type.tensor_type.elem_type == onnx.TensorProto.FLOAT
    if dims[1:] not in ((channels, height, width), (height, width, channels)) or not is_float:
        raise InputError(
            f"The network's input has shape {dims}, but the front end's frames are float32 "
            f"{(1, *frame[:3])}. Export with such a frame, or give the front end that grid."
        )
    return dims[0]


def _check_annotation(model: ModelWrapper, frame: FrameShape) -> None:
    kind = model.get_tensor_datatype(model.graph.input[0].name)
    if not all(kind.allowed(value) for value in range(1 << frame.bits)):
        raise InputError(
            f"The network's input is annotated {kind.name}, but frames hold 0 to "
            f"{(1 << frame.bits) - 1}. Annotate it UINT{frame.bits}, and convert in the network."
        )


def _check_sizes(model: ModelWrapper) -> set[str]:
    """Returns the tensors whose shapes are known."""
    sizes = {
        entry.name: math.prod(abs(dim.dim_value) for dim in tensor.shape.dim)
        for entry in (*model.graph.input, *model.graph.value_info, *model.graph.output)
        if (tensor := entry.type.tensor_type).HasField("shape")
        and all(dim.HasField("dim_value") for dim in tensor.shape.dim)
    }
    name = max(sizes, key=sizes.__getitem__)
    if sizes[name] > MAX_TENSOR or sum(sizes.values()) > 16 * MAX_TENSOR:
        raise InputError(
            f"The network is too large: {name[:120]!r} has {sizes[name]:,} values, and the limits "
            f"are {MAX_TENSOR:,} a tensor and {16 * MAX_TENSOR:,} in all. Use a smaller network."
        )
    return set(sizes)
