"""A fully convolutional graph on a frame of another size."""

from dataclasses import replace

import numpy as np

from footfall.compiler.rules import broken_rules
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.graph import FRAME, Convolution, Elementwise, Graph, Layer, Pool, Shape

_REMEDY = "Choose a grid whose sides the network's total stride divides."


def resized(graph: Graph, grid: Size) -> Graph:
    """A state grows with the map that updates it, and a global pool with its input."""
    old = {name: tensor.shape for name, tensor in graph.tensors.items()}
    new = {FRAME: graph.input_shape._replace(height=grid.height, width=grid.width)}
    new |= {state.name: state.shape for state in graph.states if state.shape[1:] == (1, 1)}
    layers: dict[str, Layer] = {}
    # A state's size is known once its update's is, so each pass can reach further.
    for _ in range(2 + len(graph.states)):
        for layer in graph.layers:
            if made := _resized(layer, old, new):
                layers[layer.name], new[layer.name] = made
        for state in graph.states:
            if state.update in new:
                new[state.name] = new[state.update]
    if missing := [name for name in old if name not in new]:
        raise InputError(f"The size of {missing[0]} does not follow from the frame's.")
    graph = replace(
        graph,
        input_shape=new[FRAME],
        layers=tuple(layers[layer.name] for layer in graph.layers),
        states=tuple(replace(state, shape=new[state.name]) for state in graph.states),
    )
    for fault in broken_rules(graph):
        raise InputError(f"There, the layer {fault}. {_REMEDY}")
    for layer in graph.layers:
        if isinstance(layer, Elementwise) and not _repeats_alike(layer, old, new):
            raise InputError(f"There, the maps that {layer.name} joins differ in size. {_REMEDY}")
    return graph


def _repeats_alike(layer: Elementwise, old: dict[str, Shape], new: dict[str, Shape]) -> bool:
    """Whether each factor is still broadcast, or still upsampled by as much."""
    for name in layer.sources:
        is_broadcast = np.maximum(old[name], new[name]) == 1
        alike = np.equal(old[name].repeats(old[layer.name]), new[name].repeats(new[layer.name]))
        if not (is_broadcast | alike).all():
            return False
    return True


def _resized(
    layer: Layer, old: dict[str, Shape], new: dict[str, Shape]
) -> tuple[Layer, Shape] | None:
    """The layer and the shape that it makes, once the sources in `new` decide that."""
    known = [name for name in layer.sources if name in new]
    if isinstance(layer, Elementwise):
        shape = _elementwise_shape(layer, known, old, new)
        return shape and (replace(layer, shape=shape), shape)
    if not known:
        return None
    if isinstance(layer, Convolution):
        for term in layer.terms:
            if term.kernel == old[term.source][1:] != (1, 1) and not any(term.padding):
                raise InputError(f"Its layer {layer.name} is fully connected. Leave out --grid.")
        term = next(term for term in layer.terms if term.source in new)
        return layer, new[term.source].under(term)
    pool = _global_pool(layer, old[layer.source], new[layer.source])
    return pool, new[layer.source].under(pool)


def _global_pool(pool: Pool, old: Shape, new: Shape) -> Pool:
    """A kernel that covers an axis goes on covering it, and an average stays an average."""
    is_global = np.equal(pool.kernel, old[1:]) & (np.array(pool.kernel) > 1)
    if any(pool.padding) or not is_global.any() or min(new) < 1:
        return pool
    kernel, stride = (
        tuple(np.where(is_global, new[1:], sides).tolist()) for sides in (pool.kernel, pool.stride)
    )
    activation = pool.activation
    if pool.reduce == "sum":
        if not activation:
            raise InputError(
                f"Its layer {pool.name} sums all positions. Put a quantiser after the average."
            )
        steps = -(-activation.steps.astype(np.int64) * np.prod(kernel) // np.prod(pool.kernel))
        activation = replace(activation, steps=steps.clip(-(2**31), 2**31 - 1).astype(np.int32))
    return replace(pool, kernel=kernel, stride=stride, activation=activation)


def _elementwise_shape(
    layer: Elementwise, known: list[str], old: dict[str, Shape], new: dict[str, Shape]
) -> Shape | None:
    """That of a factor or another map of the same size, or else the upsampled factors' own."""
    size = layer.shape[1:]
    twins = [name for name in (*known, *new) if name != layer.name and old[name][1:] == size]
    if size == (1, 1):
        return layer.shape
    if twins:
        return new[twins[0]]._replace(channels=layer.shape.channels)
    if len(known) < len(layer.sources) or not known:
        return None
    grown = [np.multiply(new[name], old[name].repeats(layer.shape)) for name in known]
    return Shape(*np.max(grown, axis=0).tolist())
