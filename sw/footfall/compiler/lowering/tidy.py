"""Checks that a QONNX model is a chain of known nodes, then has qonnx fold its constants."""

import math
import warnings

import onnx
from qonnx.core.modelwrapper import ModelWrapper
from qonnx.transformation.change_batchsize import ChangeBatchSize
from qonnx.transformation.fold_constants import FoldConstantsFiltered
from qonnx.transformation.infer_shapes import InferShapes

from footfall.compiler.lowering.elementwise import ELEMENTWISE
from footfall.compiler.lowering.layers import MAX_POOLS, SUM_POOLS, WEIGHTED
from footfall.compiler.lowering.nodes import UnsupportedError, blaming
from footfall.compiler.lowering.quantisers import QUANTISERS
from footfall.events.errors import InputError
from footfall.spec.front_end import FrameShape

RESHAPES = {"Flatten", "Reshape", "Squeeze", "Unsqueeze", "Identity", "Dropout"}
"""Nodes that keep their input's values, in order."""

MAX_NODES = 512
MAX_TENSOR = 1 << 24
_MAX_ROUNDS = 16

QONNX_DOMAIN = "qonnx.custom_op.general"
_QONNX_DOMAINS = {QONNX_DOMAIN, "onnx.brevitas", "finn.custom_op.general"}

_SUPPORTED = (
    RESHAPES
    | ELEMENTWISE
    | QUANTISERS
    | WEIGHTED
    | MAX_POOLS
    | SUM_POOLS
    | {"Pad", "Cast", "Gather"}
)

_REMEDIES = {
    "Resize Upsample ConvTranspose DepthToSpace": "Keep the coarse stride, with more anchors.",
    "Softmax LogSoftmax ArgMax": "End with raw logits: the head turns them into scores.",
    "HardSwish Gelu Mish Erf Abs": "Thresholds need a curve that only rises. Use QuantReLU.",
    "InstanceNormalization LayerNormalization GroupNormalization": "Use BatchNorm2d.",
    "QuantizeLinear DequantizeLinear QLinearConv ConvInteger": "Export with export_qonnx.",
    "Transpose Slice Split": "Leave the output as (1, channels, height, width).",
    "FloatQuant": "Use an integer quantiser.",
}
_USUAL_REMEDY = "Use convolutions, pooling, BatchNorm, quantised activations and QuantLinear."


def tidy(proto: onnx.ModelProto, frame: FrameShape) -> ModelWrapper:
    """A copy for one frame, with every shape known and no constant left to compute."""
    _check_container(proto)
    model = onnx.ModelProto()
    model.CopyFrom(proto)
    graph = model.graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [entry for entry in graph.input if entry.name not in constants]
    if len(inputs) != 1 or not graph.output:
        raise InputError(
            f"The network has {len(inputs)} inputs and {len(graph.output)} outputs. It must take "
            "one frame and give one tensor."
        )
    del graph.input[:]
    graph.input.extend(inputs)
    _check_chain(graph)
    del graph.output[1:]
    batch = _check_input(graph.input[0], frame)

    # qonnx runs the nodes that it folds under the first opset in the list.
    model.opset_import.sort(key=lambda opset: opset.domain != "")
    try:
        with warnings.catch_warnings(action="ignore"):
            wrapper = ModelWrapper(model)
            _check_annotation(wrapper, frame)
            if batch != 1:
                wrapper, _ = ChangeBatchSize(1).apply(wrapper)
            return _folded(wrapper)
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


def _check_chain(graph: onnx.GraphProto) -> None:
    """Each node that depends on the frame is supported, and takes only the one before it."""
    latest = graph.input[0].name
    passing = {latest}
    for node in graph.node:
        with blaming(node):
            custom = node.op_type in QUANTISERS and node.domain in _QONNX_DOMAINS
            node.domain = QONNX_DOMAIN if custom else node.domain.removeprefix("ai.onnx")
            taken = [name for name in node.input if name in passing and node.op_type != "Shape"]
            if len(taken) > 1 or (taken and taken != [latest]):
                raise UnsupportedError(
                    "the network branches or joins here, but must be a plain chain. Remove the "
                    "skip connection, concatenation or gate (such as SiLU)."
                )
            nested = any(entry.HasField("g") or entry.graphs for entry in node.attribute)
            if (taken and node.op_type not in _SUPPORTED) or nested or (node.domain and not custom):
                remedies = (text for ops, text in _REMEDIES.items() if node.op_type in ops.split())
                raise UnsupportedError(
                    f"this operation is not supported. {next(remedies, _USUAL_REMEDY)}"
                )
            if taken:
                latest = node.output[0]
                passing.update(node.output)
    # A QuantTensor is exported with its scale and bit width as further, constant outputs.
    if latest != graph.output[0].name or any(entry.name in passing for entry in graph.output[1:]):
        raise InputError("The network must give one tensor, from its last node. Return only that.")


def _check_input(entry: onnx.ValueInfoProto, frame: FrameShape) -> int:
    """Returns the batch size, which is 0 if it is open."""
    tensor = entry.type.tensor_type
    dims = tuple(dim.dim_value for dim in tensor.shape.dim)
    if dims[1:] != frame[:3] or tensor.elem_type != onnx.TensorProto.FLOAT:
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
