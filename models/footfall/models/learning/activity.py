"""How much of a spiking or a sparse network is at work, counted in the golden model's tensors."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.golden.network import NetworkModel
from footfall.spec.graph import Convolution, Graph, Levels

_ONE_BIT = Levels(0, 1)


class Activity(NamedTuple):
    """Means over windows. `skipped` is the share of the multiply-accumulates at masked places."""

    spikes: float
    neurons: int
    skipped: float


def measure_activity(graph: Graph, sequences: Iterable[NDArray[np.uint8]]) -> Activity:
    """A map of zeros and ones is a mask if it has one channel, and otherwise holds spikes."""
    binary = {name: t.shape for name, t in graph.tensors.items() if t.levels == _ONE_BIT}
    neurons = [name for name, shape in binary.items() if shape.channels > 1]
    masks = {shape[1:]: name for name, shape in binary.items() if shape.channels == 1}
    heads = {output.source for output in graph.outputs}
    masked = [
        (masks[size], macs)
        for node, macs in zip(graph.layers, graph.macs, strict=True)
        if isinstance(node, Convolution) and node.name not in {*heads, *binary}
        if (size := graph.tensors[node.name].shape[1:]) in masks
    ]
    network, counts = NetworkModel(graph), []
    for frames in sequences:
        state = None
        for frame in frames:
            tensors = network.trace(frame, state)
            state = tuple(tensors[each.update] for each in graph.states)
            idle = sum(macs * (1 - tensors[mask].mean()) for mask, macs in masked)
            counts.append((sum(tensors[name].sum() for name in neurons), idle / sum(graph.macs)))
    spikes, skipped = np.mean(counts, axis=0).tolist()
    return Activity(spikes, sum(int(np.prod(binary[name])) for name in neurons), skipped)
