"""The integer graph under ONNX Runtime."""

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from footfall.spec import graph_cache
from footfall.spec.graph import FRAME, Graph
from footfall.spec.network import Network, Tensors
from footfall.system.cache import Entry
from footfall.system.digests import package_versions, source_digest


class OnnxNetwork(Network):
    """Gives the golden model's integers, faster. Several threads may call `step` at once.

    A frame is too little work to share between cores, so `threads` is 1 unless a network is large.
    """

    def __init__(self, graph: Graph, *, threads: int = 1) -> None:
        super().__init__(graph)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Threads that spin between frames would take cores from the reader and the front end.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        code = source_digest(__name__), package_versions("onnx")
        model = Entry("onnxruntime", code, graph_cache.pack(graph)).data(self._build)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def step(
        self, frame: NDArray[np.uint8], state: Tensors | None = None
    ) -> tuple[Tensors, Tensors]:
        self.graph.check_frame(frame)
        inputs = {f"state_{n}": values[None] for n, values in enumerate(state or ())}
        given = tuple(one[0] for one in self._session.run(None, {FRAME: frame[None], **inputs}))
        return given[: len(self.graph.outputs)], given[len(self.graph.outputs) :]

    def _build(self) -> bytes:
        from footfall.compiler.exports.plain import to_onnx

        return to_onnx(self.graph).SerializeToString()
