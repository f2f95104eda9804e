"""Whether a model still computes what its PyTorch network does."""

import logging

import numpy as np
import torch

from footfall.spec.graph import Graph
from footfall.vision.runtime import OnnxNetwork

_FRAMES = 16
_NOTABLE = 0.05
"""Float32's own rounding stays well below this share of the output's spread."""


def note_disagreement(network: torch.nn.Module, graph: Graph) -> None:
    """Warn if they differ on random frames: Brevitas exports some of its quantisers wrongly."""
    rng, size = np.random.default_rng(0), (_FRAMES, *graph.input_shape)
    density = np.geomspace(0.01, 0.5, _FRAMES).reshape(-1, 1, 1, 1)
    frames = rng.integers(0, graph.input_levels.count, size, np.uint8) * (
        rng.random(size) < density
    )
    runtime = OnnxNetwork(graph)
    ours = np.stack([runtime.run(frame) for frame in frames])
    with torch.no_grad():
        outputs = [network(torch.from_numpy(frame[None]).float()) for frame in frames]
    theirs = np.stack([getattr(output, "value", output).numpy() for output in outputs])
    if theirs.size == _FRAMES:
        ours = ours.max(axis=(1, 2, 3), keepdims=True)
    scales = graph.outputs[0].scales
    # Half a step is the last bias's rounding, which has a note of its own.
    excess = (np.abs(theirs.reshape(ours.shape) / scales - ours) - 0.5).clip(0)
    share = np.sqrt(np.mean(excess**2) / max(ours.var(axis=(0, 2, 3)).mean(), 1))
    if share > _NOTABLE:
        logging.getLogger(__name__).warning(
            "On random frames the model differs from the PyTorch network by %.0f%% of the output's "
            "spread. Brevitas's export changes some quantisers, such as accumulator-aware ones; "
            "use a plain integer quantiser, or check the model with `footfall eval`.",
            100 * share,
        )
