"""The front end and the head that a network's own shapes call for."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
import onnx

from footfall.compiler.lowering.tidy import input_shape
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.spec.encodings import Encoding, LogCount
from footfall.spec.front_end import FrontEnd
from footfall.spec.graph import FRAME, Convolution, Elementwise, Graph
from footfall.spec.heads import (
    GAIN_BITS,
    LOGIT_LIMIT,
    PERSON,
    BoxHead,
    PresenceHead,
    ScoredHead,
    class_names,
)
from footfall.spec.model import Model


def front_end_for(network: onnx.ModelProto, encoding: Encoding | None) -> FrontEnd:
    """The default front end on the grid of the network's input."""
    channels, height, width = input_shape(network)
    if channels != (encoding or LogCount()).channels:
        given = f"{encoding.label} has" if encoding else "the default log counts have"
        raise InputError(
            f"The network takes {channels} channel(s), but {given} "
            f"{(encoding or LogCount()).channels}, and a plain QONNX file does not say what its "
            "own hold. Give --encoding, such as log-count,polarities=false or voxels,bins=5."
        )
    return FrontEnd(grid=Size(width, height), encoding=encoding or LogCount())


def assumptions(model: Model, *, encoding: bool, head: bool) -> str:
    """A note on what a plain QONNX file did not say, and the user has not either."""
    front_end = model.front_end
    parts = [f"{front_end.grid} cells", f"windows of {front_end.window_us / 1000:g} ms (--window)"]
    if encoding:
        parts.append("log counts of 0 to 7, OFF then ON (--encoding)")
    if head:
        found = "boxes of people" if isinstance(model.head, BoxHead) else "a logit of presence"
        parts.append(f"{found} as the output (--classes, --head)")
    return (
        f"a plain QONNX file names no front end, so footfall assumes {', '.join(parts)} and its "
        "default filters. footfall.api.save_model records these in the file."
    )


def head_for(graph: Graph, classes: Sequence[str] | None = None) -> ScoredHead:
    """The head for a network that gives one logit, or anchors with their distances in cells."""
    channels = [shape.channels for shape in graph.output_shapes]
    if channels == [1] and classes is None:
        return _presence_head(graph)
    names = class_names(PERSON if classes is None else classes)
    each = len(names) + 4
    split = math.isqrt(channels[0] // each)
    if channels[0] != each * split**2:
        raise InputError(
            f"The network gives {' and '.join(map(str, channels))} channels. Give its last layer "
            f"one for presence, or {each}, {4 * each} or {9 * each} for boxes of {len(names)} "
            "class(es). Name several with --classes, or take any output with --head raw; in "
            'Python these are classes=(...) and head="raw".'
        )
    count = len(list(takewhile(channels[0].__eq__, channels)))
    if count < len(channels):
        logging.getLogger(__name__).info(
            "Boxes come from the network's first %d output(s). The others have %s channels, so "
            "they are no scales of the same head.",
            count,
            " and ".join(map(str, channels[count:])),
        )
    outputs, strides = graph.outputs[:count], _strides(graph)
    wanted = [strides[output.source] for output in outputs]
    if any(down != across or down % 1 for down, across in wanted):
        raise InputError("The network's total stride differs between the axes. Make them equal.")
    stride = tuple(int(down) for down, _ in wanted)
    head = BoxHead(logit_scale=1 / 64, stride=stride, split=split, classes=names)
    scales = np.concatenate([np.resize(output.scales, channels[0]) for output in outputs])
    if not np.ptp(scales) and (unit := float(scales[0])) in (1 / 8, 1 / 16, 1 / 32):
        return replace(head, logit_scale=unit, fraction_bits=round(-math.log2(unit)))
    steps = [*[head.logit_scale] * len(names), *[2**-head.fraction_bits] * 4]
    ratios = (scales / np.resize(steps, len(scales))).tolist()
    shift = math.floor(math.log2(((1 << GAIN_BITS) - 1) / max(ratios)))
    return replace(head, gains=tuple(round(ratio * 2**shift) for ratio in ratios), gain_shift=shift)


def _presence_head(graph: Graph) -> PresenceHead:
    """Where 16 bits would stop short of a logit of 8, it drops the lowest ones."""
    (output,) = graph.outputs
    largest = min(8 / output.scale, max(graph.tensors[output.source].levels.magnitude, 1))
    shift = math.ceil(math.log2(largest / LOGIT_LIMIT))
    if shift <= 0:
        return PresenceHead(logit_scale=output.scale)
    return PresenceHead(logit_scale=output.scale * 2**shift, gains=(1,), gain_shift=shift)


def _strides(graph: Graph) -> dict[str, tuple[float, float]]:
    """The cells from one position of each tensor to the next, down and across."""
    strides, shapes = {FRAME: (1.0, 1.0)}, {n: tensor.shape for n, tensor in graph.tensors.items()}
    # A state learns its stride from its update, so each pass can reach further.
    for _ in range(1 + len(graph.states)):
        for layer in graph.layers:
            if isinstance(layer, Elementwise):
                steps = {n: 1 / np.array(shapes[n].repeats(layer.shape)[1:]) for n in layer.sources}
            else:
                parts = layer.terms if isinstance(layer, Convolution) else (layer,)
                steps = {part.source: np.array(part.stride) for part in parts}
            if known := [name for name in steps if name in strides]:
                source = max(known, key=lambda name: shapes[name].height * shapes[name].width)
                down, across = (strides[source] * steps[source]).round(6).tolist()
                strides[layer.name] = down, across
        strides |= {s.name: strides[s.update] for s in graph.states if s.update in strides}
    return strides
