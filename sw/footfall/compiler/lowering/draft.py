"""The layers that lowering has made so far. Those that no output needs are dropped."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from footfall.compiler.lowering.layers import with_weights
from footfall.compiler.lowering.nodes import Array, UnsupportedError
from footfall.spec.graph import (
    FRAME,
    SUM_BITS,
    Convolution,
    Elementwise,
    Graph,
    Layer,
    Levels,
    Output,
    Pool,
    Product,
    State,
    Tensor,
    Term,
    made_by,
)

MAX_LAYERS = 8192


def label(name: str) -> str:
    """A layer's name without the number that makes it unique in a draft."""
    return name.partition("#")[0]


class Draft:
    def __init__(self, inputs: dict[str, Tensor]) -> None:
        """`inputs` are the frame and the states."""
        self.tensors = dict(inputs)
        self.layers: dict[str, Layer] = {}
        self.shared: set[str] = set()
        """Sums that several nodes read. Each reader would repeat the work if it took them in."""
        self._has_state = len(inputs) > 1
        self._slices: dict[tuple[str, int, int], str] = {}

    def add(self, layer: Layer) -> str:
        """Returns the name that it gets."""
        if layer.sums(self.tensors).levels.magnitude >> SUM_BITS:
            raise UnsupportedError(f"its sums pass {SUM_BITS} bits. Use fewer bits or inputs.")
        if len(self.layers) == MAX_LAYERS:
            raise UnsupportedError("the network has too many parts. Use a smaller one.")
        name = f"{label(layer.name)}#{len(self.layers)}"
        self.layers[name] = replace(layer, name=name)
        self.tensors[name] = made_by(layer, self.tensors)
        return name

    def copy_of(self, source: str) -> Pool | Elementwise:
        """A layer that changes nothing, to carry thresholds.

        A pool suits the tools that take only chains, but would widen the chip's array to a state.
        """
        if self._has_state or not self.tensors[source].levels.narrow:
            return self.multiple_of(source, 1)
        name = f"{label(source)}_levels"
        return Pool(name=name, source=source, reduce="max", kernel=(1, 1), stride=(1, 1))

    def multiple_of(self, source: str, times: int) -> Elementwise:
        shape = self.tensors[source].shape
        product = Product(coefficients=np.full(shape.channels, times, np.int16), factors=(source,))
        bias = np.zeros(shape.channels, np.int32)
        return Elementwise(
            name=f"{label(source)}_levels", shape=shape, products=(product,), bias=bias
        )

    def mixing(self, source: str, matrix: Array) -> Term:
        """A term whose channels are `matrix` times those of a narrow tensor."""
        weights = matrix[:, :, None, None]
        return with_weights(
            Term(source=source, weights=weights, weight_levels=Levels(0, 1)), weights
        )

    def sliced(self, name: str, rows: slice) -> str:
        """A tensor with only these channels of `name`."""
        key = name, rows.start, rows.stop
        if key not in self._slices:
            self._slices[key] = self.mapped(
                name, np.arange(self.tensors[name].shape.channels)[rows]
            )
        return self._slices[key]

    def mapped(self, name: str, channels: Array) -> str:
        """A tensor whose channels are these of `name`. Those given as -1 can hold anything.

        A convolution is made again with these filters alone, so a split costs nothing.
        """
        (shape, levels), layer = self.tensors[name], self.layers.get(name)
        if np.array_equal(channels, np.arange(shape.channels)):
            return name
        if isinstance(layer, Pool) and not levels.narrow:
            layer = layer.as_convolution(shape.channels)
        if isinstance(layer, Convolution):
            activation = layer.activation
            activation = activation and replace(activation, steps=activation.steps[channels])
            terms = tuple(self._mapped_term(term, channels) for term in layer.terms)
            bias = layer.bias[channels]
            return self.add(replace(layer, terms=terms, bias=bias, activation=activation))
        if isinstance(layer, Elementwise) and not levels.narrow:
            products = tuple(
                Product(
                    coefficients=product.coefficients[channels],
                    factors=self.mapped_factors(product.factors, channels),
                )
                for product in layer.products
            )
            shape, bias = shape._replace(channels=len(channels)), layer.bias[channels]
            return self.add(replace(layer, shape=shape, products=products, bias=bias))
        term = self.mixing(name, np.eye(shape.channels, dtype=int)[channels])
        return self.add(Convolution(name="pick", terms=(term,), bias=np.zeros(len(channels), "i4")))

    def mapped_factors(self, factors: tuple[str, ...], channels: Array) -> tuple[str, ...]:
        return tuple(
            name if self.tensors[name].shape.channels == 1 else self.mapped(name, channels)
            for name in factors
        )

    def _mapped_term(self, term: Term, channels: Array) -> Term:
        source = self.mapped(term.source, channels) if term.depthwise else term.source
        return replace(term, source=source, weights=term.weights[channels])

    def graph(self, outputs: list[Output], states: list[State]) -> Graph:
        """The layers that these need. Their names reach HDL and C++, so they become identifiers."""
        shape, levels = self.tensors[FRAME]
        graph = Graph(
            input_shape=shape,
            input_levels=levels,
            layers=tuple(self.layers.values()),
            outputs=tuple(outputs),
            states=tuple(states),
        ).pruned()
        seen, names = Counter([FRAME, *(state.name for state in states)]), {}
        for layer in graph.layers:
            # PyTorch names a node "/stem/stem.1/Conv", where the later scope says it all.
            scopes = re.sub(r"([^/]+)/(?=\1\.)", "", label(layer.name)[-512:])
            name = "_".join(re.findall("[A-Za-z0-9]+", scopes))[-48:]
            name = name if name[:1].isalpha() else f"layer_{name}".replace("__", "_").rstrip("_")
            unique = name
            while seen[unique]:
                seen[name] += 1
                unique = f"{name}_{seen[name]}"
            seen[unique] += 1
            names[layer.name] = unique
        return graph.renamed(names)
