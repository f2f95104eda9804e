"""The nodes of a QONNX graph, with their attributes and constants as numpy arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from footfall.events.errors import InputError


class UnsupportedError(Exception):
    """A reason and a remedy, to which `blaming` adds the node."""


@contextmanager
def blaming(node: onnx.NodeProto) -> Iterator[None]:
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
    """`dims` and `output_dims` are the shapes of the tensors that pass through the node."""

    def __init__(
        self,
        proto: onnx.NodeProto,
        constants: dict[str, Constant],
        shapes: dict[str, tuple[int, ...]],
    ) -> None:
        self.op = proto.op_type
        self.name = proto.name or proto.op_type
        self.attributes = attributes(proto)
        self._inputs = list(proto.input)
        self._constants = constants
        passing = [n for n, name in enumerate(self._inputs) if name and name not in constants]
        self.position = passing[0] if passing else 0
        self.dims = shapes.get(self._inputs[self.position], ())
        self.output_dims = shapes.get(proto.output[0], ())

    def has(self, index: int) -> bool:
        return index < len(self._inputs) and bool(self._inputs[index])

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

    def per_channel(self, values: NDArray[Any], channels: int) -> NDArray[Any]:
        """`values`, which broadcast against the passing tensor, as a `(channels, 1)` column."""
        dims = np.broadcast_shapes(self.dims, values.shape)
        if np.prod(dims) == np.prod(self.dims):
            rows = np.broadcast_to(values, dims).reshape(channels, -1)
            if (rows == rows[:, :1]).all():
                return rows[:, :1].copy()
        raise UnsupportedError(
            "its parameters differ within a channel. Give it one value for each channel, and "
            "put it before any Flatten."
        )
