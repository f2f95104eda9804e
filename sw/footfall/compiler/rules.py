"""The rules that every integer graph keeps, and that the back ends rely on."""

from collections.abc import Iterator

from footfall.spec.graph import (
    FRAME,
    SUM_BITS,
    WIDE_BITS,
    Convolution,
    Elementwise,
    Graph,
    Layer,
)


def broken_rules(graph: Graph) -> Iterator[str]:
    """What is wrong with a graph. Lowering never makes one that breaks a rule."""
    known = [FRAME, *(state.name for state in graph.states)]
    for layer in graph.layers:
        if layer.name in known or not set(layer.sources) <= set(known):
            yield f"{layer.name} has a name that is taken, or reads a tensor before it is made"
            return
        known.append(layer.name)
    for layer in graph.layers:
        yield from (f"{layer.name} {fault}" for fault in _faults(layer, graph))
    layers = {layer.name for layer in graph.layers}
    for names in ([o.source for o in graph.outputs], [state.update for state in graph.states]):
        if len(layers.intersection(names)) != len(names):
            yield f"{names} are not distinct layers"
            return
    for state in graph.states:
        levels = state.levels
        if not (levels.narrow and levels.step == 1 and levels.low <= 0 <= levels.high):
            yield f"{state.name} is wide, or cannot hold zero"
        if graph.tensors[state.update] != graph.tensors[state.name]:
            yield f"{state.name} differs from its update in shape or levels"
    if graph.pruned().tensors.keys() != graph.tensors.keys():
        yield "a layer or state reaches no output"


def _faults(layer: Layer, graph: Graph) -> Iterator[str]:
    tensors = graph.tensors
    shape, sums = layer.sums(tensors)
    if min(shape) < 1 or sums.magnitude >> SUM_BITS:
        yield "is empty, or its sums are too wide"
    if activation := layer.activation:
        wanted = shape.channels, activation.levels.count - 1
        if activation.steps.shape != wanted or not activation.levels.narrow:
            yield "has thresholds that do not suit it"
    narrow = layer.sources
    if isinstance(layer, Elementwise):
        narrow = tuple(name for product in layer.products for name in product.factors[1:])
        if not all(1 <= len(product.factors) <= 2 for product in layer.products):
            yield "has a product of neither one nor two factors"
        for source, levels in (tensors[name] for name in layer.sources):
            too_large = any(side > most for side, most in zip(source, shape, strict=True))
            if too_large or source.channels not in (1, shape.channels) or levels.bits > WIDE_BITS:
                yield "has a factor that is too large or too wide"
    elif isinstance(layer, Convolution):
        for term in layer.terms:
            source = tensors[term.source].shape
            if (
                source.under(term) != shape
                or source.channels != term.weights.shape[not term.depthwise]
            ):
                yield "has terms whose shapes differ"
    if not all(tensors[name].levels.narrow for name in narrow):
        yield "reads a wide tensor"
