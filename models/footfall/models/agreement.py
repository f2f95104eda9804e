"""Whether a model still computes what its PyTorch network does."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from brevitas.quant_tensor import QuantTensor
from numpy.typing import NDArray

from footfall.spec.graph import Graph
from footfall.vision.runtime import OnnxNetwork

_FRAMES = 16
_NOTABLE = 0.05
"""Float32's own rounding stays well below this share of the output's spread."""


def tensors_in(given: Any) -> tuple[torch.Tensor, ...]:
    """What a network returns, however it is nested, as plain tensors."""
    if isinstance(given, torch.Tensor | QuantTensor):
        return (given.value if isinstance(given, QuantTensor) else given,)
    parts = given.values() if isinstance(given, Mapping) else given
    return tuple(tensor for part in parts for tensor in tensors_in(part))


def paired_outputs(
    network: torch.nn.Module, graph: Graph, state: Sequence[torch.Tensor], frames: NDArray[np.uint8]
) -> Iterator[tuple[NDArray[np.int32], NDArray[np.float64]]]:
    """For each output over a sequence: the graph's integers, and the network's in their units."""
    steps = []
    with torch.no_grad():
        for frame in frames:
            given = tensors_in(network(torch.from_numpy(frame[None]).float(), *state))
            steps.append(given[: len(graph.outputs)])
            state = given[len(graph.outputs) :]
    integers = zip(*OnnxNetwork(graph).steps(frames), strict=True)
    for output, mine, floats in zip(graph.outputs, integers, zip(*steps, strict=True), strict=True):
        ours, theirs = np.stack(mine), torch.stack(floats).numpy()
        if theirs.size == len(frames):
            ours = ours.max(axis=(1, 2, 3), keepdims=True)
        elif theirs.shape[-3:] == (*ours.shape[2:], ours.shape[1]) != ours.shape[1:]:
            theirs = np.moveaxis(theirs, -1, -3)
        yield ours, theirs.reshape(ours.shape) / output.scales


def note_disagreement(
    network: torch.nn.Module, graph: Graph, state: Sequence[torch.Tensor] = ()
) -> None:
    """Warn if they differ on random frames: Brevitas exports some of its quantisers wrongly."""
    rng, size = np.random.default_rng(0), (_FRAMES, *graph.input_shape)
    density = np.geomspace(0.01, 0.5, _FRAMES).reshape(-1, 1, 1, 1)
    frames = rng.integers(0, graph.input_levels.count, size, np.uint8) * (
        rng.random(size) < density
    )
    share = max(_difference(*pair) for pair in paired_outputs(network, graph, state, frames))
    if share > _NOTABLE:
        logging.getLogger(__name__).warning(
            "On random frames the model differs from the PyTorch network by %.0f%% of the output's "
            "spread. Brevitas's export changes some quantisers, such as accumulator-aware ones; "
            "use a plain integer quantiser, or check the model with `footfall eval`.",
            100 * share,
        )


def _difference(ours: NDArray[np.int32], theirs: NDArray[np.float64]) -> float:
    # Half a step is the last bias's rounding, which has a note of its own.
    excess = (np.abs(theirs - ours) - 0.5).clip(0)
    return np.sqrt(np.mean(excess**2) / max(ours.var(axis=(0, 2, 3)).mean(), 1))
