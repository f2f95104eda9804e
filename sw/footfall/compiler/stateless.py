"""A graph whose states are held at zero, with all that this makes constant folded away."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from footfall.spec.graph import (
    COEFFICIENT_BITS,
    Convolution,
    Elementwise,
    Graph,
    Layer,
    Pool,
    Tensor,
    Thresholds,
    made_by,
)

Constants = dict[str, NDArray[np.int64]]
"""The tensors that have one value for each channel, whatever the frame."""


def without_states(graph: Graph) -> Graph:
    constants = {state.name: np.zeros(state.shape.channels, np.int64) for state in graph.states}
    tensors, layers = dict(graph.tensors), dict[str, Layer]()
    for layer in graph.layers:
        folded = _folded(layer, constants, tensors[layer.name])
        if isinstance(folded, Elementwise) and not folded.products:
            constants[layer.name] = _activated(folded.bias, folded.activation)
        elif isinstance(folded, Elementwise):
            folded = _as_chain_layer(folded, layers, tensors)
        layers[layer.name], tensors[layer.name] = folded, made_by(folded, tensors)
    return replace(graph, layers=tuple(layers.values()), states=()).pruned()


def _folded(layer: Layer, constants: Constants, made: Tensor) -> Layer:
    """A layer that reads nothing else becomes an elementwise one with no product."""
    if isinstance(layer, Elementwise):
        return _folded_products(layer, constants)
    if isinstance(layer, Pool):
        if (values := constants.get(layer.source)) is None:
            return layer
        if layer.reduce == "sum" and any(layer.padding) and values.any():
            return layer
        bias = values * (np.prod(layer.kernel) if layer.reduce == "sum" else 1)
    else:
        terms, bias = [], layer.bias.astype(np.int64)
        for term in layer.terms:
            values = constants.get(term.source)
            if values is None or (any(term.padding) and values.any()):
                terms.append(term)
                continue
            sums = term.weights.sum(axis=(2, 3), dtype=np.int64)
            bias += sums[:, 0] * values if term.depthwise else sums @ values
        if terms:
            return replace(layer, terms=tuple(terms), bias=bias.astype(np.int32))
    return Elementwise(
        name=layer.name,
        shape=made.shape,
        products=(),
        bias=bias.astype(np.int32),
        activation=layer.activation,
    )


def _folded_products(layer: Elementwise, constants: Constants) -> Elementwise:
    products, bias = [], layer.bias.astype(np.int64)
    for product in layer.products:
        coefficients = product.coefficients.astype(np.int64)
        for name in product.factors:
            coefficients = coefficients * constants.get(name, 1)
        factors = tuple(name for name in product.factors if name not in constants)
        if not factors or not coefficients.any():
            bias += coefficients
        elif np.abs(coefficients).max() >> COEFFICIENT_BITS - 1:
            products.append(product)
        else:
            products.append(
                replace(product, coefficients=coefficients.astype(np.int16), factors=factors)
            )
    return replace(layer, products=tuple(products), bias=bias.astype(np.int32))


def _as_chain_layer(
    layer: Elementwise, layers: dict[str, Layer], tensors: dict[str, Tensor]
) -> Layer:
    """Thresholds on one rising tensor go to the convolution that makes it, or to a 1x1 pool."""
    source, gains = layer.sources[0], layer.products[0].coefficients.astype(np.int64)[:, None]
    shape, levels = tensors[source]
    if len(layer.sources) > 1 or shape != layer.shape or not layer.activation or (gains < 1).any():
        return layer
    steps = -((layer.bias[:, None] - layer.activation.steps.astype(np.int64)) // gains)
    activation = replace(layer.activation, steps=steps.astype(np.int32))
    before = layers.get(source)
    if isinstance(before, Convolution) and not before.activation:
        return replace(before, name=layer.name, activation=activation)
    if not levels.narrow:
        return layer
    return Pool(
        name=layer.name,
        source=source,
        reduce="max",
        kernel=(1, 1),
        stride=(1, 1),
        activation=activation,
    )


def _activated(sums: NDArray[np.int32], activation: Thresholds | None) -> NDArray[np.int64]:
    if not activation:
        return sums.astype(np.int64)
    return activation.levels.values[(sums[:, None] >= activation.steps).sum(axis=1)]
