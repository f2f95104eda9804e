"""The nodes of a QONNX graph, with their attributes and constants as numpy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

from footfall.events.errors import InputError

Array = NDArray[Any]

CHANNELS_LAST_DOMAIN = "qonnx.custom_op.channels_last"


class UnsupportedError(Exception):
    """A reason and a remedy, to which `naming_node` adds the node."""


@contextmanager
def naming_node(node: onnx.NodeProto) -> Iterator[None]:
    """Turn what goes wrong in the block into an `InputError` that names `node`."""
    where = f"Node {(node.name or ' '.join(node.output))[:120]!r} ({node.op_type[:40]})"
    try:
        yield
    except UnsupportedError as error:
        raise InputError(f"{where}: {error}") from None
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, ArithmeticError, AttributeError) as error:
        raise InputError(f"{where} is malformed ({error}). Export the network again.") from error


def attributes(node: onnx.NodeProto) -> dict[str, Any]:
    values = {entry.name: onnx.helper.get_attribute_value(entry) for entry in node.attribute}
    return {name: v.decode() if isinstance(v, bytes) else v for name, v in values.items()}


@dataclass(frozen=True)
class Constant:
    """`values` as the executor computes them; if quantised, `integers * scale` in that shape."""

    values: NDArray[Any]
    integers: NDArray[np.int64] | None = None
    scale: NDArray[np.float32] | None = None
    span: tuple[int, int, int] = (0, 0, 1)
    """The low, high and step of the integers that the quantiser can give."""

    def moved(self, order: NDArray[np.intp]) -> "Constant":
        """The constant whose elements are this one's at the flat indices `order`."""
        if self.integers is None or self.scale is None:
            return Constant(self.values.take(order))
        return Constant(
            self.values.take(order), self.integers.take(order), self.scale.take(order), self.span
        )

    @property
    def order(self) -> NDArray[np.intp]:
        return np.arange(self.values.size).reshape(self.values.shape)


class Node:
    """`position` is that of its first input that is no constant."""

    def __init__(
        self,
        proto: onnx.NodeProto,
        constants: dict[str, Constant],
        types: dict[str, onnx.TypeProto.Tensor],
        opset: onnx.OperatorSetIdProto,
    ) -> None:
        self.op = proto.op_type
        # Protobuf gives a name that is not UTF-8 as bytes.
        self.name = str(proto.name or proto.op_type)
        self.attributes = attributes(proto)
        self.channels_last = proto.domain == CHANNELS_LAST_DOMAIN
        self._proto, self._opset = proto, opset
        self._inputs = list(proto.input)
        self._constants = constants
        passing = [n for n, name in enumerate(self._inputs) if name and name not in constants]
        self.position = passing[0] if passing else 0
        given, made = (
            types.get(name, onnx.TypeProto.Tensor())
            for name in (self._inputs[self.position], proto.output[0])
        )
        self.takes_truths = given.elem_type == onnx.TensorProto.BOOL
        self.output_dims = tuple(dim.dim_value for dim in made.shape.dim)

    def has(self, index: int) -> bool:
        return index < len(self._inputs) and bool(self._inputs[index])

    def is_constant(self, index: int) -> bool:
        return self.has(index) and self._inputs[index] in self._constants

    def constant(self, index: int) -> Constant:
        constant = self._constants.get(self._inputs[index])
        if constant is None:
            raise UnsupportedError(
                f"its input {index} depends on the frame, but must be a constant. "
                "Use static weights and scales, and export in eval mode."
            )
        if np.isnan(constant.values).any():
            raise UnsupportedError("a parameter is NaN, so training diverged. Train it again.")
        return constant

    def values(self, index: int) -> NDArray[np.float32]:
        return self.constant(index).values.astype(np.float32)

    def run(self, first: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """The outputs of this node alone, for `first` and its constants."""
        helper, proto = onnx.helper, self._proto
        given, *made = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in (proto.input[0], *proto.output)
        )
        constants = [
            onnx.numpy_helper.from_array(self._constants[name].values, name)
            for name in set(proto.input[1:]) - {""}
        ]
        graph = helper.make_graph([proto], "node", [given], made, constants)
        model = helper.make_model(graph, opset_imports=[self._opset], ir_version=8)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            session = onnxruntime.InferenceSession(model.SerializeToString(), options)
            return session.run(None, {given.name: first})
        except Exception as error:
            # ONNX Runtime's errors share no class.
            raise ValueError(str(error)[:300]) from error
