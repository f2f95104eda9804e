"""A model's network and head, on the host."""

import logging
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from footfall.compiler.variants import on_grid, without_memory
from footfall.events.arrays import Size
from footfall.events.errors import InputError
from footfall.golden.boxes import find_boxes
from footfall.golden.presence import decide
from footfall.runner.device import BackendName
from footfall.spec.body import body_output
from footfall.spec.graph import Graph
from footfall.spec.heads import BoxHead, Decision, Head, PresenceHead
from footfall.spec.model import Model
from footfall.spec.network import Network, Tensors
from footfall.spec.window import Window
from footfall.spec.wire.first_identities import KEPT_HEADS, first_identity
from footfall.spec.wire.packets import Found, Kind, Packet
from footfall.vision.results import Result


class Detector:
    """Takes the windows of one run, in order, and holds the network's state between them.

    Behind a chip's front end its back end is `auto`.
    """

    def __init__(
        self, model: Model, *, backend: BackendName = "auto", min_score: float | None = None
    ) -> None:
        self.model = model
        self.min_logit = model.head.min_logit(min_score)
        self._backend, self._min_score = backend, min_score
        self._shape: tuple[int, ...] = ()
        self._makers: dict[int, Model | Head] = {}
        self._state: Tensors | None = None
        self._body_output = body_output(model)

    def find(self, window: Window) -> Found:
        """The chip's integers for the next frame. One from a packet may be of any grid."""
        frame = window.frame
        if frame.shape != self._shape:
            self._shape, self._state = frame.shape, None
            self._moved = _for_grid(self.model, Size(frame.shape[2], frame.shape[1]))
            self._network = _network(self._moved.graph, self._backend)
        head, grid = self._moved.head, self._moved.front_end.grid
        state = None if window.restarts else self._state
        outputs, self._state = self._network.step(_resampled(frame, grid), state)
        self._outputs = outputs
        if isinstance(head, BoxHead):
            return find_boxes(outputs, head, grid, window.view, self.min_logit)
        if isinstance(head, PresenceHead):
            return decide(outputs[0], self.min_logit, head)
        return outputs

    def with_bodies(self, result: Result, window: Window, focal_px: float | None) -> Result:
        """The result of the latest `find`, with its people's bodies if the model gives them."""
        if (number := self._body_output) is None or not result.boxes:
            return result
        from footfall.vision.bodies.decoding import with_bodies

        values = self._outputs[number] * self._moved.graph.outputs[number].scales
        grid = self._moved.front_end.grid
        return replace(result, boxes=with_bodies(result.boxes, values, grid, window.view, focal_px))

    def maker(self, packet: Packet, name: str) -> Model | Head:
        """Raises `InputError` for a packet of another model."""
        identity = packet.header["identity"]
        if identity not in self._makers:
            self._makers[identity] = _maker(packet, self.model, name)
        return self._makers[identity]

    def read(self, packet: Packet, name: str) -> tuple[Found, Head]:
        """What a packet of results holds, and the head that scores it."""
        maker = self.maker(packet, name)
        head = maker.head if isinstance(maker, Model) else maker
        if isinstance(maker, Model) and packet.kind == Kind.RAW:
            return packet.outputs(maker.graph), head
        found = packet.result
        if self._min_score is None:
            return found, head
        # A recorded stream was made at its own threshold, so only a higher one can still apply.
        least = head.min_logit(self._min_score)
        if isinstance(found, Decision):
            return Decision(found.logit >= least, found.logit), head
        return [box for box in found if box.logit >= least], head


def _for_grid(model: Model, grid: Size) -> Model:
    """The model on `grid` or, if it is not fully convolutional, on its own."""
    try:
        return on_grid(model, grid)
    except InputError:
        logging.getLogger(__name__).warning(
            "The model %s runs only on %s cells, so these frames of %s are resampled.",
            *(model.name, model.front_end.grid, grid),
        )
        return model


def _resampled(frame: NDArray[np.uint8], grid: Size) -> NDArray[np.uint8]:
    """Each cell of `grid` takes the value at its centre."""
    for axis, side in ((1, grid.height), (2, grid.width)):
        if side != frame.shape[axis]:
            frame = frame.take((2 * np.arange(side) + 1) * frame.shape[axis] // (2 * side), axis)
    return frame


def _maker(packet: Packet, model: Model, name: str) -> Model | Head:
    """The form of `model` that made a packet, or else the head of a model that once shipped."""
    identity, forms = packet.header["identity"], [model]
    if packet.is_window and packet.kind != Kind.FRAME:
        with suppress(InputError):
            forms.append(on_grid(model, (packet.header["width"], packet.header["height"])))
        for form in (*forms, *map(without_memory, forms)):
            if identity in (form.identity, first_identity(form)):
                return form
        if type(kept := KEPT_HEADS.get(identity)) is type(model.head) and kept:
            return kept
    raise InputError(
        f"{name}: these results come from another model than {model.name}. "
        "Give the model that made them with --model."
    )


@lru_cache(maxsize=4)
def _network(graph: Graph, backend: BackendName) -> Network:
    """Setting one up costs as much as ten frames, so runs with one model share it."""
    if backend == "hls":
        from footfall.models.hls import HlsNetwork

        return HlsNetwork(graph)
    if backend == "golden" or (backend != "onnx" and _golden_is_faster(graph)):
        from footfall.golden.network import NetworkModel

        return NetworkModel(graph)
    from footfall.vision.runtime import OnnxNetwork

    return OnnxNetwork(graph)


def _golden_is_faster(graph: Graph) -> bool:
    """ONNX has no operator that searches thresholds, so a search takes it many."""
    from footfall.golden.dot_products import beats_int8_kernels

    activations = [layer.activation for layer in graph.layers if layer.activation]
    searches = any(one.shift is None and one.levels.count > 2 for one in activations)
    return searches or beats_int8_kernels(graph)
