"""A model's network and head, on the host."""

from functools import cached_property, lru_cache
from typing import Any

from footfall.golden.boxes import find_boxes
from footfall.golden.presence import decide
from footfall.runner.device import BackendName
from footfall.spec.graph import Graph
from footfall.spec.heads import Box, BoxHead, Decision
from footfall.spec.model import Model
from footfall.spec.window import Window


class Detector:
    """Takes the windows of one run, in order. Behind a chip's front end it uses ONNX Runtime."""

    def __init__(
        self, model: Model, *, backend: BackendName = "onnx", min_score: float | None = None
    ) -> None:
        self.model = model
        self.min_logit = model.head.min_logit(min_score)
        self._backend = backend

    def find(self, window: Window) -> list[Box] | Decision:
        """The chip's integers for one frame."""
        output, head = self._network.run(window.frame), self.model.head
        if isinstance(head, BoxHead):
            return find_boxes(output, head, self.model.front_end.grid, window.view, self.min_logit)
        return decide(output, self.min_logit, head)

    @cached_property
    def _network(self) -> Any:
        if self._backend == "golden":
            from footfall.golden.network import NetworkModel

            return NetworkModel(self.model.graph)
        if self._backend == "hls":
            from footfall.models.hls import HlsNetwork

            return HlsNetwork(self.model.graph)
        return _onnx_network(self.model.graph)


@lru_cache(maxsize=4)
def _onnx_network(graph: Graph) -> Any:
    """A session costs as much as ten frames, so runs with one model share it."""
    from footfall.vision.runtime import OnnxNetwork

    return OnnxNetwork(graph)
