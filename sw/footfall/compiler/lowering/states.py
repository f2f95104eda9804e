"""A network's state: the floats that it passes from frame to frame, as integers and a scale."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import onnx

from footfall.compiler.lowering.chain import Chain
from footfall.compiler.lowering.layout import Layout
from footfall.compiler.lowering.nodes import Node, UnsupportedError, naming_node
from footfall.compiler.lowering.operators import RESHAPES
from footfall.compiler.lowering.quantisers import (
    COMPARISONS,
    QUANTISERS,
    Quantiser,
    activation_quantiser,
    comparison,
    rounding,
)
from footfall.compiler.lowering.sums import Sum
from footfall.compiler.lowering.values import Value
from footfall.events.errors import InputError
from footfall.spec.graph import Levels, Shape, Thresholds

_REMEDY = "Return it straight from a quantiser of at most 8 bits, such as QuantIdentity."


@dataclass(frozen=True)
class StateFormat:
    """A state holds `levels` times `scale`. `on_reading` is a quantiser that all its reads pass."""

    layout: Layout
    levels: Levels
    scale: np.ndarray
    on_reading: Quantiser | None

    @classmethod
    def of(
        cls, graph: onnx.GraphProto, number: int, read: Callable[[onnx.NodeProto], Node]
    ) -> "StateFormat":
        """That of the finest quantiser from which state `number` comes, or else its only reader."""
        given = graph.input[1 + number]
        dims = tuple(dim.dim_value for dim in given.type.tensor_type.shape.dim)
        shape = Shape(*dims[-3:]) if len(dims) > 2 else Shape(int(np.prod(dims)), 1, 1)
        if np.prod(dims) != np.prod(shape) or min(shape) < 1:
            raise InputError(
                f"State {number} has shape {dims}. Give it (1, channels, height, width)."
            )
        layout = Layout.of(shape).reshaped(dims)

        def quantiser(entry: onnx.NodeProto) -> Quantiser:
            with naming_node(entry):
                if entry.op_type in COMPARISONS:
                    return comparison(np.zeros((shape.channels, 1), np.float32), or_equal=False)
                return activation_quantiser(read(entry), layout)

        on_reading = [quantiser(entry) for entry in _only_quantiser(graph, given.name)]
        sources = list(_quantisers_before(graph, number))
        direct = len(sources) == 1 and sources[0][1]
        found = on_reading if on_reading and not direct else [quantiser(e) for e, _ in sources]
        if not found:
            raise InputError(f"The new value of state {number} is not quantised. {_REMEDY}")
        finest = max(found, key=lambda one: one.levels.count)
        levels = Levels(min(finest.levels.low, 0), finest.levels.high)
        return cls(layout, levels, finest.scale, finest if found is on_reading else None)

    def update(self, value: Value, name: str, taken: set[str]) -> str:
        """A layer, not yet `taken`, that holds `value` in this format."""
        if value.shape != self.layout.shape or not value.layout.in_order:
            raise UnsupportedError(
                f"it gives {name} the shape {value.layout.order.shape}, but that came in as "
                f"{self.layout.order.shape}. Give `state` zeros of the shape that is returned."
            )
        piece = (value.quantise(self.on_reading) if self.on_reading else value).whole(name)
        levels = Sum.of(piece, name).whole_range(self.scale[:, 0].astype(np.float64))
        if not levels or levels.low < self.levels.low or levels.high > self.levels.high:
            raise UnsupportedError(f"the new value of {name} is not quantised. {_REMEDY}")
        piece = piece.linear(raw=True) if isinstance(piece, Chain) else piece
        chain = piece.quantise(rounding(self.scale, self.levels)).closed
        draft, source = chain.draft, chain.source
        factor = round(float(chain.transfer.scale[0, 0] / self.scale[0, 0]))
        if (
            source in draft.layers
            and source not in taken
            and (chain.levels, factor) == (self.levels, 1)
        ):
            return source
        steps = -(-self.levels.values[1:] // factor)
        activation = Thresholds(
            steps=np.tile(steps.astype(np.int32), (value.shape.channels, 1)), levels=self.levels
        )
        return draft.add(replace(draft.copy_of(source), name=f"new_{name}", activation=activation))


def _only_quantiser(graph: onnx.GraphProto, tensor: str) -> list[onnx.NodeProto]:
    readers = [entry for entry in graph.node if tensor in entry.input]
    is_output = any(entry.name == tensor for entry in graph.output)
    return (
        readers
        if len(readers) == 1 and readers[0].op_type in ("Quant", "IntQuant") and not is_output
        else []
    )


def _quantisers_before(
    graph: onnx.GraphProto, number: int
) -> Iterator[tuple[onnx.NodeProto, bool]]:
    """The last quantiser on each way to a state's new value, and whether it is the last step."""
    makers = {name: entry for entry in graph.node for name in entry.output}
    states = [entry.name for entry in graph.input[1:]]
    updates = dict(zip(states, [entry.name for entry in graph.output][-len(states) :], strict=True))
    waiting, seen = [(updates[states[number]], True)], {states[number]}
    while waiting:
        tensor, direct = waiting.pop()
        if tensor in seen:
            continue
        seen.add(tensor)
        if tensor in updates:
            waiting.append((updates[tensor], direct))
        elif (entry := makers.get(tensor)) and entry.op_type in QUANTISERS | COMPARISONS:
            yield entry, direct
        elif entry and entry.op_type not in ("Conv", "Gemm", "MatMul"):
            keeps = direct and entry.op_type in {*RESHAPES, "Cast", "Transpose"}
            waiting += [(name, keeps) for name in entry.input]
