"""How footfall 0.1 named a model in result packets, so that those files still open."""

import zlib

import numpy as np

from footfall.spec.graph import Convolution, Elementwise
from footfall.spec.heads import BoxHead, Head, PresenceHead
from footfall.spec.model import Model

KEPT_HEADS: dict[int, Head] = {
    0xA8971ECF: BoxHead(logit_scale=1 / 32),
    0xAF6B1E6E: PresenceHead(logit_scale=1 / 64, min_score=0.746),
}
"""The heads of the models that no longer ship, by identity. Their results need nothing else."""

_FIELDS = {
    PresenceHead: "logit_scale min_score gains gain_shift",
    BoxHead: "logit_scale min_score gains gain_shift "
    "stride split fraction_bits overlap_sixteenths max_boxes",
}


def first_identity(model: Model) -> int | None:
    """None for a model that could not be saved then."""
    head, graph = model.head, model.graph
    if graph.first_branch or (names := _FIELDS.get(type(head))) is None:
        return None
    fields = ", ".join(f"{name}={getattr(head, name)!r}" for name in names.split())
    ranges = ", ".join(
        f"Levels(low={levels.low}, high={levels.high}, step={levels.step})"
        for _, levels in graph.tensors.values()
    )
    crc = zlib.crc32(
        f"({type(head).__name__}({fields}), [{ranges}])".encode(), model.frame_identity
    )
    for layer in graph.layers:
        assert not isinstance(layer, Elementwise)
        part = layer.terms[0] if isinstance(layer, Convolution) else layer
        numbers = [np.array([*part.kernel, *part.stride, *part.padding])]
        if isinstance(layer, Convolution):
            numbers += [layer.terms[0].weights, layer.bias]
        if layer.activation:
            numbers.append(layer.activation.steps)
        for array in numbers:
            crc = zlib.crc32(array.astype("<i4").tobytes(), crc)
    return crc
