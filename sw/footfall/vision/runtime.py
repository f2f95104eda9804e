"""The integer graph under ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from footfall.compiler import exports
from footfall.spec import graph_cache
from footfall.spec.graph import Graph


class OnnxNetwork:
    """Gives the golden model's integers, faster. Several threads may call `run` at once.

    A frame is too little work to share between cores, so `threads` is 1 unless a network is large.
    """

    def __init__(self, graph: Graph, *, threads: int = 1) -> None:
        self.graph = graph
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        # Threads that spin between frames would take cores from the reader and the front end.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        code = Path(exports.__file__).parent.glob("*.py")
        model = graph_cache.cached(graph_cache.pack(graph), code, self._build)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def run(self, frame: NDArray[np.uint8]) -> NDArray[np.int32]:
        """The last layer's `(channels, height, width)` output for one frame."""
        self.graph.check_frame(frame)
        return self._session.run(None, {self._input: frame[None]})[0][0]

    def _build(self) -> bytes:
        from footfall.compiler.exports.plain import to_onnx

        return to_onnx(self.graph).SerializeToString()
