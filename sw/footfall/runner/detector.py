"""A model's network and head, on the host."""

from functools import cached_property, lru_cache

from footfall.golden.boxes import find_boxes
from footfall.golden.presence import decide
from footfall.runner.device import BackendName
from footfall.spec.graph import Graph
from footfall.spec.heads import BoxHead, PresenceHead
from footfall.spec.model import Model
from footfall.spec.network import Network, Tensors
from footfall.spec.window import Window
from footfall.spec.wire.packets import Found


class Detector:
    """Takes the windows of one run, in order, and holds the network's state between them.

    Behind a chip's front end it uses ONNX Runtime.
    """

    def __init__(
        self, model: Model, *, backend: BackendName = "onnx", min_score: float | None = None
    ) -> None:
        self.model = model
        self.min_logit = model.head.min_logit(min_score)
        self._backend = backend
        self._state: Tensors | None = None

    def find(self, window: Window) -> Found:
        """The chip's integers for the next frame."""
        outputs, self._state = self._network.step(window.frame, self._state)
        head = self.model.head
        if isinstance(head, BoxHead):
            return find_boxes(outputs, head, self.model.front_end.grid, window.view, self.min_logit)
        return (
            decide(outputs[0], self.min_logit, head) if isinstance(head, PresenceHead) else outputs
        )

    @cached_property
    def _network(self) -> Network:
        if self._backend == "golden":
            from footfall.golden.network import NetworkModel

            return NetworkModel(self.model.graph)
        if self._backend == "hls":
            from footfall.models.hls import HlsNetwork

            return HlsNetwork(self.model.graph)
        return _onnx_network(self.model.graph)


@lru_cache(maxsize=4)
def _onnx_network(graph: Graph) -> Network:
    """A session costs as much as ten frames, so runs with one model share it."""
    from footfall.vision.runtime import OnnxNetwork

    return OnnxNetwork(graph)
